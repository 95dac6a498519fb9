from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ops.demo.servers import http_responses
from publishing.models import Article
from tests.support.api_client import ApiClient
from tests.support.factories import StaffFactory
from tests.support.publishing import reload_row


def test_create_approve_and_publish(publishing, editor, receiver):
    draft = {"title": "Парк", "body": "<p>Текст</p>", "destinations": [publishing.site.pk]}
    article = editor.post("articles/", draft, 201)
    assert (article["revision"], article["publish_state"]) == (1, "idle")
    assert article["publications"] == []
    path = f"articles/{article['id']}/"
    assert editor.post(f"{path}approve/", {"revision": 1})["publish_state"] == "approved"
    publishing.dispatch()
    (publication,) = editor.get(path)["publications"]
    (post,) = receiver.posts
    expected = {
        "destination": publishing.site.pk,
        "revision": 1,
        "publish_state": "published",
        "publish_key": post.key,
        "attempt": 1,
        "reason": "",
        "url": post.url,
    }
    assert {name: publication[name] for name in expected} == expected


def test_idempotency_key_deduplicates_create(publishing, editor, senior):
    first, second = (
        editor.post("articles/", {"title": "Парк"}, 201, idempotency_key="a") for _ in range(2)
    )
    assert first == second
    assert editor.post("articles/", {"title": "Сад"}, 409, idempotency_key="a")["code"] == "stale"
    assert senior.post("articles/", {"title": "Парк"}, 201, idempotency_key="a") != first
    assert Article.objects.count() == 2


def test_idempotency_key_length_limit(editor):
    error = editor.post("articles/", {"title": "Парк"}, 400, idempotency_key="k" * 201)
    assert list(error["errors"]) == ["Idempotency-Key"]


def test_stale_revision_returns_conflict(publishing, editor):
    path = f"articles/{publishing.create_article().pk}/"
    assert editor.patch(path, {"title": "Моё", "revision": 1})["revision"] == 2
    editor.patch(path, {"title": "Чужое", "revision": 1}, 409)
    assert editor.post(f"{path}approve/", {"revision": 1}, 409) == {
        "code": "stale",
        "detail": "The article has changed: it is now at revision 2. Read it first.",
        "errors": {},
    }
    assert (editor.get(path)["title"], editor.get(path)["publications"]) == ("Моё", [])


def test_patch_ignores_read_only_fields(publishing, editor):
    path = f"articles/{publishing.create_article().pk}/"
    changes = {"title": "Сад", "status": "approved", "publish_state": "published"}
    saved = editor.patch(path, editor.get(path) | changes)
    assert [saved[name] for name in changes] == ["Сад", "draft", "idle"]


def test_review_restore_and_journal(publishing, editor, senior):
    path = f"articles/{publishing.create_article(title='А').pk}/"
    editor.patch(path, {"title": "Б"})
    assert editor.post(f"{path}submit/", {"revision": 2})["status"] == "in_review"
    assert "note" in senior.post(f"{path}return/", {"revision": 2}, 400)["errors"]
    senior.post(f"{path}return/", {"revision": 2, "note": "Было лучше"})
    editor.post(f"{path}restore/", {"number": 9, "revision": 2}, 400)
    editor.post(f"{path}restore/", {"number": 1, "revision": 2})
    revisions = editor.get(f"{path}revisions/")["results"]
    assert [(row["number"], row["title"]) for row in revisions] == [(3, "А"), (2, "Б"), (1, "А")]
    restored, returned, *_ = editor.get(f"{path}journal/")["results"]
    assert restored["text"] == "Revision 1 was restored as revision 3."
    assert (returned["who"], returned["note"]) == (publishing.senior.username, "Было лучше")


def test_schedule_and_cancel(publishing, editor):
    article = publishing.create_article()
    path = f"articles/{article.pk}/"
    saved = editor.patch(path, {"publish_at": "2099-03-01T09:00:00+10:00"})
    assert editor.patch(path, saved)["version"] == saved["version"]
    assert reload_row(article).publish_at == datetime(2099, 2, 28, 23, tzinfo=UTC)
    editor.post(f"{path}approve/", {"revision": 1})
    assert editor.post(f"{path}cancel/")["publish_state"] == "idle"
    editor.post(f"{path}cancel/", status=409)


def test_delete_requires_unapproved_article(publishing, editor):
    approved = publishing.create_approved_publication().article
    editor.delete(f"articles/{publishing.create_article().pk}/")
    editor.delete(f"articles/{approved.pk}/", 400)
    assert editor.list_ids("articles/") == [approved.pk]


def test_cursor_is_stable_after_insert(publishing, editor):
    ids = [publishing.create_article().pk for _ in range(3)]
    first = editor.get("articles/?limit=2")
    publishing.create_article()
    assert [row["id"] for row in first["results"]] + editor.list_ids(first["next"]) == ids[::-1]


def test_list_filters(publishing, editor):
    other = publishing.create_destination("other")
    rejected = publishing.create_sent_publication(
        http_responses.reject_request(), title="Новые квартиры", tags=["жильё"]
    ).article
    draft = publishing.create_article(title="Парковка", destinations=[other])
    expected = {
        "publish_state=rejected": [rejected.pk],
        "status=draft": [draft.pk],
        f"destination={other.pk}": [draft.pk],
        f"destination={10**30}": [],
        f"author={publishing.senior.pk}": [],
        "search=квартира": [rejected.pk],
        "tag=жильё": [rejected.pk],
        "changed_since=2099-01-01T00:00:00Z": [],
    }
    assert {query: editor.list_ids(f"articles/?{query}") for query in expected} == expected


@pytest.mark.parametrize("path", ["articles/", "publications/", "destinations/"])
def test_list_query_count_is_constant(publishing, senior, path):
    def count_queries():
        with CaptureQueriesContext(connection) as captured:
            senior.get(path)
        return len(captured)

    publishing.create_sent_publication()
    baseline_count = count_queries()
    for name in "abc":
        publishing.approve_new_revision(
            publishing.create_sent_publication(
                destinations=[publishing.site, publishing.create_destination(name)]
            )
        )
    assert count_queries() == baseline_count


def test_requests_require_permission(publishing, client, manager):
    path = f"articles/{publishing.create_article().pk}/"
    assert client.get(f"/api/v1/{path}").status_code == 401
    assert manager.get(path, 403)["code"] == "permission_denied"
    manager.post(f"{path}approve/", {"revision": 1}, 403)
    ApiClient(StaffFactory(is_active=False)).get(path, 401)
