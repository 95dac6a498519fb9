"""Wraps kafka-python's consumer. Every call has a timeout, and any may raise KafkaError."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from django.conf import settings
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError

from crm_ingest.sources.kafka._compat import enable_corrupt_batch_recovery
from crm_ingest.sources.record import Record, parse_kafka_timestamp
from crm_ingest.topics import get_topic_names
from outbound.clients.kafka import get_client_options

POLL_TIMEOUT_MS = 500
POSITION_TIMEOUT_MS = 100
REQUEST_TIMEOUT_MS = 5000

type Partition = tuple[str, int]


class AssignmentListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Tracks rebalances. It runs on the client's I/O thread, so must not commit or use the ORM."""

    is_assigned = False

    def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        self.is_assigned = False

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        self.is_assigned = True


class KafkaSource:
    """A connection that reads the CRM topics and commits offsets only on request."""

    def __init__(self, *, join_group: bool) -> None:
        """Connect to the brokers.

        Without `join_group`, read every partition from the group's offsets and cause no rebalance.
        """
        session_timeout_ms = settings.CRM_SESSION_TIMEOUT_SECONDS * 1000
        self._client = KafkaConsumer(
            **get_client_options(),
            group_id=settings.CRM_CONSUMER_GROUP,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            # The default would assign the first partition of every topic to the same consumer.
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=session_timeout_ms,
            heartbeat_interval_ms=min(session_timeout_ms // 4, 1000),
            # The maximum delay before a newly created topic is discovered.
            metadata_max_age_ms=5000,
            bootstrap_timeout_ms=REQUEST_TIMEOUT_MS,
            max_poll_records=1000,
            # These bound memory. A larger record is still returned, as the first of a fetch.
            fetch_max_bytes=4 * 1024 * 1024,
            max_partition_fetch_bytes=512 * 1024,
            metrics_enabled=False,
        )
        enable_corrupt_batch_recovery(self._client)
        self._listener = AssignmentListener()
        self._initial_end_offsets: dict[Partition, int] = {}
        if join_group:
            self._client.subscribe(get_topic_names(), listener=self._listener)
        else:
            self._client.assign(list_partitions(self._client))
            self._listener.is_assigned = True

    @property
    def is_assigned(self) -> bool:
        """False until the first assignment, and during a rebalance."""
        return self._listener.is_assigned

    @property
    def partitions(self) -> set[Partition]:
        return set(self._client.assignment())

    def poll(self, *, paused: bool = False) -> list[Record]:
        """Return the next records, waiting up to POLL_TIMEOUT_MS.

        With `paused`, only keep the group membership alive. That can still return records, from
        a partition that a rebalance has just assigned.
        """
        if paused:
            self._client.pause(*self.partitions)
        else:
            self._client.resume(*self._client.paused())
        return [
            Record(
                record.topic,
                record.value,
                record.key,
                record.headers,
                parse_kafka_timestamp(record.timestamp),
                record.partition,
                record.offset,
            )
            for records in self._client.poll(POLL_TIMEOUT_MS).values()
            for record in records
        ]

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Commit `offsets` for the partitions that are still assigned.

        The new owner of any other partition rereads its records and skips them as duplicates.
        """
        commits = {
            TopicPartition(*partition): OffsetAndMetadata(offsets[partition], "", -1)
            for partition in self.partitions & offsets.keys()
        }
        self._client.commit(commits, timeout_ms=REQUEST_TIMEOUT_MS)

    def get_partition_lag(self) -> dict[Partition, int]:
        """Return the number of unread records in each assigned partition.

        This queries the broker, so it also detects an outage, during which `poll` is just empty.
        """
        if not (partitions := list(self.partitions)):
            return {}
        end_offsets = self._client.end_offsets(partitions, timeout_ms=REQUEST_TIMEOUT_MS)
        return {
            partition: max(end_offset - self._get_position(partition), 0)
            for partition, end_offset in end_offsets.items()
        }

    def has_caught_up(self) -> bool:
        """Return whether each partition has been read up to its end offset as of the first call.

        The current end offset of a busy partition might never be reached.
        """
        partitions = self.partitions
        if new_partitions := list(partitions - self._initial_end_offsets.keys()):
            self._initial_end_offsets |= self._client.end_offsets(
                new_partitions, timeout_ms=REQUEST_TIMEOUT_MS
            )
        return all(
            self._get_position(partition) >= self._initial_end_offsets[partition]
            for partition in partitions
        )

    def close(self) -> None:
        """Leave the group without committing. Does not raise KafkaError."""
        with suppress(KafkaError):
            self._client.close(autocommit=False, timeout_ms=REQUEST_TIMEOUT_MS)

    def _get_position(self, partition: Partition) -> int:
        return self._client.position(partition, POSITION_TIMEOUT_MS) or 0


def list_partitions(client: KafkaConsumer) -> list[TopicPartition]:
    """Return every partition of the subscribed topics that exist and are visible to `client`."""
    return [
        TopicPartition(topic, number)
        for topic in client.topics() & set(get_topic_names())
        for number in client.partitions_for_topic(topic)
    ]
