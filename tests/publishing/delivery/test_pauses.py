"""Manual pauses, and the circuit breaker that pauses a destination automatically."""

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from ops.demo.servers import http_responses
from outbound.outcome import Outcome, Result
from publishing import actions
from publishing.admin.card import build_article_status
from publishing.delivery.blocking import BlockingReason
from publishing.delivery.pauses import update_circuit_breaker
from tests.support.publishing import get_publish_state, reload_row


@pytest.fixture(autouse=True)
def set_pause_threshold(settings):
    settings.PUBLISH_PAUSE_AFTER_UNKNOWNS = 2


def get_blocking_reason(publishing, publication):
    return build_article_status(publication.article, publishing.editor).statuses[0].blocking_reason


def test_consecutive_unknowns_pause_destination(publishing, receiver):
    publishing.create_unknown_publication()
    publishing.create_unknown_publication()
    blocked = publishing.create_sent_publication()
    assert get_blocking_reason(publishing, blocked) == BlockingReason.PAUSED
    assert len(receiver.request_log) == 2
    other = publishing.create_destination("other")
    unaffected = publishing.create_sent_publication(destinations=[other])
    assert get_publish_state(unaffected) == "published"
    with pytest.raises(PermissionDenied):
        actions.resume_destination(publishing.editor, publishing.site)
    actions.resume_destination(publishing.senior, publishing.site)
    publishing.dispatch()
    assert get_publish_state(blocked) == "published"


def test_definite_response_resets_unknown_count(publishing):
    publishing.create_unknown_publication()
    publishing.create_sent_publication(http_responses.reject_request())
    publishing.create_unknown_publication()
    assert reload_row(publishing.site).pause == ""


def test_resends_are_not_counted(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600)
    receiver.responses.set_default(http_responses.respond_with(503))
    publishing.create_sent_publication()
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    site = reload_row(publishing.site)
    assert (len(receiver.request_log), site.unknowns_in_a_row, site.pause) == (2, 1, "")


def test_not_sent_keeps_unknown_count(publishing):
    publishing.create_unknown_publication()
    publishing.create_sent_publication(http_responses.respond_with(429))
    assert reload_row(publishing.site).unknowns_in_a_row == 1


def test_late_success_keeps_pause(publishing):
    _publication, record_late_result = publishing.create_swept_publication()
    publishing.create_unknown_publication()
    record_late_result()
    site = reload_row(publishing.site)
    assert (site.pause, site.unknowns_in_a_row) == ("unknowns", 0)


def test_healthy_send_skips_destination_lock(publishing, django_assert_num_queries):
    outcome = Outcome(result=Result.ACCEPTED, reply="HTTP 200")
    with django_assert_num_queries(1):
        update_circuit_breaker(publishing.site, outcome, timezone.now(), is_new_unknown=False)


def test_new_credentials_resume_destination(publishing, receiver):
    rejected = publishing.create_sent_publication(http_responses.respond_with(401))
    blocked = publishing.create_sent_publication()
    publishing.configure_site(name="Renamed")
    assert get_publish_state(rejected) == "rejected"
    assert get_blocking_reason(publishing, blocked) == BlockingReason.PAUSED
    publishing.configure_site(token="renewed")
    publishing.approve(rejected.article)
    publishing.dispatch()
    assert (get_publish_state(rejected), get_publish_state(blocked)) == ("published", "published")
    assert receiver.request_log[-1].headers["Authorization"] == "Bearer renewed"


def test_new_credentials_keep_manual_pause(publishing):
    actions.pause_destination(publishing.senior, publishing.site)
    publishing.configure_site(token="renewed")
    assert publishing.site.pause == "person"


def test_global_pause_blocks_all_destinations(publishing, receiver):
    actions.pause_all(publishing.senior)
    blocked = publishing.create_sent_publication(
        destinations=[publishing.site, publishing.create_destination("other")]
    )
    assert get_blocking_reason(publishing, blocked) == BlockingReason.ALL_PAUSED
    assert receiver.request_log == []
    actions.resume_all(publishing.senior)
    publishing.dispatch()
    assert len(receiver.posts) == 2


def test_open_publication_locks_address(publishing, receiver):
    publication, new_url = publishing.create_unknown_publication(), f"{receiver.url}/moved"
    with pytest.raises(ValidationError, match="address cannot change"):
        publishing.configure_site(url=new_url)
    publishing.configure_site(token="renewed")
    publishing.apply_decision("confirm_published", publication)
    publishing.configure_site(url=new_url)
    assert reload_row(publishing.site).url == new_url
