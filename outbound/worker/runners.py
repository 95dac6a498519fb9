"""Runners poll one queue or database task each.

Every runner has its own database thread and connection, so a slow one does not block the others.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import structlog

from config.common.reasons import format_reason_in_english
from outbound.metrics import SENDS
from outbound.outcome import Outcome, Result
from outbound.telemetry import tracing
from outbound.telemetry.counters import flush_counters
from outbound.worker.db_executor import DatabaseExecutor
from outbound.worker.queues import (
    SEND_CRASHED,
    START_TIMED_OUT,
    START_TIMEOUT,
    Claim,
    DatabaseTask,
    Queue,
)

log = structlog.get_logger(__name__)

# Seconds to wait for in-flight sends before calling `record()`. One transaction costs about the
# same for one result as for a batch.
RECORD_LINGER_SECONDS = 0.005
# A send that is accepted within this time counts toward enabling prefetch.
FAST_SEND_SECONDS = 0.1
# With prefetch, a runner holds up to this many times `concurrency` claimed jobs.
PREFETCH_MULTIPLIER = 2


@dataclass(frozen=True)
class PollResult:
    """The result of `Runner.run_once`."""

    did_work: bool
    """Whether the poll claimed, recorded or processed anything."""
    next_poll_seconds: float | None = None
    """The delay before the next poll, if more work is already due. Otherwise None."""


class Runner(ABC):
    """What a `Worker` polls. `is_stopping` returns whether the worker is shutting down."""

    def __init__(self, name: str, is_stopping: Callable[[], bool]) -> None:
        self.name = name
        self.is_stopping = is_stopping
        self.wakeup_event = asyncio.Event()
        self.database = DatabaseExecutor(name)

    @property
    def has_pending_jobs(self) -> bool:
        """Whether any job is claimed and its outcome is not yet recorded."""
        return False

    @abstractmethod
    async def run_once(self) -> PollResult:
        """Poll once. During a database outage this blocks and retries."""

    async def close(self) -> None:
        """Flush the counters and close the runner's connections."""
        await self.database.run(flush_counters)
        await self.database.close()


class TaskRunner(Runner):
    """Processes one batch of a `DatabaseTask` per poll, and polls again at once if it had work."""

    def __init__(self, task: DatabaseTask, is_stopping: Callable[[], bool]) -> None:
        super().__init__(task.name, is_stopping)
        self._task = task

    async def run_once(self) -> PollResult:
        did_work = await self.database.run_with_retry(
            self._task.process_batch, should_stop=self.is_stopping
        )
        return PollResult(did_work, next_poll_seconds=0 if did_work else None)


class QueueRunner[Job](Runner):
    """Claims, sends and records the jobs of a `Queue`.

    Each claimed job is an asyncio task, and a semaphore lets `queue.concurrency` of them send at
    once. A finished task adds its outcome to a buffer and wakes the runner to record it.

    Prefetch is enabled for a poll only if `concurrency` sends were fast since the previous poll.
    Behind slow sends, prefetched jobs would exceed START_TIMEOUT, and a crash leaves the outcome
    of every claimed job unknown.
    """

    def __init__(self, queue: Queue[Job], is_stopping: Callable[[], bool]) -> None:
        super().__init__(queue.name, is_stopping)
        self._queue = queue
        self._send_tasks: set[asyncio.Task[None]] = set()
        self._unrecorded_results: list[tuple[Job, Outcome]] = []
        self._send_semaphore = asyncio.Semaphore(queue.concurrency)
        self._fast_send_count = 0
        self._throttled_until = 0.0

    @property
    def has_pending_jobs(self) -> bool:
        return bool(self._send_tasks or self._unrecorded_results)

    async def run_once(self) -> PollResult:
        """Record the finished sends, then claim jobs for the free slots and start sending them."""
        if self._unrecorded_results and self._send_tasks:
            await asyncio.wait(self._send_tasks, timeout=RECORD_LINGER_SECONDS)
        results, self._unrecorded_results = self._unrecorded_results, []
        slot_count = self._queue.concurrency
        if self._fast_send_count >= self._queue.concurrency:
            slot_count *= PREFETCH_MULTIPLIER
        self._fast_send_count = 0
        if results:
            SENDS.increment((self.name, outcome.result) for _, outcome in results)
            await self._record_results(results)

        # A job occupies its slot from its claim until its outcome is recorded.
        free_slot_count = slot_count - len(self._send_tasks) - len(self._unrecorded_results)
        if self.is_stopping() or free_slot_count <= 0:
            return PollResult(did_work=bool(results))
        if (throttle_seconds := self._throttled_until - time.monotonic()) > 0:
            return PollResult(did_work=bool(results), next_poll_seconds=throttle_seconds)

        claim, claimed_at = await self._claim_jobs(free_slot_count)
        if claim.throttled and claim.next_poll_seconds:
            self._throttled_until = claimed_at + claim.next_poll_seconds
        start_deadline = claimed_at + START_TIMEOUT.total_seconds()
        for job in claim.jobs:
            task = asyncio.create_task(self._run_job(job, start_deadline))
            self._send_tasks.add(task)
            task.add_done_callback(self._send_tasks.discard)
            task.add_done_callback(lambda _: self.wakeup_event.set())
        return PollResult(bool(results or claim.jobs), claim.next_poll_seconds)

    async def close(self) -> None:
        await self._queue.close()
        await super().close()

    async def _claim_jobs(self, limit: int) -> tuple[Claim[Job], float]:
        """Claim at most `limit` jobs. Return the claim and the monotonic time at which it began.

        A failed attempt may have committed, so a retry first looks for jobs with its token. They
        keep the time of that attempt, because their lease is already running.
        """
        token = uuid4()
        started_at: float | None = None

        def claim_or_recover_jobs() -> tuple[Claim[Job], float]:
            nonlocal started_at
            if started_at is not None and (jobs := self._queue.get_claimed_jobs(token)):
                return Claim(jobs), started_at
            started_at = time.monotonic()
            return self._queue.claim(token, limit), started_at

        return await self.database.run_with_retry(
            claim_or_recover_jobs, should_stop=self.is_stopping
        )

    async def _run_job(self, job: Job, start_deadline: float) -> None:
        """Send `job`, unless `start_deadline` passes first, and buffer its outcome."""
        async with self._send_semaphore:
            started_at = time.monotonic()
            try:
                is_late = started_at > start_deadline
                outcome = START_TIMED_OUT if is_late else await self._send_in_span(job)
            except Exception:
                log.exception("send-crashed", queue=self.name)
                outcome = Outcome(result=Result.UNKNOWN, reason=SEND_CRASHED)
        if outcome.result is Result.ACCEPTED and time.monotonic() - started_at < FAST_SEND_SECONDS:
            self._fast_send_count += 1
        self._unrecorded_results.append((job, outcome))

    async def _send_in_span(self, job: Job) -> Outcome:
        traceparents = [self._queue.get_traceparent(job)]
        with tracing.start_spans(f"send {self.name}", traceparents, "CLIENT") as spans:
            outcome = await self._queue.send(job)
            for span in spans:
                span.set_attribute("vestnik.result", outcome.result.value)
                if outcome.result is not Result.ACCEPTED:
                    tracing.set_span_error(span, format_reason_in_english(outcome.reason))
        return outcome

    async def _record_results(self, results: list[tuple[Job, Outcome]]) -> None:
        """Save `results`, retrying through an outage even during shutdown. Never resend.

        After any other error, save them one by one, so that one bad result does not lose the
        rest. A job whose result cannot be saved is left for recovery when its lease expires.
        """
        try:
            await self.database.run_with_retry(partial(self._queue.record, results))
        except Exception:
            log.exception("record-crashed", queue=self.name, results=len(results))
            if len(results) > 1:
                for result in results:
                    await self._record_results([result])
