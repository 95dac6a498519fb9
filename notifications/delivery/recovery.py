"""Finishes rows that no dispatcher will: after a crash, an expiry or a database restore."""

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from config.common.db import get_database_time, terminate_stalled_copies
from config.common.reasons import define_reason
from notifications.delivery.queries import lock_available_rows, save_rows
from notifications.delivery.transitions import LEASE_EXPIRED, mark_expired, mark_unknown
from notifications.models import Channel, Notification, PriorityHold, Status
from outbound.worker.pubsub import notify_workers

DATABASE_RESTORED = define_reason(
    "delivery.database_restored",
    _("The database was restored, and this may have been sent before."),
)

BATCH_SIZE = 1000


def sweep_stale_notifications() -> None:
    """Recover every send whose lease has expired, and fail every expired notification."""
    terminate_stalled_copies()
    while recover_expired_leases() or expire_pending_notifications():
        pass


@transaction.atomic
def recover_expired_leases() -> bool:
    """Apply `mark_unknown` to a batch of sends with expired leases. Return whether any existed."""
    now = get_database_time()
    queryset = Notification.objects.filter(status=Status.SENDING, lease_until__lt=now)
    rows = lock_available_rows(queryset, BATCH_SIZE)
    save_rows([mark_unknown(row, LEASE_EXPIRED, now) for row in rows])
    notify_workers(*{row.channel for row in rows})
    return bool(rows)


@transaction.atomic
def expire_pending_notifications() -> bool:
    """Fail a batch of expired rows on external channels. Return whether any existed.

    Rows on hold are skipped, because their lifetime is extended when they are released.
    """
    now = get_database_time()
    queryset = Notification.objects.filter(status=Status.PENDING, expires_at__lte=now).exclude(
        priority__in=PriorityHold.objects.values("priority")
    )
    rows = lock_available_rows(queryset.exclude(channel=Channel.IN_APP), BATCH_SIZE)
    save_rows([mark_expired(row, now) for row in rows])
    return bool(rows)


def mark_unknown_after_restore(notifications: QuerySet[Notification]) -> int:
    """Mark the unfinished rows of `notifications` as unknown, and return their number.

    In-app rows are left pending: the inbox was restored too, so they cannot be duplicates.
    """
    unfinished_rows = notifications.filter(status__in=[Status.PENDING, Status.SENDING])
    return unfinished_rows.exclude(channel=Channel.IN_APP).update(
        status=Status.UNKNOWN,
        reason=DATABASE_RESTORED,
        claim_token=None,
        lease_until=None,
        finished_at=Now(),
    )
