"""Holds, cancels and counts bulk notifications, which are those addressed to subscribers.

A hold and a cancellation are each one row that every claim reads. So they take effect on commit,
and also cover rows that are inserted or requeued later. A send in flight is not interrupted.
"""

from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import Count, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Greatest, Now

from config.common.db import get_database_time
from notifications.delivery.queries import lock_available_rows, save_rows
from notifications.delivery.transitions import MESSAGE_CANCELLED, mark_message_cancelled
from notifications.models import (
    IS_UNFINISHED_BULK,
    CancelledMessage,
    Channel,
    Notification,
    Priority,
    PriorityHold,
    Status,
)
from outbound.worker.pubsub import notify_workers

CANCEL_BATCH_SIZE = 1000


def hold_bulk_notifications() -> None:
    """Stop sending bulk notifications until `release_bulk_notifications` is called."""
    PriorityHold.objects.get_or_create(priority=Priority.BULK)


@transaction.atomic
def release_bulk_notifications() -> None:
    """End the hold. Its duration counts toward neither a row's lifetime nor the queue's age."""
    hold = PriorityHold.objects.select_for_update().filter(priority=Priority.BULK).first()
    if hold is None:
        return
    # Locking in id order, as a contact update does, avoids a deadlock.
    held_rows = Notification.objects.filter(IS_UNFINISHED_BULK).select_for_update().order_by("pk")
    Notification.objects.filter(pk__in=held_rows.values("pk")).update(
        expires_at=F("expires_at") + (get_database_time() - hold.created_at),
        deliver_after=Greatest("deliver_after", Now()),
    )
    hold.delete()
    notify_workers(*Channel.values)


def cancel_message(message_id: UUID) -> None:
    """Prevent any further attempt to send the bulk notifications of `message_id`."""
    CancelledMessage.objects.get_or_create(source_message_id=message_id)


def revoke_cancellation(message_id: UUID) -> None:
    """Allow sends for `message_id` again. Rows that are already cancelled do not change."""
    CancelledMessage.objects.filter(source_message_id=message_id).delete()


def cancel_pending_batch(message_id: UUID) -> None:
    """Cancel up to CANCEL_BATCH_SIZE pending rows of `message_id`, whether or not they are due."""
    now = get_database_time()
    rows = lock_available_rows(_filter_unfinished(message_id), CANCEL_BATCH_SIZE)
    save_rows([mark_message_cancelled(row, now) for row in rows if row.status == Status.PENDING])


def delete_cancelled_rows(message_id: UUID, recipient_ids: Collection[UUID]) -> None:
    """Delete the rows of `recipient_ids` that `cancel_message` stopped, to enqueue them again."""
    Notification.objects.filter(
        source_message_id=message_id,
        recipient_id__in=recipient_ids,
        status=Status.CANCELLED,
        reason=MESSAGE_CANCELLED,
    ).delete()


def build_unfinished_status_subquery(message_id: OuterRef) -> Subquery:
    """Return `pending` if a row of `message_id` is pending, else `sending` if one is, else NULL."""
    return Subquery(_filter_unfinished(message_id).values("status")[:1])


def count_by_channel_and_status(message_id: UUID) -> dict[str, dict[str, int]]:
    """Return the number of rows of `message_id`, by channel and then by status."""
    groups = Notification.objects.filter(source_message_id=message_id).values("channel", "status")
    counts: dict[str, dict[str, int]] = {}
    for group in groups.annotate(row_count=Count("*")):
        counts.setdefault(group["channel"], {})[group["status"]] = group["row_count"]
    return counts


def count_notified_recipients(message_id: UUID) -> int:
    """Return the number of recipients to whom `message_id` was sent on at least one channel."""
    sent_rows = Notification.objects.filter(source_message_id=message_id, status=Status.SENT)
    return sent_rows.values("recipient_id").distinct().count()


def _filter_unfinished(message_id: UUID | OuterRef) -> QuerySet[Notification]:
    # Only `notification_unfinished_bulk` has this order, so a LIMIT never causes a table scan.
    rows = Notification.objects.filter(IS_UNFINISHED_BULK, source_message_id=message_id)
    return rows.order_by("status")
