"""Reviewing and approving articles, and cancelling an approval."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _

from config.common.db import get_database_time
from config.common.errors import ConflictError
from config.common.reasons import format_reason
from publishing.actions.approval_plan import build_approval_plan
from publishing.actions.guards import (
    ARTICLE_CHANGED,
    clean_note,
    clean_url,
    lock_article_for_action,
)
from publishing.content.validation import validate_destinations_active
from publishing.delivery import transitions
from publishing.delivery.payloads import build_post
from publishing.delivery.persistence import add_journal_entry
from publishing.destinations.base import Unfit
from publishing.models import (
    Article,
    Destination,
    JournalAction,
    Placement,
    Publication,
    PublishState,
)
from publishing.notify import staff


def submit_for_review(user: User, article: Article, *, revision: int, note: str = "") -> Article:
    """Request a review of `revision` and notify the reviewers. A repeated call does nothing."""
    with lock_article_for_action(user, "publishing.change_article", article, revision) as article:
        note = clean_note(note)
        if article.status == Article.Status.APPROVED:
            raise ConflictError(_("The article is already approved."))
        if article.status == Article.Status.DRAFT:
            article.submit()
            article.save(update_fields=["status", "updated_at"])
            add_journal_entry(article, JournalAction.SUBMITTED, user, note)
            staff.notify_review_requested(article, user, note)
        return article


def return_to_author(user: User, article: Article, *, revision: int, note: str) -> Article:
    """End the review of `revision` and make `article` a draft. `note` says what to change."""
    with lock_article_for_action(user, "publishing.approve_article", article, revision) as article:
        note = clean_note(note, required=True)
        if article.status != Article.Status.IN_REVIEW:
            raise ConflictError(_("The article is no longer in review."))
        article.reopen()
        article.save(update_fields=["status", "updated_at"])
        add_journal_entry(article, JournalAction.RETURNED, user, note)
        return article


def approve_article(
    user: User,
    article: Article,
    *,
    revision: int,
    note: str = "",
    version: int | None = None,
    risk_token: str | None = None,
) -> list[Publication]:
    """Queue `revision` for each destination where it is not yet published, queued or in flight.

    Without the retry permission, a destination where a post may already be live is skipped, and
    PermissionDenied is raised if no other remains. `version` and `risk_token` (see ApprovalPlan),
    if given, are those that `user` saw. Return the publications that were queued.
    """
    with lock_article_for_action(user, "publishing.approve_article", article, revision) as article:
        if version not in (None, article.version):
            raise ConflictError(str(ARTICLE_CHANGED))
        note, now = clean_note(note), get_database_time()
        was_approved = article.status == Article.Status.APPROVED
        latest_revision = article.latest_revision
        # The lock prevents a change of address while a publication is being opened.
        destinations = list(
            article.destinations.select_for_update(of=["self"], no_key=True).order_by("pk")
        )
        if not destinations:
            raise ValidationError({"destinations": _("Choose at least one destination.")})
        validate_destinations_active(destinations)
        plan = build_approval_plan(user, article)
        if plan.skipped and not plan.destinations:
            raise PermissionDenied(" ".join(map(format_doubt_message, plan.skipped)))
        if plan.risk_token and risk_token not in (None, plan.risk_token):
            raise ConflictError(
                _("The state of a destination has changed. Read the card, then approve again.")
            )
        queued = []
        for destination in plan.destinations:
            placement, _created = Placement.objects.get_or_create(
                article=article, destination=destination
            )
            placement.article, placement.destination = article, destination
            publication = placement.get_or_build_publication(latest_revision, user)
            validate_approval(publication, destinations)
            transitions.approve_publication(publication, user, note, now)
            queued.append(publication)
        if not queued:
            action = JournalAction.DUPLICATE_STOPPED if was_approved else JournalAction.REAPPROVED
            add_journal_entry(article, action, user, note)
        article.approve()
        article.save(update_fields=["status", "updated_at"])
        return queued


def cancel_pending_publications(
    user: User, article: Article, *, note: str = ""
) -> list[Publication]:
    """Cancel and return all queued publications of `article`."""
    with lock_article_for_action(user, "publishing.approve_article", article) as article:
        queued = [
            publication
            for placement in article.placements.all()
            for publication in placement.publications.filter(publish_state=PublishState.APPROVED)
        ]
        if not queued:
            raise ConflictError(_("Nothing is waiting any more, so there is nothing to cancel."))
        note = clean_note(note)
        for publication in queued:
            transitions.withdraw_publication(publication, JournalAction.CANCELLED, user, note)
        return queued


def adopt_post(
    user: User, placement: Placement, *, revision: int, url: str = "", note: str = ""
) -> Publication:
    """Record `revision` as live on `placement` at `url`, without sending it.

    This is for a post that was published after the backup that the database was restored from.
    Later revisions then update that post.
    """
    with lock_article_for_action(
        user, "publishing.confirm_published", placement.article, revision
    ) as article:
        placement = article.placements.get(pk=placement.pk)
        if not placement.may_have_untracked_post:
            raise ConflictError(_("This decision is no longer open to you. See the card."))
        for rejected in placement.publications.filter(publish_state=PublishState.REJECTED):
            transitions.mark_idle(rejected, JournalAction.DISMISSED, user)
        if url.strip():
            placement.set_remote_url(clean_url(url))
        publication = placement.get_or_build_publication(article.latest_revision, user)
        transitions.adopt_publication(publication, user, clean_note(note))
        return publication


def format_doubt_message(destination: Destination) -> str:
    """Return why a user without the retry permission cannot approve for `destination`."""
    return _(
        "It may already be live on “%(destination)s”. Only a senior editor can send it again."
    ) % {"destination": destination}


def validate_approval(publication: Publication, selected_destinations: list[Destination]) -> None:
    """Raise ValidationError unless the destination of `publication` can accept it."""
    destination = publication.destination
    source = destination.link_from
    if source and source not in selected_destinations:
        live_placements = publication.article.placements.filter(live_revision__isnull=False)
        if not live_placements.filter(destination=source).exists():
            message = _(
                "“%(destination)s” links to the post on “%(source)s”, so choose that one too."
            )
            names = {"destination": destination, "source": source}
            raise ValidationError({"destinations": message % names})

    try:
        destination.adapter.render(build_post(publication))
    except Unfit as error:
        message = f"{destination}: {format_reason(error.reason)} {error.detail}".strip()
        raise ValidationError({"destinations": message}) from None
