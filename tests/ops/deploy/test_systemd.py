import os
import re
import secrets
import shutil
import subprocess
import sys

import pytest

SERVICES = [f"vestnik-{name}.service" for name in ("web", "dispatch", "celery", "consumer@1")]


@pytest.fixture
def run_systemd_analyze(deploy_directory, find_program, tmp_path):
    """Return a function that runs systemd-analyze on the units, with stub executables."""
    executable = find_program("systemd-analyze", package="systemd")
    units = shutil.copytree(deploy_directory / "systemd", tmp_path / "units")
    for name in ("uvicorn", "celery", "vestnik"):
        (tmp_path / name).symlink_to(sys.executable)
    for unit in units.glob("*.service"):
        unit.write_text(unit.read_text().replace("/opt/vestnik/bin", str(tmp_path)))

    def run_command(*arguments):
        environment = {"SYSTEMD_UNIT_PATH": f"{units}:"}
        command = [executable, *arguments]
        return subprocess.run(command, cwd=units, env=environment, capture_output=True, text=True)

    return run_command


def test_units_are_valid(run_systemd_analyze):
    result = run_systemd_analyze("verify", "vestnik.target", *SERVICES)

    assert result.returncode == 0, result.stderr
    assert "vestnik" not in result.stderr  # A misspelt directive is only a warning.


@pytest.mark.parametrize("service", SERVICES)
def test_service_is_sandboxed(run_systemd_analyze, service):
    report = run_systemd_analyze("security", "--offline=true", service).stdout

    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) < 2, report


def test_example_environment_passes_checks(deploy_directory, tmp_path, settings):
    example = (deploy_directory / "environment.example").read_text()
    environment = example.replace("SECRET_KEY=''", f"SECRET_KEY='{secrets.token_hex()}'")
    (tmp_path / "environment").write_text(
        re.sub(r"^#(?=\w+=)", "", environment, flags=re.MULTILINE)
    )
    script = 'set -a; . "$0"; exec "$1" manage.py check --deploy --fail-level WARNING'

    result = subprocess.run(
        ["sh", "-ec", script, tmp_path / "environment", sys.executable],
        cwd=settings.BASE_DIR,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stderr
