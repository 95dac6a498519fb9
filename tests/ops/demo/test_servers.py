import os
import signal
import subprocess
import sys

import psycopg
import pytest

from ops.demo.servers.postgres import PostgresServer


def test_cluster_requires_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url, password="wrong")


def test_cluster_under_private_directory(postgres, tmp_path):
    """Under root, the server's user cannot enter `tmp_path`, whose mode must not be changed."""
    tmp_path.chmod(0o700)
    with PostgresServer(tmp_path / "кластер 1") as first:
        first.create_database("existing")

    with PostgresServer(tmp_path / "кластер 1") as reopened:
        try:
            psycopg.connect(reopened.get_database_url("existing")).close()
        finally:
            reopened.destroy()

    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_child_exits_with_parent(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = (
        "import os, pathlib, sys; from ops.demo.servers.process import Process;"
        "child = Process(['sleep', '600'], pathlib.Path(sys.argv[1])); os.kill(os.getpid(), 9)"
    )
    parent = subprocess.Popen([sys.executable, "-c", script, pipe])

    assert pipe.read_bytes() == b""  # EOF arrives only after the child exits.
    assert parent.wait() == -signal.SIGKILL
