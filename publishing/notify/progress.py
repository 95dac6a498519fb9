"""Tracks the messages of announcements: applies cancellations, caches counts and records the end.

Only the dispatcher counts messages, so a page costs the same for any number of subscribers.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet
from django.dispatch import receiver

from config.common.db import get_database_time
from notifications.models import Status
from notifications.services import (
    build_unfinished_status_subquery,
    bulk_notifications_resent,
    cancel_pending_batch,
    count_by_channel_and_status,
    count_notified_recipients,
)
from outbound.worker.pubsub import notify_workers
from publishing.delivery.persistence import add_journal_entry
from publishing.models import Announcement, JournalAction

QUEUE_NAME = "announcements"

ACTIVE_COUNT_INTERVAL = timedelta(seconds=1)
IDLE_COUNT_INTERVAL = timedelta(seconds=5)
# Added to the interval, so that counting takes a constant fraction of the database's time.
COUNT_INTERVAL_PER_MESSAGE = timedelta(microseconds=50)

# Before the first batch of a restart, every unfinished message belongs to the cancelled run.
HAS_MESSAGES_TO_CANCEL = Q(unfinished_status=Status.PENDING) & (
    ~Q(cancellation="") | Q(last_subscriber=None)
)
IS_READY_TO_FINISH = Q(unfinished_status__isnull=True) & (
    ~Q(cancellation="") | Q(expanded_at__isnull=False)
)


def get_unfinished_announcements() -> QuerySet[Announcement]:
    """Return a query that locks unfinished announcements, and can filter by `unfinished_status`."""
    return (
        Announcement.objects.filter(finished_at=None)
        .alias(unfinished_status=build_unfinished_status_subquery(OuterRef("message_id")))
        .select_for_update(of=["self"], skip_locked=True)
    )


@transaction.atomic
def track_next_announcement() -> bool:
    """Take one step for an announcement that needs it, and return whether there was one."""
    now = get_database_time()
    unfinished = get_unfinished_announcements()
    needs_step = HAS_MESSAGES_TO_CANCEL | IS_READY_TO_FINISH | Q(count_due_at__lte=now)
    announcement = unfinished.filter(needs_step).order_by("count_due_at").first()
    if announcement is None:
        return False
    # These queries run under the lock, so they see a batch that committed during the one above.
    if unfinished.filter(IS_READY_TO_FINISH, pk=announcement.pk).exists():
        finish_announcement(announcement, now)
    else:
        if unfinished.filter(HAS_MESSAGES_TO_CANCEL, pk=announcement.pk).exists():
            cancel_pending_batch(announcement.message_id)
        if announcement.count_due_at and announcement.count_due_at <= now:
            update_message_counts(announcement, now)
    announcement.save()
    return True


def update_message_counts(announcement: Announcement, now: datetime) -> None:
    """Count the messages of `announcement`, and schedule the next count."""
    counts = {}
    if announcement.started_at and not announcement.is_past_retention(now):
        counts = count_by_channel_and_status(announcement.message_id)
    has_changed = counts != announcement.message_counts
    message_count = sum(sum(by_status.values()) for by_status in counts.values())
    interval = ACTIVE_COUNT_INTERVAL if has_changed else IDLE_COUNT_INTERVAL
    announcement.message_counts = counts
    announcement.count_due_at = now + interval + message_count * COUNT_INTERVAL_PER_MESSAGE


def finish_announcement(announcement: Announcement, now: datetime) -> None:
    """Record the final counts of `announcement`, which has no unfinished message."""
    update_message_counts(announcement, now)
    announcement.finished_at, announcement.count_due_at = now, None
    statuses = {status for counts in announcement.message_counts.values() for status in counts}
    # A cancellation has no effect if the last messages were already in flight.
    is_interrupted = announcement.cancellation and (not statuses or Status.CANCELLED in statuses)
    if announcement.expanded_at and not is_interrupted:
        announcement.notified_at = now
    if announcement.message_counts:
        announcement.recipients = count_notified_recipients(announcement.message_id)
        add_announced_entry(announcement)


def add_announced_entry(announcement: Announcement) -> None:
    """Journal the number of subscribers who were notified, unless it is zero or a repeat."""
    article, count = announcement.article, announcement.recipients
    entries = article.journal.filter(event=JournalAction.ANNOUNCED, details__count=count)
    if count and not entries.exists():
        add_journal_entry(article, JournalAction.ANNOUNCED, count=count)


@receiver(bulk_notifications_resent)
def reopen_announcements(message_ids: Collection[UUID], **kwargs: Any) -> None:
    """Track the announcements of `message_ids` again, because an operator resends messages."""
    now = get_database_time()
    announcements = Announcement.objects.filter(message_id__in=message_ids)
    for announcement in announcements.select_for_update().order_by("pk"):
        if not announcement.is_past_retention(now):
            announcement.finished_at = announcement.notified_at = None
            announcement.count_due_at = now
            announcement.save()
    notify_workers(QUEUE_NAME)
