"""Thread-safe primitives for scripting the responses of a fake server."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

STREAM_INTERVAL_SECONDS = 0.1


class ResponseQueue[ResponseT, RequestT]:
    """Scripted responses. Queued ones are used once each, in order, before any default.

    A response applies only to the requests for which its `when` predicate returns true.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queued: list[tuple[ResponseT, Callable[[RequestT], bool]]] = []
        self._defaults: list[tuple[ResponseT, Callable[[RequestT], bool]]] = []

    @property
    def queued(self) -> list[ResponseT]:
        return [response for response, _ in self._queued]

    @property
    def defaults(self) -> list[ResponseT]:
        return [response for response, _ in self._defaults]

    def enqueue(
        self, *responses: ResponseT, when: Callable[[RequestT], bool] = lambda request: True
    ) -> None:
        with self._lock:
            self._queued += [(response, when) for response in responses]

    def set_default(
        self, response: ResponseT, *, when: Callable[[RequestT], bool] = lambda request: True
    ) -> None:
        """Use `response` when no queued one matches. It takes precedence over earlier defaults."""
        with self._lock:
            self._defaults.insert(0, (response, when))

    def clear_defaults(self) -> None:
        with self._lock:
            self._defaults = []

    def clear(self) -> None:
        with self._lock:
            self._queued, self._defaults = [], []

    def pop_response(
        self, request: RequestT, predicate: Callable[[ResponseT], bool] = lambda response: True
    ) -> ResponseT | None:
        """Return the first response that matches `request` and `predicate`, and dequeue it."""
        with self._lock:
            for index, (response, when) in enumerate(self._queued):
                if predicate(response) and when(request):
                    return self._queued.pop(index)[0]
            for response, when in self._defaults:
                if predicate(response) and when(request):
                    return response
        return None


class Gate:
    """Blocks a server's coroutines until another thread calls `release()`."""

    def __init__(self) -> None:
        self._waiters: list[Future[None]] = []

    @property
    def held_count(self) -> int:
        return len(self._waiters)

    async def wait(self) -> None:
        waiter: Future[None] = Future()
        self._waiters.append(waiter)
        try:
            await asyncio.wrap_future(waiter)
        finally:
            if waiter in self._waiters:
                self._waiters.remove(waiter)

    def release(self) -> None:
        """Unblock the current waiters. Later calls to `wait()` block again."""
        while self._waiters:
            waiter = self._waiters.pop(0)
            if waiter.set_running_or_notify_cancel():
                waiter.set_result(None)


async def wait_forever() -> None:
    await asyncio.Event().wait()
