"""Injecting a fault must not hide an earlier failure of the process."""

from contextlib import closing

import pytest

from ops.demo.servers.process import Process
from tests.faults.processes import ProcessFailedError, Replica


@pytest.fixture
def replica(tmp_path):
    with closing(Replica("consume_crm", 1, tmp_path, "postgres://unused")) as replica:
        yield replica


@pytest.mark.parametrize("inject_fault", [Replica.stop, Replica.kill, Replica.suspend])
def test_fault_requires_running_process(replica, tmp_path, inject_fault):
    replica.process = Process(["true"], tmp_path / "log")
    replica.process.wait()

    with pytest.raises(ProcessFailedError, match="exited unexpectedly"):
        inject_fault(replica)


def test_stop_requires_zero_status(replica, tmp_path):
    replica.process = Process(["sleep", "600"], tmp_path / "log")

    with pytest.raises(ProcessFailedError, match="did not stop cleanly"):
        replica.stop()
