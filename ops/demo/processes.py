"""Starts, restarts and stops Vestnik's processes, with their production commands."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from ops.demo import DemoError
from ops.demo.directory import DataDirectory
from ops.demo.servers.ports import HOST
from ops.demo.servers.process import Process

PYTHON_COMMAND = (sys.executable, "-P", "-u", "-m")
MANAGE_COMMAND = (*PYTHON_COMMAND, "config.cli")
STOP_TIMEOUT = 15
# A process that exits within this time of a restart is in a crash loop, which stops the demo.
MIN_UPTIME_SECONDS = 5


def get_process_commands(web_port: int) -> dict[str, list[str]]:
    """Return each process's command line, keyed by its heartbeat name."""
    return {
        "web": [
            *(*PYTHON_COMMAND, "uvicorn", "config.asgi:application", f"--host={HOST}"),
            *(f"--port={web_port}", "--timeout-graceful-shutdown=1", "--no-access-log"),
        ],
        "dispatch": [*MANAGE_COMMAND, "dispatch"],
        "celery": [*PYTHON_COMMAND, "celery", "-A", "config", "worker", "--beat"],
        "consume_crm": [*MANAGE_COMMAND, "consume_crm"],
    }


class ProcessSupervisor:
    def __init__(self, directory: DataDirectory, web_port: int) -> None:
        self.started: dict[str, Process] = {}
        self._directory = directory
        self._commands = get_process_commands(web_port)
        self._restarted_at: dict[str, float] = {}

    def start(self, *names: str) -> None:
        for name in names:
            log = self._directory.logs / f"{name}.log"
            if log.exists():
                log.replace(log.with_suffix(".previous.log"))
            self.started[name] = Process(self._commands[name], log, cwd=self._directory.path)

    def require_all_running(self) -> None:
        for name in self._get_exited_names():
            raise self._build_exit_error(name)

    def restart_exited_processes(self) -> Iterator[str]:
        """Restart each process that has exited, as systemd would, and yield its name."""
        for name in self._get_exited_names():
            now = time.monotonic()
            if now - self._restarted_at.get(name, -MIN_UPTIME_SECONDS) < MIN_UPTIME_SECONDS:
                raise self._build_exit_error(name)
            self._restarted_at[name] = now
            self.start(name)
            yield name

    def format_log_tails(self) -> str:
        return "\n".join(
            f"The log of {name} ends:\n{p.output_tail}" for name, p in self.started.items()
        )

    def stop(self) -> None:
        """Send SIGTERM to all processes, then SIGKILL to those alive after STOP_TIMEOUT."""
        for process in self.started.values():
            process.send_signal(signal.SIGTERM)
        deadline = time.monotonic() + STOP_TIMEOUT
        for process in self.started.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        self.kill()

    def kill(self) -> None:
        for process in self.started.values():
            process.kill()

    def _get_exited_names(self) -> list[str]:
        return [name for name, process in self.started.items() if not process.is_running]

    def _build_exit_error(self, name: str) -> DemoError:
        process = self.started[name]
        return DemoError(f"{name} ended with status {process.returncode}:\n{process.output_tail}")
