"""PostgreSQL features beyond the ORM: error classes, prepared statements, COPY and locks."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import psycopg
from django import db
from django.db import connection, models
from django.db.backends.signals import connection_created
from psycopg.adapt import Dumper
from psycopg.pq import Format

# How long a frozen process may hold its locks before the server ends its session.
STALL_TIMEOUT_SECONDS = 30
# Counts stop here, so that a list page costs the same for any table size.
COUNT_LIMIT = 1000
MAX_PLAN_AGE_SECONDS = 2

# SQLSTATE prefixes: connection, authorization, resources (a full disk), shutdown, I/O, a read-only
# standby, a missing database, and an idle transaction timeout.
_CONNECTION_SQLSTATES = ("08", "28", "53", "57", "58", "25006", "3D000", "25P03")
# A serialization failure, a deadlock, and a lock that is not available.
_CONFLICT_SQLSTATES = ("40001", "40P01", "55P03")

_TERMINATE_STALLED_COPIES = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND state = 'active'
  AND wait_event = 'ClientRead' AND query LIKE %s AND query_start < now() - %s
"""

# Django replaces psycopg's compiled timestamp loader with a slower one written in Python.
_TIMESTAMPTZ_OID = psycopg.postgres.types["timestamptz"].oid
_TIMESTAMPTZ_LOADER = psycopg.adapters.get_loader(_TIMESTAMPTZ_OID, Format.TEXT)

_plans_discarded_at: WeakKeyDictionary[psycopg.Connection[Any], float] = WeakKeyDictionary()


def is_connection_error(error: BaseException) -> bool:
    """Return whether `error` means that the database is unavailable.

    The SQLSTATE decides if there is one, because invalid data also raises OperationalError.
    """
    if sqlstate := _get_sqlstate(error):
        return sqlstate.startswith(_CONNECTION_SQLSTATES)
    return isinstance(error, db.OperationalError | db.InterfaceError | psycopg.OperationalError)


def is_transaction_conflict(error: BaseException) -> bool:
    """Return whether `error` is a conflict with another transaction, which a retry may resolve."""
    return _get_sqlstate(error) in _CONFLICT_SQLSTATES


@contextmanager
def limit_idle_transactions() -> Iterator[None]:
    """Set an idle transaction timeout on each connection that is opened inside the block.

    If this process freezes, the server releases its locks, so other instances can continue.
    """

    def set_timeout(connection: Any, **kwargs: Any) -> None:
        with connection.cursor() as cursor:
            cursor.execute(
                "SET idle_in_transaction_session_timeout = %s", [f"{STALL_TIMEOUT_SECONDS}s"]
            )

    connection_created.connect(set_timeout)
    try:
        yield
    finally:
        connection_created.disconnect(set_timeout)


def terminate_stalled_copies() -> None:
    """Terminate the sessions that wait for data in a COPY older than STALL_TIMEOUT_SECONDS.

    No server timeout covers a process that freezes during a COPY.
    """
    timeout = timedelta(seconds=STALL_TIMEOUT_SECONDS)
    execute_prepared(_TERMINATE_STALLED_COPIES, "COPY % FROM STDIN BINARY", timeout)


def execute_prepared(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    """Execute `statement` with `parameters`, and return its rows, or [] if it has no result set.

    Unlike an ORM query, a repeated statement is prepared on the server. Use this for SQL that the
    ORM cannot generate, or takes longer to generate than the server takes to execute.
    """
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if not connection.queries_logged:  # Django cannot log a prepared statement.
            cursor.cursor = _create_preparing_cursor(cursor.connection)
        cursor.execute(statement, parameters)
        rows: list[tuple[Any, ...]] = cursor.fetchall() if cursor.rownumber is not None else []
    return rows


def get_database_time() -> datetime:
    """Return the current time by the database's clock, which all processes share."""
    now: datetime = execute_prepared("SELECT clock_timestamp()")[0][0]
    return now


def acquire_advisory_lock(name: str) -> None:
    """Block until the advisory lock `name` is free, and hold it until the transaction ends."""
    execute_prepared("SELECT pg_advisory_xact_lock(hashtext(%s))", name)


def get_keys_within_limit(rows: models.QuerySet[Any]) -> list[Any] | None:
    """Return the primary keys of `rows`, or None if there are more than COUNT_LIMIT.

    Filter by these keys before sorting. For ORDER BY and LIMIT over a selective filter,
    PostgreSQL may otherwise scan the whole table.
    """
    keys = list(rows.order_by().values_list("pk", flat=True)[: COUNT_LIMIT + 1])
    return keys if len(keys) <= COUNT_LIMIT else None


def format_uuid_array(ids: Iterable[UUID]) -> str:
    """Return `ids` as a `uuid[]` literal. psycopg takes five times as long to adapt a list."""
    return "{" + ",".join([uuid.hex for uuid in ids]) + "}"


def copy_rows(
    model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert `rows` into `columns` of `model` with COPY. See `open_copy_writer`."""
    with open_copy_writer(model, columns) as write_row:
        for row in rows:
            write_row(row)


@contextmanager
def open_copy_writer(
    model: type[models.Model], columns: Sequence[str]
) -> Iterator[Callable[[Sequence[Any]], None]]:
    """Start a COPY into `columns` of `model`, and yield a function that writes one row.

    Omitted columns take their `db_default`. The format is binary, so each value must have its
    column's type, except that JSON is passed as serialized text.
    """
    column_list = ", ".join(map(connection.ops.quote_name, columns))
    types = {field.column: field.db_type(connection) for field in model._meta.concrete_fields}
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.adapters.register_dumper(None, _JsonTextDumper)
        with cursor.copy(f"COPY {model._meta.db_table} ({column_list}) FROM STDIN BINARY") as copy:
            copy.set_types([str(types[column]).partition("(")[0] for column in columns])
            yield copy.write_row


def build_choices_constraint(
    field: str, choices: type[models.Choices], *, name: str
) -> models.CheckConstraint:
    """Return a check constraint that restricts `field` to the values of `choices`."""
    return models.CheckConstraint(condition=models.Q(**{f"{field}__in": choices.values}), name=name)


class _JsonTextDumper(Dumper):
    """Writes serialized JSON as jsonb, so that many rows can share one serialization."""

    format = Format.BINARY
    oid = psycopg.postgres.types["jsonb"].oid

    def dump(self, text: str) -> bytes:
        return b"\x01" + text.encode()  # The first byte is the version of jsonb's binary format.


def _get_sqlstate(error: BaseException) -> str | None:
    return getattr(error.__cause__ if isinstance(error, db.Error) else error, "sqlstate", None)


def _create_preparing_cursor(session: psycopg.Connection[Any]) -> psycopg.Cursor[Any]:
    """Return a cursor that binds parameters on the server, as prepared statements require."""
    # A plan cached while a table was small must not be used after a burst has filled the table.
    now = time.monotonic()
    if now - _plans_discarded_at.setdefault(session, now) > MAX_PLAN_AGE_SECONDS:
        session.execute("DISCARD PLANS")
        _plans_discarded_at[session] = now
    cursor = psycopg.Cursor(session)
    assert _TIMESTAMPTZ_LOADER
    cursor.adapters.register_loader(_TIMESTAMPTZ_OID, _TIMESTAMPTZ_LOADER)
    return cursor
