"""The one path from records to notifications, for Kafka, files and replays.

1. Decode each record into an event or a contact update.
2. Claim the idempotency key of each event. An event whose key is taken is a duplicate.
3. Enqueue the notifications of the claimed events.
4. Record a receipt for each processed event, and a dead letter for each failed record.

Steps 2 to 4 run in one transaction per batch.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from django.conf import settings
from django.db import ProgrammingError, transaction

from config.common.db import get_database_time, is_connection_error, is_transaction_conflict
from crm_ingest import dead_letters, receipts, telemetry
from crm_ingest.decoding.contacts import ContactChange
from crm_ingest.decoding.decoder import Event, decode_record
from crm_ingest.outcomes import (
    ContactApplied,
    DecodeResult,
    Duplicate,
    Failed,
    Outcome,
    Processed,
    build_failure,
)
from crm_ingest.sources.record import Record, split_into_batches
from notifications.models import SkippedDelivery, SkipReason
from notifications.services import (
    NotificationRequest,
    NotificationTarget,
    apply_contact_updates,
    enqueue_notifications,
)
from outbound.telemetry.tracing import start_child_spans

# Bounds memory: a transaction holds all its rows, up to four for each recipient.
MAX_RECIPIENTS_PER_TRANSACTION = 5000
# How many times to run a transaction that fails with a deadlock or a similar conflict.
MAX_TRANSACTION_ATTEMPTS = 5
ALL_CHANNELS = ""


def ingest_records(records: Sequence[Record], *, is_replay: bool = False) -> Iterator[Outcome]:
    """Process `records`, and yield the outcome of each once it is stored, logged and counted.

    Contact updates are processed and yielded before events. With `is_replay`, the lifetime of
    the notifications starts now and not at the event time.

    Raises only if the database is unusable. It is then safe to pass the same records again.
    """
    return telemetry.report_outcomes(process_records(records, is_replay=is_replay))


def process_records(records: Sequence[Record], *, is_replay: bool = False) -> Iterator[Outcome]:
    """Do the work of `ingest_records` without its logs and metrics, which a dry run must omit."""
    contact_records = [record for record in records if record.topic == settings.CONTACTS_TOPIC]
    event_records = [record for record in records if record.topic != settings.CONTACTS_TOPIC]
    for items in (decode_records(contact_records), decode_records(event_records)):
        for batch in split_into_batches(items, _count_recipients, MAX_RECIPIENTS_PER_TRANSACTION):
            yield from store_or_bisect_batch(batch, is_replay=is_replay)


def decode_records(records: Sequence[Record]) -> Iterator[DecodeResult]:
    """Yield the content of each of `records`, or a failure if it cannot be decoded."""
    for record in records:
        item: DecodeResult
        try:
            item = decode_record(record)
        except Exception as error:
            item = build_failure(record, error)
        yield item


def store_or_bisect_batch(
    batch: list[DecodeResult], *, is_replay: bool, attempt: int = 1
) -> Iterator[Outcome]:
    """Store `batch`. If that fails, bisect it until the offending record is alone, and fail that.

    A transaction conflict is retried. An error that no record can have caused is raised.
    """
    store = partial(store_batch, is_replay=is_replay)
    try:
        outcomes = telemetry.store_with_spans(store, batch)
    except Exception as error:
        if is_transaction_conflict(error):
            if attempt == MAX_TRANSACTION_ATTEMPTS:
                raise
            yield from store_or_bisect_batch(batch, is_replay=is_replay, attempt=attempt + 1)
        # ProgrammingError covers a missing table or privilege.
        elif is_connection_error(error) or isinstance(error, ProgrammingError):
            raise
        elif middle := len(batch) // 2:
            yield from store_or_bisect_batch(batch[:middle], is_replay=is_replay)
            yield from store_or_bisect_batch(batch[middle:], is_replay=is_replay)
        else:
            yield from telemetry.store_with_spans(store, [build_failure(batch[0].record, error)])
    else:
        yield from outcomes


@transaction.atomic
def store_batch(batch: list[DecodeResult], *, is_replay: bool) -> list[Outcome]:
    """Store the contacts, events and failures in `batch`. Return an outcome for each, in order.

    `batch` has either contact updates or events, never both.
    """
    stored: list[Outcome] = []
    if changes := [item for item in batch if isinstance(item, ContactChange)]:
        results = apply_contact_updates([change.update for change in changes])
        stored += map(ContactApplied, changes, results, strict=True)
    stored += store_events([item for item in batch if isinstance(item, Event)], is_replay=is_replay)
    remaining = iter(stored)
    outcomes = [item if isinstance(item, Failed) else next(remaining) for item in batch]
    dead_letters.save_dead_letters([outcome for outcome in outcomes if isinstance(outcome, Failed)])
    return outcomes


def store_events(events: list[Event], *, is_replay: bool) -> list[Outcome]:
    """Claim `events`, enqueue their notifications and record their receipts."""
    with start_child_spans("claim receipts"):
        claimed_keys = receipts.claim_keys({event.key for event in events})
    if not claimed_keys:
        return list(map(Duplicate, events))

    now = get_database_time()
    requests = [
        build_request(event, now, is_replay=is_replay)
        for event in events
        if event.key in claimed_keys
    ]
    results = iter(enqueue_notifications(requests))
    outcomes: list[Outcome] = []
    for event in events:
        result = next(results) if event.key in claimed_keys else None
        if result is None or result.is_duplicate:
            outcomes.append(Duplicate(event))
        elif result.error:
            outcomes.append(build_failure(event.record, result.error, event))
        else:
            result.skipped += get_actor_skips(event)
            outcomes.append(Processed(event, result))

    processed = [outcome for outcome in outcomes if isinstance(outcome, Processed)]
    receipts.release_keys(claimed_keys.difference(outcome.event.key for outcome in processed))
    receipts.insert_receipts(processed, now)
    return outcomes


def build_request(event: Event, now: datetime, *, is_replay: bool) -> NotificationRequest:
    """Return the request for `event`. A replay counts the notifications' lifetime from `now`."""
    aggregate = event.topic.aggregate
    targets = []
    for group in event.groups:
        payload = {f"{aggregate.lower()}_id": str(event.aggregate_id), **event.variables}
        if event.deal_id:
            payload["deal_id"] = str(event.deal_id)
        if group.role:
            payload["role"] = group.role
        contact_names = {}
        for prefix, user_id in (("actor", event.actor_id), ("member", group.successor_id)):
            if user_id:
                payload[f"{prefix}_id"] = str(user_id)
                contact_names[f"{prefix}_name"] = user_id
        recipient_ids = group.user_ids
        if event.actor_id and not group.include_actor:
            recipient_ids = [user_id for user_id in recipient_ids if user_id != event.actor_id]
        targets.append(NotificationTarget(group.kind, recipient_ids, payload, contact_names))
    return NotificationRequest(
        message_id=event.metadata.message_id,
        topic=event.record.topic,
        targets=targets,
        occurred_at=event.metadata.occurred_at or now,
        deep_link=build_deep_link(event),
        correlation_id=event.metadata.correlation_id,
        traceparent=event.metadata.traceparent,
        expires_at=now + settings.NOTIFICATION_LIFETIME if is_replay else None,
    )


def build_deep_link(event: Event) -> str:
    """Return the CRM_LINKS URL for `event`, or "" if there is none or it needs an unknown deal."""
    pattern = settings.CRM_LINKS.get(event.topic.aggregate, "")
    deal_id = event.aggregate_id if event.topic.aggregate == "Deal" else event.deal_id
    if deal_id is None and "{deal_id}" in pattern:
        return ""
    return pattern.format(id=event.aggregate_id, deal_id=deal_id, tenant_id=event.tenant_id)


def get_actor_skips(event: Event) -> list[SkippedDelivery]:
    """Return a skip for each kind that the actor of `event` does not get for their own action."""
    return [
        SkippedDelivery(event.actor_id, group.kind, ALL_CHANNELS, SkipReason.OWN_ACTION)
        for group in event.groups
        if event.actor_id and not group.include_actor and event.actor_id in group.user_ids
    ]


def _count_recipients(item: DecodeResult) -> int:
    return sum(len(group.user_ids) for group in item.groups) if isinstance(item, Event) else 1
