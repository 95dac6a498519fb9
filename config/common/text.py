"""Sanitizers for text that comes from external systems."""

import re

_UNSTORABLE_CHARACTERS = re.compile("[\x00\ud800-\udfff]")


def sanitize_db_text(text: str, limit: int) -> str:
    """Truncate `text` to `limit` characters, and replace NUL and lone surrogates.

    PostgreSQL cannot store either.
    """
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSTORABLE_CHARACTERS.sub("\ufffd", text)


def sanitize_web_link(link: str) -> str:
    """Return `link` if it is an HTTP or HTTPS URL, and so safe in an `href`, or else ""."""
    return link if link.lower().startswith(("https://", "http://")) else ""
