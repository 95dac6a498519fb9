from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection

from config.common.errors import ConflictError
from notifications.kinds.registry import KINDS, LOCALES, TemplateSource
from notifications.models import Notification, Template
from notifications.preferences.actions import update_settings
from notifications.templating.actions import (
    activate_template,
    archive_template,
    create_draft,
    save_draft,
    send_test_notification,
)
from notifications.templating.defaults import install_default_templates
from notifications.templating.validation import render_sample
from tests.notifications.contacts.rows import create_staff_user
from tests.support.dispatching import get_current_quiet_hours, run_dispatcher
from tests.support.factories import ContactFactory, create_notifications

CUSTOM_SOURCE = TemplateSource(
    "Сделка {{ number }}", in_app="Новый текст", email="Письмо для {{ recipient_name }}"
)


@pytest.fixture
def operator(db):
    return create_staff_user("add_template", "change_template", "activate_template")


def get_active_template(locale="ru"):
    return Template.objects.get(kind="DealCreated", locale=locale, status="active")


def render_in_app_body(locale):
    contact = ContactFactory(locale=locale)
    create_notifications(contact)
    return Notification.objects.get(recipient_id=contact.pk, channel="in_app").body


@pytest.mark.parametrize("required_only", [False, True])
@pytest.mark.parametrize("locale", LOCALES)
def test_default_templates_render(locale, required_only):
    assert len(KINDS) >= 27
    for kind in KINDS.values():
        results = render_sample(
            kind,
            locale,
            kind.default_templates[locale],
            zone=ZoneInfo("UTC"),
            required_only=required_only,
        )
        for part, result in results.items():
            case = (kind.name, part)
            assert (case, result.error_message) == (case, "")
            assert result.text, case
            assert "None" not in result.text, case


def test_draft_is_unused_until_activated(operator):
    previous, draft = (
        get_active_template(),
        create_draft(operator, "DealCreated", "ru", CUSTOM_SOURCE),
    )
    assert render_in_app_body("ru") != "Новый текст"
    activate_template(operator, draft)
    install_default_templates()
    assert render_in_app_body("ru") == "Новый текст"
    assert Template.objects.get(pk=previous.pk).status == "archived"


def test_archived_locale_falls_back(operator):
    draft = create_draft(operator, "DealCreated", "KK-kz")
    assert draft.source == get_active_template().source
    kazakh_template = activate_template(operator, save_draft(operator, draft, CUSTOM_SOURCE))
    assert render_in_app_body("kk") == "Новый текст"
    archive_template(operator, kazakh_template)
    assert render_in_app_body("kk") == render_in_app_body("ru")
    with pytest.raises(ValidationError, match="not a language code"):
        create_draft(operator, "DealCreated", "russian")


@pytest.mark.parametrize(
    ("source", "expected_error"),
    [
        ("{{ nmber }}", "Unknown variables: nmber"),
        ("a{% if number == 'x' %}{{ rare }}{% endif %}", "Unknown variables: rare"),
        ("a\n{% if number %}", "mistake in line 2"),
        ("{{ number|shout }}", "mistake in line 1"),
        ("a{% if not number %}{{ number.x }}{% endif %}", "mistake in line 1"),
        ("{{ number }}", "comes out empty"),
    ],
)
def test_activation_rejects_invalid_source(operator, source, expected_error):
    draft = create_draft(operator, "DealCreated", "ru", replace(CUSTOM_SOURCE, sms=source))
    with pytest.raises(ValidationError) as raised:
        activate_template(operator, draft)
    assert expected_error in raised.value.message_dict["sms"][0]
    assert get_active_template().shipped


def test_stale_template_raises_conflict(operator):
    stale_draft = create_draft(operator, "DealCreated", "ru")
    save_draft(operator, stale_draft, CUSTOM_SOURCE)
    with pytest.raises(ConflictError):
        activate_template(operator, stale_draft)
    with pytest.raises(ConflictError):
        save_draft(operator, get_active_template(), CUSTOM_SOURCE)


def test_activation_requires_permission(operator):
    with pytest.raises(PermissionDenied):
        activate_template(
            create_staff_user("change_template", name="ivan"),
            create_draft(operator, "DealCreated", "ru"),
        )


@pytest.mark.django_db(transaction=True)
def test_concurrent_activations_leave_one_active(operator):
    def activate_in_thread(draft):
        with connection.temporary_connection():
            return activate_template(operator, draft).pk

    drafts = [create_draft(operator, "DealCreated", "ru") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        activated_ids = list(pool.map(activate_in_thread, drafts))
    assert get_active_template().pk in activated_ids


@pytest.mark.django_db(transaction=True)
def test_sample_notification_ignores_preferences(operator, mailbox):
    update_settings(operator.contact.pk, muted=True, **get_current_quiet_hours())
    assert send_test_notification(
        operator, create_draft(operator, "DealCreated", "ru", CUSTOM_SOURCE)
    ) == ["in_app", "email"]
    run_dispatcher()
    assert [mail.subject for mail in mailbox.get_messages_to(operator.email)] == ["Сделка 1042"]
