"""The widget, in Chromium, on a site of another origin."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from notifications.inbox.authentication import Identity, sign_link_token
from ops.demo.servers.http_responses import FakeResponse
from tests.support.recipients import create_jwt, deliver_to_inbox


@pytest.fixture
def embed_bell(processes, receiver, page):
    def open_site(attributes):
        web = processes.start_web(CORS_ALLOWED_ORIGINS=receiver.url)
        script = f'<script src="{web.url}/static/recipient/bell.js" {attributes}></script>'
        page.goto(receiver.add_route("/crm", lambda request: FakeResponse(200, {})))
        page.set_content(f'<!DOCTYPE html><html lang="en"><body>{script}')

    return open_site


def test_bell_shows_live_notifications(embed_bell, page, anna):
    deliver_to_inbox(anna)
    embed_bell(f'data-token="{create_jwt(anna)}"')
    expect(page.get_by_role("button", name="Notifications, unread: 1")).to_be_visible()

    deliver_to_inbox(anna)
    page.get_by_role("button", name="Notifications, unread: 2").press("Enter")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_count(2)
    page.get_by_role("button", name="Mark all as read").press("Enter")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Settings").click()
    expect(popup.value.get_by_role("heading", name="Notification settings")).to_be_visible()
    page.keyboard.press("Escape")

    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("button", name="Notifications", exact=True)).to_be_visible()


def test_bell_refreshes_expired_token(embed_bell, page, receiver, anna):
    issued_tokens = []

    def issue_token(request):
        issued_tokens.append(create_jwt(anna, lifetime_seconds=600 if issued_tokens else 2))
        return FakeResponse(200, {"token": issued_tokens[-1]})

    with page.expect_response(lambda response: response.status == 401):
        embed_bell(f'data-token-url="{receiver.add_route("/token", issue_token)}" data-lang="ru"')
    deliver_to_inbox(anna)

    expect(page.get_by_role("button", name="Уведомления, непрочитанных: 1")).to_be_visible()
    assert len(issued_tokens) == 2


def test_link_renewal_requires_same_user(embed_bell, page, anna, boris):
    def reload_with_expired_link(contact):
        expired = sign_link_token(Identity(contact.pk, timezone.now()))
        tab.evaluate("token => sessionStorage.setItem('vestnik-token', token)", expired)
        tab.reload()

    embed_bell(f'data-token="{create_jwt(anna)}"')
    page.get_by_role("button", name="Notifications").click()
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Settings").click()
    tab = popup.value
    settings_heading = tab.get_by_role("heading", name="Notification settings")
    expect(settings_heading).to_be_visible()

    reload_with_expired_link(anna)
    expect(settings_heading).to_be_visible()
    reload_with_expired_link(boris)
    expect(tab.get_by_role("heading", name="This link no longer works")).to_be_visible()
