"""Conversion of an article's HTML to the subset of tags that Telegram supports."""

import re
from dataclasses import dataclass
from html import escape, unescape
from html.parser import HTMLParser
from urllib.parse import unquote

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason, encode_reason
from outbound.clients.telegram import is_linkable, truncate_text

IMAGES_OMITTED = define_reason(
    "telegram.images_omitted",
    _("Telegram cannot show images in the text. Images left out: %(count)s."),
)
SCRIPT_OMITTED = define_reason(
    "telegram.script_omitted",
    _("Telegram has no superscript or subscript. This is shown as ordinary text: %(text)s"),
)

HEADING_TAGS = {f"h{level}" for level in range(1, 7)}
PARAGRAPH_TAGS = {"p", "div", "blockquote", "pre", "ul", "ol", "table", "figure", "hr"}
PARAGRAPH_TAGS |= HEADING_TAGS
LINE_TAGS = {"li", "tr", "caption", "figcaption"}
# Maps an HTML tag to its Telegram equivalent.
TELEGRAM_TAGS = {
    **{tag: tag for tag in ("a", "b", "i", "u", "s", "code", "pre", "blockquote")},
    **dict.fromkeys(("strong", "th", *HEADING_TAGS), "b"),
    "em": "i",
}
# Without these, 10<sup>2</sup> would read as 102.
SCRIPT_CHARACTERS = {
    "sup": dict(zip("0123456789+-−() ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ ", strict=True)),
    "sub": dict(zip("0123456789+-−() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎ ", strict=True)),
}
# An entity's type, offset and length, and the length of its URL, are 32-bit integers.
ENTITY_BYTES = 12
URL_LENGTH_BYTES = 4


def convert_html(html: str) -> str:
    """Return `html` as Telegram markup. `html` must be sanitized, so that every tag is closed."""
    return "".join(_run_converter(html).parts)


def list_body_omissions(html: str) -> list[str]:
    """Return a reason for each kind of content in `html` that `convert_html` cannot keep."""
    converter = _run_converter(html)
    omissions = []
    if converter.image_count:
        omissions.append(encode_reason(IMAGES_OMITTED, count=converter.image_count))
    if converter.unconverted_scripts:
        text = truncate_text(", ".join(dict.fromkeys(converter.unconverted_scripts)), 100)
        omissions.append(encode_reason(SCRIPT_OMITTED, text=text))
    return omissions


def strip_markup(markup: str) -> str:
    """Return the visible text of Telegram `markup`."""
    return unescape(re.sub(r"<[^<>]*>", "", markup))


def build_excerpt(markup: str, max_length: int) -> str:
    """Return up to `max_length` characters of the first paragraph of `markup`, as markup.

    Only strikethrough is kept, because removing it would change the meaning.
    """
    # Stored text never has a null character, so it can stand for the tags.
    paragraph = strip_markup(re.sub("</?s>", "\0", markup)).partition("\n\n")[0]
    runs = escape(truncate_text(paragraph, max_length), quote=False).split("\0")
    return "".join(f"<s>{run}</s>" if index % 2 and run else run for index, run in enumerate(runs))


def count_entities(markup: str) -> int:
    return markup.count("</")


def count_entity_bytes(markup: str) -> int:
    """Return the approximate size in which Telegram stores the entities of `markup`."""
    urls = [unescape(href) for href in re.findall(r'<a href="([^"]*)">', markup)]
    url_bytes = sum(URL_LENGTH_BYTES + len(url.encode()) for url in urls)
    return ENTITY_BYTES * count_entities(markup) + url_bytes


@dataclass
class OpenLink:
    """An `<a>` element whose end tag has not been read yet."""

    href: str
    is_entity: bool
    """Whether it becomes a Telegram link. Otherwise its address is written after its text."""
    text: str = ""
    image_text: str = ""
    """The alt text of an image in it, or else the address. Empty if it has no image."""


class MarkupConverter(HTMLParser):
    """Collects Telegram markup in `parts`.

    Separators, prefixes and start tags are buffered until the next text, so that an empty element
    produces no output.
    """

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.image_count = 0
        self.unconverted_scripts: list[str] = []
        self._open_tags: list[str] = []  # An empty string stands for a suppressed tag.
        self._open_links: list[OpenLink] = []
        self._open_scripts: list[str] = []
        self._list_counters: list[int | None] = []  # None stands for an unordered list.
        self._cell_depth = 0
        self._is_first_cell = True
        self._pending_tags: list[str] = []
        self._pending_newlines = 0
        self._pending_cell_separators = 0
        self._pending_space = False
        self._pending_prefix = ""
        self._ends_with_space = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._queue_separator(tag)
        attributes = {name: value or "" for name, value in attrs}
        match tag:
            case "br" if self._cell_depth:
                self._pending_space = True
            case "br":
                self._pending_newlines += 1
            case "img":
                self._omit_image(attributes.get("alt", ""))
            case "ul":
                self._list_counters.append(None)
            case "ol":
                start = attributes.get("start", "")
                self._list_counters.append(int(start[:9]) if start.isdecimal() else 1)
            case "li":
                self._queue_list_marker()
            case "tr":
                self._is_first_cell = True
            case "td" | "th":
                self._pending_cell_separators += not self._is_first_cell
                self._cell_depth += 1
            case "sup" | "sub":
                self._open_scripts.append(tag)
        if tag in TELEGRAM_TAGS:
            self._open_entity(TELEGRAM_TAGS[tag], attributes.get("href", ""))

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._close_link()
        if tag in TELEGRAM_TAGS and (telegram_tag := self._open_tags.pop()):
            if self._pending_tags:
                self._pending_tags.pop()
            else:
                self.parts.append(f"</{telegram_tag}>")
        match tag:
            case "ul" | "ol":
                self._list_counters.pop()
            case "li":
                self._pending_prefix = ""
            case "tr" if not self._cell_depth:
                self._pending_cell_separators = 0
            case "td" | "th":
                self._cell_depth -= 1
                self._is_first_cell = False
            case "sup" | "sub":
                self._open_scripts.pop()
        self._queue_separator(tag)

    def handle_data(self, data: str) -> None:
        if "pre" not in self._open_tags:
            data = re.sub(r"[ \t\n]+", " ", data)
            if self._pending_newlines or self._pending_cell_separators or not self.parts:
                data = data.lstrip()
            elif self._ends_with_space:
                data = data.lstrip(" ")
            if data == " ":
                self._pending_space = True
                return
        if self._open_scripts and data:
            characters = SCRIPT_CHARACTERS[self._open_scripts[-1]]
            if set(data) <= characters.keys():
                data = "".join(characters[character] for character in data)
            else:
                self.unconverted_scripts.append(data.strip())
        self._write_text(data)

    def _write_text(self, text: str) -> None:
        """Write the buffered separator, prefix and start tags, and then `text`."""
        if not text:
            return
        separator = "\n" * self._pending_newlines if self.parts else ""
        is_spaced = bool(separator) or self._ends_with_space or not self.parts
        if self._pending_cell_separators:
            separator += ("" if is_spaced else " ") + "| " * self._pending_cell_separators
        elif self._pending_space and not is_spaced and not text.startswith(" "):
            separator = " "
        escaped_text = escape(text, quote=False)
        self.parts += [separator, self._pending_prefix, *self._pending_tags, escaped_text]
        self._pending_newlines = self._pending_cell_separators = 0
        self._pending_space, self._pending_prefix, self._pending_tags = False, "", []
        self._ends_with_space = text.endswith(" ")
        if self._open_links:
            self._open_links[-1].text += text

    def _queue_separator(self, tag: str) -> None:
        """Queue the whitespace at a boundary of `tag`. A table row stays on one line."""
        if tag not in PARAGRAPH_TAGS and tag not in LINE_TAGS:
            return
        if self._cell_depth:
            self._pending_space = True
        else:
            newline_count = 2 if tag in PARAGRAPH_TAGS and not self._list_counters else 1
            self._pending_newlines = max(self._pending_newlines, newline_count)

    def _queue_list_marker(self) -> None:
        indent = "" if self._cell_depth else "  " * (len(self._list_counters) - 1)
        if not self._list_counters or (number := self._list_counters[-1]) is None:
            self._pending_prefix = f"{indent}• "
        else:
            self._pending_prefix = f"{indent}{number}. "
            self._list_counters[-1] = number + 1

    def _omit_image(self, alt_text: str) -> None:
        self.image_count += 1
        self._pending_space = True
        if self._open_links:
            self._open_links[-1].image_text = alt_text.strip() or _format_address(
                self._open_links[-1].href
            )

    def _open_entity(self, telegram_tag: str, href: str) -> None:
        # Telegram allows no tag inside itself, inside <pre> or inside <code>.
        is_allowed = not {telegram_tag, "pre", "code"} & set(self._open_tags)
        start_tag = f"<{telegram_tag}>"
        if telegram_tag == "a":
            is_allowed, start_tag = is_allowed and is_linkable(href), f'<a href="{escape(href)}">'
            self._open_links.append(OpenLink(href, is_entity=is_allowed))
        self._open_tags.append(telegram_tag if is_allowed else "")
        if is_allowed:
            self._pending_tags.append(start_tag)

    def _close_link(self) -> None:
        """Give a linked image a text, and write the address of a link that Telegram would drop."""
        link = self._open_links[-1]
        if link.image_text and not link.text.strip():
            self._write_text(link.image_text)
            self._pending_space = True
        address = _format_address(link.href)
        if link.text and not link.is_entity and not _contains_address(link.text, address):
            self._pending_space = True
            self._write_text(f"({address})")
        self._open_links.pop()


def _run_converter(html: str) -> MarkupConverter:
    converter = MarkupConverter()
    converter.feed(html)
    converter.close()
    return converter


def _format_address(href: str) -> str:
    """Return `href` as a reader would type it. An in-page link has no address."""
    scheme, _separator, address = href.partition(":")
    if scheme.lower() in ("mailto", "tel"):
        return unquote(address.partition("?")[0]).replace("\0", "")
    return "" if href.startswith("#") else href


def _contains_address(text: str, address: str) -> bool:
    """Return whether `text` shows `address`, ignoring case and a phone number's punctuation."""
    text, address = (re.sub(r"[\s()-]", "", value).casefold() for value in (text, address))
    return address in text
