from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import IntegrityError, transaction
from django.db.models import F
from django.db.models.functions import Now

from crm_ingest.models import DeadLetter, Receipt
from notifications.models import Notification
from ops import retention
from ops.demo.servers import http_responses
from outbound.models import OutboxEvent
from publishing.models import Attempt, Publication
from tests.support.crm_events import build_raw_record, build_record, ingest_batch
from tests.support.factories import ContactFactory, create_notifications
from tests.support.publishing import PublishingHarness

EXPIRED_TIME = Now() - timedelta(days=400)


@pytest.fixture
def publishing(transactional_db, receiver):
    return PublishingHarness(receiver)


def backdate_notifications(rows, **fields):
    rows.update(**{"created_at": EXPIRED_TIME, "finished_at": EXPIRED_TIME} | fields)


@pytest.mark.parametrize(
    ("fields", "is_kept"),
    [
        ({"status": "sent"}, False),
        ({"status": "cancelled"}, False),
        ({"status": "failed", "dismissed_at": EXPIRED_TIME}, False),
        ({"status": "unknown", "dismissed_at": EXPIRED_TIME}, False),
        ({"status": "pending", "finished_at": None}, True),
        ({"status": "sending", "finished_at": None, "lease_until": EXPIRED_TIME}, True),
        ({"status": "failed"}, True),
        ({"status": "unknown"}, True),
        ({"status": "sent", "finished_at": Now()}, True),
        ({"status": "unknown", "dismissed_at": Now()}, True),
    ],
)
def test_only_old_closed_notifications_pruned(publishing, fields, is_kept):
    create_notifications(ContactFactory())
    backdate_notifications(Notification.objects.all(), **fields)

    retention.prune_history()

    assert Notification.objects.exists() is is_kept


def test_scan_continues_past_open_rows(publishing, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 3)
    create_notifications(*ContactFactory.create_batch(4))
    backdate_notifications(Notification.objects.all(), status="unknown")
    create_notifications(*ContactFactory.create_batch(4))
    backdate_notifications(Notification.objects.filter(status="pending"), status="sent")
    create_notifications(ContactFactory())

    assert retention.prune_history()["notifications"] == 8
    assert Notification.objects.count() == 10


def test_replay_after_pruning_is_deduplicated(publishing):
    event = build_record()
    ingest_batch(event)
    backdate_notifications(Notification.objects.all(), status="sent")
    Receipt.objects.update(received_at=EXPIRED_TIME)

    retention.prune_history()

    assert not Receipt.objects.exists()
    assert ingest_batch(event) == ["skipped-duplicate"]
    assert not Notification.objects.exists()


def test_only_replayed_dead_letters_pruned(publishing):
    for status in ("dismissed", "replayed", "waiting"):
        ingest_batch(build_raw_record(status.encode()))
        DeadLetter.objects.filter(value=status.encode()).update(status=status, handled_at=Now())
    DeadLetter.objects.update(created_at=EXPIRED_TIME)

    retention.prune_history()

    assert {dead_letter.status for dead_letter in DeadLetter.objects.all()} == {
        "dismissed",
        "waiting",
    }


def test_response_body_kept_as_evidence(publishing, settings):
    published = publishing.create_sent_publication()
    unknown = publishing.create_sent_publication(
        http_responses.respond_with(500, {"error": "down"})
    )
    abandoned = publishing.apply_decision(
        "abandon",
        publishing.create_sent_publication(http_responses.respond_with(500, {"error": "down"})),
    )
    keys = set(Publication.objects.values_list("publish_key"))
    settings.KEEP_REPLIES = timedelta(0)

    retention.prune_history()

    ids_with_response = Attempt.objects.exclude(reply="").values_list("publication", flat=True)
    assert set(ids_with_response) == {unknown.pk, abandoned.pk}
    assert published.attempts.get().result == "accepted"
    assert set(Publication.objects.values_list("publish_key")) == keys


def test_other_attempt_updates_are_rejected(publishing):
    published = publishing.create_sent_publication()
    unknown = publishing.create_sent_publication(
        http_responses.respond_with(500, {"error": "down"})
    )
    changes = [
        (published, {"reply": "forged"}),
        (published, {"reply": "", "result": "refused"}),
        (unknown, {"reply": ""}),
    ]
    for publication, change in changes:
        with pytest.raises(IntegrityError), transaction.atomic():
            publication.attempts.update(**change)


@pytest.mark.parametrize(("servers", "is_kept"), [(["127.0.0.1:1"], True), ([], False)])
def test_outbox_pruned_only_without_kafka(db, settings, servers, is_kept):
    settings.KAFKA_BOOTSTRAP_SERVERS = servers
    OutboxEvent.objects.create(topic="t", key="k", message_id=uuid4(), value="{}")
    OutboxEvent.objects.update(created_at=F("created_at") - timedelta(days=30))

    retention.prune_history()

    assert OutboxEvent.objects.exists() is is_kept


def test_only_delivered_broker_messages_pruned(postgres, processes):
    url = postgres.create_database("broker")
    script = """
from kombu import Connection
from django.conf import settings
from ops.retention import prune_broker
prune_broker()
with Connection(settings.CELERY_BROKER_URL) as broker, broker.SimpleQueue("q") as queue:
    queue.put("first"), queue.put("second")
    queue.get().ack()
prune_broker()
with connection.cursor() as cursor:
    print("left:", cursor.execute("SELECT visible FROM kombu_message").fetchall())
"""
    shell = processes.run_command(
        "shell", "-c", f"from django.db import connection{script}", DATABASE_URL=url
    )

    assert "left: [(True,)]" in shell.output
