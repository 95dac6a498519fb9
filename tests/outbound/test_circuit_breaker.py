import pytest

from outbound.circuit_breaker import BreakerUpdate, CircuitBreaker
from outbound.outcome import Fault, Outcome, Result

BREAKER = CircuitBreaker(
    tripping_faults=frozenset({Fault.UNREACHABLE, Fault.CREDENTIALS}), max_unknown_count=3
)
ACCEPTED = Outcome(result=Result.ACCEPTED)
REFUSED = Outcome(result=Result.REFUSED)
RATE_LIMITED = Outcome(result=Result.NOT_SENT, retry_after=1)
INVALID_ADDRESS = Outcome(result=Result.REFUSED, fault=Fault.ADDRESS)
UNREACHABLE = Outcome(result=Result.NOT_SENT, fault=Fault.UNREACHABLE)
UNAUTHORIZED = Outcome(result=Result.REFUSED, fault=Fault.CREDENTIALS)
TIMED_OUT = Outcome(result=Result.UNKNOWN, reason="timeout")
DISCONNECTED = Outcome(result=Result.UNKNOWN, reason="disconnected")


@pytest.mark.parametrize("outcome", [ACCEPTED, REFUSED, RATE_LIMITED, INVALID_ADDRESS])
@pytest.mark.parametrize("is_open", [False, True])
def test_definite_outcome_resets_breaker(outcome, is_open):
    outcomes = [UNREACHABLE, outcome, TIMED_OUT]

    update = BREAKER.evaluate_outcomes(outcomes, failure_count=2, is_open=is_open)

    assert update == BreakerUpdate(failure_count=0, tripped_by=None)


@pytest.mark.parametrize("outcome", [UNREACHABLE, UNAUTHORIZED])
def test_fault_trips_immediately(outcome):
    update = BREAKER.evaluate_outcomes([outcome], failure_count=0, is_open=False)

    assert update == BreakerUpdate(failure_count=1, tripped_by=outcome)


def test_faults_count_once_per_batch():
    outcomes = [UNREACHABLE, UNAUTHORIZED, TIMED_OUT]

    update = BREAKER.evaluate_outcomes(outcomes, failure_count=4, is_open=True)

    assert update == BreakerUpdate(failure_count=5, tripped_by=UNAUTHORIZED)


@pytest.mark.parametrize(
    ("failure_count", "expected"),
    [
        (0, BreakerUpdate(2)),
        (1, BreakerUpdate(3, DISCONNECTED)),
        (2, BreakerUpdate(4, DISCONNECTED)),
    ],
)
def test_unknowns_trip_at_threshold(failure_count, expected):
    outcomes = [TIMED_OUT, DISCONNECTED]

    update = BREAKER.evaluate_outcomes(outcomes, failure_count=failure_count, is_open=False)

    assert update == expected


def test_unknown_keeps_breaker_open():
    update = BREAKER.evaluate_outcomes([TIMED_OUT], failure_count=1, is_open=True)

    assert update == BreakerUpdate(failure_count=2, tripped_by=TIMED_OUT)


def test_unlisted_fault_does_not_trip():
    breaker = CircuitBreaker(tripping_faults=frozenset({Fault.CREDENTIALS}), max_unknown_count=3)

    update = breaker.evaluate_outcomes([UNREACHABLE], failure_count=2, is_open=False)

    assert update == BreakerUpdate(failure_count=0, tripped_by=None)
