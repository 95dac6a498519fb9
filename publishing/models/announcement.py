"""The queue of announcements to subscribers."""

from datetime import datetime
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from publishing.models.article import Article, Revision


class Announcement(models.Model):
    """The task of notifying subscribers about an article, once. The table is the queue.

    To avoid deadlocks, a transaction that also locks the article locks it first.
    """

    class Cancellation(models.TextChoices):
        NOT_LIVE = "not_live", _("The post was marked as not live.")
        DECLINED = "declined", _("An editor decided not to send it.")
        TOO_OLD = "too_old", _("It cannot continue: the record of who got it is no longer kept.")

    article = models.OneToOneField(Article, models.PROTECT, related_name="announcement")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    # The URL of the post that the messages link to, if one is known.
    link = models.TextField(db_default="", default="")
    message_id = models.UUIDField(default=uuid4)
    # Incremented by each decision, cancellation and restart. A decision names the one it saw.
    version = models.PositiveIntegerField(db_default=1, default=1)
    cancellation = models.CharField(max_length=16, choices=Cancellation, db_default="", default="")
    is_template_missing = models.BooleanField(db_default=False, default=False)

    created_at = models.DateTimeField(_("created"), db_default=Now())
    due_at = models.DateTimeField(db_default=Now())
    # The pagination cursor: subscribers are processed in id order, starting after this one.
    last_subscriber = models.UUIDField(null=True)
    # When the first batch was queued. A restart does not reset it.
    started_at = models.DateTimeField(null=True)
    # When the last batch was queued.
    expanded_at = models.DateTimeField(null=True)
    # When the last message was finished, or the cancellation was applied to every message.
    finished_at = models.DateTimeField(null=True)
    # Equal to `finished_at`, unless a cancellation left some subscribers out.
    notified_at = models.DateTimeField(_("subscribers notified"), null=True)

    # The number of messages by channel and status, cached by the dispatcher.
    message_counts = models.JSONField(db_default={}, default=dict)
    count_due_at = models.DateTimeField(null=True)
    # The number of subscribers with a sent message, as of `finished_at`.
    recipients = models.PositiveIntegerField(_("recipients"), default=0)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["due_at"], condition=Q(finished_at=None), name="announcement_due")
        ]

    def __str__(self) -> str:
        return str(self.revision)

    def is_past_retention(self, now: datetime) -> bool:
        """Return whether retention may have deleted the messages that show who was notified."""
        return self.started_at is not None and self.started_at < now - settings.KEEP_NOTIFICATIONS
