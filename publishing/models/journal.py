"""The audit log of articles, publications and destinations."""

from collections import defaultdict
from datetime import datetime

import pgtrigger
from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Now
from django.utils import formats, timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from config.common.reasons import format_reason
from publishing.models.article import Article
from publishing.models.destination import Destination
from publishing.models.publication import Publication
from publishing.models.triggers import PUBLICATION_IS_OPEN, IntegrityTrigger


def get_display_name(user: User) -> str:
    """Return the full name of `user`, or the username if that is empty."""
    return user.get_full_name() or user.get_username()


class JournalAction(models.TextChoices):
    """What a journal entry records. Each label is a format string for the entry's `details`."""

    CREATED = "created", _("The article was created.")
    EDITED = "edited", _("Revision %(revision)s was saved.")
    RESTORED = "restored", _("Revision %(source)s was restored as revision %(revision)s.")
    REPLANNED = "replanned", _("The destinations or the time of publication were changed.")
    SUBMITTED = "submitted", _("Revision %(revision)s was sent for review.")
    RETURNED = "returned", _("Revision %(revision)s was returned to its author.")

    APPROVED = "approved", _("Revision %(revision)s was approved for “%(destination)s”.")
    SCHEDULED = "scheduled", _("Revision %(revision)s will go to “%(destination)s” on %(time)s.")
    REAPPROVED = "reapproved", _("Revision %(revision)s was approved, with nothing new to send.")
    DUPLICATE_STOPPED = (
        "duplicate_stopped",
        _("A repeated approval of revision %(revision)s was stopped: nothing more was sent."),
    )
    STALE_STOPPED = "stale_stopped", _("A request made from an out-of-date page was stopped.")
    SUPERSEDED = (
        "superseded",
        _("Revision %(revision)s gave way to a newer one on “%(destination)s”."),
    )
    CANCELLED = "cancelled", _("Sending revision %(revision)s to “%(destination)s” was cancelled.")
    HELD_BACK = (
        "held_back",
        _("Revision %(revision)s was withdrawn: on “%(destination)s” it would be a new post."),
    )
    DISMISSED = "dismissed", _("The refusal from “%(destination)s” was dismissed.")

    SENDING = (
        "sending",
        _("Attempt %(attempt)s: sending revision %(revision)s to “%(destination)s”."),
    )
    PREPARED = "prepared", _("A step that readers cannot see was completed on “%(destination)s”.")
    NOT_SENT = "not_sent", _("It did not reach “%(destination)s” and will be tried again.")
    PUBLISHED = "published", _("“%(destination)s” confirmed revision %(revision)s.")
    REJECTED = "rejected", _("Revision %(revision)s was not published on “%(destination)s”.")
    UNKNOWN = "unknown", _("It is not known whether “%(destination)s” has revision %(revision)s.")
    RESENT = (
        "resent",
        _("The send to “%(destination)s” is repeated, as it cannot make a duplicate."),
    )
    LATE_REPLY = "late_reply", _("A late result came for attempt %(attempt)s on “%(destination)s”.")
    FOUND = "found", _("A lookup found revision %(revision)s on “%(destination)s”.")
    NOT_FOUND = "not_found", _("A lookup did not find revision %(revision)s on “%(destination)s”.")
    LOOKUP_FAILED = "lookup_failed", _("A lookup on “%(destination)s” failed.")
    LIVE_AFTER_ALL = (
        "live_after_all",
        _("Revision %(revision)s turned out to be live on “%(destination)s”."),
    )
    POSSIBLE_DUPLICATE = "possible_duplicate", _("“%(destination)s” may now have the post twice.")

    CONFIRMED = "confirmed", _("Revision %(revision)s was confirmed as live on “%(destination)s”.")
    RETRIED = (
        "retried",
        _("It was decided to send revision %(revision)s to “%(destination)s” again."),
    )
    ABANDONED = "abandoned", _("Revision %(revision)s was abandoned on “%(destination)s”.")
    SENIOR_ASKED = "senior_asked", _("A senior editor was asked to decide about “%(destination)s”.")
    NOT_LIVE = "not_live", _("The post on “%(destination)s” was marked as not live.")
    POST_LINKED = "post_linked", _("The link to the post on “%(destination)s” was given.")
    POSTED_AS_NEW = "posted_as_new", _("It was decided to make a new post on “%(destination)s”.")
    OVERWRITTEN = "overwritten", _("It was decided to overwrite the edits on “%(destination)s”.")
    DUPLICATE_CHECKED = "duplicate_checked", _("“%(destination)s” was checked for a duplicate.")
    ANNOUNCED = "announced", _("Subscribers notified: %(count)s.")
    ANNOUNCEMENT_REQUESTED = (
        "announcement_requested",
        _("It was decided to send the announcement now."),
    )
    ANNOUNCEMENT_DECLINED = (
        "announcement_declined",
        _("It was decided not to send the announcement."),
    )
    ANNOUNCEMENT_CANCELLED = "announcement_cancelled", _("The announcement was cancelled.")
    ANNOUNCEMENT_RESTARTED = (
        "announcement_restarted",
        _("The announcement was scheduled again, for the messages that had not left."),
    )
    ANNOUNCEMENT_HELD = (
        "announcement_held",
        _("Subscribers may have heard before the restore, so an operator decides about emails."),
    )
    DATABASE_RESTORED = (
        "database_restored",
        _("The database was restored from a backup. The article may have been published since."),
    )

    DESTINATION_ADDED = "destination_added", _("“%(destination)s” was added.")
    DESTINATION_CHANGED = "destination_changed", _("The settings of “%(destination)s” were saved.")
    CREDENTIALS_CHANGED = "credentials_changed", _("“%(destination)s” got new credentials.")
    PAUSED = "paused", _("Sending to “%(destination)s” was paused.")
    RESUMED = "resumed", _("Sending to “%(destination)s” was resumed.")
    ALL_PAUSED = "all_paused", _("All publishing was paused.")
    ALL_RESUMED = "all_resumed", _("All publishing was resumed.")


def get_event_choices() -> list[tuple[str, StrOrPromise]]:
    """Return the journal actions as choices. A callable keeps them out of migrations."""
    return list(JournalAction.choices)


class JournalEntry(models.Model):
    """An immutable audit record: the action, its actor, its time and its reason."""

    event = models.CharField(_("event"), max_length=32, choices=get_event_choices)
    created_at = models.DateTimeField(_("time"), db_default=Now())
    # Null for an action of the system.
    actor = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("who"), null=True, related_name="+"
    )
    article = models.ForeignKey(Article, models.CASCADE, null=True, related_name="journal")
    publication = models.ForeignKey(Publication, models.PROTECT, null=True, related_name="journal")
    # Set only on entries about the destination itself.
    destination = models.ForeignKey(Destination, models.CASCADE, null=True, related_name="journal")
    details = models.JSONField(default=dict)
    note = models.TextField(_("note"), blank=True)

    class Meta:
        verbose_name = _("journal entry")
        verbose_name_plural = _("journal")
        default_permissions = ()
        ordering = ["pk"]
        triggers = [
            IntegrityTrigger(name="journal_is_append_only", operation=pgtrigger.Update),
            IntegrityTrigger(
                name="open_journal_is_kept",
                operation=pgtrigger.Delete,
                violation=PUBLICATION_IS_OPEN,
            ),
        ]

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """The entry as a sentence, in the active language and time zone."""
        details = defaultdict(str, self.details)
        if details["time"]:
            local_time = timezone.localtime(datetime.fromisoformat(details["time"]))
            formatted_time = formats.date_format(local_time, "DATETIME_FORMAT")
            details["time"] = f"{formatted_time} {local_time.tzname()}"
        reason = format_reason(details["reason"])
        sentence = str(JournalAction(self.event).label) % details
        return " ".join(filter(None, [sentence, reason, details["message"]]))

    @property
    def who(self) -> str:
        return get_display_name(self.actor) if self.actor else gettext("Vestnik")
