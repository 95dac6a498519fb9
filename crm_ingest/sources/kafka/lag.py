"""Consumer lag: how long the oldest record that is not yet stored has waited."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.db.models import DurationField, ExpressionWrapper, F
from django.db.models.functions import Now

from crm_ingest.sources.record import Record
from outbound.models import HEARTBEAT_TIMEOUT, Heartbeat
from outbound.telemetry.heartbeat import INTERVAL_SECONDS


class LagTracker:
    """Keeps a watermark for each partition: the time up to which its records are stored."""

    def __init__(self, now: datetime) -> None:
        self._watermarks: dict[tuple[str, int | None], datetime] = {}
        # Partitions with a backlog whose watermark is only the time when they were first measured.
        self._estimated_partitions: set[tuple[str, int | None]] = set()
        self._measured_at = now
        self._lag_seconds = 0.0

    def mark_stored(self, records: Iterable[Record]) -> None:
        """Move the watermark of each partition in `records` to its last record's timestamp."""
        watermarks = {
            (record.topic, record.partition): record.timestamp
            for record in records
            if record.timestamp
        }
        self._watermarks |= watermarks
        self._estimated_partitions -= watermarks.keys()

    def measure_lag(self, unread_counts: Mapping[tuple[str, int], int], now: datetime) -> float:
        """Return the greatest lag, in seconds, of the partitions in `unread_counts`.

        A partition with no unread records has no lag, however old its last record is.
        """
        measured_partitions = self._watermarks.keys() - self._estimated_partitions
        self._estimated_partitions = {
            partition
            for partition, count in unread_counts.items()
            if count and partition not in measured_partitions
        }
        self._watermarks = {
            partition: self._watermarks.get(partition, now) if count else now
            for partition, count in unread_counts.items()
        }
        self._measured_at = now
        self._lag_seconds = (now - min([now, *self._watermarks.values()])).total_seconds()
        return self._lag_seconds

    def get_measured_partitions(self) -> list[str]:
        """Return the names of the partitions whose lag is known.

        That of a newly assigned partition is unknown until it is idle or a record is stored.
        """
        partitions = self._watermarks.keys() - self._estimated_partitions
        return sorted(f"{topic}[{number}]" for topic, number in partitions)

    def estimate_max_lag(self, now: datetime) -> float:
        """Return the last measured lag plus the time since, for when Kafka cannot be queried."""
        return self._lag_seconds + (now - self._measured_at).total_seconds()


def get_consumer_lag_seconds() -> float | None:
    """Return the greatest lag among the consumers, or None if none has a heartbeat.

    A stalled consumer reports nothing, so the time that its heartbeat is overdue counts as lag,
    until more recent heartbeats cover all its partitions.
    """
    heartbeats = (
        Heartbeat.objects.filter(process=Heartbeat.Process.CONSUMER)
        .annotate(age=ExpressionWrapper(Now() - F("seen_at"), DurationField()))
        .order_by("-seen_at")
        .values_list("age", "detail")
    )
    lags: list[float] = []
    covered_partitions: set[str] = set()
    for index, (age, detail) in enumerate(heartbeats):
        partitions = set(detail.get("covers", ()))
        if index == 0 or age < HEARTBEAT_TIMEOUT or partitions - covered_partitions:
            overdue_seconds = max(age.total_seconds() - 2 * INTERVAL_SECONDS, 0)
            lags.append(detail.get("lag_seconds", 0) + overdue_seconds)
        covered_partitions |= partitions
    return max(lags, default=None)


def is_failover_in_progress(within: timedelta) -> bool:
    """Return whether a heartbeat newer than `within` lacks the lag of one of its partitions."""
    heartbeats = Heartbeat.objects.filter(
        process=Heartbeat.Process.CONSUMER, seen_at__gt=Now() - within
    )
    return any(
        detail.get("state") != "reading" or len(detail["covers"]) < detail["partitions"]
        for detail in heartbeats.values_list("detail", flat=True)
    )
