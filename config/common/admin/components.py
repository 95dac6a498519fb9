"""Status badges, and the panels that each app contributes to the admin's home page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django_stubs_ext import StrOrPromise

from config.common.admin.tables import CappedCount, get_capped_count

type Severity = Literal["neutral", "info", "success", "warning", "danger"]

MAX_PANEL_ROWS = 6


@dataclass(frozen=True)
class PanelRow:
    text: StrOrPromise
    url: str = ""
    detail: StrOrPromise = ""
    timestamp: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Panel:
    """A list on the home page, hidden if `rows` is empty. `all_url` links to the full list."""

    title: StrOrPromise
    rows: Sequence[PanelRow]
    severity: Severity = "neutral"
    count: CappedCount | None = None
    all_url: str = ""


def build_panel(
    items: QuerySet[Any],
    build_row: Callable[[Any], PanelRow],
    *,
    title: StrOrPromise,
    severity: Severity = "neutral",
    all_url: str = "",
) -> Panel:
    """Return a panel with the first MAX_PANEL_ROWS of `items`, and a capped count of all."""
    rows = [build_row(item) for item in items[:MAX_PANEL_ROWS]]
    return Panel(
        title=title, rows=rows, severity=severity, count=get_capped_count(items), all_url=all_url
    )


def render_badge(text: object, severity: Severity = "neutral") -> SafeString:
    """Return the HTML of a badge with `text`, colored by `severity`."""
    return format_html('<span class="badge tone-{}">{}</span>', severity, text)
