"""Controls Vestnik's processes. An unexpected exit fails the run, and is never restarted."""

import os
import signal
from itertools import count

from ops.demo.processes import MANAGE_COMMAND, PYTHON_COMMAND, get_process_commands
from ops.demo.servers.ports import find_free_port
from ops.demo.servers.process import Process

ROLES = ("web", "consume_crm", "dispatch", "celery")
STOP_TIMEOUT = 120
UNEXPECTED_EXIT = "exited unexpectedly"


class ProcessFailedError(Exception):
    """A process exited unexpectedly or did not stop cleanly."""

    def __init__(self, replica, problem):
        process = replica.process
        super().__init__(
            f"{replica.name} {problem}, with status {process.returncode}:\n{process.output_tail}"
        )


class Replica:
    """One instance of `role`, across restarts. `number` starts at 1."""

    def __init__(self, role, number, directory, database_url, disabled_safeguard=None):
        self.role = role
        self.name = f"{role}-{number}"
        # Unique, so that the SMTP server can identify the dispatcher that sent an email.
        self.from_address = f"{self.name}@example.com"
        self.port = find_free_port()
        self.is_suspended = False
        self.process = None
        self._directory = directory
        self._start_numbers = count(1)
        self._environment = {
            "DATABASE_URL": f"{database_url}?application_name={self.name}",
            "EMAIL_FROM": self.from_address,
        }
        self._command = get_process_commands(self.port)[role]
        if role == "celery" and number > 1:
            self._command.remove("--beat")
        if disabled_safeguard and self._command[:-1] == list(MANAGE_COMMAND):
            self._command = [*PYTHON_COMMAND, "tests.faults.safeguards", disabled_safeguard, role]

    def start(self):
        log = self._directory / f"{self.name}.{next(self._start_numbers)}.log"
        environment = os.environ | self._environment
        self.process = Process(self._command, log, cwd=self._directory, env=environment)

    def require_running(self):
        if not self.process.is_running:
            raise ProcessFailedError(self, UNEXPECTED_EXIT)

    def stop(self):
        """Send SIGTERM, and require exit status 0."""
        self.require_running()
        if self.process.stop(timeout=STOP_TIMEOUT):
            raise ProcessFailedError(self, "did not stop cleanly")

    def kill(self):
        self.require_running()
        self.process.kill()

    def suspend(self):
        self.require_running()
        self.is_suspended = True
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_suspended = False

    def close(self):
        """Kill the process for cleanup, whatever its state."""
        if self.process:
            self.process.kill()


class ReplicaSet:
    """`replica_count` replicas of each role. `options` are passed to `Replica`."""

    def __init__(self, replica_count, **options):
        self._replicas = [
            Replica(role, number, **options)
            for role in ROLES
            for number in range(1, replica_count + 1)
        ]

    def __iter__(self):
        return iter(self._replicas)

    def require_all_running(self):
        for replica in self:
            replica.require_running()

    def get_replicas(self, role):
        return [replica for replica in self if replica.role == role]

    def get_active_replicas(self, role):
        """Return the replicas of `role` that are not suspended."""
        return [replica for replica in self.get_replicas(role) if not replica.is_suspended]
