from typing import NamedTuple
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from notifications.models import SkippedDelivery, SkipReason


class EventKey(NamedTuple):
    """The idempotency key of an event: two records with the same key are the same event."""

    message_id: UUID
    event_type: str

    def __str__(self) -> str:
        return f"notifications-crm:{self.event_type}:{self.message_id}"


class ReceiptKey(models.Model):
    """The `EventKey` of a processed event. Never deleted, so that no replay notifies twice."""

    pk = models.CompositePrimaryKey("message_id", "event_type")
    message_id = models.UUIDField()
    event_type = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(EventKey(self.message_id, self.event_type))


class ReceiptQuerySet(models.QuerySet["Receipt"]):
    def filter_by_any_id(self, any_id: UUID) -> ReceiptQuerySet:
        """Return the receipts whose message, aggregate or recipient has `any_id`.

        The id of a deal also matches the events of its bookings.
        """
        return self.filter(
            Q(message_id=any_id)
            | Q(aggregate_id=any_id)
            | Q(deal_id=any_id)
            | Q(user_ids__contains=[any_id])
        )


class Receipt(models.Model):
    """The result of a processed event. Retention may delete it, but not its ReceiptKey."""

    class Outcome(models.TextChoices):
        ENQUEUED = "enqueued", _("Notifications made")
        NO_RECIPIENTS = "no-recipients", _("Nobody to tell")

    message_id = models.UUIDField(_("message id"), db_index=True)
    event_type = models.TextField(_("event"))
    outcome = models.CharField(_("outcome"), max_length=16, choices=Outcome)
    aggregate_id = models.UUIDField(_("aggregate id"), db_index=True)
    deal_id = models.UUIDField(_("deal id"), null=True)
    number = models.TextField(_("number"), db_default="")
    user_ids = ArrayField(models.UUIDField())
    # {"Kind channel reason": [indexes in user_ids]}: a few bytes per skipped delivery, not a row.
    omissions = models.JSONField(db_default={})
    # One encoded reason per line (see config.common.reasons).
    warnings = models.TextField(_("warnings"), db_default="")
    correlation_id = models.TextField(_("correlation id"), db_default="")
    occurred_at = models.DateTimeField(_("event time"))
    received_at = models.DateTimeField(_("received"), db_default=Now())

    objects = ReceiptQuerySet.as_manager()

    class Meta:
        verbose_name = _("receipt")
        verbose_name_plural = _("receipts")
        default_permissions = ("view",)
        indexes = [
            models.Index(
                fields=["deal_id"], condition=Q(deal_id__isnull=False), name="receipt_by_deal"
            ),
            GinIndex(fields=["user_ids"], name="receipt_by_user"),
        ]

    def __str__(self) -> str:
        return str(EventKey(self.message_id, self.event_type))

    def get_skipped_deliveries(self) -> list[SkippedDelivery]:
        """Return `omissions` as a list. An empty channel means all channels."""
        return [
            SkippedDelivery(self.user_ids[index], kind, channel, SkipReason(reason))
            for key, indexes in self.omissions.items()
            for kind, channel, reason in [key.split(" ")]
            for index in indexes
        ]
