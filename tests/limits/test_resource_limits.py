from itertools import count

import pytest

from tests.limits.resource_limits import limit_resources


def allocate_memory():
    bytearray(2**30)  # More than earlier tests can have left free in the parent's heap.


def loop_forever():
    sum(count())


def raise_error():
    raise ValueError


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [
        (allocate_memory, "Exceeded the 64 MB memory limit"),
        (loop_forever, "Exceeded the 1 s CPU limit"),
        (raise_error, "The test exited with 1:"),
    ],
)
def test_failure_names_its_cause(function, expected_message):
    with pytest.raises(AssertionError, match=f"^{expected_message}"):
        limit_resources(cpu_seconds=1)(function)()


def test_passes_within_limits():
    limit_resources(cpu_seconds=1)(lambda: bytearray(2**20))()
