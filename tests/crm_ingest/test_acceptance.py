"""The consumer's acceptance criteria. See sources/test_kafka.py for offsets and outages."""

from datetime import timedelta

import pytest
from django.utils import timezone

from crm_ingest.models import DeadLetter, Receipt, ReceiptKey
from notifications.contacts.merge import ContactUpdate
from notifications.contacts.sync import apply_contact_updates
from notifications.models import Contact, Notification, RecipientSettings
from ops.monitoring.alerts import evaluate_alerts
from tests.support.crm_events import (
    EMPTY_GUID,
    build_member_change,
    build_members,
    build_payment_record,
    build_record,
    get_notified_users,
    ingest_batch,
    make_user_id,
    set_template_status,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def get_alert_subjects(settings, mailoutbox):
    """Return a function that evaluates the alerts and returns the subjects of their emails."""
    settings.EMAIL_URL, settings.ALERT_EMAILS = "smtp://127.0.0.1", ["operator@example.com"]
    settings.LANGUAGE_CODE = "en"

    def evaluate_and_get_subjects():
        evaluate_alerts()
        return " ".join(mail.subject for mail in mailoutbox)

    assert "dead letters" not in evaluate_and_get_subjects()
    return evaluate_and_get_subjects


def test_critical_event_ignores_quiet_hours(settings):
    settings.SMS_URL = "http://127.0.0.1/sms"
    now = timezone.now()
    for number in (1, 2, 3):
        Contact.objects.create(user_id=make_user_id(number), time_zone="UTC", phone="+79160000001")
        RecipientSettings.objects.create(
            user_id=make_user_id(number),
            quiet_start=(now - timedelta(hours=2)).time(),
            quiet_end=(now + timedelta(hours=2)).time(),
        )

    assert ingest_batch(build_payment_record(Members=build_members(1, 2, 3))) == ["enqueued"]

    for channel in ("in_app", "email", "sms"):
        assert get_notified_users(channel) == [(number, "BookingPaid") for number in (1, 2, 3)]
    assert set(Notification.objects.values_list("status", "urgency")) == {("pending", "critical")}
    assert not Notification.objects.filter(deliver_after__gt=timezone.now())


def test_duplicate_message_is_skipped():
    event = build_record()
    assert ingest_batch(event, event) == ["enqueued", "skipped-duplicate"]
    assert ingest_batch(event) == ["skipped-duplicate"]
    assert get_notified_users() == [(1, "DealCreated"), (2, "DealCreated")]


def test_topic_replay_without_keys_adds_nothing():
    records = [build_record(), build_payment_record()]
    ingest_batch(*records)
    original_ids = set(Notification.objects.values_list("pk"))
    ReceiptKey.objects.all().delete()

    ingest_batch(*records)

    assert set(Notification.objects.values_list("pk")) == original_ids
    assert not DeadLetter.objects.exists()


def test_no_recipients_creates_only_receipt():
    event = build_record(
        "deal-completed", Members=build_members(1), ChangedByUserId=str(make_user_id(1))
    )
    assert ingest_batch(event) == ["no-recipients"]
    assert ingest_batch(event) == ["skipped-duplicate"]
    assert Receipt.objects.get().outcome == "no-recipients"
    assert not get_notified_users()
    assert not DeadLetter.objects.exists()


def test_new_deal_notifies_only_members():
    other_user_fields = {
        "ExecutorAgentUserId": str(make_user_id(8)),
        "InvestorUserId": str(make_user_id(9)),
    }
    ingest_batch(build_record(Members=build_members(1, 2, 3, 4), **other_user_fields))
    assert get_notified_users() == [(number, "DealCreated") for number in (1, 2, 3, 4)]


def test_added_member_notified_with_role():
    ingest_batch(
        build_record(
            "deal-members-changed",
            ActiveMembers=build_members(1, 2),
            Members=[build_member_change(2, "Added")],
        )
    )
    assert get_notified_users() == [(2, "DealMemberAdded")]
    assert "Ваша роль: юрист" in Notification.objects.get(channel="in_app").body


def test_removed_participant_is_notified():
    changes = {
        "ActiveParticipants": build_members(1),
        "Participants": [build_member_change(2, "Removed")],
    }
    ingest_batch(
        build_record("lead-participants-changed", **changes, ChangedByUserId=str(make_user_id(2)))
    )
    assert get_notified_users() == [(2, "LeadParticipantRemoved")]


def test_reassignment_notifies_each_member_once():
    Contact.objects.create(user_id=make_user_id(2), full_name="Агент Второй")
    changes = [
        build_member_change(1, "Removed"),
        build_member_change(2, "ExecutorChanged"),
        build_member_change(2, "ExecutorChanged"),
    ]
    ingest_batch(
        build_record("deal-members-changed", ActiveMembers=build_members(2, 3), Members=changes)
    )
    assert get_notified_users() == [
        (1, "DealMemberRemoved"),
        (2, "DealExecutorChanged"),
        (3, "DealExecutorChanged"),
    ]
    assert (
        "Агент Второй"
        in Notification.objects.get(recipient_id=make_user_id(3), channel="in_app").body
    )


def test_role_change_is_skipped():
    changes = [build_member_change(1, "RoleChanged"), build_member_change(2, "Added")]
    ingest_batch(
        build_record("deal-members-changed", ActiveMembers=build_members(1, 2), Members=changes)
    )
    assert get_notified_users() == [(2, "DealMemberAdded")]


def test_missing_template_creates_dead_letter(get_alert_subjects):
    set_template_status("DealExecutorChanged", "archived")
    changes = [build_member_change(1, "Removed"), build_member_change(2, "ExecutorChanged")]
    ingest_batch(
        build_record("deal-members-changed", ActiveMembers=build_members(2), Members=changes)
    )
    assert DeadLetter.objects.get().code == "NTF_TEMPLATE_NOT_RESOLVED"
    assert not get_notified_users()
    assert not ReceiptKey.objects.exists()
    assert "There are dead letters" in get_alert_subjects()


@pytest.mark.parametrize("deal_id", [None, "", EMPTY_GUID])
def test_missing_id_creates_dead_letter(deal_id, get_alert_subjects):
    event = build_record(DealId=deal_id)
    assert ingest_batch(event) == ["failed"]
    dead_letter = DeadLetter.objects.get()
    assert (dead_letter.code, dead_letter.record.value) == ("NTF_INVALID_PAYLOAD", event.value)
    assert dead_letter.get_reason_display().startswith("DealId is ")
    assert "There are dead letters" in get_alert_subjects()


def test_late_contact_updates_address():
    assert ingest_batch(build_record(Members=build_members(1))) == ["enqueued"]
    assert get_notified_users() == get_notified_users("email") == [(1, "DealCreated")]

    apply_contact_updates(
        [ContactUpdate(user_id=make_user_id(1), details={"email": "late@example.com"})]
    )

    assert Notification.objects.get(channel="email").address == "late@example.com"
