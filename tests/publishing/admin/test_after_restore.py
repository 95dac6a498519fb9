"""The admin after a database restore has put unpublished articles in doubt."""

from datetime import timedelta

import pytest
from django.utils import timezone

from ops.demo.servers import http_responses
from publishing import actions
from publishing.delivery.recovery import (
    mark_open_publications_unknown,
    mark_unpublished_articles_in_doubt,
)
from publishing.models import Article
from tests.support.admin_client import ARTICLES_URL
from tests.support.publishing import get_publish_state, reload_row

WARNING = "It may already be live on “site”."


@pytest.fixture
def draft(publishing):
    article = publishing.create_article()
    mark_unpublished_articles_in_doubt()
    return article


def test_restore_warning_depends_on_role(publishing, draft, editor, senior):
    assert "site: May be live" in editor.open(ARTICLES_URL).text
    page = editor.open_article(draft)
    assert WARNING in page.text
    assert "approve" not in page.intents
    assert "data-can-approve" not in page.html
    page.submit(intent="submit", note="На сайте пусто")
    assert "На сайте пусто" in senior.open("/admin/").text

    page = senior.open_article(draft)
    assert "approving would make a second one" in page.text
    assert WARNING not in page.submit(intent="approve").submit().text
    publishing.dispatch()
    assert len(publishing.receiver.posts) == 1


@pytest.mark.parametrize("is_rejected", [False, True])
def test_adopted_post_is_updated(publishing, editor, is_rejected):
    article = (
        publishing.create_sent_publication(http_responses.reject_request()).article
        if is_rejected
        else publishing.create_article()
    )
    mark_unpublished_articles_in_doubt()
    confirmation = editor.open_article(article).click("It is published")
    page = confirmation.submit(url="https://site.example/1")
    assert page.links["Open the post ↗"] == "https://site.example/1"
    assert get_publish_state(article) == "published"
    assert "no longer open" in confirmation.submit(url="https://site.example/2").text

    page.submit(title="Новое название", intent="approve")
    publishing.dispatch()
    sent = [request.json["type"] for request in publishing.receiver.request_log]
    assert sent[is_rejected:] == ["article.updated"]


def test_stale_adoption_is_refused(publishing, draft, editor):
    confirmation = editor.open_article(draft).click("It is published")
    actions.edit_article(publishing.senior, draft, {"title": "Другое"})
    assert "The article has changed" in confirmation.submit().text
    assert get_publish_state(draft) == "idle"


def test_rejected_article_allows_ask_senior(publishing, editor, senior):
    article = publishing.create_sent_publication(http_responses.reject_request()).article
    mark_unpublished_articles_in_doubt()
    page = editor.open_article(article)
    assert "approve again" not in page.text
    page.click("Ask a senior editor").submit(note="Цену добавили")
    assert "Цену добавили" in senior.open("/admin/").text
    assert "Цену добавили" in senior.open_article(article).text


def test_draft_can_be_deleted(draft, editor):
    editor.open_article(draft).click("Delete the draft").submit()
    assert not Article.objects.exists()


def test_scheduled_publication_shows_restore_message(publishing, editor):
    publication = publishing.create_approved_publication(
        publish_at=timezone.now() + timedelta(days=1)
    )
    mark_open_publications_unknown()
    mark_unpublished_articles_in_doubt()
    text = editor.open_article(reload_row(publication).article).text
    assert "gave no clear answer" not in text
    assert WARNING not in text
    assert "it will keep to that time" in text
