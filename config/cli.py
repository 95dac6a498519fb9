"""The entry point of `manage.py` and of the installed `vestnik` command."""

import gc
import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from config import environment as env


def main() -> None:
    """Run the demo or the management command that `sys.argv` names."""
    # Imports and batches allocate many objects but few reference cycles, so collect less often.
    gc.set_threshold(100_000)
    match sys.argv[1:]:
        case ["demo", *arguments]:
            _run_demo(arguments)
        case ["help", "demo"]:
            _run_demo(["--help"])
        case _:
            if not env.read_str("DATABASE_URL", ""):
                _apply_demo_settings()
            load_settings()
            execute_from_command_line()


def load_settings() -> None:
    """Load the settings eagerly, so that an invalid one exits with a one-line error."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    try:
        settings.INSTALLED_APPS  # noqa: B018
    except ImproperlyConfigured as error:
        sys.exit(f"vestnik: {error}")


def _run_demo(arguments: list[str]) -> None:
    """Run the demo without loading Django's settings, which depend on the servers it starts."""
    from ops.demo.command import run_demo

    run_demo(arguments)


def _apply_demo_settings() -> None:
    """Use a running demo's settings, unless the environment has any of an installation's.

    Either decision is reported on stderr, so that a command never changes the demo's database
    while the user expects it to change another.
    """
    from ops.demo.directory import DataDirectory
    from ops.demo.environment import find_installation_variables

    directory = DataDirectory.from_environment()
    demo_settings = directory.read_shared_settings()
    if not demo_settings:
        return
    if names := find_installation_variables():
        sys.stderr.write(
            f"vestnik: Ignoring the demo in {directory.path}, "
            f"because the environment sets {', '.join(names)}.\n"
        )
        return
    sys.stderr.write(f"vestnik: Using the settings of the demo running in {directory.path}.\n")
    os.environ.update(demo_settings)


if __name__ == "__main__":
    main()
