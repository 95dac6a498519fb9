"""When `manage.py` uses the settings of a running demo, and what it reports on stderr."""

import subprocess
import sys

import pytest
from django.conf import settings

from ops.demo.directory import DataDirectory

DEMO_SETTINGS = {
    "DATABASE_URL": "postgres://%2Fnonexistent/demo",
    "SECRET_KEY": "d" * 64,
    "SITE_URL": "http://demo.invalid",
}


@pytest.fixture
def data_directory(tmp_path):
    with DataDirectory(tmp_path / "demo").lock() as directory:
        yield directory


def print_site_url(data_directory, **variables):
    script = "from django.conf import settings; print(settings.SITE_URL)"
    return subprocess.run(
        [sys.executable, "manage.py", "shell", "--verbosity=0", "--command", script],
        cwd=settings.BASE_DIR,
        env={"DEMO_DIR": str(data_directory.path), **variables},
        capture_output=True,
        text=True,
    )


def test_demo_settings_are_announced(data_directory):
    with data_directory.share_settings(DEMO_SETTINGS):
        result = print_site_url(data_directory, LOG_LEVEL="INFO")

    assert result.stdout == "http://demo.invalid\n"
    assert f"Using the settings of the demo running in {data_directory.path}." in result.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", ""),
        ("SECRET_KEY", "r" * 64),
        ("TELEGRAM_BOT_TOKEN", "1:token"),
        ("DJANGO_SETTINGS_MODULE", "config.settings.__init__"),
    ],
)
def test_partial_settings_disable_fallback(data_directory, name, value):
    with data_directory.share_settings(DEMO_SETTINGS):
        result = print_site_url(data_directory, **{name: value})

    assert (result.returncode, result.stdout) == (1, "")
    assert f"because the environment sets {name}." in result.stderr
    assert "DATABASE_URL is not set" in result.stderr


def test_complete_settings_take_precedence(data_directory):
    variables = DEMO_SETTINGS | {"SITE_URL": "http://real.invalid"}
    with data_directory.share_settings(DEMO_SETTINGS):
        result = print_site_url(data_directory, **variables)

    assert result.stdout == "http://real.invalid\n"
    assert "vestnik:" not in result.stderr


def test_stopped_demo_is_ignored(data_directory):
    result = print_site_url(data_directory)

    assert result.returncode == 1
    assert result.stderr.startswith("vestnik: DATABASE_URL is not set")
