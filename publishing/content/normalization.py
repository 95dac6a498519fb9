"""Rewrites HTML from other programs with the tags that an article can contain.

It preserves meaning that the sanitizer would drop. It is not a security boundary: its result must
still be sanitized.
"""

import re
from dataclasses import dataclass, replace

from publishing.content import styles
from publishing.content.links import LINK_SCHEMES, clean_url
from publishing.content.lists import (
    FlatItem,
    extract_word_item,
    get_list_type,
    nest_flat_items,
    normalize_list,
)
from publishing.content.losses import LossReport
from publishing.content.media import MEDIA_TAGS, convert_media
from publishing.content.paragraphs import PARAGRAPH_BREAK, resolve_breaks
from publishing.content.tree import (
    BLOCK_TAGS,
    LIST_TAGS,
    WORD_SEPARATOR,
    Element,
    Node,
    get_text,
    has_tag,
    is_blank,
    iterate_nodes,
)

INLINE_TAGS = {"a", "br", "strong", "b", "em", "i", "u", "s", "sub", "sup", "code"}
INVISIBLE_TAGS = {"noembed", "noframes", "noscript", "script", "style", "template", "title", "xml"}
# The text of a link to a footnote or back from it, such as "[1]", "iv", "*" or "↩".
FOOTNOTE_MARKER_PATTERN = re.compile(r"\W*(?:(?:\d+|[ivx]+|[a-zа-я])\W*)?")
SCRIPT_URL_PATTERN = re.compile(r"(java|vb)script:", re.IGNORECASE)


@dataclass(frozen=True)
class Context:
    """The state that an element inherits from its ancestors."""

    losses: LossReport
    pending_formatting: tuple[str, ...] = ()
    """The formatting tags, derived from CSS, to wrap each text node in."""
    implied_formatting: frozenset[str] = frozenset()
    """The formatting tags that an ancestor makes redundant."""
    preserves_newlines: bool = False
    is_preformatted: bool = False


def normalize_body(body: Element, losses: LossReport) -> list[Node]:
    """Return the normalized content of `body`, and add what it removes to `losses`."""
    root = Element("div", children=nest_flat_items(_convert_children(body, Context(losses))))
    (root,) = (node for node in resolve_breaks(root) if isinstance(node, Element))
    if styles.get_direction(body) == "rtl":
        return [Element("div", {"dir": "rtl"}, root.children)]
    return root.children


def _convert_children(element: Element, context: Context) -> list[Node]:
    nodes: list[Node] = []
    separator = [WORD_SEPARATOR] if styles.has_separate_children(element) else []
    for child in element.children:
        if isinstance(child, str):
            nodes += _convert_text(child, context)
        else:
            nodes += [*separator, *_convert_element(child, context), *separator]
    return nodes


def _convert_text(text: str, context: Context) -> list[Node]:
    context.losses.append_text(text)
    nodes: list[Node] = [text]
    if context.preserves_newlines and not context.is_preformatted and text.strip():
        nodes = [Element("br") if part == "\n" else part for part in re.split("(\n)", text)]
    if text.strip() or text == " ":
        for tag in context.pending_formatting:
            nodes = nodes if tag in context.implied_formatting else [Element(tag, {}, nodes)]
    return nodes


def _convert_element(source: Element, context: Context) -> list[Node]:
    if source.tag in INVISIBLE_TAGS or source.has_class("Apple-interchange-newline"):
        return []
    if source.tag in MEDIA_TAGS:
        return convert_media(source, context.losses)
    tag, word_item = styles.get_semantic_tag(source), extract_word_item(source)
    if tag in BLOCK_TAGS or tag == "br":
        context.losses.append_text(" ")
    children = _convert_children(source, _derive_context(source, tag, context))
    if tag == "div" and {type(node) for node in children if not is_blank(node)} == {FlatItem}:
        return children  # Word Online wraps each item in its own list and div.
    element = Element(tag, _build_attributes(source, tag), nest_flat_items(children))
    if word_item and tag == "p":
        word_item.attributes = element.attributes
        word_item.children = resolve_breaks(Element("p", {}, element.children))
        return [word_item]
    if tag in BLOCK_TAGS:
        return _convert_block(element)
    return _separate_inline(source, _convert_inline(element, context), context)


def _derive_context(source: Element, tag: str, context: Context) -> Context:
    """Return the context for the children of `source`, which is converted to `tag`."""
    return replace(
        context,
        pending_formatting=styles.list_formatting_tags(source, context.pending_formatting),
        implied_formatting=context.implied_formatting | {styles.IMPLIED_FORMATTING.get(tag, "")},
        preserves_newlines=styles.preserves_newlines(source, context.preserves_newlines),
        is_preformatted=context.is_preformatted or tag == "pre",
    )


def _build_attributes(source: Element, tag: str) -> dict[str, str]:
    """Return the attributes of `source`, with those that are equivalent to its CSS."""
    attributes = {name: value for name, value in source.attributes.items() if name != "style"}
    attributes.pop("dir", None)
    if direction := styles.get_direction(source):
        attributes["dir"] = direction
    if tag == "ol" and (list_type := get_list_type(source)):
        attributes["type"] = list_type
    return attributes


def _convert_block(element: Element) -> list[Node]:
    if element.tag in LIST_TAGS:
        children = (WORD_SEPARATOR if n is PARAGRAPH_BREAK else n for n in element.children)
        return normalize_list(element.copy_with(children))
    return resolve_breaks(element)


def _convert_inline(element: Element, context: Context) -> list[Node]:
    """Return `element`, or its children if its tag or its link cannot be kept."""
    if element.tag == "q":
        return ["“", *element.children, "”"]
    if element.tag not in INLINE_TAGS:
        return element.children
    href = element.get_attribute("href")
    if element.tag == "a" and "href" in element.attributes and not SCRIPT_URL_PATTERN.match(href):
        if not (url := clean_url(href, LINK_SCHEMES)):
            _report_link(element, href, context.losses)
            return element.children
        element.attributes["href"] = url
    return resolve_breaks(element)


def _report_link(link: Element, href: str, losses: LossReport) -> None:
    """Add `link` to `losses`, unless it has no target, is invisible or is a footnote marker."""
    text = get_text(link)
    nodes = iterate_nodes(link.children)
    images = [node for node in nodes if isinstance(node, Element) and has_tag(node, "img")]
    is_footnote = "#" in href and not images and FOOTNOTE_MARKER_PATTERN.fullmatch(text)
    if href not in ("", "#") and (text or images) and not is_footnote:
        losses.add_link(text or images[0].get_attribute("alt") or images[0].attributes["src"], href)


def _separate_inline(source: Element, nodes: list[Node], context: Context) -> list[Node]:
    """Return `nodes`, which replace `source`, with its text direction and its boundaries."""
    is_block, direction = styles.is_displayed_as_block(source), styles.get_direction(source)
    if is_block and context.is_preformatted:
        return [*nodes, "\n"]
    if is_block:
        if direction:
            nodes = resolve_breaks(Element("div", {"dir": direction}, [PARAGRAPH_BREAK, *nodes]))
        return [PARAGRAPH_BREAK, *nodes, PARAGRAPH_BREAK]
    if direction in ("ltr", "rtl"):
        nodes = resolve_breaks(Element("span", {"dir": direction}, nodes))
    return [WORD_SEPARATOR, *nodes, WORD_SEPARATOR] if styles.is_separate_word(source) else nodes
