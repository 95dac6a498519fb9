"""The logs, metrics and spans of the pipeline."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

import structlog
from django.db import transaction

from config.common.reasons import format_reason_in_english
from crm_ingest.decoding.contacts import ContactChange
from crm_ingest.decoding.decoder import Event, get_known_topics
from crm_ingest.metrics import ENQUEUE_DURATION, RECORDS, SKIPPED
from crm_ingest.outcomes import ContactApplied, DecodeResult, Duplicate, Failed, Outcome, Processed
from outbound.telemetry import tracing
from outbound.telemetry.counters import flush_counters

MAX_LOGGED_RECIPIENTS = 50

_get_reason = attrgetter("reason")


def report_outcomes(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Log and yield each of `outcomes`. After the last, update the metrics and log the totals."""
    # config.logging does not redact this logger's INFO lines, so they may hold only ids.
    log = structlog.get_logger("crm_ingest").bind()
    start_time = time.perf_counter()
    outcome_counts: Counter[str] = Counter()
    skip_reasons: list[str] = []
    for outcome in outcomes:
        outcome_counts[outcome.name] += 1
        skip_reasons += get_skip_reasons(outcome)
        fields = build_log_fields(outcome)
        if "code" in fields:
            log.error(outcome.name, **fields)
        elif "warnings" in fields:
            log.warning(outcome.name, **fields)
        else:
            log.info(outcome.name, **fields)
        yield outcome

    duration_ms = round((time.perf_counter() - start_time) * 1000)
    RECORDS.add({(name,): count for name, count in outcome_counts.items()})
    SKIPPED.add({(reason,): count for reason, count in Counter(skip_reasons).items()})
    ENQUEUE_DURATION.observe(duration_ms)
    # Heartbeats also flush the counters, but a file import or a replay has none.
    transaction.on_commit(flush_counters)
    log.info(
        "consumed",
        records=outcome_counts.total(),
        outcomes=dict(outcome_counts),
        duration_ms=duration_ms,
    )


def get_skip_reasons(outcome: Outcome) -> list[str]:
    """Return a SKIPPED label for each skipped delivery, and one if the whole event was skipped."""
    if isinstance(outcome, Processed):
        reasons = list(map(_get_reason, outcome.result.skipped))
        return reasons if outcome.result.notifications else [*reasons, "no_recipients"]
    return ["duplicate"] if isinstance(outcome, Duplicate) else []


def build_log_fields(outcome: Outcome) -> dict[str, Any]:
    """Return the fields of the log line for `outcome`. They contain no address or message text."""
    match outcome:
        case Processed(event, result):
            channels = [notification.channel for notification in result.notifications]
            fields = _build_event_fields(event)
            fields["channels"] = {name: channels.count(name) for name in dict.fromkeys(channels)}
            warnings = event.warnings
        case ContactApplied(change):
            fields = {"user_id": str(change.update.user_id)}
            warnings = change.warnings
        case Duplicate(event):
            return _build_event_fields(event)
        case Failed(record, metadata):
            topic, _ = get_known_topics().get(record.topic, (None, None))
            return {
                "message_id": metadata and str(metadata.message_id),
                "event_type": topic and topic.event_type,
                "correlation_id": metadata and metadata.correlation_id,
                **(_build_event_fields(outcome.event) if outcome.event else {}),
                "code": outcome.code,
                "cause": format_reason_in_english(outcome.cause),
                "record": record.location,
                **({"stack": outcome.stack} if outcome.stack else {}),
            }
    if warnings:
        fields["warnings"] = list(map(format_reason_in_english, warnings))
    return fields


def store_with_spans(
    store: Callable[[list[DecodeResult]], list[Outcome]], batch: list[DecodeResult]
) -> list[Outcome]:
    """Return `store(batch)`. If tracing is enabled, run it inside a span for each record."""
    if not tracing.is_tracing_enabled():
        return store(batch)
    batch_metadata = [None if isinstance(item, ContactChange) else item.metadata for item in batch]
    traceparents = (metadata.traceparent if metadata else "" for metadata in batch_metadata)
    with tracing.start_spans("receive", traceparents, "CONSUMER") as spans:
        with tracing.start_child_spans("process"):
            # Notifications store the event's traceparent, so their sends continue from this span.
            traced_batch = []
            for span, item in zip(spans, batch, strict=True):
                if isinstance(item, Event):
                    traceparent = tracing.format_traceparent(span)
                    item = replace(item, metadata=item.metadata._replace(traceparent=traceparent))
                traced_batch.append(item)
            outcomes = store(traced_batch)

        for span, item, metadata, outcome in zip(
            spans, batch, batch_metadata, outcomes, strict=True
        ):
            span.set_attribute("messaging.system", "kafka")
            span.set_attribute("messaging.destination.name", item.record.topic)
            span.set_attribute("vestnik.outcome", outcome.name)
            if metadata:
                span.set_attribute("messaging.message.id", str(metadata.message_id))
                span.set_attribute("messaging.message.conversation_id", metadata.correlation_id)
            if isinstance(outcome, Processed):
                span.set_attribute("vestnik.notifications", len(outcome.result.notifications))
            elif isinstance(outcome, Failed):
                tracing.set_span_error(span, outcome.code)
    return outcomes


def _build_event_fields(event: Event) -> dict[str, Any]:
    return {
        "message_id": str(event.metadata.message_id),
        "event_type": event.topic.event_type,
        "kinds": sorted({group.kind for group in event.groups}),
        "recipients": len(event.user_ids),
        "recipient_ids": list(map(str, event.user_ids[:MAX_LOGGED_RECIPIENTS])),
        "correlation_id": event.metadata.correlation_id,
    }
