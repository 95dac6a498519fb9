from datetime import UTC, datetime, timedelta
from io import BytesIO
from uuid import uuid4

import pytest
from django.utils import timezone
from PIL import Image

from publishing import actions
from publishing.admin import article_views
from publishing.models import Article, Publication
from tests.support.admin_client import ARTICLES_URL
from tests.support.publishing import reload_row

ADD_URL = f"{ARTICLES_URL}add/"
NEXT_YEAR = timezone.now().year + 1


def test_double_submit_publishes_once(publishing, editor):
    form = editor.open(ADD_URL)
    for _ in range(2):
        page = form.submit(title="Парк", body="<p>Текст</p>", tags="дом, сад,", intent="approve")
    publishing.dispatch()

    (request,) = publishing.receiver.request_log
    assert request.json["data"]["tags"] == ["дом", "сад"]
    assert "Waiting" in page.text
    assert page.intents == ["save"]
    assert "Done" in editor.open_article(Article.objects.get(), "card").text


def test_reused_add_form_conflicts_with_its_article(editor):
    form = editor.open(ADD_URL)
    form.submit(title="Первая")
    page = form.submit(title="Вторая").submit()
    assert (page.values["title"], Article.objects.get().title) == ("Вторая", "Первая")
    assert "This form has already created “Первая”" in page.text

    page.submit(replaces=1)
    assert Article.objects.get().title == "Вторая"


def test_reused_add_form_does_not_approve_later_revision(publishing, editor):
    form = editor.open(ADD_URL)
    form.submit(title="Парк", body="<p>Текст</p>")
    actions.edit_article(publishing.senior, Article.objects.get(), {"body": "<p>Черновик</p>"})
    page = form.submit(title="Парк", body="<p>Текст</p>", intent="approve")

    assert "This form has already created" in page.text
    assert not Publication.objects.exists()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"title": " "}, "Title: Give the article a title."),
        ({"title": "я" * 251}, "Title: Ensure this value has at most 250 characters"),
        ({"summary": "я" * 1001}, "Summary: Ensure this value has at most 1000 characters"),
        ({"body": "я" * 100_001}, "Text: The text has"),
        ({"slug": "a b"}, "Slug: Enter a valid"),
        ({"cover": uuid4()}, "Cover: The image no longer exists."),
        ({"destinations": [0]}, "Destinations: One of them is no longer in use."),
        ({"timing": ""}, "When to publish: This field is required."),
        ({"timing": "later"}, "Publish at: Enter both a date and a time."),
        ({"timing": "later", "publish_at": f"{NEXT_YEAR}-01-20"}, "Enter both a date and a time."),
        ({"timing": "later", "publish_at": "2001-01-01T10:00"}, "This time has passed."),
        ({"timing": "later", "publish_at": "9999-12-31T23:59"}, "too far ahead"),
        ({"timing": "later", "publish_at": "at 10:00"}, "Enter a valid date/time."),
        ({"time_zone": "Mars/Olympus"}, "Time zone: This time zone is not known."),
    ],
)
def test_invalid_input_is_preserved(editor, values, message):
    values = {"title": "Парк", "body": "<p>Час работы</p>"} | values
    page = editor.open(ADD_URL).submit(**values)

    assert message in page.text
    assert (page.values["body"], page.values["cover"]) == (values["body"], "")
    assert not Article.objects.exists()


def test_failed_approval_saves_content(publishing, editor):
    page = editor.open(ADD_URL).submit(
        title="Парк", body="<p>Текст</p>", destinations=[], note="Срочно", intent="approve"
    )
    assert "Choose at least one destination." in page.text
    assert page.values["note"] == "Срочно"

    page.submit(destinations=[publishing.site.pk], intent="approve")
    assert Article.objects.get().status == "approved"


def test_scripts_are_sanitized(publishing, editor):
    values = {"title": "<i>Парк</i>", "body": "<p onclick='x()'>Да</p><script>x()</script>"}
    form = editor.open(ADD_URL)
    preview = editor.post(f"{ARTICLES_URL}preview/", form.values | values)
    assert "x()" not in preview.html
    assert "<i>" not in preview.html
    assert "Sent as: a new post" in preview.text
    assert not Article.objects.exists()

    form.submit(**values)
    assert Article.objects.get().body == "<p>Да</p>"


def test_edit_conflict_requires_confirmation(publishing, editor, senior):
    article = publishing.create_article()
    stale_page = editor.open_article(article)
    senior.open_article(article).submit(body="<p>Текст коллеги</p>")

    for _ in range(2):
        stale_page = stale_page.submit(body="<p>Мой текст</p>", intent="approve")
    assert stale_page.values["body"] == "<p>Мой текст</p>"
    assert "<ins> коллеги</ins>" in stale_page.html
    assert reload_row(article).body == "<p>Текст коллеги</p>"
    assert not Publication.objects.exists()

    stale_page.submit(replaces=reload_row(article).version)
    assert reload_row(article).body == "<p>Мой текст</p>"


def test_conflict_shows_time_and_destinations(publishing, editor):
    article, blog = publishing.create_article(), publishing.create_destination("blog")
    stale_page = editor.open_article(article)
    changes = {"publish_at": datetime(NEXT_YEAR, 1, 20, 10, tzinfo=UTC), "destinations": [blog]}
    actions.edit_article(publishing.senior, article, changes)
    editor.client.cookies["time_zone"] = "UTC"
    page = stale_page.submit(intent="approve")

    assert f"{NEXT_YEAR}, 10 a.m. (UTC). In your form: As soon as it is approved." in page.text
    assert "Destinations Saved: blog. In your form: site." in page.text
    assert not Publication.objects.exists()


def test_deleted_draft_is_returned_as_new_article(publishing, editor):
    article = publishing.create_article()
    form = editor.open_article(article)
    actions.delete_article(publishing.senior, article)
    page = form.submit(body="<p>Час работы</p>", intent="approve")
    assert "This draft has been deleted." in page.text
    assert not Article.objects.exists()
    assert editor.open_article(article).status == 404

    page.submit()
    assert Article.objects.get().body == "<p>Час работы</p>"


def test_content_losses_are_shown(editor, monkeypatch):
    monkeypatch.setattr(article_views, "list_content_losses", lambda body: [f"Lost: {body}."])
    form = editor.open(ADD_URL)
    values = {"title": "Парк", "body": "<audio>"}

    assert (
        "Lost: &lt;audio&gt;." in editor.post(f"{ARTICLES_URL}preview/", form.values | values).html
    )
    assert '"warning">Lost: &lt;audio&gt;.' in form.submit(**values).html


def test_timing_now_clears_future_time(publishing, editor):
    article = publishing.create_article(publish_at=timezone.now() + timedelta(days=1))
    form = editor.open_article(article)
    assert form.values["timing"] == "later"
    form.submit(timing="now", intent="approve")
    publishing.dispatch()

    assert (reload_row(article).publish_at, len(publishing.receiver.posts)) == (None, 1)


def test_past_time_is_shown_as_now(publishing, editor):
    article = publishing.create_sent_publication(
        publish_at=timezone.now() - timedelta(days=1)
    ).article
    form = editor.open_article(article)
    form.submit()

    assert form.values["timing"] == "now"
    assert (reload_row(article).version, reload_row(article).status) == (1, "approved")
    assert "This time has passed." in form.submit(timing="later", intent="approve").text


def test_return_requires_note(publishing, editor, senior):
    article = publishing.create_article()
    editor.open_article(article).submit(intent="submit", note="Проверьте цены")
    assert "Проверьте цены" in senior.open("/admin/").text

    page = senior.open_article(article).submit(intent="return")
    assert "Tell the author what to change." in page.text
    page.submit(intent="return", note="Нет источника")

    assert reload_row(article).status == "draft"
    assert "Нет источника" in editor.open_article(article).text
    assert "Нет источника" in editor.open("/admin/").text


def test_note_survives_plain_save(editor):
    page = editor.open(ADD_URL).submit(title="Парк", note="Проверьте цены", intent="save")
    assert page.values["note"] == "Проверьте цены"
    assert page.submit(intent="submit").values["note"] == ""


def test_publish_at_uses_form_time_zone(editor):
    editor.client.cookies["time_zone"] = "Asia%2FVladivostok"
    form = editor.open(ADD_URL)
    assert "Time zone: Asia/Vladivostok" in form.text

    editor.client.cookies["time_zone"] = "Europe%2FLisbon"
    page = form.submit(title="Парк", timing="later", publish_at=f"{NEXT_YEAR}-01-20T10:00")

    assert Article.objects.get().publish_at == datetime(NEXT_YEAR, 1, 20, 0, 0, tzinfo=UTC)
    assert page.values["publish_at"] == f"{NEXT_YEAR}-01-20T00:00"


def test_unchanged_form_changes_nothing(publishing, editor):
    publish_at = (timezone.now() + timedelta(days=1)).replace(second=37)
    article = publishing.create_approved_publication(
        publish_at=publish_at, tags=["а", "б, в"], summary="Раз\nДва"
    ).article
    editor.client.cookies["time_zone"] = "America%2FSt_Johns"
    editor.open_article(article).submit(summary="Раз\r\nДва")

    article = reload_row(article)
    assert (article.publish_at, article.version, article.status) == (publish_at, 1, "approved")


def test_edit_keeps_scheduled_revision_cancellable(publishing, editor):
    article = publishing.create_approved_publication(
        publish_at=timezone.now() + timedelta(days=1)
    ).article
    page = editor.open_article(article).submit(title="Новый заголовок")
    assert "the version approved earlier will still go out" in page.text
    assert "approve" in page.intents

    page.click("Cancel").submit()
    assert reload_row(article).publish_state == "idle"


def test_compare_and_restore_revisions(publishing, editor):
    article = publishing.create_article(body="<p>Дом сдадут в марте.</p>")
    actions.edit_article(publishing.editor, article, {"body": "<p>Дом сдадут в мае.</p>"})

    page = editor.open_article(article, "revisions")
    assert "Дом сдадут в<del> марте</del><ins> мае</ins>." in page.html
    editor.open_article(article, "revisions/1").click("Restore this revision").submit()

    article = reload_row(article)
    assert (article.revision, article.body) == (3, "<p>Дом сдадут в марте.</p>")
    assert "Revision 1 was restored as revision 3." in editor.open_article(article, "history").text


def test_upload_returns_image_or_error(editor, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    image_file = BytesIO()
    Image.new("RGB", (4, 4)).save(image_file, "PNG")
    image_file.seek(0)

    image = editor.client.post(f"{ARTICLES_URL}images/", {"image": image_file}).json()
    error_body = editor.client.post(f"{ARTICLES_URL}images/", {"image": BytesIO(b"<svg/>")}).json()
    page = editor.open(ADD_URL).submit(title="Парк", cover=image["id"])

    assert f'src="{image["url"]}"' in page.html
    assert "not a whole JPEG" in error_body["error"]


def test_delete_requires_draft(publishing, editor):
    draft, sent = publishing.create_article(), publishing.create_sent_publication().article
    editor.open_article(draft).click("Delete the draft").submit()
    editor.open_article(sent, "delete").submit()

    assert "Delete the draft" not in editor.open_article(sent).links
    assert list(Article.objects.all()) == [sent]


@pytest.mark.parametrize("view", ["change", "card", "preview", "history", "revisions", "delete"])
def test_views_require_permission(publishing, manager, view):
    assert manager.open_article(publishing.create_article(), view).status == 403
