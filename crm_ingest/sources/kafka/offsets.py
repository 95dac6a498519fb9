"""Rewinds the consumer group to the checkpoints of a restored database, and reads from there."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from django.conf import settings
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from crm_ingest.models import Checkpoint
from crm_ingest.pipeline import ingest_records
from crm_ingest.sources.kafka.client import REQUEST_TIMEOUT_MS, list_partitions
from crm_ingest.sources.kafka.consumer import Consumer
from crm_ingest.sources.record import Record
from crm_ingest.topics import get_topic_names
from outbound.clients.kafka import get_client_options


class RewindResult(NamedTuple):
    """The effect of `rewind_consumer_group`."""

    unread_count: int
    """The number of records after the new offsets."""
    lost_count: int
    """The number of records that the database never stored and Kafka has deleted."""
    missing_topics: list[str]
    """Topics with a checkpoint that are now missing, not authorized or recreated."""


def rewind_consumer_group() -> RewindResult:
    """Commit each partition's checkpoint, or else its first offset, as the group's offset.

    Raises KafkaError if Kafka is unavailable or the group has an active member.
    """
    checkpoints = {
        TopicPartition(checkpoint.topic, checkpoint.partition): checkpoint.offset
        for checkpoint in Checkpoint.objects.filter(topic__in=get_topic_names())
    }
    client = KafkaConsumer(
        **get_client_options(),
        group_id=settings.CRM_CONSUMER_GROUP,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        bootstrap_timeout_ms=REQUEST_TIMEOUT_MS,
    )
    with closing(client):
        partitions = list_partitions(client)
        client.assign(partitions)
        first_offsets = client.beginning_offsets(partitions, timeout_ms=REQUEST_TIMEOUT_MS)
        end_offsets = client.end_offsets(partitions, timeout_ms=REQUEST_TIMEOUT_MS)
        # A checkpoint past the end offset means that the topic was recreated.
        valid_checkpoints = {
            partition: offset
            for partition, offset in checkpoints.items()
            if offset <= end_offsets.get(partition, -1)
        }
        new_offsets = {
            partition: max(offset, valid_checkpoints.get(partition, 0))
            for partition, offset in first_offsets.items()
        }
        commits = {
            partition: OffsetAndMetadata(offset, "", -1)
            for partition, offset in new_offsets.items()
        }
        client.commit(commits, timeout_ms=REQUEST_TIMEOUT_MS)
    missing_partitions = checkpoints.keys() - valid_checkpoints.keys()
    return RewindResult(
        unread_count=sum(
            end_offsets[partition] - offset for partition, offset in new_offsets.items()
        ),
        lost_count=sum(
            new_offsets[partition] - offset for partition, offset in valid_checkpoints.items()
        ),
        missing_topics=sorted({partition.topic for partition in missing_partitions}),
    )


def consume_until_idle() -> None:
    """Ingest records until the consumer has caught up.

    Unlike `consume_crm --until-idle`, this does not treat Ctrl-C as a successful early exit.
    """

    def store_records(records: Sequence[Record]) -> None:
        list(ingest_records(records))

    Consumer(store_records, until_idle=True, dry_run=False).run()
