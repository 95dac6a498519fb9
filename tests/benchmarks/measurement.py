"""Waiting for results, verifying them, and measuring time and memory."""

import json
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import median, quantiles

WAIT_TIMEOUT = 600


def assert_equal(label, actual, expected):
    """Raise AssertionError if the values differ. The message truncates them, as they can be big."""
    if actual != expected:
        raise AssertionError(f"{label}: got {actual!r:.200}, expected {expected!r:.200}")


def wait_until(condition, *processes, interval=0.01):
    """Return the first truthy result of `condition`. Fail if one of `processes` exits first."""
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not (result := condition()):
        for process in processes:
            if not process.is_running and not condition():
                raise AssertionError(f"{process.log.name} exited early:\n{process.output_tail}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition is still false after {WAIT_TIMEOUT} seconds")
        time.sleep(interval)
    return result


def wait_for_success(process):
    """Wait for `process` to exit with status 0, and return it."""
    if process.wait(WAIT_TIMEOUT):
        raise AssertionError(f"{process.log.name} failed:\n{process.output_tail}")
    return process


def iterate_at_rate(items, items_per_second):
    """Yield `items` on a fixed schedule, so that a slow response does not reduce the load."""
    started_at = time.monotonic()
    for index, item in enumerate(items):
        time.sleep(max(started_at + index / items_per_second - time.monotonic(), 0))
        yield item


def time_call(function, *arguments):
    """Return the duration of `function(*arguments)` in seconds."""
    started_at = time.monotonic()
    function(*arguments)
    return time.monotonic() - started_at


def parse_log_timestamps(process, event):
    """Return the Unix time of each line with the log event `event` in the output of `process`."""
    lines = (line for line in process.output.splitlines() if f'"event": "{event}"' in line)
    return [datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp() for line in lines]


def get_consume_seconds(consumer):
    """Return the time from the partition assignment of `consumer` until its last stored batch."""
    assigned_at = parse_log_timestamps(consumer, "assigned")[0]
    return parse_log_timestamps(consumer, "consumed")[-1] - assigned_at


def compute_column_medians(rounds):
    """Return the median of each position in the tuples `rounds`.

    A round measures each competitor once, so that a slow period of the machine affects them all.
    """
    return [median(column) for column in zip(*rounds, strict=True)]


def compute_median_ms(seconds):
    return 1000 * median(seconds)


def compute_p99_ms(seconds):
    return 1000 * quantiles(seconds, n=100, method="inclusive")[-1]


def read_memory_mb(process, field):
    """Return `field` of /proc/PID/status for `process` in megabytes, or 0 if it has exited."""
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith(field):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def measure_peak_memory_mb(process):
    """Wait for `process` to succeed, and return its peak resident memory."""
    peak_mb = 0
    while process.is_running:
        peak_mb = max(peak_mb, read_memory_mb(process, "VmHWM"))
        time.sleep(0.02)
    wait_for_success(process)
    return peak_mb
