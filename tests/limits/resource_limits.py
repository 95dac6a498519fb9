"""Runs a test in a forked child process, under kernel limits on memory and CPU time.

The CPU limit catches quadratic or endless work, so it is at least five times what a slow, busy
machine needs. The child uses its parent's database connection, inside the test's transaction,
while the parent waits.
"""

import multiprocessing
import re
import resource
import signal
import sys
import traceback
from functools import wraps
from pathlib import Path

import pytest
from django.db import connection

PROCESS_STATUS = Path("/proc/self/status")
MEMORY_ERROR_EXIT_CODE = 3


def limit_resources(*, megabytes=64, cpu_seconds=10):
    """Limit the decorated test to `cpu_seconds`, and to `megabytes` above its initial memory."""

    def decorate_test(test):
        def run_with_limits(fixtures):
            used_bytes = int(re.search(r"VmData:\s*(\d+)", PROCESS_STATUS.read_text())[1]) * 2**10
            resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + megabytes * 2**20,) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if connection.connection:
                # The parent would not know which statements the child prepared on their connection.
                connection.connection.prepare_threshold = None
            try:
                test(**fixtures)
            except MemoryError:
                traceback.print_exc()
                sys.exit(MEMORY_ERROR_EXIT_CODE)

        @pytest.mark.skipif(not PROCESS_STATUS.exists(), reason="Resource limits need Linux.")
        @wraps(test)
        def run_in_child(**fixtures):
            context = multiprocessing.get_context("fork")
            child = context.Process(target=run_with_limits, args=[fixtures])
            child.start()
            child.join()
            exit_code = child.exitcode
            assert exit_code != MEMORY_ERROR_EXIT_CODE, f"Exceeded the {megabytes} MB memory limit."
            assert exit_code != -signal.SIGXCPU, f"Exceeded the {cpu_seconds} s CPU limit."
            assert exit_code == 0, f"The test exited with {exit_code}: see the captured stderr."

        return run_in_child

    return decorate_test
