import json
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.db import ProgrammingError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import translation
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from config.logging import RedactingFormatter
from crm_ingest.models import DeadLetter, Receipt, ReceiptKey
from crm_ingest.pipeline import ingest_records, process_records
from notifications.models import Contact, Notification, RecipientSettings
from outbound.models import OutboxEvent
from tests.support.crm_events import (
    AGGREGATE_ID,
    TENANT_ID,
    build_event_body,
    build_member_change,
    build_members,
    build_payment_record,
    build_raw_record,
    build_record,
    generate_id,
    get_notified_users,
    ingest_batch,
    make_user_id,
    set_template_status,
)

pytestmark = pytest.mark.django_db


def execute_sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def test_notification_payload_and_link(settings):
    settings.CRM_LINKS = {"Booking": "https://crm.example.com/deals/{deal_id}/bookings/{id}"}
    Contact.objects.create(user_id=make_user_id(9), full_name="Агент Девятый")
    fields = {
        "Number": 7,
        "ChangedByUserId": str(make_user_id(9)),
        "CreatedAt": "2027-01-01T00:00:00Z",
    }

    ingest_batch(
        build_payment_record(Members=build_members(1), DealId=str(TENANT_ID), **fields),
        build_payment_record(Members=build_members(2)),
    )

    first, second = Notification.objects.filter(channel="in_app").order_by("recipient_id")
    assert first.payload == {
        "booking_id": str(AGGREGATE_ID),
        "deal_id": str(TENANT_ID),
        "number": "7",
        "amount": {"amount": "1500.5", "currency": "RUB"},
        "actor_id": str(make_user_id(9)),
        "actor_name": "Агент Девятый",
    }
    assert first.deep_link == f"https://crm.example.com/deals/{TENANT_ID}/bookings/{AGGREGATE_ID}"
    assert (first.tenant_id, first.occurred_at) == (None, datetime(2027, 1, 1, tzinfo=UTC))
    assert second.deep_link == ""


def test_role_is_localized_per_recipient():
    Contact.objects.create(user_id=make_user_id(2), locale="en")
    changes = [
        build_member_change(1, "Added", "investor"),
        build_member_change(2, "Added", "group_leader"),
    ]
    ingest_batch(
        build_record("deal-members-changed", ActiveMembers=build_members(1, 2), Members=changes)
    )
    first, second = Notification.objects.filter(channel="in_app").order_by("recipient_id")
    assert first.body.endswith("Ваша роль: инвестор.")
    assert second.body.endswith("Your role: Group leader.")


def test_unstorable_text_is_sanitized():
    assert ingest_batch(
        build_record(Number="Д\0-\ud800", Reason="я" * 50_000, CorrelationId="\0")
    ) == ["enqueued"]
    notification = Notification.objects.first()
    assert notification.title == "Новая сделка № Д\ufffd-\ufffd"
    assert notification.body.endswith("я…")


def test_receipt_lookup_and_skipped_deliveries():
    RecipientSettings.objects.create(
        user_id=make_user_id(2), choices={"BookingCreated": {"email": False}}
    )
    message_id, deal_id = generate_id(), generate_id()
    ingest_batch(
        build_record(
            "booking-created",
            MessageId=message_id,
            DealId=deal_id,
            ChangedByUserId=str(make_user_id(1)),
        ),
        build_record("lead-expired", LeadId=generate_id(), AgentUserId=str(make_user_id(3))),
    )

    for any_id in (message_id, deal_id, AGGREGATE_ID, make_user_id(1), make_user_id(2)):
        receipt = Receipt.objects.filter_by_any_id(any_id).get()
        assert str(receipt) == f"notifications-crm:BookingCreated:{message_id}"
    assert {
        (skip.recipient_id, skip.channel, skip.reason) for skip in receipt.get_skipped_deliveries()
    } == {
        (make_user_id(1), "", "own_action"),
        (make_user_id(2), "email", "opted_out"),
        (make_user_id(2), "sms", "off_by_default"),
        (make_user_id(2), "telegram", "no_provider"),
    }


def test_key_prevents_replay_after_retention():
    event = build_record()
    ingest_batch(event)
    Notification.objects.all().delete()
    Receipt.objects.all().delete()
    set_template_status("DealCreated", "archived")
    assert ingest_batch(event) == ["skipped-duplicate"]


def test_key_includes_event_type():
    message_id = generate_id()
    assert ingest_batch(
        build_record(MessageId=message_id), build_payment_record(MessageId=message_id)
    ) == [
        "enqueued",
        "enqueued",
    ]


def test_query_count_is_constant():
    def count_queries(size):
        with CaptureQueriesContext(connection) as captured:
            ingest_batch(
                *(
                    record
                    for number in range(size)
                    for record in (
                        build_payment_record(Members=build_members(number)),
                        build_record(DealId=None),
                    )
                )
            )
        return len(captured)

    assert count_queries(2) == count_queries(100)


def test_transaction_limited_by_recipient_count(monkeypatch):
    monkeypatch.setattr("crm_ingest.pipeline.MAX_RECIPIENTS_PER_TRANSACTION", 5)
    outcomes = process_records(
        [
            build_record(),
            build_record(),
            build_record(Members=build_members(*range(7))),
            build_record(),
        ]
    )
    assert [len(get_notified_users()) for _ in outcomes] == [4, 4, 11, 13]


def test_rejected_row_fails_one_event():
    execute_sql("ALTER TABLE notifications_notification ADD CHECK (title NOT LIKE '%rejected%')")
    outcomes = ingest_batch(
        build_record(),
        build_raw_record(b"{"),
        build_record(Number="rejected"),
        build_record(),
        build_record(),
    )
    assert outcomes == ["enqueued", "failed", "failed", "enqueued", "enqueued"]
    assert (len(get_notified_users()), ReceiptKey.objects.count()) == (6, 3)
    reason = DeadLetter.objects.get(code="NTF_INTERNAL_ERROR").reason
    assert "IntegrityError" in reason
    assert "rejected" not in reason  # The rejected row, which has an address, is not quoted.


def test_data_error_is_not_outage():
    execute_sql("CREATE INDEX ON notifications_notification (body, payload)")
    oversized_text = "".join(chr(random.randrange(0x4E00, 0x9FFF)) for _ in range(1000))
    assert ingest_batch(build_record(Reason=oversized_text), build_record()) == [
        "failed",
        "enqueued",
    ]
    assert DeadLetter.objects.get().reason.startswith("OperationalError")


def test_missing_table_raises():
    execute_sql("ALTER TABLE crm_ingest_receipt RENAME TO not_migrated")
    with pytest.raises(ProgrammingError):
        ingest_batch(build_record())
    assert not DeadLetter.objects.exists()


def test_deadlock_is_retried():
    execute_sql("""
        CREATE SEQUENCE attempts;
        CREATE FUNCTION raise_deadlock() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('attempts') < 3 THEN RAISE deadlock_detected; END IF; RETURN NULL;
        END $$;
        CREATE TRIGGER raise_deadlock AFTER INSERT ON crm_ingest_receipt
        EXECUTE FUNCTION raise_deadlock()
    """)
    assert ingest_batch(build_record()) == ["enqueued"]
    assert len(get_notified_users()) == 2


def test_dead_letter_saved_once(settings):
    settings.KAFKA_BOOTSTRAP_SERVERS = ["unused"]
    settings.CRM_DEAD_LETTER_TOPIC = "dead"
    message_id = generate_id()
    invalid_record = build_raw_record(
        b"\xff\0", key=b"\0", headers=[("MessageId", message_id.encode()), ("\0", b"\xfe\0")]
    )

    ingest_batch(invalid_record, invalid_record)
    ingest_batch(
        invalid_record._replace(offset=5, headers=[*invalid_record.headers, ("Attempt", b"2")])
    )

    assert DeadLetter.objects.filter_by_any_id(message_id).get().record == invalid_record
    kafka_event = json.loads(OutboxEvent.objects.get(topic="dead").value)
    assert (kafka_event["Code"], kafka_event["SourceMessageId"]) == (
        "NTF_INVALID_PAYLOAD",
        message_id,
    )
    assert kafka_event["Reason"] == "The value is not JSON: it is not UTF-8 text."


def test_fingerprint_includes_message_id():
    ingest_batch(
        *(build_raw_record(b"{", headers=[("MessageId", generate_id().encode())]) for _ in range(2))
    )
    assert DeadLetter.objects.count() == 2


def test_logs_omit_personal_data(caplog):
    Contact.objects.create(user_id=make_user_id(1), email="secret@example.com", full_name="secret")
    execute_sql("ALTER TABLE notifications_notification ADD CHECK (title NOT LIKE '%rejected%')")
    fields = build_event_body(Number="secret", CorrelationId="c-1")
    records = [
        build_raw_record(fields),
        build_raw_record(fields),
        build_record(Members=[]),
        build_record(Number="secret rejected"),
    ]

    list(ingest_records([*records, build_record(DealId="secret")]))

    lines = [record.msg for record in caplog.records]
    assert [line["event"] for line in lines] == [
        *("enqueued", "skipped-duplicate", "no-recipients", "failed", "failed", "consumed")
    ]
    assert lines[0] == lines[0] | {
        "message_id": fields["MessageId"],
        "event_type": "DealCreated",
        "kinds": ["DealCreated"],
        "recipient_ids": [str(make_user_id(1)), str(make_user_id(2))],
        "correlation_id": "c-1",
        "channels": {"in_app": 2, "email": 2},
    }
    assert "secret" not in repr(lines)


def test_failure_log_lists_recipients(caplog):
    set_template_status("DealCreated", "archived")
    list(ingest_records([build_record(Members=build_members(1))]))
    line = caplog.records[0].msg
    assert (line["event"], line["code"]) == ("failed", "NTF_TEMPLATE_NOT_RESOLVED")
    assert line["cause"] == "There is no active DealCreated template in ru."
    assert (line["kinds"], line["recipient_ids"]) == (["DealCreated"], [str(make_user_id(1))])


def test_logged_reasons_are_english(caplog):
    records = [build_record(ExpiresAt="soon"), build_record(Members=[{}])]
    with translation.override("ru"):
        list(ingest_records(records))
    warning, failure, _summary = (record.msg for record in caplog.records)
    assert warning["warnings"] == ["ExpiresAt is not an ISO 8601 date. It was left out."]
    assert failure["cause"] == "Members.UserId is missing."


@pytest.mark.parametrize("level", [logging.WARNING, logging.ERROR])
def test_failure_log_is_redacted(level):
    formatter = RedactingFormatter("json")
    line = logging.LogRecord("crm_ingest", level, "", 0, "GET /bot123:secret/getMe", (), None)
    assert "/bot[hidden]/getMe" in formatter.format(line)


MIXED_RECORDS = [
    build_record(),
    build_payment_record(Members=build_members(3)),
    build_record(Members=[]),
    build_record(DealId=None),
    build_raw_record(b"{"),
]


@hypothesis_settings(max_examples=25)
@given(
    records=st.lists(st.sampled_from(MIXED_RECORDS), max_size=6).flatmap(
        lambda extra: st.permutations(MIXED_RECORDS + extra)
    ),
    batch_size=st.integers(1, 6),
)
def test_result_independent_of_batching(records, batch_size):
    with transaction.atomic():
        for start in range(0, len(records), batch_size):
            ingest_batch(*records[start : start + batch_size])
        assert get_notified_users() == [(1, "DealCreated"), (2, "DealCreated"), (3, "BookingPaid")]
        assert (Receipt.objects.count(), DeadLetter.objects.count()) == (3, 2)
        transaction.set_rollback(True)


@pytest.mark.django_db(transaction=True)
def test_concurrent_consumers_process_once():
    events = [*(build_record() for _ in range(100)), build_raw_record(b"{")]

    def ingest_in_thread(records):
        try:
            return ingest_batch(*records)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(ingest_in_thread, [random.sample(events, 101) for _ in range(4)]))

    assert sum(outcomes.count("enqueued") for outcomes in results) == 100
    assert (len(get_notified_users()), DeadLetter.objects.count()) == (200, 1)
