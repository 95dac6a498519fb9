"""Passes dead letters through the pipeline again."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from django.contrib.auth.models import User
from django.db.models.functions import Length, Now

from config.common.errors import require_permission
from crm_ingest.dead_letters import REPLAY_PERMISSION
from crm_ingest.models import DeadLetter, DeadLetterQuerySet
from crm_ingest.outcomes import Failed
from crm_ingest.pipeline import ingest_records
from crm_ingest.sources.record import split_into_batches

MAX_BATCH_ROWS = 500
MAX_BATCH_BYTES = 4 * 1024 * 1024


def replay_dead_letters(
    dead_letters: DeadLetterQuerySet, user: User | None
) -> Iterator[Counter[str]]:
    """Replay `dead_letters` lazily, and yield the count of each outcome name for each batch.

    Those already replayed are skipped. `user` is None for a management command, which needs no
    permission. No lock is taken: the idempotency key makes a concurrent replay a duplicate.
    """
    if user:
        require_permission(user, REPLAY_PERMISSION)
    return (_replay_batch(batch, user) for batch in _load_batches(dead_letters.filter_replayable()))


def _load_batches(dead_letters: DeadLetterQuerySet) -> Iterator[list[DeadLetter]]:
    """Yield `dead_letters` in order of id, in batches within MAX_BATCH_ROWS and MAX_BATCH_BYTES."""
    sizes = dead_letters.order_by("pk").annotate(size=Length("value")).values_list("pk", "size")
    last_id = 0
    while page := list(sizes.filter(pk__gt=last_id)[:MAX_BATCH_ROWS]):
        for batch in split_into_batches(page, lambda row: row[1] or 0, MAX_BATCH_BYTES):
            rows = DeadLetter.objects.filter(pk__in=[pk for pk, _ in batch])
            yield list(rows.defer("mentioned_ids").order_by("pk"))
        last_id = page[-1][0]


def _replay_batch(batch: list[DeadLetter], user: User | None) -> Counter[str]:
    """Ingest `batch`. Mark each dead letter as replayed or, if it fails, store its new reason."""
    records = {dead_letter.pk: dead_letter.record for dead_letter in batch}
    pks_by_record_identity = {id(record): pk for pk, record in records.items()}
    outcome_counts: Counter[str] = Counter()
    pks_by_failure = defaultdict(list)
    for outcome in ingest_records(list(records.values()), is_replay=True):
        outcome_counts[outcome.name] += 1
        if isinstance(outcome, Failed):
            pk = pks_by_record_identity.pop(id(outcome.record))
            pks_by_failure[outcome.code, outcome.reason, outcome.cause].append(pk)
    DeadLetter.objects.filter(pk__in=pks_by_record_identity.values()).update(
        status=DeadLetter.Status.REPLAYED, handled_at=Now(), handled_by=user
    )
    for (code, reason, cause), pks in pks_by_failure.items():
        DeadLetter.objects.filter(pk__in=pks).update(
            code=code, reason=reason, cause=cause, handled_at=Now(), handled_by=user
        )
    return outcome_counts
