"""Builds large databases with set-based SQL, by copying a small sample that the product wrote."""

from tests.benchmarks import workload
from tests.benchmarks.clients import EditorClient
from tests.benchmarks.sinks import EmailSink, WebhookSink

NOTIFICATION_COUNT = 2_000_000
ARTICLE_COUNT = 100_000
DEAD_LETTER_COUNT = 20_000
SAMPLE_NOTIFICATION_COUNT = 1000
SAMPLE_ARTICLE_COUNT = 10
SAMPLE_DEAD_LETTER_COUNT = 10
HISTORY_DAYS = 200
ARTICLE_CHILD_TABLES = (
    "publishing_revision",
    "publishing_placement",
    "publishing_publication",
    "publishing_attempt",
    "publishing_announcement",
    "publishing_journalentry",
    "publishing_article_destinations",
)

# Greater than every id in the sample. Each copy of a row and of its parent get the same offset.
ID_STRIDE = 100_000
OFFSET_COLUMNS = {
    *("id", "position", "article_id", "placement_id", "publication_id"),
    *("revision_id", "live_revision_id"),
}
UUID_COLUMNS = {"source_message_id", "message_id", "aggregate_id", "publish_key", "fingerprint"}

SELECT_COLUMNS = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_name = %s AND is_generated = 'NEVER'
"""
# The statements that drop and recreate each index and unique constraint, except the primary key.
SELECT_INDEX_STATEMENTS = """
SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
FROM pg_index WHERE indrelid = %(table)s::regclass
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
UNION ALL
SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
       format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s',
              conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid = %(table)s::regclass AND contype = 'u'
"""
TRIM_NOTIFICATIONS = """
DELETE FROM notifications_notification
WHERE id NOT IN (SELECT id FROM notifications_notification ORDER BY id LIMIT %s)
"""
# Makes 1% of notifications failed, 1% unknown and 1% cancelled, and half of each inbox read.
VARY_STATUSES = """
UPDATE notifications_notification
SET status = CASE WHEN channel = 'email' AND row_index % 100 < 6
                  THEN (ARRAY['failed', 'unknown', 'cancelled'])[1 + row_index % 3] ELSE status END,
    read_at = CASE WHEN position % 2 = 0 THEN now() END
FROM (SELECT id, row_number() OVER (PARTITION BY channel ORDER BY id) AS row_index
      FROM notifications_notification) AS numbered
WHERE numbered.id = notifications_notification.id
"""
UPDATE_LAST_POSITIONS = """
UPDATE notifications_inbox AS inbox SET last_position = (
    SELECT coalesce(max(position), 0) FROM notifications_notification
    WHERE recipient_id = inbox.recipient_id AND position IS NOT NULL)
"""


def create_history_installations(environment):
    """Return two installations made from one sample. The second is 100 times as large."""
    sample = create_sample_installation(environment)
    installations = []
    for fraction in (0.01, 1):
        installation = environment.create_installation(sample, persistent=True)
        expand_sample(installation, fraction * environment.scale)
        installations.append(installation)
    return installations


def create_sample_installation(environment):
    """Return an installation with articles, notifications and dead letters in varied states."""
    email_sink = environment.enter_context(EmailSink())
    installation = environment.create_installation(EMAIL_URL=email_sink.url, EMAIL_RATE=0)

    # Five articles will be published, one rejected and one unknown. Three are not sent.
    web = installation.start_web()
    editor = EditorClient(installation, environment.enter_context(WebhookSink()))
    accepting = editor.create_destination("accept")
    rejecting = editor.create_destination("reject")
    hanging = editor.create_destination("hang", timeout_seconds=1)
    paused = editor.create_destination("paused")
    editor.post_json(f"destinations/{paused}/pause")
    for destination_id in (*[accepting] * 5, rejecting, hanging, paused):
        editor.approve_article(editor.create_article(destination_id))
    editor.post_json(f"articles/{editor.create_article(accepting)}/submit", revision=1)
    editor.create_article(accepting)
    web.stop()

    # The first contact receives a fifth of the events, so their pages are full at both sizes.
    random, (first_contact, *contacts) = environment.random, environment.contacts
    events = workload.generate_events(random, contacts, 30, first_recipients=[first_contact])
    events += workload.generate_events(random, contacts, 120)
    random.shuffle(events)
    invalid_events = [
        event._replace(value=event.value.replace(b"TenantId", b"Lost"))
        for event in events[:SAMPLE_DEAD_LETTER_COUNT]
    ]
    installation.ingest_from_file(events + invalid_events)
    installation.run_command("dispatch", "--until-idle")
    installation.execute_sql(TRIM_NOTIFICATIONS, SAMPLE_NOTIFICATION_COUNT)
    installation.execute_sql(VARY_STATUSES)
    return installation


def expand_sample(installation, scale):
    """Copy the sample in `installation` up to `scale` times the full row counts."""
    copy_count = round(NOTIFICATION_COUNT * scale / SAMPLE_NOTIFICATION_COUNT)
    multiply_rows(installation, "notifications_notification", copy_count, days=HISTORY_DAYS)
    multiply_rows(installation, "crm_ingest_receipt", copy_count, days=HISTORY_DAYS)

    copy_count = round(DEAD_LETTER_COUNT * scale / SAMPLE_DEAD_LETTER_COUNT)
    multiply_rows(installation, "crm_ingest_deadletter", copy_count)
    installation.execute_sql(UPDATE_LAST_POSITIONS)

    copy_count = round(ARTICLE_COUNT * scale / SAMPLE_ARTICLE_COUNT)
    title = "title || ' no' || copy_number"
    multiply_rows(installation, "publishing_article", copy_count, days=HISTORY_DAYS, title=title)
    for table in ARTICLE_CHILD_TABLES:
        multiply_rows(installation, table, copy_count, days=HISTORY_DAYS)
    installation.execute_sql("CHECKPOINT")


def multiply_rows(installation, table, copy_count, *, days=0, **overrides):
    """Replace the rows of `table` with `copy_count` copies, spread over the last `days` days.

    `overrides` maps a column name to the SQL expression of its value, which may use `copy_number`.
    """
    execute = installation.execute_sql
    age = f"interval '{days} days' * (1 - copy_number::float / {copy_count})"
    expressions = {}
    for name, data_type in execute(SELECT_COLUMNS, table):
        if name in OFFSET_COLUMNS:
            expressions[name] = f'"{name}" + copy_number::bigint * {ID_STRIDE}'
        elif name in UUID_COLUMNS:
            expressions[name] = f"md5({name}::text || copy_number)::uuid"
        elif data_type.startswith("timestamp"):
            expressions[name] = f'"{name}" - {age}'
        else:
            expressions[name] = f'"{name}"'
    columns = ", ".join(f'"{name}"' for name in expressions)
    values = ", ".join((expressions | overrides).values())

    connection = installation.connection
    with connection.transaction():
        # Disable triggers and foreign keys, and build the indexes after the insert.
        execute("SET LOCAL session_replication_role = replica")
        execute("SET LOCAL maintenance_work_mem = '512MB'")
        index_statements = connection.execute(SELECT_INDEX_STATEMENTS, {"table": table}).fetchall()
        for drop_index, _ in index_statements:
            execute(drop_index)
        execute(f"CREATE TEMP TABLE sample ON COMMIT DROP AS SELECT * FROM {table} ORDER BY id")
        execute(f"DELETE FROM {table}")
        execute(
            f"INSERT INTO {table} ({columns}) "
            f"SELECT {values} FROM generate_series(1, {copy_count}) AS copy_number, "
            "LATERAL (SELECT * FROM sample WHERE copy_number > 0 OFFSET 0) AS copy"
        )
        for _, create_index in index_statements:
            execute(create_index)
    execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    execute(f"VACUUM ANALYZE {table}")
