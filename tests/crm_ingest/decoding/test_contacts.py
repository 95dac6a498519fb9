import json
from datetime import UTC, datetime

import pytest

from config.common.reasons import format_reason
from crm_ingest.models import DeadLetter
from crm_ingest.pipeline import process_records
from crm_ingest.sources.record import Record
from notifications.models import Contact, Notification
from tests.support.crm_events import (
    TENANT_ID,
    build_members,
    build_record,
    ingest_batch,
    make_user_id,
)


@pytest.fixture(autouse=True)
def configure_contacts_topic(db, settings):
    settings.CONTACTS_TOPIC = "contacts"


def build_contact_record(day=1, **fields):
    """Return a record for user 1 with a timestamp on `day`. Without `fields` it is a tombstone."""
    value = json.dumps(fields).encode() if fields else None
    return Record(
        "contacts", value, str(make_user_id(1)).encode(), (), datetime(2027, 1, day, tzinfo=UTC)
    )


def test_contacts_applied_before_events():
    update = build_contact_record(email="one@example.com", Locale="en-US", tenant_id=str(TENANT_ID))
    assert ingest_batch(build_record(Members=build_members(1)), update) == [
        "contact-created",
        "enqueued",
    ]
    email = Notification.objects.get(channel="email")
    assert (email.address, email.title, email.tenant_id) == (
        "one@example.com",
        "New deal",
        TENANT_ID,
    )


def test_older_update_is_ignored():
    ingest_batch(build_contact_record(FullName="New", UpdatedAt="2027-01-02T10:00:00"))
    older_update = build_contact_record(
        day=3, Payload={"FullName": "Old", "UpdatedAt": "2027-01-02T12:00:00+03:00"}
    )
    assert ingest_batch(older_update) == ["contact-outdated"]
    assert Contact.objects.get().full_name == "New"


def test_null_clears_and_absent_keeps():
    ingest_batch(
        build_contact_record(Email="one@example.com", Phone="+79160000001"),
        build_contact_record(day=2, Phone=None),
    )
    assert Contact.objects.values_list("email", "phone").get() == ("one@example.com", "")


@pytest.mark.parametrize(
    "deletion",
    [build_contact_record(day=2), build_contact_record(day=2, IsDeleted=True, Email="?")],
)
def test_redelivered_deletion_keeps_newer_contact(deletion):
    ingest_batch(build_contact_record(Email="one@example.com"), deletion)
    assert Contact.objects.values_list("email", "deleted").get() == ("", True)

    ingest_batch(build_contact_record(day=3, Email="back@example.com"), deletion)
    assert Contact.objects.get().email == "back@example.com"


def test_invalid_value_is_cleared():
    ingest_batch(build_contact_record(Phone="+79160000001"))
    (outcome,) = process_records(
        [build_contact_record(day=2, Phone="ask me", Email="one@example.com")]
    )
    assert list(map(format_reason, outcome.change.warnings)) == [
        "Phone is not valid. It was cleared."
    ]
    assert Contact.objects.values_list("email", "phone").get() == ("one@example.com", "")


def test_missing_user_id_creates_dead_letter():
    assert ingest_batch(
        build_contact_record(FullName="?")._replace(key=None), build_contact_record(FullName="One")
    ) == [
        "failed",
        "contact-created",
    ]
    assert DeadLetter.objects.get().get_reason_display() == "UserId is missing."
