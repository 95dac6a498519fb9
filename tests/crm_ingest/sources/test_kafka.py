"""Tests `consume_crm` against a real broker and database."""

import json
import re
import signal
import socket
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from cryptography.hazmat.primitives import serialization
from django.db import connection
from kafka import KafkaAdminClient, KafkaProducer

from crm_ingest import reasons
from crm_ingest.models import Checkpoint, DeadLetter, Receipt
from crm_ingest.sources.kafka.consumer import Consumer
from notifications.models import Notification
from ops.demo.servers.ports import find_free_port
from outbound.models import Heartbeat
from tests.support.crm_events import (
    build_members,
    build_record,
    get_notified_users,
    get_topic_name,
    make_user_id,
    run_command,
)
from tests.support.kafka import get_committed_offset, produce_records, read_records
from tests.support.waiting import wait_until


class KafkaHarness:
    """A topic and a consumer group that only one test uses."""

    def __init__(self, broker, processes, settings, name):
        self.broker, self.processes, self.group = broker, processes, name
        settings.CRM_TOPIC_PREFIX, settings.CRM_CONSUMER_GROUP = f"{name}.", name
        processes.env |= {"CRM_TOPIC_PREFIX": f"{name}.", "CRM_CONSUMER_GROUP": name}
        self.topic = get_topic_name("deal-created")
        broker.create_topics(self.topic, partitions=2)
        self.sent_count = 0

    def send_events(self, count=1, **options):
        """Produce `count` events, each for a new user, so that a loss or a duplicate is visible."""
        numbers = range(self.sent_count, self.sent_count + count)
        produce_records(
            self.broker,
            self.topic,
            *(build_record(Members=build_members(number)).value for number in numbers),
            **options,
        )
        self.sent_count += count

    def start_consumer(self, **env):
        consumer = self.processes.start_command("consume_crm", **env)
        wait_until(lambda: get_log_lines(consumer, "assigned"))
        return consumer

    def get_committed_offset(self):
        return get_committed_offset(self.broker, self.group, self.topic)

    def get_member_ids(self):
        with closing(KafkaAdminClient(bootstrap_servers=self.broker.bootstrap_servers)) as admin:
            group = admin.describe_groups([self.group])[self.group]
        return [member["member_id"] for member in group["members"]]

    def assert_each_notified_once(self):
        wait_until(lambda: self.get_committed_offset() == self.sent_count, timeout=60)
        assert (
            get_notified_users()
            == get_notified_users("email")
            == [(number, "DealCreated") for number in range(self.sent_count)]
        )
        assert not DeadLetter.objects.exists()


@pytest.fixture
def crm(kafka, processes, settings, make_unique_name):
    return KafkaHarness(kafka, processes, settings, make_unique_name("crm"))


def get_log_lines(process, event):
    lines = [json.loads(line) for line in process.output.splitlines() if line.endswith("}")]
    return [line for line in lines if line["event"] == event]


@contextmanager
def block_notification_inserts(database_url):
    """Block consumers after they claim keys. Yield a function that counts the blocked ones."""
    with psycopg.connect(database_url) as lock_connection:
        lock_connection.execute("LOCK notifications_notification IN SHARE MODE")
        yield lambda: lock_connection.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount


def test_reads_all_codecs_from_start(crm):
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        crm.send_events(20, compression_type=codec, linger_ms=50)
    run_command("consume_crm", "--until-idle")
    crm.assert_each_notified_once()
    assert sum(checkpoint.offset for checkpoint in Checkpoint.objects.all()) == 100
    assert "Read: 0" in run_command("consume_crm", "--until-idle")


def test_reads_only_committed_transactions(crm):
    producer = KafkaProducer(
        bootstrap_servers=crm.broker.bootstrap_servers, transactional_id=crm.group
    )
    with closing(producer):
        producer.init_transactions()
        final_steps = [producer.commit_transaction, producer.abort_transaction, producer.flush]
        for number, end_transaction in enumerate(final_steps):
            producer.begin_transaction()
            producer.send(
                crm.topic, build_record(Members=build_members(number)).value, partition=0
            ).get(30)
            end_transaction()
        run_command("consume_crm", "--until-idle")
        producer.abort_transaction()
    assert get_notified_users() == [(0, "DealCreated")]


def test_invalid_record_does_not_block(crm, settings, create_topic):
    settings.CRM_DEAD_LETTER_TOPIC, settings.CONTACTS_TOPIC = create_topic(), create_topic()
    produce_records(
        crm.broker, settings.CONTACTS_TOPIC, b'{"Locale": "en"}', key=str(make_user_id(0)).encode()
    )
    produce_records(crm.broker, crm.topic, b"{oops", None, key=b"k", partition=0)
    crm.send_events(partition=0)

    assert "contact-created: 1" in run_command("consume_crm", "--until-idle")
    crm.processes.run_command("dispatch", "--until-idle", DISPATCHED_TOPIC=create_topic())

    assert (get_notified_users(), crm.get_committed_offset()) == ([(0, "DealCreated")], 3)
    events = [
        json.loads(record.value)
        for record in read_records(crm.broker, settings.CRM_DEAD_LETTER_TOPIC)
    ]
    assert sorted(event["SourceOffset"] for event in events) == [0, 1]


class Latin1String(str):
    """A header name that the producer encodes as Latin-1."""

    __slots__ = ()

    def encode(self, *_):
        return super().encode("latin-1")


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_non_utf8_header_is_ignored(crm, codec):
    crm.send_events(
        3, headers=[(Latin1String("é"), b"x")], partition=0, compression_type=codec, linger_ms=50
    )
    crm.send_events(partition=0)
    run_command("consume_crm", "--until-idle")
    crm.assert_each_notified_once()


@pytest.mark.parametrize("later_count", [0, 1])
def test_corrupt_batch_creates_dead_letter(crm, later_count):
    crm.send_events(partition=0)
    (segment,) = (crm.broker.directory / "data" / f"{crm.topic}-0").glob("*.log")
    start = segment.stat().st_size
    crm.send_events(3, partition=0, linger_ms=500)
    crm.send_events(later_count, partition=0)
    with segment.open("r+b") as file:
        # The batch's lastOffsetDelta. A consumer that trusted it would skip the later records.
        file.seek(start + 23)
        file.write((2 + 1000 * later_count).to_bytes(4) + b"?")

    run_command("consume_crm", "--until-idle")
    run_command("replay_dead_letters")

    assert [number for number, _ in get_notified_users()] == [0, 4][: 1 + later_count]
    assert crm.get_committed_offset() == crm.sent_count
    dead_letter = DeadLetter.objects.filter_waiting().get()
    assert (dead_letter.offset, dead_letter.reason) == (1, reasons.CORRUPT_BATCH)
    assert DeadLetter.objects.filter_by_any_id(make_user_id(3)).exists()


def test_dry_run_commits_no_offsets(crm):
    crm.send_events(3)
    assert "enqueued: 3" in run_command("consume_crm", "--until-idle", "--dry-run")
    assert (get_notified_users(), crm.get_committed_offset()) == ([], 0)


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_idle_without_topics(crm, settings, options):
    settings.CRM_TOPIC_PREFIX = "not-made-yet."
    assert "Read: 0" in run_command("consume_crm", "--until-idle", *options)


def test_until_idle_ignores_new_records(crm, transactional_db):
    def store_and_send_another(records):
        assert crm.sent_count < 20, "The consumer did not stop at the initial end offset."
        offsets.extend(record.offset for record in records)
        crm.send_events(partition=0)

    offsets = []
    crm.send_events(3, partition=0)

    Consumer(store_and_send_another, until_idle=True, dry_run=False).run()

    assert offsets[:3] == [0, 1, 2]
    assert crm.get_committed_offset() == len(offsets) < crm.sent_count


def test_notifies_systemd_and_discovers_topics(crm):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # Autobind to an unused name in the abstract namespace.
        systemd.settimeout(30)
        crm.start_consumer(NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode())
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    expected_detail = {"state": "reading", "lag_seconds": 0, "lag_records": 0, "partitions": 2}
    expected_detail["covers"] = [f"{crm.topic}[0]", f"{crm.topic}[1]"]
    wait_until(lambda: Heartbeat.objects.filter(detail__contains=expected_detail).exists())

    late_record = build_record("deal-completed")
    crm.broker.create_topics(late_record.topic)
    produce_records(crm.broker, late_record.topic, late_record.value)

    assert wait_until(get_notified_users) == [(1, "DealCompleted"), (2, "DealCompleted")]


def test_sigterm_finishes_batch(crm, database_url):
    crm.send_events(10, partition=0, linger_ms=50)
    with block_notification_inserts(database_url) as count_blocked:
        consumer = crm.processes.start_command("consume_crm")
        wait_until(count_blocked)
        consumer.send_signal(signal.SIGTERM)
        assert (get_notified_users(), crm.get_committed_offset()) == ([], 0)
    assert consumer.wait() == 0
    crm.assert_each_notified_once()
    assert crm.get_member_ids() == []
    assert not Heartbeat.objects.exists()


def test_resumes_after_database_outage(crm, postgres):
    consumer = crm.start_consumer(CRM_SESSION_TIMEOUT_SECONDS=2)
    crm.send_events(5)
    crm.assert_each_notified_once()
    member_ids = crm.get_member_ids()

    postgres.stop(immediate=True)
    connection.close()
    crm.send_events(5)
    wait_until(lambda: len(get_log_lines(consumer, "database-away")) >= 5)
    crm.send_events(5)
    assert (crm.get_committed_offset(), crm.get_member_ids()) == (5, member_ids)
    postgres.start()

    crm.assert_each_notified_once()


@pytest.mark.parametrize("evicted", [False, True])
def test_rebalance_mid_batch_is_exactly_once(crm, database_url, evicted):
    first = crm.start_consumer(CRM_SESSION_TIMEOUT_SECONDS=2)
    with block_notification_inserts(database_url) as count_blocked:
        crm.send_events(20, linger_ms=50)
        wait_until(count_blocked)
        if evicted:
            first.send_signal(signal.SIGSTOP)
        second = crm.processes.start_command("consume_crm")
        wait_until(lambda: count_blocked() == 2 if evicted else len(crm.get_member_ids()) == 2)
        first.send_signal(signal.SIGCONT)

    def get_last_assignment(consumer):
        return [line["partitions"] for line in get_log_lines(consumer, "assigned")][-1:]

    expected_assignments = [[f"{crm.topic}[0]"], [f"{crm.topic}[1]"]]
    wait_until(
        lambda: (
            sorted(get_last_assignment(first) + get_last_assignment(second)) == expected_assignments
        )
    )
    for partition in (0, 1):
        crm.send_events(5, partition=partition)
    crm.assert_each_notified_once()
    assert Receipt.objects.count() == crm.sent_count


def test_resumes_after_kafka_outage(crm, database_url):
    consumer = crm.start_consumer()
    with block_notification_inserts(database_url) as count_blocked:
        crm.send_events(5)
        wait_until(count_blocked)
        crm.broker.stop(immediate=True)
    late_consumer = crm.processes.start_command("consume_crm")
    wait_until(
        lambda: get_log_lines(consumer, "kafka-away") and get_log_lines(late_consumer, "kafka-away")
    )
    assert Notification.objects.exists()

    crm.broker.start()
    crm.send_events(5)

    crm.assert_each_notified_once()
    wait_until(
        lambda: get_log_lines(consumer, "kafka-back") and get_log_lines(late_consumer, "assigned")
    )


@pytest.fixture
def keystore(certificate, tmp_path):
    """Return a PEM keystore with the key in PKCS #8, the only format that Java reads."""
    pem = Path(certificate.pem_file).read_bytes()
    key = serialization.load_pem_private_key(pem, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path / "keystore.pem"
    path.write_bytes(key + pem[pem.index(b"-----BEGIN CERTIFICATE") :])
    return path


def test_connects_with_sasl_tls(start_kafka, processes, settings, certificate, keystore):
    port = find_free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_crm="right";'
    broker = start_kafka(
        listeners={"SASL_SSL": port},
        properties={
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
        },
    )
    crm = KafkaHarness(broker, processes, settings, "secure")
    crm.send_events(2)
    processes.env |= {
        "KAFKA_BOOTSTRAP_SERVERS": f"127.0.0.1:{port}",
        "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "KAFKA_SASL_MECHANISM": "PLAIN",
        "KAFKA_SASL_USERNAME": "crm",
        "KAFKA_SASL_PASSWORD": "right",
        "KAFKA_SSL_CA_FILE": certificate.ca_file,
    }
    wrong_password_consumer = processes.start_command("consume_crm", KAFKA_SASL_PASSWORD="wrong")
    missing_ca_consumer = processes.start_command("consume_crm", KAFKA_SSL_CA_FILE=None)
    wait_until(
        lambda: (
            get_log_lines(wrong_password_consumer, "kafka-away")
            and get_log_lines(missing_ca_consumer, "kafka-away")
        )
    )
    # On a wrong password, the broker may disconnect before the client reads the error.
    assert re.search(
        "password|disconnected", get_log_lines(wrong_password_consumer, "kafka-away")[0]["cause"]
    )
    assert (
        "certificate verify failed" in get_log_lines(missing_ca_consumer, "kafka-away")[0]["cause"]
    )
    assert not get_notified_users()

    processes.run_command("consume_crm", "--until-idle")
    crm.assert_each_notified_once()
