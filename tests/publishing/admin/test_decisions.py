"""Decisions through the admin's card, confirmation pages and list actions."""

import pytest

from ops.demo.servers import http_responses
from outbound.outcome import Result
from publishing.destinations.base import PublishResult
from publishing.models import Article, UpdateConflict
from tests.support.admin_client import ARTICLES_URL
from tests.support.publishing import get_publish_state, reload_row


def run_list_action(client, action, *publications):
    selected = [publication.article.pk for publication in publications]
    return client.post(ARTICLES_URL, {"action": action, "index": 0, "_selected_action": selected})


def test_buttons_depend_on_role(publishing, editor, senior):
    article = publishing.create_unknown_publication().article
    decisions = {"It is published", "Send again", "Abandon", "Ask a senior editor"}

    assert decisions - editor.open_article(article).links.keys() == {"Send again"}
    assert decisions - senior.open_article(article).links.keys() == {"Ask a senior editor"}
    assert 'value="retry"' not in editor.open(ARTICLES_URL).html
    assert 'value="retry"' in senior.open(ARTICLES_URL).html


def test_retry_url_requires_permission(publishing, editor, senior):
    publication = publishing.create_unknown_publication()
    link = senior.open_article(publication.article).links["Send again"]

    assert "no longer open to you" in editor.open(link).text
    assert "do not have permission" in editor.post(link, {"confirmed": "yes"}).text
    assert get_publish_state(publication) == "unknown"


def test_confirmation_takes_url_and_note(publishing, editor):
    publication = publishing.create_unknown_publication(live=True)
    field_name = f"url_{publication.pk}"
    confirmation = editor.open_article(publication.article).click("It is published")
    assert get_publish_state(publication) == "unknown"

    confirmation = confirmation.submit(**{field_name: "site.example/1", "note": "Видел сам"})
    assert "Enter a full address" in confirmation.text
    page = confirmation.submit(**{field_name: "https://site.example/1"})

    assert page.links["Open the post ↗"] == "https://site.example/1"
    assert "Видел сам" in editor.open_article(publication.article, "history").text


@pytest.mark.parametrize("origin", ["card", "list"])
def test_stale_confirmation_page_is_refused(publishing, senior, origin):
    publication = publishing.create_unknown_publication()
    card = senior.open_article(publication.article)
    confirmation = (
        card.click("Send again")
        if origin == "card"
        else run_list_action(senior, "retry", publication)
    )
    publishing.receiver.responses.enqueue(http_responses.reset_connection())
    for _ in range(2):
        page = confirmation.submit()
        publishing.dispatch()

    assert "This publication has moved on" in page.text
    assert len(publishing.receiver.request_log) == 2


@pytest.mark.parametrize(
    ("action", "expected_state"),
    [("confirm_published", "published"), ("retry", "approved"), ("abandon", "idle")],
)
def test_list_action_applies_to_shown_rows(publishing, senior, action, expected_state):
    first = publishing.create_unknown_publication(title="Первая")
    second = publishing.create_unknown_publication(title="Вторая")
    published = publishing.create_sent_publication(title="Готовая")
    confirmation = run_list_action(senior, action, first, second, published)
    assert [title in confirmation.text for title in ("Первая", "Вторая", "Готовая")] == [1, 1, 0]
    assert get_publish_state(first) == "unknown"

    confirmation.submit(note="Проверено")
    assert [get_publish_state(publication) for publication in (first, second, published)] == [
        expected_state,
        expected_state,
        "published",
    ]
    assert first.journal.filter(note="Проверено", actor=publishing.senior).exists()


def test_ask_senior_after_abandon(publishing, editor, senior):
    article = publishing.create_unknown_publication().article
    page = editor.open_article(article).click("Abandon").submit()
    assert "approve" not in page.intents
    page.click("Ask a senior editor").submit(note="На сайте пусто")
    assert "На сайте пусто" in senior.open("/admin/").text
    assert "На сайте пусто" in senior.open_article(article).text

    senior.open_article(article).submit(intent="approve").submit()
    publishing.dispatch()
    assert len(publishing.receiver.posts) == 1


def test_rejection_shows_escaped_response(publishing, editor):
    article = publishing.create_sent_publication(
        http_responses.reject_request("<b>Слишком длинно</b>")
    ).article
    page = editor.open_article(article)

    assert 'id="card"' not in page.html
    assert "<b>" not in page.html
    assert "Слишком длинно" in page.text
    assert "The raw reply" in page.text
    assert "approve" in page.intents
    assert "Слишком длинно" not in page.click("Dismiss").submit().text


def test_editor_links_missing_post(publishing, editor):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    publishing.receiver.responses.enqueue(http_responses.reject_request(status=404))
    publishing.dispatch()

    confirmation = editor.open_article(update.article).click("Give the post's link")
    confirmation.submit(**{f"url_{update.pk}": "https://site.example/7"})
    assert reload_row(update).placement.remote_url == "https://site.example/7"


def test_senior_marks_not_live(publishing, senior):
    page = (
        senior.open_article(publishing.create_sent_publication().article)
        .click("Mark as not live")
        .submit()
    )
    assert Article.objects.get().publish_state == "idle"
    assert "approve" in page.intents


def test_senior_posts_as_new(publishing, editor, senior):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    publishing.receiver.responses.enqueue(http_responses.reject_request(status=404))
    publishing.dispatch()
    page = editor.open_article(update.article)
    assert "Post as new" not in page.links
    page.click("Ask a senior editor").submit(note="Запись удалили")

    page = senior.open_article(update.article)
    assert "Запись удалили" in page.text
    page.click("Post as new").submit()
    publishing.dispatch()
    sent = [request.json["type"] for request in publishing.receiver.request_log]
    assert sent == ["article.published", "article.updated", "article.published"]


def test_editor_overwrites_remote_edits(publishing, editor):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    edited = PublishResult(
        result=Result.REFUSED, reason="Edited.", problem=UpdateConflict.EDITED_THERE
    )
    publishing.queue.record([(publishing.claim_job(), edited)])

    editor.open_article(update.article).click("Overwrite the edits").submit()
    assert publishing.claim_job().parcel.overwrite


def test_dismiss_duplicate_clears_warning(publishing, editor):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    record_late_result()

    page = editor.open_article(publication.article)
    assert "The post may be there twice" in page.text
    page = page.click("I have checked for a duplicate").submit()
    assert "The post may be there twice" not in page.text


def test_retry_list_action_requires_permission(publishing, editor):
    publication = publishing.create_unknown_publication()
    data = {"action": "retry", "confirmed": "yes", "seen": f"{publication.pk}:1"}
    editor.post(ARTICLES_URL, data | {"_selected_action": publication.article.pk})
    assert get_publish_state(publication) == "unknown"
