"""Saves, summarizes and dismisses dead letters.

Replaying them is in `crm_ingest.replay`, because it calls the pipeline, which imports this module.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import structlog
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Count, Max, Min, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from config.common.db import acquire_advisory_lock
from config.common.errors import require_permission
from config.common.reasons import format_reason_in_english
from crm_ingest.decoding.payload import MAX_VALUE_BYTES
from crm_ingest.metrics import DEAD_LETTERS
from crm_ingest.models import DeadLetter
from crm_ingest.outcomes import Failed
from outbound import outbox
from outbound.clients import kafka

log = structlog.get_logger(__name__)

# Allows both replaying and dismissing.
REPLAY_PERMISSION = "crm_ingest.replay_deadletter"

_GUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class DeadLetterSummary(NamedTuple):
    """The number of dead letters in a selection, and the range of their event times."""

    row_count: int
    oldest: datetime
    newest: datetime


def save_dead_letters(failures: Sequence[Failed]) -> None:
    """Insert a dead letter for each of `failures` that has none, in the caller's transaction.

    If CRM_DEAD_LETTER_TOPIC is set, also add a Kafka event for each new one to the outbox.
    """
    if not failures:
        return
    failures_by_fingerprint: dict[UUID, Failed] = {}
    for failure in failures:
        failures_by_fingerprint.setdefault(compute_fingerprint(failure), failure)
    # Prevents another consumer from inserting between the SELECT and the INSERT.
    acquire_advisory_lock("crm_ingest.dead_letters")
    existing = DeadLetter.objects.filter(fingerprint__in=failures_by_fingerprint)
    for fingerprint in existing.values_list("fingerprint", flat=True):
        del failures_by_fingerprint[fingerprint]
    created = DeadLetter.objects.bulk_create(
        build_dead_letter(failure, fingerprint)
        for fingerprint, failure in failures_by_fingerprint.items()
    )
    DEAD_LETTERS.increment_on_commit(() for _ in created)
    if settings.CRM_DEAD_LETTER_TOPIC:
        outbox.append_events(map(build_kafka_event, created))


def summarize_dead_letters(dead_letters: QuerySet[DeadLetter]) -> DeadLetterSummary | None:
    """Return a summary of `dead_letters`, or None if there are none.

    Operators see it before a replay, which also sends events that expired long ago.
    """
    totals = dead_letters.aggregate(
        row_count=Count("pk"), oldest=Min("occurred_at"), newest=Max("occurred_at")
    )
    return DeadLetterSummary(**totals) if totals["row_count"] else None


def dismiss_dead_letters(dead_letters: QuerySet[DeadLetter], user: User | None) -> int:
    """Mark the waiting `dead_letters` as dismissed, and return their count.

    They can still be replayed. `user` is None for a management command, which needs no permission.
    """
    if user:
        require_permission(user, REPLAY_PERMISSION)
    count = dead_letters.filter(status=DeadLetter.Status.WAITING).update(
        status=DeadLetter.Status.DISMISSED, handled_at=Now(), handled_by=user
    )
    log.info("dead-letters-dismissed", count=count, user_id=user and user.pk)
    return count


def compute_fingerprint(failure: Failed) -> UUID:
    """Return a hash of the topic, key, value and message id of `failure`.

    Other headers are excluded, because they may change when the producer resends the record.
    """
    record, metadata = failure.record, failure.metadata
    content = (record.topic, record.key, record.value, metadata and str(metadata.message_id))
    return UUID(bytes=hashlib.sha256(repr(content).encode()).digest()[:16])


def build_dead_letter(failure: Failed, fingerprint: UUID) -> DeadLetter:
    """Return an unsaved dead letter for `failure`."""
    record, metadata = failure.record, failure.metadata
    # Search the raw bytes, so that a record that is not valid JSON can also be found by id.
    content = b" ".join(filter(None, (record.key, record.value)))[:MAX_VALUE_BYTES]
    mentioned_ids = {UUID(guid.decode()) for guid in _GUID.findall(content)}
    if metadata:
        mentioned_ids.add(metadata.message_id)
    return DeadLetter(
        code=failure.code,
        reason=failure.reason,
        cause=failure.cause,
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        timestamp=record.timestamp,
        key=record.key,
        value=record.value,
        headers=DeadLetter.serialize_headers(record),
        fingerprint=fingerprint,
        message_id=metadata.message_id if metadata else None,
        mentioned_ids=list(mentioned_ids),
        occurred_at=(metadata.occurred_at if metadata else record.timestamp) or timezone.now(),
    )


def build_kafka_event(dead_letter: DeadLetter) -> kafka.KafkaEvent:
    """Return the event that reports `dead_letter` on CRM_DEAD_LETTER_TOPIC."""
    fields = {
        "MessageId": dead_letter.fingerprint,
        "CreatedAt": timezone.now().isoformat(),
        "Version": 1,
        "DeadLetterId": dead_letter.pk,
        "Code": dead_letter.code,
        "Reason": format_reason_in_english(dead_letter.cause),
        "SourceMessageId": dead_letter.message_id,
        "SourceTopic": dead_letter.topic,
        "SourcePartition": dead_letter.partition,
        "SourceOffset": dead_letter.offset,
    }
    key = str(dead_letter.message_id or dead_letter.fingerprint)
    value = json.dumps(fields, default=str)
    return kafka.KafkaEvent(settings.CRM_DEAD_LETTER_TOPIC, key, dead_letter.fingerprint, value)
