"""Runs synchronous ORM calls from asynchronous code."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import structlog
from django.db import connections

from config.common.db import is_connection_error, is_transaction_conflict
from outbound.backoff import RECONNECT_BACKOFF

log = structlog.get_logger(__name__)


class DatabaseExecutor:
    """Runs functions one at a time on a dedicated thread, with its own database connection."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=name)

    async def run[T](self, function: Callable[[], T]) -> T:
        """Return `function()`. If it raises, close the connection, so the next call reconnects."""

        def call_function() -> T:
            try:
                return function()
            except Exception:
                connections.close_all()
                raise

        return await asyncio.get_running_loop().run_in_executor(self._executor, call_function)

    async def run_with_retry[T](
        self, function: Callable[[], T], *, should_stop: Callable[[], bool] = lambda: False
    ) -> T:
        """Return `function()`, retrying with backoff after connection errors and conflicts.

        Any other error is raised at once. So is a retryable one if `should_stop()` is true.
        """
        failure_counter = count(1)
        while True:
            try:
                return await self.run(function)
            except Exception as error:
                is_retryable = is_connection_error(error) or is_transaction_conflict(error)
                if not is_retryable or should_stop():
                    raise
                log.warning("database-retry", thread=self._name, error=type(error).__name__)
            await asyncio.sleep(RECONNECT_BACKOFF.get_delay(next(failure_counter)))

    async def close(self) -> None:
        await self.run(connections.close_all)
        self._executor.shutdown()
