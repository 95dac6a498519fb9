"""The scenarios `ingest`, `email` and `pipeline`: notifications stored and sent per second."""

import email.policy
import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from kafka import KafkaConsumer, TopicPartition

from tests.benchmarks import workload
from tests.benchmarks.environment import DISPATCHED_TOPIC
from tests.benchmarks.measurement import (
    assert_equal,
    compute_column_medians,
    get_consume_seconds,
    parse_log_timestamps,
    wait_for_success,
    wait_until,
)
from tests.benchmarks.peers.installation import create_peer_installation
from tests.benchmarks.report import Result, require_min_ratio
from tests.benchmarks.sinks import EmailSink

INGEST_EVENT_COUNT = 15_000
POST_OFFICE_ROW_COUNT = 16_000
GENERIC_NOTIFICATIONS_EVENT_COUNT = 400

EMAIL_EVENT_COUNT = 2000
POST_OFFICE_EMAIL_COUNT = 4000
POST_OFFICE_THREAD_COUNTS = (1, 2, 5, 16)
COPIED_HEADERS = ("Content-Language", "Auto-Submitted", "List-Unsubscribe", "List-Unsubscribe-Post")

PIPELINE_EVENT_COUNT = 3000

SELECT_TEMPLATES = """
SELECT kind || locale || channel, title, body FROM notifications_template,
LATERAL (VALUES ('in_app', in_app), ('email', email)) AS part (channel, body)
"""
# Message ids are random, so the lowest ones are an unbiased sample of the topics.
SELECT_TEMPLATE_CONTEXTS = """
SELECT email, kind || notification.locale || channel,
       payload || jsonb_build_object('recipient_name', full_name)
FROM notifications_notification AS notification
JOIN notifications_contact ON user_id = recipient_id
ORDER BY source_message_id LIMIT %s
"""
SELECT_RENDERED_EVENTS = """
SELECT array_agg(address), min(title), min(body) FROM notifications_notification
WHERE channel = 'email' GROUP BY source_message_id ORDER BY source_message_id LIMIT %s
"""
COUNT_BLOCKED_PROCESSES = """
SELECT count(DISTINCT application_name) FROM pg_stat_activity
WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


def measure_ingest(environment):
    """Yield the notifications stored per second from Kafka, with no dispatcher running."""
    events = environment.generate_events(environment.scale_size(INGEST_EVENT_COUNT))
    kafka_settings = environment.create_topics(events)
    rounds = []
    for _ in range(environment.round_count):
        installation = environment.create_installation(**kafka_settings)
        # The three baselines take their input from the rows that the consumer stores.
        rates = (
            measure_consumer_rate(installation, events),
            measure_post_office_store_rate(installation),
            measure_generic_notifications_rate(installation),
            measure_copy_rate(installation),
        )
        rounds.append(rates)
    rate, post_office_rate, generic_rate, copy_rate = compute_column_medians(rounds)
    build_result = partial(Result, "Notifications stored, `consume_crm`", rate, "/s")
    yield build_result("django-post-office", post_office_rate, require_min_ratio(4))
    yield build_result("django-generic-notifications", generic_rate, require_min_ratio(20))
    yield build_result("`COPY` of prepared rows", copy_rate)


def measure_consumer_rate(installation, events):
    consumer = installation.run_command("consume_crm", "--until-idle")
    expected_count = workload.count_notifications(events)
    assert_equal("Notifications", installation.count_notifications(), expected_count)
    return expected_count / get_consume_seconds(consumer)


def measure_post_office_store_rate(installation):
    """Have django-post-office render and store a sample of the rows in `installation`."""
    environment = installation.environment
    peer = create_peer_installation(environment)
    row_count = environment.scale_size(POST_OFFICE_ROW_COUNT)
    rows = installation.execute_sql(SELECT_TEMPLATE_CONTEXTS, row_count).fetchall()
    templates = installation.execute_sql(SELECT_TEMPLATES).fetchall()
    seconds = peer.run_job("render_post_office_emails", templates=templates, rows=rows)
    query = "SELECT count(*) FROM post_office_email WHERE subject ~ 'N[0-9]{13}'"
    assert_equal("The peer's rendered rows", peer.fetch_value(query), len(rows))
    return len(rows) / seconds


def measure_generic_notifications_rate(installation):
    """Have django-generic-notifications store a sample, counting each channel as Vestnik does."""
    environment = installation.environment
    peer = create_peer_installation(environment)
    event_count = environment.scale_size(GENERIC_NOTIFICATIONS_EVENT_COUNT)
    events = installation.execute_sql(SELECT_RENDERED_EVENTS, event_count).fetchall()
    seconds = peer.run_job("store_generic_notifications", events=events)
    row_count = peer.fetch_value("SELECT count(*) FROM generic_notifications_notificationchannel")
    assert_equal("The peer's rows", row_count, 2 * sum(len(addresses) for addresses, *_ in events))
    return row_count / seconds


def measure_copy_rate(installation):
    """Insert the notifications of `installation` into a new database with one binary COPY."""
    source_cursor = installation.connection.cursor()
    with source_cursor.copy("COPY notifications_notification TO STDOUT BINARY") as chunks:
        data = b"".join(chunks)
    target = installation.environment.create_installation()
    cursor = target.connection.cursor()
    started_at = time.monotonic()
    with cursor.copy("COPY notifications_notification FROM STDIN BINARY") as copy:
        copy.write(data)
    seconds = time.monotonic() - started_at
    assert_equal("Copied rows", target.count_notifications(), installation.count_notifications())
    return cursor.rowcount / seconds


class SendRun(NamedTuple):
    emails_per_second: float
    sink_cpu_fraction: float
    samples: list[bytes]


def measure_email(environment):
    """Yield the emails sent per second to one sink, with no rate limit and no Kafka outbox."""
    events = environment.generate_events(environment.scale_size(EMAIL_EVENT_COUNT))
    backlog = environment.create_installation()
    backlog.ingest_from_file(events)
    backlog.execute_sql("DELETE FROM notifications_notification WHERE channel <> 'email'")
    backlog.execute_sql("VACUUM ANALYZE notifications_notification")
    run_vestnik = partial(run_dispatchers, backlog, workload.count_emails(events))
    first_run = run_vestnik(process_count=1)

    # The peer sends copies of the emails that Vestnik sent, and has them rendered in advance.
    email_count = environment.scale_size(POST_OFFICE_EMAIL_COUNT)
    peer_emails = list(islice(cycle(map(parse_peer_email, first_run.samples)), email_count))
    peer_backlog = create_peer_installation(environment)
    peer_backlog.run_job("queue_post_office_emails", emails=peer_emails)
    peer_backlog.execute_sql("VACUUM ANALYZE post_office_email")
    peer_counts = Counter(peer_email["recipients"][0] for peer_email in peer_emails)
    measure_peer = partial(measure_post_office_send_rate, peer_backlog, peer_counts)
    thread_count = max(POST_OFFICE_THREAD_COUNTS, key=lambda count: measure_peer(1, count))
    baseline = f"django-post-office, threads: {thread_count}"

    rate, peer_rate = compute_column_medians(
        (run_vestnik(process_count=1).emails_per_second, measure_peer(1, thread_count))
        for _ in range(environment.round_count)
    )
    metric = "Emails sent, `dispatch`"
    yield Result(f"{metric}, one process", rate, "/s", baseline, peer_rate, require_min_ratio(2))
    rate = run_vestnik(process_count=2).emails_per_second
    yield Result(f"{metric}, two processes", rate, "/s", baseline, measure_peer(2, thread_count))
    yield Result("CPU usage of the sink, one `dispatch`", 100 * first_run.sink_cpu_fraction, "%")


def run_dispatchers(backlog, expected_counts, process_count):
    """Send a copy of the installation `backlog` with `process_count` dispatchers."""
    environment = backlog.environment
    sink = environment.enter_context(EmailSink())
    installation = environment.create_installation(backlog, EMAIL_URL=sink.url, EMAIL_RATE=0)

    def start_senders():
        return [
            installation.start_command(
                "dispatch",
                "--until-idle",
                DATABASE_URL=f"{installation.database_url}?application_name=dispatch{index}",
            )
            for index in range(process_count)
        ]

    table = "notifications_notification"
    return drain_queue(installation, table, start_senders, sink, expected_counts)


def measure_post_office_send_rate(backlog, expected_counts, process_count, thread_count):
    """Send a copy of the peer installation `backlog` with `send_queued_mail`."""
    environment = backlog.environment
    sink = environment.enter_context(EmailSink())
    peer = create_peer_installation(environment, backlog)

    def start_senders():
        sender = peer.start_command(
            *("send_queued_mail", "--processes", process_count),
            *("--lockfile", environment.directory / "lock", "--skip-checks"),
            SINK_PORT=sink.port,
            THREADS=thread_count,
            BATCH_SIZE=1000 * process_count,
        )
        return [sender]

    run = drain_queue(peer, "post_office_email", start_senders, sink, expected_counts)
    return run.emails_per_second


def drain_queue(installation, table, start_senders, sink, expected_counts):
    """Return the SendRun of the processes from `start_senders()`, which send the queue `table`.

    `table` stays locked until every sender is blocked on it, so startup time is not measured.
    """
    connection = installation.open_extra_connection()
    with connection.transaction():
        connection.execute(f"LOCK TABLE {table}")
        senders = start_senders()
        wait_until(
            lambda: installation.fetch_value(COUNT_BLOCKED_PROCESSES) == len(senders), *senders
        )
        started_at, initial_cpu_seconds = time.monotonic(), time.process_time()
    for sender in senders:
        wait_for_success(sender)
    assert_equal("Emails at the sink", sink.counts, expected_counts)
    seconds = max(sink.last_received_at.values()) - started_at
    cpu_seconds = time.process_time() - initial_cpu_seconds
    return SendRun(sink.total_count / seconds, cpu_seconds / seconds, sink.samples)


def parse_peer_email(content):
    """Return the arguments with which django-post-office sends the raw message `content`."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    return {
        "recipients": [message["To"].addresses[0].addr_spec],
        "subject": message["Subject"],
        "message": message.get_body(["plain"]).get_content(),
        "html_message": message.get_body(["html"]).get_content(),
        "headers": {name: message[name].strip() for name in COPIED_HEADERS},
    }


def measure_pipeline(environment):
    """Yield the rate of a consumer and a dispatcher together, with the outbox and no rate limit."""
    events = environment.generate_events(environment.scale_size(PIPELINE_EVENT_COUNT))
    notification_count = workload.count_notifications(events)
    email_counts = workload.count_emails(events)
    sink = environment.enter_context(EmailSink())
    installation = environment.create_installation(
        **environment.create_topics(events), EMAIL_URL=sink.url, EMAIL_RATE=0
    )
    kafka_client = KafkaConsumer(bootstrap_servers=environment.kafka.bootstrap_servers)
    environment.enter_context(closing(kafka_client))

    def get_end_offset():
        return sum(kafka_client.end_offsets([TopicPartition(DISPATCHED_TOPIC, 0)]).values())

    start_offset = get_end_offset()
    dispatcher, consumer = installation.start_dispatcher(), installation.start_consumer()
    wait_until(lambda: sink.total_count >= email_counts.total(), dispatcher, consumer)
    wait_until(lambda: get_end_offset() - start_offset >= notification_count, dispatcher, consumer)
    seconds = time.time() - parse_log_timestamps(consumer, "assigned")[0]
    dispatcher.stop()

    inbox_count = installation.count_notifications("position > 0")
    assert_equal("Emails at the sink", sink.counts, email_counts)
    assert_equal("Inbox items", inbox_count, notification_count - email_counts.total())
    assert_equal("Dispatched events in Kafka", get_end_offset() - start_offset, notification_count)
    metric = "The whole pipeline: notifications stored, sent and reported"
    yield Result(metric, notification_count / seconds, "/s")
