"""The only module here that uses the shared fixtures."""

from itertools import count
from types import SimpleNamespace

import psycopg
import pytest
from psycopg import sql

from tests.support.kafka import read_records
from tests.upgrade.installation import (
    DUMPED_RECEIVER_URL,
    MANIFEST,
    RELEASE_DIRECTORY,
    Installation,
)

TIMESTAMP_COLUMNS = """
SELECT table_name, column_name FROM information_schema.columns
WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'
"""
REPLACE_DESTINATION_URLS = """
UPDATE publishing_destination
SET url = replace(url, %(old)s, %(new)s), options = replace(options::text, %(old)s, %(new)s)::jsonb
"""


@pytest.fixture(scope="session")
def create_installation(postgres_server):
    """Creates an installation on an empty database, or on a copy of `template`'s database."""
    numbers = count(1)
    database_names = {None: "template0"}

    def create(template=None):
        name = f"upgrade_{next(numbers)}"
        statement = sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(
            sql.Identifier(name), sql.Identifier(database_names[template])
        )
        with psycopg.connect(
            postgres_server.get_database_url("postgres"), autocommit=True
        ) as connection:
            connection.execute(statement)
            disable_sync = sql.SQL("ALTER DATABASE {} SET synchronous_commit = off")
            connection.execute(disable_sync.format(sql.Identifier(name)))
        installation = Installation(postgres_server.get_database_url(name))
        database_names[installation] = name
        return installation

    return create


@pytest.fixture(scope="session")
def released(create_installation):
    """The restored dump, with timestamps shifted as if it had just been taken. Read-only."""
    installation = create_installation()
    with installation.connect() as connection:
        connection.execute((RELEASE_DIRECTORY / "dump.sql").read_text(encoding="utf-8"))
    shift_timestamps(installation)
    return installation


def shift_timestamps(installation):
    with installation.connect() as connection, connection.transaction():
        # Disables the immutability triggers for this transaction.
        connection.execute("SET LOCAL session_replication_role = replica")
        for table, column in connection.execute(TIMESTAMP_COLUMNS).fetchall():
            statement = sql.SQL("UPDATE {0} SET {1} = now() + ({1} - %s::timestamptz)")
            connection.execute(
                statement.format(sql.Identifier(table), sql.Identifier(column)),
                [MANIFEST["dumped_at"]],
            )


@pytest.fixture(scope="session")
def migrated(create_installation, released):
    """The dump after `manage.py migrate`. Read-only: tests that write use `upgraded`."""
    installation = create_installation(released)
    installation.run_command("migrate")
    return installation


@pytest.fixture
def upgraded(create_installation, migrated, receiver, mailbox):
    """A private copy of `migrated`, whose destinations and providers are local fakes."""
    installation = create_installation(migrated)
    with installation.connect() as connection:
        urls = {"old": DUMPED_RECEIVER_URL, "new": receiver.url}
        connection.execute(REPLACE_DESTINATION_URLS, urls)
    sms_response = {"id": "sms-2"}
    telegram_response = {"ok": True, "result": {"message_id": 2, "chat": {"id": -1001}}}
    installation.environment |= {
        "EMAIL_URL": mailbox.url,
        "SMS_URL": add_route(receiver, "/sms", sms_response),
        "TELEGRAM_API_URL": add_route(receiver, "/telegram", telegram_response),
        "TELEGRAM_BOT_TOKEN": "1:notification-bot",
        "SMS_RATE": "0",
        "EMAIL_RATE": "0",
        "TELEGRAM_RATE": "0",
    }
    return installation


def add_route(receiver, prefix, body):
    return receiver.add_route(prefix, lambda _: SimpleNamespace(status=200, body=body, headers={}))


@pytest.fixture
def get_requests(receiver):
    """Returns the HTTP requests received so far, without lookups."""
    return lambda: list(receiver.request_log)


@pytest.fixture
def get_emails(mailbox):
    return lambda: list(mailbox.messages)


@pytest.fixture
def read_kafka_records(upgraded, kafka, create_topic):
    """Redirects `upgraded`'s outbox to a new topic. Returns a function that reads that topic."""
    topic_name = create_topic("upgrade")
    with upgraded.connect() as connection:
        connection.execute("UPDATE outbound_outboxevent SET topic = %s", [topic_name])
    upgraded.environment |= {
        "KAFKA_BOOTSTRAP_SERVERS": kafka.bootstrap_servers,
        "DISPATCHED_TOPIC": topic_name,
    }
    return lambda: read_records(kafka, topic_name)
