from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from crm_ingest.topics import get_topic_names
from notifications.models import Template
from ops.accounts.roles import ROLES
from ops.demo.servers.ports import HOST, find_free_port
from ops.monitoring import doctor
from outbound.telemetry import heartbeat
from tests.support.factories import DestinationFactory, StaffFactory


@pytest.fixture
def staff_by_role(heartbeats, alert_mailbox, receiver):
    """Set up an installation that passes every check, and return a user for each role."""
    DestinationFactory(name="Site", url=receiver.webhook_url)
    return {role: StaffFactory(role=role) for role in ROLES}


def get_doctor_failures():
    """Run the command, assert that a fix follows each FAIL line, and return those lines."""
    output = StringIO()
    with suppress(CommandError):
        call_command("doctor", stdout=output)
    lines = output.getvalue().splitlines()
    indexes = [index for index, line in enumerate(lines) if line.startswith("FAIL")]
    assert all(lines[index + 1].strip().startswith("->") for index in indexes)
    return [" ".join(lines[index].split()[1:]) for index in indexes]


def test_healthy_installation_passes(staff_by_role, alert_mailbox, receiver):
    call_command("doctor")

    assert not alert_mailbox.messages
    assert not receiver.posts


def test_failures_include_fixes(staff_by_role, alert_mailbox, settings):
    alert_mailbox.stop()
    settings.ALERT_DISK_FREE_PERCENT, settings.ALERT_DISK_PATHS = 101, [settings.BASE_DIR]
    Template.objects.filter(kind="DealCreated").delete()
    DestinationFactory(name="Gone", url=f"http://{HOST}:{find_free_port()}/")
    DestinationFactory(name="Locked", sealed_credentials="under another key")
    heartbeat.delete_heartbeat("dispatch")
    staff_by_role["Senior editor"].groups.clear()

    expected_prefixes = [
        "Email The server cannot be reached",
        f"Disk {settings.BASE_DIR} has",
        "Templates None is active in ru for DealCreated.",
        "Destinations Gone: The service could not be reached.",
        "Destinations Locked:",
        "Processes Dispatcher (dispatch) has no heartbeat.",
        "People Senior editor: nobody can be reached.",
    ]
    for line, prefix in zip(get_doctor_failures(), expected_prefixes, strict=True):
        assert line.startswith(prefix)


def test_kafka_broker_and_topics(staff_by_role, kafka, settings, make_unique_name, monkeypatch):
    settings.CRM_TOPIC_PREFIX = make_unique_name("crm") + "."
    settings.DISPATCHED_TOPIC = make_unique_name("sent")
    kafka.create_topics(*get_topic_names())
    assert get_doctor_failures() == [
        f"Kafka Topics that are missing or hidden: {settings.DISPATCHED_TOPIC}."
    ]

    kafka.create_topics(settings.DISPATCHED_TOPIC)
    assert not get_doctor_failures()

    monkeypatch.setattr(doctor, "CONNECT_TIMEOUT_SECONDS", 1)
    settings.KAFKA_BOOTSTRAP_SERVERS = [f"{HOST}:{find_free_port()}"]
    (line,) = get_doctor_failures()
    assert line.startswith("Kafka The broker cannot be used")


def test_unmigrated_or_unreachable_database(processes, postgres, make_unique_name):
    empty_url = postgres.create_database(make_unique_name("empty").replace("-", "_"))
    unreachable_url = f"postgres://vestnik:hunter2@{HOST}:{find_free_port()}/vestnik"

    for url, fix in ((empty_url, "vestnik migrate"), (unreachable_url, "DATABASE_URL")):
        process = processes.run_command("doctor", check=False, DATABASE_URL=url)
        assert process.returncode == 1
        assert fix in process.output
        assert "Traceback" not in process.output
        assert "hunter2" not in process.output
