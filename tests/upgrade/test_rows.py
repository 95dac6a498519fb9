"""Migrations keep every row and every column value of the release."""

import psycopg
import pytest
from psycopg import sql

# (table, released column): an SQL expression over the migrated row that gives the released value,
# or None if the value has no SQL equivalent and test_http.py checks how it is displayed. Examples:
#     ("outbound_heartbeat", "seen_at"): "last_seen_at",
#     ("notifications_notification", "reason"): None,
CONVERTED_COLUMNS: dict[tuple[str, str], str | None] = {
    ("crm_ingest_deadletter", "cause"): None,
    ("crm_ingest_deadletter", "reason"): None,
    ("crm_ingest_receipt", "warnings"): None,
    ("notifications_notification", "reason"): None,
    ("notifications_provider", "reason"): None,
    ("publishing_announcement", "notified_at"): "expanded_at",
    ("publishing_attempt", "reason"): None,
    ("publishing_journalentry", "details"): None,
    ("publishing_publication", "reason"): None,
}

# Released table name: current table name.
RENAMED_TABLES: dict[str, str] = {}

COLUMNS_BY_TABLE = """
SELECT table_name::text, array_agg(column_name::text ORDER BY ordinal_position)
FROM information_schema.columns WHERE table_schema = 'public' GROUP BY table_name
"""
PRIMARY_KEY_COLUMNS = """
SELECT attname::text FROM pg_index
JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
WHERE indrelid = %s::regclass AND indisprimary
"""
OPEN_PUBLICATIONS = "(SELECT id FROM publishing_publication WHERE publish_state = 'unknown')"
CLOSED_PUBLICATIONS = """(
    SELECT id FROM publishing_publication WHERE publish_state = 'rejected'
    AND placement_id IN (SELECT id FROM publishing_placement WHERE NOT in_doubt)
)"""
FORBIDDEN_STATEMENTS = {
    "update_revision": "UPDATE publishing_revision SET title = 'changed'",
    "update_journal": "UPDATE publishing_journalentry SET note = 'changed'",
    "delete_open_journal": (
        f"DELETE FROM publishing_journalentry WHERE publication_id IN {OPEN_PUBLICATIONS}"
    ),
    "delete_open_attempt": (
        f"DELETE FROM publishing_attempt WHERE publication_id IN {OPEN_PUBLICATIONS}"
    ),
    "clear_open_reply": (
        f"UPDATE publishing_attempt SET reply = '' WHERE publication_id IN {OPEN_PUBLICATIONS}"
    ),
    "update_closed_result": (
        "UPDATE publishing_attempt SET result = 'accepted' "
        f"WHERE publication_id IN {CLOSED_PUBLICATIONS}"
    ),
    "renumber_attempt": "UPDATE publishing_attempt SET number = number + 100 WHERE result = ''",
    "delete_publication": "DELETE FROM publishing_publication",
    "update_publish_key": "UPDATE publishing_publication SET publish_key = gen_random_uuid()",
}
ALLOWED_STATEMENTS = {
    "clear_closed_reply": (
        f"UPDATE publishing_attempt SET reply = '' WHERE publication_id IN {CLOSED_PUBLICATIONS}"
    ),
    "record_late_result": (
        "UPDATE publishing_attempt SET result = 'accepted', finished_at = now() WHERE result = ''"
    ),
}


def fetch_rows_by_key(installation, table, expressions, key_columns):
    """`expressions` maps each output column to its SQL."""
    columns = sql.SQL(", ").join(
        sql.SQL("{} AS {}").format(sql.SQL(expression), sql.Identifier(column))
        for column, expression in expressions.items()
    )
    query = sql.SQL("SELECT to_jsonb(selected) FROM (SELECT {} FROM {}) AS selected")
    rows = installation.fetch_values(query.format(columns, sql.Identifier(table)))
    return {tuple(str(row[column]) for column in key_columns): row for row in rows}


def find_differences(released, migrated, table, columns):
    key_columns = released.fetch_values(PRIMARY_KEY_COLUMNS, [table])
    released_sql, migrated_sql = {}, {}
    for column in columns:
        if expression := CONVERTED_COLUMNS.get((table, column), f'"{column}"'):
            released_sql[column], migrated_sql[column] = f'"{column}"', expression
    expected_rows = fetch_rows_by_key(released, table, released_sql, key_columns)
    migrated_table = RENAMED_TABLES.get(table, table)
    actual_rows = fetch_rows_by_key(migrated, migrated_table, migrated_sql, key_columns)
    for key, expected_row in expected_rows.items():
        if key not in actual_rows:
            yield f"{table}{key}: the row is missing"
            continue
        for column, expected in expected_row.items():
            if (actual := actual_rows[key][column]) != expected:
                yield f"{table}{key}.{column}: expected {expected!r}, got {actual!r}"


def test_values_preserved(released, migrated):
    differences = [
        difference
        for table, columns in released.fetch_rows(COLUMNS_BY_TABLE)
        for difference in find_differences(released, migrated, table, columns)
    ]
    assert not differences, "\n".join(differences)


def test_converted_columns_are_released(released):
    tables = released.fetch_rows(COLUMNS_BY_TABLE)
    released_columns = {(table, column) for table, columns in tables for column in columns}
    assert CONVERTED_COLUMNS.keys() <= released_columns


@pytest.mark.parametrize("name", FORBIDDEN_STATEMENTS)
def test_trigger_rejects(migrated, name):
    trigger_errors = (psycopg.errors.IntegrityConstraintViolation, psycopg.errors.RaiseException)
    with (
        migrated.connect() as connection,
        connection.transaction(force_rollback=True),
        pytest.raises(trigger_errors),
    ):
        connection.execute(FORBIDDEN_STATEMENTS[name])


@pytest.mark.parametrize("name", ALLOWED_STATEMENTS)
def test_trigger_allows(migrated, name):
    with migrated.connect() as connection, connection.transaction(force_rollback=True):
        assert connection.execute(ALLOWED_STATEMENTS[name]).rowcount > 0
