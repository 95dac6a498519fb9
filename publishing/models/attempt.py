"""The append-only record of requests to destinations."""

import pgtrigger
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from outbound.outcome import Result
from publishing.models.publication import Publication
from publishing.models.states import SendTrigger
from publishing.models.triggers import PUBLICATION_IS_OPEN, IntegrityTrigger

RESULT_CHOICES = [
    (Result.ACCEPTED.value, pgettext_lazy("attempt", "Accepted")),
    (Result.REFUSED.value, pgettext_lazy("attempt", "Refused")),
    (Result.NOT_SENT.value, pgettext_lazy("attempt", "Not sent")),
    (Result.UNKNOWN.value, pgettext_lazy("attempt", "No clear answer")),
]

REQUEST_CHANGED = (
    "(OLD.publication_id, OLD.number, OLD.step, OLD.cause, OLD.started_at)"
    " <> (NEW.publication_id, NEW.number, NEW.step, NEW.cause, NEW.started_at)"
)
ONLY_REPLY_CLEARED = """to_jsonb(NEW) = to_jsonb(OLD) || '{"reply": ""}'"""


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def filter_possibly_delivered(self) -> AttemptQuerySet:
        """Return the attempts that created or updated a post, or may have."""
        return self.exclude(step=Attempt.Step.PREPARE).exclude(
            result__in=[Result.REFUSED, Result.NOT_SENT]
        )


class Attempt(models.Model):
    """One request, committed before it is sent. Its result can be written only once."""

    class Step(models.TextChoices):
        PREPARE = "prepare", pgettext_lazy("attempt", "Preparation")
        CREATE = "create", pgettext_lazy("attempt", "New post")
        UPDATE = "update", pgettext_lazy("attempt", "Update")

    publication = models.ForeignKey(
        Publication, models.PROTECT, related_name="attempts", db_index=False
    )
    number = models.PositiveIntegerField(_("number"))
    step = models.CharField(_("step"), max_length=20, choices=Step)
    cause = models.CharField(_("cause"), max_length=20, choices=SendTrigger)
    # True if the request addressed a known remote id, so a resend cannot create a second post.
    repeatable = models.BooleanField(default=False)
    started_at = models.DateTimeField(_("started"), db_default=Now())

    # Empty until a result is recorded, and permanently if the dispatcher crashed.
    result = models.CharField(_("result"), max_length=20, choices=RESULT_CHOICES, blank=True)
    finished_at = models.DateTimeField(_("finished"), null=True)
    reason = models.TextField(_("reason"), blank=True)
    message = models.TextField(_("the service said"), blank=True)
    reply = models.TextField(_("raw reply"), blank=True)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        verbose_name = _("attempt")
        verbose_name_plural = _("attempts")
        default_permissions = ()
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["publication", "number"], name="one_attempt_per_number"
            ),
            models.CheckConstraint(
                condition=Q(result="", finished_at=None)
                | ~Q(result="") & Q(finished_at__isnull=False),
                name="result_has_a_time",
            ),
        ]
        triggers = [
            IntegrityTrigger(
                name="open_attempt_is_kept",
                operation=pgtrigger.Delete,
                violation=PUBLICATION_IS_OPEN,
            ),
            # Once there is a result, the only change allowed is that retention clears the raw
            # reply of a closed publication.
            IntegrityTrigger(
                name="attempt_is_append_only",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(f"OLD.result <> '' OR {REQUEST_CHANGED}"),
                violation=f"NOT ({ONLY_REPLY_CLEARED}) OR {PUBLICATION_IS_OPEN}",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_step_display()} · {self.number}"
