"""Heartbeats: each process updates a row, so that a dead one can be shown and alerted on."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import Error, connections
from django.db.models.functions import Now

from outbound.models import Heartbeat
from outbound.telemetry.counters import flush_counters
from outbound.worker.db_executor import DatabaseExecutor

INTERVAL_SECONDS = 15


def get_instance_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def update_heartbeat(
    process: str, *, instance: str = "", detail: dict[str, Any] | None = None
) -> None:
    """Upsert the heartbeat of `instance`, by default this process, and flush the counters."""
    heartbeat = Heartbeat(
        process=process,
        instance=instance or get_instance_name(),
        seen_at=Now(),
        detail=detail or {},
    )
    Heartbeat.objects.bulk_create(
        [heartbeat],
        update_conflicts=True,
        unique_fields=["process", "instance"],
        update_fields=["seen_at", "detail"],
    )
    flush_counters()


def delete_heartbeat(process: str) -> None:
    """Delete this process's heartbeat at a clean shutdown, and flush the counters."""
    Heartbeat.objects.filter(process=process, instance=get_instance_name()).delete()
    flush_counters()


def is_alive(process: str) -> bool:
    """Return whether any instance of `process` has a recent heartbeat."""
    return Heartbeat.objects.filter_alive().filter(process=process).exists()


async def run_heartbeat_loop(process: str) -> None:
    """Update the heartbeat of `process` until cancelled, and then delete it.

    This runs on the event loop, so that a blocked loop stops the heartbeat.
    """
    database = DatabaseExecutor("heartbeat")
    try:
        while True:
            await database.run(partial(_write_ignoring_errors, update_heartbeat, process))
            await asyncio.sleep(INTERVAL_SECONDS)
    finally:
        await database.run(partial(_write_ignoring_errors, delete_heartbeat, process))
        await database.close()


def _write_ignoring_errors(write: Callable[[str], None], process: str) -> None:
    # A failed write needs no report: the missing heartbeat is the signal.
    with suppress(Error):
        write(process)
    connections.close_all()  # Do not hold a connection of the web process's pool while idle.
