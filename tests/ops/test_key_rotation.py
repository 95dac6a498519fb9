from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command

from notifications.preferences.unsubscribe import UnsubscribeLink
from tests.support.publishing import PublishingHarness

NEW_KEY = "a-new-key-" * 4


@pytest.fixture
def publishing(transactional_db, receiver):
    publishing = PublishingHarness(receiver)
    publishing.configure_site(token="site-token")
    return publishing


def test_rotation_preserves_credentials_and_links(publishing, receiver, client, settings):
    link = UnsubscribeLink(uuid4(), "DealCreated", "en")
    token, old_key = link.token, settings.SECRET_KEY
    client.force_login(publishing.editor)

    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = NEW_KEY, [old_key]
    call_command("reencrypt_credentials")
    settings.SECRET_KEY_FALLBACKS, settings.RETIRED_SECRET_KEYS = [], [old_key]

    assert publishing.create_sent_publication().publish_state == "published"
    assert receiver.request_log[0].headers["Authorization"] == "Bearer site-token"
    assert UnsubscribeLink.from_token(token) == link
    assert client.get("/admin/").url.startswith("/admin/login/")


def test_missing_old_key_changes_nothing(publishing, settings):
    old_key, settings.SECRET_KEY = settings.SECRET_KEY, NEW_KEY

    with pytest.raises(CommandError, match=r"site: .* SECRET_KEY_FALLBACKS"):
        call_command("reencrypt_credentials")

    settings.SECRET_KEY = old_key
    assert publishing.create_sent_publication().publish_state == "published"
