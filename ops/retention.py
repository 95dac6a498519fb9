"""Deletes rows whose retention period has ended. `ops.tasks` calls these functions."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import structlog
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from config.common.db import get_database_time
from crm_ingest.models import DeadLetter, Receipt
from crm_ingest.sources.kafka.lag import is_failover_in_progress
from notifications.models import Notification, Status
from ops.models import Incident
from outbound.clients import kafka
from outbound.models import Heartbeat, OutboxEvent
from outbound.telemetry.counters import compact_old_buckets
from publishing.image_retention import delete_unreferenced_images
from publishing.models import Attempt
from publishing.models.states import OPEN_STATES

log = structlog.get_logger(__name__)

BATCH_SIZE = 2000
INCIDENT_RETENTION = timedelta(days=90)
STALE_HEARTBEAT_RETENTION = timedelta(minutes=10)
# Long enough for an unsaved draft, or a browser's backup of one, to outlast a vacation.
UNREFERENCED_IMAGE_RETENTION = timedelta(days=30)
OUTBOX_RETENTION_WITHOUT_KAFKA = timedelta(days=7)

_DELETE_DELIVERED_BROKER_MESSAGES = """
DELETE FROM kombu_message WHERE id IN (SELECT id FROM kombu_message WHERE NOT visible LIMIT %s)
"""


def prune_history() -> dict[str, int]:
    """Apply the KEEP_* settings, delete expired sessions, and return the row count per category."""
    now = get_database_time()
    # A dismissed dead letter is kept, or replaying its topic would create it again.
    replayed_dead_letters = DeadLetter.objects.filter(status=DeadLetter.Status.REPLAYED)
    receipt_cutoff = now - settings.KEEP_RECEIPTS
    row_counts = {
        "notifications": delete_closed_notifications(now - settings.KEEP_NOTIFICATIONS),
        "receipts": delete_old_rows(Receipt.objects.all(), "received_at", receipt_cutoff),
        "dead_letters": delete_old_rows(replayed_dead_letters, "created_at", receipt_cutoff),
        "replies": clear_response_bodies(now - settings.KEEP_REPLIES),
        "outbox": 0,
        "images": delete_unreferenced_images(now - UNREFERENCED_IMAGE_RETENTION),
    }
    # With Kafka, the dispatcher deletes each event once it is produced, so the rest are pending.
    if not kafka.is_configured():
        row_counts["outbox"] = delete_old_rows(
            OutboxEvent.objects.all(), "created_at", now - OUTBOX_RETENTION_WITHOUT_KAFKA
        )
    call_command("clearsessions")
    log.info("pruned", **row_counts)
    return row_counts


def prune_monitoring_data() -> None:
    """Compact old counter buckets, and delete old incidents and replaced instances' heartbeats."""
    compact_old_buckets()
    Incident.objects.filter(is_open=False, seen_at__lt=Now() - INCIDENT_RETENTION).delete()
    # A killed process cannot delete its heartbeat. It is kept until another instance is alive.
    stale_heartbeats = Heartbeat.objects.filter(
        process__in=Heartbeat.objects.filter_alive().values("process"),
        seen_at__lt=Now() - STALE_HEARTBEAT_RETENTION,
    )
    if is_failover_in_progress(STALE_HEARTBEAT_RETENTION):
        # While the new consumers are stalled too, the old heartbeat is the only measure of the lag.
        stale_heartbeats = stale_heartbeats.exclude(process=Heartbeat.Process.CONSUMER)
    stale_heartbeats.delete()


def prune_broker() -> None:
    """Delete delivered Celery messages, which kombu's SQL transport only marks as invisible."""
    if "kombu_message" not in connection.introspection.table_names():
        return
    with connection.cursor() as cursor:
        while cursor.execute(_DELETE_DELIVERED_BROKER_MESSAGES, [BATCH_SIZE]).rowcount:
            pass


def delete_closed_notifications(cutoff: datetime) -> int:
    """Delete the notifications that were closed before `cutoff`, and return their count.

    A failed or unknown notification awaits an operator, and is closed only when it is dismissed.
    """
    is_closed = Q(status__in=[Status.SENT, Status.CANCELLED]) | Q(dismissed_at__lt=cutoff)
    return sum(
        batch.filter(is_closed, finished_at__lt=cutoff).delete()[0]
        for batch in iterate_old_batches(Notification.objects.all(), "created_at", cutoff)
    )


def clear_response_bodies(cutoff: datetime) -> int:
    """Clear `reply` on the attempts that started before `cutoff`, and return their count.

    It is kept as evidence while the publication is open or its placement is in doubt.
    """
    is_open = Q(publication__publish_state__in=OPEN_STATES)
    is_in_doubt = Q(publication__placement__in_doubt=True)
    return sum(
        batch.exclude(is_open | is_in_doubt).update(reply="")
        for batch in iterate_old_batches(Attempt.objects.exclude(reply=""), "started_at", cutoff)
    )


def delete_old_rows(rows: QuerySet[Any], time_field: str, cutoff: datetime) -> int:
    """Delete those of `rows` whose `time_field` is before `cutoff`, and return their count."""
    return sum(batch.delete()[0] for batch in iterate_old_batches(rows, time_field, cutoff))


def iterate_old_batches(
    rows: QuerySet[Any], time_field: str, cutoff: datetime
) -> Iterator[QuerySet[Any]]:
    """Yield those of `rows` whose `time_field` is before `cutoff`, up to BATCH_SIZE at a time.

    Primary keys increase with time, so scanning in key order needs no index on `time_field`. The
    scan stops at the first batch that has no old row.
    """
    last_pk = 0
    while batch := list(
        rows.filter(pk__gt=last_pk).order_by("pk").values_list("pk", time_field)[:BATCH_SIZE]
    ):
        if all(timestamp >= cutoff for _, timestamp in batch):
            return
        yield rows.filter(pk__gt=last_pk, pk__lte=batch[-1][0], **{f"{time_field}__lt": cutoff})
        last_pk = batch[-1][0]
