"""Renders templates with MiniJinja. Payload values are passed as strings and never evaluated."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from django.utils.translation import gettext_lazy as _
from minijinja import Environment

from config.common.text import sanitize_db_text
from notifications.channels.registry import CHANNELS
from notifications.kinds.registry import NotificationKind, TemplateSource, Variable

# MiniJinja's instruction limit, which stops a runaway loop. Default templates use under 1% of it.
MAX_FUEL = 20_000
MAX_OUTPUT_LENGTHS = {"title": 250} | {
    name: spec.max_body_length for name, spec in CHANNELS.items()
}

RECIPIENT_NAME = Variable(
    "recipient_name", _("The recipient's full name"), "Анна Соколова", optional=True
)
LINK = Variable("link", _("The link to open"), "https://example.com/open/1042", optional=True)


class Renderer:
    """A compiled template. Both compiling and rendering can raise `TemplateError`.

    A part is the title or the body for one channel. `parts` names those that are not blank, and
    `personalized_parts` those that use the recipient's name.
    """

    def __init__(self, source: TemplateSource) -> None:
        templates = {part: text for part, text in asdict(source).items() if text.strip()}
        self.parts = frozenset(templates)
        self._environment = Environment(
            templates=templates,
            undefined_behavior="strict",
            fuel=MAX_FUEL,
            pycompat=False,
            debug=False,
        )
        self.personalized_parts = frozenset(
            part for part in templates if RECIPIENT_NAME.name in self.get_variable_names(part)
        )

    def get_variable_names(self, part: str) -> set[str]:
        """Return the names that `part` reads from its context, in any branch."""
        return self._environment.undeclared_variables_in_template(part)

    def render(self, part: str, context: Mapping[str, str]) -> str:
        """Return `part` rendered with `context`, and truncated to its maximum length."""
        if part not in self.parts:
            return ""
        text = self._environment.render_template(part, **context)
        # The title becomes an email header, so it must be one line whatever the payload holds.
        text = " ".join(text.split()) if part == "title" else text.strip()
        return sanitize_db_text(text, MAX_OUTPUT_LENGTHS[part])


get_renderer = lru_cache(maxsize=512)(Renderer)


def get_variables(kind: NotificationKind) -> tuple[Variable, ...]:
    """Return the variables of `kind`, followed by those that every template has."""
    return (*kind.variables, RECIPIENT_NAME, LINK)


def build_context(
    kind: NotificationKind, payload: Mapping[str, Any], *, locale: str, zone: ZoneInfo, link: str
) -> dict[str, str]:
    """Return each variable of `kind` formatted from `payload`. The recipient's name is empty."""
    context = {RECIPIENT_NAME.name: "", LINK.name: link}
    for variable in kind.variables:
        value = payload.get(variable.name)
        context[variable.name] = "" if value is None else variable.format(value, locale, zone)
    return context


def build_sample_context(
    kind: NotificationKind, *, locale: str, zone: ZoneInfo, required_only: bool = False
) -> dict[str, str]:
    """Return a context of sample values. With `required_only`, optional variables are empty."""
    payload = kind.get_sample_payload(required_only=required_only)
    context = build_context(kind, payload, locale=locale, zone=zone, link="")
    if not required_only:
        context |= {RECIPIENT_NAME.name: RECIPIENT_NAME.sample, LINK.name: LINK.sample}
    return context
