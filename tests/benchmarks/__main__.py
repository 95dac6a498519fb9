"""Benchmarks the real commands against peers and baselines: docs/development/benchmarks.md."""

import argparse
import sys
import time
import traceback

from ops.demo.servers.process import UnavailableError
from tests.benchmarks.environment import OUTPUT_DIRECTORY, open_environment
from tests.benchmarks.report import Report
from tests.benchmarks.scenarios import history, latency, scaling, startup, throughput

MIN_SCALE = 0.05
# Each function takes the BenchmarkEnvironment and yields Results. They run in this order.
SCENARIOS = {
    "ingest": throughput.measure_ingest,
    "email": throughput.measure_email,
    "pipeline": throughput.measure_pipeline,
    "latency": latency.measure_latency,
    "backlog": latency.measure_backlog,
    "memory": scaling.measure_memory,
    "contacts": scaling.measure_contacts,
    "replay": scaling.measure_replay,
    "subscribers": scaling.measure_subscribers,
    "streams": scaling.measure_streams,
    "startup": startup.measure_startup,
    # Last, so that vacuuming their large database does not slow the other scenarios.
    "pages": history.measure_pages,
    "retention": history.measure_retention,
}


def parse_arguments():
    names = ", ".join(SCENARIOS)
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of: {names}")
    parser.add_argument(
        "--seed", type=int, default=1, help="random seed of the contacts and events (default: 1)"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size (default: 1)")
    parser.add_argument(
        "--rounds", type=int, default=3, help="measurements for each median rate (default: 3)"
    )
    parser.add_argument(
        "--quick", action="store_true", help=f"a smoke test: one round at scale {MIN_SCALE}"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenario {', '.join(unknown)}; choose from {names}")
    if options.quick:
        options.scale, options.rounds = MIN_SCALE, 1
    if not (options.scale >= MIN_SCALE and options.rounds >= 1):
        parser.error(f"--scale must be at least {MIN_SCALE}, and --rounds at least 1")
    return options


def run_scenario(name, environment, report):
    """Add the results of scenario `name` to `report`. A failure does not stop later scenarios."""
    started_at = time.monotonic()
    try:
        with environment.open_scenario(name):
            results = list(SCENARIOS[name](environment))
    except Exception:
        traceback.print_exc()
        report.failed_scenarios.append(name)
    else:
        report.add_results(name, results, time.monotonic() - started_at)


def main():
    options = parse_arguments()
    try:
        with open_environment(options.seed, options.scale, options.rounds) as environment:
            report = Report(environment.describe_conditions())
            for name in SCENARIOS:
                if name in (options.scenarios or SCENARIOS):
                    run_scenario(name, environment, report)
    except UnavailableError as error:
        sys.exit(str(error))
    report.write_summary(OUTPUT_DIRECTORY / "report.md")
    sys.exit(bool(report.failed_scenarios))


if __name__ == "__main__":
    main()
