"""Counters that all processes share, stored in PostgreSQL in hourly buckets.

A process counts in memory and flushes with its heartbeat. So one endpoint reports for all
processes, short-lived commands are counted, and a restart does not reset a counter.
"""

import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from django.db import Error, connection, transaction

type Labels = tuple[str, ...]

# Sorted, so that two processes lock the same rows in the same order.
_UPSERT_BUCKETS = """
INSERT INTO outbound_tally AS bucket (hour, name, labels, value)
SELECT date_trunc('hour', now()), name, string_to_array(labels, ' '), value
FROM unnest(%s::text[], %s::text[], %s::bigint[]) AS new (name, labels, value) ORDER BY 2, 3
ON CONFLICT (hour, name, labels) DO UPDATE SET value = bucket.value + excluded.value
"""
_COMPACT_BUCKETS = """
WITH old AS (
    DELETE FROM outbound_tally WHERE hour > 'epoch' AND hour < now() - interval '2 days'
    RETURNING name, labels, value
)
INSERT INTO outbound_tally AS bucket (hour, name, labels, value)
SELECT 'epoch', name, labels, sum(value) FROM old GROUP BY name, labels
ON CONFLICT (hour, name, labels) DO UPDATE SET value = bucket.value + excluded.value
"""

_pending_counts: Counter[tuple[str, Labels]] = Counter()
_lock = threading.Lock()


@dataclass(frozen=True)
class CounterMetric:
    """A counter with the label names `labels`. Label values must not contain spaces."""

    name: str
    description: str
    labels: Labels = ()

    def increment(self, label_values: Iterable[Labels]) -> None:
        """Add 1 for each tuple in `label_values`."""
        self.add(Counter(label_values))

    def increment_on_commit(self, label_values: Iterable[Labels]) -> None:
        """Like `increment`, but only if the current transaction commits."""
        transaction.on_commit(partial(self.add, Counter(label_values)))

    def add(self, amounts: Mapping[Labels, int]) -> None:
        with _lock:
            _pending_counts.update(
                {(self.name, labels): amount for labels, amount in amounts.items()}
            )


@dataclass(frozen=True, kw_only=True)
class HistogramMetric(CounterMetric):
    """A histogram with the inclusive upper `bounds`: a counter for each bucket, and a sum."""

    bounds: tuple[int, ...]

    @property
    def buckets(self) -> list[str]:
        return [*map(str, self.bounds), "+Inf"]

    def observe(self, value: int) -> None:
        self.add({(self.buckets[bisect_left(self.bounds, value)],): 1, ("sum",): value})


def flush_counters() -> None:
    """Write this process's pending counts to the database. Call it outside a transaction.

    If the write fails, the counts remain pending for the next call.
    """
    with _lock:
        counts = _pending_counts.copy()
        _pending_counts.clear()
    if not counts:
        return
    rows = [(name, " ".join(labels), amount) for (name, labels), amount in counts.items()]
    try:
        with connection.cursor() as cursor:
            cursor.execute(_UPSERT_BUCKETS, [list(column) for column in zip(*rows, strict=True)])
    except Error:
        with _lock:
            _pending_counts.update(counts)


def compact_old_buckets() -> None:
    """Merge the buckets older than two days into one row per series, dated at the epoch.

    The charts need hourly values only for the last day.
    """
    with connection.cursor() as cursor:
        cursor.execute(_COMPACT_BUCKETS)
