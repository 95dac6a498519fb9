"""A plain tree for HTML fragments: parsing by the HTML5 algorithm, and serialization."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from io import StringIO

from selectolax.lexbor import LexborHTMLParser, LexborNode

HEADING_TAGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
LIST_TAGS = {"ul", "ol"}
TABLE_TAGS = {"table", "caption", "thead", "tbody", "tr", "th", "td"}
BLOCK_TAGS = {"p", "div", "blockquote", "pre", "hr", "li", "figure", "figcaption"}
BLOCK_TAGS |= HEADING_TAGS | LIST_TAGS | TABLE_TAGS
VOID_TAGS = {"br", "hr", "img"}

# Outside a table, the parser ignores these tags and concatenates the cells.
TABLE_FRAGMENT_PATTERN = re.compile(r"\s*<(thead|tbody|tfoot|tr|th|td)[\s>]", re.IGNORECASE)

type Node = Element | str


class TreeDepthError(Exception):
    """The parsed tree is deeper than `max_depth`."""


class OutputLengthError(Exception):
    """The serialized tree is longer than `max_length`."""


@dataclass(eq=False)
class Element:
    """An HTML element. A string in `children` is a text node."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Node] = field(default_factory=list)

    @cached_property
    def style(self) -> dict[str, str]:
        """The declarations of the `style` attribute, in lowercase."""
        declarations = self.get_attribute("style").lower().replace("!important", "").split(";")
        pairs = (declaration.partition(":") for declaration in declarations)
        return {name.strip(): value.strip() for name, _colon, value in pairs}

    def get_attribute(self, name: str) -> str:
        """Return the stripped value of the attribute `name`, or an empty string."""
        return self.attributes.get(name, "").strip()

    def has_class(self, name: str) -> bool:
        return name in self.get_attribute("class").split()

    def copy_with(self, children: Iterable[Node]) -> Element:
        """Return an element with the same tag and attributes, and with `children`."""
        return Element(self.tag, self.attributes, list(children))


# A node that is serialized as a space only where the adjacent words would otherwise be joined.
WORD_SEPARATOR = Element("#word-separator")


def parse_html(html: str, max_depth: int) -> Element:
    """Return the `body` element of `html`, without comments, or raise TreeDepthError."""
    prefix = "<table>" if TABLE_FRAGMENT_PATTERN.match(html) else ""
    body = LexborHTMLParser(f"<!DOCTYPE html><body>{prefix}{html}").body
    return _convert_node(body, max_depth) if body else Element("body")


def serialize_html(nodes: Iterable[Node], max_length: int) -> str:
    """Return `nodes` as HTML, or raise OutputLengthError. The result is not sanitized."""
    output = StringIO()
    last_character, is_separator_pending = " ", False
    for node, is_end in _iterate_events(nodes):
        if isinstance(node, str):
            if is_separator_pending and not last_character.isspace() and node[0].isalnum():
                output.write(" ")
            output.write(escape(node, quote=False))
            last_character, is_separator_pending = node[-1], False
        elif node is WORD_SEPARATOR:
            is_separator_pending = True
        else:
            output.write(_format_end_tag(node) if is_end else _format_start_tag(node))
            if node.tag in BLOCK_TAGS or node.tag == "br":
                last_character = " "
        if output.tell() > max_length:
            raise OutputLengthError
    return output.getvalue()


def iterate_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield `nodes` and their descendants in document order."""
    return (node for node, is_end in _iterate_events(nodes) if not is_end)


def get_text(element: Element) -> str:
    """Return the text of `element`, with each run of whitespace collapsed to one space."""
    texts = (node for node in iterate_nodes(element.children) if isinstance(node, str))
    return " ".join("".join(texts).split())


def has_tag(node: Node, *tags: str) -> bool:
    """Return whether `node` is an element with one of `tags`."""
    return isinstance(node, Element) and node.tag in tags


def is_blank(node: Node) -> bool:
    """Return whether `node` is whitespace."""
    return node is WORD_SEPARATOR or (isinstance(node, str) and not node.strip())


def contains_block(node: Node) -> bool:
    """Return whether `node` or one of its descendants is a block element."""
    return any(has_tag(descendant, *BLOCK_TAGS) for descendant in iterate_nodes([node]))


def _convert_node(source: LexborNode, max_depth: int) -> Element:
    if max_depth < 0:
        raise TreeDepthError
    attributes = {name: value or "" for name, value in source.attributes.items()}
    element = Element(source.tag or "", attributes)
    for child in source.iter(include_text=True):
        if child.is_text_node:
            element.children.append(child.text_content or "")
        elif child.is_element_node:
            element.children.append(_convert_node(child, max_depth - 1))
    return element


def _iterate_events(nodes: Iterable[Node]) -> Iterator[tuple[Node, bool]]:
    """Yield `(node, is_end)` for each non-empty text, and for each element's start and end."""
    stack = [(node, False) for node in nodes][::-1]
    while stack:
        node, is_end = stack.pop()
        if node:
            yield node, is_end
        if isinstance(node, Element) and not is_end:
            stack.append((node, True))
            stack += ((child, False) for child in reversed(node.children))


def _format_start_tag(element: Element) -> str:
    attributes = (f' {name}="{escape(value)}"' for name, value in element.attributes.items())
    return f"<{element.tag}{''.join(attributes)}>"


def _format_end_tag(element: Element) -> str:
    return "" if element.tag in VOID_TAGS else f"</{element.tag}>"
