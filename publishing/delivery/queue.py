"""The dispatcher's queue of publications: claim, send and record."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import structlog
from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext_lazy as _

from config.common.db import get_database_time
from config.common.reasons import define_reason
from outbound.outcome import Fault, Outcome, Result
from outbound.worker.queues import Claim, Queue
from publishing.delivery.payloads import build_parcel, build_post
from publishing.delivery.persistence import QUEUE_NAME, lock_publication
from publishing.delivery.queries import get_free_slots_by_destination, lock_due_publications
from publishing.delivery.results import is_resend_safe, record_result
from publishing.delivery.transitions import mark_publishing, request_manual_decision
from publishing.destinations.base import Adapter, Parcel, PublishResult, Unfit
from publishing.destinations.credentials import CREDENTIALS_UNREADABLE, UnreadableCredentialsError
from publishing.models import Attempt, Publication, PublishState, SendTrigger, UpdateConflict

log = structlog.get_logger(__name__)

REMOTE_POST_UNKNOWN = define_reason(
    "publishing.remote_post_unknown", _("It is not known which post to update.")
)
RENDER_CRASHED = define_reason(
    "publishing.render_crashed", _("Vestnik failed to build the request, so nothing was sent.")
)

# Keeps the duration of a claim well below START_TIMEOUT, within which its sends must start.
MAX_JOBS_PER_CLAIM = 16


@dataclass(frozen=True)
class PublicationJob:
    """The data of one attempt, so that `send` needs no database access."""

    publication_id: int
    attempt_number: int
    step: str
    adapter: Adapter
    parcel: Parcel


class PublicationQueue(Queue[PublicationJob]):
    """Sends due publications through their destinations' adapters."""

    name = QUEUE_NAME
    concurrency = 256

    @transaction.atomic
    def claim(self, token: UUID, limit: int) -> Claim[PublicationJob]:
        now = get_database_time()
        if not (free_slots := get_free_slots_by_destination(now)):
            return Claim()
        remaining_count = min(limit, MAX_JOBS_PER_CLAIM)
        jobs = []
        for destination_id, slot_count in free_slots.items():
            batch_size = min(slot_count, remaining_count)
            for publication in lock_due_publications(destination_id, batch_size, now):
                if attempt := start_attempt(publication, token, now):
                    jobs.append(build_job(attempt))
                remaining_count -= 1
            if not remaining_count:
                break
        # More may be due: beyond the limit, or skipped because their article was locked.
        return Claim(jobs, next_poll_seconds=0.05)

    def get_claimed_jobs(self, token: UUID) -> Sequence[PublicationJob]:
        attempts = Attempt.objects.filter(
            publication__publish_state=PublishState.PUBLISHING,
            publication__claim_token=token,
            number=F("publication__attempt"),
        ).select_related("publication__placement__destination", "publication__revision")
        return [build_job(attempt) for attempt in attempts]

    async def send(self, job: PublicationJob) -> Outcome:
        try:
            if job.step == Attempt.Step.PREPARE:
                return await job.adapter.prepare(job.parcel)
            if job.parcel.is_update and not job.adapter.can_update(job.parcel.remote):
                # An update never falls back to creating a post.
                return PublishResult(
                    result=Result.REFUSED,
                    reason=REMOTE_POST_UNKNOWN,
                    problem=UpdateConflict.POST_MISSING,
                )
            return await job.adapter.send(job.parcel)
        except UnreadableCredentialsError:
            return Outcome(
                result=Result.REFUSED, reason=CREDENTIALS_UNREADABLE, fault=Fault.CREDENTIALS
            )

    def record(self, results: Sequence[tuple[PublicationJob, Outcome]]) -> None:
        for job, outcome in results:
            with transaction.atomic():
                publication = lock_publication(job.publication_id)
                record_result(publication, job.attempt_number, outcome, get_database_time())


def start_attempt(publication: Publication, claim_token: UUID, now: datetime) -> Attempt | None:
    """Move `publication` to `publishing` under `claim_token`, and return its new attempt.

    Return None if nothing is to be sent: a resend is no longer safe, or rendering failed.
    """
    is_resend = publication.publish_state == PublishState.UNKNOWN
    if is_resend and not is_resend_safe(publication, now):
        request_manual_decision(publication)
        return None
    render_failure = render_payload(publication)
    mark_publishing(publication, claim_token, now)
    attempt = publication.build_attempt()
    if render_failure:
        attempt.save()
        record_result(publication, attempt.number, render_failure, now)
        return None
    adapter, parcel = publication.destination.adapter, build_parcel(publication)
    attempt.repeatable = adapter.repeats_safely(parcel)
    if publication.cause != SendTrigger.RESEND and adapter.needs_preparing(parcel):
        attempt.step = Attempt.Step.PREPARE
    attempt.save()
    return attempt


def render_payload(publication: Publication) -> PublishResult | None:
    """Set `publication.payload` if it is empty. Return a refused result if rendering fails.

    Every attempt sends the same bytes. The exception is an unsent publication, which is rendered
    again if it has changed between creating and updating the post.
    """
    is_outdated = publication.is_unsent and publication.is_update != publication.placement.is_live
    if publication.payload and not is_outdated:
        return None
    try:
        publication.payload = publication.destination.adapter.render(build_post(publication))
    except Unfit as error:
        return PublishResult(result=Result.REFUSED, reason=error.reason, message=error.detail)
    except Exception:
        # One publication that cannot be rendered must not block the queue.
        log.exception("render-crashed", publication=publication.pk)
        return PublishResult(result=Result.REFUSED, reason=RENDER_CRASHED)
    publication.is_update = publication.placement.is_live
    return None


def build_job(attempt: Attempt) -> PublicationJob:
    """Return the job that performs `attempt`."""
    publication = attempt.publication
    adapter, parcel = publication.destination.adapter, build_parcel(publication)
    return PublicationJob(publication.pk, attempt.number, attempt.step, adapter, parcel)
