"""Storing contact updates: ordering, tombstones, subscriptions and concurrency."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import permutations
from uuid import UUID

import pytest
from django.db import connection
from django.utils import timezone

from notifications.contacts.merge import UpdateResult
from notifications.models import Contact, RecipientSettings
from tests.notifications.contacts.rows import (
    ANNA,
    BORIS,
    TENANT,
    apply_updates,
    create_notification,
    get_subscriber_ids,
)

pytestmark = pytest.mark.django_db


def build_update(day=None, **values):
    return {"user_id": ANNA, "updated_at": day and f"2026-01-{day:02}T00:00:00Z", **values}


def get_stored_values(*fields):
    return Contact.objects.values_list(*fields).get(pk=ANNA)


def get_stored_value(field):
    return getattr(Contact.objects.get(pk=ANNA), field)


def test_blank_field_is_cleared():
    apply_updates(build_update(full_name="Anna", email="a@example.com", phone="+79160000001"))
    assert apply_updates(build_update(phone="")) == [UpdateResult.UPDATED]
    assert get_stored_values("full_name", "email", "phone") == ("Anna", "a@example.com", "")


@pytest.mark.parametrize("single_batch", [True, False])
@pytest.mark.parametrize("days", list(permutations([None, 1, 2])))
def test_newest_update_wins(days, single_batch):
    rows = [build_update(day, full_name=f"day {day}") for day in days]
    for batch in [rows] if single_batch else [[row] for row in rows]:
        apply_updates(*batch)
    assert get_stored_value("full_name") == "day 2"


def test_newer_update_replaces_tombstone():
    apply_updates(
        build_update(1, full_name="Anna", phone="+79160000001"), build_update(5, deleted=True)
    )
    results = apply_updates(
        build_update(full_name="A"), build_update(4, full_name="A"), build_update(5, full_name="A")
    )
    assert results == [UpdateResult.OUTDATED] * 3
    assert apply_updates(build_update(6, full_name="Back")) == [UpdateResult.CREATED]
    assert get_stored_values("full_name", "phone", "deleted") == ("Back", "", False)


def test_deletion_timestamp_rules():
    apply_updates(build_update(5, full_name="Anna"))
    results = apply_updates(
        build_update(4, deleted=True), build_update(deleted=True), build_update(9, full_name="Anna")
    )
    assert results == [UpdateResult.OUTDATED, UpdateResult.DELETED, UpdateResult.OUTDATED]


def test_deletion_erases_all_addresses():
    apply_updates(build_update(1, full_name="Anna", email="a@example.com"))
    Contact.objects.update(telegram_chat_id="7", gone_addresses={"email": "a@example.com"})
    own_rows = [
        create_notification(status="failed", address="a@example.com", reply="550 a@example.com"),
        create_notification(status="sent", channel="telegram", address="7"),
        create_notification(address="a@example.com"),
    ]
    other_row = create_notification(recipient_id=BORIS, status="sent", address="b@example.com")
    apply_updates(build_update(2, deleted=True))
    for row in [*own_rows, other_row]:
        row.refresh_from_db()
    assert {(row.address, row.reply) for row in own_rows} == {("", "")}
    assert other_row.address == "b@example.com"
    assert get_stored_values("email", "telegram_chat_id", "gone_addresses") == ("", "", {})


def test_address_change_clears_suppression():
    suppressed = {"email": "a@example.com", "sms": "+79160000001"}
    apply_updates(build_update(email=suppressed["email"], phone=suppressed["sms"]))
    Contact.objects.update(gone_addresses=suppressed)
    apply_updates(build_update(email=suppressed["email"], full_name="Anna"))
    assert get_stored_value("gone_addresses") == suppressed
    apply_updates(build_update(email="b@example.com"))
    apply_updates(build_update(email=suppressed["email"]))
    assert get_stored_value("gone_addresses") == {"sms": suppressed["sms"]}


def test_update_propagates_to_notifications():
    later = timezone.now() + timedelta(hours=5)
    rows = unaddressed, deferred, sent, expired = [
        create_notification(deliver_after=later),
        create_notification(channel="sms", address="+79160000001", deliver_after=later),
        create_notification(status="sent", address="old@example.com"),
        create_notification(status="failed", expires_at=timezone.now() - timedelta(days=1)),
    ]
    apply_updates(build_update(tenant_id=TENANT, email="new@example.com", phone="+79160000002"))
    for row in rows:
        row.refresh_from_db()
    assert unaddressed.address == "new@example.com"
    assert unaddressed.deliver_after <= timezone.now()
    assert (deferred.address, deferred.deliver_after) == ("+79160000002", later)
    assert (sent.address, expired.address) == ("old@example.com", "")
    assert [row.tenant_id for row in rows] == [TENANT, TENANT, TENANT, None]


def build_subscription(email, **values):
    return {"email": email, "subscribed": True, **values}


def test_subscriber_email_ignores_case():
    apply_updates(
        build_subscription("Reader@example.com"), build_subscription("READER@example.com")
    )
    apply_updates(build_subscription("reader@EXAMPLE.com"))
    assert Contact.objects.count() == len(get_subscriber_ids()) == 1


def test_subscription_matches_existing_contact():
    apply_updates(build_update(full_name="Anna", email="anna@example.com"))
    apply_updates(build_subscription("ANNA@example.com", full_name="Dear reader"))
    assert get_subscriber_ids() == {ANNA}
    assert (Contact.objects.count(), get_stored_value("full_name")) == (1, "Anna")


@pytest.mark.parametrize("subscribed", [True, False])
def test_shared_email_keeps_subscription(subscribed):
    apply_updates(build_subscription("anna@example.com", subscribed=subscribed))
    apply_updates(build_update(email="anna@example.com"))
    apply_updates(build_update(subscribed=True), build_subscription("anna@example.com"))
    assert len(get_subscriber_ids()) == subscribed


def test_import_preserves_unsubscribe():
    RecipientSettings.objects.create(user_id=ANNA, subscribed=False)
    apply_updates(
        build_update(3, email="a@example.com", subscribed=True), build_subscription("a@example.com")
    )
    assert get_subscriber_ids() == set()


def test_erased_subscriber_stays_erased():
    apply_updates(build_subscription("reader@example.com"))
    apply_updates({"user_id": Contact.objects.get().pk, "deleted": True})
    assert apply_updates(build_subscription("reader@example.com")) == [UpdateResult.OUTDATED]
    assert Contact.objects.get().email == ""


@pytest.mark.parametrize("batch_size", [1, 300])
def test_query_count_is_constant(batch_size, django_assert_num_queries):
    rows = [
        build_subscription(f"{index}@example.com", user_id=UUID(int=index + 1))
        for index in range(batch_size)
    ]
    with django_assert_num_queries(7):
        apply_updates(*rows)


@pytest.mark.django_db(transaction=True)
def test_concurrent_batches_keep_fields():
    user_ids = [UUID(int=index + 1) for index in range(300)]

    def apply_batch(batch_ids, values):
        with connection.temporary_connection():
            apply_updates(*({"user_id": user_id, **values} for user_id in batch_ids))

    changes = [{"full_name": "Anna"}, {"locale": "en"}]
    with ThreadPoolExecutor() as pool:
        list(pool.map(apply_batch, [user_ids, user_ids[::-1]], changes))
    assert Contact.objects.filter(full_name="Anna", locale="en").count() == 300
