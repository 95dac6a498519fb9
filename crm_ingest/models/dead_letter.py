import json
from uuid import UUID

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from config.common.reasons import format_reason, format_reason_in_english
from crm_ingest.sources.record import Record


class DeadLetterQuerySet(models.QuerySet["DeadLetter"]):
    def filter_waiting(self) -> DeadLetterQuerySet:
        return self.filter(status=DeadLetter.Status.WAITING)

    def filter_replayable(self) -> DeadLetterQuerySet:
        """Return the dead letters that are waiting or dismissed."""
        return self.exclude(status=DeadLetter.Status.REPLAYED)

    def filter_by_cause_text(self, text: str) -> DeadLetterQuerySet:
        """Return the dead letters whose cause, in English, contains `text` in any case.

        Causes are stored as codes, so they are matched in Python. There are few distinct ones.
        """
        causes = self.order_by().values_list("cause", flat=True).distinct()
        matching_causes = [
            cause for cause in causes if text.lower() in format_reason_in_english(cause).lower()
        ]
        return self.filter(cause__in=matching_causes)

    def filter_by_any_id(self, any_id: UUID) -> DeadLetterQuerySet:
        """Return the dead letters whose record contains `any_id`: of a message, a user, etc."""
        return self.filter(mentioned_ids__contains=[any_id])


class DeadLetter(models.Model):
    """A record that could not be processed, stored byte for byte so that it can be replayed."""

    class Code(models.TextChoices):
        INVALID_PAYLOAD = "NTF_INVALID_PAYLOAD", _("Breaks the contract")
        TEMPLATE_NOT_RESOLVED = "NTF_TEMPLATE_NOT_RESOLVED", _("No template")
        INTERNAL_ERROR = "NTF_INTERNAL_ERROR", _("Our own error")

    class Status(models.TextChoices):
        WAITING = "waiting", pgettext_lazy("dead letter", "Waiting")
        REPLAYED = "replayed", pgettext_lazy("dead letter", "Replayed")
        DISMISSED = "dismissed", pgettext_lazy("dead letter", "Dismissed")

    code = models.CharField(_("code"), max_length=32, choices=Code)
    # An encoded reason (see config.common.reasons) or, for INTERNAL_ERROR, the exception's text.
    reason = models.TextField(_("reason"))
    # `reason` without the details of one record, so it can be grouped by and is safe to log.
    cause = models.TextField(_("cause"))
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.WAITING)

    topic = models.TextField(_("topic"))
    partition = models.IntegerField(null=True)
    offset = models.BigIntegerField(null=True)
    timestamp = models.DateTimeField(null=True)
    key = models.BinaryField(null=True)
    value = models.BinaryField(null=True)
    # JSON [name, value] pairs, with values decoded as Latin-1. Not jsonb, which rejects NUL.
    headers = models.TextField(default="[]")
    fingerprint = models.UUIDField(unique=True)

    message_id = models.UUIDField(_("message id"), null=True)
    mentioned_ids = ArrayField(models.UUIDField(), default=list)
    occurred_at = models.DateTimeField(_("event time"))
    created_at = models.DateTimeField(_("received"), db_default=Now())
    handled_at = models.DateTimeField(_("last handled"), null=True)
    handled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        verbose_name=_("handled by"),
    )

    objects = DeadLetterQuerySet.as_manager()

    class Meta:
        verbose_name = _("dead letter")
        verbose_name_plural = _("dead letters")
        default_permissions = ("view",)
        permissions = [("replay_deadletter", _("Can replay and dismiss dead letters"))]
        indexes = [
            models.Index(fields=["status", "id"], name="dead_letter_by_status"),
            models.Index(fields=["code", "status", "id"], name="dead_letter_by_code"),
            models.Index(fields=["topic", "status", "id"], name="dead_letter_by_topic"),
            GinIndex(fields=["mentioned_ids"], name="dead_letter_by_mention"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(status="waiting")
                | Q(status__in=["replayed", "dismissed"], handled_at__isnull=False),
                name="closed_dead_letter_is_dated",
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic} · {self.pk}"

    def get_reason_display(self) -> str:
        return format_reason(self.reason)

    def get_cause_display(self) -> str:
        return format_reason(self.cause)

    @property
    def record(self) -> Record:
        """The original record."""
        return Record(
            topic=self.topic,
            value=None if self.value is None else bytes(self.value),
            key=None if self.key is None else bytes(self.key),
            headers=[
                (name, None if value is None else value.encode("latin-1"))
                for name, value in json.loads(self.headers)
            ],
            timestamp=self.timestamp,
            partition=self.partition,
            offset=self.offset,
        )

    @staticmethod
    def serialize_headers(record: Record) -> str:
        """Return the headers of `record` in the format of the `headers` column."""
        return json.dumps(
            [
                (name, None if value is None else value.decode("latin-1"))
                for name, value in record.headers
            ]
        )
