"""Drives the system's Firefox through Marionette, its built-in WebDriver protocol.

Playwright cannot: it sends `emulation.setMediaFeaturesOverride`, which Firefox ESR lacks.
"""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

from ops.demo.servers.process import UnavailableError
from tests.support.availability import skip_if_unavailable
from tests.support.waiting import wait_until

TIMEOUT_SECONDS = 120


class WebDriverError(Exception):
    """Firefox answered a command with an error."""


class Firefox:
    """One WebDriver session over `stream`. Elements are addressed by CSS selector."""

    def __init__(self, stream):
        self.stream = stream
        self._read_message()  # The server's greeting.
        self.send_command("NewSession")
        self.send_command("SetTimeouts", implicit=30_000)

    def send_command(self, name, **parameters):
        """Return the value of the command `WebDriver:<name>`, or raise WebDriverError."""
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _type, _id, error, result = self._read_message()
        if error:
            raise WebDriverError(f"{name}: {error['error']}: {error['message']}")
        return (result or {}).get("value")

    def find_element(self, selector):
        """Wait for the first element that matches `selector`, and return its ID."""
        reference = self.send_command("FindElement", using="css selector", value=selector)
        return next(iter(reference.values()))

    def click_element(self, selector):
        self.send_command("ElementClick", id=self.find_element(selector))

    def type_text(self, selector, text):
        self.send_command("ElementSendKeys", id=self.find_element(selector), text=text)

    def press_keys(self, text):
        """Type `text` into the focused element, at its current selection."""
        actions = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.send_command(
            "PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}]
        )

    def run_script(self, script):
        self.send_command("ExecuteScript", script=script, args=[])

    def get_text(self, selector):
        return self.send_command("GetElementText", id=self.find_element(selector))

    def _read_message(self):
        """Read one `<length>:<JSON>` message."""
        length = 0
        while (digit := self.stream.read(1)) != b":":
            length = length * 10 + int(digit)
        return json.loads(self.stream.read(length))


@contextmanager
def start_firefox(profile_directory):
    """Run a headless Firefox with a new profile in `profile_directory`, and yield its session."""
    with skip_if_unavailable():
        if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
            raise UnavailableError("Firefox is not installed: sudo apt-get install firefox-esr")
    (profile_directory / "user.js").write_text('user_pref("marionette.port", 0);')
    port_file = profile_directory / "MarionetteActivePort"
    command = [executable, "--headless", "--marionette", "--profile", profile_directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = wait_until(lambda: port_file.exists() and port_file.read_text(), TIMEOUT_SECONDS)
            with (
                socket.create_connection(("127.0.0.1", int(port)), TIMEOUT_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
