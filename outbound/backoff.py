"""Retry delays."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Exponential backoff in seconds, with jitter to spread out the retries of a shared failure."""

    initial_delay: float
    max_delay: float

    def get_delay(self, failure_count: int, retry_after: float | None = None) -> float:
        """Return the delay after `failure_count` consecutive failures, at least `retry_after`."""
        ceiling: float = min(self.initial_delay * 2 ** min(failure_count - 1, 30), self.max_delay)
        return max(random.uniform(ceiling / 2, ceiling), retry_after or 0)


RECONNECT_BACKOFF = Backoff(initial_delay=0.2, max_delay=10)
