"""The dispatcher's main loop, which polls every runner until it is stopped."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

import structlog

from outbound.telemetry import heartbeat
from outbound.worker.pubsub import WORK_CHANNEL, subscribe_to_channel
from outbound.worker.queues import DatabaseTask, Queue
from outbound.worker.runners import PollResult, QueueRunner, Runner, TaskRunner

log = structlog.get_logger(__name__)

# The longest pause between polls. It covers a missed notification, and jobs that become due later.
POLL_INTERVAL_SECONDS = 1.0


class Worker:
    """Runs each queue and database task in `sources` concurrently, on one event loop.

    `listeners` are coroutine functions that run until cancelled, such as a bot's long poll.

    With `until_idle`, the worker stops when nothing is due, and raises a runner's exception
    instead of logging it. It then runs no listeners, which never finish, and no heartbeat.
    """

    def __init__(
        self,
        sources: Iterable[Queue[Any] | DatabaseTask],
        *,
        listeners: Iterable[Callable[[], Coroutine[Any, Any, None]]] = (),
        until_idle: bool = False,
    ) -> None:
        self._listeners = listeners
        self._until_idle = until_idle
        self._is_stopping = False
        self._error: Exception | None = None
        self._runners: list[Runner] = [
            TaskRunner(source, lambda: self._is_stopping)
            if isinstance(source, DatabaseTask)
            else QueueRunner(source, lambda: self._is_stopping)
            for source in sources
        ]
        # The state of `_stop_if_idle`.
        self._idle_runners: set[Runner] = set()
        self._active_runners: set[Runner] = set()
        self._work_generation = 0

    async def run(self) -> None:
        """Poll until `stop` is called and the outcome of every claimed job is recorded."""
        async with asyncio.TaskGroup() as group:
            background_tasks = [group.create_task(self._listen_for_work())]
            if not self._until_idle:
                background_tasks.append(group.create_task(heartbeat.run_heartbeat_loop("dispatch")))
                background_tasks += [group.create_task(listener()) for listener in self._listeners]
            await asyncio.gather(*map(self._run_poll_loop, self._runners))
            for task in background_tasks:
                task.cancel()
        if self._error:
            raise self._error

    def stop(self) -> None:
        """Begin a graceful shutdown: claim no more jobs, but send and record the claimed ones."""
        self._is_stopping = True
        self._wake_runners(self._runners)

    async def _run_poll_loop(self, runner: Runner) -> None:
        """Poll `runner` until the worker is stopping and the runner has no pending jobs."""
        while not self._is_stopping or runner.has_pending_jobs:
            # Cleared before the poll, so that a wakeup during the poll causes another one.
            runner.wakeup_event.clear()
            generation = self._work_generation
            try:
                result = await runner.run_once()
            except Exception as error:
                result = PollResult(did_work=False)
                if self._until_idle and not self._is_stopping:
                    self._error = error
                    self.stop()
                elif not self._is_stopping:
                    # Operators search logs for this event and field, so they keep their names.
                    log.exception("lane-crashed", lane=runner.name)
            if self._until_idle:
                self._stop_if_idle(runner, result, generation)
            if self._is_stopping and not runner.has_pending_jobs:
                break
            timeout = POLL_INTERVAL_SECONDS
            if result.next_poll_seconds is not None:
                timeout = min(result.next_poll_seconds, timeout)
            with suppress(TimeoutError):
                await asyncio.wait_for(runner.wakeup_event.wait(), timeout)
        await runner.close()

    def _stop_if_idle(self, runner: Runner, result: PollResult, generation: int) -> None:
        """Update the idle state with the `result` of `runner`'s poll, and stop if all are idle.

        One runner's work can create jobs for another. So each poll that does work increments
        `_work_generation` and empties `_idle_runners`. A runner becomes idle only by a poll that
        finds nothing due and began in the current generation; `generation` is the one it began in.

        A runner is active while it has pending or due jobs. The others are woken to poll again
        once none is active, and not after each of its polls.
        """
        if result.did_work:
            self._work_generation += 1
            self._idle_runners.clear()
            self._wake_runners([runner])
        if result.did_work or runner.has_pending_jobs or result.next_poll_seconds is not None:
            self._active_runners.add(runner)
            self._idle_runners.discard(runner)
            return
        self._active_runners.discard(runner)
        if generation == self._work_generation:
            self._idle_runners.add(runner)
        if len(self._idle_runners) == len(self._runners):
            self.stop()
        elif not self._active_runners:
            self._wake_runners(set(self._runners) - self._idle_runners)

    async def _listen_for_work(self) -> None:
        """Wake the runner that each notification names, and every runner after a reconnect."""
        async for name in subscribe_to_channel(WORK_CHANNEL):
            self._wake_runners(runner for runner in self._runners if name in (None, runner.name))

    @staticmethod
    def _wake_runners(runners: Iterable[Runner]) -> None:
        for runner in runners:
            runner.wakeup_event.set()
