"""An editor's decisions about the announcement of an article: "Send now" and "Do not send"."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from config.common.db import get_database_time
from config.common.errors import ConflictError
from publishing.actions.guards import clean_note, lock_article_for_action
from publishing.delivery.persistence import add_journal_entry
from publishing.models import Announcement, Article, JournalAction
from publishing.notify.status import AnnouncementStatus, build_announcement_status
from publishing.notify.subscribers import lock_announcement, restart_announcement, stop_announcement

ANNOUNCEMENT_PERMISSION = "publishing.approve_article"


def send_announcement(user: User, article: Article, *, version: int, note: str = "") -> None:
    """End the delay of the announcement of `article`, or continue it after a cancellation.

    `version` is the version of the announcement that `user` saw. The global pause still applies.
    """
    with lock_announcement_for_action(user, article, version) as status:
        if not status.can_send:
            raise ConflictError(
                _("The announcement has already started, or the article is not live.")
            )
        restart_announcement(status.announcement, get_database_time())
        status.announcement.save()
        add_journal_entry(article, JournalAction.ANNOUNCEMENT_REQUESTED, user, clean_note(note))


def cancel_announcement(user: User, article: Article, *, version: int, note: str = "") -> None:
    """Cancel the unsent messages of the announcement of `article`, until `send_announcement`.

    `version` is the version of the announcement that `user` saw.
    """
    with lock_announcement_for_action(user, article, version) as status:
        if not status.can_cancel:
            raise ConflictError(_("The announcement has no messages left to cancel."))
        stop_announcement(status.announcement, Announcement.Cancellation.DECLINED)
        status.announcement.save()
        add_journal_entry(article, JournalAction.ANNOUNCEMENT_DECLINED, user, clean_note(note))


@contextmanager
def lock_announcement_for_action(
    user: User, article: Article, version: int
) -> Iterator[AnnouncementStatus]:
    """Check the permission and `version`, and yield the status of the locked announcement."""
    with lock_article_for_action(user, ANNOUNCEMENT_PERMISSION, article):
        announcement = lock_announcement(article)
        if announcement is None:
            raise ConflictError(_("The article has not been published, so it has no announcement."))
        if announcement.version != version:
            raise ConflictError(
                _("The announcement has changed since you saw it. Check its current state.")
            )
        yield build_announcement_status(announcement)
