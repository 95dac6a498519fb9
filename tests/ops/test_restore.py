import signal
import subprocess
from collections import Counter
from datetime import timedelta

import psycopg
import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.utils import timezone

from crm_ingest.models import Checkpoint
from notifications.delivery.actions import resend_notifications
from notifications.models import Notification
from ops.accounts.roles import install_roles
from ops.demo.servers.postgres import find_binaries
from outbound.telemetry.heartbeat import is_alive
from publishing.delivery.recovery import (
    SKIPPED_ARTICLE_ID_COUNT,
    mark_open_publications_unknown,
    mark_unpublished_articles_in_doubt,
    run_due_lookups,
)
from publishing.models import Article
from tests.support.crm_events import (
    build_members,
    build_record,
    get_topic_name,
    make_user_id,
    run_command,
)
from tests.support.dispatching import run_dispatcher
from tests.support.factories import ContactFactory
from tests.support.kafka import produce_records
from tests.support.publishing import (
    PublishingHarness,
    get_journal_actions,
    get_publish_state,
    reload_row,
)


@pytest.fixture
def publishing(transactional_db, receiver):
    install_roles()
    return PublishingHarness(receiver)


@pytest.fixture
def crm_topic(processes, kafka, settings, make_unique_name):
    """Return a unique topic name, without creating the topic."""
    settings.CRM_TOPIC_PREFIX = make_unique_name("restore") + "."
    settings.CRM_CONSUMER_GROUP = make_unique_name("group")
    processes.env |= {
        "CRM_TOPIC_PREFIX": settings.CRM_TOPIC_PREFIX,
        "CRM_CONSUMER_GROUP": settings.CRM_CONSUMER_GROUP,
    }
    return get_topic_name("deal-created")


def run_postgres_tool(name, *arguments):
    subprocess.run([find_binaries() / name, *arguments], check=True)


def test_restore_without_loss_or_duplicates(
    processes, publishing, receiver, mailbox, kafka, database_url, settings, crm_topic, tmp_path
):
    dump_path = tmp_path / "dump"
    kafka.create_topics(crm_topic, settings.DISPATCHED_TOPIC)
    for number in (1, 2, 3):
        ContactFactory(user_id=make_user_id(number), email=f"{number}@example.com")
    publishing.create_subscriber(email="reader@example.com")

    def produce_and_consume_event(number):
        produce_records(kafka, crm_topic, build_record(Members=build_members(number)).value)
        run_command("consume_crm", "--until-idle")

    def count_emails():
        counts = Counter(mail.recipients[0] for mail in mailbox.messages)
        return [counts[f"{name}@example.com"] for name in (1, 2, 3, "reader")]

    produce_and_consume_event(1)
    publication = publishing.create_approved_publication()
    run_postgres_tool("pg_dump", "--format=custom", "--file", dump_path, database_url)
    produce_and_consume_event(2)
    run_dispatcher()
    assert (count_emails(), len(receiver.request_log)) == ([1, 1, 0, 1], 1)

    connections.close_all()
    run_postgres_tool(
        "pg_restore", "--clean", "--single-transaction", "--dbname", database_url, dump_path
    )
    output = processes.run_command("after_restore").output
    produce_and_consume_event(3)
    run_dispatcher()

    assert "Outside messages left to an operator's decision: 2" in output
    assert (count_emails(), len(receiver.request_log)) == ([1, 1, 1, 1], 1)
    deals = Notification.objects.filter(kind="DealCreated")
    assert Counter(deals.values_list("channel", "status")) == {
        ("in_app", "sent"): 3,
        ("email", "unknown"): 2,
        ("email", "sent"): 1,
    }
    assert get_publish_state(publication) == "unknown"

    publishing.apply_decision("confirm_published", publication)
    resend_notifications(
        User.objects.create_superuser("operator"), deals.filter(recipient_id=make_user_id(2))
    )
    run_dispatcher()

    assert (count_emails(), len(receiver.request_log)) == ([1, 2, 1, 1], 1)
    assert Notification.objects.get(address="reader@example.com").status == "unknown"
    assert "announcement_held" in get_journal_actions(publication.article)
    assert publishing.create_article().pk > publication.article.pk + SKIPPED_ARTICLE_ID_COUNT


def test_missing_topic_is_reported(processes, crm_topic):
    Checkpoint.objects.create(topic=crm_topic, partition=0, offset=5)
    connections.close_all()

    output = processes.run_command("after_restore").output

    assert f"{crm_topic} is missing, unauthorized or recreated" in output
    assert "The processes can be started." in output


def test_warns_if_kafka_not_configured(processes):
    Checkpoint.objects.create(topic=get_topic_name("deal-created"), partition=0, offset=5)
    connections.close_all()

    assert "KAFKA_BOOTSTRAP_SERVERS is not set" in processes.run_command("after_restore").output


def test_interruption_is_not_success(processes, kafka, crm_topic, database_url, wait_until):
    kafka.create_topics(crm_topic)
    produce_records(kafka, crm_topic, build_record().value)
    connections.close_all()
    with psycopg.connect(database_url) as lock_connection:
        lock_connection.execute("LOCK crm_ingest_receiptkey")
        process = processes.start_command("after_restore")
        wait_until(
            lambda: lock_connection.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount, 60
        )
        process.send_signal(signal.SIGTERM)
    wait_until(lambda: not process.is_running)

    assert process.returncode
    assert "can be started" not in process.output


def test_refuses_while_dispatcher_runs(processes, wait_until):
    processes.start_command("dispatch")
    wait_until(lambda: is_alive("dispatch"))

    process = processes.run_command("after_restore", check=False)

    assert process.returncode
    assert "Stop its processes" in process.output


def test_lookup_confirms_send_after_backup(publishing, receiver):
    publishing.configure_site(lookup_url=receiver.lookup_url)
    publication = publishing.create_approved_publication()
    # The rollback simulates restoring a backup that was made before the send.
    with transaction.atomic():
        publishing.send_job(publishing.claim_job())
        transaction.set_rollback(True)

    mark_open_publications_unknown()
    run_due_lookups()

    assert (get_publish_state(publication), len(receiver.request_log)) == ("published", 1)


def test_retry_keeps_scheduled_time(publishing, receiver):
    tomorrow = timezone.now() + timedelta(days=1)
    publication = publishing.create_approved_publication(publish_at=tomorrow)

    mark_open_publications_unknown()
    publishing.apply_decision("retry", publication)
    publishing.dispatch()

    assert (reload_row(publication).due_at, len(receiver.request_log)) == (tomorrow, 0)


def test_restored_draft_requires_senior_editor(publishing, receiver):
    publication, draft = publishing.create_sent_publication(), publishing.create_article()

    assert mark_unpublished_articles_in_doubt() == 1

    with pytest.raises(PermissionDenied):
        publishing.approve(draft)
    publishing.approve(draft, publishing.senior)
    publishing.approve_new_revision(publication)
    publishing.dispatch()
    assert set(Article.objects.values_list("publish_state", flat=True)) == {"published"}
    assert len(receiver.request_log) == 3
