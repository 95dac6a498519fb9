"""The events on `DISPATCHED_TOPIC`."""

import json

import pytest
from django.db.models.functions import Now

from outbound.models import OutboxEvent
from tests.support.dispatching import run_dispatcher
from tests.support.factories import ContactFactory, create_notifications
from tests.support.fakes import smtp_responses
from tests.support.kafka import read_records

pytestmark = pytest.mark.django_db(transaction=True)


def test_events_omit_personal_data(mailbox, kafka, create_topic, settings):
    settings.DISPATCHED_TOPIC = create_topic()
    contact = ContactFactory()
    create_notifications(contact, payload={"number": "Д-SECRET"}, correlation_id="trace-1")
    mailbox.responses.enqueue(
        smtp_responses.respond_with(f"550 5.1.1 <{contact.email}> is unknown", stage="RCPT")
    )

    run_dispatcher()

    records = read_records(kafka, settings.DISPATCHED_TOPIC)
    events = [json.loads(record.value) for record in records]
    assert {
        (event["Channel"], event["Status"], event["RecipientUserId"], event["CorrelationId"])
        for event in events
    } == {
        ("in_app", "sent", str(contact.pk), "trace-1"),
        ("email", "failed", str(contact.pk), "trace-1"),
    }
    assert len({event["MessageId"] for event in events}) == len(events) == 2
    assert not any(b"@" in record.value or b"SECRET" in record.value for record in records)
    assert not OutboxEvent.objects.exists()


def test_events_survive_kafka_outage(start_kafka, settings):
    broker = start_kafka()
    broker.create_topics(settings.DISPATCHED_TOPIC)
    broker.stop()
    create_notifications(ContactFactory())
    run_dispatcher()

    broker.start()
    OutboxEvent.objects.update(due_at=Now())
    run_dispatcher()

    assert len(read_records(broker, settings.DISPATCHED_TOPIC)) == 1


def test_no_outbox_rows_without_kafka(mailbox):
    create_notifications(ContactFactory())

    run_dispatcher()

    assert (len(mailbox.messages), OutboxEvent.objects.count()) == (1, 0)
