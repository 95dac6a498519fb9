"""A private PostgreSQL cluster, run from the system's own binaries."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from ops.demo.servers.base import Server
from ops.demo.servers.ports import HOST, find_free_port
from ops.demo.servers.process import Process, UnavailableError, run_setup_command

USER = "vestnik"
DATABASE = "vestnik"


class PostgresServer(Server):
    """Listens on loopback with a generated password, and takes ownership of `directory`."""

    def __init__(self, directory: Path, *, port: int | None = None) -> None:
        self.directory = directory.absolute()
        self.port = port or find_free_port()
        self._binaries = find_binaries()
        self._owner = get_unprivileged_user() if os.geteuid() == 0 else None
        self._real_directory = self._create_directory()
        self._data_directory = self._real_directory / "data"
        self._process: Process | None = None
        if not self._data_directory.exists():
            self._create_cluster()
        self.password = (self._real_directory / "password").read_text()

    @property
    def url(self) -> str:
        return self.get_database_url(DATABASE)

    def get_database_url(self, database: str) -> str:
        return f"postgresql://{USER}:{self.password}@{HOST}:{self.port}/{database}"

    def start(self) -> None:
        if self._process and self._process.is_running:
            return
        self._process = Process(
            [
                *(self._binaries / "postgres", "-D", self._data_directory),
                *("-h", HOST, "-p", str(self.port)),
                *("--unix_socket_directories=", "--max_connections=200"),
            ],
            self._real_directory / "postgres.log",
            orphan_signal=signal.SIGQUIT,
            **self._get_owner_options(),
        )
        self._process.wait_until_ready(self._accepts_queries, name="PostgreSQL")
        self.create_database(DATABASE)

    def stop(self, *, immediate: bool = False) -> None:
        """Stop the server. `immediate` skips the checkpoint, which forces crash recovery."""
        if self._process:
            self._process.stop(signal.SIGQUIT if immediate else signal.SIGINT)

    def destroy(self) -> None:
        """Stop the server and delete its data, following `directory` if it is a symlink."""
        self.stop(immediate=True)
        shutil.rmtree(self._real_directory)
        if self.directory.is_symlink():
            self.directory.unlink()

    def create_database(self, name: str) -> str:
        """Create the database unless it exists, and return its URL."""
        with psycopg.connect(self.get_database_url("postgres"), autocommit=True) as connection:
            if not connection.execute(
                "SELECT FROM pg_database WHERE datname = %s", [name]
            ).rowcount:
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.get_database_url(name)

    def _accepts_queries(self) -> bool:
        try:
            psycopg.connect(self.get_database_url("postgres"), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def _get_owner_options(self) -> dict[str, Any]:
        if self._owner is None:
            return {}
        owner = self._owner
        return {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": [], "cwd": "/"}

    def _create_directory(self) -> Path:
        """Create `directory` and return its resolved path.

        If the server's user cannot enter its parent, it becomes a symlink into /var/lib.
        """
        self.directory.parent.mkdir(parents=True, exist_ok=True)
        if not self.directory.exists() and not self._is_accessible(self.directory.parent):
            self.directory.unlink(missing_ok=True)
            self.directory.symlink_to(tempfile.mkdtemp(prefix="vestnik-postgres-", dir="/var/lib"))
        self.directory.mkdir(mode=0o700, exist_ok=True)
        self._chown_to_owner(self.directory)
        return self.directory.resolve()

    def _is_accessible(self, path: Path) -> bool:
        return subprocess.run(["test", "-x", path], **self._get_owner_options()).returncode == 0

    def _chown_to_owner(self, path: Path) -> None:
        if self._owner:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _create_cluster(self) -> None:
        password = self._real_directory / "password"
        password.touch(mode=0o600)
        password.write_text(secrets.token_hex(16))
        self._chown_to_owner(password)
        # The final rename is atomic, so an interrupted initdb leaves no partial cluster.
        staging_directory = self._real_directory / "data.new"
        shutil.rmtree(staging_directory, ignore_errors=True)
        run_setup_command(
            [
                *(self._binaries / "initdb", "-D", staging_directory),
                *("-U", USER, f"--pwfile={password}"),
                *("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"),
            ],
            error_message="PostgreSQL could not create its cluster",
            **self._get_owner_options(),
        )
        staging_directory.rename(self._data_directory)


def find_binaries() -> Path:
    """Return the directory of `initdb` and `postgres`, which on Debian is not in PATH."""
    candidates = []
    if initdb := shutil.which("initdb"):
        candidates.append(Path(initdb).resolve().parent)
    if shutil.which("pg_config"):
        candidates.append(Path(subprocess.getoutput("pg_config --bindir")))
    candidates += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for directory in candidates:
        if (directory / "initdb").exists() and (directory / "postgres").exists():
            return directory
    raise UnavailableError("PostgreSQL is not installed: sudo apt-get install postgresql")


def get_unprivileged_user() -> pwd.struct_passwd:
    """Return the user to run the server as, because PostgreSQL does not run as root."""
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
