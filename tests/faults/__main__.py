"""The command line of `make faults`, and the sequence of one run."""

import shutil
import sys
import tempfile
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.faults.injection import FaultInjector, Step, build_schedule, run_schedule
from tests.faults.invariants import check_invariants
from tests.faults.observations import collect_observations
from tests.faults.report import ProgressLog, console, print_results, print_summary_row
from tests.faults.safeguards import SAFEGUARDS
from tests.faults.stack import EPOCH, Stack
from tests.faults.traffic import StaffSimulator, TrafficGenerator
from tests.faults.workload import Workload


class RunSize(NamedTuple):
    event_count: int
    approval_count: int
    round_count: int
    step_seconds: int
    replica_count: int = 2


FULL_RUN = RunSize(event_count=20_000, approval_count=300, round_count=2, step_seconds=4)
SHORT_RUN = RunSize(event_count=2000, approval_count=40, round_count=1, step_seconds=2)
# One replica of each process, so that a fault cannot target an idle one.
SAFEGUARD_RUN = RunSize(
    event_count=1500, approval_count=6, round_count=3, step_seconds=2, replica_count=1
)


def parse_arguments():
    parser = ArgumentParser(
        prog="make faults", description="See docs/development/fault-injection.md."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--short", action="store_true", help="a tenth of the events, each fault once")
    size.add_argument(
        "--without",
        choices=SAFEGUARDS,
        help="disable this safeguard, and pass only if the invariant checks detect it",
    )
    return parser.parse_args()


def run_workload(directory, seed, size, disabled_safeguard, progress):
    """Start a stack in `directory`, run the workload under faults, and return Observations."""
    workload = Workload(Random(f"{seed} events"), size.event_count)
    if disabled_safeguard:
        steps = [Step(SAFEGUARDS[disabled_safeguard].fault_type, [])] * size.round_count
    else:
        steps = build_schedule(Random(f"{seed} schedule"), size.round_count)
    progress.log(
        f"Seed {seed}: {len(workload.records):,} records, {size.approval_count} approvals. "
        "Starting…"
    )
    stack = Stack(directory, workload.recipients, size.replica_count, disabled_safeguard)
    with stack.run():
        stack.wait_until_healthy(stack.processes, since=EPOCH)
        staff = StaffSimulator(stack, Random(f"{seed} staff"))
        traffic = TrafficGenerator(stack.kafka_client, staff, workload, size.approval_count)
        with closing(traffic):
            injector = FaultInjector(stack, workload, traffic, Random(f"{seed} targets"))
            injected_faults = run_schedule(
                steps, stack, traffic, injector, step_seconds=size.step_seconds, progress=progress
            )
        stuck = stack.drain_queues(staff.resolve_blocked_publications, progress)
        progress.log("Collecting observations…")
        return collect_observations(stack, workload, staff, injected_faults, stuck)


def run_and_report(directory, options):
    """Run with the command-line `options`, print the results, and return whether the run passed."""
    size = SAFEGUARD_RUN if options.without else SHORT_RUN if options.short else FULL_RUN
    progress = ProgressLog()
    observations = run_workload(directory, options.seed, size, options.without, progress)
    violations = check_invariants(observations)
    print_results(observations, violations)
    if options.without:
        detected = SAFEGUARDS[options.without].is_removal_detected(violations)
        result = "detected" if detected else "NOT detected"
        console.print(f"The removal of the {options.without} safeguard was {result}.")
        return detected
    print_summary_row(options.seed, observations, violations, progress.elapsed_seconds)
    return not any(violations.values())


def main():
    options = parse_arguments()
    # The proxy and the receivers are threads of this process, and must not wait long for the GIL.
    sys.setswitchinterval(0.0005)
    directory = Path(tempfile.mkdtemp(prefix="vestnik-faults-"))
    passed = False
    try:
        passed = run_and_report(directory, options)
    finally:
        if passed and not options.keep:
            shutil.rmtree(directory)
        else:
            console.print(f"The logs are in {directory}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
