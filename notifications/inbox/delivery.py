"""In-app delivery: marking a notification sent gives it a position in its recipient's inbox."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import batched, count
from uuid import UUID

from django.db import transaction

from config.common.db import execute_prepared, format_uuid_array, get_database_time
from notifications.delivery.queries import get_cancelled_message_ids, lock_due_rows, save_rows
from notifications.delivery.transitions import check_preconditions, mark_delivered_in_app
from notifications.models import Channel, Notification
from notifications.preferences.recipients import load_recipients
from outbound.telemetry import tracing
from outbound.worker.pubsub import publish_payloads
from outbound.worker.queues import DatabaseTask

# A LISTEN/NOTIFY channel. Each payload is the comma-separated ids of the changed inboxes.
INBOX_CHANNEL = "vestnik_inbox"
MAX_IDS_PER_PAYLOAD = 200  # PostgreSQL limits a payload to 8,000 bytes.
BATCH_SIZE = 500

# Sorted, so that two dispatchers lock the same inboxes in the same order.
_RESERVE_POSITIONS = """
INSERT INTO notifications_inbox AS inbox (recipient_id, last_position)
SELECT * FROM unnest(%s::uuid[], %s::bigint[]) ORDER BY 1
ON CONFLICT (recipient_id)
DO UPDATE SET last_position = inbox.last_position + excluded.last_position
RETURNING recipient_id, last_position
"""


class InboxDelivery(DatabaseTask):
    """The dispatcher's task for the in-app channel, which needs no network call."""

    name = Channel.IN_APP.value

    @transaction.atomic
    def process_batch(self) -> bool:
        """Deliver up to BATCH_SIZE due notifications, and return whether any were due."""
        now = get_database_time()
        due_rows = lock_due_rows(self.name, now, BATCH_SIZE)
        if not due_rows:
            return False
        recipients = load_recipients({row.recipient_id for row in due_rows})
        cancelled_ids = get_cancelled_message_ids(due_rows)
        deliverable_rows, changed_rows = [], []
        for row in sorted(due_rows):
            recipient = recipients[row.recipient_id]
            if blocked_row := check_preconditions(row, recipient, cancelled_ids, now):
                changed_rows.append(blocked_row)
            else:
                deliverable_rows.append(row)

        positions = reserve_positions(Counter(row.recipient_id for row in deliverable_rows))
        for row in deliverable_rows:
            recipient, position = recipients[row.recipient_id], next(positions[row.recipient_id])
            changed_rows.append(mark_delivered_in_app(row, recipient, position, now))
        delivered = Notification.objects.filter(pk__in=[row.id for row in deliverable_rows])
        traceparents = delivered.values_list("traceparent", flat=True)
        with tracing.start_spans("send in_app", traceparents, "INTERNAL"):
            save_rows(changed_rows)
        publish_inbox_change(positions)
        return True


def reserve_positions(counts: Counter[UUID]) -> dict[UUID, Iterator[int]]:
    """Reserve `counts[recipient_id]` positions in each inbox, and return iterators over them.

    The inbox rows stay locked until the transaction ends, so positions commit in order.
    """
    rows = execute_prepared(_RESERVE_POSITIONS, format_uuid_array(counts), list(counts.values()))
    return {
        recipient_id: count(last_position - counts[recipient_id] + 1)
        for recipient_id, last_position in rows
    }


def publish_inbox_change(recipient_ids: Collection[UUID]) -> None:
    """Notify the open streams of `recipient_ids` when the current transaction commits."""
    hex_ids = (recipient_id.hex for recipient_id in recipient_ids)
    chunks = batched(hex_ids, MAX_IDS_PER_PAYLOAD, strict=False)
    publish_payloads(INBOX_CHANNEL, *map(",".join, chunks))
