"""Measurements for the alerts, the metrics, the doctor and the operations page.

Each query is an index probe or a capped count, so its cost does not depend on table sizes.
"""

import os
import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from babel.dates import format_timedelta
from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from config.common.admin import CappedCount, get_capped_count
from config.common.db import execute_prepared, get_database_time
from crm_ingest.sources.kafka.lag import get_consumer_lag_seconds
from notifications.models import Channel, Notification, Priority, Status
from notifications.services import get_held_priorities
from ops.models import Incident
from outbound.clients import kafka
from outbound.models import Heartbeat, OutboxEvent
from outbound.outbox import OutboxQueue
from publishing.delivery.persistence import QUEUE_NAME
from publishing.delivery.queries import get_due_publications

# n_live_tup is PostgreSQL's estimate. An exact count would scan the table.
_SELECT_LARGEST_TABLES = """
SELECT relname, n_live_tup, pg_total_relation_size(relid) AS size
FROM pg_stat_user_tables ORDER BY size DESC, relname LIMIT %s
"""


@dataclass(frozen=True)
class Backlog:
    """The due rows of one queue. Rows that are scheduled, held or await a decision are not due."""

    name: str
    label: str
    due_rows: QuerySet[Any]
    age_seconds: float
    """How long the oldest row has been due, or 0 if there is none."""

    @property
    def size(self) -> CappedCount:
        return get_capped_count(self.due_rows)


@dataclass(frozen=True)
class Disk:
    """The usage of the file system that contains `path`."""

    path: Path
    free_bytes: int
    total_bytes: int

    @property
    def free_percent(self) -> int:
        return 100 * self.free_bytes // self.total_bytes if self.total_bytes else 100

    @property
    def is_low_on_space(self) -> bool:
        return self.free_percent < settings.ALERT_DISK_FREE_PERCENT


class TableSize(NamedTuple):
    """The size of a database table. `size_bytes` includes its indexes."""

    name: str
    estimated_row_count: int
    size_bytes: int


def get_expected_processes() -> list[Heartbeat.Process]:
    """Return the process types that must be running. The consumer is required only with Kafka."""
    return [
        process
        for process in Heartbeat.Process
        if process != Heartbeat.Process.CONSUMER or kafka.is_configured()
    ]


def get_silent_processes() -> list[Heartbeat.Process]:
    """Return the expected process types of which no instance has a recent heartbeat."""
    alive_processes = set(Heartbeat.objects.filter_alive().values_list("process", flat=True))
    return [process for process in get_expected_processes() if process not in alive_processes]


def get_lag_seconds() -> float | None:
    """Return the consumer lag, or None if it is unknown or Kafka is not configured.

    A stopped consumer deletes its heartbeat, so the age of its `silent_process` incident is used.
    """
    if not kafka.is_configured():
        return None
    if (lag_seconds := get_consumer_lag_seconds()) is not None:
        return lag_seconds
    incident = Incident.objects.filter(
        is_open=True, alert="silent_process", subject=Heartbeat.Process.CONSUMER
    ).first()
    return (get_database_time() - incident.opened_at).total_seconds() if incident else None


def get_backlogs() -> list[Backlog]:
    """Return the backlogs of publications, of each channel and, with Kafka, of the outbox."""
    now = get_database_time()

    def get_age_seconds(rows: QuerySet[Any], time_field: str, order_field: str = "") -> float:
        timestamps = rows.order_by(order_field or time_field).values_list(time_field, flat=True)
        oldest: datetime = timestamps.first() or now
        return (now - oldest).total_seconds()

    publications = get_due_publications(now)
    age_seconds = get_age_seconds(publications, "due_at")
    backlogs = [Backlog(QUEUE_NAME, _("Publications"), publications, age_seconds)]
    priorities = sorted(set(Priority.values) - get_held_priorities())
    for channel in Channel:
        notifications = Notification.objects.filter(
            status=Status.PENDING,
            channel=channel,
            deliver_after__lte=now,
            priority__in=priorities,
        )
        # The index is ordered by time only within a priority, so each priority is probed.
        age_seconds = max(
            get_age_seconds(notifications.filter(priority=priority), "deliver_after")
            for priority in priorities
        )
        backlogs.append(Backlog(channel.value, str(channel.label), notifications, age_seconds))
    if kafka.is_configured():
        events = OutboxEvent.objects.all()
        age_seconds = get_age_seconds(events, "created_at", order_field="pk")
        backlogs.append(Backlog(OutboxQueue.name, _("Events for Kafka"), events, age_seconds))
    return backlogs


def get_disks() -> list[Disk]:
    """Return one Disk per file system of ALERT_DISK_PATHS.

    A path that does not exist yet is replaced by its nearest existing ancestor.
    """
    disks_by_device: dict[int, Disk] = {}
    for configured_path in settings.ALERT_DISK_PATHS:
        path = next(filter(os.path.exists, (configured_path, *configured_path.absolute().parents)))
        usage = shutil.disk_usage(path)
        disk = Disk(path, usage.free, usage.used + usage.free)
        disks_by_device.setdefault(path.stat().st_dev, disk)
    return list(disks_by_device.values())


def get_largest_tables(limit: int) -> list[TableSize]:
    """Return the `limit` largest tables, largest first."""
    return list(map(TableSize._make, execute_prepared(_SELECT_LARGEST_TABLES, limit)))


def format_duration(seconds: float) -> str:
    """Format `seconds` in the active language, for example as `7 min`."""
    language = (get_language() or settings.LANGUAGE_CODE).partition("-")[0]
    return format_timedelta(
        timedelta(seconds=seconds), threshold=2, format="short", locale=language
    )
