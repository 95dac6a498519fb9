"""An unknown publication is only looked up, unless a resend cannot create a duplicate."""

import pytest

from ops.demo.servers import http_responses
from publishing import actions
from publishing.delivery.recovery import run_due_lookups, sweep_stale_publications
from publishing.delivery.results import MAX_RESENDS
from tests.support.publishing import get_journal_actions, get_publish_state, reload_row


@pytest.fixture
def lookup_enabled(publishing, receiver):
    publishing.configure_site(lookup_url=receiver.lookup_url)


def test_successful_lookup_publishes(publishing, receiver, lookup_enabled):
    publication = publishing.create_unknown_publication(live=True)
    assert run_due_lookups() == 1
    publication = reload_row(publication)
    assert (publication.publish_state, publication.witness) == ("published", "lookup")
    assert publication.placement.remote_url == receiver.posts[0].url
    assert len(receiver.request_log) == 1


def test_not_found_stays_unknown(publishing, receiver, lookup_enabled):
    publication = publishing.create_unknown_publication()
    for _ in range(3):
        run_due_lookups()
        publishing.advance_time(hours=2)
        publishing.dispatch()
    assert get_publish_state(publication) == "unknown"
    assert reload_row(publication).finding == "not_found"
    assert (len(receiver.request_log), len(receiver.lookup_log)) == (1, 3)
    assert get_journal_actions(publication).count("not_found") == 1


@pytest.mark.parametrize(
    "mismatch", [{"key": "another"}, {"revision": 2}, {"live": False}], ids=str
)
def test_lookup_requires_exact_match(publishing, receiver, lookup_enabled, mismatch):
    publication = publishing.create_unknown_publication()
    matching_body = {"key": str(publication.publish_key), "revision": 1}
    receiver.lookup_responses.enqueue(http_responses.respond_with(200, matching_body | mismatch))
    run_due_lookups()
    assert get_publish_state(publication) == "unknown"
    assert reload_row(publication).finding == "not_found"


@pytest.mark.parametrize(
    "response",
    [
        http_responses.respond_with(500),
        http_responses.respond_with(401),
        http_responses.respond_with(200, "<html>"),
        http_responses.reset_connection(),
    ],
)
def test_failed_lookup_is_retried(publishing, receiver, lookup_enabled, response):
    publication = publishing.create_unknown_publication(live=True)
    receiver.lookup_responses.set_default(response)
    run_due_lookups()
    assert get_publish_state(publication) == "unknown"
    assert reload_row(publication).finding == "failed"
    receiver.lookup_responses.clear()
    publishing.advance_time(minutes=1)
    assert (run_due_lookups(), get_publish_state(publication)) == (1, "published")


def test_lookup_cancels_queued_retry(publishing, receiver, lookup_enabled):
    publication = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("retry", publication)
    run_due_lookups()
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("published", 1)


def test_resend_uses_identical_payload(publishing, receiver):
    receiver.site.drops_duplicates = True
    publishing.configure_site(duplicate_window_seconds=3600)
    publication = publishing.create_unknown_publication(live=True)
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    first, second = receiver.request_log
    assert get_publish_state(publication) == "published"
    assert len(receiver.posts) == 1
    assert second.body == first.body
    assert publishing.get_notified_staff("PublicationNeedsDecision") == []


def test_exhausted_resends_request_decision(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600)
    receiver.responses.set_default(http_responses.respond_with(503))
    publication = publishing.create_sent_publication()
    for _ in range(MAX_RESENDS + 2):
        publishing.advance_time(minutes=1)
        publishing.dispatch()
    assert get_publish_state(publication) == "unknown"
    assert len(receiver.request_log) == 1 + MAX_RESENDS
    assert publishing.get_notified_staff("PublicationNeedsDecision").count(publishing.senior) == 1


def test_resend_respects_deduplication_window(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600)
    publication = publishing.create_unknown_publication()
    publishing.configure_site(duplicate_window_seconds=40)
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("unknown", 1)
    assert publishing.senior in publishing.get_notified_staff("PublicationNeedsDecision")


def test_overdue_resend_requests_decision(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600)
    publication = publishing.create_unknown_publication()
    actions.pause_all(publishing.senior)
    publishing.advance_time(minutes=5)
    sweep_stale_publications()
    assert reload_row(publication).due_at is None
    assert publishing.senior in publishing.get_notified_staff("PublicationNeedsDecision")
