"""The two interfaces that the dispatcher runs: `Queue` and `DatabaseTask`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound.outcome import Outcome, Result

# These are defined here and not in `runners`, which only the dispatcher imports, so that every
# process can format them.
SEND_NOT_STARTED = define_reason(
    "worker.send_not_started", _("The dispatcher was held up and did not start the send.")
)
SEND_CRASHED = define_reason("worker.send_crashed", _("Vestnik failed in the middle of the send."))

# A job that has not started this long after its claim is not sent: its outcome is START_TIMED_OUT.
START_TIMEOUT = timedelta(seconds=5)
START_TIMED_OUT = Outcome(result=Result.NOT_SENT, reason=SEND_NOT_STARTED)
# A lease lasts for the send's own timeout plus this margin, so that no send outlives its lease.
LEASE_MARGIN = START_TIMEOUT + timedelta(seconds=10)


@dataclass(frozen=True)
class Claim[Job]:
    """The result of `Queue.claim`: the claimed jobs, and when to claim again."""

    jobs: Sequence[Job] = ()
    next_poll_seconds: float | None = None
    """The delay before the next claim, if more jobs are already due. Otherwise None."""
    throttled: bool = False
    """Whether that delay applies even if the runner is woken earlier, as for a rate limit."""


class Queue[Job](ABC):
    """Jobs that are sent to an external service: `claim`, then `send`, then `record`.

    `claim`, `get_claimed_jobs` and `record` are synchronous, and run on the runner's database
    thread. `send` runs on the event loop, so a job must be plain data.
    """

    name: str
    """Identifies the queue in `notify_workers`, metrics, spans and logs."""
    concurrency: int
    """The maximum number of concurrent `send` calls in one dispatcher."""

    @abstractmethod
    def claim(self, token: UUID, limit: int) -> Claim[Job]:
        """Mark at most `limit` due jobs with `token` and a lease, commit, and return them."""

    @abstractmethod
    def get_claimed_jobs(self, token: UUID) -> Sequence[Job]:
        """Return the jobs that are marked with `token`.

        This is called after `claim` raised a retryable error, because the transaction may have
        committed before the connection was lost.
        """

    @abstractmethod
    async def send(self, job: Job) -> Outcome:
        """Send `job` within its timeout, without using the ORM.

        The runner calls this at most once per claim, and records an exception as UNKNOWN.
        """

    @abstractmethod
    def record(self, results: Sequence[tuple[Job, Outcome]]) -> None:
        """Save `results`. This must be idempotent: after an error it gets the same ones again."""

    def get_traceparent(self, job: Job) -> str:
        """Return the traceparent that the span of `job` continues, or "" to start a new trace."""
        return ""

    async def close(self) -> None:  # noqa: B027 (most queues have no connections)
        """Close any connections to the external service."""


class DatabaseTask(ABC):
    """Background work that only uses the database, and so needs no claim or lease."""

    name: str
    """Identifies the task in `notify_workers` and logs."""

    @abstractmethod
    def process_batch(self) -> bool:
        """Process one bounded batch in one transaction, and return whether there was any work."""
