"""The summary, the rows and the decisions of an article's status card."""

from ops.demo.servers import http_responses
from outbound.models import Heartbeat
from outbound.telemetry.heartbeat import update_heartbeat
from publishing.admin.card import StatusSummary, build_article_status
from publishing.delivery.blocking import BlockingReason
from tests.support.publishing import reload_row


def build_card(publication, user):
    return build_article_status(reload_row(publication.article), user)


def get_decision_names(status):
    return tuple(decision.name for decision in status.decisions)


def test_draft_and_rejection_have_no_summary(publishing):
    draft = build_article_status(publishing.create_article(), publishing.editor)
    publication = publishing.create_sent_publication(http_responses.reject_request())
    rejected = build_card(publication, publishing.editor)
    assert (draft.summary, draft.can_approve, draft.rejections) == (None, True, [])
    assert (rejected.summary, rejected.can_approve, len(rejected.rejections)) == (None, True, 1)


def test_waiting_shows_blocking_reason(publishing):
    publication = publishing.create_approved_publication()
    waiting = build_card(publication, publishing.senior)
    assert (waiting.summary, waiting.can_approve) == (StatusSummary.WAITING, False)
    assert get_decision_names(waiting.statuses[0]) == ("cancel",)
    assert waiting.statuses[0].blocking_reason == BlockingReason.NO_DISPATCHER
    update_heartbeat(Heartbeat.Process.DISPATCHER)
    assert (
        build_card(publication, publishing.senior).statuses[0].blocking_reason
        == BlockingReason.QUEUED
    )


def test_done_links_to_post(publishing, receiver):
    done = build_card(publishing.create_sent_publication(), publishing.editor)
    assert (done.summary, done.can_approve) == (StatusSummary.DONE, False)
    assert done.statuses[0].publication.placement.check_url == receiver.posts[0].url
    assert done.statuses[0].decisions == ()


def test_decisions_depend_on_role(publishing):
    publication = publishing.create_unknown_publication()
    names = [
        get_decision_names(build_card(publication, user).statuses[0])
        for user in (publishing.editor, publishing.senior)
    ]
    assert names == [
        ("confirm_published", "abandon", "ask_senior"),
        ("confirm_published", "retry", "abandon"),
    ]


def test_approve_after_abandon_is_senior_only(publishing):
    publication = publishing.create_unknown_publication()
    publishing.apply_decision("abandon", publication)
    editor_card, senior_card = (
        build_card(publication, publishing.editor),
        build_card(publication, publishing.senior),
    )
    assert not editor_card.can_approve
    assert get_decision_names(editor_card.statuses[0]) == ("confirm_published", "ask_senior")
    assert senior_card.can_approve


def test_duplicate_button_only_on_live_row(publishing):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    record_late_result()
    publishing.approve_new_revision(publication)
    card = build_card(publication, publishing.editor)
    assert list(map(get_decision_names, card.statuses)) == [("dismiss_duplicate",), ("cancel",)]
