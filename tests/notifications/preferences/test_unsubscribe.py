from datetime import timedelta
from uuid import uuid4

import pytest
import time_machine
from django.core.signing import Signer
from django.test import Client
from django.utils import timezone

from notifications.models import RecipientSettings
from notifications.preferences.unsubscribe import UnsubscribeLink
from tests.notifications.channels.providers import build_message, send_message

pytestmark = pytest.mark.django_db

LINK = UnsubscribeLink(uuid4(), "DealCreated", "en")
EXPECTED_CHOICES = {LINK.user_id: {"DealCreated": {"email": False}}}


def get_stored_choices():
    return dict(RecipientSettings.objects.values_list("user_id", "choices"))


def post_one_click(url):
    return Client(enforce_csrf_checks=True).post(url, {"List-Unsubscribe": "One-Click"})


def test_one_click_disables_kind(mailbox):
    send_message("email", build_message(recipient_id=LINK.user_id))
    url = mailbox.messages[0].message["List-Unsubscribe"].strip("<>")

    assert [post_one_click(url).status_code for _ in range(2)] == [200, 200]
    assert get_stored_choices() == EXPECTED_CHOICES


def test_get_changes_nothing(client):
    responses = [client.get(LINK.url), client.head(LINK.url)]

    assert [response.status_code for response in responses] == [200, 200]
    assert get_stored_choices() == {}


@pytest.mark.parametrize(
    "token",
    [
        "",
        "я\x00:я",
        LINK.token[:-1],
        LINK.token.replace(LINK.user_id.hex, uuid4().hex),
        Signer(salt="another purpose").sign(LINK.token.partition(":")[0]),
        UnsubscribeLink(LINK.user_id, "RetiredKind", "en").token,
    ],
    ids=["missing", "garbage", "truncated", "other user", "other salt", "retired kind"],
)
def test_invalid_token_is_rejected(client, caplog, token):
    response = client.post("/unsubscribe/", query_params={"token": token})

    assert response.status_code == 404
    assert "This link does not work" in response.text
    assert get_stored_choices() == {}
    assert LINK.user_id.hex not in caplog.text


def test_link_survives_key_rotation(settings):
    url = LINK.url
    old_key, settings.SECRET_KEY = settings.SECRET_KEY, "a-new-key-" * 4
    assert post_one_click(url).status_code == 404
    settings.SECRET_KEY_FALLBACKS = [old_key]

    with time_machine.travel(timezone.now() + timedelta(days=3650)):
        post_one_click(url)

    assert get_stored_choices() == EXPECTED_CHOICES


def test_page_uses_email_language(client):
    url = UnsubscribeLink(LINK.user_id, LINK.kind, "ru").url

    response = client.get(url, headers={"Accept-Language": "en"})

    assert "Отписаться" in response.text
    assert response["Content-Language"] == "ru"


def test_footer_link_unsubscribes(live_server, settings, mailbox, page):
    settings.SITE_URL = live_server.url
    send_message("email", build_message(recipient_id=LINK.user_id))
    page.set_content(mailbox.messages[0].html)

    page.get_by_role("link", name="Unsubscribe").click()
    page.get_by_role("button", name="Unsubscribe").click()

    page.get_by_role("heading", name="You are unsubscribed").wait_for()
    assert get_stored_choices() == EXPECTED_CHOICES
