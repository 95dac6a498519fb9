"""The `demo` command. Modules that use models are imported after `DemoStack` sets up Django."""

import signal
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import NoReturn

from ops.demo import DemoError
from ops.demo.console import console, print_progress
from ops.demo.directory import DataDirectory, DemoState
from ops.demo.servers.process import UnavailableError
from ops.demo.stack import DemoStack

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_demo(arguments: list[str]) -> None:
    parser = ArgumentParser(
        prog=f"{Path(sys.argv[0]).name} demo",
        description="Runs everything on private servers, plays a short story, and stays up.",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check", action="store_true", help="play the story on throwaway data, check it and exit"
    )
    mode.add_argument(
        "--reset", action="store_true", help="delete the demo's data first, and start afresh"
    )
    options = parser.parse_args(arguments)
    install_signal_handlers()
    try:
        if options.check:
            check_demo()
        else:
            serve_demo(reset=options.reset)
    except KeyboardInterrupt:
        if options.check:
            sys.exit("vestnik demo: The check was interrupted.")
        print_progress("The demo has stopped.")
    except (DemoError, UnavailableError, OSError) as error:
        sys.exit(f"vestnik demo: {error}")


def install_signal_handlers() -> None:
    """Raise KeyboardInterrupt on the first of STOP_SIGNALS, and ignore later ones."""

    def handle_signal(*_: object) -> NoReturn:
        # Shutdown takes several seconds, and a second Ctrl-C must not interrupt it.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, handle_signal)


def check_demo() -> None:
    """Run the scenario in a temporary directory, and verify its results."""
    with (
        DataDirectory.create_temporary() as directory,
        (stack := DemoStack(directory, DemoState())).run(),
    ):
        from ops.demo import checks, scenario

        scenario.run_scenario(stack)
        checks.run_checks(stack)
        stack.kill_processes()
    console.print("The demo works.", style="bold green")


def serve_demo(*, reset: bool) -> None:
    """Run until interrupted. The scenario runs only on the first run, or if `reset` is true."""
    with DataDirectory.from_environment().lock() as directory:
        state = None if reset else directory.load_state()
        if state is None:
            # An incomplete first run printed no passwords, so it contains no user's data.
            directory.clear()
        with (stack := DemoStack(directory, state or DemoState())).run():
            from ops.demo import crm, scenario, summary

            if state is None:
                scenario.run_scenario(stack)
                stack.save_state()
            with directory.share_settings(stack.settings), crm.FakeCrmServer(stack):
                summary.print_summary(stack, first_run=state is None)
                try:
                    while True:
                        stack.supervise()
                        time.sleep(0.5)
                except KeyboardInterrupt:
                    print_progress("\nStopping. The data is kept for next time…")
                    raise
