"""Tests that every adapter must pass. Subclass `Conformance` and define a `service` fixture.

The `service` wraps the remote side, and has:

- `settings`: the values for `actions.save_destination`.
- `secret`: the credential in `settings`.
- `server`: the scripted server, with `responses`, `request_log`, `stop()` and `start()`.
- `titles`: the titles of the posts that readers can see.
- `link`: the URL of the post.
- `can_look_up`: whether the adapter is expected to support lookups.
- `is_visible_step(request)`: whether `request` is the one that publishes a post.
- `revoke_credentials()`: makes the service reject `secret`.
- `renew_credentials()`: returns settings with a new, valid credential.
- `delete_posts()`: deletes the post.
"""

import pytest

from ops.demo.servers import http_responses
from publishing import actions
from publishing.delivery.payloads import render_preview
from publishing.delivery.recovery import run_due_lookups
from publishing.models import Attempt, Destination, JournalEntry
from tests.support.publishing import get_publish_state, reload_row

TITLE = "Ёлки & палки: <b>2 < 3</b> за 5 ₽ 🎄"
INCONCLUSIVE_RESPONSES = {
    "reset": http_responses.reset_connection(accept=True),
    "gateway timeout": http_responses.respond_gateway_timeout(accept=True),
    "HTML page": http_responses.respond_with(
        200, "<html>Hello</html>", {"Content-Type": "text/html"}, accept=True
    ),
}


class Conformance:
    @pytest.fixture
    def publishing(self, publishing, service):
        publishing.site = actions.save_destination(
            publishing.manager, {"name": "Сайт"} | service.settings
        )
        return publishing

    def test_publishes_once_with_escaped_title(self, publishing, service):
        publication = publishing.create_sent_publication(title=TITLE)
        publishing.approve(publication.article)
        publishing.dispatch()
        assert service.titles == [TITLE]
        assert (publication.publish_state, publication.witness) == ("published", "receiver")
        assert publication.placement.remote_url.startswith("http")

    def test_new_revision_updates_post(self, publishing, service):
        first = publishing.create_sent_publication()
        second = publishing.approve_new_revision(first)
        publishing.dispatch()
        assert service.titles == [second.revision.title]
        assert get_publish_state(second) == "published"
        assert reload_row(second).placement.remote_id == first.placement.remote_id

    def test_preview_sends_nothing(self, publishing, service):
        revision = publishing.create_article(title=TITLE).latest_revision
        assert TITLE in render_preview(revision, publishing.site)
        assert service.server.request_log == []

    def test_check_publishes_nothing(self, publishing, service):
        assert actions.check_destination(publishing.manager, publishing.site).result == "accepted"
        service.revoke_credentials()
        assert actions.check_destination(publishing.manager, publishing.site).fault == "credentials"
        assert service.titles == []

    @pytest.mark.parametrize("response_name", INCONCLUSIVE_RESPONSES)
    def test_lost_response_never_duplicates(self, publishing, service, response_name):
        service.server.responses.enqueue(
            INCONCLUSIVE_RESPONSES[response_name], when=service.is_visible_step
        )
        publication = publishing.create_sent_publication(title=TITLE)
        assert publication.publish_state == "unknown"
        run_due_lookups()
        publishing.advance_time(days=1)
        publishing.dispatch()
        assert get_publish_state(publication) == ("published" if service.can_look_up else "unknown")
        assert service.titles == [TITLE]

    def test_retry_after_lost_request(self, publishing, service):
        service.server.responses.enqueue(
            http_responses.reset_connection(), when=service.is_visible_step
        )
        publication = publishing.create_sent_publication(title=TITLE)
        run_due_lookups()
        assert (get_publish_state(publication), service.titles) == ("unknown", [])
        publishing.apply_decision("retry", publication)
        publishing.dispatch()
        assert (get_publish_state(publication), service.titles) == ("published", [TITLE])

    def test_update_after_manual_confirmation(self, publishing, service):
        service.server.responses.enqueue(
            http_responses.reset_connection(accept=True), when=service.is_visible_step
        )
        first = publishing.create_sent_publication()
        publishing.apply_decision("confirm_published", first, url=service.link)
        second = publishing.approve_new_revision(first)
        publishing.dispatch()
        assert (get_publish_state(second), service.titles) == ("published", [second.revision.title])

    def test_retries_after_outage(self, publishing, service):
        service.server.stop()
        publication = publishing.create_sent_publication(title=TITLE)
        assert publication.publish_state == "approved"
        service.server.start()
        publishing.advance_time(minutes=1)
        publishing.dispatch()
        assert (get_publish_state(publication), service.titles) == ("published", [TITLE])

    def test_respects_retry_after(self, publishing, service):
        rate_limited = http_responses.respond_with(429, headers={"Retry-After": "120"})
        service.server.responses.enqueue(rate_limited, when=service.is_visible_step)
        publication = publishing.create_sent_publication(title=TITLE)
        publishing.advance_time(seconds=60)
        publishing.dispatch()
        assert (get_publish_state(publication), service.titles) == ("approved", [])
        publishing.advance_time(minutes=5)
        publishing.dispatch()
        assert service.titles == [TITLE]

    def test_revoked_credentials_pause_destination(self, publishing, service):
        service.revoke_credentials()
        publication = publishing.create_sent_publication(title=TITLE)
        assert publication.publish_state == "rejected"
        assert reload_row(publishing.site).pause == "credentials"
        publishing.configure_site(**service.renew_credentials())
        publishing.approve(publication.article)
        publishing.dispatch()
        assert service.titles == [TITLE]

    def test_missing_post_is_not_recreated(self, publishing, service):
        first = publishing.create_sent_publication()
        service.delete_posts()
        second = publishing.approve_new_revision(first)
        publishing.dispatch()
        assert (reload_row(second).problem, service.titles) == ("post_missing", [])
        publishing.apply_decision("post_as_new", second)
        publishing.dispatch()
        assert service.titles == [second.revision.title]

    def test_echoed_secret_is_redacted(self, publishing, service):
        service.server.responses.enqueue(http_responses.reject_request(f"Bad: {service.secret}"))
        assert publishing.create_sent_publication().publish_state == "rejected"
        rows = [list(model.objects.values()) for model in (Destination, Attempt, JournalEntry)]
        assert "Bad: " in str(rows)
        assert service.secret not in str(rows)
