import asyncio
import time
from collections import defaultdict
from datetime import timedelta

import pytest
import uvloop
from django.db import OperationalError

from outbound.outcome import Outcome, Result
from outbound.worker.queues import Claim, DatabaseTask, Queue
from outbound.worker.worker import Worker

pytestmark = pytest.mark.django_db(transaction=True)


class FakeQueue(Queue):
    name = "fake"
    concurrency = 4

    def __init__(self, due):
        self.due, self.claims = list(due), defaultdict(list)
        self.sent, self.recorded = [], {}

    def claim(self, token, limit):
        self.claims[token], self.due = self.due[:limit], self.due[limit:]
        return Claim(self.claims[token])

    def get_claimed_jobs(self, token):
        return self.claims[token]

    async def send(self, job):
        self.sent.append(job)
        return Outcome(result=Result.ACCEPTED)

    def record(self, results):
        self.recorded.update({job: outcome.result for job, outcome in results})


def run_until_idle(*sources):
    uvloop.run(Worker(sources, until_idle=True).run())


def test_claim_recovered_after_connection_loss():
    class DisconnectingQueue(FakeQueue):
        def claim(self, token, limit):
            is_first_claim, claim = not self.claims, super().claim(token, limit)
            if is_first_claim:
                raise OperationalError("server closed the connection")
            return claim

    run_until_idle(queue := DisconnectingQueue(range(10)))

    assert sorted(queue.sent) == list(range(10))


def test_start_timeout_skips_send(monkeypatch):
    monkeypatch.setattr("outbound.worker.runners.START_TIMEOUT", timedelta(seconds=-1))

    run_until_idle(queue := FakeQueue([1]))

    assert (queue.sent, queue.recorded) == ([], {1: Result.NOT_SENT})


class InstrumentedQueue(FakeQueue):
    """Tracks the peak number of concurrent sends, and of claimed jobs that are not recorded."""

    in_flight_count = max_in_flight_count = max_unrecorded_count = 0

    def claim(self, token, limit):
        claim = super().claim(token, limit)
        unrecorded_count = sum(map(len, self.claims.values())) - len(self.recorded)
        self.max_unrecorded_count = max(self.max_unrecorded_count, unrecorded_count)
        return claim

    async def send(self, job):
        self.in_flight_count += 1
        self.max_in_flight_count = max(self.max_in_flight_count, self.in_flight_count)
        await asyncio.sleep(0)
        self.in_flight_count -= 1
        return await super().send(job)


@pytest.mark.parametrize(
    ("fast_send_seconds", "unrecorded_count"), [(60, 8), (0, 4)], ids=["fast", "slow"]
)
def test_prefetch_requires_fast_sends(monkeypatch, fast_send_seconds, unrecorded_count):
    monkeypatch.setattr("outbound.worker.runners.FAST_SEND_SECONDS", fast_send_seconds)

    run_until_idle(queue := InstrumentedQueue(range(100)))

    assert sorted(queue.sent) == list(range(100))
    assert (queue.max_in_flight_count, queue.max_unrecorded_count) == (4, unrecorded_count)


def test_throttled_claim_delays_next():
    class ThrottledQueue(FakeQueue):
        def claim(self, token, limit):
            claimed_at.append(time.monotonic())
            return Claim(super().claim(token, 1).jobs, 0.2 if self.due else None, throttled=True)

    claimed_at = []
    run_until_idle(queue := ThrottledQueue([1, 2]))

    assert queue.sent == [1, 2]
    assert claimed_at[1] - claimed_at[0] > 0.1


def test_send_exception_is_unknown():
    class FailingSendQueue(FakeQueue):
        async def send(self, job):
            raise KeyError(job)

    run_until_idle(queue := FailingSendQueue([1]))

    assert queue.recorded == {1: Result.UNKNOWN}


def test_record_error_spares_other_results():
    class FailingRecordQueue(FakeQueue):
        def record(self, results):
            if any(job == 2 for job, _ in results):
                raise ValueError
            super().record(results)

    run_until_idle(queue := FailingRecordQueue(range(4)))

    assert (sorted(queue.recorded), sorted(queue.sent)) == ([0, 1, 3], [0, 1, 2, 3])


def test_until_idle_waits_for_dependent_work():
    upstream, downstream = FakeQueue(range(9)), FakeQueue([])

    class FollowUpTask(DatabaseTask):
        name = "follow-up"
        done = False

        def process_batch(self):
            if self.done or len(upstream.recorded) < 9:
                return False
            downstream.due, self.done = [1, 2], True
            return True

    run_until_idle(downstream, FollowUpTask(), upstream)

    assert downstream.sent == [1, 2]


def test_until_idle_raises_runner_error():
    class FailingClaimQueue(FakeQueue):
        def claim(self, token, limit):
            raise ValueError("claim failed")

    with pytest.raises(ValueError, match="claim failed"):
        run_until_idle(FailingClaimQueue([]), FakeQueue([]))
