"""Who may send again after an unknown result, and what a rejection of that send means."""

import pytest
from django.core.exceptions import PermissionDenied

from config.common.errors import ConflictError
from ops.demo.servers import http_responses
from publishing import actions
from tests.support.publishing import (
    get_attempt_results,
    get_journal_actions,
    get_publish_state,
    reload_row,
)


def test_retry_requires_permission(publishing, receiver):
    publication = publishing.create_unknown_publication()
    with pytest.raises(PermissionDenied):
        publishing.apply_decision("retry", publication, publishing.editor)
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("unknown", 1)


@pytest.mark.parametrize("decision", ["confirm_published", "abandon"])
def test_decision_requires_own_permission(publishing, decision):
    publication = publishing.create_unknown_publication()
    publishing.editor.groups.get().permissions.filter(codename__startswith=decision).delete()
    with pytest.raises(PermissionDenied):
        publishing.apply_decision(decision, publication, reload_row(publishing.editor))


@pytest.mark.parametrize("changes", [{}, {"title": "Другой заголовок"}])
def test_approve_after_abandon_requires_retry_permission(publishing, receiver, changes):
    publication = publishing.create_unknown_publication()
    publishing.apply_decision("abandon", publication, publishing.editor)
    article = actions.edit_article(publishing.editor, publication.article, changes)
    with pytest.raises(PermissionDenied):
        publishing.approve(article)
    publishing.dispatch()
    assert len(receiver.request_log) == 1
    publishing.approve(article, publishing.senior)
    publishing.dispatch()
    assert (get_publish_state(article), len(receiver.request_log)) == ("published", 2)


def test_abandon_withdraws_newer_revision(publishing, receiver):
    first = publishing.create_unknown_publication()
    second = publishing.approve_new_revision(first)
    publishing.apply_decision("abandon", first, publishing.editor)
    publishing.dispatch()
    assert get_publish_state(second) == "idle"
    assert get_journal_actions(second)[-1] == "held_back"
    assert len(receiver.request_log) == 1


def test_cancelled_retry_keeps_in_doubt(publishing):
    publication = publishing.create_unknown_publication()
    publishing.apply_decision("retry", publication)
    publishing.apply_decision("cancel", publication, publishing.editor)
    with pytest.raises(PermissionDenied):
        publishing.approve(publication.article)


def test_reselecting_destination_keeps_in_doubt(publishing):
    publication = publishing.create_unknown_publication()
    publishing.apply_decision("abandon", publication, publishing.editor)
    for destinations in ([], [publishing.site]):
        actions.edit_article(publishing.editor, publication.article, {"destinations": destinations})
    with pytest.raises(PermissionDenied):
        publishing.approve(publication.article)


def test_stale_retry_is_refused(publishing, receiver):
    publication = publishing.create_unknown_publication()
    receiver.responses.enqueue(http_responses.reset_connection())
    actions.apply_decision(publishing.senior, "retry", publication, attempt=1)
    publishing.dispatch()
    with pytest.raises(ConflictError):
        actions.apply_decision(publishing.senior, "retry", publication, attempt=1)
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("unknown", 2)
    assert get_journal_actions(publication.article)[-1] == "stale_stopped"


def test_rejected_retry_requires_senior_approval(publishing, receiver):
    publication = publishing.create_unknown_publication()
    receiver.responses.enqueue(http_responses.reject_request())
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    assert get_publish_state(publication) == "rejected"
    with pytest.raises(PermissionDenied):
        publishing.approve(publication.article)
    publishing.approve(publication.article, publishing.senior)
    publishing.dispatch()
    assert get_attempt_results(publication) == ["unknown", "refused", "accepted"]


def test_rejected_resend_stays_unknown(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600)
    publication = publishing.create_unknown_publication()
    receiver.responses.enqueue(http_responses.reject_request())
    for _ in range(2):
        publishing.advance_time(minutes=1)
        publishing.dispatch()
    assert get_publish_state(publication) == "unknown"
    assert get_attempt_results(publication) == ["unknown", "refused"]
