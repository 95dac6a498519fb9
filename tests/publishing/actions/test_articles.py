"""Idempotent creation, optimistic locking and revisions."""

import pytest

from config.common.errors import ConflictError
from publishing import actions
from publishing.models import Article
from tests.support.publishing import get_publish_state, reload_row


def test_create_with_key_is_idempotent(publishing):
    first, second = (
        actions.create_article(publishing.editor, {"title": "Парк"}, key="k") for _ in range(2)
    )
    assert first == second == Article.objects.get()
    assert first.revisions.count() == 1


@pytest.mark.parametrize("concurrent_changes", [{"body": "<p>Их текст</p>"}, {"destinations": []}])
def test_stale_edit_is_refused(publishing, concurrent_changes):
    article = publishing.create_article()
    actions.edit_article(publishing.senior, article, concurrent_changes)
    with pytest.raises(ConflictError):
        actions.edit_article(publishing.editor, article, {"body": "<p>Мой</p>"}, version=1)
    assert "Мой" not in reload_row(article).body


def test_edit_keeps_publish_state(publishing, receiver):
    stale_article = publishing.create_article()
    publishing.approve(reload_row(stale_article))
    publishing.dispatch()
    saved = actions.edit_article(publishing.editor, stale_article, {"title": "Сад"}, version=1)
    publishing.dispatch()
    assert (saved.status, get_publish_state(saved)) == ("draft", "published")
    assert [post.title for post in receiver.posts] == ["Квартиры у парка"]


def test_line_endings_create_no_revision(publishing):
    article = publishing.create_approved_publication(
        summary="а\nб", body="<p>а</p>\n<p>б</p>"
    ).article
    same_text = {"summary": "а\r\nб", "body": "<p>а</p>\r\n<p>б</p>\r\n"}
    saved = actions.edit_article(publishing.editor, article, same_text)
    assert (saved.revision, saved.status) == (1, "approved")


def test_reverted_text_creates_revision(publishing, receiver):
    article = publishing.create_sent_publication(title="А").article
    for title in "БА":
        publishing.approve(actions.edit_article(publishing.editor, article, {"title": title}))
        publishing.dispatch()
    sent = [request.json["data"] for request in receiver.request_log]
    assert [(data["revision"], data["title"]) for data in sent] == [(1, "А"), (2, "Б"), (3, "А")]


def test_editing_deleted_article_conflicts(publishing):
    article = publishing.create_article()
    actions.delete_article(publishing.senior, article)
    with pytest.raises(ConflictError, match="deleted"):
        actions.edit_article(publishing.editor, article, {"title": "Сад"})
