"""The data of the status card above an article: its state and next step on each destination."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Prefetch
from django.utils.translation import gettext_lazy as _

from notifications.services import DATABASE_RESTORED
from publishing.actions.approval_plan import needs_queueing
from publishing.actions.decisions import Decision, get_available_decisions
from publishing.admin.history import get_open_review
from publishing.delivery.blocking import BlockingReason, get_blocking_reasons
from publishing.models import (
    Article,
    Attempt,
    Destination,
    JournalAction,
    Placement,
    Publication,
    PublishState,
)

MAX_JOURNAL_ENTRIES = 12
MAX_ATTEMPTS = 50


class StatusSummary(models.TextChoices):
    """The heading of the card."""

    DONE = "done", _("Done")
    WAITING = "waiting", _("Waiting")
    DECISION = "decision", _("Needs your decision")
    ON_HOLD = "on_hold", _("On hold")
    IN_DOUBT = "in_doubt", _("May be live")
    PARTIAL = "partial", _("Partly published")
    OUTDATED = "outdated", _("The latest changes are not published")


@dataclass(frozen=True)
class DestinationStatus:
    """One row of the card: a publication, and what the user can do about it."""

    publication: Publication
    decisions: tuple[Decision, ...]
    blocking_reason: BlockingReason | None
    may_be_live: bool
    """The value of `Publication.may_be_live`, which takes a query."""
    is_selected: bool
    """Whether the destination is currently selected for the article."""
    needs_approval: bool
    """Whether the destination is selected, and its live revision is outdated with no other row."""

    @property
    def state(self) -> str:
        return str(self.publication.publish_state)

    @property
    def destination(self) -> Destination:
        return self.publication.destination


@dataclass(frozen=True)
class ArticleStatus:
    """The state of an article on all its destinations, as one user sees it."""

    article: Article
    statuses: list[DestinationStatus]
    """The publications that are open, live or possibly live."""
    rejections: list[DestinationStatus]
    """The other rejected publications."""
    selected_destinations: list[Destination]
    untracked_placements: list[Placement]
    """Placements without a row where a post may have been created after a restored backup."""
    can_approve: bool
    """Whether approving would change something, and the user is permitted to."""
    can_approve_after_edit: bool

    @property
    def summary(self) -> StatusSummary | None:
        """The heading, or None if no publication is open, live or possibly live."""
        if not (statuses := self.statuses):
            return None
        live_revisions = {
            status.destination: status.publication.revision.number
            for status in statuses
            if status.publication.is_live
        }
        # A deselected destination counts only if it rejected the article, or if none is selected.
        destinations = {*self.selected_destinations, *(row.destination for row in self.rejections)}
        revisions = {live_revisions.get(key) for key in destinations or live_revisions}
        conditions = {
            StatusSummary.DECISION: any(row.state == PublishState.UNKNOWN for row in statuses),
            StatusSummary.ON_HOLD: any(
                row.blocking_reason is BlockingReason.NOT_IN_USE for row in statuses
            ),
            StatusSummary.WAITING: any(row.publication.is_open for row in statuses),
            StatusSummary.IN_DOUBT: self.is_in_doubt,
            StatusSummary.PARTIAL: None in revisions,
            StatusSummary.OUTDATED: revisions != {self.article.revision},
            StatusSummary.DONE: True,
        }
        return next(summary for summary, is_met in conditions.items() if is_met)

    @property
    def is_in_doubt(self) -> bool:
        """Whether a post may be live that no open publication tracks."""
        return bool(self.untracked_placements) or any(row.may_be_live for row in self.statuses)

    @property
    def needs_action(self) -> bool:
        """Whether a row or a notice has a next step other than waiting."""
        return (
            self.is_in_doubt
            or bool(self.rejections or self.outdated or self.unsent_destinations)
            or any(status.needs_approval for status in self.statuses)
        )

    @property
    def outdated(self) -> list[DestinationStatus]:
        """The publications that will be sent as approved, although the article has changed."""
        if self.article.status == Article.Status.APPROVED:
            return []
        return [
            status
            for status in self.statuses
            if status.publication.is_unsent and status.destination.is_active
        ]

    @property
    def unsent_destinations(self) -> list[Destination]:
        """The selected destinations that have no row and no notice."""
        displayed = {status.destination for status in (*self.statuses, *self.rejections)}
        displayed |= {placement.destination for placement in self.untracked_placements}
        return [row for row in self.selected_destinations if row not in displayed]

    @property
    def has_inconclusive_send(self) -> bool:
        """Whether a publication is unknown because of a send, and not of a database restore."""
        return any(
            status.state == PublishState.UNKNOWN and status.publication.reason != DATABASE_RESTORED
            for status in self.statuses
        )


def build_card_context(article: Article, user: User) -> dict[str, Any]:
    """Return the template context of the card of `article`, for `user`."""
    card = build_article_status(article, user)
    publications = [status.publication for status in (*card.statuses, *card.rejections)]
    attempts: dict[int, list[Attempt]] = {publication.pk: [] for publication in publications}
    newest_attempts = Attempt.objects.filter(publication__in=publications).order_by("-pk")
    for attempt in newest_attempts[:MAX_ATTEMPTS]:
        attempts[attempt.publication_id].append(attempt)
    journal = article.journal.select_related("actor")
    return {
        "original": article,
        "card": card,
        "rejections": [(status, attempts[status.publication.pk]) for status in card.rejections],
        "attempt_history": [
            (publication, attempts[publication.pk]) for publication in publications
        ],
        "is_sending": any(
            status.blocking_reason is BlockingReason.QUEUED
            or status.state == PublishState.PUBLISHING
            for status in card.statuses
        ),
        "review": get_open_review(article),
        "senior_request": journal.filter(event=JournalAction.SENIOR_ASKED).last(),
        "entries": journal.order_by("-pk")[:MAX_JOURNAL_ENTRIES],
        "can_approve": card.can_approve,
        "can_approve_after_edit": card.can_approve_after_edit,
        "can_delete": user.has_perm("publishing.delete_article") and not article.was_once_approved,
    }


def build_article_status(article: Article, user: User) -> ArticleStatus:
    """Return the status of `article`, with the decisions that are available to `user`."""
    publications = (
        Publication.objects.select_related("revision")
        .defer("payload", "revision__body")
        .order_by("revision")
    )
    placements = list(
        article.placements.select_related("destination")
        .prefetch_related(Prefetch("publications", publications))
        .order_by("destination__name", "pk")
    )
    placements_by_destination = {placement.destination: placement for placement in placements}
    # A destination that was never approved has no placement, so it gets an unsaved one.
    selected = [
        placements_by_destination.get(destination)
        or Placement(article=article, destination=destination)
        for destination in article.destinations.all()
    ]
    blocking_reasons = get_blocking_reasons(placements)
    statuses: list[DestinationStatus] = []
    rejections: list[DestinationStatus] = []
    for placement in placements:
        is_selected = placement in selected
        for status in build_statuses(placement, user, blocking_reasons, is_selected=is_selected):
            is_rejection = status.state == PublishState.REJECTED and not status.may_be_live
            (rejections if is_rejection else statuses).append(status)

    displayed = [status.publication.placement for status in statuses]
    active = [placement for placement in selected if placement.destination.is_active]
    to_send = [placement for placement in active if needs_latest_revision(placement)]
    is_approved = article.status == Article.Status.APPROVED
    return ArticleStatus(
        article=article,
        statuses=statuses,
        rejections=rejections,
        selected_destinations=[placement.destination for placement in selected],
        untracked_placements=[
            placement
            for placement in selected
            if placement not in displayed and placement.may_have_untracked_post
        ],
        can_approve=can_approve_for(user, to_send) and (bool(to_send) or not is_approved),
        can_approve_after_edit=can_approve_for(user, active),
    )


def build_statuses(
    placement: Placement,
    user: User,
    blocking_reasons: dict[Publication, BlockingReason],
    *,
    is_selected: bool,
) -> list[DestinationStatus]:
    """Return a row for each open, rejected, live or possibly live publication of `placement`."""
    unconfirmed = [row for row in placement.publications.all() if row.may_be_live]
    displayed = [
        publication
        for publication in placement.publications.all()
        if publication.is_open
        or publication.is_live
        or publication.publish_state == PublishState.REJECTED
        or publication in unconfirmed
    ]
    return [
        DestinationStatus(
            publication,
            decisions=tuple(
                decision
                for decision in get_available_decisions(publication, user)
                if publication.is_live or not decision.is_about_live_post
            ),
            blocking_reason=blocking_reasons.get(publication),
            may_be_live=publication in unconfirmed,
            is_selected=is_selected,
            needs_approval=is_selected
            and publication.is_live
            and publication == displayed[-1]
            and publication.revision.number != placement.article.revision,
        )
        for publication in displayed
    ]


def can_approve_for(user: User, placements: list[Placement]) -> bool:
    """Return whether `user` is permitted to approve a revision that `placements` lack.

    Without the retry permission, approval skips the placements in doubt, and fails if that is all.
    """
    return user.has_perm("publishing.approve_article") and (
        not placements
        or user.has_perm("publishing.retry_publication")
        or not all(placement.requires_retry_permission for placement in placements)
    )


def needs_latest_revision(placement: Placement) -> bool:
    """Return whether an approval would queue the article's latest revision on `placement`."""
    for publication in placement.publications.all() if placement.pk else ():
        if publication.revision.number == placement.article.revision:
            return needs_queueing(publication)
    return True
