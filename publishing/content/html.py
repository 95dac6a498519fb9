"""Sanitization and limits for the HTML body of an article."""

import re
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import nh3
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from publishing.content.links import LINK_SCHEMES, clean_url
from publishing.content.losses import LossReport
from publishing.content.media import IMAGE_ATTRIBUTES
from publishing.content.normalization import INLINE_TAGS, normalize_body
from publishing.content.tree import (
    BLOCK_TAGS,
    OutputLengthError,
    TreeDepthError,
    parse_html,
    serialize_html,
)

MAX_BODY_LENGTH = 100_000
# Clipboard HTML has many times more markup than the text that is stored from it.
MAX_PASTE_LENGTH = 2_000_000
MAX_TAG_COUNT = 50_000
MAX_NESTING_DEPTH = 50
# The parsed tree also has the elements in OPTIONAL_END_TAGS, and implied ones such as tbody.
MAX_TREE_DEPTH = 4 * MAX_NESTING_DEPTH
# The parser copies each unclosed formatting tag into every later block.
MAX_COPIED_MARKUP_LENGTH = 1_000_000

CELL_ATTRIBUTES = {"colspan", "rowspan"}
TAG_ATTRIBUTES = {
    "a": {"href", "title"},
    "img": IMAGE_ATTRIBUTES,
    "ol": {"start"},
    "th": CELL_ATTRIBUTES,
    "td": CELL_ATTRIBUTES,
}

_clean_html = partial(
    nh3.clean,
    tags=BLOCK_TAGS | INLINE_TAGS | {"img", "span"},
    attributes=TAG_ATTRIBUTES
    | {tag: {"dir", *TAG_ATTRIBUTES.get(tag, ())} for tag in BLOCK_TAGS | {"span"}},
    tag_attribute_values={"ol": {"type": {"a", "A", "i", "I"}}},
    url_schemes=LINK_SCHEMES,
    link_rel=None,
)

TAG_PATTERN = re.compile(r"<(/?)([a-z][^\s/<>]*)([^<>]*)")
# Void elements, and elements whose end tag may be omitted.
OPTIONAL_END_TAGS = {"br", "hr", "img", "wbr", "col", "meta", "link", "input", "source"}
OPTIONAL_END_TAGS |= {"area", "embed", "param", "track", "p", "li", "tr", "th", "td", "option"}
FORMATTING_TAGS = INLINE_TAGS - {"br"} | {"big", "font", "nobr", "small", "strike", "tt"}
DATA_URL_IMAGE_PATTERN = re.compile(r"<img\s[^<>]*src=[\"']?data:", re.IGNORECASE)
SOURCELESS_IMAGE_PATTERN = re.compile(r'<img(?: (?!src=)[a-z]+="[^"]*")*>')


class ConvertedHtml(NamedTuple):
    """Sanitized `html`, and a translated sentence for each piece of content that was removed."""

    html: str
    losses: list[str]


def sanitize_html(html: str) -> str:
    """Return `html` with only the allowed tags, attributes and URLs.

    Scripts, styles and event handlers are removed, and so is what `list_content_losses` reports.
    Raise ValidationError if `html` has a `data:` image, is too long or is nested too deeply.
    """
    if DATA_URL_IMAGE_PATTERN.search(html[:MAX_BODY_LENGTH]):
        raise ValidationError(_("The text has a pasted image. Upload it as a file instead."))
    return convert_html(html).html


def list_content_losses(html: str) -> list[str]:
    """Return a translated sentence for each piece of content that `sanitize_html` cannot keep.

    The list is empty if `html` exceeds a limit, because `sanitize_html` then rejects all of it.
    """
    try:
        return convert_html(html).losses
    except ValidationError:
        return []


def convert_html(html: str, max_length: int = MAX_BODY_LENGTH) -> ConvertedHtml:
    """Normalize and sanitize `html`, which may have `max_length` characters.

    Raise ValidationError if `html` or the result exceeds a limit.
    """
    validate_length(html, max_length)
    validate_markup_complexity(html)
    losses = LossReport()
    try:
        nodes = normalize_body(parse_html(html, MAX_TREE_DEPTH), losses)
        sanitized = _clean_html(serialize_html(nodes, MAX_PASTE_LENGTH)).strip()
    except TreeDepthError:
        raise build_nesting_error() from None
    except OutputLengthError:
        raise build_tag_count_error() from None
    # Escaping and normalization add markup, and the result must be accepted when it is saved again.
    validate_length(sanitized, MAX_BODY_LENGTH)
    validate_markup_complexity(sanitized)
    return ConvertedHtml(sanitized, losses.list_messages())


def make_links_absolute(html: str) -> str:
    """Return the stored `html` with only URLs that work on another host.

    The path of an uploaded image is resolved against SITE_URL. Other URLs that lead to SITE_URL,
    which old revisions may have, are removed.
    """
    resolved = _clean_html(html, attribute_filter=_resolve_url_attribute)
    return _clean_html(SOURCELESS_IMAGE_PATTERN.sub("", resolved))


def validate_length(html: str, max_length: int) -> None:
    """Raise ValidationError if `html` has more than `max_length` characters."""
    if len(html) > max_length:
        raise ValidationError(
            _("The text has %(length)s characters with its markup; the limit is %(limit)s.")
            % {"length": len(html), "limit": max_length}
        )


def validate_markup_complexity(html: str) -> None:
    """Raise ValidationError if `html` is nested too deeply, or would parse into too many nodes.

    Call it before parsing, because parsing time is quadratic in the number of open tags.
    """
    open_tags = defaultdict[str, list[int]](list)  # The copied length of each open tag, by name.
    depth = open_length = copied_length = 0
    for tag_count, match in enumerate(TAG_PATTERN.finditer(html.lower()), 1):
        end_slash, name = match[1], match[2]
        if end_slash and open_tags[name]:
            depth, open_length = depth - 1, open_length - open_tags[name].pop()
        elif not end_slash and name not in OPTIONAL_END_TAGS:
            open_tags[name].append(len(match[0]) if name in FORMATTING_TAGS else 0)
            depth, open_length = depth + 1, open_length + open_tags[name][-1]
        if name not in FORMATTING_TAGS and name not in ("span", "br"):
            copied_length += open_length
        if depth > MAX_NESTING_DEPTH:
            raise build_nesting_error()
        if tag_count > MAX_TAG_COUNT or copied_length > MAX_COPIED_MARKUP_LENGTH:
            raise build_tag_count_error()


def build_tag_count_error() -> ValidationError:
    return ValidationError(_("The markup has too many tags, or tags that are not closed."))


def build_nesting_error() -> ValidationError:
    message = _("The markup is nested more than %(limit)s levels deep.")
    return ValidationError(message % {"limit": MAX_NESTING_DEPTH})


def _resolve_url_attribute(tag: str, name: str, value: str) -> str | None:
    """Return the published `value` of the attribute `name`, or None to remove the attribute."""
    if name not in ("href", "src"):
        return value
    url = clean_url(value.strip(), LINK_SCHEMES)
    return f"{settings.SITE_URL}{url}" if url.startswith("/") else url or None
