"""Pushes inbox changes to open streams. A process has one listener and one reader for all.

A stream is read only when its inbox has changed and its client has consumed the previous update.
So an idle inbox causes no queries, and a slow client causes no backlog.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from uuid import UUID

import structlog
from django.conf import settings
from django.db import connections

from notifications.inbox.delivery import INBOX_CHANNEL
from notifications.inbox.queries import (
    MAX_ITEMS_PER_UPDATE,
    InboxCursor,
    InboxUpdate,
    get_inbox_updates,
)
from outbound.worker.db_executor import DatabaseExecutor
from outbound.worker.pubsub import subscribe_to_channel

log = structlog.get_logger(__name__)

BATCH_SIZE = 200

_database_executor = DatabaseExecutor("streams")


@dataclass(eq=False)
class Stream:
    """The state of one client connection."""

    user_id: UUID
    position: int
    is_stale: bool = True
    """Whether the inbox may have changed since the last read began."""
    is_ready: bool = True
    """Whether the client has consumed the last update."""
    queue: asyncio.Queue[InboxUpdate | None] = field(default_factory=asyncio.Queue)


class StreamBroadcaster:
    """Tracks the open streams of a process. Its background task runs while any is open."""

    def __init__(self) -> None:
        self._streams: dict[UUID, set[Stream]] = {}
        self._due_streams: dict[Stream, None] = {}  # An ordered set, read in FIFO order.
        self._has_due_streams = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def can_open_stream(self, user_id: UUID) -> bool:
        """Return whether `user_id` has fewer than STREAMS_PER_RECIPIENT open streams."""
        limit: int = settings.STREAMS_PER_RECIPIENT
        return len(self._streams.get(user_id, ())) < limit

    @asynccontextmanager
    async def open_stream(self, cursor: InboxCursor) -> AsyncIterator[Stream]:
        """Register a stream that starts after `cursor`, for the duration of the context."""
        stream = Stream(*cursor)
        if self._task is None or self._task.done():
            self._has_due_streams = asyncio.Event()
            # The task gets an empty context, because it outlives the request that starts it.
            self._task = asyncio.create_task(self._run_loops(), context=Context())
        self._streams.setdefault(stream.user_id, set()).add(stream)
        self._schedule_read(stream)
        try:
            yield stream
        finally:
            self._due_streams.pop(stream, None)
            stream.is_ready = False
            self._streams[stream.user_id].remove(stream)
            if not self._streams[stream.user_id]:
                del self._streams[stream.user_id]
            if self._task and not self._streams:
                self._task.cancel()
                self._task = None

    async def wait_for_update(self, stream: Stream) -> InboxUpdate | None:
        """Return the next update of `stream`, or None if it must end. Safe to cancel."""
        update = await stream.queue.get()
        stream.is_ready = True
        self._schedule_read(stream)
        return update

    def _schedule_read(self, stream: Stream) -> None:
        if stream.is_stale and stream.is_ready:
            self._due_streams[stream] = None
            self._has_due_streams.set()

    async def _run_loops(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen_for_changes())
                group.create_task(self._push_updates())
        except Exception:
            log.exception("streams-crashed")
            # End every stream. Each client reconnects and resumes from its last position.
            for stream in chain.from_iterable(self._streams.values()):
                stream.queue.put_nowait(None)

    async def _listen_for_changes(self) -> None:
        async for payload in subscribe_to_channel(INBOX_CHANNEL):
            # None follows each connection, when any inbox may have changed unnoticed.
            user_ids = self._streams if payload is None else map(UUID, payload.split(","))
            for user_id in user_ids:
                for stream in self._streams.get(user_id, ()):
                    stream.is_stale = True
                    self._schedule_read(stream)

    async def _push_updates(self) -> None:
        while await self._has_due_streams.wait():
            streams = list(islice(self._due_streams, BATCH_SIZE))
            for stream in streams:
                del self._due_streams[stream]
                stream.is_stale = stream.is_ready = False
            if not self._due_streams:
                self._has_due_streams.clear()
            if not streams:
                continue

            cursors = [InboxCursor(stream.user_id, stream.position) for stream in streams]
            updates = await _database_executor.run_with_retry(partial(_fetch_updates, cursors))
            for stream, update in zip(streams, updates, strict=True):
                if update.items:
                    stream.position = update.items[-1].position
                stream.is_stale |= len(update.items) == MAX_ITEMS_PER_UPDATE
                stream.queue.put_nowait(update)


def _fetch_updates(cursors: list[InboxCursor]) -> list[InboxUpdate]:
    updates = get_inbox_updates(cursors)
    connections.close_all()  # Returns the connection to the pool.
    return updates


broadcaster = StreamBroadcaster()
