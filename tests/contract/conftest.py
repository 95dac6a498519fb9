"""Contract tests: the public names of the released version (a7fe068) must keep working.

A snapshot in `snapshots/` has one fact per line. A test fails when a line is no longer true, and
ignores new facts. At a release, `CONTRACT_APPEND=1 pytest -n0 tests/contract` appends the new ones.
Editing or deleting a line, or a file in `examples/`, is a breaking change.

These tests import only the documented modules of the product, and no other test module.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from django.db import connection
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"


@pytest.fixture
def project_root():
    return Path(__file__).parents[2]


@pytest.fixture
def assert_snapshot():
    def assert_facts(name, facts):
        path, actual = SNAPSHOT_DIRECTORY / f"{name}.txt", set(facts)
        if os.environ.get("CONTRACT_APPEND"):
            path.touch()
            lines = actual.union(path.read_text("utf-8").splitlines())
            path.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
        expected = set(path.read_text("utf-8").splitlines())
        assert expected, f"{path.name} is empty"
        if missing := sorted(expected - actual):
            pytest.fail("\n".join([f"Lines of {path.name} that are no longer true:", *missing]))

    return assert_facts


@pytest.fixture
def api_token(admin_user):
    return Token.objects.create(user=admin_user).key


@pytest.fixture
def api_client(api_token):
    return APIClient(headers={"Authorization": f"Token {api_token}"})


@pytest.fixture
def http_server():
    """A loopback server that records each request in `.requests` and responds with 200."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def record_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(
                SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
            )
            response = json.dumps({"id": "7", "url": "https://example.com/7"}).encode()
            response = b"" if self.path == "/v1/traces" else response
            self.send_response(200)
            self.send_header("Content-Length", str(len(response)))
            self.end_headers()
            self.wfile.write(response)

        do_GET = do_POST = do_OPTIONS = record_request  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        server.shutdown()


@pytest.fixture
def run_python(project_root, settings):
    """Run Python with only the required variables and `**environment`, on the test database."""

    def run_process(*arguments, stdin="", **environment):
        database = {key: quote(str(value), "") for key, value in connection.settings_dict.items()}
        defaults = {
            "DATABASE_URL": "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**database),
            "SECRET_KEY": settings.SECRET_KEY,
            "SITE_URL": "http://testserver",
            "ANNOUNCEMENT_DELAY_SECONDS": "0",
            "OUTBOUND_PRIVATE_HOSTS": "127.0.0.1,localhost",
            "PYTHONPATH": str(project_root),
        }
        process = subprocess.run(
            [sys.executable, "-P", *arguments],
            cwd=project_root,
            env=defaults | environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process

    return run_process
