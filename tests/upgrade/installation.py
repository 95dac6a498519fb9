"""Black-box access to an installation: subprocesses, HTTP and SQL."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psycopg

PROJECT_DIRECTORY = Path(__file__).parents[2]
RELEASE_DIRECTORY = Path(__file__).parent / "a7fe068"
DUMPED_RECEIVER_URL = "http://receiver.invalid"
TIMEOUT_SECONDS = 120
INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "TMPDIR")


def load_json(filename):
    return json.loads((RELEASE_DIRECTORY / filename).read_text(encoding="utf-8"))


MANIFEST = load_json("manifest.json")


class Installation:
    """The current code on the database at `database_url`, with the dump's SECRET_KEY."""

    def __init__(self, database_url):
        self.database_url = database_url
        self.environment = {
            **{name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
            "DATABASE_URL": database_url,
            "SECRET_KEY": MANIFEST["secret_key"],
            "SITE_URL": MANIFEST["site_url"],
            "ANNOUNCEMENT_DELAY_SECONDS": "0",
            "OUTBOUND_PRIVATE_HOSTS": "127.0.0.1,localhost",
            "MEDIA_ROOT": str(RELEASE_DIRECTORY / "media"),
        }

    def connect(self):
        return psycopg.connect(self.database_url, autocommit=True)

    def fetch_rows(self, query, parameters=None):
        with self.connect() as connection:
            return connection.execute(query, parameters).fetchall()

    def fetch_values(self, query, parameters=None):
        return [value for (value,) in self.fetch_rows(query, parameters)]

    def run_command(self, *arguments, stdin=""):
        """Run `manage.py` with `arguments`, require exit code 0, and return its stdout."""
        process = subprocess.run(
            [sys.executable, "manage.py", *map(str, arguments)],
            cwd=PROJECT_DIRECTORY,
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def run_script(self, source):
        return self.run_command("shell", "--no-imports", "--command", source)

    def run_dispatcher(self):
        self.run_command("dispatch", "--until-idle")

    @contextmanager
    def serve_http(self):
        """Start uvicorn on a socket that already listens, so requests wait for its startup."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            descriptor = listener.fileno()
            client = HttpClient(f"http://127.0.0.1:{listener.getsockname()[1]}")
            process = subprocess.Popen(
                [sys.executable, "-m", "uvicorn", "config.asgi:application", f"--fd={descriptor}"],
                cwd=PROJECT_DIRECTORY,
                env=self.environment,
                pass_fds=[descriptor],
            )
        try:
            yield client
        finally:
            process.kill()
            process.wait()


class HttpClient:
    def __init__(self, base_url):
        self.base_url = base_url
        self._opener = build_opener(ProxyHandler({}))

    def send_request(self, url, *, method="GET", body=None, language="en", **headers):
        """Return the response body. `url` is a path, or a link under the dump's SITE_URL."""
        request = Request(
            self.base_url + url.removeprefix(MANIFEST["site_url"]),
            data=None if body is None else json.dumps(body).encode(),
            headers={"Accept-Language": language, "Content-Type": "application/json", **headers},
            method=method,
        )
        with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read()

    def fetch_json(self, url, **options):
        return json.loads(self.send_request(url, **options))
