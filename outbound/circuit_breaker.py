"""Decides when sending to a service must stop. The caller stores the state and resumes sending."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from outbound.outcome import Fault, Outcome, Result


class BreakerUpdate(NamedTuple):
    failure_count: int
    """Consecutive failures, to be stored for the next call. Zero means the service is healthy."""
    tripped_by: Outcome | None = None
    """The outcome that opens the breaker or keeps it open, if there is one."""


@dataclass(frozen=True, kw_only=True)
class CircuitBreaker:
    """Opens on a service-wide fault, or after consecutive sends with an unknown result.

    Without it, one outage would turn a whole backlog into sends that a person has to check.
    """

    tripping_faults: frozenset[Fault]
    """The faults that open the breaker at once."""
    max_unknown_count: int

    def evaluate_outcomes(
        self, outcomes: Sequence[Outcome], *, failure_count: int, is_open: bool
    ) -> BreakerUpdate:
        """Return the state that follows `outcomes`, of which there is at least one.

        One definite answer shows that the service is healthy, whatever the other outcomes are.
        """
        faults = [outcome for outcome in outcomes if outcome.fault in self.tripping_faults]
        if any(
            outcome.result is not Result.UNKNOWN and outcome.fault not in self.tripping_faults
            for outcome in outcomes
        ):
            return BreakerUpdate(failure_count=0)
        if faults:
            return BreakerUpdate(failure_count + 1, tripped_by=faults[-1])
        failure_count += len(outcomes)
        is_tripped = is_open or failure_count >= self.max_unknown_count
        return BreakerUpdate(failure_count, tripped_by=outcomes[-1] if is_tripped else None)
