"""Chooses the transition that follows an outcome. The caller holds the article's lock."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound.backoff import Backoff
from outbound.outcome import Fault, Outcome, Result
from publishing.delivery import transitions
from publishing.delivery.pauses import update_circuit_breaker
from publishing.delivery.persistence import add_journal_entry
from publishing.destinations.base import PublishResult
from publishing.destinations.fields import is_web_link
from publishing.models import (
    Attempt,
    ConfirmationSource,
    JournalAction,
    Placement,
    Publication,
    PublishState,
    SendTrigger,
)

RETRY_TIMEOUT = define_reason(
    "publishing.retry_timeout",
    _("The service stayed out of reach, so nothing was sent. Approve again when it is back."),
)
MANUAL_RETRY_TIMEOUT = define_reason(
    "publishing.manual_retry_timeout",
    _("The service stayed out of reach, so the article was not sent again."),
)
RESEND_INCONCLUSIVE = define_reason(
    "publishing.resend_inconclusive", _("A repeat did not show what became of the first attempt.")
)

# For a request that was provably not sent.
RETRY_BACKOFF = Backoff(initial_delay=4, max_delay=300)
# For a request with an unknown result that can be repeated without creating a duplicate.
RESEND_BACKOFF = Backoff(initial_delay=4, max_delay=60)
MAX_RESENDS = 3


def record_result(
    publication: Publication, attempt_number: int, outcome: Outcome, now: datetime
) -> None:
    """Save `outcome` on attempt `attempt_number`, and apply it to `publication`.

    A second call does nothing: the worker repeats it if the response to its commit is lost.
    """
    attempt = publication.attempts.get(number=attempt_number)
    if attempt.result:
        return
    attempt.result, attempt.finished_at = outcome.result, now
    attempt.reason, attempt.message, attempt.reply = outcome.reason, outcome.message, outcome.reply
    attempt.save()
    is_current = publication.attempt == attempt_number
    if is_current and publication.publish_state == PublishState.PUBLISHING:
        apply_attempt_result(publication, attempt, outcome, now)
        return
    add_journal_entry(
        publication,
        JournalAction.LATE_REPLY,
        attempt=attempt_number,
        reason=outcome.reason,
        message=outcome.message,
    )
    if outcome.result is Result.ACCEPTED and attempt.step != Attempt.Step.PREPARE:
        apply_late_success(publication, attempt, outcome, ConfirmationSource.RECEIVER)
    update_circuit_breaker(publication.destination, outcome, now, is_new_unknown=False)


def apply_attempt_result(
    publication: Publication, attempt: Attempt, outcome: Outcome, now: datetime
) -> None:
    """Move `publication` out of `publishing`, according to the `outcome` of its `attempt`."""
    placement = publication.placement
    is_preparation = attempt.step == Attempt.Step.PREPARE
    is_new_unknown = False
    if outcome.result is Result.ACCEPTED and not is_preparation:
        update_remote_post(placement, outcome)
        transitions.mark_published(publication, ConfirmationSource.RECEIVER)
    elif publication.is_live:
        # An earlier attempt was confirmed while this one was in flight.
        placement.possible_duplicate &= outcome.result is Result.UNKNOWN
        transitions.mark_published(publication, ConfirmationSource.RECEIVER)
    elif attempt.cause == SendTrigger.RESEND:
        # A failed resend does not show whether the first attempt was delivered.
        publication.failures += 1
        can_resend = outcome.result is not Result.REFUSED and not outcome.retry_after
        resend_at = get_resend_time(publication, now) if can_resend else None
        transitions.mark_unknown(
            publication, now, RESEND_INCONCLUSIVE, outcome.message, resend_at=resend_at
        )
    elif outcome.result is Result.REFUSED:
        transitions.mark_rejected(publication, PublishResult.from_outcome(outcome))
    elif outcome.result is Result.ACCEPTED:
        update_remote_post(placement, outcome)
        transitions.requeue_publication(publication, JournalAction.PREPARED, now)
    elif outcome.result is Result.NOT_SENT or is_preparation:
        retry_or_reject(publication, outcome, now)
    else:
        is_new_unknown = True
        publication.failures = 1
        resend_at = get_resend_time(publication, now)
        transitions.mark_unknown(
            publication, now, outcome.reason, outcome.message, resend_at=resend_at
        )
    if publication.had_no_effect:
        resolve_newer_revisions(publication)
    update_circuit_breaker(publication.destination, outcome, now, is_new_unknown=is_new_unknown)


def resolve_newer_revisions(publication: Publication) -> None:
    """Supersede the unsent or rejected `publication` if a newer revision is queued behind it.

    In doubt, that revision was approved as an update and must not create a post. It keeps waiting
    while `publication` is queued, and is withdrawn once `publication` is rejected.
    """
    if publication.placement.in_doubt:
        if publication.publish_state == PublishState.REJECTED:
            transitions.withdraw_newer_revisions(publication)
    elif publication.siblings.filter(publish_state=PublishState.APPROVED).exists():
        transitions.mark_idle(publication, JournalAction.SUPERSEDED)


def apply_late_success(
    publication: Publication, attempt: Attempt, outcome: Outcome, source: ConfirmationSource
) -> None:
    """Record that `attempt`, which is no longer in flight, was delivered according to `source`.

    If a later attempt may also have created a post, flag the placement as a possible duplicate.
    """
    placement = publication.placement
    later_creates = Attempt.objects.filter_possibly_delivered().filter(
        publication__placement=placement,
        pk__gt=attempt.pk,
        step=Attempt.Step.CREATE,
        repeatable=False,
    )
    is_possible_duplicate = later_creates.exclude(cause=SendTrigger.RESEND).exists()
    is_outdated = placement.has_newer_live_revision(publication.revision)
    if not (is_outdated or (is_possible_duplicate and placement.is_live)):
        update_remote_post(placement, outcome)
    placement.possible_duplicate |= is_possible_duplicate
    match publication.publish_state:
        case PublishState.UNKNOWN | PublishState.APPROVED | PublishState.REJECTED:
            transitions.mark_published(publication, source)
        case PublishState.IDLE | PublishState.PUBLISHING:
            # Keep the state: a user chose idle, and a request in flight still needs its result.
            placement.set_live_revision(publication.revision)
            add_journal_entry(publication, JournalAction.LIVE_AFTER_ALL)
    placement.save()
    if is_possible_duplicate:
        add_journal_entry(publication, JournalAction.POSSIBLE_DUPLICATE)


def retry_or_reject(publication: Publication, outcome: Outcome, now: datetime) -> None:
    """Requeue `publication` with backoff, or reject it after failing for PUBLISH_RETRY_FOR."""
    if outcome.fault is Fault.PRIVATE_ADDRESS:
        publication.failing_since = None  # The destination pauses, so the retry period restarts.
    publication.failures += 1
    publication.failing_since = publication.failing_since or now
    if now - publication.failing_since >= settings.PUBLISH_RETRY_FOR:
        is_retry = publication.placement.in_doubt or publication.cause == SendTrigger.RETRY
        reason = MANUAL_RETRY_TIMEOUT if is_retry else RETRY_TIMEOUT
        transitions.mark_rejected(publication, PublishResult.from_outcome(outcome, reason=reason))
        return
    delay = timedelta(seconds=RETRY_BACKOFF.get_delay(publication.failures, outcome.retry_after))
    transitions.requeue_publication(
        publication, JournalAction.NOT_SENT, now + delay, outcome.reason, outcome.message
    )


def get_resend_time(publication: Publication, now: datetime) -> datetime | None:
    """Return when to resend `publication`, or None if that is unsafe or exceeds MAX_RESENDS."""
    if publication.failures > MAX_RESENDS:
        return None
    resend_at = now + timedelta(seconds=RESEND_BACKOFF.get_delay(publication.failures))
    return resend_at if is_resend_safe(publication, resend_at) else None


def is_resend_safe(publication: Publication, resend_at: datetime) -> bool:
    """Return whether resending `publication` at `resend_at` cannot create a second post.

    That holds if the last attempt addressed a known remote id, or if the resend's lease ends
    within the destination's deduplication window.
    """
    if not (attempts := list(publication.attempts.filter_possibly_delivered())):
        return False
    destination = publication.destination
    window_end = attempts[0].started_at + timedelta(seconds=destination.duplicate_window_seconds)
    return attempts[-1].repeatable or resend_at + destination.lease_duration < window_end


def update_remote_post(placement: Placement, outcome: Outcome) -> None:
    """Copy the remote id, URL and metadata from `outcome` to `placement`, without saving."""
    placement.remote_id = outcome.remote_id or placement.remote_id
    # The URL is shown to editors and subscribers as a link, so only http(s) is accepted.
    if is_web_link(outcome.remote_url):
        placement.remote_url = outcome.remote_url
    metadata = PublishResult.from_outcome(outcome).metadata
    placement.remote_memo = {**placement.remote_memo, **metadata}
