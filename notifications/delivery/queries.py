"""Locks and saves queued notifications in bulk, and reports the sent and failed ones to Kafka."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from uuid import UUID, uuid5

import orjson
from django.conf import settings
from django.db.models import QuerySet

from config.common.db import execute_prepared, format_uuid_array
from config.common.reasons import format_reason_in_english
from notifications.delivery.transitions import QueuedNotification, get_message_key
from notifications.kinds.registry import KINDS, Audience
from notifications.metrics import FINISHED
from notifications.models import Notification, Priority, PriorityHold, Status
from outbound import outbox
from outbound.clients.kafka import KafkaEvent

_COLUMNS = QueuedNotification._fields
_MUTABLE_COLUMNS = _COLUMNS[_COLUMNS.index("tenant_id") :]
_SAVED_COLUMNS = ("id", *_MUTABLE_COLUMNS)
_get_saved_values = attrgetter(*_SAVED_COLUMNS)

_SELECT_ROWS = f"SELECT {', '.join(_COLUMNS)} FROM notifications_notification"

# Listing the priorities lets the index scan skip the rows of each priority that are not due, and
# every row of a priority that is on hold.
_LOCK_DUE_ROWS = f"""
{_SELECT_ROWS}
WHERE status = 'pending' AND priority = ANY(ARRAY(
    SELECT unnest(ARRAY{Priority.values}::smallint[])
    EXCEPT SELECT priority FROM notifications_priorityhold
  ))
  AND channel = %s AND deliver_after <= %s AND kind = ANY(%s)
ORDER BY priority, deliver_after LIMIT %s
FOR UPDATE SKIP LOCKED
"""

_SELECT_CANCELLED_MESSAGE_IDS = """
SELECT source_message_id FROM notifications_cancelledmessage
WHERE source_message_id = ANY(%s::uuid[])
"""

_LOCK_ROWS = f"{_SELECT_ROWS} WHERE id = ANY(%s) ORDER BY id FOR UPDATE"

_UPDATE_ROWS = f"""
UPDATE notifications_notification AS stored
SET {", ".join(f'"{column}" = changed."{column}"' for column in _MUTABLE_COLUMNS)}
FROM json_populate_recordset(NULL::notifications_notification, %s) AS changed
WHERE stored.id = changed.id
"""


def lock_due_rows(channel: str, now: datetime, limit: int) -> list[QueuedNotification]:
    """Lock up to `limit` pending rows of `channel` that are due at `now`, highest priority first.

    Locked rows are skipped. So are kinds that this process has not registered: during an upgrade,
    they are left for a newer process.
    """
    rows = execute_prepared(_LOCK_DUE_ROWS, channel, now, list(KINDS), limit)
    return list(map(QueuedNotification._make, rows))


def get_cancelled_message_ids(rows: Sequence[QueuedNotification]) -> set[UUID]:
    """Return the cancelled source messages of `rows`. Only bulk rows cost a query."""
    message_ids = {
        row.source_message_id for row in rows if KINDS[row.kind].audience is Audience.SUBSCRIBERS
    }
    if not message_ids:
        return set()
    matches = execute_prepared(_SELECT_CANCELLED_MESSAGE_IDS, format_uuid_array(message_ids))
    return {message_id for (message_id,) in matches}


def get_held_priorities() -> set[int]:
    """Return the priorities whose notifications are on hold."""
    return set(PriorityHold.objects.values_list("priority", flat=True))


def lock_available_rows(queryset: QuerySet[Notification], limit: int) -> list[QueuedNotification]:
    """Lock up to `limit` rows of `queryset`, skipping those that are already locked."""
    rows = queryset.select_for_update(skip_locked=True)[:limit].values_list(*_COLUMNS)
    return list(map(QueuedNotification._make, rows))


def lock_rows(ids: list[int]) -> dict[int, QueuedNotification]:
    """Lock the rows `ids` in id order, waiting for other transactions, and return them by id."""
    rows = map(QueuedNotification._make, execute_prepared(_LOCK_ROWS, ids))
    return {row.id: row for row in rows}


def save_rows(rows: Sequence[QueuedNotification]) -> None:
    """Update `rows` with one statement, count the finished ones and queue their Kafka events."""
    if not rows:
        return
    changes = [dict(zip(_SAVED_COLUMNS, _get_saved_values(row), strict=True)) for row in rows]
    execute_prepared(_UPDATE_ROWS, orjson.dumps(changes).decode())
    FINISHED.increment_on_commit((row.channel, row.status) for row in rows if row.finished_at)
    outbox.append_events(
        build_dispatched_event(row) for row in rows if row.status in (Status.SENT, Status.FAILED)
    )


def build_dispatched_event(row: QueuedNotification) -> KafkaEvent:
    """Return the event for `DISPATCHED_TOPIC` that reports the final status of `row`.

    It must hold no address or message text, so it also omits the provider's reply.
    """
    key = get_message_key(row.source_message_id, row.recipient_id, row.channel, row.kind)
    message_id = uuid5(key, f"{row.attempt}:{row.status}")
    value = {
        "MessageId": message_id,
        "Version": 1,
        "CreatedAt": row.finished_at,
        "CorrelationId": row.correlation_id or None,
        "NotificationId": key,
        "SourceMessageId": row.source_message_id,
        "SourceTopic": row.source_topic,
        "RecipientUserId": row.recipient_id,
        "TenantId": row.tenant_id,
        "Kind": row.kind,
        "Channel": row.channel,
        "Status": row.status,
        "Attempt": row.attempt,
        "Reason": format_reason_in_english(row.reason) or None,
    }
    return KafkaEvent(settings.DISPATCHED_TOPIC, str(key), message_id, orjson.dumps(value).decode())
