"""Formatters for `Variable.format`: each turns a JSON value into text for a locale and zone."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal, localcontext
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from babel import Locale, dates, numbers

_parse_locale = cache(Locale.parse)


def format_text(value: Any, locale: str, zone: ZoneInfo) -> str:
    return str(value)


def format_reference(value: Mapping[str, Any], locale: str, zone: ZoneInfo) -> str:
    """Format `{"id": ..., "name": ...}` as its name, or else its id. Either may be null."""
    return str(value.get("name") or value.get("id") or "")


def format_money(value: Mapping[str, str], locale: str, zone: ZoneInfo) -> str:
    """Format `{"amount": "12500000.50", "currency": "RUB"}` for `locale`, without rounding."""
    # The default precision of 28 digits is one less than that of a .NET decimal.
    with localcontext(prec=100):
        return numbers.format_currency(
            Decimal(value["amount"]),
            value["currency"],
            locale=_parse_locale(locale),
            decimal_quantization=False,
        )


def format_timestamp(value: str, locale: str, zone: ZoneInfo) -> str:
    """Format `value`, an ISO 8601 time with an offset, as a date and time in `zone`.

    The UTC offset is shown, because the recipient may currently be in another time zone.
    """
    local_time = datetime.fromisoformat(value).astimezone(zone)
    date_text = dates.format_date(local_time, "long", locale=_parse_locale(locale))
    time_text = dates.format_time(local_time, "short", locale=_parse_locale(locale))
    offset = local_time.strftime("%z")
    sign, hours, minutes = offset[0], int(offset[1:3]), int(offset[3:5])
    offset_text = f"{sign}{hours}" if hours or minutes else ""
    if minutes:
        offset_text += f":{minutes:02}"
    return f"{date_text}, {time_text} (UTC{offset_text})"
