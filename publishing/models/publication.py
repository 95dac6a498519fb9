"""Publications and their state machine."""

from datetime import datetime
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

import pgtrigger
from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from config.common.db import build_choices_constraint
from config.common.fsm import StateField, StatefulModel, transition
from config.common.reasons import format_reason
from publishing.destinations.base import UpdateConflict
from publishing.models.article import Article, Revision
from publishing.models.destination import Destination
from publishing.models.placement import Placement
from publishing.models.states import (
    IN_FLIGHT_STATES,
    OPEN_STATES,
    ConfirmationSource,
    LookupStatus,
    PublishState,
    SendTrigger,
)
from publishing.models.triggers import IntegrityTrigger

if TYPE_CHECKING:
    from publishing.models.attempt import Attempt

UNKNOWN, REJECTED, PUBLISHING, APPROVED, PUBLISHED, IDLE = PublishState.values


class Publication(StatefulModel):
    """One revision for one placement. The table is also the dispatcher's queue."""

    placement = models.ForeignKey(
        Placement, models.PROTECT, related_name="publications", db_index=False
    )
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="publications")
    publish_state = StateField(_("publish state"), choices=PublishState.choices, default=IDLE)
    publish_key = models.UUIDField(_("key"), default=uuid4, unique=True, editable=False)
    approved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("approved by"), related_name="+"
    )
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    changed_at = models.DateTimeField(_("in this state since"), db_default=Now())
    scheduled_for = models.DateTimeField(_("scheduled for"), null=True)

    # When the next request is due. In `unknown`, it is set only for a safe automatic resend.
    due_at = models.DateTimeField(null=True)
    cause = models.CharField(max_length=20, choices=SendTrigger, default=SendTrigger.APPROVAL)
    attempt = models.PositiveIntegerField(_("attempt"), default=0)
    claim_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    # Consecutive failed attempts, for automatic retries, and the time of the first one.
    failures = models.PositiveIntegerField(default=0)
    failing_since = models.DateTimeField(null=True)

    # Rendered for the first attempt, so that every later attempt sends the same bytes.
    payload = models.TextField(blank=True)
    is_update = models.BooleanField(default=False)
    overwrite = models.BooleanField(default=False)

    # `reason` is a code (see `config.common.reasons`); `message` is the destination's own text.
    reason = models.TextField(_("reason"), blank=True)
    message = models.TextField(_("the service said"), blank=True)
    problem = models.CharField(max_length=20, choices=UpdateConflict, blank=True)
    witness = models.CharField(
        _("confirmation"), max_length=20, choices=ConfirmationSource, blank=True
    )

    finding = models.CharField(_("lookup"), max_length=20, choices=LookupStatus, blank=True)
    looked_up_at = models.DateTimeField(_("looked up"), null=True)
    lookups = models.PositiveIntegerField(default=0)
    lookup_due_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("publication")
        verbose_name_plural = _("publications")
        default_permissions = ("view",)
        permissions = [
            ("confirm_published", _("Can confirm that a post is live")),
            ("retry_publication", _("Can send again what may already be live")),
            ("abandon_publication", _("Can abandon a publication")),
            ("mark_not_live", _("Can mark a published post as not live")),
        ]
        indexes = [
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="publication_due"
            ),
            models.Index(
                fields=["lookup_due_at"],
                condition=Q(lookup_due_at__isnull=False),
                name="publication_lookup_due",
            ),
            models.Index(fields=["publish_state", "changed_at"], name="publication_by_state"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["placement", "revision"], name="one_publication_each"),
            # Two requests in flight for one placement could create two posts.
            models.UniqueConstraint(
                fields=["placement"],
                condition=Q(publish_state__in=IN_FLIGHT_STATES),
                name="one_unsettled_publication",
            ),
            build_choices_constraint("publish_state", PublishState, name="publish_state_is_known"),
            # Without these, a row could be selected by neither the dispatcher nor the sweep.
            models.CheckConstraint(
                condition=~Q(publish_state=APPROVED) | Q(due_at__isnull=False),
                name="approved_has_a_time",
            ),
            models.CheckConstraint(
                condition=~Q(publish_state=PUBLISHING) | Q(lease_until__isnull=False),
                name="publishing_has_a_lease",
            ),
            models.CheckConstraint(
                condition=Q(due_at=None) | Q(publish_state__in=[APPROVED, UNKNOWN]),
                name="only_the_waiting_are_due",
            ),
            models.CheckConstraint(
                condition=~Q(publish_state=PUBLISHED) | ~Q(witness=""),
                name="published_has_a_witness",
            ),
            models.CheckConstraint(
                condition=~Q(publish_state=REJECTED) | ~Q(reason=""), name="rejected_has_a_reason"
            ),
        ]
        triggers = [
            IntegrityTrigger(name="key_is_kept", operation=pgtrigger.Delete),
            IntegrityTrigger(
                name="key_never_changes",
                operation=pgtrigger.Update,
                condition=pgtrigger.AnyChange("publish_key", "placement", "revision"),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.revision} → {self.destination}"

    @property
    def article(self) -> Article:
        return self.placement.article

    @property
    def destination(self) -> Destination:
        return self.placement.destination

    @property
    def siblings(self) -> models.QuerySet[Publication]:
        """Other revisions' publications on the same placement."""
        return self.placement.publications.exclude(pk=self.pk)

    @property
    def explanation(self) -> str:
        """The reason in the active language, followed by the destination's own message."""
        return f"{format_reason(self.reason)} {self.message}".strip() if self.reason else ""

    @property
    def is_open(self) -> bool:
        """Whether it is queued, in flight or unknown."""
        return self.publish_state in OPEN_STATES

    @property
    def is_live(self) -> bool:
        """Whether its revision is the live one. After a late success, even an idle one can be."""
        return self.placement.live_revision_id == self.revision_id

    @property
    def may_be_live(self) -> bool:
        """Whether it is idle or rejected, although one of its requests may have been delivered."""
        return (
            self.publish_state in (IDLE, REJECTED)
            and self.revision_id > (self.placement.live_revision_id or 0)
            and self.pk in self.placement.get_unconfirmed_ids()
        )

    @property
    def is_unsent(self) -> bool:
        """Whether it is queued, and none of its requests can have had an effect."""
        return self.publish_state == APPROVED and self.cause == SendTrigger.APPROVAL

    @property
    def had_no_effect(self) -> bool:
        """Whether it is unsent or rejected, so that a newer revision may supersede it."""
        return self.is_unsent or self.publish_state == REJECTED

    @property
    def is_scheduled_in_future(self) -> bool:
        return self.scheduled_for is not None and self.scheduled_for > timezone.now()

    def build_attempt(self) -> Attempt:
        """Return an unsaved create or update attempt with the current attempt number."""
        model = self.attempts.model
        step = model.Step.UPDATE if self.is_update else model.Step.CREATE
        return model(publication=self, number=self.attempt, step=step, cause=self.cause)

    # Only `publishing.delivery.transitions` calls the following methods. They do not save.

    @transition(field=publish_state, source=[IDLE, REJECTED], target=APPROVED)
    def transition_to_approved(
        self, user: User, now: datetime, scheduled_for: datetime | None = None
    ) -> None:
        """Queue for `scheduled_for` or `now`, and discard the rendered payload."""
        self._reset_for_send(SendTrigger.APPROVAL, scheduled_for or now)
        self.approved_by, self.scheduled_for = user, scheduled_for
        self.payload, self.overwrite = "", False
        self.finding, self.looked_up_at = "", None

    @transition(field=publish_state, source=UNKNOWN, target=APPROVED)
    def transition_to_approved_for_retry(self, now: datetime) -> None:
        """Queue a manual retry with the same payload."""
        # After a database restore, a publication scheduled in the future can be unknown.
        self._reset_for_send(SendTrigger.RETRY, max(now, self.scheduled_for or now))

    @transition(field=publish_state, source=UNKNOWN, target=APPROVED)
    def transition_to_approved_for_resend(self) -> None:
        """Queue an automatic resend that cannot create a duplicate."""
        self.cause = SendTrigger.RESEND

    @transition(field=publish_state, source=PUBLISHING, target=APPROVED)
    def transition_to_approved_for_requeue(
        self, due_at: datetime, reason: str, message: str
    ) -> None:
        """Queue for `due_at`, after a request that provably had no visible effect."""
        self.due_at, self.lease_until = due_at, None
        self.reason, self.message = reason, message

    @transition(field=publish_state, source=APPROVED, target=PUBLISHING)
    def transition_to_publishing(self, claim_token: UUID, lease_until: datetime) -> None:
        """Start the next attempt, leased to `claim_token` until `lease_until`."""
        self.attempt += 1
        self.claim_token, self.lease_until, self.due_at = claim_token, lease_until, None

    @transition(
        field=publish_state,
        source=[PUBLISHING, UNKNOWN, APPROVED, REJECTED, IDLE],
        target=PUBLISHED,
    )
    def transition_to_published(self, source: ConfirmationSource) -> None:
        """Record the confirmation by `source`, which also overrides a retry or an abandon."""
        self._clear_schedule()
        self.witness = source

    @transition(field=publish_state, source=PUBLISHING, target=REJECTED)
    def transition_to_rejected(self, reason: str, message: str, problem: str) -> None:
        """Record a definite rejection. `problem` is an `UpdateConflict` or empty."""
        self._clear_schedule(reason, message, problem)

    @transition(field=publish_state, source=PUBLISHING, target=UNKNOWN)
    def transition_to_unknown(self, reason: str, message: str, now: datetime) -> None:
        """Record an inconclusive result, and schedule the first lookup for `now`."""
        self._clear_schedule(reason, message)
        self.finding, self.looked_up_at = "", None
        self.lookups, self.lookup_due_at = 0, now

    @transition(field=publish_state, source=[APPROVED, REJECTED, UNKNOWN, PUBLISHED], target=IDLE)
    def transition_to_idle(self) -> None:
        """Withdraw: cancelled, superseded, dismissed, abandoned or marked as not live."""
        self._clear_schedule()

    def _reset_for_send(self, cause: SendTrigger, due_at: datetime) -> None:
        self.cause, self.due_at = cause, due_at
        self.failures, self.failing_since = 0, None
        self.reason = self.message = self.problem = ""

    def _clear_schedule(self, reason: str = "", message: str = "", problem: str = "") -> None:
        """Cancel the pending send, lease and lookup, and replace the recorded result."""
        self.due_at = self.lease_until = self.lookup_due_at = None
        self.reason, self.message, self.problem, self.witness = reason, message, problem, ""
