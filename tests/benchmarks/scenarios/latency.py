"""The scenarios `latency` and `backlog`: the delay of one delivery, when idle and under load."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from kafka import KafkaConsumer, TopicPartition

from tests.benchmarks import workload
from tests.benchmarks.clients import ARTICLE_BODY, EditorClient, StreamClients
from tests.benchmarks.datasets import multiply_rows
from tests.benchmarks.measurement import (
    assert_equal,
    compute_median_ms,
    compute_p99_ms,
    iterate_at_rate,
    wait_until,
)
from tests.benchmarks.report import Result, Target, require_max_ratio
from tests.benchmarks.sinks import EmailSink, WebhookSink

EVENT_COUNT = 800
EVENTS_PER_SECOND = 100
STREAM_COUNT = 50
APPROVAL_COUNT = 30
APPROVALS_PER_SECOND = 10
# Warm-up measurements are discarded, because they include opening connections and imports.
WARMUP_EVENT_COUNT = 100
WARMUP_APPROVAL_COUNT = 3

BACKLOG_SIZE = 200_000
BACKLOG_SAMPLE_SIZE = 1000
HANGING_ARTICLE_COUNT = 10
PROBE_COUNT = 20
WARMUP_PROBE_COUNT = 2
PROBES_PER_SECOND = 7
BACKLOG_TARGET = Target("within 5x, or 100 ms", lambda busy, idle: busy <= max(5 * idle, 100))

INSERT_AND_NOTIFY = """
WITH inserted AS (INSERT INTO baseline VALUES (%s) RETURNING 1)
SELECT pg_notify('baseline', '') FROM inserted
"""
TRIM_TO_PENDING_SAMPLE = """
DELETE FROM notifications_notification WHERE id NOT IN (
    SELECT id FROM notifications_notification
    WHERE status = 'pending' AND urgency = 'normal' ORDER BY id LIMIT %s)
"""


def measure_latency(environment):
    """Yield the latency from an approval to the receiver, and from Kafka to an event stream.

    Each baseline is a lower bound: the same network hops and commits, with no other work.
    """
    installation = environment.create_installation(
        **environment.create_topics(), EMAIL_URL=environment.enter_context(EmailSink()).url
    )
    stream_contacts = environment.contacts[:STREAM_COUNT]
    events = workload.generate_events(
        environment.random,
        environment.contacts[STREAM_COUNT:],
        WARMUP_EVENT_COUNT + environment.scale_size(EVENT_COUNT),
        first_recipients=stream_contacts,
    )
    sink = environment.enter_context(WebhookSink())
    approval_count = WARMUP_APPROVAL_COUNT + environment.scale_size(APPROVAL_COUNT)
    stream_baseline = measure_stream_baseline(installation, events)[WARMUP_EVENT_COUNT:]
    approval_baseline = measure_approval_baseline(installation, sink, approval_count)
    processes = (
        installation.start_web(),
        installation.start_dispatcher(),
        installation.start_consumer(),
    )

    editor = EditorClient(installation, sink)
    destination_id = editor.create_destination("accept")
    latencies = [
        editor.measure_approval(destination_id)
        for _ in iterate_at_rate(range(approval_count), APPROVALS_PER_SECOND)
    ][WARMUP_APPROVAL_COUNT:]
    assert_equal("Requests at the receiver", len(sink.arrivals), 2 * approval_count)
    total_ms, after_insert_ms = map(compute_median_ms, zip(*latencies, strict=True))
    metric, baseline = "Approval to the receiver, median", "an insert with NOTIFY, and a POST"
    baseline_ms = compute_median_ms(approval_baseline[WARMUP_APPROVAL_COUNT:])
    yield Result(metric, total_ms, "ms", baseline, baseline_ms, require_max_ratio(10))
    yield Result(f"{metric}, from its last insert", after_insert_ms, "ms", baseline, baseline_ms)

    streams = environment.enter_context(StreamClients(installation, stream_contacts))
    seconds = measure_stream_latency(installation, events, streams, processes)[WARMUP_EVENT_COUNT:]
    metric = f"Kafka to the stream at {EVENTS_PER_SECOND} events/s"
    baseline = "a Kafka hop, and an insert with NOTIFY"
    median_ms, baseline_ms = compute_median_ms(seconds), compute_median_ms(stream_baseline)
    yield Result(f"{metric}, median", median_ms, "ms", baseline, baseline_ms, require_max_ratio(10))
    p99_ms, baseline_ms = compute_p99_ms(seconds), compute_p99_ms(stream_baseline)
    yield Result(f"{metric}, p99", p99_ms, "ms", baseline, baseline_ms)


def measure_stream_latency(installation, events, streams, processes):
    """Produce `events`, and return the seconds until each reaches its first recipient's stream."""
    producer = installation.environment.create_producer(linger_ms=0)
    sent_at = {}
    for event in iterate_at_rate(events, EVENTS_PER_SECOND):
        sent_at[event.recipients[0], event.number] = time.monotonic()
        installation.produce_event(producer, event)
    wait_until(lambda: len(streams.arrivals) >= len(events), *processes)
    assert_equal("Stream events", sorted(each[1:] for each in streams.arrivals), sorted(sent_at))
    arrived_at = {(contact, number): timestamp for timestamp, contact, number in streams.arrivals}
    return [arrived_at[key] - timestamp for key, timestamp in sent_at.items()]


class DatabaseRelay:
    """The minimum cost of a PostgreSQL queue: a committed insert that wakes another connection."""

    def __init__(self, installation):
        self._writer = installation.open_extra_connection()
        self._listener = installation.open_extra_connection()
        self._writer.execute("CREATE TABLE IF NOT EXISTS baseline (value text)")
        self._listener.execute("LISTEN baseline")

    def insert_and_wait(self, text):
        self._writer.execute(INSERT_AND_NOTIFY, [text])
        received = list(self._listener.notifies(timeout=30, stop_after=1))
        assert_equal("NOTIFY messages", len(received), 1)


def measure_stream_baseline(installation, events):
    """Return the seconds that each of `events` takes through Kafka and a DatabaseRelay."""
    environment = installation.environment
    relay = DatabaseRelay(installation)
    topic = environment.make_unique_name("baseline")
    producer = environment.create_producer(linger_ms=0)
    environment.kafka.create_topics(topic)
    consumer = KafkaConsumer(
        bootstrap_servers=environment.kafka.bootstrap_servers,
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
    )
    consumer.assign([TopicPartition(topic, 0)])
    # Connect both clients before the measurement starts.
    producer.send(topic, b"warm-up")
    next(consumer)

    def receive_events():
        for _ in events:
            relay.insert_and_wait(next(consumer).value.decode())
            yield time.monotonic()

    with closing(consumer), ThreadPoolExecutor(1) as executor:
        arrival_times, send_times = executor.submit(list, receive_events()), []
        for event in iterate_at_rate(events, EVENTS_PER_SECOND):
            send_times.append(time.monotonic())
            producer.send(topic, event.value)
        return [end - start for start, end in zip(send_times, arrival_times.result(), strict=True)]


def measure_approval_baseline(installation, sink, count):
    """Return the seconds of `count` passes through a DatabaseRelay and a POST to `sink`."""
    relay = DatabaseRelay(installation)
    seconds = []
    for _ in iterate_at_rate(range(count), APPROVALS_PER_SECOND):
        started_at = time.monotonic()
        relay.insert_and_wait(ARTICLE_BODY)
        with closing(HTTPConnection(urlsplit(sink.url).netloc)) as connection:
            connection.request("POST", "/accept", ARTICLE_BODY.encode())
            connection.getresponse().read()
        seconds.append(sink.arrivals[-1][0] - started_at)
    return seconds


def measure_backlog(environment):
    """Yield the latency of an approval and a critical email, with a backlog and a hanging site."""
    email_sink = environment.enter_context(EmailSink())
    webhook_sink = environment.enter_context(WebhookSink())
    installation = environment.create_installation(
        **environment.create_topics(), EMAIL_URL=email_sink.url
    )
    installation.start_web()
    installation.start_consumer()
    editor = EditorClient(installation, webhook_sink)
    probe = LatencyProbe(installation, email_sink, editor)
    dispatcher = installation.start_dispatcher()
    idle_ms = probe.measure_medians_ms()
    dispatcher.stop()

    backlog_size = environment.scale_size(BACKLOG_SIZE)
    for suffix, settings in (("", {}), (", no rate limit", {"EMAIL_RATE": 0})):
        create_backlog(installation, backlog_size)
        dispatcher = installation.start_dispatcher(**settings)
        hanging_destination_id = editor.create_destination("hang", timeout_seconds=120)
        for _ in range(HANGING_ARTICLE_COUNT):
            editor.approve_article(editor.create_article(hanging_destination_id))
        wait_until(lambda: webhook_sink.hanging_count, dispatcher)
        busy_ms = probe.measure_medians_ms()
        assert webhook_sink.hanging_count, "The hanging requests ended before the last probe"
        dispatcher.kill()
        wait_until(lambda: not webhook_sink.hanging_count)
        pending_count = installation.count_notifications("status = 'pending'")
        assert pending_count, "The backlog was empty before the last probe"
        for name, busy, idle in zip(("Approval", "Critical email"), busy_ms, idle_ms, strict=True):
            metric = f"{name}, backlog of {backlog_size:,} and a hanging site{suffix}, median"
            yield Result(metric, busy, "ms", "Vestnik when idle", idle, BACKLOG_TARGET)


def create_backlog(installation, size):
    """Replace all notifications with `size` pending normal ones, none for the first contact."""
    environment = installation.environment
    installation.execute_sql("TRUNCATE notifications_notification")
    contacts, event_count = environment.contacts[1:], BACKLOG_SAMPLE_SIZE // 5
    installation.ingest_from_file(
        workload.generate_events(environment.random, contacts, event_count)
    )
    installation.execute_sql(TRIM_TO_PENDING_SAMPLE, BACKLOG_SAMPLE_SIZE)
    multiply_rows(installation, "notifications_notification", size // BACKLOG_SAMPLE_SIZE)
    assert_equal("Backlog size", installation.count_notifications("status = 'pending'"), size)


class LatencyProbe:
    """Sends approvals, and critical events for the first contact, and times their delivery."""

    def __init__(self, installation, email_sink, editor):
        self._installation = installation
        self._environment = installation.environment
        self._email_sink = email_sink
        self._editor = editor
        self._producer = self._environment.create_producer(linger_ms=0)
        self._destination_id = editor.create_destination("accept")

    def measure_medians_ms(self):
        """Return the median latency of an approval, and that of a critical email."""
        probe_count = WARMUP_PROBE_COUNT + self._environment.scale_size(PROBE_COUNT)
        pairs = []
        for _ in iterate_at_rate(range(probe_count), PROBES_PER_SECOND):
            approval = self._editor.measure_approval(self._destination_id)
            pairs.append((approval.since_request, self.measure_critical_email()))
        columns = zip(*pairs[WARMUP_PROBE_COUNT:], strict=True)
        return [compute_median_ms(seconds) for seconds in columns]

    def measure_critical_email(self):
        """Return the seconds from producing a critical event until the sink has its email."""
        sink, contact = self._email_sink, self._environment.contacts[0]
        event = workload.generate_event(self._environment.random, "booking-paid", [contact])
        initial_count, started_at = sink.counts[contact.email], time.monotonic()
        self._installation.produce_event(self._producer, event)
        wait_until(lambda: sink.counts[contact.email] > initial_count)
        assert_equal("Critical emails", sink.counts[contact.email], initial_count + 1)
        return sink.last_received_at[contact.email] - started_at
