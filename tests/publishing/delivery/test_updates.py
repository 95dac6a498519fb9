"""A new revision updates the post, and never creates a second one automatically."""

import pytest
from django.core.exceptions import PermissionDenied

from ops.demo.servers import http_responses
from publishing.delivery.blocking import BlockingReason, get_blocking_reasons
from publishing.destinations.webhook import WebhookAdapter
from tests.support.publishing import get_journal_actions, get_publish_state, reload_row


def get_event_types(receiver):
    return [request.json["type"].removeprefix("article.") for request in receiver.request_log]


def test_new_revision_updates_post(publishing, receiver):
    first = publishing.create_sent_publication()
    second = publishing.approve_new_revision(first)
    publishing.dispatch()
    (post,) = receiver.posts
    assert (get_event_types(receiver), post.revision) == (["published", "updated"], 2)
    assert post.key == str(second.publish_key) != str(first.publish_key)


def test_revision_supersedes_unsent_one(publishing, receiver):
    first = publishing.create_approved_publication()
    publishing.approve_new_revision(first)
    publishing.dispatch()
    assert (get_publish_state(first), get_journal_actions(first)[-1]) == ("idle", "superseded")
    assert (get_event_types(receiver), receiver.posts[0].revision) == (["published"], 2)


@pytest.mark.parametrize(
    ("response", "expected_type"),
    [
        (http_responses.respond_ok(), "updated"),
        (http_responses.reject_request(), "published"),
        (http_responses.respond_with(429), "published"),
    ],
)
def test_revision_waits_for_request_in_flight(publishing, receiver, response, expected_type):
    first = publishing.create_approved_publication()
    job = publishing.claim_job()
    publishing.approve_new_revision(first)
    publishing.dispatch()
    assert not receiver.request_log
    receiver.responses.enqueue(response)
    publishing.queue.record([(job, publishing.send_job(job))])
    publishing.dispatch()
    assert get_event_types(receiver) == ["published", expected_type]
    assert get_publish_state(first.article) == "published"
    assert [post.revision for post in receiver.posts] == [2]


def test_revision_waits_for_unknown_one(publishing, receiver):
    first = publishing.create_unknown_publication(live=True)
    second = publishing.approve_new_revision(first)
    publishing.dispatch()
    assert (get_publish_state(second), get_publish_state(first.article)) == ("approved", "unknown")
    reasons = get_blocking_reasons(list(first.article.placements.all()))
    assert reasons == {second: BlockingReason.EARLIER_REVISION_OPEN}
    publishing.apply_decision("confirm_published", first, publishing.editor)
    publishing.dispatch()
    assert (get_event_types(receiver), len(receiver.posts)) == (["published", "updated"], 1)


def test_post_as_new_requires_retry_permission(publishing, receiver):
    second = publishing.approve_new_revision(publishing.create_sent_publication())
    receiver.posts.clear()
    publishing.dispatch()
    assert (get_publish_state(second), reload_row(second).problem) == ("rejected", "post_missing")
    publishing.approve(second.article)
    publishing.dispatch()
    with pytest.raises(PermissionDenied):
        publishing.apply_decision("post_as_new", second, publishing.editor)
    assert not receiver.posts
    publishing.apply_decision("post_as_new", second)
    publishing.dispatch()
    assert get_event_types(receiver) == ["published", "updated", "updated", "published"]
    assert [post.revision for post in receiver.posts] == [2]


def test_unknown_remote_id_requires_link(publishing, receiver, monkeypatch):
    monkeypatch.delattr(WebhookAdapter, "can_update")
    monkeypatch.setattr(WebhookAdapter, "remote_id_from", lambda adapter, url: url.rsplit("/")[-1])
    first = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("confirm_published", first)
    second = publishing.approve_new_revision(first)
    publishing.dispatch()
    assert reload_row(second).problem == "post_missing"
    assert get_event_types(receiver) == ["published"]
    publishing.apply_decision("link_post", second, publishing.editor, url=receiver.posts[0].url)
    publishing.dispatch()
    assert get_publish_state(second) == "published"
    assert get_event_types(receiver) == ["published", "updated"]


def test_mark_not_live_undoes_confirmation(publishing, receiver):
    publication = publishing.create_unknown_publication()
    publishing.apply_decision("confirm_published", publication, publishing.editor)
    with pytest.raises(PermissionDenied):
        publishing.apply_decision("mark_not_live", publication, publishing.editor)
    publishing.apply_decision("mark_not_live", publication)
    publishing.approve(publication.article)
    publishing.dispatch()
    assert (get_event_types(receiver), len(receiver.posts)) == (["published", "published"], 1)


def test_undoing_update_keeps_post(publishing, receiver):
    second = publishing.approve_new_revision(publishing.create_sent_publication())
    receiver.responses.enqueue(http_responses.reset_connection())
    publishing.dispatch()
    publishing.apply_decision("confirm_published", second)
    publishing.apply_decision("mark_not_live", second)
    publishing.approve(second.article)
    publishing.dispatch()
    assert get_event_types(receiver) == ["published", "updated", "updated"]
    assert len(receiver.posts) == 1
