"""Approval with a `publish_at` time."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone, translation

from publishing import actions
from publishing.admin.card import build_article_status
from tests.support.publishing import get_publish_state, reload_row


@pytest.fixture
def scheduled(publishing):
    return publishing.create_sent_publication(publish_at=timezone.now() + timedelta(hours=2))


def test_sends_at_scheduled_time(publishing, receiver, scheduled):
    publishing.advance_time(minutes=119)
    publishing.dispatch()
    assert (get_publish_state(scheduled), receiver.request_log) == ("approved", [])
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    assert (get_publish_state(scheduled), len(receiver.posts)) == ("published", 1)


def test_past_time_sends_immediately(publishing):
    publication = publishing.create_sent_publication(publish_at=timezone.now() - timedelta(days=1))
    assert get_publish_state(publication) == "published"


def test_edit_keeps_scheduled_revision(publishing, receiver, scheduled):
    article = actions.edit_article(publishing.editor, scheduled.article, {"title": "Не утверждено"})
    assert [
        status.publication for status in build_article_status(article, publishing.editor).outdated
    ] == [scheduled]
    publishing.advance_time(hours=2)
    publishing.dispatch()
    assert [post.revision for post in receiver.posts] == [1]


def test_approved_edit_keeps_schedule(publishing, receiver, scheduled):
    assert publishing.approve_new_revision(scheduled).due_at == scheduled.due_at
    publishing.advance_time(hours=2)
    publishing.dispatch()
    assert [request.json["data"]["revision"] for request in receiver.request_log] == [2]


def test_rescheduling_requires_approval(publishing, receiver, scheduled):
    article = actions.edit_article(publishing.editor, scheduled.article, {"publish_at": None})
    publishing.dispatch()
    assert not receiver.request_log
    publishing.approve(article)
    publishing.dispatch()
    assert [post.key for post in receiver.posts] == [str(scheduled.publish_key)]


@pytest.mark.parametrize(
    "cancel",
    [
        actions.cancel_pending_publications,
        lambda user, article: actions.edit_article(user, article, {"destinations": []}),
    ],
)
def test_cancelled_publication_is_not_sent(publishing, receiver, scheduled, cancel):
    cancel(publishing.editor, scheduled.article)
    publishing.advance_time(days=1)
    publishing.dispatch()
    article = reload_row(scheduled.article)
    assert (article.status, article.publish_state, receiver.request_log) == ("draft", "idle", [])


def test_journal_uses_active_time_zone(publishing):
    journal_entry = publishing.create_approved_publication(
        publish_at=datetime(2099, 3, 1, 6, tzinfo=UTC)
    ).journal.get()
    with timezone.override("Asia/Vladivostok"), translation.override("ru"):
        assert (
            journal_entry.text == "Редакция 1 уйдёт на площадку «site» 1 марта 2099 г. 16:00 +10."
        )
