"""Publish and subscribe over PostgreSQL's LISTEN/NOTIFY.

A payload can be lost, so it is only a hint: a subscriber reads the tables for the actual state.
"""

import asyncio
from collections.abc import AsyncIterator

import psycopg
import structlog
from django.db import connection
from psycopg import sql

from config.common.db import execute_prepared
from outbound.backoff import RECONNECT_BACKOFF

log = structlog.get_logger(__name__)

WORK_CHANNEL = "vestnik_work"

_NOTIFY = "SELECT pg_notify(%s, payload) FROM unnest(%s::text[]) AS payload"


def notify_workers(*queue_names: str) -> None:
    """Wake the runners for `queue_names` in all dispatchers when the transaction commits."""
    publish_payloads(WORK_CHANNEL, *queue_names)


def publish_payloads(channel: str, *payloads: str) -> None:
    """Send each of `payloads` to `channel` when the current transaction commits."""
    if payloads:
        execute_prepared(_NOTIFY, channel, list(payloads))


async def subscribe_to_channel(channel: str) -> AsyncIterator[str | None]:
    """Yield each payload that is sent to `channel`, reconnecting after any outage.

    Yield None after each connect, because payloads sent before it were missed.
    """
    parameters = connection.get_connection_params()
    del parameters["cursor_factory"]
    failure_count = 0
    while True:
        try:
            async with await psycopg.AsyncConnection.connect(
                **parameters, autocommit=True
            ) as listener:
                await listener.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
                failure_count = 0
                yield None
                async for notification in listener.notifies():
                    yield notification.payload
        except psycopg.OperationalError:
            failure_count += 1
            log.warning("listener-disconnected", channel=channel, failures=failure_count)
            await asyncio.sleep(RECONNECT_BACKOFF.get_delay(failure_count))
