"""Normalization and validation of an article's fields, for both the admin and the API."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, TypedDict

from django.core.exceptions import ValidationError
from django.utils.text import slugify
from django.utils.translation import gettext as _

from config.common.text import sanitize_db_text
from publishing.content.html import sanitize_html
from publishing.image_retention import lock_images
from publishing.models import Article, Destination, Image


class ArticleChanges(TypedDict, total=False):
    """New values for an article's editable fields. An omitted field is left unchanged."""

    title: str
    summary: str
    body: str
    slug: str
    tags: list[str]
    cover: Image | None
    publish_at: datetime | None
    destinations: Iterable[Destination]


def clean_changes(changes: ArticleChanges) -> dict[str, Any]:
    """Return the cleaned value of each field in `changes`, except `destinations`.

    Raise one ValidationError with the messages of all invalid fields.
    """
    values: dict[str, Any] = dict(changes)
    values.pop("destinations", None)
    errors = {}
    for name in values.keys() & FIELD_CLEANERS.keys():
        try:
            field: Any = Article._meta.get_field(name)
            values[name] = field.clean(FIELD_CLEANERS[name](values[name]), None)
        except ValidationError as error:
            errors[name] = error.messages
    if errors:
        raise ValidationError(errors)
    lock_images(values.get("body", ""), values.get("cover"))
    return values


def build_slug(title: str) -> str:
    """Return the default slug for `title`. It may contain non-Latin letters."""
    return slugify(title, allow_unicode=True)[:200].strip("-")


def validate_destinations_active(destinations: Iterable[Destination]) -> None:
    """Raise a ValidationError that names each inactive one of `destinations`."""
    message = _("“%(destination)s” is no longer in use.")
    errors = [
        message % {"destination": destination.name}
        for destination in destinations
        if not destination.is_active
    ]
    if errors:
        raise ValidationError({"destinations": errors})


def clean_text(text: str) -> str:
    """Strip `text` and normalize its newlines. Reject characters that PostgreSQL cannot store."""
    if sanitize_db_text(text, len(text)) != text:
        raise ValidationError(_("The text has a null or a broken character."))
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def clean_single_line(text: str) -> str:
    """Clean `text`, and collapse each run of whitespace to one space."""
    return " ".join(clean_text(text).split())


def clean_title(text: str) -> str:
    """Return `text` as one line, or an empty string if it has only invisible characters."""
    title = clean_single_line(text)
    is_visible = any(character.isprintable() and character != " " for character in title)
    return title if is_visible else ""


def clean_tags(tags: list[str]) -> list[str]:
    """Return `tags` without blanks and case-insensitive duplicates. The first spelling is kept."""
    unique_tags: dict[str, str] = {}
    for tag in filter(None, map(clean_single_line, tags)):
        unique_tags.setdefault(tag.casefold(), tag)
    return list(unique_tags.values())


FIELD_CLEANERS: dict[str, Callable[[Any], Any]] = {
    "title": clean_title,
    "summary": clean_text,
    "body": lambda body: sanitize_html(clean_text(body)),
    "slug": clean_single_line,
    "tags": clean_tags,
}
