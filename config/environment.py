"""Typed readers for the environment variables that configure Vestnik.

An empty variable counts as unset. A missing or invalid one raises ImproperlyConfigured with a
single line that names the variable. The line never quotes the value, which may hold a password.
"""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

MIN_SECRET_LENGTH = 32
TRUE_VALUES = ("true", "yes", "on", "1")
FALSE_VALUES = ("false", "no", "off", "0")


def read_optional[T, D](name: str, parse: Callable[[str], T], default: D) -> T | D:
    """Return `parse` applied to the variable `name`, or `default` if it is unset.

    `parse` rejects a value by raising ValueError, with a message that does not quote the value.
    """
    text = os.environ.get(name, "").strip()
    try:
        return parse(text) if text else default
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} is wrong: {error}.") from None


def read_required[T](name: str, parse: Callable[[str], T], *, hint: str) -> T:
    """Return `parse` applied to the variable `name`. If it is unset, the error ends with `hint`."""
    value = read_optional(name, parse, None)
    if value is None:
        raise ImproperlyConfigured(f"{name} is not set. {hint}")
    return value


def read_str[D](name: str, default: D) -> str | D:
    return read_optional(name, str, default)


def read_bool(name: str, default: bool) -> bool:
    value = read_choice(name, TRUE_VALUES + FALSE_VALUES, None)
    return default if value is None else value in TRUE_VALUES


def read_int(name: str, default: int, *, minimum: int) -> int:
    return read_optional(name, partial(parse_int, minimum=minimum), default)


def read_choice[D](name: str, choices: Sequence[str], default: D) -> str | D:
    return read_optional(name, partial(parse_choice, choices=choices), default)


def read_list(name: str) -> list[str]:
    return read_optional(name, parse_list, [])


def read_url(name: str, default: str) -> str:
    return read_optional(name, parse_url, default)


def parse_int(text: str, *, minimum: int) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise ValueError(f"expected a whole number, {minimum} or more")
    return int(text)


def parse_choice(text: str, choices: Sequence[str]) -> str:
    """Return the item of `choices` that equals `text`, ignoring case."""
    for choice in choices:
        if choice.casefold() == text.casefold():
            return choice
    raise ValueError(f"expected one of {', '.join(choices)}")


def parse_list(text: str) -> list[str]:
    """Return the non-empty items of the comma-separated `text`."""
    return [item.strip() for item in text.split(",") if item.strip()]


def parse_url(text: str, schemes: Collection[str] = ("https", "http")) -> str:
    """Return `text` if it is a URL with one of `schemes`, a host and a valid port."""
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        examples = " or ".join(f"{scheme}://host" for scheme in schemes)
        raise ValueError(f"expected a URL such as {examples}")
    return text


def parse_secret(text: str) -> str:
    if len(text) < MIN_SECRET_LENGTH:
        raise ValueError(f"expected {MIN_SECRET_LENGTH} random characters or more")
    return text
