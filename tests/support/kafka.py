import shutil
from contextlib import ExitStack, closing, contextmanager
from itertools import count

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from ops.demo.servers.kafka import KafkaServer
from tests.support.availability import skip_if_unavailable
from tests.support.waiting import wait_until


@contextmanager
def _run_temporary_broker(directory, **options):
    with skip_if_unavailable():
        broker = KafkaServer(directory, **options)
    broker.start()
    yield broker
    broker.stop(immediate=True)
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory):
    with _run_temporary_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def kafka(kafka_server, settings):
    kafka_server.start()
    settings.KAFKA_BOOTSTRAP_SERVERS = [kafka_server.bootstrap_servers]
    return kafka_server


@pytest.fixture
def start_kafka(tmp_path_factory, settings):
    def start_broker(**options):
        directory = tmp_path_factory.mktemp("kafka")
        broker = brokers.enter_context(_run_temporary_broker(directory, **options))
        settings.KAFKA_BOOTSTRAP_SERVERS = [broker.bootstrap_servers]
        return broker

    with ExitStack() as brokers:
        yield start_broker


@pytest.fixture(scope="session")
def make_unique_name():
    numbers = count(1)
    return lambda prefix: f"{prefix}-{next(numbers)}"


@pytest.fixture
def create_topic(kafka, make_unique_name):
    def create_unique_topic(prefix="topic", partitions=1):
        name = make_unique_name(prefix)
        kafka.create_topics(name, partitions=partitions)
        return name

    return create_unique_topic


def produce_records(broker, topic, *values, key=None, headers=None, partition=None, **options):
    """Send `values`, which are bytes, to `topic` and wait for every acknowledgement."""
    with closing(KafkaProducer(bootstrap_servers=broker.bootstrap_servers, **options)) as producer:
        futures = [
            producer.send(topic, value, key=key, headers=headers, partition=partition)
            for value in values
        ]
        for future in futures:
            future.get(timeout=30)


def read_records(broker, topic):
    """Return all records in `topic`, up to its current end offsets."""
    records = []
    with closing(KafkaConsumer(bootstrap_servers=broker.bootstrap_servers)) as consumer:
        partitions = _get_partitions(consumer, topic)
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        end_offsets = consumer.end_offsets(partitions)

        def poll_to_end():
            for batch in consumer.poll(timeout_ms=50, max_records=10_000).values():
                records.extend(batch)
            return all(
                consumer.position(partition) >= end for partition, end in end_offsets.items()
            )

        wait_until(poll_to_end)
    return records


def get_committed_offset(broker, group, topic):
    """Return the sum of the offsets that `group` has committed in `topic`."""
    consumer = KafkaConsumer(
        bootstrap_servers=broker.bootstrap_servers, group_id=group, enable_auto_commit=False
    )
    with closing(consumer):
        return sum(
            consumer.committed(partition) or 0 for partition in _get_partitions(consumer, topic)
        )


def _get_partitions(consumer, topic):
    return [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
