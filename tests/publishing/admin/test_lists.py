from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ops.demo.servers import http_responses
from publishing import actions
from tests.support.admin_client import ARTICLES_URL


def create_articles_in_each_state(publishing):
    publishing.create_unknown_publication()
    publishing.create_sent_publication(http_responses.reject_request())
    publishing.create_sent_publication()
    publishing.create_approved_publication(publish_at=timezone.now() + timedelta(days=1))
    actions.submit_for_review(publishing.editor, publishing.create_article(), revision=1)
    publishing.create_article()


@pytest.mark.parametrize("url", ["/admin/", ARTICLES_URL, f"{ARTICLES_URL}?q=парк"])
def test_query_count_is_constant(publishing, editor, url):
    def add_articles_and_count_queries():
        create_articles_in_each_state(publishing)
        with CaptureQueriesContext(connection) as captured:
            assert editor.client.get(url).status_code == 200
        return len(captured)

    assert add_articles_and_count_queries() == add_articles_and_count_queries()


def test_home_page_orders_oldest_first(publishing, editor, manager):
    publishing.create_unknown_publication(title="Старая")
    publishing.create_unknown_publication(title="Свежая")
    text = editor.open("/admin/").text

    assert text.index("Waiting for a decision") < text.index("Старая") < text.index("Свежая")
    assert "Старая" not in manager.open("/admin/").text


@pytest.mark.parametrize(
    "query",
    [
        "КВАРТИРУ",
        "квартиры набереж",
        "ипотека",
        "45 м²/эт",
        "квартира & !(",
    ],
)
def test_search_stems_russian_words(publishing, editor, query):
    publishing.create_article(
        title="Новые квартиры", body="<p>На набережной</p>", tags=["Ипотека", "45 м²/эт"]
    )
    publishing.create_article(title="Отчёт за год")
    text = editor.open(ARTICLES_URL, q=query).text

    assert "Новые квартиры" in text
    assert "Отчёт за год" not in text


def test_list_filters_by_destination(publishing, editor):
    blog = publishing.create_destination("blog")
    publishing.receiver.responses.set_default(
        http_responses.reject_request(), when=lambda request: request.path == "/blog"
    )
    publishing.create_sent_publication(title="На обе", destinations=[publishing.site, blog])
    publishing.create_sent_publication(title="На одну")

    for filters in ({"destination": blog.pk}, {"publish_state__exact": "rejected"}):
        text = editor.open(ARTICLES_URL, **filters).text
        assert "blog: Refused site: Published" in text
        assert "На одну" not in text


def test_search_normalizes_yo(publishing, editor):
    publishing.create_article(title="Отчёт о надежности")
    assert "Отчёт о надежности" in editor.open(ARTICLES_URL, q="отчет надёжность").text
