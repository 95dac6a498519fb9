"""Decisions through the API."""

import pytest
from django.urls import resolve

from ops.demo.servers import http_responses
from publishing.actions.decisions import DECISIONS
from tests.support.publishing import get_publish_state


@pytest.mark.parametrize(
    ("decision", "expected_state"),
    [("confirm_published", "published"), ("retry", "approved"), ("abandon", "idle")],
)
def test_decision_requires_current_attempt(publishing, senior, decision, expected_state):
    publication = publishing.create_unknown_publication()
    path = f"publications/{publication.pk}/{decision}/"
    senior.post(path, {}, 400)
    senior.post(path, {"attempt": 2}, 409)
    assert senior.post(path, {"attempt": 1, "note": "Проверено"})["publish_state"] == expected_state
    senior.post(path, {"attempt": 1}, 409)
    assert publication.journal.get(note="Проверено").actor == publishing.senior


def test_editor_cannot_retry_or_reapprove(publishing, editor, receiver):
    publication = publishing.create_unknown_publication()
    path = f"publications/{publication.pk}/"
    assert editor.get(path)["decisions"] == ["confirm_published", "abandon", "ask_senior"]
    editor.post(f"{path}retry/", {"attempt": 1}, 403)
    editor.post(f"{path}abandon/", {"attempt": 1})
    error = editor.post(f"articles/{publication.article.pk}/approve/", {"revision": 1}, 403)
    assert "senior editor" in error["detail"]
    publishing.dispatch()
    assert len(receiver.request_log) == 1


def test_confirmation_validates_url(publishing, editor):
    publication = publishing.create_unknown_publication()
    path = f"publications/{publication.pk}/confirm_published/"
    assert "url" in editor.post(path, {"attempt": 1, "url": "javascript:x()"}, 400)["errors"]
    assert get_publish_state(publication) == "unknown"
    link = "https://example.com/park"
    assert editor.post(path, {"attempt": 1, "url": link})["url"] == link


def test_rejection_details_are_readable(publishing, editor):
    rejected = publishing.create_sent_publication(http_responses.reject_request("Нет рубрики"))
    publishing.create_unknown_publication()
    (row,) = editor.get("publications/?publish_state=rejected")["results"]
    assert (row["id"], row["reason"]) == (rejected.pk, "The service refused it. Нет рубрики")
    assert editor.list_ids(f"publications/?publish_key={rejected.publish_key}") == [rejected.pk]
    assert editor.list_ids(f"publications/?article={rejected.article.pk}") == [rejected.pk]
    (attempt,) = editor.get(f"publications/{rejected.pk}/attempts/")["results"]
    assert (attempt["result"], attempt["reply"][:8]) == ("refused", "HTTP 422")


def test_every_decision_has_route():
    names = [resolve(f"/api/v1/publications/1/{name}/").func.actions["post"] for name in DECISIONS]
    assert names == list(DECISIONS)
