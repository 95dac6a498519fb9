import pytest

from publishing.models import Article
from tests.limits.resource_limits import limit_resources

ARTICLES = "/api/v1/articles/"
FIELDS = {
    "title": ("title", lambda size: "я" * size, 250),
    "summary": ("summary", lambda size: "я" * size, 1000),
    "text": ("body", lambda size: ("<p>я</p>" * 12_000).ljust(size, "я"), 100_000),
    "nesting": ("body", lambda size: "<div>" * size + "я", 50),
    "tags": ("tags", lambda size: list(map(str, range(size))), 30),
    "tag": ("tags", lambda size: ["я" * size], 50),
}


@pytest.mark.parametrize(("field", "build_value", "limit"), FIELDS.values(), ids=FIELDS)
@limit_resources()
def test_field_length_limits(api, field, build_value, limit):
    response = api.post(ARTICLES, {"title": "Парк", field: build_value(limit + 1)})
    assert str(limit) in str(response.json()["errors"][field])

    assert api.post(ARTICLES, {"title": "Парк", field: build_value(limit)}).status_code == 201
    assert Article.objects.count() == 1


@pytest.mark.parametrize(
    "build_fields",
    [
        lambda: {"body": "<div>" * 400_000},
        lambda: {"body": "<li><dd>" * 12_000},
        lambda: {"body": "".join(f"<p><b id={n}></p></b>" for n in range(4000))},
        lambda: {"body": "<img " * 19_000},
        lambda: {"body": f"<p><b title={'a' * 50_000}>" + "<p>a" * 12_000},
        lambda: {"body": "<p>" + "".join(f"<b a{n}>" for n in range(49)) + "<p>a" * 24_000},
        lambda: {"body": "<span><li></span><ul></ul>" * 3000},
        lambda: {"body": "<b>" * 48 + "<nav>a</nav>" * 8000},
        lambda: {"body": f"<a title={'a' * 50_000}>" + "<span style=display:block>a</span>" * 1400},
        lambda: {"body": "<img>" * 20_000},
        lambda: {"tags": [None] * 400_000},
        lambda: {"destinations": [None] * 400_000},
        lambda: dict.fromkeys(map(str, range(100_000)), 0),
    ],
    ids=[
        *("deep", "lists", "crossed", "unclosed", "copied attribute", "copied tags"),
        *("ignored end tags", "split tags", "split attribute", "losses"),
        *("tags", "destinations", "fields"),
    ],
)
@limit_resources()
def test_pathological_article_stays_within_limits(api, build_fields):
    response = api.post(ARTICLES, {"title": "Парк"} | build_fields())

    assert response.status_code in (201, 400)
    assert len(response.content) < 200_000


@pytest.mark.parametrize(
    ("paragraph_count", "expected_status"), [(4000, 200), (4500, 400)], ids=["limit", "excess"]
)
@limit_resources()
def test_paste_length_limit(admin_client, paragraph_count, expected_status):
    html = f'<p><span style="{"color:red;" * 46}">Text</span></p>'.ljust(500) * paragraph_count
    response = admin_client.post("/admin/publishing/article/paste/", {"html": html})

    assert response.status_code == expected_status


@limit_resources()
def test_note_and_idempotency_key_limits(api):
    def pause_sending(size):
        return api.post("/api/v1/sending/pause/", {"note": "я" * size}).status_code

    def create_article(size):
        headers = {"Idempotency-Key": "k" * size}
        return api.post(ARTICLES, {"title": "Парк"}, headers=headers).status_code

    assert (pause_sending(2001), pause_sending(2000), create_article(201), create_article(200)) == (
        400,
        200,
        400,
        201,
    )
