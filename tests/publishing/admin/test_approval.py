"""Approval from the article form: its confirmation page, and destinations that it skips."""

from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from config.common.errors import ConflictError
from ops.demo.servers import http_responses
from publishing import actions
from publishing.models import Publication
from tests.support.publishing import reload_row


@pytest.fixture
def abandoned(publishing):
    """An article that is live on `site`, where its publication was abandoned as unknown."""
    publication = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("abandon", publication)
    return publication.article


def count_requests(publishing):
    publishing.dispatch()
    return len(publishing.receiver.request_log)


def test_new_post_in_doubt_requires_confirmation(publishing, abandoned, senior):
    page = senior.open_article(abandoned).submit(title="Новое", note="Проверено", intent="approve")
    assert "may already be live on: site" in page.text
    assert "Revision 2" in page.text
    assert (reload_row(abandoned).title, count_requests(publishing)) == ("Новое", 1)

    for _ in range(2):
        page.submit()
    assert count_requests(publishing) == 2
    assert abandoned.journal.filter(event="approved", note="Проверено").count() == 1
    assert senior.open(page.url).url.endswith("/change/")


@pytest.mark.parametrize("field", ["title", "publish_at", "destinations"])
def test_confirmation_is_bound_to_version(publishing, abandoned, senior, field):
    page = senior.open_article(abandoned).submit(intent="approve")
    values = {
        "title": "Другое",
        "publish_at": timezone.now() - timedelta(days=1),
        "destinations": [publishing.site, publishing.create_destination("blog")],
    }
    actions.edit_article(publishing.editor, abandoned, {field: values[field]})

    assert "Nothing was approved." in page.submit().text
    assert count_requests(publishing) == 1


def test_confirmation_is_bound_to_attempt(publishing, abandoned, senior):
    page = senior.open_article(abandoned).submit(intent="approve")
    publishing.receiver.responses.enqueue(http_responses.reset_connection())
    page.submit()
    publishing.dispatch()
    publishing.apply_decision("abandon", Publication.objects.get())

    assert "The state of a destination has changed." in page.submit().text
    assert count_requests(publishing) == 2


def test_approval_refuses_stale_version(publishing):
    article = publishing.create_article(publish_at=timezone.now() + timedelta(days=1))
    actions.edit_article(publishing.senior, article, {"publish_at": None})
    with pytest.raises(ConflictError):
        actions.approve_article(publishing.editor, article, revision=1, version=1)
    assert count_requests(publishing) == 0


def test_editor_approval_skips_destination_in_doubt(publishing, abandoned, editor):
    blog = publishing.create_destination("blog")
    actions.edit_article(publishing.editor, abandoned, {"destinations": [publishing.site, blog]})
    publishing.approve(abandoned)
    publishing.dispatch()
    with pytest.raises(PermissionDenied, match="“site”"):
        publishing.approve(abandoned)

    page = editor.open_article(abandoned).submit(title="Исправлено", intent="approve")
    publishing.dispatch()
    assert "This approval skips “site”." in page.text
    assert [
        (request.path, request.json["type"]) for request in publishing.receiver.request_log
    ] == [
        ("/site", "article.published"),
        ("/blog", "article.published"),
        ("/blog", "article.updated"),
    ]


def test_skip_message_names_earlier_approval(publishing, abandoned, editor):
    blog, tomorrow = publishing.create_destination("blog"), timezone.now() + timedelta(days=1)
    changes = {"destinations": [publishing.site, blog], "publish_at": tomorrow}
    actions.edit_article(publishing.senior, abandoned, changes)
    publishing.approve(abandoned, publishing.senior)

    page = editor.open_article(abandoned).submit(title="Исправлено", intent="approve")
    assert "The version approved earlier will still go out there" in page.text


@pytest.mark.parametrize("body", ["", "<p></p><p><br></p>", "<p>&nbsp;\u200b</p>"])
def test_empty_body_requires_confirmation(publishing, editor, body):
    article = publishing.create_article()
    page = editor.open_article(article).submit(body=body, note="Срочно", intent="approve")
    assert "its text is empty" in page.text
    assert count_requests(publishing) == 0
    assert page.click("Go back").values["note"] == "Срочно"

    page.submit()
    assert count_requests(publishing) == 1


def test_image_only_body_needs_no_confirmation(publishing, editor):
    article = publishing.create_article(body='<img src="https://site.example/a.png">')
    editor.open_article(article).submit(intent="approve")
    assert count_requests(publishing) == 1
