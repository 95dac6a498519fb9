"""The delay, "Send now", "Do not send" and the progress, on the card and in the API."""

from datetime import timedelta
from functools import partial

import pytest
from django.contrib.auth.models import Permission, User
from playwright.sync_api import expect

from config.common.errors import ConflictError
from notifications.delivery.actions import resend_notifications
from notifications.models import Notification
from publishing import actions
from publishing.models import Announcement
from tests.support.admin_client import ARTICLES_URL, AdminClient
from tests.support.api_client import ApiClient
from tests.support.dispatching import run_dispatcher, skip_retry_delays
from tests.support.fakes import smtp_responses
from tests.support.publishing import get_journal_actions, run_concurrently


@pytest.fixture
def publication(announcing, settings):
    """A live publication whose announcement to three subscribers is delayed."""
    settings.ANNOUNCEMENT_DELAY = timedelta(minutes=5)
    return announcing.publish(3)


@pytest.fixture
def api_path(publication):
    return f"articles/{publication.article.pk}/announcement/"


def test_waits_for_delay(announcing, publication):
    run_dispatcher()
    announcement = Announcement.objects.get()
    assert announcement.due_at - announcement.created_at == timedelta(minutes=5)
    assert not Notification.objects.exists()
    assert "Waiting It will be sent on" in announcing.open_card().text
    announcing.end_delay()
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_uses_correction_made_in_delay(announcing, publishing, publication, mailbox):
    correction = publishing.approve_new_revision(publication)
    run_dispatcher()
    announcing.end_delay()
    run_dispatcher()
    assert [correction.revision.title in email.subject for email in mailbox.messages] == [True] * 3


def test_send_now_in_browser(announcing, publishing, publication, page, log_in, live_server):
    log_in(page, publishing.editor)
    page.goto(f"{live_server.url}{ARTICLES_URL}{publication.article.pk}/change/")
    page.get_by_role("link", name="Send now").click()
    page.get_by_role("button", name="Send now").dblclick()
    expect(page.locator("#announcement")).to_contain_text("It is in the queue.")
    run_dispatcher()
    expect(page.locator("#announcement")).to_contain_text("Email: 3 of 3 sent.", timeout=30_000)
    announcing.assert_each_notified_once()
    assert get_journal_actions(publication.article).count("announcement_requested") == 1


def test_decline_survives_republishing(announcing, publishing, publication):
    page = announcing.open_card().click("Do not send").submit(note="Internal news")
    assert "An editor decided not to send it. No message was sent." in page.text
    entry = publication.article.journal.get(event="announcement_declined")
    assert (entry.actor, entry.note) == (publishing.editor, "Internal news")
    announcing.mark_not_live(publication)
    publishing.approve(publication.article)
    announcing.end_delay()
    run_dispatcher()
    assert not announcing.count_emails()
    announcing.open_card().click("Send now").submit()
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_decline_cancels_queued_messages(announcing):
    announcing.publish(3)
    card = announcing.open_card()
    assert "Send now" not in card.links
    card.click("Do not send").submit()
    run_dispatcher()
    assert not announcing.count_emails()


def test_stale_tab_cannot_send(announcing, publication):
    stale_page = announcing.open_card().click("Send now")
    announcing.open_card().click("Do not send").submit()
    assert "has changed since you saw it" in stale_page.submit().text
    run_dispatcher()
    assert not announcing.count_emails()
    assert get_journal_actions(publication.article)[-1] == "stale_stopped"


def test_concurrent_requests_apply_once(publishing, publication):
    send = partial(actions.send_announcement, publishing.editor, publication.article, version=1)
    results = run_concurrently(*[send] * 4)
    assert [isinstance(result, ConflictError) for result in results].count(True) == 3
    assert get_journal_actions(publication.article).count("announcement_requested") == 1


def test_invalid_version_is_reported(publishing, publication):
    url = f"{ARTICLES_URL}{publication.article.pk}/announcement/send/"
    page = AdminClient(publishing.editor).open(url, version="x").submit()
    assert "no valid “version”" in page.text


@pytest.mark.parametrize("name", ["send", "cancel"])
def test_requires_approve_permission(publication, api_path, name):
    viewer = User.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_article"))
    card = AdminClient(viewer).open_article(publication.article, "card")
    assert "It will be sent on" in card.text
    assert not {"Send now", "Do not send"} & card.links.keys()
    url = f"{ARTICLES_URL}{publication.article.pk}/announcement/{name}/?version=1"
    assert AdminClient(viewer).post(url, {"confirmed": "yes"}).status == 403
    ApiClient(viewer).post(f"{api_path}{name}/", {"version": 1}, 403)
    assert Announcement.objects.get().version == 1


def test_api_decisions(announcing, publishing, api_path):
    api = ApiClient(publishing.editor)
    waiting = api.get(api_path)
    assert (waiting["state"], bool(waiting["send_at"])) == ("waiting", True)
    assert "version" in str(api.post(f"{api_path}cancel/", {}, 400))
    cancelled = api.post(f"{api_path}cancel/", {"version": waiting["version"]})
    assert (cancelled["state"], cancelled["cancellation"]) == ("cancelled", "declined")
    api.post(f"{api_path}send/", {"version": waiting["version"]}, 409)
    api.post(f"{api_path}send/", {"version": cancelled["version"]})
    run_dispatcher()
    done = api.get(api_path)
    assert (done["state"], bool(done["notified_at"])) == ("done", True)
    assert [(row["channel"], row["sent"]) for row in done["channels"]] == [
        ("in_app", 3),
        ("email", 3),
    ]
    for name in ("send", "cancel"):
        api.post(f"{api_path}{name}/", {"version": done["version"]}, 409)
    announcing.assert_each_notified_once()


def test_cannot_send_if_not_live(announcing, publishing, publication, api_path):
    announcing.mark_not_live(publication)
    api = ApiClient(publishing.editor)
    api.post(f"{api_path}send/", {"version": api.get(api_path)["version"]}, 409)


def test_notified_after_last_message(announcing, mailbox):
    article = announcing.publish(3).article
    mailbox.responses.enqueue(smtp_responses.respond_with("451 4.7.1 Later", stage="RCPT"))
    run_dispatcher()
    assert Announcement.objects.get().notified_at is None
    assert "notified" not in announcing.open_card().text
    skip_retry_delays()
    run_dispatcher()
    last_finished_at = Notification.objects.latest("finished_at").finished_at
    assert Announcement.objects.get().notified_at >= last_finished_at
    assert article.journal.last().text == "Subscribers notified: 3."


def test_card_shows_failures_until_resent(announcing, mailbox):
    announcing.publish(3)
    mailbox.responses.enqueue(
        smtp_responses.respond_with("554 5.6.0 Refused", stage="DATA"),
        smtp_responses.drop_connection(stage="DATA"),
    )
    run_dispatcher()
    card_text = announcing.open_card().text
    assert "Finished with failures" in card_text
    assert "Email: 1 of 3 sent. Not delivered: 1. Not confirmed: 1." in card_text
    resend_notifications(User.objects.create_superuser("operator"), Notification.objects.all())
    run_dispatcher()
    announcing.assert_each_notified_once()
    card_text = announcing.open_card().text
    assert "Email: 3 of 3 sent." in card_text
    assert "failures" not in card_text
