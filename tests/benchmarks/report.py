"""Benchmark results and their targets, formatted for the terminal and as Markdown."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table

HEADERS = ("Metric", "Vestnik", "Baseline", "Baseline value", "Ratio", "Target", "Met")


@dataclass(frozen=True)
class Target:
    description: str
    is_met: Callable[[float, float | None], bool]
    """Called with the result's `value` and `baseline_value`."""


def require_min_ratio(ratio):
    return Target(f"{ratio}x or more", lambda value, baseline: value >= ratio * baseline)


def require_max_ratio(ratio):
    return Target(f"within {ratio}x", lambda value, baseline: value <= ratio * baseline)


@dataclass(frozen=True)
class Result:
    """One row of the report. `value` and `baseline_value` are both in `unit`."""

    metric: str
    value: float
    unit: str
    baseline: str = ""
    baseline_value: float | None = None
    target: Target | None = None

    @property
    def misses_target(self):
        return bool(self.target) and not self.target.is_met(self.value, self.baseline_value)

    def format_cells(self):
        """Return a string for each of HEADERS."""
        has_baseline = self.baseline_value is not None
        return (
            self.metric,
            format_quantity(self.value, self.unit),
            self.baseline,
            format_quantity(self.baseline_value, self.unit) if has_baseline else "",
            f"{self.value / self.baseline_value:.2f}x" if self.baseline_value else "",
            self.target.description if self.target else "",
            ("NO" if self.misses_target else "yes") if self.target else "",
        )


class Report:
    """Prints each scenario's results as it finishes, and collects them for the summary."""

    def __init__(self, conditions):
        self.failed_scenarios = []
        self._results = []
        self._conditions = conditions
        self._started_at = time.monotonic()
        self._console = Console(markup=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = 200
        self._console.print(conditions)

    def add_results(self, scenario_name, results, seconds):
        self._results += results
        title = f"\n{scenario_name} ({seconds:.0f} s)"
        table = Table(*HEADERS, title=title, title_justify="left", box=None)
        for result in results:
            table.add_row(*result.format_cells(), style="red" if result.misses_target else None)
        self._console.print(table)

    def write_summary(self, path):
        """Write all results to `path` as Markdown, and print how many targets were met."""
        with_target = [result for result in self._results if result.target]
        without_target = [result for result in self._results if not result.target]
        met_count = sum(not result.misses_target for result in with_target)
        summary = f"Targets met: {met_count} of {len(with_target)}."
        if self.failed_scenarios:
            summary += f" FAILED, with no results: {', '.join(self.failed_scenarios)}."
        tables = [format_markdown_table(with_target), format_markdown_table(without_target)]
        path.write_text("\n".join([self._conditions, "", *tables, summary]))
        minutes = (time.monotonic() - self._started_at) / 60
        self._console.print(f"\n{summary} It took {minutes:.1f} minutes. As Markdown: {path}")


def format_quantity(value, unit):
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return digits + (unit if unit.startswith(("/", "%")) else f" {unit}").rstrip()


def format_markdown_table(results):
    rows = [HEADERS, ["---"] * len(HEADERS), *(result.format_cells() for result in results)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
