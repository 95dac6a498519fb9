"""Runs a management command with one safeguard patched out, to test the invariant checks.

Usage: python -m tests.faults.safeguards SAFEGUARD COMMAND

`mock.patch.object` raises AttributeError if the product no longer has the patched name. The
product is imported inside each function, because that requires `django.setup()`.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple
from unittest import mock

import django
from django.core.management import call_command
from django.db import connection, transaction

from tests.faults.injection import KILL_CONSUMER, KILL_DISPATCHER, FaultType
from tests.faults.invariants import (
    ALL_FAULTS_TRIGGERED,
    ALL_RECOVERED,
    EXACT_NOTIFICATIONS,
    NO_DUPLICATE_MESSAGES,
)

REVERT_CLAIM = """
UPDATE notifications_notification SET status = 'pending', deliver_after = lease_until
WHERE status = 'sending' AND claim_token = %s
"""


@contextmanager
def disable_receipts():
    """Make the consumer treat every event as new."""
    from crm_ingest import pipeline, receipts

    claim_keys = receipts.claim_keys
    with (
        mock.patch.object(receipts, "claim_keys", lambda keys: claim_keys(keys) | set(keys)),
        # Duplicates within one transaction are dropped without a receipt. Small transactions
        # separate each duplicate from its original.
        mock.patch.object(pipeline, "MAX_RECIPIENTS_PER_TRANSACTION", 100),
    ):
        yield


@contextmanager
def disable_sending_status():
    """Replace the committed `sending` status with a visibility timeout, as in a task queue."""
    from notifications.delivery.queue import ChannelQueue

    claim = ChannelQueue.claim

    @transaction.atomic
    def claim_and_revert(self, token, limit):
        claimed = claim(self, token, limit)
        connection.cursor().execute(REVERT_CLAIM, [token])
        return claimed

    with mock.patch.object(ChannelQueue, "claim", claim_and_revert):
        yield


@contextmanager
def disable_commit_order():
    """Make the consumer commit the offsets of a batch before it stores the batch."""
    from crm_ingest.sources.kafka.client import KafkaSource

    poll, commit = KafkaSource.poll, KafkaSource.commit

    def poll_and_commit(self, **options):
        if records := poll(self, **options):
            commit(
                self, {(record.topic, record.partition): record.offset + 1 for record in records}
            )
        return records

    with mock.patch.object(KafkaSource, "poll", poll_and_commit):
        yield


class Safeguard(NamedTuple):
    """Within `disable()`, `fault_type` must violate `invariant` with `expected_message`."""

    disable: Callable[[], AbstractContextManager]
    fault_type: FaultType
    invariant: str
    expected_message: str

    def is_removal_detected(self, violations):
        """Return whether `violations` has the expected message, in an otherwise valid run.

        A process that the patch merely crashed would also lose notifications.
        """
        if violations[ALL_RECOVERED] or violations[ALL_FAULTS_TRIGGERED]:
            return False
        return any(self.expected_message in message for message in violations[self.invariant])


SAFEGUARDS = {
    "receipt": Safeguard(disable_receipts, KILL_CONSUMER, EXACT_NOTIFICATIONS, "extra:"),
    "claim": Safeguard(
        disable_sending_status, KILL_DISPATCHER, NO_DUPLICATE_MESSAGES, "arrived 2 times"
    ),
    "commit-order": Safeguard(disable_commit_order, KILL_CONSUMER, EXACT_NOTIFICATIONS, "missing:"),
}

if __name__ == "__main__":
    safeguard_name, command = sys.argv[1:]
    django.setup()
    with SAFEGUARDS[safeguard_name].disable():
        call_command(command)
