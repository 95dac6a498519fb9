"""Resolves publications whose result was lost: by a timeout, by a lookup, or after a restore.

`sweep_stale_publications` and `run_due_lookups` are periodic tasks, and are safe to run
concurrently. The `after_restore` command runs the three functions at the end.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import structlog
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _

from config.common.db import execute_prepared, get_database_time
from config.common.reasons import define_reason
from outbound.backoff import Backoff
from outbound.outcome import Outcome, Result
from publishing.delivery.payloads import build_parcel, build_post
from publishing.delivery.persistence import add_journal_entry, lock_publication
from publishing.delivery.queries import get_ids_with_earlier_open_revision
from publishing.delivery.results import apply_attempt_result, apply_late_success
from publishing.delivery.transitions import mark_unknown_after_restore, request_manual_decision
from publishing.destinations.base import Adapter, Parcel, Unfit
from publishing.models import (
    Announcement,
    Article,
    ConfirmationSource,
    JournalAction,
    JournalEntry,
    LookupStatus,
    Placement,
    Publication,
    PublishState,
)

log = structlog.get_logger(__name__)

LEASE_EXPIRED = define_reason(
    "publishing.lease_expired", _("The dispatcher stopped before it saved a result.")
)

# An automatic resend that is overdue by this long, for example during a pause, is cancelled.
RESEND_TIMEOUT = timedelta(minutes=2)

LOOKUP_BACKOFF = Backoff(initial_delay=30, max_delay=3600)
LOOKUP_BATCH_SIZE = 50
# `approved` covers a queued retry, which a successful lookup makes unnecessary.
LOOKUP_STATES = (PublishState.UNKNOWN, PublishState.APPROVED)
LOOKUP_STATUSES = {Result.ACCEPTED: LookupStatus.LIVE, Result.REFUSED: LookupStatus.NOT_FOUND}
LOOKUP_ACTIONS = {
    LookupStatus.NOT_FOUND: JournalAction.NOT_FOUND,
    LookupStatus.FAILED: JournalAction.LOOKUP_FAILED,
}

SKIPPED_ARTICLE_ID_COUNT = 100_000


def sweep_stale_publications() -> int:
    """Time out expired leases and overdue resends, and return the number of publications."""
    now = get_database_time()
    stale = Publication.objects.filter(
        Q(publish_state=PublishState.PUBLISHING, lease_until__lt=now)
        | Q(publish_state=PublishState.UNKNOWN, due_at__lt=now - RESEND_TIMEOUT)
    )
    swept_count = 0
    for pk in stale.values_list("pk", flat=True):
        with transaction.atomic():
            publication = lock_publication(pk)
            if not stale.filter(pk=pk).exists():
                continue
            if publication.publish_state == PublishState.UNKNOWN:
                request_manual_decision(publication)
            else:
                # The attempt's result stays empty, so that a late one can still be recorded.
                attempt = publication.attempts.get(number=publication.attempt)
                outcome = Outcome(result=Result.UNKNOWN, reason=LEASE_EXPIRED)
                apply_attempt_result(publication, attempt, outcome, now)
            swept_count += 1
    return swept_count


def run_due_lookups() -> int:
    """Look up a batch of publications on their destinations, and return the number found live."""
    if not (publications := claim_lookups()):
        return 0
    lookups = [
        (publication.destination.adapter, build_parcel(publication)) for publication in publications
    ]
    outcomes = asyncio.run(send_lookups(lookups))
    for publication, outcome in zip(publications, outcomes, strict=True):
        record_lookup_result(publication.pk, publication.attempt, outcome)
    return sum(outcome.result is Result.ACCEPTED for outcome in outcomes)


@transaction.atomic
def claim_lookups() -> list[Publication]:
    """Return the publications that are due for a lookup, and schedule the next one for each."""
    now = get_database_time()
    publications = list(
        Publication.objects.filter(publish_state__in=LOOKUP_STATES, lookup_due_at__lte=now)
        .filter(placement__destination__is_active=True)
        .select_related("placement__destination", "revision")
        .select_for_update(of=["self"], skip_locked=True, no_key=True)
        .order_by("lookup_due_at")[:LOOKUP_BATCH_SIZE]
    )
    for publication in publications:
        publication.lookups += 1
        delay = timedelta(seconds=LOOKUP_BACKOFF.get_delay(publication.lookups))
        can_look_up = publication.destination.adapter.can_look_up
        publication.lookup_due_at = now + delay if can_look_up else None
    Publication.objects.bulk_update(publications, ["lookups", "lookup_due_at"])
    return [publication for publication in publications if publication.lookup_due_at]


async def send_lookups(lookups: Sequence[tuple[Adapter, Parcel]]) -> list[Outcome]:
    """Run `lookups` concurrently. One that raises an exception gets an unknown result."""

    async def send_lookup(adapter: Adapter, parcel: Parcel) -> Outcome:
        try:
            return await adapter.lookup(parcel)
        except Exception:
            log.exception("lookup-crashed", key=str(parcel.key))
            return Outcome(result=Result.UNKNOWN)

    return await asyncio.gather(*(send_lookup(adapter, parcel) for adapter, parcel in lookups))


@transaction.atomic
def record_lookup_result(publication_id: int, attempt_number: int, outcome: Outcome) -> None:
    """Save the `outcome` of a lookup for attempt `attempt_number`.

    Only a live post changes the state. Any other outcome is discarded if the publication has
    changed since the claim.
    """
    publication = lock_publication(publication_id)
    status = LOOKUP_STATUSES.get(outcome.result, LookupStatus.FAILED)
    if status is LookupStatus.LIVE:
        attempt = publication.attempts.get(number=attempt_number)
        apply_late_success(publication, attempt, outcome, ConfirmationSource.LOOKUP)
    elif publication.attempt != attempt_number or publication.publish_state not in LOOKUP_STATES:
        return
    elif status != publication.finding:
        add_journal_entry(
            publication, LOOKUP_ACTIONS[status], reason=outcome.reason, message=outcome.message
        )
    publication.finding, publication.looked_up_at = status, get_database_time()
    publication.save(update_fields=["finding", "looked_up_at"])


@transaction.atomic
def mark_open_publications_unknown() -> int:
    """Mark approved and publishing publications as unknown, and return their number.

    One that an earlier open revision blocks stays approved, and waits for the decision on that.
    """
    pending_ids = list(
        Publication.objects.filter(
            publish_state__in=[PublishState.APPROVED, PublishState.PUBLISHING]
        ).values_list("pk", flat=True)
    )
    unblocked_ids = set(pending_ids) - get_ids_with_earlier_open_revision(pending_ids)
    now = get_database_time()
    for pk in sorted(unblocked_ids):
        publication = lock_publication(pk)
        destination = publication.destination
        if publication.publish_state == PublishState.APPROVED:
            publication.is_update = publication.placement.is_live
            # A post that links to another destination is rendered only once that link is known.
            if not (publication.payload or destination.link_from):
                with suppress(Unfit):
                    publication.payload = destination.adapter.render(build_post(publication))
        mark_unknown_after_restore(publication, now)
    return len(unblocked_ids)


@transaction.atomic
def mark_unpublished_articles_in_doubt() -> int:
    """Set `in_doubt` wherever an article is not live on a selected destination.

    It may have been published after the backup, so creating a post then requires the retry
    permission. Return the number of articles.
    """
    live_placements = Placement.objects.filter(
        article=OuterRef("article"),
        destination=OuterRef("destination"),
        live_revision__isnull=False,
    )
    selections = Article.destinations.through.objects.filter(~Exists(live_placements))
    placements = [
        Placement(article_id=article_id, destination_id=destination_id, in_doubt=True)
        for article_id, destination_id in selections.values_list("article", "destination")
    ]
    Placement.objects.bulk_create(
        placements,
        update_conflicts=True,
        unique_fields=["article", "destination"],
        update_fields=["in_doubt"],
    )
    unpublished_ids = {placement.article_id for placement in placements}
    unfinished_announcements = Announcement.objects.filter(notified_at=None)
    unannounced_ids = unfinished_announcements.values_list("article", flat=True)
    JournalEntry.objects.bulk_create(
        JournalEntry(article_id=article_id, event=JournalAction.DATABASE_RESTORED)
        for article_id in unpublished_ids.union(unannounced_ids)
    )
    return len(unpublished_ids)


def skip_lost_article_ids() -> None:
    """Advance the article id sequence by SKIPPED_ARTICLE_ID_COUNT.

    Receivers know the ids of articles created after the backup, so those must not be reused.
    """
    execute_prepared(
        "SELECT setval(name, nextval(name) + %s) "
        "FROM pg_get_serial_sequence('publishing_article', 'id') AS name",
        SKIPPED_ARTICLE_ID_COUNT,
    )
