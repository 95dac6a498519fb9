"""The scenarios `pages` and `retention`, which share a small and a large history."""

import json
from statistics import median
from typing import NamedTuple

from tests.benchmarks.datasets import create_history_installations
from tests.benchmarks.environment import OUTPUT_DIRECTORY
from tests.benchmarks.measurement import assert_equal, wait_for_success
from tests.benchmarks.report import Result, Target, require_max_ratio

BASELINE = "Vestnik at 1% of the size"
ZERO_TARGET = Target("none", lambda value, _: value == 0)
MAX_SLOWDOWN = 2
MIN_REPORTED_PAGE_COUNT = 3

PRUNE_TWICE_SCRIPT = """
import time
from ops.tasks import prune_history
for _ in range(2):
    started_at = time.monotonic()
    prune_history()
    print("seconds:", time.monotonic() - started_at)
"""
EXPIRED = "status IN ('sent', 'cancelled') AND finished_at < now() - interval '180 days 1 hour'"
RETAINED = "status NOT IN ('sent', 'cancelled') OR created_at > now() - interval '179 days'"


class PageComparison(NamedTuple):
    label: str
    small_ms: float
    small_query_count: int
    large_ms: float
    large_query_count: int

    @property
    def is_slow(self):
        return self.large_ms > MAX_SLOWDOWN * self.small_ms


def measure_pages(environment):
    """Yield comparisons of the admin pages and API calls between the two history sizes.

    Report the pages that slow down most or whose query count changes. `pages.md` lists them all.
    """
    installations = environment.get_shared_resource(create_history_installations)
    small, large = map(run_page_crawler, installations)
    pages = [
        PageComparison(label, *small[label], *large[label]) for label in large if label in small
    ]
    pages.sort(key=lambda page: page.large_ms / page.small_ms, reverse=True)
    target = require_max_ratio(MAX_SLOWDOWN)
    for index, page in enumerate(pages):
        if index < MIN_REPORTED_PAGE_COUNT or page.is_slow:
            yield Result(f"`{page.label}`", page.large_ms, "ms", BASELINE, page.small_ms, target)
    differing = [page for page in pages if page.small_query_count != page.large_query_count]
    for label, _, small_query_count, _, large_query_count in differing:
        yield Result(f"`{label}`", large_query_count, "queries", BASELINE, small_query_count)

    prefix = f"Pages and calls, of {len(pages)},"
    slow_count = sum(page.is_slow for page in pages)
    yield Result(f"{prefix} over {MAX_SLOWDOWN}x", slow_count, "", target=ZERO_TARGET)
    yield Result(f"{prefix} whose query count differs", len(differing), "", target=ZERO_TARGET)
    unpaired_labels = large.keys() ^ small.keys()
    yield Result("Pages and calls found at only one size, not compared", len(unpaired_labels), "")
    small_ms = median(page.small_ms for page in pages)
    large_ms = median(page.large_ms for page in pages)
    yield Result("The median page or call", large_ms, "ms", BASELINE, small_ms)

    lines = ["| Page or call | Small, ms | Queries | Large, ms | Queries |", "|---" * 5 + "|"]
    lines += ["| `{}` | {:.1f} | {} | {:.1f} | {} |".format(*page) for page in pages]
    lines += [f"\nOnly at one size: `{label}`" for label in sorted(unpaired_labels)]
    (OUTPUT_DIRECTORY / "pages.md").write_text("\n".join([*lines, ""]))


def run_page_crawler(installation):
    """Return `(median_ms, query_count)` by label, and list the other labels in a file."""
    recipient_id = installation.environment.contacts[0].user_id
    module = "tests.benchmarks.page_crawler"
    crawler = wait_for_success(installation.start_python("crawler", "-m", module, recipient_id))
    output = json.loads(crawler.output.splitlines()[-1])
    lines = (f"{status} {label}\n" for label, status in output["error_statuses"].items())
    (OUTPUT_DIRECTORY / "pages-refused.txt").write_text("".join(lines))
    return output["measurements"]


def measure_retention(environment):
    """Yield the duration of `prune_history` when the oldest tenth of the history has expired.

    This deletes rows from the shared installations, so it must run after `measure_pages`.
    """
    for installation in environment.get_shared_resource(create_history_installations):
        initial_count = installation.count_notifications()
        retained_count = installation.count_notifications(RETAINED)
        shell = installation.run_command("shell", "--no-imports", "-c", PRUNE_TWICE_SCRIPT)
        first_seconds, second_seconds = (
            float(line.removeprefix("seconds:"))
            for line in shell.output.splitlines()
            if line.startswith("seconds:")
        )
        assert_equal("Expired rows", installation.count_notifications(EXPIRED), 0)
        assert_equal("Retained rows", installation.count_notifications(RETAINED), retained_count)
        deleted_count = initial_count - installation.count_notifications()
        metric = f"Retention, deleting {deleted_count:,} of {initial_count:,} notifications"
        yield Result(metric, first_seconds, "s")
        yield Result("Retention again, with nothing to delete", second_seconds, "s")
