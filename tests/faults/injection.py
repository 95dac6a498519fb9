"""The process and server faults, their bounds on unknown results, and their seeded schedule."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from tests.faults.observations import fetch_in_flight_sends
from tests.faults.receivers import (
    PERMANENT_ERROR,
    RECEIVER_FAULTS,
    SEND_TIMEOUT,
    TEMPORARY_ERROR,
    find_untriggered_faults,
)
from tests.faults.stack import CONSUMER_SESSION_TIMEOUT, EMAIL_CONCURRENCY, EPOCH, SMS_CONCURRENCY
from tests.faults.waiting import poll_until, wait_until

# Far below SEND_TIMEOUT, so that holding a response does not itself cause an unknown result.
HOLD_TIMEOUT = SEND_TIMEOUT / 4
# A lease is SEND_TIMEOUT plus 15 seconds. The other 4 seconds allow a sweep to run.
DISPATCHER_SUSPEND_SECONDS = SEND_TIMEOUT + 15 + 4
DROPPED_RESPONSE_COUNT = 25
# Twice each channel's concurrency, plus four sends to each of the three sites.
MAX_CLAIMED_SENDS = 2 * (EMAIL_CONCURRENCY + SMS_CONCURRENCY) + 4 * 3

SELECT_BLOCKED_CONSUMERS = """
SELECT application_name FROM pg_stat_activity
WHERE wait_event = 'relation' AND application_name LIKE 'consume_crm%'
"""


class TriggerTimeoutError(Exception):
    """The trigger condition of a fault was not met in time. The message describes the trigger."""


class FaultInjector:
    """Has a method for each fault, which first waits until the fault can do the most damage.

    A method that targets a dispatcher returns the send keys that were in flight.
    """

    def __init__(self, stack, workload, traffic, random):
        self._stack = stack
        self._processes = stack.processes
        self._workload = workload
        self._traffic = traffic
        self._random = random

    def kill_consumer(self):
        with self.block_consumer_in_transaction() as target_process:
            target_process.kill()
        target_process.start()

    def suspend_consumer(self):
        with self.block_consumer_in_transaction() as target_process:
            target_process.suspend()
        time.sleep(CONSUMER_SESSION_TIMEOUT + 1)
        target_process.resume()

    def kill_dispatcher(self):
        with self.block_dispatcher_in_send() as (target_process, in_flight_sends):
            target_process.kill()
        target_process.start()
        return in_flight_sends

    def suspend_dispatcher(self):
        """Suspend a dispatcher and resume it from a timer, so that later faults overlap."""
        self.wait_until_all_resumed()
        with self.block_dispatcher_in_send() as (target_process, in_flight_sends):
            target_process.suspend()
        timer = threading.Timer(DISPATCHER_SUSPEND_SECONDS, target_process.resume)
        timer.daemon = True
        timer.start()
        return in_flight_sends

    def kill_web_process(self):
        target_process = self._random.choice(self._processes.get_replicas("web"))
        self.wait_for_commits()
        target_process.kill()
        target_process.start()

    def restart_postgres(self):
        self.wait_for_commits()
        self._stack.postgres.stop(immediate=True)
        time.sleep(1)
        self._stack.postgres.start()

    def drop_connections(self):
        self.wait_for_commits()
        self._stack.proxy.drop_connections()

    def drop_commit_responses(self):
        proxy = self._stack.proxy
        target_count = proxy.dropped_response_count + DROPPED_RESPONSE_COUNT
        proxy.should_drop_response = lambda: self._random.random() < 0.3
        try:
            self.wait_for_trigger(
                lambda: proxy.dropped_response_count >= target_count,
                f"{DROPPED_RESPONSE_COUNT} dropped commit responses",
            )
        finally:
            proxy.should_drop_response = lambda: False

    def restart_kafka(self):
        self.wait_for_commits()
        with self._stack.kafka_client.producer_lock:
            self._stack.kafka.stop(immediate=True)
            self._stack.kafka_client.close_producer()
            self._stack.kafka.start()

    def force_rebalance(self):
        target_process = self._random.choice(self._processes.get_replicas("consume_crm"))
        target_process.stop()
        target_process.start()

    def reset_offsets(self):
        consumers = self._processes.get_replicas("consume_crm")
        for consumer in consumers:
            consumer.stop()
        wait_until(self._stack.kafka_client.try_reset_offsets, "the consumer group to be empty")
        for consumer in consumers:
            consumer.start()

    @contextmanager
    def block_consumer_in_transaction(self):
        """Yield a consumer that has read a batch and is blocked, until exit, on a table lock."""
        consumers = {each.name: each for each in self._processes.get_replicas("consume_crm")}
        with self._stack.open_connection() as connection:
            connection.execute("LOCK crm_ingest_receiptkey IN SHARE MODE")
            sessions = self.wait_for_trigger(
                lambda: self._stack.fetch_rows(SELECT_BLOCKED_CONSUMERS),
                "a blocked consumer",
                interval=0.2,
            )
            yield consumers[sessions[0].application_name]

    @contextmanager
    def block_dispatcher_in_send(self):
        """Yield a dispatcher whose email has been accepted, with the response held until exit.

        Also yield a set, which receives the send keys that are still in flight after exit.
        """
        receivers = self._stack.receivers
        dispatchers = self._processes.get_active_replicas("dispatch")
        in_flight_sends = set()
        hold = ExitStack()

        def find_blocked_dispatchers():
            envelopes = hold.enter_context(receivers.hold_responses())
            poll_until(lambda: len(envelopes) > EMAIL_CONCURRENCY, HOLD_TIMEOUT)
            # A critical email is sent first and may arrive twice, so it would hide a duplicate.
            from_addresses = {
                envelope.mail_from
                for envelope in envelopes.copy()
                if not self._workload.is_critical(receivers.parse_envelope_key(envelope))
            }
            blocked = [each for each in dispatchers if each.from_address in from_addresses]
            if not blocked:
                hold.close()
            return blocked

        with hold:
            candidates = self.wait_for_trigger(find_blocked_dispatchers, "a blocked dispatcher")
            yield self._random.choice(candidates), in_flight_sends
        # Allow the other dispatcher to record its results, and the target's last commit to finish.
        time.sleep(1)
        in_flight_sends |= fetch_in_flight_sends(self._stack)

    def wait_for_commits(self):
        """Wait for more than ten further commits, so that the fault occurs under write load."""
        proxy = self._stack.proxy
        initial_count = proxy.commit_count
        self.wait_for_trigger(lambda: proxy.commit_count > initial_count + 10, "commits")

    def wait_for_receiver_faults(self):
        """Wait until each scheduled receiver fault has triggered. A timeout fails an invariant."""
        receivers = self._stack.receivers

        def are_all_triggered():
            faulted_sends = receivers.get_faulted_sends()
            return not find_untriggered_faults(receivers.scheduled_faults, faulted_sends)

        self.poll_under_load(are_all_triggered, interval=0.5)

    def wait_until_all_resumed(self):
        wait_until(
            lambda: not any(replica.is_suspended for replica in self._processes),
            "suspended processes to resume",
        )

    def wait_for_trigger(self, condition, description, interval=0.01):
        """Return the first truthy result of `condition`, or raise TriggerTimeoutError."""
        if not (result := self.poll_under_load(condition, interval)):
            raise TriggerTimeoutError(description)
        return result

    def poll_under_load(self, condition, interval):
        """Poll `condition` while adding events, so that a late fault still has work to hit."""

        def check_condition():
            self._processes.require_all_running()
            if not (result := condition()):
                self._traffic.add_events_if_idle()
            return result

        return poll_until(check_condition, interval=interval)


class FaultType(NamedTuple):
    name: str
    inject: Callable[[FaultInjector], set | None]
    max_unknown_count: int = 0
    """The maximum number of unknown results that one injection may cause."""
    restarted_role: str = ""
    """The role of the processes that `inject` may restart."""


class Step(NamedTuple):
    fault_type: FaultType
    receiver_faults: list[str]


class InjectedFault(NamedTuple):
    name: str
    in_flight_sends: set
    missed_trigger: str = ""
    """Describes the trigger if it timed out, in which case the fault did not occur."""


KILL_CONSUMER = FaultType(
    "SIGKILL of a consumer", FaultInjector.kill_consumer, restarted_role="consume_crm"
)
KILL_DISPATCHER = FaultType(
    "SIGKILL of a dispatcher",
    FaultInjector.kill_dispatcher,
    max_unknown_count=MAX_CLAIMED_SENDS,
    restarted_role="dispatch",
)
SUSPEND_DISPATCHER = FaultType(
    "SIGSTOP of a dispatcher, past lease expiry",
    FaultInjector.suspend_dispatcher,
    max_unknown_count=MAX_CLAIMED_SENDS,
)
FAULT_TYPES = (
    KILL_CONSUMER,
    KILL_DISPATCHER,
    FaultType("SIGKILL of a web process", FaultInjector.kill_web_process, restarted_role="web"),
    FaultType("SIGSTOP of a consumer, past its session timeout", FaultInjector.suspend_consumer),
    SUSPEND_DISPATCHER,
    FaultType("Immediate stop of PostgreSQL", FaultInjector.restart_postgres),
    FaultType("Every database connection dropped", FaultInjector.drop_connections),
    FaultType("Commit responses dropped", FaultInjector.drop_commit_responses),
    FaultType("Kafka killed and restarted", FaultInjector.restart_kafka),
    FaultType("Rebalance", FaultInjector.force_rebalance, restarted_role="consume_crm"),
    FaultType("Offsets reset to zero", FaultInjector.reset_offsets, restarted_role="consume_crm"),
)
# By fault name, for one injection. Each send that a receiver fault hits counts as an injection.
MAX_UNKNOWN_COUNTS = {
    **{fault_type.name: fault_type.max_unknown_count for fault_type in FAULT_TYPES},
    **{name: 0 if name in (PERMANENT_ERROR, TEMPORARY_ERROR) else 1 for name in RECEIVER_FAULTS},
}


def build_schedule(random, round_count):
    """Return the steps of `round_count` rounds, each with every fault once in random order."""
    schedule = []
    for _ in range(round_count):
        fault_types = random.sample(FAULT_TYPES, len(FAULT_TYPES))
        # This fault lasts longest, so it starts early and overlaps the others.
        fault_types.remove(SUSPEND_DISPATCHER)
        fault_types.insert(random.randrange(3), SUSPEND_DISPATCHER)
        steps = [Step(fault_type, []) for fault_type in fault_types]
        for name in RECEIVER_FAULTS:
            random.choice(steps[:-3]).receiver_faults.append(name)
        schedule += steps
    return schedule


def run_schedule(steps, stack, traffic, injector, *, step_seconds, progress):
    """Run each of `steps` with a slice of `traffic`, and return an InjectedFault for each.

    A step lasts at least `step_seconds`.
    """
    injected_faults, last_injected_at = [], EPOCH
    for index, (fault_type, receiver_faults) in enumerate(steps):
        # A restart would hide that a process never recovered from the previous fault.
        restartable = stack.processes.get_active_replicas(fault_type.restarted_role)
        stack.wait_until_healthy(restartable, since=last_injected_at)
        traffic.start_slice(index, len(steps), step_seconds)
        progress.log("; ".join([fault_type.name, *receiver_faults]))
        step_end = time.monotonic() + step_seconds
        for name in receiver_faults:
            stack.receivers.schedule_fault(name)
        try:
            fault = InjectedFault(fault_type.name, fault_type.inject(injector) or set())
        except TriggerTimeoutError as error:
            fault = InjectedFault(fault_type.name, set(), missed_trigger=str(error))
        injected_faults.append(fault)
        last_injected_at = datetime.now(UTC)
        time.sleep(max(0, step_end - time.monotonic()))
    injector.wait_for_receiver_faults()
    traffic.wait_for_slices()
    injector.wait_until_all_resumed()
    return injected_faults
