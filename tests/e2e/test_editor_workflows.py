"""Editors' workflows in Chromium, with the real worker and an HTTP receiver."""

import re
from datetime import UTC, datetime
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from ops.demo.servers import http_responses
from publishing.models import Article
from tests.support.publishing import PublishingHarness, reload_row

expect.set_options(timeout=30_000)


@pytest.fixture
def publishing(transactional_db, receiver, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return PublishingHarness(receiver)


@pytest.fixture
def open_home_page(new_page, log_in, live_server):
    """Return a function that opens the home page as a user. A JavaScript error fails the test."""
    errors = []

    def open_page(user, **options):
        page = new_page(base_url=live_server.url, **options)
        page.on("pageerror", lambda error: errors.append(error))
        log_in(page, user)
        page.goto("/admin/")
        return page

    yield open_page
    assert not errors


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click_link(page, name):
    page.get_by_role("link", name=name).first.click()


def build_png():
    buffer = BytesIO()
    Image.new("RGB", (480, 270), "teal").save(buffer, "PNG")
    return buffer.getvalue()


def upload_image(page, button_name, content=None):
    file = {"name": "photo.png", "mimeType": "image/png", "buffer": content or build_png()}
    with page.expect_file_chooser() as chooser:
        get_button(page, button_name).click()
    chooser.value.set_files(file)


def test_write_illustrate_and_publish(publishing, open_home_page):
    page = open_home_page(publishing.editor)
    click_link(page, "Write an article")
    page.get_by_label("Title").fill("Квартиры у парка")
    body_editor = page.locator(".ProseMirror")
    body_editor.fill("Подробности")
    body_editor.press("ControlOrMeta+a")
    get_button(page, "Make the selected words a link").click()
    page.get_by_role("dialog").get_by_label("Address").fill("site.example/park")
    get_button(page, "Apply").click()
    body_editor.locator("a").click()
    body_editor.press("End")
    upload_image(page, "Insert an image")
    expect(body_editor.locator("img[src]")).to_be_visible()
    upload_image(page, "Choose an image", b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("not a whole JPEG")
    upload_image(page, "Choose an image")
    expect(page.locator("#cover img")).to_be_visible()

    with page.expect_popup() as preview:
        get_button(page, "Preview").click()
    expect(preview.value.locator(".rendering")).to_contain_text("Квартиры у парка")
    preview.value.close()

    get_button(page, "Approve and publish now").dblclick()
    expect(page.locator("#card h2")).to_have_text("Waiting")
    expect(get_button(page, "Approve and publish now")).to_be_hidden()
    page.get_by_label("Summary").fill("Ещё не сохранено")
    publishing.dispatch()

    expect(page.locator("#card h2")).to_have_text("Done")
    expect(page.get_by_label("Summary")).to_have_value("Ещё не сохранено")
    expect(get_button(page, "Approve and publish now")).to_be_visible()
    (request,) = publishing.receiver.request_log
    payload = request.json["data"]
    assert 'href="https://site.example/park"' in payload["body"]
    assert '<img src="http://testserver/images/' in payload["body"]
    assert payload["cover_url"]
    assert Article.objects.count() == 1


def test_double_click_without_javascript(publishing, open_home_page):
    page = open_home_page(publishing.editor, java_script_enabled=False)
    click_link(page, "Write an article")
    page.get_by_label("Title").fill("Квартиры у парка")
    page.get_by_label("Text").fill("Подробности")
    get_button(page, "Approve and publish now").dblclick()
    expect(page.locator("#card h2")).to_have_text("Waiting")
    publishing.dispatch()

    assert (Article.objects.count(), len(publishing.receiver.request_log)) == (1, 1)


def test_review_and_retry_unknown(publishing, open_home_page):
    article = publishing.create_article(body="<h2>План</h2><ul><li>Школа</li></ul><hr>")
    editor, senior = open_home_page(publishing.editor), open_home_page(publishing.senior)
    click_link(editor, article.title)
    get_button(editor, "Submit for review").click()
    expect(editor.locator("#stage")).to_contain_text("In review")

    senior.reload()
    click_link(senior, article.title)
    get_button(senior, "Approve and publish now").click()
    expect(senior.locator("#card h2")).to_have_text("Waiting")
    assert reload_row(article).revision == 1
    publishing.receiver.responses.enqueue(http_responses.reset_connection())
    publishing.dispatch()

    expect(editor.locator("#card h2")).to_have_text("Needs your decision")
    expect(editor.get_by_role("link", name="Send again")).to_have_count(0)
    click_link(editor, "Ask a senior editor")
    editor.get_by_label("What did you find?").fill("На сайте пусто")
    get_button(editor, "Ask a senior editor").click()
    expect(editor.locator("#card")).to_contain_text("A senior editor has been asked.")

    senior.goto("/admin/publishing/article/")
    senior.locator(".action-select").check()
    senior.locator("select[name=action]").select_option("retry")
    senior.locator("button[name=index]").click()
    expect(senior.locator(".confirmation")).to_contain_text("readers may see the post twice")
    get_button(senior, "Send again").dblclick()
    expect(senior.locator("#result_list")).to_contain_text("site: Waiting")
    publishing.dispatch()

    expect(editor.locator("#card h2")).to_have_text("Done")
    keys = {request.headers["Idempotency-Key"] for request in publishing.receiver.request_log}
    assert len(keys) == 1
    assert (len(publishing.receiver.request_log), len(publishing.receiver.posts)) == (2, 1)


def test_schedule_on_mobile_in_russian(publishing, open_home_page):
    article, year = publishing.create_article(), datetime.now(UTC).year + 1
    viewport = {"width": 375, "height": 700}
    page = open_home_page(
        publishing.editor, locale="ru-RU", timezone_id="Asia/Vladivostok", viewport=viewport
    )
    click_link(page, article.title)
    expect(get_button(page, "Полужирный")).to_be_visible()
    page.get_by_role("radio").last.check()
    page.get_by_label("Время публикации").fill(f"{year}-03-01T10:00")
    get_button(page, "Утвердить и запланировать").click()
    expect(page.locator("#card")).to_contain_text("10:00 (Asia/Vladivostok)")

    get_button(page, "Сохранить").click()
    expect(page.locator(".messagelist")).to_contain_text("Сохранено")
    assert reload_row(article).publish_at == datetime(year, 3, 1, 0, 0, tzinfo=UTC)
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_unsaved_text_survives_logout(publishing, open_home_page, log_in):
    article = publishing.create_article()
    page = open_home_page(publishing.editor)
    click_link(page, article.title)
    article_url = page.url
    page.locator(".ProseMirror").fill("Час работы")
    page.context.clear_cookies(name="sessionid")
    get_button(page, "Save").click()
    expect(page.get_by_label("Password")).to_be_visible()

    log_in(page, publishing.editor)
    page.goto(article_url)
    get_button(page, "Bring it back").click()
    get_button(page, "Save").click()
    expect(page.locator(".messagelist")).to_contain_text("Saved.")
    expect(get_button(page, "Bold")).to_be_visible()

    expect(page.locator(".backup")).to_have_count(0)
    assert reload_row(article).body == "<p>Час работы</p>"


TRANSFER_IMAGE_SCRIPT = """(target, [eventType, bytes, texts]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "photo.png", {type: "image/png"}));
    for (const [type, text] of Object.entries(texts)) transfer.setData(type, text);
    const {right, top} = target.getBoundingClientRect();
    const options = {bubbles: true, cancelable: true, clientX: right - 5, clientY: top + 5};
    target.dispatchEvent(eventType === "paste"
        ? new ClipboardEvent(eventType, {...options, clipboardData: transfer})
        : new DragEvent(eventType, {...options, dataTransfer: transfer}));
}"""


def test_drop_and_paste_images(publishing, open_home_page):
    article = publishing.create_article(body="<p>Первый</p><p>Второй</p>")
    page = open_home_page(publishing.editor)
    click_link(page, article.title)
    body_editor = page.locator(".ProseMirror")
    first_paragraph = body_editor.get_by_text("Первый")
    images = body_editor.locator("img[src]")

    def transfer_image(event_type, **texts):
        text_by_type = {f"text/{subtype}": text for subtype, text in texts.items()}
        first_paragraph.evaluate(
            TRANSFER_IMAGE_SCRIPT, [event_type, list(build_png()), text_by_type]
        )

    uploads = []
    page.route("**/article/images/", lambda route: uploads.append(route), times=1)
    with page.expect_request("**/article/images/"):
        transfer_image("drop")
    get_button(page, "Save").click()
    expect(page.locator(".uploading")).to_be_visible()
    uploads[0].continue_()
    expect(images).to_have_count(1)
    transfer_image("paste", plain="photo.png")
    expect(images).to_have_count(2)
    transfer_image("paste", plain="Из Word", html="<p>Из Word</p>")
    expect(body_editor).to_contain_text("Из Word")
    get_button(page, "Save").click()
    expect(page.locator(".messagelist")).to_contain_text("Saved.")

    order = re.findall("Первый|Второй|Из Word|/images/", reload_row(article).body)
    assert order == ["Первый", "/images/", "/images/", "Из Word", "Второй"]
