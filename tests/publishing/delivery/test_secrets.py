"""Credentials stay secret, and what is stored from a response is sanitized."""

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError

from notifications.models import Notification
from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from outbound.outcome import MAX_REPLY_LENGTH
from publishing import actions
from publishing.destinations.credentials import CREDENTIALS_UNREADABLE
from tests.support.publishing import get_publish_state, reload_row

TOKEN = "very-secret-token"
NEW_KEY = "another-key-that-only-the-tests-use-0123456789abcdef"


def test_echoed_credential_is_redacted(publishing, caplog):
    caplog.set_level("DEBUG")
    publishing.configure_site(token=TOKEN)
    publication = publishing.create_sent_publication(
        http_responses.reject_request(f"Bad token {TOKEN}")
    )
    models = [*apps.get_app_config("publishing").get_models(), Notification]
    assert publication.message == "Bad token [hidden]"
    assert TOKEN not in str([list(model.objects.values()) for model in models])
    assert TOKEN not in caplog.text + repr(publishing.site.adapter)


def test_credentials_survive_key_rotation(publishing, receiver, settings):
    publishing.configure_site(token=TOKEN)
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = NEW_KEY, [settings.SECRET_KEY]
    publishing.create_sent_publication()
    assert actions.reencrypt_credentials() == 1
    settings.SECRET_KEY_FALLBACKS = []
    publishing.create_sent_publication()
    sent = [request.headers["Authorization"] for request in receiver.request_log]
    assert sent == [f"Bearer {TOKEN}"] * 2


def test_unreadable_credentials_pause_destination(publishing, receiver, settings):
    settings.SECRET_KEY = NEW_KEY
    publication = publishing.create_sent_publication()
    assert (publication.reason, receiver.request_log) == (CREDENTIALS_UNREADABLE, [])
    assert reload_row(publishing.site).pause == "credentials"
    publishing.configure_site(token=TOKEN)
    publishing.approve(publication.article)
    publishing.dispatch()
    assert get_publish_state(publication) == "published"


def test_new_host_requires_token_again(publishing):
    publishing.configure_site(token=TOKEN)
    with FakeHttpServer() as other:
        for change in ({"url": other.webhook_url}, {"lookup_url": other.lookup_url}):
            with pytest.raises(ValidationError, match="Enter this again"):
                publishing.configure_site(**change)


def test_stored_response_is_truncated(publishing):
    publication = publishing.create_sent_publication(
        http_responses.respond_with(422, "\x00" + "я" * 100_000)
    )
    assert get_publish_state(publication) == "rejected"
    assert len(publication.attempts.get().reply) == MAX_REPLY_LENGTH


def test_non_http_url_is_discarded(publishing):
    publication = publishing.create_sent_publication(
        http_responses.respond_with(201, {"id": 7, "url": "javascript:x()"})
    )
    assert (publication.placement.remote_id, publication.placement.remote_url) == ("7", "")
