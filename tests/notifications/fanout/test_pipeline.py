from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone, translation

from notifications.fanout.pipeline import enqueue_notifications
from notifications.models import Contact, Notification, SkipReason, Template
from notifications.preferences.actions import update_settings
from notifications.templating.resolver import TemplateNotResolved
from tests.support.dispatching import get_current_quiet_hours
from tests.support.factories import ContactFactory, build_request, create_notifications

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _configure_sms(settings):
    settings.SMS_URL = "https://sms.invalid/send"


@pytest.fixture
def contact():
    return ContactFactory(tenant_id=uuid4())


def get_stored_channels():
    return set(Notification.objects.values_list("channel", flat=True))


def filter_active_templates(kind="DealCreated", **filters):
    return Template.objects.filter(kind=kind, status="active", **filters)


@pytest.mark.parametrize(
    ("kind", "changes", "expected"),
    [
        ("DealCreated", {}, {"in_app", "email"}),
        ("BookingPaid", {}, {"in_app", "email", "sms"}),
        ("DealCreated", {"choices": {"DealCreated": {"sms": True}}}, {"in_app", "email", "sms"}),
        ("DealCreated", {"choices": {"DealCreated": {"email": False}}}, {"in_app"}),
        ("DealCreated", {"choices": {"LeadCreated": {"email": False}}}, {"in_app", "email"}),
        ("DealCreated", {"muted": True}, set()),
        ("BookingPaid", {"muted": True}, {"in_app", "email", "sms"}),
        ("BookingPaid", {"choices": {"BookingPaid": {"sms": False}}}, {"in_app", "email"}),
    ],
)
def test_channels_follow_preferences(contact, kind, changes, expected):
    update_settings(contact.pk, **changes)

    create_notifications(contact, kind=kind)

    assert get_stored_channels() == expected


def test_skipped_channels_have_reasons(contact, settings):
    settings.TELEGRAM_BOT_TOKEN = "1:key"
    update_settings(contact.pk, muted=True, choices={"DealCreated": {"email": False}})

    result = create_notifications(contact)

    assert {skip.channel: skip.reason for skip in result.skipped} == {
        "in_app": SkipReason.MUTED,
        "email": SkipReason.OPTED_OUT,
        "sms": SkipReason.OFF_BY_DEFAULT,
        "telegram": SkipReason.NOT_LINKED,
    }


def test_sms_requires_provider(contact, settings):
    settings.SMS_URL = ""

    create_notifications(contact, kind="BookingPaid")

    assert get_stored_channels() == {"in_app", "email"}


@pytest.mark.parametrize(
    ("locale", "expected_locale"), [("en-US", "en"), ("EN", "en"), ("kk", "ru"), ("", "ru")]
)
def test_template_locale_falls_back(locale, expected_locale):
    filter_active_templates(locale=expected_locale).update(title="Expected title")

    create_notifications(ContactFactory(locale=locale))

    assert set(Notification.objects.values_list("locale", "title")) == {
        (expected_locale, "Expected title")
    }


def test_empty_body_skips_channel(contact):
    filter_active_templates().update(email="")

    result = create_notifications(contact)

    assert get_stored_channels() == {"in_app"}
    assert ("email", SkipReason.NO_BODY) in {(skip.channel, skip.reason) for skip in result.skipped}


@pytest.mark.parametrize(
    ("changes", "expected_reason", "expected_message"),
    [
        (
            {"status": "archived"},
            'template.missing {"kind": "DealCreated", "locale": "ru"}',
            "There is no active DealCreated template in ru.",
        ),
        (
            {"in_app": "", "email": ""},
            'template.no_text {"kind": "DealCreated", "locale": "ru"}',
            "The active DealCreated template in ru has no text for any of a recipient's channels.",
        ),
        (
            {"title": "{{ undefined_name }}"},
            'template.failed {"kind": "DealCreated", "locale": "ru", "error": "UndefinedError"}',
            "The active DealCreated template in ru failed: UndefinedError.",
        ),
    ],
    ids=["missing", "no_text", "failed"],
)
def test_unusable_template_fails_request(contact, changes, expected_reason, expected_message):
    filter_active_templates(locale="ru").update(**changes)

    with translation.override("ru"), pytest.raises(TemplateNotResolved) as raised:
        create_notifications(ContactFactory(locale="en"), contact)

    assert (raised.value.reason, str(raised.value)) == (expected_reason, expected_message)
    assert get_stored_channels() == set()


def test_rows_copy_address_and_tenant(contact):
    unknown_id = uuid4()

    create_notifications(contact, unknown_id)

    emails = Notification.objects.filter(channel="email")
    assert set(emails.values_list("recipient_id", "address", "tenant_id", "locale")) == {
        (contact.pk, contact.email, contact.tenant_id, "ru"),
        (unknown_id, "", None, "ru"),
    }


def test_deleted_contact_is_skipped():
    create_notifications(Contact.objects.create(deleted=True), kind="BookingPaid")

    assert get_stored_channels() == set()


@pytest.mark.parametrize(
    ("kind", "expected_channels"), [("DealCreated", ["sms"]), ("BookingPaid", [])]
)
def test_quiet_hours_defer_noncritical_sms(contact, kind, expected_channels):
    update_settings(contact.pk, choices={kind: {"sms": True}}, **get_current_quiet_hours())

    create_notifications(contact, kind=kind)

    deferred_rows = Notification.objects.filter(
        deliver_after__gt=timezone.now() + timedelta(minutes=30)
    )
    assert [row.channel for row in deferred_rows] == expected_channels


def test_formatting_is_per_recipient():
    filter_active_templates("BookingPaid").update(
        in_app="{{ recipient_name }}|{{ amount }}|{{ expires_at }}"
    )
    contacts = [
        ContactFactory(full_name="Анна", time_zone="Asia/Kamchatka"),
        ContactFactory(full_name="Олег", time_zone="Asia/Kamchatka"),
        ContactFactory(full_name="Ann", locale="en", time_zone="Europe/London"),
    ]
    amount = {"amount": "12500000.50", "currency": "RUB"}

    create_notifications(
        *contacts, kind="BookingPaid", payload={"amount": amount, "expires_at": "2027-03-15T15:00Z"}
    )

    bodies = Notification.objects.filter(channel="in_app").values_list("body", flat=True)
    assert {" ".join(body.split()) for body in bodies} == {
        "Анна|12 500 000,50 ₽|16 марта 2027 г., 03:00 (UTC+12)",
        "Олег|12 500 000,50 ₽|16 марта 2027 г., 03:00 (UTC+12)",
        "Ann|RUB12,500,000.50|March 15, 2027, 3:00 PM (UTC)",
    }


def test_payload_is_not_evaluated(contact):
    filter_active_templates().update(title="{{ number }}", in_app="{{ number }}")

    create_notifications(contact, payload={"number": 'ООО "Д\'Арт" & <Co>\r\nBcc: {{ 7 * 7 }}'})

    row = Notification.objects.get(channel="in_app")
    assert row.title == 'ООО "Д\'Арт" & <Co> Bcc: {{ 7 * 7 }}'
    assert row.body == 'ООО "Д\'Арт" & <Co>\r\nBcc: {{ 7 * 7 }}'


def test_repeated_request_adds_no_rows(contact):
    request = build_request(contact)

    enqueue_notifications([request])
    enqueue_notifications([request])

    assert Notification.objects.count() == 2


@pytest.mark.parametrize("request_count", [1, 50])
def test_query_count_is_constant(request_count, django_assert_num_queries):
    requests = [build_request(contact) for contact in ContactFactory.create_batch(request_count)]

    with django_assert_num_queries(6):
        enqueue_notifications(requests)
