"""Starts and stops the demo's servers and Vestnik's processes, in dependency order."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections

from config.cli import load_settings
from ops.demo import DemoError
from ops.demo.console import print_progress, print_warning
from ops.demo.directory import DataDirectory, DemoState
from ops.demo.environment import replace_environment
from ops.demo.history import HistoryFile
from ops.demo.processes import ProcessSupervisor
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.http_responses import FakeResponse
from ops.demo.servers.kafka import KafkaServer, get_jars_directory
from ops.demo.servers.ports import HOST, is_listening
from ops.demo.servers.postgres import PostgresServer
from ops.demo.servers.process import UnavailableError
from ops.demo.servers.smtp import SmtpSink

WAIT_TIMEOUT = 120
# Seconds to wait for the servers of a killed demo to exit and release their ports.
PORT_RELEASE_TIMEOUT = 3


class DemoStack:
    def __init__(self, directory: DataDirectory, state: DemoState) -> None:
        ports = state.ports
        require_free_ports(ports)
        self.directory, self.state = directory, state
        self.url = f"http://{HOST}:{ports['admin']}"
        self.crm_url = f"http://{HOST}:{ports['CRM']}"
        self.postgres = PostgresServer(directory.postgres, port=ports["PostgreSQL"])
        self.kafka = create_kafka_server(directory, ports["Kafka"])
        self.receiver = FakeHttpServer(port=ports["receiver"])
        self.sms_url = self.receiver.add_route("/sms", lambda request: FakeResponse(200, {}))
        self.mailbox = SmtpSink(port=ports["SMTP"], web_port=ports["mailbox"])
        self.processes = ProcessSupervisor(directory, ports["admin"])
        self._history = HistoryFile(directory.path / "ledgers.json", self.receiver, self.mailbox)
        self._history.load()

    @property
    def settings(self) -> dict[str, str]:
        return {
            "DATABASE_URL": self.postgres.url,
            "SECRET_KEY": self.state.secret_key,
            "SITE_URL": self.url,
            "ANNOUNCEMENT_DELAY_SECONDS": "20",
            "OUTBOUND_PRIVATE_HOSTS": "127.0.0.1,localhost",
            "KAFKA_BOOTSTRAP_SERVERS": self.kafka.bootstrap_servers if self.kafka else "",
            "EMAIL_URL": self.mailbox.url,
            "EMAIL_FROM": "Vestnik <vestnik@example.com>",
            "SMS_URL": self.sms_url,
            "JWT_SECRET": self.state.jwt_secret,
            "CORS_ALLOWED_ORIGINS": self.crm_url,
            "CRM_LINK_DEAL": f"{self.crm_url}/?deal={{id}}",
            "CRM_LINK_BOOKING": f"{self.crm_url}/?booking={{id}}",
            "MEDIA_ROOT": str(self.directory.path / "media"),
        }

    @contextmanager
    def run(self) -> Iterator[None]:
        """Start everything and configure Django. Stop everything when the context exits."""
        self.directory.logs.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as cleanup:
            cleanup.callback(self._history.save)
            cleanup.enter_context(self.receiver)
            cleanup.enter_context(self.mailbox)
            cleanup.callback(self.postgres.stop)
            cleanup.callback(connections.close_all)
            if self.kafka:
                cleanup.callback(self.kafka.stop)
            cleanup.callback(self.processes.stop)
            self._start()
            yield

    def wait_until(self, description: str, condition: Callable[[], object]) -> None:
        """Poll `condition`. Raise DemoError after WAIT_TIMEOUT, or if a process exits."""
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not condition():
            self.processes.require_all_running()
            if time.monotonic() > deadline:
                raise DemoError(
                    f"Waited {WAIT_TIMEOUT} seconds for {description}.\n"
                    f"{self.processes.format_log_tails()}"
                )
            time.sleep(0.1)

    def supervise(self) -> None:
        """Save new history, and restart any server or process that has exited."""
        self._history.save()
        self.postgres.start()
        if self.kafka:
            self.kafka.start()
        for name in self.processes.restart_exited_processes():
            print_warning(f"{name} ended, and was started again.")

    def save_state(self) -> None:
        """Mark the first run as complete, so that later runs reuse its data."""
        self._history.save()
        self.directory.save_state(self.state)

    def kill_processes(self) -> None:
        """Kill Vestnik and Kafka. This is faster than a clean shutdown, for temporary data."""
        self.processes.kill()
        if self.kafka:
            self.kafka.stop(immediate=True)

    def _start(self) -> None:
        print_progress(f"Starting PostgreSQL{' and Kafka' if self.kafka else ''}…")
        with ThreadPoolExecutor() as executor:
            kafka_started = executor.submit(self.kafka.start) if self.kafka else None
            self.postgres.start()
            replace_environment(self.settings)
            load_settings()
            django.setup()
            print_progress("Migrating the database…")
            call_command("migrate", verbosity=0)
            if kafka_started:
                kafka_started.result()
        print_progress("Starting Vestnik…")
        self.processes.start("web", "dispatch", "celery")
        if self.kafka:
            from crm_ingest.topics import get_topic_names  # Requires django.setup().

            self.kafka.create_topics(*get_topic_names(), settings.DISPATCHED_TOPIC)
            self.processes.start("consume_crm")
        self.wait_until("the web server", lambda: is_listening(self.state.ports["admin"]))


def create_kafka_server(directory: DataDirectory, port: int) -> KafkaServer | None:
    """Return a broker, or print a warning and return None if Kafka is unavailable."""
    if not get_jars_directory().exists():
        print_progress("Getting Apache Kafka, once for this user…")
    try:
        return KafkaServer(directory.path / "kafka", port=port)
    except UnavailableError as reason:
        print_warning(f"{reason}\nGoing on without Kafka: the CRM events come from a file.")
        return None


def require_free_ports(ports: dict[str, int]) -> None:
    deadline = time.monotonic() + PORT_RELEASE_TIMEOUT
    for name, port in ports.items():
        while is_listening(port):
            if time.monotonic() > deadline:
                raise DemoError(
                    f"Another program has taken port {port}, which the demo keeps for its {name}. "
                    "Stop that program, or start afresh with --reset."
                )
            time.sleep(0.1)
