"""The private servers that all scenarios share, and the installations of Vestnik on them."""

import json
import os
import platform
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from random import Random

import psycopg
from kafka import KafkaProducer

from ops.demo.servers.kafka import KafkaServer
from ops.demo.servers.ports import HOST, find_free_port, is_listening
from ops.demo.servers.postgres import PostgresServer
from ops.demo.servers.process import Process
from tests.benchmarks import workload
from tests.benchmarks.measurement import wait_for_success, wait_until

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]
OUTPUT_DIRECTORY = ROOT_DIRECTORY / ".bench"
LOG_DIRECTORY = OUTPUT_DIRECTORY / "logs"
CONTACT_COUNT = 10_000
DISPATCHED_TOPIC = "pin.notifications.dispatched.v1"
SECRET = secrets.token_hex(32)

INSERT_RECIPIENT_SETTINGS = """
INSERT INTO notifications_recipientsettings (user_id, choices, quiet_start, quiet_end)
SELECT unnest(%s::uuid[]), %s, '22:00', '08:00'
"""
COUNT_HEARTBEATS = "SELECT count(*) FROM outbound_heartbeat WHERE instance LIKE %s"


@contextmanager
def open_environment(seed, scale, round_count):
    """Yield a BenchmarkEnvironment in a temporary directory. The previous logs are deleted."""
    shutil.rmtree(LOG_DIRECTORY, ignore_errors=True)
    LOG_DIRECTORY.mkdir(parents=True)
    # /tmp may be a tmpfs, where fsync costs nothing.
    with tempfile.TemporaryDirectory(prefix="vestnik-bench-", dir="/var/tmp") as directory:
        Path(directory).chmod(0o711)  # Under root, PostgreSQL runs as another user.
        with ExitStack() as run_cleanup:
            yield BenchmarkEnvironment(Path(directory), run_cleanup, seed, scale, round_count)


class BenchmarkEnvironment:
    """Owns PostgreSQL, Kafka and the contacts. `run_cleanup` stops the servers after the run."""

    def __init__(self, directory, run_cleanup, seed, scale, round_count):
        self.directory = directory
        self.seed = seed
        self.scale = scale
        self.round_count = round_count
        self.postgres = run_cleanup.enter_context(PostgresServer(directory / "postgres"))
        self.random = Random(seed)
        self.contacts = [
            workload.generate_contact(self.random, index)
            for index in range(self.scale_size(CONTACT_COUNT))
        ]
        self._admin_connection = run_cleanup.enter_context(
            psycopg.connect(self.postgres.url, autocommit=True)
        )
        self._run_cleanup = self._scenario_cleanup = run_cleanup
        self._scenario_name = "setup"
        self._name_suffixes = count(1)
        self._shared_resources = {}
        self._template = self._create_template()

    @cached_property
    def kafka(self):
        """The broker, which is started on first use."""
        broker = KafkaServer(self.directory / "kafka")
        broker.start()
        self._run_cleanup.callback(broker.stop, immediate=True)
        broker.create_topics(DISPATCHED_TOPIC)
        return broker

    @contextmanager
    def open_scenario(self, name):
        """Reseed `random` from `seed` and `name`. On exit, clean up the scenario's resources."""
        self._scenario_name = name
        self.random = Random(f"{self.seed} {name}")
        with ExitStack() as self._scenario_cleanup:
            yield

    def enter_context(self, context_manager):
        """Enter `context_manager` until the current scenario ends, and return its value."""
        return self._scenario_cleanup.enter_context(context_manager)

    def get_shared_resource(self, factory):
        """Return `factory(self)`, which is called only once for all scenarios."""
        if factory not in self._shared_resources:
            self._shared_resources[factory] = factory(self)
        return self._shared_resources[factory]

    def scale_size(self, size):
        return max(round(size * self.scale), 1)

    def make_unique_name(self, prefix):
        return f"{prefix}_{next(self._name_suffixes)}"

    def generate_events(self, event_count):
        return workload.generate_events(self.random, self.contacts, event_count)

    def start_process(self, label, command, variables):
        """Start `command` with the environment `variables`, and kill it when the scenario ends.

        Only PATH and HOME are inherited, so every other setting has its default.
        """
        inherited = {name: os.environ.get(name, "") for name in ("PATH", "HOME")}
        variables = inherited | {"LANG": "C.UTF-8"} | variables
        log_name = self.make_unique_name(f"{self._scenario_name}_{label}")
        process = Process(
            list(map(str, command)),
            LOG_DIRECTORY / f"{log_name}.log",
            cwd=ROOT_DIRECTORY,
            env={name: str(value) for name, value in variables.items()},
        )
        self._scenario_cleanup.callback(process.kill)
        return process

    def create_database(self, template="template1", *, persistent=False):
        """Return the name of a copy of `template`. Unless `persistent`, the scenario drops it."""
        name = self.make_unique_name("bench")
        execute = self._admin_connection.execute
        # FILE_COPY ends with a checkpoint, so no measurement pays for the previous one's writes.
        execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        if not persistent:
            self._scenario_cleanup.callback(execute, f"DROP DATABASE {name} WITH (FORCE)")
        return name

    def create_installation(self, source=None, *, persistent=False, **settings):
        """Return an Installation on a copy of the database of `source`, with `settings`.

        The default `source` is migrated and has the contacts.
        """
        source = source or self._template
        source.close_connection()
        database = self.create_database(source.database, persistent=persistent)
        return Installation(self, database, settings)

    def create_producer(self, **options):
        producer = KafkaProducer(bootstrap_servers=self.kafka.bootstrap_servers, **options)
        return self.enter_context(closing(producer))

    def create_topics(self, events=()):
        """Create a new set of CRM topics that holds `events`. Return the settings to consume it."""
        prefix = f"{self.make_unique_name('crm')}."
        self.kafka.create_topics(*(f"{prefix}{topic}.v1" for topic in workload.TOPICS))
        producer = self.create_producer(linger_ms=100)
        futures = [workload.produce_event(producer, prefix, event) for event in events]
        producer.flush()
        assert all(future.succeeded() for future in futures), "Kafka did not accept every event"
        return {"KAFKA_BOOTSTRAP_SERVERS": self.kafka.bootstrap_servers, "CRM_TOPIC_PREFIX": prefix}

    def describe_conditions(self):
        """Return a description of the machine, the versions and the options, for the report."""
        memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        version, fsync, synchronous_commit = (
            self._admin_connection.execute(f"SHOW {name}").fetchone()[0].split()[0]
            for name in ("server_version", "fsync", "synchronous_commit")
        )
        return (
            f"{os.cpu_count()} cores ({platform.machine()}), {memory_gb:.0f} GB, "
            f"load {os.getloadavg()[0]:.1f} at the start. Python {platform.python_version()}, "
            f"PostgreSQL {version} with fsync {fsync} and synchronous_commit {synchronous_commit}. "
            f"Seed {self.seed}, scale {self.scale:g}, rounds {self.round_count}."
        )

    def _create_template(self):
        template = Installation(self, self.create_database(persistent=True), {})
        template.run_command("migrate")
        path = workload.write_contacts_csv(self.directory / "contacts.csv", self.contacts)
        template.run_command("import_contacts", path)
        choices = {kind: {"email": False} for kind in workload.OPTED_OUT_KINDS_BY_TOPIC.values()}
        user_ids = [contact.user_id for contact in self.contacts if contact.has_settings]
        template.execute_sql(INSERT_RECIPIENT_SETTINGS, user_ids, json.dumps(choices))
        template.execute_sql(
            "VACUUM ANALYZE notifications_contact, notifications_recipientsettings"
        )
        return template


class Installation:
    """A database with its settings, on which Vestnik's real commands run as subprocesses.

    The `settings` of a method override the installation's for that one process.
    """

    def __init__(self, environment, database, settings):
        self.environment = environment
        self.database = database
        self.database_url = environment.postgres.get_database_url(database)
        self._port = find_free_port()
        self.url = f"http://{HOST}:{self._port}"
        self.settings = {
            "DATABASE_URL": self.database_url,
            "SECRET_KEY": SECRET,
            "JWT_SECRET": SECRET,
            "METRICS_TOKEN": SECRET,
            "SITE_URL": self.url,
            "ANNOUNCEMENT_DELAY_SECONDS": "0",
            "OUTBOUND_PRIVATE_HOSTS": "127.0.0.1,localhost",
            "MEDIA_ROOT": environment.directory / "media",
            "CRM_CONSUMER_GROUP": database,
            "DJANGO_SETTINGS_MODULE": "config.settings",
            **settings,
        }

    def start_python(self, label, *arguments, **settings):
        command = [sys.executable, *arguments]
        return self.environment.start_process(label, command, self.settings | settings)

    def start_command(self, command, *arguments, **settings):
        return self.start_python(command, "manage.py", command, *arguments, **settings)

    def run_command(self, command, *arguments, **settings):
        """Run the management command `command` until it succeeds, and return its Process."""
        return wait_for_success(self.start_command(command, *arguments, **settings))

    def start_web(self):
        """Start uvicorn with the options of the systemd unit, and wait until it listens."""
        process = self.start_python(
            *("web", "-m", "uvicorn", "config.asgi:application", "--no-access-log"),
            *("--host", HOST, "--port", self._port, "--timeout-graceful-shutdown", 5),
        )
        wait_until(lambda: is_listening(self._port), process)
        return process

    def start_dispatcher(self, **settings):
        """Start `dispatch`, and wait for its first heartbeat."""
        process = self.start_command("dispatch", **settings)
        wait_until(lambda: self.fetch_value(COUNT_HEARTBEATS, f"%:{process.pid}"), process)
        return process

    def start_consumer(self):
        """Start `consume_crm`, and wait for its partition assignment."""
        process = self.start_command("consume_crm")
        wait_until(lambda: '"assigned"' in process.output, process)
        return process

    def ingest_from_file(self, events):
        """Consume `events` from a file, for setup that does not need Kafka."""
        path = self.environment.directory / "events.jsonl"
        records = (
            {"topic": f"pin.crm.{event.topic}.v1", "payload": event.value.decode()}
            for event in events
        )
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        self.run_command("consume_crm", "--from-file", path, CRM_TOPIC_PREFIX="pin.crm.")

    def produce_event(self, producer, event):
        """Send `event` to the installation's topic for it."""
        workload.produce_event(producer, self.settings["CRM_TOPIC_PREFIX"], event)

    @cached_property
    def connection(self):
        return psycopg.connect(self.database_url, autocommit=True)

    def close_connection(self):
        """Close `connection`, because PostgreSQL cannot copy a database that is in use."""
        if connection := vars(self).pop("connection", None):
            connection.close()

    def open_extra_connection(self):
        """Return a new connection, which is closed when the scenario ends."""
        connection = psycopg.connect(self.database_url, autocommit=True)
        return self.environment.enter_context(closing(connection))

    def execute_sql(self, query, *parameters):
        return self.connection.execute(query, parameters or None)

    def fetch_value(self, query, *parameters):
        return self.execute_sql(query, *parameters).fetchone()[0]

    def count_notifications(self, where="true"):
        return self.fetch_value(f"SELECT count(*) FROM notifications_notification WHERE {where}")
