"""The demo's data directory: its lock, persistent state and shared settings."""

import fcntl
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ops.demo import DemoError
from ops.demo.environment import find_checkout_root
from ops.demo.servers.ports import find_free_ports

PORT_NAMES = ("admin", "PostgreSQL", "Kafka", "receiver", "SMTP", "mailbox", "CRM")


@dataclass
class DemoState:
    """The contents of state.json. Field names and the keys of `ports` are a stored format."""

    ports: dict[str, int] = field(
        default_factory=lambda: dict(zip(PORT_NAMES, find_free_ports(len(PORT_NAMES)), strict=True))
    )
    secret_key: str = field(default_factory=secrets.token_hex)
    jwt_secret: str = field(default_factory=secrets.token_hex)
    passwords: dict[str, str] = field(default_factory=dict)


class DataDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.postgres = self.path / "postgres"
        self.logs = self.path / "logs"
        self._lock_file = self.path / "demo.lock"
        self._unfinished_marker = self.path / "unfinished"
        self._state_file = self.path / "state.json"
        self._settings_file = self.path / "environment.json"

    @classmethod
    def from_environment(cls) -> DataDirectory:
        """Return DEMO_DIR, or `.demo` in the checkout or else in the current directory."""
        return cls(Path(os.environ.get("DEMO_DIR") or (find_checkout_root() or Path()) / ".demo"))

    @classmethod
    @contextmanager
    def create_temporary(cls) -> Iterator[DataDirectory]:
        with tempfile.TemporaryDirectory(prefix="vestnik-demo-") as parent:
            Path(parent).chmod(0o711)  # Under root, PostgreSQL runs as another user.
            directory = cls(Path(parent, "demo"))
            with directory.lock():
                try:
                    yield directory
                finally:
                    directory.clear()

    @contextmanager
    def lock(self) -> Iterator[DataDirectory]:
        """Create the directory and lock it. The kernel releases the lock when the process exits."""
        self.path.mkdir(mode=0o711, parents=True, exist_ok=True)
        if self.path.stat().st_uid != os.geteuid():
            raise DemoError(f"{self.path} belongs to another user. Set DEMO_DIR to another path.")
        if any(self.path.iterdir()) and not self._lock_file.exists():
            raise DemoError(f"{self.path} holds other files. Set DEMO_DIR to an empty directory.")
        with self._lock_file.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                pid = self._lock_file.read_text()
                raise DemoError(
                    f"A demo is already running in {self.path} (process {pid}). "
                    "Stop it first, or set DEMO_DIR to run another beside it."
                ) from None
            self._lock_file.write_text(str(os.getpid()))
            yield self

    def load_state(self) -> DemoState | None:
        """Return the saved state, or None if the first run is incomplete or has no database."""
        if self._unfinished_marker.exists() or not self.postgres.exists():
            return None
        try:
            return DemoState(**json.loads(self._state_file.read_text()))
        except FileNotFoundError, ValueError, TypeError:
            raise DemoError(f"Cannot read {self._state_file}. Start afresh with --reset.") from None

    def save_state(self, state: DemoState) -> None:
        write_private_json(self._state_file, asdict(state))
        self._unfinished_marker.unlink()

    def clear(self) -> None:
        """Delete all data, including a symlinked cluster, and mark the directory unfinished."""
        self._unfinished_marker.touch()
        if self.postgres.is_symlink() and self.postgres.exists():
            shutil.rmtree(self.postgres.resolve())
        for entry in set(self.path.iterdir()) - {self._lock_file, self._unfinished_marker}:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    @contextmanager
    def share_settings(self, environment: Mapping[str, str]) -> Iterator[None]:
        """Write `environment` to a file for other commands, and lock it until the context exits."""
        write_private_json(self._settings_file, environment)
        with self._settings_file.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                self._settings_file.unlink(missing_ok=True)

    def read_shared_settings(self) -> dict[str, str]:
        """Return the settings of this user's running demo, or an empty dict.

        An unlocked file was left by a killed demo, and is ignored.
        """
        try:
            with self._settings_file.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    if os.fstat(file.fileno()).st_uid == os.geteuid():
                        return dict(json.load(file))
        except OSError:
            pass
        return {}


def write_private_json(path: Path, content: object) -> None:
    """Atomically write `content` to `path` as JSON, with mode 0600."""
    temporary_path = path.with_suffix(".new")
    temporary_path.touch(mode=0o600)
    with temporary_path.open("w") as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)
