"""Builds nested lists from the flat or invalid list markup of word processors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from publishing.content.tree import (
    LIST_TAGS,
    Element,
    Node,
    get_text,
    has_tag,
    is_blank,
    iterate_nodes,
)

WORD_LEVEL_PATTERN = re.compile(r"\blevel([1-9])\b")
# Matches "3.", "1.2", "(b)" and "IV.", but not the bullet "o".
NUMBER_MARKER_PATTERN = re.compile(r"\(?(?:\w+\.)*?(?:(\d{1,9})[.)]?|([^\W\d_]+)[.)])")
ROMAN_DIGITS = {"i": 1, "v": 5, "x": 10}
CSS_LIST_TYPES = {
    **dict.fromkeys(("lower-alpha", "lower-latin"), "a"),
    **dict.fromkeys(("upper-alpha", "upper-latin"), "A"),
    "lower-roman": "i",
    "upper-roman": "I",
}


@dataclass(eq=False, kw_only=True)
class FlatItem(Element):
    """A list item whose depth is given by `level`, and not by its position in the tree."""

    level: int
    list_element: Element
    """The empty `ul` or `ol` to create if this item starts a list."""
    list_id: str


def extract_word_item(paragraph: Element) -> FlatItem | None:
    """Return `paragraph` as an item if it is one of Word's, and remove its marker text."""
    list_style = paragraph.style.get("mso-list", "")
    if paragraph.tag != "p" or not (level := WORD_LEVEL_PATTERN.search(list_style)):
        return None
    marker = ""
    for node in iterate_nodes(paragraph.children):
        if isinstance(node, Element) and node.style.get("mso-list") == "ignore":
            marker, node.children = get_text(node), []
            break
    return FlatItem(
        "li",
        level=int(level[1]),
        list_element=_parse_marker(marker),
        list_id=WORD_LEVEL_PATTERN.sub("", list_style),
    )


def normalize_list(list_element: Element) -> list[Node]:
    """Return `list_element` with valid nesting or, if it is from Word Online, its FlatItems."""
    items = [child for child in list_element.children if not is_blank(child)]
    elements = [item for item in items if isinstance(item, Element)]
    levels = [item.get_attribute("data-aria-level") for item in elements]
    if not items or len(levels) < len(items) or not all(map(_is_level, levels)):
        return [list_element.copy_with(_attach_sublists(list_element.children))]
    return [
        FlatItem(
            "li",
            item.attributes,
            item.children,
            level=int(level),
            list_element=list_element.copy_with([]),
            list_id=item.get_attribute("data-listid"),
        )
        for item, level in zip(elements, levels, strict=True)
    ]


def get_list_type(list_element: Element) -> str:
    """Return the `type` attribute that matches the CSS of `list_element` or of its first item."""
    first_item = [child for child in list_element.children if isinstance(child, Element)][:1]
    css_types = (item.style.get("list-style-type", "") for item in [*first_item, list_element])
    return next(filter(None, map(CSS_LIST_TYPES.get, css_types)), "")


def nest_flat_items(nodes: Iterable[Node]) -> list[Node]:
    """Return `nodes` with each run of FlatItems replaced by nested lists."""
    result: list[Node] = []
    open_lists: list[tuple[FlatItem, Element]] = []  # The last item of each list, and the list.
    for node in nodes:
        if not isinstance(node, FlatItem):
            if not (open_lists and is_blank(node)):
                open_lists.clear()
                result.append(node)
            continue
        while open_lists and _is_list_ended(open_lists[-1][0], node):
            open_lists.pop()
        if open_lists and open_lists[-1][0].level == node.level:
            list_element = open_lists.pop()[1]
        else:
            list_element = node.list_element
            (open_lists[-1][0].children if open_lists else result).append(list_element)
        list_element.children.append(node)
        open_lists.append((node, list_element))
    return result


def _is_level(text: str) -> bool:
    return re.fullmatch("[1-9]", text) is not None


def _is_list_ended(last_item: FlatItem, item: FlatItem) -> bool:
    """Return whether `item` is neither a sibling nor a descendant of `last_item`."""
    if last_item.level != item.level:
        return last_item.level > item.level
    return (last_item.list_id, last_item.list_element.tag) != (item.list_id, item.list_element.tag)


def _parse_marker(marker: str) -> Element:
    """Return the empty list whose first item has `marker`."""
    if not (match := NUMBER_MARKER_PATTERN.fullmatch(marker)):
        return Element("ul")
    digits, letters = match[1], match[2] or ""
    if digits:
        list_type, start = "", int(digits)
    elif set(letters.lower()) <= ROMAN_DIGITS.keys():
        values = [ROMAN_DIGITS[letter] for letter in letters.lower()]
        pairs = zip(values, [*values[1:], 0], strict=True)
        list_type, start = "i", sum(-value if value < after else value for value, after in pairs)
    else:
        alphabets = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщэюя")
        list_type, start = "a", 1 + max(0, *(text.find(letters.lower()) for text in alphabets))
    attributes = {"start": str(start)} if start != 1 else {}
    if list_type:
        attributes["type"] = list_type.upper() if letters.isupper() else list_type
    return Element("ol", attributes)


def _attach_sublists(children: Iterable[Node]) -> list[Node]:
    """Move each list that is in `children`, or alone in an item, into the preceding item."""
    result: list[Node] = []
    last_item = None
    for child in children:
        is_item = isinstance(child, Element) and child.tag == "li"
        content = child.children if isinstance(child, Element) and is_item else [child]
        content = [node for node in content if not is_blank(node)]
        if last_item and content and all(has_tag(node, *LIST_TAGS) for node in content):
            last_item.children += content
            continue
        result.append(child)
        if isinstance(child, Element) and is_item:
            last_item = child
    return result
