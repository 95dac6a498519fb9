"""Runs the peer libraries, in their own virtual environment and databases."""

import json
import sys
from pathlib import Path

from ops.demo.servers.process import run_setup_command
from tests.benchmarks.environment import OUTPUT_DIRECTORY, Installation
from tests.benchmarks.measurement import wait_for_success

REQUIREMENTS_FILE = Path(__file__).with_name("requirements.txt")
VENV_DIRECTORY = OUTPUT_DIRECTORY / "peers"


class PeerInstallation(Installation):
    """An Installation whose processes use the peers' virtual environment and Django settings."""

    def start_python(self, label, *arguments, **settings):
        command = [VENV_DIRECTORY / "bin/python", *arguments]
        defaults = self.settings | {"DJANGO_SETTINGS_MODULE": "tests.benchmarks.peers.settings"}
        return self.environment.start_process(f"peer_{label}", command, defaults | settings)

    def start_command(self, command, *arguments, **settings):
        return self.start_python(command, "-m", "django", command, *arguments, **settings)

    def run_job(self, name, **arguments):
        """Call `jobs.JOBS[name]` with `arguments`, and return the seconds that it measured."""
        path = self.environment.directory / "peer.json"
        path.write_text(json.dumps(arguments))
        process = self.start_python(name, "-m", "tests.benchmarks.peers.jobs", name, path)
        return float(wait_for_success(process).output)


def create_peer_installation(environment, source=None):
    """Return a PeerInstallation on a copy of the database of `source`, or on an empty one."""
    source = source or environment.get_shared_resource(create_peer_template)
    source.close_connection()
    return PeerInstallation(environment, environment.create_database(source.database), {})


def create_peer_template(environment):
    """Install the peers if their requirements changed, and return a migrated PeerInstallation."""
    requirements = REQUIREMENTS_FILE.read_text()
    installed_file = VENV_DIRECTORY / REQUIREMENTS_FILE.name
    if not installed_file.exists() or installed_file.read_text() != requirements:
        for command in (
            [sys.executable, "-m", "venv", "--clear", VENV_DIRECTORY],
            [VENV_DIRECTORY / "bin/pip", "install", "--no-deps", "-r", REQUIREMENTS_FILE],
        ):
            run_setup_command(command, error_message="The peers could not be installed")
        installed_file.write_text(requirements)
    template = PeerInstallation(environment, environment.create_database(persistent=True), {})
    template.run_command("migrate")
    return template
