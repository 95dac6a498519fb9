"""The inbox and the settings, in Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from notifications.channels.telegram.bot import handle_update
from notifications.inbox.authentication import create_link_identity, sign_link_token
from notifications.models import Notification
from notifications.preferences.actions import update_settings
from tests.support.recipients import API, create_recipient_client, deliver_to_inbox

MOBILE_DEVICE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def open_page(mailbox, web, new_page):
    def open_link(contact, path="/inbox/", **device):
        page = new_page(**device)
        page.on("pageerror", lambda error: page_errors.append(error))
        page.goto(f"{web.url}{path}#token={sign_link_token(create_link_identity(contact.pk))}")
        return page

    page_errors = []
    yield open_link
    assert page_errors == []


def press_key(locator, key):
    locator.focus()
    locator.page.keyboard.press(key)


def test_inbox_live_updates_and_keyboard(open_page, anna):
    deliver_to_inbox(anna, times=21)
    markup = '<img src="x"> & <b>Co</b>'
    Notification.objects.filter(position=21).update(title=markup, body=markup)
    page, other_tab = open_page(anna), open_page(anna)

    expect(page.locator(".item-title").first).to_have_text(markup)
    assert "token" not in page.url
    deliver_to_inbox(anna)
    expect(page).to_have_title("(22) Inbox")
    press_key(page.get_by_role("button", name="Show earlier"), "Enter")
    expect(page.locator(".item")).to_have_count(22)
    expect(page.locator(".item").last).to_be_focused()

    press_key(page.get_by_role("button", name="Mark as read").first, "Space")
    expect(other_tab).to_have_title("(21) Inbox")
    press_key(page.get_by_role("button", name="Mark all as read"), "Enter")
    expect(other_tab.locator(".unread")).to_have_count(0)
    assert create_recipient_client(anna).get(f"{API}unread/").json()["count"] == 0


def test_inbox_resumes_after_restart(open_page, anna, web, processes):
    deliver_to_inbox(anna)
    page = open_page(anna)
    expect(page.locator(".item")).to_have_count(1)

    web.kill()
    deliver_to_inbox(anna, times=2)
    expect(page.get_by_text("No connection").last).to_be_visible()
    processes.start_web(port=int(web.url.rpartition(":")[2]))

    expect(page.locator(".item")).to_have_count(3)
    expect(page.get_by_text("No connection").last).to_be_hidden()


def test_settings_save_on_change(open_page, anna):
    page = open_page(anna, "/inbox/settings/")
    expect(page.get_by_label("Booking paid: In-app")).to_be_disabled()
    update_settings(anna.pk, subscribed=True)  # In another tab.

    press_key(page.get_by_role("switch", name="Mute notifications"), "Space")
    press_key(page.get_by_label("New deal: Email"), "Space")
    page.get_by_role("switch", name="Quiet hours").check()
    page.get_by_label("From", exact=True).fill("21:30")
    page.get_by_label("Time zone").select_option("Asia/Omsk")
    page.get_by_label("Language").select_option("ru")

    expect(page.get_by_role("heading", name="Настройки уведомлений")).to_be_visible()
    expect(page.get_by_label("Новая сделка").nth(1)).not_to_be_checked()
    saved = create_recipient_client(anna).get(f"{API}settings/").json()
    names = ("muted", "subscribed", "quiet_start", "quiet_end", "time_zone")
    assert [saved[name] for name in names] == [True, True, "21:30", "08:00", "Asia/Omsk"]


def test_telegram_linking_by_keyboard(telegram, open_page, anna):
    page = open_page(anna, "/inbox/settings/")

    press_key(page.get_by_role("button", name="Connect", exact=True), "Enter")
    link = page.get_by_role("link", name="Open Telegram").get_attribute("href")
    telegram.send_user_message(5001, f"/start {link.partition('?start=')[2]}")
    handle_update(telegram.updates[-1])

    expect(page.get_by_role("button", name="Disconnect")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("columnheader", name="Telegram")).to_contain_text("not connected")


def test_localized_pages_fit_mobile(telegram, open_page, boris):
    deliver_to_inbox(boris)
    Notification.objects.update(title="Д" * 250)
    page = open_page(boris, **MOBILE_DEVICE)

    for tab in ("Входящие", "Настройки"):
        page.get_by_role("link", name=tab).tap()
        expect(page.get_by_role("heading", name=tab)).to_be_visible()
        assert (
            page.evaluate("document.documentElement.scrollWidth")
            == MOBILE_DEVICE["viewport"]["width"]
        )
    assert page.locator("td label").first.bounding_box()["width"] >= 44


def test_expired_link_shows_error(open_page, anna, settings):
    settings.INBOX_LINK_LIFETIME = timedelta(0)

    expect(open_page(anna).get_by_role("heading", name="This link no longer works")).to_be_visible()
