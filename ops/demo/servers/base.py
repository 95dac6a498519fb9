"""The start/stop interface that all of the servers implement."""

import asyncio
import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Self

import uvloop


class Server(ABC):
    """A server whose address and data persist across `stop()` and `start()`."""

    @abstractmethod
    def start(self) -> None:
        """Block until the server accepts connections. Do nothing if it is already running."""

    @abstractmethod
    def stop(self) -> None:
        """Block until the server has stopped. Do nothing if it is not running."""

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()


class ThreadedServer(Server):
    """Runs `listen()` on an event loop in a dedicated thread."""

    _thread_state: tuple[threading.Thread, Future[None]] | None = None

    @abstractmethod
    def listen(self) -> AbstractAsyncContextManager[None]:
        """Return a context manager that listens on entry and closes all connections on exit."""

    def start(self) -> None:
        if self._thread_state:
            return
        started: Future[None] = Future()
        stopped: Future[None] = Future()
        thread = threading.Thread(
            target=uvloop.run, args=[self._serve(started, stopped)], daemon=True
        )
        thread.start()
        started.result()
        self._thread_state = thread, stopped

    def stop(self) -> None:
        if self._thread_state:
            thread, stopped = self._thread_state
            self._thread_state = None
            stopped.set_result(None)
            thread.join()

    async def _serve(self, started: Future[None], stopped: Future[None]) -> None:
        try:
            async with self.listen():
                started.set_result(None)
                await asyncio.wrap_future(stopped)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
