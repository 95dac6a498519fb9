"""Word-level diffs between revisions.

Text is split into paragraphs of tokens. Each token includes its formatting, so that a change of
formatting alone appears in the diff.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from html.parser import HTMLParser
from itertools import chain, groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from publishing.content.tree import HEADING_TAGS

BLOCK_TAGS = {"p", "div", "li", "td", "th", "br", "hr", "pre", "figcaption", "caption"}
BLOCK_TAGS |= HEADING_TAGS | {"blockquote"}
STYLE_TAGS = HEADING_TAGS | {"a", "strong", "em", "u", "s", "sub", "sup", "code", "blockquote"}
TAG_ALIASES = {"b": "strong", "i": "em", "pre": "code"}

# Matching is quadratic in the worst case. Above this many pairs, each half is matched separately.
MAX_COMPARISON_COUNT = 4_000_000
# A longer run of unchanged paragraphs is collapsed to its first and last paragraph.
MAX_UNCHANGED_PARAGRAPHS = 3


class Token(NamedTuple):
    """A word or a punctuation mark with its leading spaces, or a URL."""

    text: str
    style: str = ""
    """The space-separated enclosing tags, or `image` or `url` if `text` is a URL."""


type Paragraph = tuple[Token, ...]
type ChangeType = Literal["same", "removed", "added"]

NEWLINE = Token("\n")


@dataclass(frozen=True)
class DiffSegment:
    """Consecutive tokens with the same `change` and `style`."""

    change: ChangeType
    text: str
    style: str


def compute_diff(old: list[Paragraph], new: list[Paragraph]) -> list[DiffSegment]:
    """Return the diff from `old` to `new`, aligning paragraphs first and then their tokens.

    Long unchanged runs are collapsed, so that the changes are easy to find.
    """
    segments: list[DiffSegment] = []
    for old_run, new_run in _align_sequences(old, new):
        if old_run == new_run and len(old_run) > MAX_UNCHANGED_PARAGRAPHS:
            old_run = new_run = [old_run[0], *tokenize_text("⋯"), old_run[-1]]
        token_runs = _align_sequences(list(chain(*old_run)), list(chain(*new_run)))
        for old_tokens, new_tokens in token_runs:
            if old_tokens == new_tokens:
                segments += _build_segments("same", old_tokens)
            else:
                segments += _build_segments("removed", old_tokens)
                segments += _build_segments("added", new_tokens)
    return segments


def tokenize_text(text: str) -> list[Paragraph]:
    """Return one paragraph for each line of the plain `text`."""
    return [(*split_tokens(line), NEWLINE) for line in text.splitlines()]


def tokenize_image(url: str) -> list[Paragraph]:
    """Return one paragraph that holds the image at `url`."""
    return [(Token(url, "image"), NEWLINE)]


def tokenize_html(html: str) -> list[Paragraph]:
    """Return one paragraph for each block element and each image in `html`."""
    tokenizer = HtmlTokenizer()
    tokenizer.feed(html)
    tokenizer.close()
    tokenizer.flush_paragraph()
    return tokenizer.paragraphs


def split_tokens(text: str, style: str = "") -> list[Token]:
    """Split `text` into tokens with `style`. Joining the tokens gives `text` again."""
    return [Token(word, style) for word in re.findall(r" *\w+| *\S|\s+", text)]


class HtmlTokenizer(HTMLParser):
    """Collects the tokens of an HTML fragment in `paragraphs`."""

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[Paragraph] = []
        self._tokens: list[Token] = []
        self._attribute_tokens: list[Token] = []
        self._open_styles: list[str] = []
        self._list_markers: list[str] = []
        self._item_prefix = ""
        self._href = ""

    def flush_paragraph(self) -> None:
        """Append the buffered tokens, if any, to `paragraphs`."""
        if self._tokens:
            tokens = (*split_tokens(self._item_prefix), *self._tokens, *self._attribute_tokens)
            self.paragraphs.append((*tokens, NEWLINE))
            self._tokens, self._attribute_tokens, self._item_prefix = [], [], ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag in BLOCK_TAGS or tag == "img":
            self.flush_paragraph()
        if (style := TAG_ALIASES.get(tag, tag)) in STYLE_TAGS:
            self._open_styles.append(style)
        # These attributes change the rendering of unchanged text.
        for name in ("dir", "start", "type"):
            if attributes.get(name, "ltr") != "ltr":
                self._attribute_tokens.append(Token(f" ({name}={attributes[name]})", "url"))
        match tag:
            case "a":
                self._href = attributes.get("href", "")
            case "img":
                self.paragraphs += tokenize_image(attributes.get("src", ""))
                self.paragraphs += tokenize_text(attributes.get("alt", ""))
            case "ul" | "ol":
                self._list_markers.append("• " if tag == "ul" else "№ ")
            case "li":
                self._item_prefix = "".join(self._list_markers)
            case "hr":
                self.paragraphs += tokenize_text("———")

    def handle_endtag(self, tag: str) -> None:
        if (style := TAG_ALIASES.get(tag, tag)) in self._open_styles:
            self._open_styles.remove(style)
        if tag == "a":
            self._tokens.append(Token(f" ({self._href})", "url"))
        elif tag in ("ul", "ol"):
            del self._list_markers[-1:]
        elif tag in BLOCK_TAGS:
            self.flush_paragraph()

    def handle_data(self, data: str) -> None:
        text = re.sub(r"\s+", " ", data if self._tokens else data.lstrip())
        self._tokens += split_tokens(text, " ".join(sorted(set(self._open_styles))))


def _align_sequences[Item: (Paragraph, Token)](
    old: list[Item], new: list[Item]
) -> Iterator[tuple[list[Item], list[Item]]]:
    """Yield pairs of corresponding slices that together cover `old` and `new`."""
    if old == new:
        yield old, new
    elif min(len(old), len(new)) ** 2 > MAX_COMPARISON_COUNT:
        old_middle, new_middle = len(old) // 2, len(new) // 2
        yield from _align_sequences(old[:old_middle], new[:new_middle])
        yield from _align_sequences(old[old_middle:], new[new_middle:])
    else:
        opcodes = SequenceMatcher(None, old, new).get_opcodes()
        for _, old_start, old_end, new_start, new_end in opcodes:
            yield old[old_start:old_end], new[new_start:new_end]


def _build_segments(change: ChangeType, tokens: Sequence[Token]) -> Iterator[DiffSegment]:
    for style, group in groupby(tokens, attrgetter("style")):
        yield DiffSegment(change, "".join(token.text for token in group), style)
