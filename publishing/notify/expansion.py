"""Expands a due announcement into notifications, one batch of subscribers per transaction."""

from datetime import datetime, timedelta
from uuid import UUID

import structlog
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from config.common.db import get_database_time
from notifications.models import Notification, RecipientSettings
from notifications.services import (
    NotificationRequest,
    NotificationTarget,
    TemplateNotResolved,
    delete_cancelled_rows,
    enqueue_notifications,
    mark_unknown_after_restore,
    revoke_cancellation,
)
from publishing.delivery.persistence import add_journal_entry
from publishing.kinds import ARTICLE_PUBLISHED, TOPIC
from publishing.models import (
    Announcement,
    JournalAction,
    Placement,
    PublishState,
    Revision,
    SendingPause,
)
from publishing.notify.progress import finish_announcement, get_unfinished_announcements

log = structlog.get_logger(__name__)

BATCH_SIZE = 500
# How long an announcement without a link waits for a send in flight, which may return one.
LINK_TIMEOUT = timedelta(minutes=1)
TEMPLATE_RETRY_DELAY = timedelta(minutes=1)


@transaction.atomic
def expand_next_announcement() -> bool:
    """Queue one batch of the announcement that is due first, and return whether one was due."""
    now = get_database_time()
    announcement = get_due_announcements(now).order_by("due_at").first()
    if announcement is None:
        return False
    if announcement.is_past_retention(now):
        announcement.cancellation = Announcement.Cancellation.TOO_OLD
    else:
        try:
            notify_next_batch(announcement, now)
        except TemplateNotResolved:
            log.warning("announcement-waits-for-a-template", article=announcement.article_id)
            announcement.is_template_missing = True
            announcement.due_at = now + TEMPLATE_RETRY_DELAY
    announcement.save()
    return True


def get_due_announcements(now: datetime) -> QuerySet[Announcement]:
    """Return the announcements of live articles that have a batch to queue at `now`.

    They wait during the global pause, and briefly for a link. A restarted one waits until its
    earlier messages are finished, because those may link to a removed post.
    """
    placements = Placement.objects.filter(article=OuterRef("article"))
    live_placements = placements.filter(live_revision__isnull=False)
    return get_unfinished_announcements().filter(
        ~Exists(SendingPause.objects.all()),
        Exists(live_placements),
        Exists(live_placements.exclude(remote_url=""))
        | ~Exists(placements.filter(publish_state=PublishState.PUBLISHING))
        | Q(created_at__lt=now - LINK_TIMEOUT),
        Q(last_subscriber__isnull=False) | Q(unfinished_status__isnull=True),
        cancellation="",
        expanded_at=None,
        due_at__lte=now,
    )


def get_live_placements(article_id: int) -> QuerySet[Placement]:
    """Return the placements where the article `article_id` is live."""
    return Placement.objects.filter(article=article_id, live_revision__isnull=False)


def get_link(article_id: int) -> str:
    """Return the URL of a live post of the article `article_id`, or "" if none is known."""
    # A destination without `link_from` has the full article, and sorts first.
    placements = get_live_placements(article_id).order_by("-destination__link_from", "pk")
    return placements.exclude(remote_url="").values_list("remote_url", flat=True).first() or ""


def notify_next_batch(announcement: Announcement, now: datetime) -> None:
    """Queue notifications for the next BATCH_SIZE subscribers, and advance `announcement`.

    After a database restore they may have been sent already, so they are marked as unknown.
    """
    article = announcement.article
    is_after_restore = article.journal.filter(event=JournalAction.DATABASE_RESTORED).exists()
    subscribers = RecipientSettings.objects.filter(subscribed=True).order_by("user_id")
    if announcement.last_subscriber:
        subscribers = subscribers.filter(user_id__gt=announcement.last_subscriber)
    subscriber_ids = list(subscribers.values_list("user_id", flat=True)[:BATCH_SIZE])
    if subscriber_ids:
        select_content(announcement)
        enqueue_batch(announcement, subscriber_ids, now)
        if is_after_restore:
            notifications = Notification.objects.filter(source_message_id=announcement.message_id)
            mark_unknown_after_restore(notifications.filter(recipient_id__in=subscriber_ids))
        announcement.started_at = announcement.started_at or now
        announcement.count_due_at = announcement.count_due_at or now
        # Resetting `due_at` schedules announcements round-robin, so a long one blocks no other.
        announcement.last_subscriber, announcement.due_at = subscriber_ids[-1], now
    announcement.is_template_missing = False
    if len(subscriber_ids) < BATCH_SIZE:
        announcement.expanded_at = now
        if not announcement.started_at:
            finish_announcement(announcement, now)
        elif is_after_restore:
            add_journal_entry(article, JournalAction.ANNOUNCEMENT_HELD)


def select_content(announcement: Announcement) -> None:
    """Set the revision and the link of `announcement` for its next batch.

    The first batch takes the newest live revision, so it includes a correction made in the delay.
    """
    is_first_batch = announcement.last_subscriber is None
    if is_first_batch:
        live_ids = get_live_placements(announcement.article_id).values("live_revision")
        newest_revision = Revision.objects.filter(pk__in=live_ids).order_by("-number").first()
        announcement.revision = newest_revision or announcement.revision
    if is_first_batch or not announcement.link:
        announcement.link = get_link(announcement.article_id)


@transaction.atomic
def enqueue_batch(announcement: Announcement, subscriber_ids: list[UUID], now: datetime) -> None:
    """Create the missing notifications of `subscriber_ids`, and replace their cancelled ones."""
    if announcement.version > 1:
        revoke_cancellation(announcement.message_id)
        delete_cancelled_rows(announcement.message_id, subscriber_ids)
    revision = announcement.revision
    payload = {"title": revision.title, "summary": revision.summary or None}
    request = NotificationRequest(
        message_id=announcement.message_id,
        topic=TOPIC,
        targets=[NotificationTarget(ARTICLE_PUBLISHED.name, subscriber_ids, payload)],
        occurred_at=now,
        deep_link=announcement.link,
    )
    (result,) = enqueue_notifications([request])
    result.raise_for_error()
