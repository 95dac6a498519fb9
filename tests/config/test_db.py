from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection, transaction

from config.common.db import (
    execute_prepared,
    get_database_time,
    is_connection_error,
    limit_idle_transactions,
    open_copy_writer,
)
from notifications.delivery.recovery import sweep_stale_notifications
from notifications.models import Inbox

SELECT_BY_ID = "SELECT id FROM items WHERE id = ANY(%s)"
ACQUIRE_LOCK = "SELECT pg_advisory_xact_lock(1)"


def get_scanned_row_count():
    return execute_prepared("SELECT pg_stat_get_xact_tuples_returned('items'::regclass)")[0][0]


def test_statement_without_result_set(db):
    assert execute_prepared("CREATE TEMP TABLE empty_table ()") == []


@pytest.mark.parametrize(("max_plan_age", "expects_full_scan"), [(0, False), (3600, True)])
def test_cached_plan_expires(db, monkeypatch, max_plan_age, expects_full_scan):
    monkeypatch.setattr("config.common.db.MAX_PLAN_AGE_SECONDS", 3600)
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE items AS SELECT generate_series(1, 10) AS id")
        cursor.execute("CREATE INDEX ON items (id); ANALYZE items")
        for _ in range(20):
            execute_prepared(SELECT_BY_ID, [1])
        cursor.execute("INSERT INTO items SELECT generate_series(11, 50000)")
    monkeypatch.setattr("config.common.db.MAX_PLAN_AGE_SECONDS", max_plan_age)
    initial_count = get_scanned_row_count()

    assert execute_prepared(SELECT_BY_ID, [1]) == [(1,)]
    assert (get_scanned_row_count() - initial_count >= 50_000) is expects_full_scan


def test_idle_transaction_releases_locks(transactional_db, monkeypatch):
    monkeypatch.setattr("config.common.db.STALL_TIMEOUT_SECONDS", 1)
    locked, resumed = Event(), Event()

    def hold_lock():
        try:
            with limit_idle_transactions(), transaction.atomic():
                connection.cursor().execute(ACQUIRE_LOCK)
                locked.set()
                resumed.wait(60)
                get_database_time()
        finally:
            connection.close()

    with ThreadPoolExecutor() as executor:
        stalled_future = executor.submit(hold_lock)
        assert locked.wait(60)
        connection.cursor().execute(ACQUIRE_LOCK)
        resumed.set()

    assert is_connection_error(stalled_future.exception())


def test_sweep_terminates_stalled_copy(transactional_db, monkeypatch, wait_until):
    locked, resumed = Event(), Event()

    def hold_lock():
        try:
            with transaction.atomic():
                connection.cursor().execute(ACQUIRE_LOCK)
                with open_copy_writer(Inbox, ["recipient_id", "last_position"]):
                    locked.set()
                    resumed.wait(60)
        finally:
            connection.close()

    def sweep_and_try_lock():
        sweep_stale_notifications()
        return execute_prepared("SELECT pg_try_advisory_xact_lock(1)") == [(True,)]

    with ThreadPoolExecutor() as executor:
        stalled_future = executor.submit(hold_lock)
        assert locked.wait(60)
        assert not sweep_and_try_lock()
        monkeypatch.setattr("config.common.db.STALL_TIMEOUT_SECONDS", 0)
        wait_until(sweep_and_try_lock)
        resumed.set()

    assert is_connection_error(stalled_future.exception())
