from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from crm_ingest.sources.kafka.lag import LagTracker, get_consumer_lag_seconds
from crm_ingest.sources.record import Record
from outbound.models import Heartbeat

PARTITION_0, PARTITION_1 = ("topic", 0), ("topic", 1)


def get_time(seconds):
    return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def build_record(partition, seconds):
    return Record(partition[0], b"", partition=partition[1], timestamp=get_time(seconds))


def test_lag_is_maximum_over_partitions():
    tracker = LagTracker(get_time(1000))
    tracker.mark_stored([build_record(PARTITION_0, 100), build_record(PARTITION_1, 990)])
    assert tracker.measure_lag({PARTITION_0: 5, PARTITION_1: 5}, get_time(1000)) == 900


def test_idle_partition_has_no_lag():
    tracker = LagTracker(get_time(0))
    tracker.mark_stored([build_record(PARTITION_0, 0)])
    assert tracker.measure_lag({PARTITION_0: 0}, get_time(7200)) == 0
    assert tracker.measure_lag({PARTITION_0: 1}, get_time(7215)) == 15


def test_lag_grows_without_progress():
    tracker = LagTracker(get_time(0))
    assert [tracker.measure_lag({PARTITION_0: 1}, get_time(seconds)) for seconds in (0, 400)] == [
        0,
        400,
    ]
    assert tracker.estimate_max_lag(get_time(500)) == 500


def test_new_partition_is_initially_unmeasured():
    tracker = LagTracker(get_time(0))
    for seconds in (0, 15):
        tracker.measure_lag({PARTITION_0: 0, PARTITION_1: 5}, get_time(seconds))
        assert tracker.get_measured_partitions() == ["topic[0]"]
    tracker.mark_stored([build_record(PARTITION_1, 1)])
    tracker.measure_lag({PARTITION_0: 3, PARTITION_1: 4}, get_time(30))
    assert tracker.get_measured_partitions() == ["topic[0]", "topic[1]"]


def test_stalled_consumer_lags_until_failover(db):
    def create_heartbeat(instance, seconds_ago, lag, covers):
        Heartbeat.objects.create(
            process="consume_crm",
            instance=instance,
            seen_at=timezone.now() - timedelta(seconds=seconds_ago),
            detail={"lag_seconds": lag, "covers": covers},
        )

    assert get_consumer_lag_seconds() is None
    create_heartbeat("stalled", 3600, lag=1000, covers=["a"])
    create_heartbeat("healthy", 0, lag=1, covers=["b"])
    assert get_consumer_lag_seconds() == pytest.approx(4600, abs=60)
    create_heartbeat("successor", 0, lag=2, covers=["a"])
    assert get_consumer_lag_seconds() == 2
