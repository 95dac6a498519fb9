"""`consume_crm --dry-run`: runs the pipeline, rolls it back and prints each record's outcome."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from django.db import transaction

from config.common.reasons import format_reason_in_english
from crm_ingest.models import EventKey
from crm_ingest.outcomes import ContactApplied, Duplicate, Failed, Outcome, Processed
from crm_ingest.pipeline import process_records
from crm_ingest.sources.record import Record
from notifications.services import EnqueueResult


class DryRun:
    """A replacement for `pipeline.ingest_records` that stores nothing and prints with `write`."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        # Replaces the idempotency keys of earlier batches, which were rolled back.
        self._processed_keys: set[EventKey] = set()

    def ingest_records(self, records: Sequence[Record]) -> Iterator[Outcome]:
        """Print and yield the outcome that each of `records` would have."""
        with transaction.atomic():
            outcomes = list(process_records(records))
            transaction.set_rollback(True)
        # Print after the rollback: if a pager blocked the output, the locks would block consumers.
        for outcome in outcomes:
            if isinstance(outcome, Processed):
                if outcome.event.key in self._processed_keys:
                    outcome = Duplicate(outcome.event)
                self._processed_keys.add(outcome.event.key)
            self._write("\n".join(map(replace_unprintable_characters, format_outcome(outcome))))
            yield outcome


def format_outcome(outcome: Outcome) -> Iterator[str]:
    """Yield the output lines for `outcome`."""
    match outcome:
        case Processed(event, result):
            yield f"{event.record.location}: {outcome.name} {event.key}"
            yield from map(format_warning, event.warnings)
            yield from format_recipients(result)
        case Duplicate(event):
            yield f"{event.record.location}: {outcome.name} {event.key}"
        case ContactApplied(change):
            yield f"{change.record.location}: {outcome.name} {change.update.user_id}"
            yield from map(format_warning, change.warnings)
        case Failed():
            reason = format_reason_in_english(outcome.reason)
            yield f"{outcome.record.location}: {outcome.name} {outcome.code}: {reason}"


def format_warning(warning: str) -> str:
    return f"  warning: {format_reason_in_english(warning)}"


def format_recipients(result: EnqueueResult) -> Iterator[str]:
    """Yield the channels, the text and the skipped channels of each recipient in `result`."""
    enqueued, skipped = defaultdict(list), defaultdict(list)
    for notification in result.notifications:
        enqueued[notification.recipient_id, notification.kind].append(notification)
    for user_id, kind, channel, reason in result.skipped:
        skipped[user_id, kind].append(f"{channel or 'any channel'} ({reason.value})")
    for user_id, kind in enqueued | skipped:
        notifications = enqueued[user_id, kind]
        channels = ", ".join(notification.channel for notification in notifications)
        yield f"  {kind} to {user_id}: {channels or 'nothing'}"
        if notifications:
            first = notifications[0]
            yield f"    {first.title} | {first.body} {first.deep_link}".rstrip()
        if skipped_channels := skipped[user_id, kind]:
            yield f"    not on {', '.join(skipped_channels)}"


def replace_unprintable_characters(text: str) -> str:
    """Return `text` with spaces for them, so that a record cannot send terminal escape codes."""
    return "".join(character if character.isprintable() else " " for character in text)
