"""Prints the progress and the results of a run."""

import time

from rich import box
from rich.console import Console
from rich.table import Table

from tests.faults.invariants import summarize_faults

MAX_PRINTED_VIOLATIONS = 5
console = Console(markup=False, highlight=False, width=100)


class ProgressLog:
    """Prints messages with the elapsed time."""

    def __init__(self):
        self._started_at = self._logged_at = time.monotonic()

    @property
    def elapsed_seconds(self):
        return round(time.monotonic() - self._started_at)

    def log(self, message, min_interval=0):
        """Print `message`, unless the previous one was less than `min_interval` seconds ago."""
        if time.monotonic() >= self._logged_at + min_interval:
            self._logged_at = time.monotonic()
            console.print(f"{self.elapsed_seconds:4} s  {message}", soft_wrap=True)


def print_results(observations, violations):
    """Print a table of the faults, a table of the invariants and the first `violations` of each."""
    print_table(["Fault", "Injections", "Unknowns", "Bound"], summarize_faults(observations))
    print_table(
        ["Invariant", "Violations"],
        [(invariant, len(messages)) for invariant, messages in violations.items()],
    )
    for invariant, messages in violations.items():
        if messages:
            lines = [f"{invariant}:", *messages[:MAX_PRINTED_VIOLATIONS]]
            console.print("\n  ".join(lines), soft_wrap=True)


def print_summary_row(seed, observations, violations, elapsed_seconds):
    """Print the header and this run's row of the documentation's Markdown table of results."""
    summaries = summarize_faults(observations)
    cells = {
        "Seed": seed,
        "Notifications": len(observations.notifications),
        "Dead letters": observations.dead_letter_counts.total(),
        "Publications": len(observations.publications),
        "Injections": sum(summary.injection_count for summary in summaries),
        "Unknowns": sum(summary.unknown_count for summary in summaries),
        "Bound": sum(summary.max_unknown_count for summary in summaries),
        "Critical duplicates": sum(count == 2 for count in observations.received_counts.values()),
        "Invariants violated": sum(map(bool, violations.values())),
        "Seconds": elapsed_seconds,
    }
    for row in (cells, [f"{cell:,}" for cell in cells.values()]):
        console.print(f"| {' | '.join(row)} |", soft_wrap=True)


def print_table(headers, rows):
    table = Table(headers[0], box=box.SIMPLE_HEAD)
    for header in headers[1:]:
        table.add_column(header, justify="right")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table)
