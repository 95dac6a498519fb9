"""Every state change of a publication.

No other module calls a `Publication.transition_to_*` method. Each function here makes the
transition, saves it and writes the journal, and its caller holds the article's lock.
`publishing.delivery.results` decides which transition follows the outcome of a send.
"""

from datetime import datetime
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.utils.translation import gettext_lazy as _

from config.common.db import get_database_time
from config.common.reasons import define_reason, encode_reason
from notifications.services import DATABASE_RESTORED
from outbound.outcome import Fault
from publishing.delivery.persistence import add_journal_entry, lock_destination, save_transition
from publishing.destinations.base import PublishResult
from publishing.models import (
    Article,
    ConfirmationSource,
    JournalAction,
    Placement,
    Publication,
    PublishState,
)
from publishing.notify import staff
from publishing.notify.subscribers import schedule_announcement

REJECTED_IN_DOUBT = define_reason(
    "publishing.rejected_in_doubt", _("Only the latest attempt is known to have failed. %(reason)s")
)

CONFIRMATION_ACTIONS = {
    ConfirmationSource.RECEIVER: JournalAction.PUBLISHED,
    ConfirmationSource.LOOKUP: JournalAction.FOUND,
    ConfirmationSource.PERSON: JournalAction.CONFIRMED,
}
# States that can be withdrawn without a decision about a request in flight.
WITHDRAWABLE_STATES = (PublishState.APPROVED, PublishState.REJECTED)


# Transitions to `approved`


def approve_publication(publication: Publication, user: User, note: str, now: datetime) -> None:
    """Queue `publication` for its article's `publish_at`, or for `now` if that is not later.

    It supersedes the placement's other publications that are unsent or rejected.
    """
    for sibling in publication.siblings.filter(publish_state__in=WITHDRAWABLE_STATES):
        if sibling.had_no_effect:
            mark_idle(sibling, JournalAction.SUPERSEDED, user)
    if publication.is_unsent:
        publication.transition_to_idle()
    if user.has_perm("publishing.retry_publication"):
        publication.placement.senior_asked_at = None
    publish_at = publication.article.publish_at
    if publish_at and publish_at > now:
        publication.transition_to_approved(user, now, publish_at)
        save_transition(
            publication, JournalAction.SCHEDULED, user, note, time=publish_at.isoformat()
        )
    else:
        publication.transition_to_approved(user, now)
        save_transition(publication, JournalAction.APPROVED, user, note)
    if publication.is_live:
        # It was abandoned, and a late success has since shown that it is live.
        mark_published(publication, ConfirmationSource.RECEIVER)


def requeue_rejected(
    publication: Publication,
    action: JournalAction,
    user: User,
    note: str,
    *,
    overwrite: bool = False,
) -> None:
    """Queue a rejected update again, after `user` has resolved its `UpdateConflict`.

    With `overwrite`, the update replaces edits that were made on the destination.
    """
    # The lock prevents a change of address while the publication is being opened.
    lock_destination(publication.placement.destination_id)
    publication.transition_to_approved(user, get_database_time())
    publication.overwrite = overwrite
    publication.placement.senior_asked_at = None
    save_transition(publication, action, user, note)


def retry_publication(publication: Publication, user: User, note: str) -> None:
    """Queue an unknown `publication` again under the same key, which can create a duplicate."""
    publication.transition_to_approved_for_retry(get_database_time())
    publication.placement.senior_asked_at = None
    save_transition(publication, JournalAction.RETRIED, user, note)


def requeue_publication(
    publication: Publication,
    action: JournalAction,
    due_at: datetime,
    reason: str = "",
    message: str = "",
) -> None:
    """Queue `publication` for `due_at`, after an attempt that provably had no visible effect."""
    publication.transition_to_approved_for_requeue(due_at, reason, message)
    save_transition(publication, action, reason=reason, message=message)


# Transitions to and from `publishing`


def mark_publishing(publication: Publication, claim_token: UUID, now: datetime) -> None:
    """Lease `publication` under `claim_token`, and increment its attempt number.

    An unknown publication becomes an automatic resend. The caller has checked that this is safe.
    """
    if publication.publish_state == PublishState.UNKNOWN:
        publication.transition_to_approved_for_resend()
        add_journal_entry(publication, JournalAction.RESENT)
    publication.transition_to_publishing(claim_token, now + publication.destination.lease_duration)
    save_transition(publication, JournalAction.SENDING)


def mark_published(
    publication: Publication, source: ConfirmationSource, user: User | None = None, note: str = ""
) -> None:
    """Record that `source` confirmed `publication`, and queue the article's one announcement."""
    publication.transition_to_published(source)
    publication.placement.set_live_revision(publication.revision)
    save_transition(publication, CONFIRMATION_ACTIONS[source], user, note)
    schedule_announcement(publication)


def mark_rejected(publication: Publication, result: PublishResult) -> None:
    """Reject `publication` with the reason in `result`, and notify the staff.

    A rejection says nothing about earlier attempts, so a placement in doubt stays in doubt.
    """
    publication.transition_to_rejected(result.reason, result.message, result.problem)
    is_in_doubt = publication.placement.in_doubt or publication.may_be_live
    reason = (
        encode_reason(REJECTED_IN_DOUBT, reason=result.reason) if is_in_doubt else result.reason
    )
    save_transition(publication, JournalAction.REJECTED, reason=reason, message=result.message)
    staff.notify_publication_rejected(
        publication,
        reason,
        is_in_doubt=is_in_doubt,
        is_credentials_fault=result.fault is Fault.CREDENTIALS,
    )


def mark_unknown(
    publication: Publication,
    now: datetime,
    reason: str,
    message: str = "",
    *,
    resend_at: datetime | None = None,
) -> None:
    """Record that `publication` may or may not be live.

    It is resent automatically at `resend_at`. If that is None, the staff are asked to decide.
    """
    publication.transition_to_unknown(reason, message, now)
    publication.due_at = resend_at
    publication.placement.in_doubt = not publication.placement.is_live
    save_transition(publication, JournalAction.UNKNOWN, reason=reason, message=message)
    if resend_at is None:
        staff.notify_decision_needed(publication)


def request_manual_decision(publication: Publication) -> None:
    """Cancel the automatic resend of an unknown `publication`, and ask the staff to decide."""
    publication.due_at = None
    publication.save(update_fields=["due_at"])
    staff.notify_decision_needed(publication)


# Transitions after a database restore


def mark_unknown_after_restore(publication: Publication, now: datetime) -> None:
    """Mark an approved or publishing `publication` as unknown: it may have been sent since.

    An approved one gets an attempt that represents the possible request, because a lookup's
    result is applied to an attempt.
    """
    if publication.publish_state == PublishState.APPROVED:
        publication.transition_to_publishing(uuid4(), now)
        publication.build_attempt().save()
    mark_unknown(publication, now, DATABASE_RESTORED)


def adopt_publication(publication: Publication, user: User, note: str) -> None:
    """Mark an idle `publication` as published without sending it, because `user` saw the post."""
    publication.transition_to_approved(user, get_database_time())
    mark_published(publication, ConfirmationSource.PERSON, user, note)


# Transitions to `idle`


def mark_idle(
    publication: Publication, action: JournalAction, user: User | None = None, note: str = ""
) -> None:
    """Move `publication` to idle, without changing its article's editorial status."""
    publication.transition_to_idle()
    save_transition(publication, action, user, note)


def withdraw_publication(
    publication: Publication, action: JournalAction, user: User | None, note: str = ""
) -> None:
    """Move `publication` to idle.

    An approved article becomes a draft once all publications of its latest revision are idle.
    """
    mark_idle(publication, action, user, note)
    article = publication.article
    remaining = Publication.objects.filter(
        revision__article=article, revision__number=article.revision
    ).exclude(publish_state=PublishState.IDLE)
    if article.status == Article.Status.APPROVED and not remaining.exists():
        article.reopen()
        article.save(update_fields=["status"])


def withdraw_with_dependents(
    publication: Publication, action: JournalAction, user: User, note: str = ""
) -> None:
    """Withdraw `publication` and, if its placement is in doubt, the newer revisions too.

    Those were queued as updates, and would now create a post.
    """
    publication.placement.senior_asked_at = None
    withdraw_publication(publication, action, user, note)
    if publication.placement.in_doubt:
        withdraw_newer_revisions(publication, user)


def withdraw_newer_revisions(publication: Publication, user: User | None = None) -> None:
    """Withdraw the approved and rejected publications that follow `publication`."""
    siblings = publication.siblings.filter(publish_state__in=WITHDRAWABLE_STATES)
    for newer in siblings.filter(revision__gt=publication.revision_id):
        withdraw_publication(newer, JournalAction.HELD_BACK, user)


def cancel_for_destination(placement: Placement, user: User) -> None:
    """Withdraw what is approved or rejected on `placement`, whose destination was deselected."""
    for publication in placement.publications.filter(publish_state__in=WITHDRAWABLE_STATES):
        is_rejected = publication.publish_state == PublishState.REJECTED
        action = JournalAction.DISMISSED if is_rejected else JournalAction.CANCELLED
        withdraw_publication(publication, action, user)
