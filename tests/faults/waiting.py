"""Polling with a timeout."""

import time

WAIT_TIMEOUT = 150


def poll_until(condition, timeout=WAIT_TIMEOUT, *, interval=0.05):
    """Return the first truthy result of `condition`, or its last result after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(interval)
    return result


def wait_until(condition, description):
    """Return the first truthy result of `condition`. Raise TimeoutError after WAIT_TIMEOUT."""
    if not (result := poll_until(condition, interval=0.3)):
        raise TimeoutError(f"Timed out after {WAIT_TIMEOUT} seconds waiting for {description}.")
    return result
