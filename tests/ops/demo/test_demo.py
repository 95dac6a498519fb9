"""Runs the demo in a subprocess, without Java. `make demo-check` covers the Kafka path."""

import json
import os
import shutil
import signal
import sys
import tempfile
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from django.conf import settings

from ops.demo.directory import DataDirectory
from ops.demo.servers.ports import HOST, is_listening
from ops.demo.servers.postgres import find_binaries
from ops.demo.servers.process import Process
from tests.support.availability import skip_if_unavailable
from tests.support.waiting import wait_until

ACCEPTING_PORTAL_SCRIPT = """
from config.cli import main
from ops.demo.servers import http_responses
http_responses.reject_request = lambda *_: http_responses.respond_ok()
main()
"""


@pytest.fixture
def data_directory(tmp_path):
    data_directory = DataDirectory(tmp_path / "demo")
    yield data_directory
    if data_directory.path.exists():
        data_directory.clear()


@pytest.fixture
def path_without_java():
    with skip_if_unavailable(), tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        for program in ("sh", "test"):
            Path(directory, program).symlink_to(shutil.which(program))
        yield f"{find_binaries()}{os.pathsep}{directory}"


@pytest.fixture
def start_python(data_directory, path_without_java, tmp_path):
    env = {"PATH": path_without_java, "DEMO_DIR": str(data_directory.path)}
    started, numbers = [], count()

    def start(*arguments):
        log = tmp_path / f"{next(numbers)}.log"
        started.append(Process([sys.executable, *arguments], log, cwd=settings.BASE_DIR, env=env))
        return started[-1]

    yield start
    for process in started:
        process.stop()


def wait_for_line(process, line):
    wait_until(lambda: line in process.output or not process.is_running, timeout=200)
    assert line in process.output


def read_page(port):
    with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/") as response:
        return response.read().decode()


def evaluate_in_shell(start_python, expression):
    shell = start_python("manage.py", "shell", "--verbosity=0", "--command", f"print({expression})")
    shell.wait()
    return shell.output.splitlines()[-1]


@pytest.mark.timeout(600)
def test_restart_preserves_data(start_python, data_directory, page):
    killed = start_python("manage.py", "demo")
    wait_for_line(killed, "The CRM reports")
    killed.kill()

    first = start_python("manage.py", "demo")
    wait_for_line(first, "The demo is up")
    assert "Going on without Kafka" in first.output
    assert "needs a decision" in first.output
    assert evaluate_in_shell(start_python, "Article.objects.count()") == "4"

    second = start_python("manage.py", "demo")
    assert second.wait() == 1
    assert f"already running in {data_directory.path} (process {first.pid})" in second.output

    ports = json.loads((data_directory.path / "state.json").read_text())["ports"]
    assert "Posts (2)" in read_page(ports["receiver"])
    page.goto(f"http://{HOST}:{ports['CRM']}/")
    page.get_by_role("button", name="Notifications, unread: 3").wait_for()
    page.get_by_role("button", name="The agent moved it on").click()
    page.get_by_role("button", name="Notifications, unread: 4").wait_for(timeout=120_000)
    assert first.stop(signal.SIGINT) == 0
    assert not any(map(is_listening, ports.values()))
    assert "DATABASE_URL is not set" in evaluate_in_shell(start_python, "1")

    restarted = start_python("manage.py", "demo")
    wait_for_line(restarted, "The demo is up")
    assert restarted.output.partition("\nOpen\n")[2] in first.output
    assert "Posts (2)" in read_page(ports["receiver"])
    assert read_page(ports["mailbox"]).count("reader@example.com") == 1
    assert evaluate_in_shell(start_python, "Article.objects.count()") == "4"
    assert restarted.stop(signal.SIGTERM) == 0


def test_check_reports_unexpected_post(start_python, data_directory):
    check = start_python("-c", ACCEPTING_PORTAL_SCRIPT, "demo", "--check")

    assert check.wait(200) == 1
    assert "FAILED The receiver holds a post for each article that it accepted" in check.output
    assert "found ['Open day at the North Quay this Saturday', 'Penthouse" in check.output
    assert "Traceback" not in check.output
    assert not data_directory.path.exists()
