"""The admin pages for notifications, and the masking of personal data on every page."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from notifications.models import Notification, Provider, Undelivered
from notifications.preferences.actions import update_settings
from tests.notifications.contacts.rows import ANNA, create_notification, create_staff_user
from tests.support.dispatching import run_dispatcher
from tests.support.factories import ContactFactory

ADMIN_URL = "/admin/notifications/"
UNDELIVERED_URL = f"{ADMIN_URL}undelivered/"
EMAIL, PHONE = "anna.secret@example.com", "+79165550123"


@pytest.fixture
def failed_row(db):
    ContactFactory(user_id=ANNA, full_name="Анна Соколова", email=EMAIL, phone=PHONE)
    update_settings(ANNA, subscribed=True)
    now = timezone.now()
    Provider.objects.create(channel="email", paused_at=now, probe_at=now, reply="secret")
    text_fields = dict.fromkeys(("title", "body", "reply", "deep_link"), "secret <b>")
    return create_notification(
        **text_fields,
        status="failed",
        address=EMAIL,
        payload={"number": "secret"},
        finished_at=now,
        occurred_at=now - timedelta(days=5),
        expires_at=now - timedelta(days=2),
    )


@pytest.fixture
def page_urls(failed_row, settings):
    settings.EMAIL_URL = "smtp://127.0.0.1:1"
    list_paths = ("notification/", "undelivered/", "contact/", "subscriber/", "provider/")
    detail_paths = (f"notification/{failed_row.pk}/change/", f"contact/{ANNA}/change/")
    return [ADMIN_URL + page for page in (*list_paths, *detail_paths)]


def search_changelist(client, page, term):
    return client.get(ADMIN_URL + page, {"q": term}).context["cl"].result_list


def request_confirmation(client, action, *rows):
    """Select `action` for `rows`. Return the confirmation page and the form data that it posts."""
    selection = {"action": action, "index": 0, "_selected_action": [row.pk for row in rows]}
    page = client.post(UNDELIVERED_URL, selection)
    return page.text, selection | {
        "confirmed": "yes",
        "seen_at": dict(page.context["hidden"])["seen_at"],
    }


def test_personal_data_is_masked(client, operator, page_urls):
    for page in page_urls:
        response = client.get(page)
        assert response.status_code == 200, page
        assert "secret" not in response.text, page
        assert PHONE not in response.text, page


def test_unmasked_data_is_escaped(client, privileged_operator, page_urls):
    for page in page_urls:
        text = client.get(page).text
        assert "secret" in text, page
        assert "secret <b>" not in text, page


def test_pages_require_permission(client, page_urls):
    client.force_login(create_staff_user(name="editor"))
    other_paths = (
        "template/",
        "template/versions/",
        "template/add/",
        "contact/import/",
        "subscriber/add/",
    )
    assert {
        client.get(page).status_code
        for page in (*page_urls, *(ADMIN_URL + path for path in other_paths))
    } == {403}


@pytest.mark.parametrize("page", ["notification/", "undelivered/", "contact/", "subscriber/"])
def test_search_hides_masked_values(client, operator, failed_row, page):
    terms = ("соколова", ANNA, EMAIL, PHONE)
    assert [term for term in terms if search_changelist(client, page, term)] == ["соколова", ANNA]
    for lookup in ("address__startswith", "email__startswith", "body__contains"):
        response = client.get(ADMIN_URL + page, {lookup: "a"})
        assert response.status_code in (400, 302)


def test_search_normalizes_addresses(client, privileged_operator, failed_row):
    for term in (EMAIL.upper(), "8 (916) 555-01-23"):
        assert search_changelist(client, "notification/", term) == [failed_row]


def test_query_count_is_constant(client, operator, page_urls):
    def count_queries():
        with CaptureQueriesContext(connection) as captured:
            for page in page_urls:
                client.get(page)
        return len(captured)

    baseline_count = count_queries()
    for contact in ContactFactory.create_batch(10):
        create_notification(recipient_id=contact.pk, status="unknown")
    assert count_queries() == baseline_count


@pytest.mark.django_db(transaction=True)
def test_resend_sends_once(client, operator, failed_row, mailbox):
    text, confirmation = request_confirmation(client, "resend", failed_row)
    assert "Age of the events: 5\xa0days." in text
    assert "secret" not in text
    for _click in range(2):
        client.post(UNDELIVERED_URL, confirmation)
        run_dispatcher()
    assert len(mailbox.get_messages_to(EMAIL)) == 1


def test_stale_confirmation_is_ignored(client, operator, failed_row):
    _text, confirmation = request_confirmation(client, "resend", failed_row)
    Notification.objects.update(status="unknown", finished_at=timezone.now())
    assert (
        "None of these is waiting" in client.post(UNDELIVERED_URL, confirmation, follow=True).text
    )
    assert "would then come twice: 1." in request_confirmation(client, "resend", failed_row)[0]


@pytest.mark.parametrize(("status", "expected_count"), [("failed", 1), ("unknown", 0)])
def test_undelivered_status_filter(client, operator, failed_row, status, expected_count):
    assert (
        len(client.get(UNDELIVERED_URL, {"status": status}).context["cl"].result_list)
        == expected_count
    )


def test_detail_page_shows_severity(client, operator, failed_row):
    response = client.get(f"{ADMIN_URL}notification/{failed_row.pk}/change/")
    assert 'class="card tone-danger"' in response.text


def test_home_page_links_undelivered(client, operator, failed_row):
    home = client.get("/admin/").text
    assert f"{UNDELIVERED_URL}{failed_row.pk}/change/" in home
    assert "secret" not in home


def test_dismiss_keeps_status(client, operator, failed_row):
    client.post(UNDELIVERED_URL, request_confirmation(client, "dismiss", failed_row)[1])
    assert not Undelivered.objects.exists()
    assert Notification.objects.get().status == "failed"


def test_probe_paused_provider(client, operator, page_urls):
    later = timezone.now() + timedelta(minutes=1)
    Provider.objects.update(probe_at=later)
    assert "Paused" in client.post(f"{ADMIN_URL}provider/", {"probe": "email"}, follow=True).text
    assert Provider.objects.get().probe_at < later
