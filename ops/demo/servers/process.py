"""Child processes that write to a log and do not outlive their parent."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

type Command = Sequence[str | Path]

# Signals process group $2 when stdin closes, which happens even if the parent gets SIGKILL.
WATCHDOG_SCRIPT = 'read -r _; kill -s "$1" -- "-$2"'


class UnavailableError(Exception):
    """A required program is missing or failed to start."""


def run_setup_command(
    command: Command, *, error_message: str, timeout: float = 300, **options: Any
) -> None:
    """Run `command`. On failure or timeout, raise UnavailableError with `error_message`."""
    with tempfile.NamedTemporaryFile() as log:
        process = Process(command, Path(log.name), **options)
        try:
            if process.wait(timeout):
                raise UnavailableError(f"{error_message}:\n{process.output_tail}")
        except subprocess.TimeoutExpired:
            raise UnavailableError(f"{error_message} in {timeout} seconds") from None
        finally:
            process.kill()


class Process:
    """Runs `command` in a new process group, so that Ctrl-C reaches only the parent.

    Output goes to `log`. If the parent dies, a watchdog sends `orphan_signal` to the group.
    """

    def __init__(
        self,
        command: Command,
        log: Path,
        *,
        orphan_signal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self.pid = self._child.pid
        self._watchdog = subprocess.Popen(
            [
                "sh",
                "-c",
                WATCHDOG_SCRIPT,
                "watchdog",
                orphan_signal.name.removeprefix("SIG"),
                str(self.pid),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def is_running(self) -> bool:
        if self._child.poll() is None:
            return True
        self._clean_up_group()
        return False

    @property
    def returncode(self) -> int | None:
        return None if self.is_running else self._child.returncode

    @property
    def output(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")

    @property
    def output_tail(self) -> str:
        return "\n".join(self.output.strip().splitlines()[-15:])

    def send_signal(self, signal_number: signal.Signals) -> None:
        if self.is_running:
            self._child.send_signal(signal_number)

    def wait(self, timeout: float = 60) -> int:
        returncode = self._child.wait(timeout)
        self._clean_up_group()
        return returncode

    def wait_until_ready(
        self, is_ready: Callable[[], bool], *, name: str, timeout: float = 120
    ) -> None:
        deadline = time.monotonic() + timeout
        while not is_ready():
            if not self.is_running or time.monotonic() > deadline:
                self.kill()
                raise UnavailableError(f"{name} did not start:\n{self.output_tail}")
            time.sleep(0.05)

    def stop(self, signal_number: signal.Signals = signal.SIGTERM, timeout: float = 30) -> int:
        """Send `signal_number`, then SIGKILL after `timeout` seconds. Return the exit status."""
        self.send_signal(signal_number)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        if self.is_running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        return self.wait()

    def _clean_up_group(self) -> None:
        """Kill the remaining group members and the watchdog, before the PID can be reused."""
        if self._watchdog.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._watchdog.kill()
            self._watchdog.communicate()
