"""A Celery beat scheduler that survives a database outage."""

import time
from itertools import count
from typing import Any

import structlog
from django import db
from django_celery_beat.schedulers import DatabaseScheduler

from outbound.backoff import RECONNECT_BACKOFF

log = structlog.get_logger(__name__)


class Scheduler(DatabaseScheduler):  # type: ignore[misc]
    """A DatabaseScheduler that reconnects after database errors.

    Nothing restarts a beat that is embedded in a worker, and without it no stale send is swept.
    """

    # Disables Celery's cached producer, which never reconnects once its retries are exhausted.
    producer = None

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """Publish the task of the schedule entry `entry` over a new broker connection."""
        with self.app.connection_for_write() as connection:
            super().apply_entry(entry, self.Producer(connection, auto_declare=False))

    def all_as_schedule(self) -> Any:
        """Load the schedule, retrying with backoff until the database is available."""
        failure_counter = count(1)
        while True:
            try:
                return super().all_as_schedule()
            except db.Error as error:
                log.warning("database-retry", thread="beat", error=type(error).__name__)
                db.connection.close()
            time.sleep(RECONNECT_BACKOFF.get_delay(next(failure_counter)))
