import os
import sys

import pytest
from django.conf import settings

from ops.demo.servers.ports import HOST, find_free_port, is_listening
from ops.demo.servers.process import Process

FORWARDED_SETTINGS = ("SECRET_KEY", "SITE_URL", "EMAIL_URL", "SMS_URL", "MEDIA_ROOT")


class ProcessRunner:
    """Starts subprocesses with the test's settings. `env` overrides them; None unsets one."""

    def __init__(self, directory, database_url):
        self.env = {"DATABASE_URL": database_url}
        self.started = []
        self._directory = directory

    def start_python(self, *arguments, **env):
        log = self._directory / f"{len(self.started)}.log"
        command = [sys.executable, *map(str, arguments)]
        process = Process(command, log, cwd=settings.BASE_DIR, env=self._build_environment(env))
        self.started.append((command, process))
        return process

    def start_command(self, *arguments, **env):
        return self.start_python("manage.py", *arguments, **env)

    def run_command(self, *arguments, check=True, timeout=120, **env):
        process = self.start_command(*arguments, **env)
        process.wait(timeout)
        assert not (check and process.returncode), process.output
        return process

    def start_celery(self, *arguments, **env):
        return self.start_python(
            "-m", "celery", "-A", "config", *arguments or ["worker", "--beat"], **env
        )

    def start_web(self, *arguments, port=None, **env):
        port = port or find_free_port()
        url = f"http://{HOST}:{port}"
        process = self.start_python(
            *("-m", "uvicorn", "config.asgi:application", "--host", HOST, "--port", port),
            *("--timeout-graceful-shutdown", 1, *arguments),
            **{"SITE_URL": url} | env,
        )
        process.url = url
        process.wait_until_ready(lambda: is_listening(port), name="uvicorn")
        return process

    def _build_environment(self, overrides):
        variables = {
            **os.environ,
            **{name: getattr(settings, name, "") for name in FORWARDED_SETTINGS},
            "KAFKA_BOOTSTRAP_SERVERS": ",".join(settings.KAFKA_BOOTSTRAP_SERVERS),
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "PYTHONUNBUFFERED": "1",
            **self.env,
            **overrides,
        }
        return {name: str(value) for name, value in variables.items() if value is not None}


@pytest.fixture
def processes(transactional_db, database_url, tmp_path_factory):
    runner = ProcessRunner(tmp_path_factory.mktemp("processes"), database_url)
    yield runner
    for command, process in runner.started:
        process.kill()
        # pytest shows this only for a test that failed.
        sys.stdout.write(f"$ {' '.join(command[1:])}\n{process.output[-10_000:]}\n")
