"""The registry of notification kinds. Each app registers its own kinds when it loads."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django_stubs_ext import StrOrPromise

from notifications.kinds.formatters import format_text, format_timestamp

LOCALES = ("ru", "en")
DEFAULT_LOCALE = "ru"


class Audience(StrEnum):
    """Who can receive a kind."""

    CRM = "crm"
    STAFF = "staff"
    SUBSCRIBERS = "subscribers"  # Requires an opt-in, and is sent at the lowest priority.


@dataclass(frozen=True)
class Variable:
    """A payload field. A template gets it as formatted text, which is empty if it is missing."""

    name: str
    description: StrOrPromise
    sample: Any
    optional: bool = False
    format: Callable[[Any, str, ZoneInfo], str] = format_text


@dataclass(frozen=True)
class TemplateSource:
    """The text columns of `models.Template`: a title, and a body for each channel.

    A channel whose body is empty is skipped.
    """

    title: str
    in_app: str = ""
    email: str = ""
    sms: str = ""
    telegram: str = ""


TEMPLATE_PARTS = tuple(part.name for part in fields(TemplateSource))


@dataclass(frozen=True, kw_only=True, eq=False)
class NotificationKind:
    """A type of notification, which has its own templates and recipient preferences."""

    name: str
    label: StrOrPromise
    group: StrOrPromise
    """The heading under which the settings pages list it."""
    audience: Audience = Audience.CRM
    critical: bool = False
    """Whether it ignores mute and quiet hours, uses every channel by default and is sent first."""
    variables: tuple[Variable, ...] = ()
    default_templates: Mapping[str, TemplateSource] = field(repr=False)
    """The default template for each locale."""

    @cached_property
    def has_timestamp(self) -> bool:
        """Whether the rendered text can depend on the recipient's time zone."""
        return any(variable.format is format_timestamp for variable in self.variables)

    def get_sample_payload(self, *, required_only: bool = False) -> dict[str, Any]:
        """Return a payload of sample values. `required_only` omits the optional variables."""
        return {
            variable.name: variable.sample
            for variable in self.variables
            if not (required_only and variable.optional)
        }


KINDS: dict[str, NotificationKind] = {}


def register_kinds(*kinds: NotificationKind) -> None:
    """Add `kinds` to `KINDS`, replacing any that have the same name."""
    KINDS.update({kind.name: kind for kind in kinds})


def load_default_templates(path: Path) -> dict[str, dict[str, TemplateSource]]:
    """Read the TOML file `path`, which has a `[Kind.locale]` table for each default template."""
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    return {
        kind: {locale: TemplateSource(**parts) for locale, parts in by_locale.items()}
        for kind, by_locale in tables.items()
    }


def get_kind_choices() -> list[tuple[str, StrOrPromise]]:
    """Return the registered kinds as the choices of a model or form field."""
    return [(kind.name, kind.label) for kind in KINDS.values()]


def get_language_code(locale: str) -> str:
    """Return the language of `locale`: `en` for each of `en-US`, `en_GB` and `EN`."""
    return locale.strip().replace("_", "-").partition("-")[0].lower()


def get_interface_language(locale: str) -> str:
    """Return the language of `locale` if it is in `LOCALES`, and otherwise `DEFAULT_LOCALE`.

    A template can be in any language, but the interface is translated only into `LOCALES`.
    """
    language = get_language_code(locale)
    return language if language in LOCALES else DEFAULT_LOCALE
