"""Schedules, cancels and restarts the announcement of an article, and runs the dispatcher's task.

`expansion` turns an announcement into notifications, and `progress` tracks them to the end.
"""

from datetime import datetime

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models.functions import Now

from config.common.db import get_database_time
from notifications.services import cancel_message, revoke_cancellation
from outbound.worker.pubsub import notify_workers
from outbound.worker.queues import DatabaseTask
from publishing.delivery.persistence import add_journal_entry
from publishing.models import Announcement, Article, JournalAction, Publication
from publishing.notify.expansion import expand_next_announcement, get_link, get_live_placements
from publishing.notify.progress import QUEUE_NAME, track_next_announcement


class AnnouncementTask(DatabaseTask):
    """Expands announcements into notifications and tracks them, one bounded step at a time."""

    name = QUEUE_NAME

    def process_batch(self) -> bool:
        has_expanded = expand_next_announcement()
        return track_next_announcement() or has_expanded


def lock_announcement(article: Article) -> Announcement | None:
    """Lock and return the announcement of the locked `article`, after any batch in progress."""
    return Announcement.objects.select_for_update().filter(article=article).first()


def schedule_announcement(publication: Publication) -> None:
    """Queue the one announcement of the article of `publication`, which has gone live.

    One that `withdraw_announcement` cancelled is reinstated. One that an editor declined is not.
    """
    article = publication.article
    announcements = Announcement.objects.filter(article=article)
    # Only a holder of the article's lock sets NOT_LIVE, so this need not wait for a batch.
    cancellation = announcements.values_list("cancellation", flat=True).first()
    if cancellation is None:
        Announcement.objects.create(
            article=article,
            revision=publication.revision,
            link=publication.placement.remote_url,
            due_at=Now() + settings.ANNOUNCEMENT_DELAY,
        )
    elif cancellation == Announcement.Cancellation.NOT_LIVE:
        reinstate_announcement(announcements.select_for_update().get())
    else:
        unstarted = announcements.filter(last_subscriber=None).select_for_update(skip_locked=True)
        announcements.filter(pk__in=unstarted.values("pk")).update(link=get_link(article.pk))
    notify_workers(QUEUE_NAME)


def reinstate_announcement(announcement: Announcement) -> None:
    """Undo the cancellation of the locked `announcement`, whose article has gone live again."""
    now = get_database_time()
    if announcement.notified_at:
        announcement.cancellation = ""
        revoke_cancellation(announcement.message_id)
    elif announcement.is_past_retention(now):
        announcement.cancellation = Announcement.Cancellation.TOO_OLD
    else:
        restart_announcement(announcement, now + settings.ANNOUNCEMENT_DELAY)
        add_journal_entry(announcement.article, JournalAction.ANNOUNCEMENT_RESTARTED)
    announcement.save()


def withdraw_announcement(publication: Publication, user: User) -> None:
    """Cancel the unsent messages of the article, after `publication` was marked not live.

    They continue only if the article is live elsewhere, and they do not link to the removed post.
    """
    announcement = lock_announcement(publication.article)
    if announcement is None or announcement.cancellation:
        return
    live_urls = set(
        get_live_placements(announcement.article_id).values_list("remote_url", flat=True)
    )
    if live_urls and announcement.link in {"", *live_urls}:
        return
    stop_announcement(announcement, Announcement.Cancellation.NOT_LIVE)
    announcement.save()
    if not announcement.finished_at:
        add_journal_entry(publication.article, JournalAction.ANNOUNCEMENT_CANCELLED, user)


def stop_announcement(announcement: Announcement, cancellation: Announcement.Cancellation) -> None:
    """Prevent any further send for the locked `announcement`. The caller saves it."""
    announcement.cancellation = cancellation
    announcement.version += 1
    cancel_message(announcement.message_id)
    notify_workers(QUEUE_NAME)


def restart_announcement(announcement: Announcement, due_at: datetime) -> None:
    """Make the locked `announcement` start from the first subscriber at `due_at`.

    Only missing and cancelled messages are then created. The caller saves `announcement`.
    """
    announcement.cancellation, announcement.due_at = "", due_at
    announcement.link = get_link(announcement.article_id)
    announcement.last_subscriber = announcement.expanded_at = announcement.finished_at = None
    announcement.version += 1
    notify_workers(QUEUE_NAME)
