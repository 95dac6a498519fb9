"""Idempotency keys and receipts. An event is processed by the transaction that inserts its key."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import orjson

from config.common.db import copy_rows, execute_prepared, format_uuid_array
from crm_ingest.models import EventKey, Receipt
from crm_ingest.outcomes import Processed

# Keys are inserted in order, so that consumers with the same events block and do not deadlock.
_CLAIM_KEYS = """
INSERT INTO crm_ingest_receiptkey (message_id, event_type)
SELECT * FROM unnest(%s::uuid[], %s::text[]) ORDER BY 1, 2
ON CONFLICT DO NOTHING
RETURNING message_id, event_type
"""

_RELEASE_KEYS = """
DELETE FROM crm_ingest_receiptkey
WHERE (message_id, event_type) IN (SELECT * FROM unnest(%s::uuid[], %s::text[]))
RETURNING message_id, event_type
"""

_RECEIPT_COLUMNS = (
    *("message_id", "event_type", "outcome", "aggregate_id", "deal_id", "number"),
    *("user_ids", "omissions", "warnings", "correlation_id", "occurred_at"),
)


def claim_keys(keys: Collection[EventKey]) -> set[EventKey]:
    """Insert `keys`, and return those that were new. The caller must process their events."""
    return _execute_for_keys(_CLAIM_KEYS, keys)


def release_keys(keys: Collection[EventKey]) -> None:
    """Delete the claimed `keys` of failed events, so that a replay can claim them."""
    _execute_for_keys(_RELEASE_KEYS, keys)


def insert_receipts(outcomes: Iterable[Processed], now: datetime) -> None:
    """Insert a receipt for each of `outcomes` with COPY. `now` is the default event time."""
    copy_rows(Receipt, _RECEIPT_COLUMNS, (_build_row(outcome, now) for outcome in outcomes))


def _execute_for_keys(statement: str, keys: Collection[EventKey]) -> set[EventKey]:
    if not keys:
        return set()
    message_ids, event_types = zip(*keys, strict=True)
    rows = execute_prepared(statement, format_uuid_array(message_ids), list(event_types))
    return set(map(EventKey._make, rows))


def _build_row(outcome: Processed, now: datetime) -> tuple[Any, ...]:
    """Return the values of `_RECEIPT_COLUMNS` for `outcome`."""
    event = outcome.event
    indexes = {user_id.int: index for index, user_id in enumerate(event.user_ids)}
    omissions = defaultdict(list)
    for user_id, kind, channel, reason in outcome.result.skipped:
        omissions[" ".join((kind, channel, reason))].append(indexes[user_id.int])
    return (
        *event.key,
        outcome.name,
        event.aggregate_id,
        event.deal_id,
        event.variables.get("number", ""),
        event.user_ids,
        orjson.dumps(omissions).decode(),
        "\n".join(event.warnings),
        event.metadata.correlation_id,
        event.metadata.occurred_at or now,
    )
