"""Notifications, and the state that their delivery keeps for each inbox and provider."""

from typing import ClassVar, NamedTuple
from uuid import UUID

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from config.common.db import build_choices_constraint
from notifications.kinds.registry import get_kind_choices


class SkipReason(models.TextChoices):
    """Why no notification is sent to a recipient on a channel."""

    OWN_ACTION = "own_action", _("It was their own action.")
    DELETED = "deleted", _("The contact was deleted.")
    NOT_SUBSCRIBED = "not_subscribed", _("They are not subscribed.")
    NO_PROVIDER = "no_provider", _("The channel has no provider.")
    NOT_LINKED = "not_linked", _("They have not linked Telegram.")
    OFF_BY_DEFAULT = "off_by_default", _("The channel is off by default for this kind.")
    OPTED_OUT = "opted_out", _("They opted out.")
    MUTED = "muted", _("They muted notifications.")
    NO_BODY = "no_body", _("The template has no text for this channel.")


class SkippedDelivery(NamedTuple):
    """A notification that fan-out did not create."""

    recipient_id: UUID
    kind: str
    channel: str
    reason: SkipReason


class Channel(models.TextChoices):
    """The stored channel names. `notifications.channels.registry` has the rules of each."""

    IN_APP = "in_app", _("In-app")
    EMAIL = "email", _("Email")
    SMS = "sms", _("SMS")
    TELEGRAM = "telegram", _("Telegram")


class Status(models.TextChoices):
    PENDING = "pending", pgettext_lazy("notification", "Pending")
    SENDING = "sending", pgettext_lazy("notification", "Sending")
    SENT = "sent", pgettext_lazy("notification", "Sent")
    FAILED = "failed", pgettext_lazy("notification", "Failed")
    UNKNOWN = "unknown", pgettext_lazy("notification", "Unknown")
    CANCELLED = "cancelled", pgettext_lazy("notification", "Cancelled")


class Urgency(models.TextChoices):
    NORMAL = "normal", pgettext_lazy("urgency", "Normal")
    CRITICAL = "critical", pgettext_lazy("urgency", "Critical")


class Priority(models.IntegerChoices):
    """The order of sending within a channel, lowest value first."""

    CRITICAL = 0
    NORMAL = 1
    BULK = 2


AWAITS_DECISION = Q(status__in=["failed", "unknown"], dismissed_at=None)
IS_UNFINISHED_BULK = Q(status__in=["pending", "sending"], priority=Priority.BULK.value)


class Notification(models.Model):
    """One message to one recipient on one channel. The table is also the delivery queue."""

    source_message_id = models.UUIDField(_("message id"))
    source_topic = models.TextField(_("topic"))
    correlation_id = models.TextField(_("correlation id"), db_default="")
    traceparent = models.TextField(db_default="")
    recipient_id = models.UUIDField(_("recipient"))
    tenant_id = models.UUIDField(_("tenant id"), null=True)
    kind = models.CharField(_("kind"), max_length=64, choices=get_kind_choices)
    channel = models.CharField(_("channel"), max_length=16, choices=Channel)
    urgency = models.CharField(_("urgency"), max_length=16, choices=Urgency)
    priority = models.SmallIntegerField(choices=Priority)

    address = models.TextField(_("address"), db_default="")
    locale = models.CharField(_("language"), max_length=16)
    title = models.TextField(_("title"))
    body = models.TextField(_("text"))
    deep_link = models.TextField(_("link"), db_default="")
    payload = models.JSONField(_("payload"), db_default={})

    status = models.CharField(_("status"), max_length=16, choices=Status, db_default="pending")
    # `reason` is encoded (config.common.reasons). `reply` is raw, and may contain the address.
    reason = models.TextField(_("reason"), db_default="")
    reply = models.TextField(_("provider's reply"), db_default="")
    provider_id = models.TextField(_("provider's id"), db_default="")
    # Incremented by every claim and never reset, so it identifies the send that a result is for.
    attempt = models.IntegerField(_("attempt"), db_default=0)
    # Failed attempts that count toward the retry limit. A provider outage does not count.
    failures = models.SmallIntegerField(db_default=0)
    # On a requeued row, the number of an earlier attempt that may have been delivered.
    doubted_attempt = models.IntegerField(null=True)
    claim_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)

    occurred_at = models.DateTimeField(_("event time"))
    created_at = models.DateTimeField(_("created"), db_default=Now())
    deliver_after = models.DateTimeField(_("deliver after"))
    expires_at = models.DateTimeField(_("expires"))
    finished_at = models.DateTimeField(_("finished"), null=True)
    # Set when an operator decides not to resend a failed or unknown notification.
    dismissed_at = models.DateTimeField(_("dismissed"), null=True)

    # The sequence number in the recipient's inbox, set when an in-app row is delivered.
    position = models.BigIntegerField(null=True)
    read_at = models.DateTimeField(_("read"), null=True)

    class Meta:
        verbose_name = _("notification")
        verbose_name_plural = _("notifications")
        default_permissions = ("view",)
        permissions = [
            ("resend_notification", _("Can resend and dismiss notifications")),
            ("view_personal_data", _("Can see addresses and message text")),
        ]
        indexes = [
            models.Index(
                fields=["priority", "channel", "deliver_after"],
                condition=Q(status="pending"),
                name="notification_due",
            ),
            models.Index(
                fields=["lease_until"], condition=Q(status="sending"), name="notification_leased"
            ),
            models.Index(
                fields=["source_message_id", "status"],
                condition=IS_UNFINISHED_BULK,
                name="notification_unfinished_bulk",
            ),
            models.Index(
                fields=["status", "id"],
                condition=Q(status__in=["failed", "unknown", "cancelled"]),
                name="notification_undelivered",
            ),
            models.Index(
                fields=["id"],
                # Lets the admin's filters use an index-only scan.
                include=["status", "channel", "kind", "recipient_id", "source_message_id"],
                condition=AWAITS_DECISION,
                name="notification_undecided",
            ),
            # Without it, filtering the admin by a rare kind or channel scans the whole table.
            models.Index(fields=["kind", "channel"], name="notification_by_kind"),
            models.Index(fields=["recipient_id"], name="notification_by_recipient"),
            models.Index(
                fields=["recipient_id", "position"],
                condition=Q(position__isnull=False, read_at=None),
                name="notification_unread",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["source_message_id", "recipient_id", "channel", "kind"],
                name="one_notification_each",
            ),
            models.UniqueConstraint(
                fields=["recipient_id", "position"],
                condition=Q(position__isnull=False),
                name="one_inbox_position_each",
            ),
            build_choices_constraint("status", Status, name="notification_status_is_known"),
            # Without a lease, the sweep would never find a send whose dispatcher died.
            models.CheckConstraint(
                condition=~Q(status="sending") | Q(lease_until__isnull=False),
                name="sending_has_a_lease",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} · {self.get_channel_display()} · {self.pk}"


class UndeliveredManager(models.Manager["Undelivered"]):
    def get_queryset(self) -> models.QuerySet[Undelivered]:
        return super().get_queryset().filter(AWAITS_DECISION)


class Undelivered(Notification):
    """A failed or unknown notification that is not dismissed. It has its own list in the admin."""

    objects: ClassVar[UndeliveredManager] = UndeliveredManager()

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("failed or unknown notification")
        verbose_name_plural = _("failed and unknown")


class Inbox(models.Model):
    """The last position in a recipient's inbox. The row lock makes positions commit in order."""

    recipient_id = models.UUIDField(primary_key=True)
    last_position = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.recipient_id)


class Provider(models.Model):
    """The circuit breaker and rate limit state of a channel, shared by all dispatchers."""

    channel = models.CharField(_("channel"), primary_key=True, max_length=16, choices=Channel)
    paused_at = models.DateTimeField(_("paused since"), null=True)
    probe_at = models.DateTimeField(_("next probe"), null=True)
    failures = models.IntegerField(_("failures in a row"), default=0)
    reason = models.TextField(_("reason"), blank=True)
    reply = models.TextField(_("provider's reply"), blank=True)
    # The rate limit allows no further claim before this time.
    spent_until = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("provider")
        verbose_name_plural = _("providers")
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        return self.get_channel_display()
