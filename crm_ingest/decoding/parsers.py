"""Parsers of field values.

Each takes a JSON value other than null. It returns None if the value means "not set", and raises
ValueError with a reason code if the value is invalid.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Context, Decimal
from uuid import UUID

from config.common.text import sanitize_db_text
from crm_ingest import reasons

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_CURRENCY = re.compile(r"[A-Za-z]{3}")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_EXACT_CONTEXT = Context(prec=60)


def parse_guid(value: object) -> UUID | None:
    """Return `value` as a UUID, or None for Guid.Empty, which .NET uses for "not set"."""
    try:
        parsed = UUID(value.strip()) if isinstance(value, str) else None
    except ValueError:
        parsed = None
    if parsed is None:
        raise ValueError(reasons.NOT_A_GUID)
    return parsed if parsed.int else None


def parse_timestamp(value: object) -> datetime | None:
    """Return the ISO 8601 `value` in UTC, which is assumed if it has no offset.

    Return None for DateTime.MinValue and MaxValue, which .NET uses for "not set".
    """
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(value)
            if not 1 < parsed.year < 9999:
                return None
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    raise ValueError(reasons.NOT_A_DATE)


def parse_text(value: object, max_length: int = 1000) -> str | None:
    """Return the string or number `value` as storable text of at most `max_length` characters."""
    if isinstance(value, dict | list | bool):
        raise ValueError(reasons.NOT_TEXT)
    return sanitize_db_text(str(value).strip(), max_length) or None


def parse_label(value: object) -> str | None:
    """Return `value` as text that is short enough for a title."""
    return parse_text(value, 100)


def parse_enum_name(value: object) -> str | None:
    """Return `group_leader` or `groupLeader` as `GroupLeader`. A non-identifier is unchanged."""
    name = parse_label(value)
    if name and _IDENTIFIER.fullmatch(name):
        return "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    return name


def parse_non_numeric_enum_name(value: object) -> str | None:
    """Return `value` as `parse_enum_name` does, but reject an integer.

    Only CRM_ENUM_NAMES can name an integer: a guess could turn "added" into "removed".
    """
    name = parse_enum_name(value)
    if name and name.lstrip("-")[:1].isdecimal():
        raise ValueError(reasons.UNMAPPED_ENUM)
    return name


def parse_boolean(value: object) -> bool:
    """Return `value` as a bool. It may be true, false, 1 or 0, quoted or not."""
    text = str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise ValueError(reasons.NOT_A_BOOLEAN)
    return text in ("true", "1")


def parse_amount(value: object) -> str:
    """Return `value` as an exact decimal string without trailing zeros: "10.50" equals 10.5."""
    if isinstance(value, str | int | Decimal):
        with suppress(ArithmeticError):
            number = Decimal(str(value))
            if number.is_finite() and -29 < number.adjusted() < 20:
                return format(number.normalize(_EXACT_CONTEXT), "f")
    raise ValueError(reasons.NOT_A_NUMBER)


def parse_currency(value: object) -> str:
    """Return the three-letter currency code `value` in upper case."""
    if isinstance(value, str) and _CURRENCY.fullmatch(value):
        return value.upper()
    raise ValueError(reasons.NOT_A_CURRENCY)


def parse_traceparent(value: object) -> str:
    """Return `value` if it is a W3C `traceparent` header."""
    if isinstance(value, str) and _TRACEPARENT.fullmatch(value):
        return value
    raise ValueError(reasons.NOT_A_TRACEPARENT)
