"""The operations page: alerts, processes, queues, hourly charts, storage and incidents."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

from django.contrib import admin
from django.db.models import Exists, OuterRef, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from config.common.admin import (
    ReadOnlyAdmin,
    Severity,
    build_admin_path,
    get_staff_user,
    render_admin_page,
)
from config.common.db import get_database_time
from crm_ingest.metrics import DEAD_LETTERS, RECORDS
from notifications.models import Status
from notifications.services import FINISHED
from ops.accounts.roles import OPERATOR_PERMISSION
from ops.admin.home import build_alerts_panel
from ops.models import Incident, Operations
from ops.monitoring.alert_rules import ALERT_RULES, MAX_LAG_SECONDS, MAX_QUEUE_AGE_SECONDS
from ops.monitoring.collectors import (
    format_duration,
    get_backlogs,
    get_disks,
    get_expected_processes,
    get_lag_seconds,
    get_largest_tables,
)
from outbound.metrics import SENDS
from outbound.models import Heartbeat, Tally
from outbound.outcome import Result
from publishing.delivery.persistence import QUEUE_NAME

MAX_LISTED_INCIDENTS = 8
MAX_LISTED_TABLES = 8
CHART_HOURS = 24

_FINISHED = Q(name=FINISHED.name)
_PUBLICATION_SENDS = Q(name=SENDS.name, labels__0=QUEUE_NAME)
_ACCEPTED = Q(labels__1=Result.ACCEPTED)
_UNDELIVERED = Q(labels__1__in=[Status.FAILED, Status.UNKNOWN])
# (title, severity, filter on the counter buckets), in display order.
CHART_SERIES: Sequence[tuple[StrOrPromise, Severity, Q]] = (
    (_("CRM records read"), "info", Q(name=RECORDS.name)),
    (_("Notifications sent"), "info", _FINISHED & Q(labels__1=Status.SENT)),
    (_("Requests that destinations accepted"), "info", _PUBLICATION_SENDS & _ACCEPTED),
    (_("New dead letters"), "danger", Q(name=DEAD_LETTERS.name)),
    (_("Notifications failed or unknown"), "danger", _FINISHED & _UNDELIVERED),
    (_("Requests to destinations that failed"), "danger", _PUBLICATION_SENDS & ~_ACCEPTED),
)


class Bar(NamedTuple):
    """One hour of a chart. `percent` is its height relative to the chart's peak."""

    hour: datetime
    value: int
    percent: int


@dataclass(frozen=True)
class Chart:
    """A bar chart of one series. `values` maps each hour to its count, oldest first."""

    title: StrOrPromise
    severity: Severity
    values: dict[datetime, int]

    @property
    def total(self) -> int:
        return sum(self.values.values())

    @property
    def peak(self) -> int:
        return max(self.values.values())

    @property
    def bars(self) -> list[Bar]:
        scale = self.peak or 1
        return [Bar(hour, value, ceil(100 * value / scale)) for hour, value in self.values.items()]


@admin.register(Operations)
class OperationsAdmin(ReadOnlyAdmin[Operations]):
    """Serves `operations_view` as the changelist, to operators only."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Operations | None = None) -> bool:
        return request.user.has_perm(OPERATOR_PERMISSION)

    def get_urls(self) -> list[URLPattern]:
        return [build_admin_path(self, "", operations_view, "changelist")]


def operations_view(model_admin: OperationsAdmin, request: HttpRequest) -> HttpResponse:
    """Render the operations page, with a number of queries that does not depend on table sizes."""
    lag_seconds = get_lag_seconds()
    is_alive = Exists(Heartbeat.objects.filter_alive().filter(pk=OuterRef("pk")))
    heartbeats = Heartbeat.objects.annotate(is_alive=is_alive).order_by("-is_alive", "instance")
    alert_titles = {rule.name: rule.title for rule in ALERT_RULES}
    return render_admin_page(
        model_admin,
        request,
        "admin/ops/operations.html",
        title=capfirst(model_admin.opts.verbose_name),
        opts=None,  # Omits the breadcrumb to the changelist, which is this page.
        alerts_panel=build_alerts_panel(get_staff_user(request)),
        processes=[
            (process, [heartbeat for heartbeat in heartbeats if heartbeat.process == process])
            for process in get_expected_processes()
        ],
        lag=None if lag_seconds is None else format_duration(lag_seconds),
        is_lagging=(lag_seconds or 0) > MAX_LAG_SECONDS,
        queues=[
            (
                backlog,
                format_duration(backlog.age_seconds),
                backlog.age_seconds > MAX_QUEUE_AGE_SECONDS,
            )
            for backlog in get_backlogs()
        ],
        charts=build_charts(get_database_time()),
        tables=get_largest_tables(MAX_LISTED_TABLES),
        disks=get_disks(),
        incidents=[
            (alert_titles.get(incident.alert, incident.alert), incident)
            for incident in Incident.objects.order_by("-pk")[:MAX_LISTED_INCIDENTS]
        ],
    )


def build_charts(now: datetime) -> list[Chart]:
    """Return a chart per series for the CHART_HOURS hours up to `now`.

    The values come from the counter buckets, so the large tables are never scanned.
    """
    current_hour = now.replace(minute=0, second=0, microsecond=0)
    hours = [current_hour - timedelta(hours=offset) for offset in reversed(range(CHART_HOURS))]
    buckets = Tally.objects.filter(hour__range=(hours[0], current_hour)).values_list("hour")
    zeros = dict.fromkeys(hours, 0)
    return [
        Chart(title, severity, zeros | dict(buckets.filter(condition).annotate(Sum("value"))))
        for title, severity, condition in CHART_SERIES
    ]
