"""The scenarios `memory`, `contacts`, `replay`, `subscribers` and `streams`.

Each measures one operation on a small and a large input.
"""

import resource
import time

from tests.benchmarks import workload
from tests.benchmarks.clients import EditorClient, StreamClients
from tests.benchmarks.measurement import (
    assert_equal,
    get_consume_seconds,
    measure_peak_memory_mb,
    read_memory_mb,
    time_call,
    wait_until,
)
from tests.benchmarks.report import Result, Target
from tests.benchmarks.sinks import EmailSink, WebhookSink

# The smaller backlogs. Each is several batches, so that the worker's buffers are full.
CONSUMER_EVENT_COUNT = 4000
DISPATCHER_EVENT_COUNT = 600
MEMORY_TARGET = Target(
    "within 1.2x, under 250 MB", lambda value, baseline: value <= 1.2 * baseline and value < 250
)
IMPORT_ROW_COUNTS = 10_000, 1_000_000
DUPLICATE_COUNTS = 1000, 10_000
DEAD_LETTER_COUNTS = 500, 5000
SUBSCRIBER_COUNTS = 1000, 100_000
STREAM_COUNTS = 20, 2000

COUNT_WAITING_DEAD_LETTERS = "SELECT count(*) FROM crm_ingest_deadletter WHERE status = 'waiting'"
INSERT_SUBSCRIBERS = """
WITH inserted AS (
    INSERT INTO notifications_contact (user_id, full_name, email, locale)
    SELECT md5(n::text)::uuid, 'Reader ' || n, 'reader' || n || '@example.com',
           (ARRAY['ru', 'en'])[1 + mod(n, 2)]
    FROM generate_series(1, %s) AS n RETURNING user_id
)
INSERT INTO notifications_recipientsettings (user_id, subscribed) SELECT user_id, true FROM inserted
"""
COUNT_SUBSCRIBER_INBOXES = """
SELECT count(*) FROM notifications_inbox JOIN notifications_recipientsettings
ON user_id = recipient_id WHERE subscribed
"""
COUNT_LAST_SUBSCRIBER_INBOX = """
SELECT count(*) FROM notifications_inbox WHERE recipient_id = (
    SELECT user_id FROM notifications_recipientsettings
    WHERE subscribed ORDER BY user_id DESC LIMIT 1)
"""


def measure_memory(environment):
    """Yield each worker's peak memory on ten times its backlog, and on events for all contacts."""
    contacts = environment.contacts
    for command, measure_peak, unscaled_count, broadcast_count in (
        ("consume_crm", measure_consumer_memory, CONSUMER_EVENT_COUNT, 5),
        ("dispatch", measure_dispatcher_memory, DISPATCHER_EVENT_COUNT, 1),
    ):
        event_count = environment.scale_size(unscaled_count)
        events = environment.generate_events(10 * event_count)
        broadcast_events = [
            workload.generate_event(environment.random, "deal-created", contacts)
            for _ in range(broadcast_count)
        ]
        baseline = f"Vestnik on {event_count:,} events"
        baseline_mb = measure_peak(environment, events[:event_count])
        for name, backlog in (
            (f"{len(events):,} events", events),
            (f"{len(contacts):,} recipients", broadcast_events),
        ):
            metric = f"Peak memory of `{command}`, {name}"
            peak_mb = measure_peak(environment, backlog)
            yield Result(metric, peak_mb, "MB", baseline, baseline_mb, MEMORY_TARGET)


def measure_consumer_memory(environment, events):
    installation = environment.create_installation(**environment.create_topics(events))
    peak_mb = measure_peak_memory_mb(installation.start_command("consume_crm", "--until-idle"))
    assert_notification_count(installation, events)
    return peak_mb


def measure_dispatcher_memory(environment, events):
    sink = environment.enter_context(EmailSink())
    installation = environment.create_installation(
        EMAIL_URL=sink.url,
        EMAIL_RATE=0,
        KAFKA_BOOTSTRAP_SERVERS=environment.kafka.bootstrap_servers,
    )
    installation.ingest_from_file(events)
    peak_mb = measure_peak_memory_mb(installation.start_command("dispatch", "--until-idle"))
    assert_equal("Emails at the sink", sink.counts, workload.count_emails(events))
    return peak_mb


def measure_contacts(environment):
    """Yield the duration and peak memory of the whole `import_contacts` command, on new rows."""
    existing_count = len(environment.contacts)
    for row_count in map(environment.scale_size, IMPORT_ROW_COUNTS):
        installation = environment.create_installation()
        contacts = (
            workload.generate_contact(environment.random, existing_count + index)
            for index in range(row_count)
        )
        path = workload.write_contacts_csv(environment.directory / "import.csv", contacts)
        started_at = time.monotonic()
        peak_mb = measure_peak_memory_mb(installation.start_command("import_contacts", path))
        seconds = time.monotonic() - started_at
        contact_count = installation.fetch_value("SELECT count(*) FROM notifications_contact")
        assert_equal("Contacts", contact_count, existing_count + row_count)
        yield Result(f"`import_contacts`, {row_count:,} rows", seconds, "s")
        yield Result(f"Peak memory of `import_contacts`, {row_count:,} rows", peak_mb, "MB")


def measure_replay(environment):
    """Yield the time to consume only duplicates, and to replay dead letters after a fix."""
    for event_count in map(environment.scale_size, DUPLICATE_COUNTS):
        events = environment.generate_events(event_count)
        installation = environment.create_installation(**environment.create_topics(events))
        installation.ingest_from_file(events)
        consumer = installation.run_command("consume_crm", "--until-idle")
        assert f"duplicate: {event_count}\n" in consumer.output, consumer.output_tail
        assert_notification_count(installation, events)
        seconds = get_consume_seconds(consumer)
        yield Result(f"Consuming {event_count:,} duplicates from Kafka", seconds, "s")

    for event_count in map(environment.scale_size, DEAD_LETTER_COUNTS):
        events = environment.generate_events(event_count)
        installation = environment.create_installation()
        # Without an active template, every event becomes a dead letter.
        installation.execute_sql("UPDATE notifications_template SET status = 'archived'")
        installation.ingest_from_file(events)
        waiting_count = installation.fetch_value(COUNT_WAITING_DEAD_LETTERS)
        assert_equal("Dead letters", waiting_count, event_count)
        installation.execute_sql("UPDATE notifications_template SET status = 'active'")
        seconds = time_call(installation.run_command, "replay_dead_letters")
        assert_equal("Dead letters", installation.fetch_value(COUNT_WAITING_DEAD_LETTERS), 0)
        assert_notification_count(installation, events)
        yield Result(f"`replay_dead_letters`, {event_count:,} dead letters", seconds, "s")


def measure_subscribers(environment):
    """Yield the time from an approval until it is in every inbox and every email is queued."""
    for count in map(environment.scale_size, SUBSCRIBER_COUNTS):
        seconds = time_announcement(environment, count)
        yield Result(f"One article to the inboxes of {count:,} subscribers", seconds, "s")


def time_announcement(environment, subscriber_count):
    email_sink = environment.enter_context(EmailSink())
    webhook_sink = environment.enter_context(WebhookSink())
    installation = environment.create_installation(EMAIL_URL=email_sink.url)
    installation.execute_sql(INSERT_SUBSCRIBERS, subscriber_count)
    installation.execute_sql(
        "VACUUM ANALYZE notifications_contact, notifications_recipientsettings"
    )
    web, dispatcher = installation.start_web(), installation.start_dispatcher()
    editor = EditorClient(installation, webhook_sink)
    article_id = editor.create_article(editor.create_destination("accept"))

    started_at = time.monotonic()
    editor.approve_article(article_id)
    # Poll for the last inbox first, because counting all of them is too slow to repeat often.
    wait_until(lambda: installation.fetch_value(COUNT_LAST_SUBSCRIBER_INBOX), dispatcher)
    wait_until(
        lambda: installation.fetch_value(COUNT_SUBSCRIBER_INBOXES) == subscriber_count, dispatcher
    )
    seconds = time.monotonic() - started_at

    wait_until(lambda: email_sink.total_count, dispatcher)
    dispatcher.stop()
    web.stop()
    notification_count = installation.count_notifications("kind = 'ArticlePublished'")
    assert_equal("Notifications", notification_count, 2 * subscriber_count)
    assert_equal("Requests at the receiver", len(webhook_sink.arrivals), 1)
    assert_equal("Maximum emails per address", max(email_sink.counts.values()), 1)
    return seconds


def measure_streams(environment):
    """Yield the time to open many streams concurrently, and for one event to reach them all."""
    _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
    installation = environment.create_installation(**environment.create_topics())
    web = installation.start_web()
    processes = web, installation.start_dispatcher(), installation.start_consumer()
    # Warm up the connections and imports with one stream.
    with StreamClients(installation, environment.contacts[:1]) as streams:
        time_broadcast(installation, environment.contacts[:1], streams, processes)
    for count in map(environment.scale_size, STREAM_COUNTS):
        contacts = environment.contacts[:count]
        streams = StreamClients(installation, contacts)
        yield Result(f"Opening {count:,} streams concurrently", time_call(streams.start), "s")
        with streams:
            seconds = time_broadcast(installation, contacts, streams, processes)
            yield Result(f"One event to all {count:,} streams", seconds, "s")
            memory_mb = read_memory_mb(web, "VmRSS")
            yield Result(f"Memory of the web process, {count:,} streams", memory_mb, "MB")


def time_broadcast(installation, contacts, streams, processes):
    """Produce one event for all `contacts`, and return the seconds until the last one has it."""
    environment = installation.environment
    producer = environment.create_producer(linger_ms=0)
    event = workload.generate_event(environment.random, "deal-created", contacts)
    started_at = time.monotonic()
    installation.produce_event(producer, event)
    wait_until(lambda: len(streams.arrivals) >= len(contacts), *processes)
    notified_contacts = sorted(contact for _, contact, _ in streams.arrivals)
    assert_equal("Notified contacts", notified_contacts, sorted(contacts))
    return streams.arrivals[-1][0] - started_at


def assert_notification_count(installation, events):
    expected_count = workload.count_notifications(events)
    assert_equal("Notifications", installation.count_notifications(), expected_count)
