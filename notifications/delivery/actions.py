"""An operator's operations on failed and unknown notifications."""

from datetime import datetime

import structlog
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Now
from django.dispatch import Signal

from config.common.errors import require_permission
from notifications.models import Channel, Notification, Priority, Status
from outbound.worker.pubsub import notify_workers

log = structlog.get_logger(__name__)

UNDELIVERED_STATUSES = (Status.FAILED, Status.UNKNOWN)

# Sent in the transaction of a resend, with the `message_ids` of the bulk rows that it requeues.
bulk_notifications_resent = Signal()


@transaction.atomic
def resend_notifications(
    user: User, notifications: QuerySet[Notification], *, seen_at: datetime | None = None
) -> int:
    """Requeue the failed and unknown `notifications` with a new lifetime. Return their number.

    `seen_at` is when the operator loaded the page. Rows that finished later are skipped, so that
    a double click or a stale page does not cause another send.
    """
    require_permission(user, "notifications.resend_notification")
    rows = _filter_undelivered(notifications, seen_at)
    bulk_rows = rows.filter(priority=Priority.BULK).order_by()
    if message_ids := set(bulk_rows.values_list("source_message_id", flat=True).distinct()):
        bulk_notifications_resent.send(Notification, message_ids=message_ids)
    count = rows.update(
        status=Status.PENDING,
        reason="",
        failures=0,
        attempt=F("attempt") + 1,
        # An unknown row returns to unknown unless the resend is accepted.
        doubted_attempt=Case(When(status=Status.UNKNOWN, then=F("attempt"))),
        deliver_after=Now(),
        expires_at=Now() + settings.NOTIFICATION_LIFETIME,
        finished_at=None,
        dismissed_at=None,
    )
    notify_workers(*Channel.values)
    log.info("resent", by=user.get_username(), count=count)
    return count


def dismiss_notifications(
    user: User, notifications: QuerySet[Notification], *, seen_at: datetime | None = None
) -> int:
    """Remove `notifications` from the list of undelivered ones, and return their number.

    Their status does not change. Rows that finished after `seen_at` are skipped.
    """
    require_permission(user, "notifications.resend_notification")
    rows = _filter_undelivered(notifications, seen_at).filter(dismissed_at=None)
    count = rows.update(dismissed_at=Now())
    log.info("dismissed", by=user.get_username(), count=count)
    return count


def _filter_undelivered(
    notifications: QuerySet[Notification], seen_at: datetime | None
) -> QuerySet[Notification]:
    rows = notifications.filter(status__in=UNDELIVERED_STATUSES)
    return rows.filter(finished_at__lte=seen_at) if seen_at else rows
