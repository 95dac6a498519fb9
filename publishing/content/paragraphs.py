"""Turns the boundaries of removed block elements into paragraphs."""

from collections.abc import Iterator
from itertools import groupby

from publishing.content.tree import (
    BLOCK_TAGS,
    HEADING_TAGS,
    Element,
    Node,
    contains_block,
    is_blank,
)

# A node that marks where a removed block element started or ended.
PARAGRAPH_BREAK = Element("#paragraph-break")


def resolve_breaks(element: Element) -> list[Node]:
    """Return the nodes that replace `element` when it is split at each PARAGRAPH_BREAK child.

    An inline element is repeated in each part, and passes the breaks on to its parent.
    """
    if PARAGRAPH_BREAK not in element.children:
        return [element]
    if element.tag == "p" or element.tag in HEADING_TAGS:
        return list(_wrap_inline_runs(element.children, element))
    if element.tag in BLOCK_TAGS:
        return [element.copy_with(_wrap_inline_runs(element.children, Element("p")))]
    nodes: list[Node] = [PARAGRAPH_BREAK] if element.children[0] is PARAGRAPH_BREAK else []
    for part in _split_at_breaks(element.children):
        nodes += [element.copy_with(part), PARAGRAPH_BREAK]
    return nodes if element.children[-1] is PARAGRAPH_BREAK else nodes[:-1]


def _split_at_breaks(nodes: list[Node]) -> Iterator[list[Node]]:
    for is_break, part in groupby(nodes, lambda node: node is PARAGRAPH_BREAK):
        if not is_break:
            yield list(part)


def _wrap_inline_runs(nodes: list[Node], wrapper: Element) -> Iterator[Node]:
    """Yield `nodes` without breaks, and with each run of inline nodes in a copy of `wrapper`."""
    for part in _split_at_breaks(nodes):
        for is_block, group in groupby(part, contains_block):
            run = list(group)
            if is_block:
                yield from run
            elif not all(map(is_blank, run)):
                yield wrapper.copy_with(run)
