"""Pauses a destination automatically, so that one outage does not leave many sends unknown."""

from datetime import datetime

from django.conf import settings

from config.common.reasons import define_reason
from outbound.circuit_breaker import CircuitBreaker
from outbound.outcome import Fault, Outcome, Result
from publishing.delivery.persistence import add_journal_entry, lock_destination
from publishing.models import Destination, JournalAction

PAUSE_REASONS = {
    pause: define_reason(f"paused.{pause}", pause.label) for pause in Destination.Pause
}
# The faults that pause a destination at once.
PAUSES_BY_FAULT = {
    Fault.CREDENTIALS: Destination.Pause.CREDENTIALS,
    Fault.PRIVATE_ADDRESS: Destination.Pause.PRIVATE_ADDRESS,
}


def update_circuit_breaker(
    destination: Destination, outcome: Outcome, now: datetime, *, is_new_unknown: bool
) -> None:
    """Count `outcome` in the circuit breaker of `destination`, and pause it if the breaker trips.

    `is_new_unknown` is True if `outcome` has just made a publication unknown. Only those count
    toward PUBLISH_PAUSE_AFTER_UNKNOWNS: resends, preparation steps and late results do not.
    The breaker never closes by itself; see `publishing.actions.pauses.clear_pause`.
    """
    is_definite = bool(outcome.reply) and outcome.result in (Result.ACCEPTED, Result.REFUSED)
    fault_pause = outcome.fault and PAUSES_BY_FAULT.get(outcome.fault)
    if not (is_new_unknown or is_definite or fault_pause):
        return
    # The result for any other outcome does not depend on the count, so it needs no lock or read.
    unknown_count = lock_destination(destination.pk).unknowns_in_a_row if is_new_unknown else 0
    breaker = CircuitBreaker(
        tripping_faults=frozenset(PAUSES_BY_FAULT),
        max_unknown_count=settings.PUBLISH_PAUSE_AFTER_UNKNOWNS,
    )
    update = breaker.evaluate_outcomes([outcome], failure_count=unknown_count, is_open=False)

    row = Destination.objects.filter(pk=destination.pk)
    if is_new_unknown:
        row.update(unknowns_in_a_row=update.failure_count)
    elif is_definite:
        row.filter(unknowns_in_a_row__gt=0).update(unknowns_in_a_row=0)
    if update.tripped_by:
        pause = fault_pause or Destination.Pause.UNKNOWNS
        if row.filter(pause="").update(pause=pause, paused_at=now):
            add_journal_entry(destination, JournalAction.PAUSED, reason=PAUSE_REASONS[pause])
