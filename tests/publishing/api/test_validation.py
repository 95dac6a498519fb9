from base64 import b64encode

import pytest

from publishing.content.html import MAX_BODY_LENGTH
from publishing.models import Article


@pytest.mark.parametrize(
    ("field", "value", "expected_message"),
    [
        ("title", "", "blank"),
        ("title", " \n\u00a0", "blank"),
        ("title", "\u200b\ufeff", "blank"),
        ("title", None, "null"),
        ("title", ["Парк"], "string"),
        ("title", "я" * 251, "250"),
        ("title", "a\x00b", "Null"),
        ("title", "a\ud800", "Surrogate"),
        ("body", "я" * (MAX_BODY_LENGTH + 1), str(MAX_BODY_LENGTH)),
        ("body", "<div>" * 51, "nested"),
        ("body", '<img src="data:image/png;base64,AAAA">', "Upload"),
        ("body", '<img src="file:///C:/plan.png">', "plan.png"),
        ("body", '<a href="/offer">Акция</a>', "/offer"),
        ("slug", "a b", "slug"),
        ("tags", "жильё", "list"),
        ("tags", ["я" * 51], "50"),
        ("tags", [str(number) for number in range(31)], "30"),
        ("cover", "nonsense", "UUID"),
        ("cover", "00000000-0000-0000-0000-000000000000", "does not exist"),
        ("destinations", [10**9], "no destination"),
        ("destinations", [10**30], "less than"),
        ("destinations", ["site"], "integer"),
        ("publish_at", "tomorrow", "format"),
        ("publish_at", "2099-03-01T09:00", "offset"),
        ("publish_at", "9999-12-31T23:59:59-12:00", "range"),
        ("publish_at", "0001-01-01T03:00:00+05:00", "range"),
        ("destination", 1, "no such field"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_invalid_field_saves_nothing(publishing, editor, field, value, expected_message):
    article = publishing.create_article()
    for error in (
        editor.post("articles/", {"title": "Парк", field: value}, 400),
        editor.patch(f"articles/{article.pk}/", {field: value}, 400),
    ):
        ((name, messages),) = error["errors"].items()
        assert (error["code"], name.removesuffix(".0")) == ("invalid", field)
        assert expected_message in str(messages)
    assert list(Article.objects.values_list("version", flat=True)) == [1]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("{", 400, "parse_error"),
        ("[" * 100_000, 400, "parse_error"),
        ("[]", 400, "invalid"),
        ("null", 400, "invalid"),
        ('{"\\ud800": 1}', 400, "invalid"),
        (f'"{"a" * 20_000_000}"', 413, "too_large"),
    ],
    ids=["truncated", "deeply nested", "list", "null", "surrogate key", "oversized"],
)
def test_malformed_body_error_code(editor, body, status, code):
    assert editor.post("articles/", body, status)["code"] == code


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("status=nonsense", 400),
        ("destination=1.5", 400),
        ("search=%00", 400),
        ("search=%27%26!:*", 200),
        (f"tag={'a' * 60}", 200),
        ("changed_since=yesterday", 400),
        ("changed_since=2027-01-01T00:00:00-19:00", 200),
        ("changed_since=0001-01-01T00:00:00%2B19:00", 400),
        ("limit=many", 400),
        ("limit=0", 400),
        ("cursor=nonsense", 404),
        (f"cursor={b64encode(b'p=abc').decode()}", 404),
    ],
)
def test_invalid_query_status(editor, query, status):
    assert editor.get(f"articles/?{query}", status)


def test_scripts_are_sanitized(publishing, editor, receiver):
    body = '<p onclick="x()">Да<script>x()</script> <a href="javascript:x()">нет</a></p>'
    draft = {"title": "<b>Парк</b>", "body": body, "destinations": [publishing.site.pk]}
    article = editor.post("articles/", draft, 201)
    editor.post(f"articles/{article['id']}/approve/", {"revision": 1})
    publishing.dispatch()
    (post,) = receiver.posts
    assert (post.title, post.data["body"]) == ("<b>Парк</b>", "<p>Да <a>нет</a></p>")


def test_converted_body_is_published(publishing, editor, receiver):
    body = '<p dir="rtl"><del>5</del><a href="#_ftn1">[1]</a></p><iframe src="//a.ru/"></iframe>'
    draft = {"title": "Парк", "body": body, "destinations": [publishing.site.pk]}
    article = editor.post("articles/", draft, 201)
    editor.post(f"articles/{article['id']}/approve/", {"revision": 1})
    publishing.dispatch()
    (post,) = receiver.posts
    assert post.data["body"] == (
        '<p dir="rtl"><s>5</s>[1]</p><p><a href="https://a.ru/">https://a.ru/</a></p>'
    )


def test_unchanged_old_body_is_accepted(publishing, editor):
    path, body = f"articles/{publishing.create_article().pk}/", '<a href="/offer">Акция</a>'
    Article.objects.update(body=body)
    article = editor.patch(path, editor.get(path) | {"title": "Иначе"})
    assert (article["title"], article["body"]) == ("Иначе", body)


def test_approval_requires_destination(publishing, editor):
    path = f"articles/{publishing.create_article(destinations=[]).pk}/"
    error = editor.post(f"{path}approve/", {"revision": 1}, 400)
    assert error["errors"] == {"destinations": ["Choose at least one destination."]}
    assert "revision" in editor.post(f"{path}approve/", {}, 400)["errors"]
    assert editor.get(path)["status"] == "draft"


def test_errors_follow_accept_language(publishing, editor):
    path = f"articles/{publishing.create_article(destinations=[]).pk}/approve/"
    error = editor.post(path, {"revision": 1}, 400, accept_language="ru")
    assert error["errors"] == {"destinations": ["Выберите хотя бы одну площадку."]}


@pytest.mark.parametrize("pk", ["0", "x", "%00", "9" * 30])
def test_invalid_id_returns_404(editor, pk):
    assert editor.post(f"articles/{pk}/approve/", {"revision": 1}, 404)["code"] == "not_found"
