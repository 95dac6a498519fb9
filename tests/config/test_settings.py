import runpy

import pytest

from config.settings import apps, core

PRINT_SETTINGS = "from django.conf import settings as s; print(s.DEBUG, s.SESSION_COOKIE_SECURE)"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", None),
        ("DATABASE_URL", "mysql://root:hunter2@db/vestnik"),
        ("DATABASE_URL", "postgres://root:hunter2@db:port/vestnik"),
        ("SECRET_KEY", None),
        ("SECRET_KEY", "hunter2"),
        ("SITE_URL", "example.com"),
        ("EMAIL_URL", "http://anna:hunter2@mail"),
        ("TIME_ZONE", "Moscow"),
        ("NOTIFICATION_LIFETIME_HOURS", "3 days"),
        ("OUTBOUND_PRIVATE_HOSTS", "http://anna:hunter2@wiki"),
        ("HTTPS_PROXY", "socks5://anna:hunter2@proxy"),
        ("KAFKA_SASL_PASSWORD", "hunter2"),
    ],
)
def test_invalid_setting_prints_one_line(processes, name, value):
    process = processes.run_command("check", check=False, **{name: "" if value is None else value})

    [line] = process.output.splitlines()
    assert process.returncode == 1
    assert name in line
    assert "hunter2" not in line


def test_production_security_defaults(processes):
    process = processes.run_command(
        "shell", "-v0", "-c", PRINT_SETTINGS, SITE_URL="https://vestnik.example.com"
    )

    assert process.output.split() == ["False", "True"]


@pytest.mark.parametrize(("module", "size"), [("config.asgi", "3"), ("config.celery", "None")])
def test_pool_only_in_web_process(processes, module, size):
    script = "from django.db import connection as c; print(c.pool and c.pool.max_size)"
    process = processes.start_python("-c", f"import {module}; {script}", DATABASE_POOL_SIZE=3)

    assert (process.wait(), process.output.strip()) == (0, size)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("CELERY_BROKER_URL", "", "sqla+postgresql+psycopg://%2Fnonexistent/vestnik"),
        ("OTEL_SERVICE_NAME", "", "vestnik"),
        ("OTEL_SERVICE_NAME", "news", "news"),
        ("DEBUG", " Yes ", True),
        ("DEBUG", "off", False),
    ],
)
def test_setting_value(monkeypatch, name, value, expected):
    monkeypatch.setenv("DATABASE_URL", "postgres://%2Fnonexistent/vestnik")
    monkeypatch.setenv(name, value)

    values = runpy.run_path(core.__file__) | runpy.run_path(apps.__file__)

    assert values[name] == expected
