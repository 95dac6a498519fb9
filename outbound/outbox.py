"""The transactional outbox: an event reaches Kafka at least once if its transaction commits."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import structlog
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from config.common.db import copy_rows
from outbound.backoff import Backoff
from outbound.clients import kafka
from outbound.clients.kafka import KafkaEvent
from outbound.models import OutboxEvent
from outbound.outcome import Outcome, Result
from outbound.worker.pubsub import notify_workers
from outbound.worker.queues import LEASE_MARGIN, Claim, Queue

log = structlog.get_logger(__name__)

BATCH_SIZE = 2000
# The pause after a partial batch. These events are not urgent, and a small batch costs nearly as
# much to send as a full one.
BATCH_LINGER_SECONDS = 0.25
LEASE_DURATION = timedelta(seconds=3 * kafka.SEND_TIMEOUT_SECONDS) + LEASE_MARGIN
RETRY_BACKOFF = Backoff(initial_delay=2, max_delay=60)


def append_events(events: Iterable[KafkaEvent]) -> None:
    """Insert `events` into the outbox in the current transaction.

    If Kafka is not configured, do nothing and do not iterate over `events`.
    """
    if kafka.is_configured() and (events := list(events)):
        copy_rows(OutboxEvent, KafkaEvent._fields, events)
        notify_workers(OutboxQueue.name)


@dataclass(frozen=True)
class EventBatch:
    """Events of one topic, and the primary keys of their rows."""

    ids: list[int]
    events: list[KafkaEvent]

    def get_rows(self) -> QuerySet[OutboxEvent]:
        return OutboxEvent.objects.filter(pk__in=self.ids)


class OutboxQueue(Queue[EventBatch]):
    """Produces outbox rows to Kafka, one batch at a time, and retries until acknowledged."""

    name = "outbox"
    concurrency = 1

    def __init__(self) -> None:
        self._producer = kafka.Producer()
        self._failure_counts: defaultdict[str, int] = defaultdict(int)

    @transaction.atomic
    def claim(self, token: UUID, limit: int) -> Claim[EventBatch]:
        due_rows = OutboxEvent.objects.filter(due_at__lte=Now()).order_by("due_at")
        batches = _group_by_topic(due_rows.select_for_update(skip_locked=True)[:BATCH_SIZE])
        # One topic at a time, so that a missing topic does not fail the events of another.
        for batch in batches[:1]:
            batch.get_rows().update(claim_token=token, due_at=Now() + LEASE_DURATION)
        if 0 < sum(len(batch.ids) for batch in batches) < BATCH_SIZE:
            return Claim(batches[:1], BATCH_LINGER_SECONDS, throttled=True)
        return Claim(batches[:1])

    def get_claimed_jobs(self, token: UUID) -> list[EventBatch]:
        return _group_by_topic(OutboxEvent.objects.filter(claim_token=token))

    async def send(self, job: EventBatch) -> Outcome:
        from kafka.errors import KafkaError  # Imported here, because it is slow to load.

        try:
            await asyncio.to_thread(self._producer.produce, job.events)
        except KafkaError as error:
            log.warning("outbox-retry", topic=job.events[0].topic, error=type(error).__name__)
            return Outcome(result=Result.UNKNOWN)
        return Outcome(result=Result.ACCEPTED)

    def record(self, results: Sequence[tuple[EventBatch, Outcome]]) -> None:
        for batch, outcome in results:
            topic = batch.events[0].topic
            if outcome.result is Result.ACCEPTED:
                batch.get_rows().delete()
                self._failure_counts[topic] = 0
            else:
                # A retry is safe: it has the same MessageId, by which consumers deduplicate.
                self._failure_counts[topic] += 1
                delay = timedelta(seconds=RETRY_BACKOFF.get_delay(self._failure_counts[topic]))
                batch.get_rows().update(claim_token=None, due_at=Now() + delay)

    async def close(self) -> None:
        await asyncio.to_thread(self._producer.close)


def _group_by_topic(rows: QuerySet[OutboxEvent]) -> list[EventBatch]:
    by_topic: defaultdict[str, EventBatch] = defaultdict(lambda: EventBatch([], []))
    for pk, topic, key, message_id, value in rows.values_list("pk", *KafkaEvent._fields):
        by_topic[topic].ids.append(pk)
        by_topic[topic].events.append(KafkaEvent(topic, key, message_id, value))
    return list(by_topic.values())
