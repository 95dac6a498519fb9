"""The consumer loop: poll, store the records, and only then commit their offsets.

An outage of Kafka or of the database delays a step but never skips it.
"""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog
from django import db
from django.utils import timezone
from kafka import errors

from config.common.db import is_connection_error
from crm_ingest.models import Checkpoint
from crm_ingest.sources.kafka._compat import ConnectionErrorCollector
from crm_ingest.sources.kafka.client import KafkaSource, Partition
from crm_ingest.sources.kafka.lag import LagTracker
from crm_ingest.sources.record import Record
from outbound.backoff import RECONNECT_BACKOFF
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat

log = structlog.get_logger(__name__)

# At a low, steady rate, a commit after every small batch would delay the next records.
MIN_COMMIT_INTERVAL_SECONDS = 0.25

REBALANCE_ERRORS = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


class Consumer:
    """Passes batches of records to `store`, which must make them durable before it returns.

    With `until_idle`, it stops when it has caught up. With `dry_run`, it does not join the group,
    commit offsets or write heartbeats.
    """

    def __init__(
        self, store: Callable[[Sequence[Record]], None], *, until_idle: bool, dry_run: bool
    ) -> None:
        self._store = store
        self._until_idle = until_idle
        self._dry_run = dry_run
        self._is_stopping = False
        self._source: KafkaSource | None = None
        # The client's position is already past these, so they are kept until they are stored.
        self._pending_records: list[Record] = []
        self._uncommitted_offsets: dict[Partition, int] = {}
        self._unsaved_checkpoints: dict[Partition, int] = {}
        self._logged_partitions: set[Partition] | None = None
        self._lag_tracker = LagTracker(timezone.now())
        self._next_heartbeat_at = self._next_commit_at = 0.0
        self._kafka_retry = RetryState("kafka-away", "kafka-back")
        self._database_retry = RetryState("database-away", "database-back")
        self._connection_errors = ConnectionErrorCollector()

    def run(self) -> None:
        """Consume until `stop` is called."""
        # Report readiness even if a server is unavailable: the loop waits for it.
        notify_systemd("READY=1")
        try:
            while not self._is_stopping:
                notify_systemd("WATCHDOG=1")
                self.run_once()
                self.update_heartbeat()
        finally:
            notify_systemd("STOPPING=1")
            self.close()

    def stop(self) -> None:
        """Make `run` finish the current batch and leave the group. Safe in a signal handler."""
        self._is_stopping = True

    def run_once(self) -> None:
        """Poll, store and commit once. After a Kafka error, wait for the backoff delay instead."""
        if not self._kafka_retry.is_due:
            time.sleep(0.1)
            return
        try:
            source = self._source = self._source or KafkaSource(join_group=not self._dry_run)
            self._pending_records += source.poll(paused=bool(self._pending_records))
            if source.is_assigned and source.partitions != self._logged_partitions:
                self._logged_partitions = source.partitions
                names = sorted(f"{topic}[{number}]" for topic, number in self._logged_partitions)
                log.info("assigned", partitions=names)
                self._next_heartbeat_at = 0
            if self._pending_records and self._database_retry.is_due:
                self.store_pending_records()
            if time.monotonic() >= self._next_commit_at:
                self.commit_offsets(source)
            if self._kafka_retry.is_unavailable:
                source.get_partition_lag()  # Raises if the outage continues.
                self._kafka_retry.reset()
            has_pending_work = self._pending_records or self._uncommitted_offsets
            if (
                self._until_idle
                and not has_pending_work
                and source.is_assigned
                and source.has_caught_up()
            ):
                self.stop()
        except errors.KafkaError as error:
            self._record_kafka_failure(error)

    def store_pending_records(self) -> None:
        """Store the polled records. After a database error, keep them for the next attempt."""
        try:
            self._store(self._pending_records)
        except db.Error as error:
            db.connection.close()
            # The message of any other error may quote a row.
            is_safe_to_log = is_connection_error(error) or isinstance(error, db.ProgrammingError)
            message = str(error).partition("\n")[0] if is_safe_to_log else ""
            self._database_retry.record_failure(error, message)
            return
        self._database_retry.reset()
        self._lag_tracker.mark_stored(self._pending_records)
        if not self._dry_run:
            next_offsets = {
                (record.topic, record.partition): record.offset + 1
                for record in self._pending_records
                if record.partition is not None and record.offset is not None
            }
            self._uncommitted_offsets |= next_offsets
            self._unsaved_checkpoints |= next_offsets
        self._pending_records = []

    def commit_offsets(self, source: KafkaSource) -> None:
        """Commit the offsets of the stored records, unless a rebalance is in progress."""
        if self._uncommitted_offsets and source.is_assigned:
            # The next poll rejoins the group, and the partitions still assigned are committed then.
            with suppress(*REBALANCE_ERRORS):
                source.commit(self._uncommitted_offsets)
                self._uncommitted_offsets = {}
                self._next_commit_at = time.monotonic() + MIN_COMMIT_INTERVAL_SECONDS

    def update_heartbeat(self) -> None:
        """Save the heartbeat and the checkpoints, if they are due and the database is available."""
        is_due = time.monotonic() >= self._next_heartbeat_at
        if self._dry_run or self._database_retry.is_unavailable or not is_due:
            return
        self._next_heartbeat_at = time.monotonic() + heartbeat.INTERVAL_SECONDS
        detail = self.build_heartbeat_detail()
        try:
            heartbeat.update_heartbeat(Heartbeat.Process.CONSUMER, detail=detail)
            self.save_checkpoints()
        except db.Error:
            db.connection.close()

    def build_heartbeat_detail(self) -> dict[str, object]:
        """Return the state and the lag. If Kafka cannot be queried, the lag is an upper bound."""
        partition_lag = None
        if self._source and self._source.is_assigned and not self._kafka_retry.is_unavailable:
            try:
                partition_lag = self._source.get_partition_lag()
            except errors.KafkaError as error:
                self._record_kafka_failure(error)
        if partition_lag is None:
            state = "kafka-away" if self._kafka_retry.is_unavailable else "joining"
            lag_seconds = self._lag_tracker.estimate_max_lag(timezone.now())
        else:
            state = "reading"
            lag_seconds = self._lag_tracker.measure_lag(partition_lag, timezone.now())
        return {
            "state": state,
            "lag_seconds": round(lag_seconds, 1),
            "lag_records": None if partition_lag is None else sum(partition_lag.values()),
            "partitions": len(partition_lag or ()),
            "covers": self._lag_tracker.get_measured_partitions(),
        }

    def save_checkpoints(self) -> None:
        """Upsert a `Checkpoint` for each partition that has advanced since the last call."""
        Checkpoint.objects.bulk_create(
            [
                Checkpoint(topic=topic, partition=number, offset=offset)
                for (topic, number), offset in sorted(self._unsaved_checkpoints.items())
            ],
            update_conflicts=True,
            unique_fields=["topic", "partition"],
            update_fields=["offset"],
        )
        self._unsaved_checkpoints = {}

    def close(self) -> None:
        """Commit, leave the group, save checkpoints and delete the heartbeat, where possible."""
        if self._source:
            if not self._kafka_retry.is_unavailable:
                with suppress(errors.KafkaError):
                    self.commit_offsets(self._source)
            self._source.close()
        if not self._dry_run:
            with suppress(db.Error):
                self.save_checkpoints()
                heartbeat.delete_heartbeat(Heartbeat.Process.CONSUMER)

    def _record_kafka_failure(self, error: Exception) -> None:
        self._kafka_retry.record_failure(error, *self._connection_errors.pop_messages(), str(error))


class RetryState:
    """The backoff for one server. Logs `failure_event` and `recovery_event`."""

    def __init__(self, failure_event: str, recovery_event: str) -> None:
        self._failure_event = failure_event
        self._recovery_event = recovery_event
        self._failure_count = 0
        self._retry_at = 0.0

    @property
    def is_unavailable(self) -> bool:
        """Whether the last attempt failed."""
        return self._failure_count > 0

    @property
    def is_due(self) -> bool:
        """Whether the backoff delay, if any, has passed."""
        return time.monotonic() >= self._retry_at

    def record_failure(self, error: Exception, *causes: str) -> None:
        """Log the type of `error` with `causes`, and schedule the next attempt."""
        self._failure_count += 1
        delay = RECONNECT_BACKOFF.get_delay(self._failure_count)
        self._retry_at = time.monotonic() + delay
        log.warning(
            self._failure_event,
            error=type(error.__cause__ or error).__name__,
            cause="; ".join(dict.fromkeys(causes)),
            retry_in_seconds=round(delay, 1),
        )

    def reset(self) -> None:
        """Clear the backoff after a success, and log the recovery if there was an outage."""
        if self.is_unavailable:
            log.info(self._recovery_event, failures=self._failure_count)
        self._failure_count, self._retry_at = 0, 0.0


def notify_systemd(state: str) -> None:
    """Send `state` as sd_notify(3) does. Does nothing outside a unit with Type=notify."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
