"""The system under test: private servers and Vestnik's processes, with health checks."""

import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import django
import psycopg
from psycopg.rows import namedtuple_row

from ops.demo.environment import replace_environment
from ops.demo.servers.kafka import KafkaServer
from ops.demo.servers.postgres import PostgresServer
from tests.faults.clients import ApiClient, KafkaClient
from tests.faults.contract import DISPATCHED_TOPIC, TOPICS
from tests.faults.processes import UNEXPECTED_EXIT, ReplicaSet
from tests.faults.proxy import PostgresProxy
from tests.faults.receivers import SEND_TIMEOUT, Receivers
from tests.faults.waiting import WAIT_TIMEOUT, poll_until

EMAIL_CONCURRENCY = 16
SMS_CONCURRENCY = 8
CONSUMER_SESSION_TIMEOUT = 5
EPOCH = datetime.fromtimestamp(0, UTC)

COUNT_BACKLOG = """
SELECT label, count(*) AS row_count FROM (
    SELECT channel || ' notifications ' || status FROM notifications_notification
    WHERE status IN ('pending', 'sending')
    UNION ALL SELECT 'publications ' || publish_state FROM publishing_publication
    WHERE publish_state IN ('approved', 'publishing')
       OR publish_state = 'unknown' AND due_at NOTNULL
    UNION ALL SELECT 'announcements' FROM publishing_announcement WHERE notified_at ISNULL
    UNION ALL SELECT 'events in the outbox' FROM outbound_outboxevent
) AS backlog (label)
GROUP BY label
"""
SELECT_HEARTBEATS = "SELECT process, instance, detail FROM outbound_heartbeat WHERE seen_at > %s"
SELECT_SESSIONS = """
SELECT application_name, query FROM pg_stat_activity
WHERE query LIKE 'LISTEN%%' OR query_start > %s
"""


class Stack:
    """Everything that a run needs. Vestnik's processes reach PostgreSQL through `proxy`."""

    def __init__(self, directory, recipients, replica_count, disabled_safeguard):
        self.postgres = PostgresServer(directory / "postgres")
        self.kafka = KafkaServer(directory / "kafka")
        self.kafka_client = KafkaClient(self.kafka.bootstrap_servers)
        self.proxy = PostgresProxy(self.postgres.port)
        self.receivers = Receivers(recipients)
        proxy_url = self.postgres.url.replace(f":{self.postgres.port}/", f":{self.proxy.port}/")
        self.processes = ReplicaSet(
            replica_count,
            directory=directory,
            database_url=proxy_url,
            disabled_safeguard=disabled_safeguard,
        )
        self.api_client = ApiClient([web.port for web in self.processes.get_replicas("web")])
        self.staff_tokens = {}
        self._recipients = recipients

    @contextmanager
    def run(self):
        """Start the servers, set up the database and start the processes. Stop all on exit."""

        def start_kafka():
            self.kafka.start()
            self.kafka.create_topics(*TOPICS, DISPATCHED_TOPIC)

        with ExitStack() as cleanup:
            cleanup.callback(self.postgres.destroy)
            cleanup.callback(self.kafka.stop, immediate=True)
            for server in (self.proxy, *self.receivers.servers):
                cleanup.enter_context(server)
            for replica in self.processes:
                cleanup.callback(replica.close)

            replace_environment(self.build_settings())
            with ThreadPoolExecutor() as executor:
                kafka_started = executor.submit(start_kafka)
                self.postgres.start()
                django.setup()
                from tests.faults.installation import set_up_database

                self.staff_tokens = set_up_database(self._recipients)
                kafka_started.result()
            for replica in self.processes:
                replica.start()
            yield

    def build_settings(self):
        """Return the environment variables: the defaults, with short timeouts and no rate limit."""
        return {
            "DATABASE_URL": self.postgres.url,
            "SECRET_KEY": secrets.token_hex(32),
            "SITE_URL": "http://127.0.0.1",
            "ANNOUNCEMENT_DELAY_SECONDS": "0",
            "OUTBOUND_PRIVATE_HOSTS": "127.0.0.1,localhost",
            "KAFKA_BOOTSTRAP_SERVERS": self.kafka.bootstrap_servers,
            "CRM_SESSION_TIMEOUT_SECONDS": str(CONSUMER_SESSION_TIMEOUT),
            "EMAIL_URL": self.receivers.smtp_server.url,
            "EMAIL_RATE": "0",
            "EMAIL_TIMEOUT_SECONDS": str(SEND_TIMEOUT),
            "EMAIL_CONCURRENCY": str(EMAIL_CONCURRENCY),
            "SMS_URL": self.receivers.sms_url,
            "SMS_RATE": "0",
            "SMS_TIMEOUT_SECONDS": str(SEND_TIMEOUT),
            "SMS_CONCURRENCY": str(SMS_CONCURRENCY),
        }

    def open_connection(self):
        """Return a direct connection to PostgreSQL, which faults in the proxy do not affect."""
        return psycopg.connect(self.postgres.url, row_factory=namedtuple_row)

    def fetch_rows(self, query, *parameters):
        with self.open_connection() as connection:
            return connection.execute(query, parameters or None).fetchall()

    def find_health_problems(self, replicas, since):
        """Return a message for each of `replicas` that has not worked after the time `since`."""
        heartbeats = self.fetch_rows(SELECT_HEARTBEATS, since)
        sessions = self.fetch_rows(SELECT_SESSIONS, since)
        problems = []
        for replica in replicas:
            queries = [row.query for row in sessions if row.application_name == replica.name]
            if problem := diagnose_replica(replica, heartbeats, queries):
                problems.append(f"{replica.name} {problem}")
        return problems

    def wait_until_healthy(self, replicas, since):
        """Wait until all `replicas` have worked after the time `since`.

        Fail immediately if any process has exited, even one that is not in `replicas`.
        """

        def is_healthy():
            self.processes.require_all_running()
            return not self.find_health_problems(replicas, since)

        if poll_until(is_healthy, interval=0.3):
            return
        if problems := self.find_health_problems(replicas, since):
            raise TimeoutError(f"After {WAIT_TIMEOUT} seconds, {', '.join(problems)}.")

    def drain_queues(self, on_poll, progress):
        """Wait for empty queues and healthy processes, calling `on_poll` about once a second.

        Stop early if a process exits or nothing changes for WAIT_TIMEOUT seconds. Return a message
        for each queue or process that is stuck.
        """
        started_at = datetime.now(UTC)
        previous, changed_at = None, time.monotonic()
        while time.monotonic() < changed_at + WAIT_TIMEOUT:
            on_poll()
            # Read Kafka before the database, so that no event moves between the two unseen.
            counts = Counter({"unconsumed events": self.kafka_client.get_consumer_lag()})
            counts += Counter(dict(self.fetch_rows(COUNT_BACKLOG)))
            backlog = [f"{count} {label}" for label, count in sorted(counts.items())]
            remaining = backlog + self.find_health_problems(self.processes, started_at)
            if not remaining or any(UNEXPECTED_EXIT in message for message in remaining):
                return remaining
            if remaining != previous:
                previous, changed_at = remaining, time.monotonic()
                progress.log(f"Draining: {', '.join(backlog or remaining)}", min_interval=10)
            time.sleep(1)
        return previous


def diagnose_replica(replica, heartbeats, queries):
    """Return why `replica` is unhealthy, or None, from all `heartbeats` and its own `queries`."""
    process = replica.process
    if not process.is_running:
        return f"{UNEXPECTED_EXIT}, with status {process.returncode}"
    role_heartbeats = [row for row in heartbeats if row.process == replica.role]
    if replica.role == "celery":
        return None if role_heartbeats and queries else "runs no tasks"
    own_heartbeats = [row for row in role_heartbeats if row.instance.endswith(f":{process.pid}")]
    if not own_heartbeats:
        return "has no heartbeat"
    if replica.role == "consume_crm" and not own_heartbeats[0].detail["partitions"]:
        return "has no assigned partition"
    if replica.role == "dispatch" and not any(query.startswith("LISTEN") for query in queries):
        return "has no LISTEN session"
    return None
