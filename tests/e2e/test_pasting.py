"""Pasting into the rich-text editor, and editing HTML from the API, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from publishing.models import Article, Image
from tests.support.publishing import PublishingHarness, reload_row

expect.set_options(timeout=30_000)

CASES_DIRECTORY = Path(__file__).parents[1] / "cases" / "html"
VIDEO_URL = "https://www.youtube.com/watch?v=AAAAAAAAAAA"
IMAGE = '<img src="https://example.com/a.png">'
EXPECTED_BODIES = {
    "api-strikethrough": "<p>Цена: <s>5 200 000</s> 4 900 000 ₽</p>",
    "paste-embed": (
        f'<p>Видео со стройки:</p><p><a href="{VIDEO_URL}">{VIDEO_URL}</a></p><p>Сдача в мае.</p>'
    ),
    "paste-linked-image": (
        '<p>Нажмите на баннер:</p><a href="https://example.com/offer">'
        '<img src="https://example.com/banner.jpg" alt="Акция"></a>'
    ),
    "paste-nested-list": (
        "<ol><li><p>Заявка</p><ol><li><p>Анкета</p></li></ol></li><li><p>Договор</p></li></ol>"
    ),
    "paste-rtl": '<p dir="rtl">דירה חדשה ליד הפארק!</p>',
    "paste-slack-paragraphs": "<p>Показ в субботу</p><p>Сбор у офиса</p>",
    "paste-toggle": "<p>Есть ли парковка</p><p>Да, подземная</p>",
    "paste-word-footnote": "<p>Ставка от 6%[1]</p><p>[1] Для семей с детьми.</p>",
    "paste-word-list": (
        "<p>Во дворе:</p><ul><li><p>Парковка</p><ul><li><p>Гостевая</p></li></ul></li>"
        "<li><p>Детский сад</p></li></ul>"
    ),
    "paste-word-online": (
        "<h2>Отделка</h2><ul><li><p>Кухня</p><ul><li><p>Плитка</p></li></ul></li>"
        "<li><p>Спальня</p></li></ul>"
    ),
    "telegram-table": (
        "<table><tbody><tr><td><p>Комнат</p></td><td><p>Цена</p></td></tr>"
        "<tr><td><p>1</p></td><td><p>5 млн</p></td></tr>"
        "<tr><td><p>2</p></td><td><p>8 млн</p></td></tr></tbody></table>"
    ),
}
# A `copy` listener writes the HTML verbatim, whereas navigator.clipboard would sanitize it.
SET_CLIPBOARD_SCRIPT = """([html, text]) => addEventListener("copy", (event) => {
    event.clipboardData.setData("text/html", html);
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
}, {once: true, capture: true})"""
DROP_SCRIPT = """(target, dataTransfer) => {
    const {right, top} = target.getBoundingClientRect();
    const options = {bubbles: true, cancelable: true, clientX: right - 5, clientY: top + 5};
    target.dispatchEvent(new DragEvent("drop", {...options, dataTransfer}));
}"""


@pytest.fixture
def publishing(transactional_db, receiver, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return PublishingHarness(receiver)


@pytest.fixture
def editor(publishing, new_page, log_in, live_server):
    """Return an ArticleEditor. A JavaScript error fails the test."""
    page, errors = new_page(base_url=live_server.url), []
    page.on("pageerror", lambda error: errors.append(error))
    page.route("https://**", lambda route: route.abort())
    log_in(page, publishing.editor)
    yield ArticleEditor(page, publishing)
    assert not errors


class ArticleEditor:
    """Drives the article form."""

    def __init__(self, page, publishing):
        self.page, self.publishing = page, publishing
        self.body = page.locator(".ProseMirror")

    def open_article(self, body=""):
        """Open an article whose stored body is exactly `body`."""
        self.article = self.publishing.create_article()
        Article.objects.filter(pk=self.article.pk).update(body=body)
        self.page.goto(f"/admin/publishing/article/{self.article.pk}/change/")
        self.body.focus()

    def start_paste(self, html, text="text"):
        self.page.evaluate(SET_CLIPBOARD_SCRIPT, [html, text])
        self.page.keyboard.press("ControlOrMeta+c")
        self.page.keyboard.press("ControlOrMeta+v")

    def paste_html(self, html, text="text"):
        self.start_paste(html, text)
        expect(self.page.locator(".uploading")).to_have_count(0)

    def save_body(self):
        """Save the form, and return the stored body without default cell spans."""
        self.page.get_by_role("button", name="Save", exact=True).click()
        expect(self.page.locator(".messagelist")).to_contain_text("Saved.")
        return re.sub(' (col|row)span="1"', "", reload_row(self.article).body)

    def edit_and_save(self):
        """Make the editor serialize its document, by typing a character and undoing it."""
        self.page.keyboard.type("x")
        self.page.keyboard.press("ControlOrMeta+z")
        return self.save_body()


def read_case(name):
    return (CASES_DIRECTORY / f"{name}.html").read_text()


@pytest.mark.parametrize("name", EXPECTED_BODIES)
def test_case_survives_paste_and_edit(editor, name):
    editor.open_article()
    editor.paste_html(read_case(name))
    expect(editor.page.get_by_role("alert")).to_have_count(0)
    assert editor.save_body() == EXPECTED_BODIES[name]

    editor.open_article(editor.publishing.create_article(body=read_case(name)).body)
    assert editor.edit_and_save() == EXPECTED_BODIES[name]


def test_local_image_is_named(editor):
    editor.open_article()
    editor.paste_html(read_case("paste-word-image"))
    expect(editor.page.get_by_role("alert")).to_have_text(
        "The image “clip_image002.png” cannot be kept. Upload it as a file. "
        "It comes after “План этажа:”."
    )
    assert editor.save_body() == "<p>План этажа:</p><p></p><p>Окна во двор.</p>"


def test_inline_image_is_uploaded(editor):
    editor.open_article()
    editor.paste_html(read_case("paste-inline-image"))
    body = editor.save_body()
    image = f'<img src="{Image.objects.get().get_absolute_url()}" width="12" height="8">'
    assert body == f"<p>Вид из окна:</p>{image}<p>Седьмой этаж.</p>"


def test_invalid_inline_image_is_named(editor):
    editor.open_article()
    editor.paste_html('<p>а</p><img alt="План" src="data:image/png;base64,AAAA">')
    expect(editor.page.locator(".tone-warning[role=alert]")).to_contain_text("“План”")
    assert editor.save_body() == "<p>а</p>"


def test_inline_paste_stays_in_paragraph(editor):
    editor.open_article()
    editor.page.keyboard.type("Итого:")
    style_sheet = "<style>.old {text-decoration: line-through}</style>"
    html = f"{style_sheet} <i class=old>2</i><span>&nbsp;</span>* 3 * 4 "
    editor.paste_html(html, text=" 2 * 3 * 4 ")
    editor.page.keyboard.type("шт.")
    assert editor.save_body() == "<p>Итого: <em><s>2</s></em> * 3 * 4 шт.</p>"


def test_dropped_html_is_converted(editor):
    editor.open_article("<p>а</p>")
    transfer = editor.page.evaluate_handle("new DataTransfer()")
    transfer.evaluate("(data, html) => data.setData('text/html', html)", read_case("paste-embed"))
    editor.body.locator("p").evaluate(DROP_SCRIPT, transfer)
    expect(editor.body.get_by_role("link")).to_have_attribute("href", VIDEO_URL)


def test_typing_during_paste_keeps_order(editor):
    editor.open_article()
    routes = []
    editor.page.route("**/paste/", lambda route: routes.append(route))
    editor.page.keyboard.type("1")
    with editor.page.expect_request("**/paste/"):
        editor.start_paste("<span>2</span>")
    editor.page.keyboard.type("3")
    expect(editor.body).to_have_text("13")
    routes[0].continue_()
    expect(editor.body).to_have_text("123")
    editor.page.keyboard.type("4")
    assert editor.save_body() == "<p>1234</p>"


def test_failed_conversion_pastes_plain_text(editor):
    editor.open_article()
    editor.paste_html("<div>" * 60 + "<b>Текст", text="Текст")
    expect(editor.page.get_by_role("alert")).to_contain_text(re.compile("plain text.*nested"))
    editor.page.route("**/paste/", lambda route: route.abort())
    editor.paste_html("<b>!</b>", text="!")
    assert editor.save_body() == "<p>Текст!</p>"


def test_own_content_needs_no_request(editor):
    editor.open_article("<p><strong>а</strong></p>")
    editor.page.route("**/paste/", lambda route: route.abort())
    editor.page.keyboard.press("ControlOrMeta+a")
    editor.page.keyboard.press("ControlOrMeta+x")
    expect(editor.body).to_have_text("")
    editor.page.keyboard.press("ControlOrMeta+v")
    assert editor.save_body() == "<p><strong>а</strong></p>"


def test_stored_markup_survives_edit(editor):
    link = '<a href="https://example.com/">'
    unchanged = [
        f"<p>{link}<strong><code>а</code></strong></a></p>",
        f"<figure>{link}{IMAGE}</a><figcaption>б</figcaption></figure>",
        '<div dir="rtl"><p>א <span dir="ltr">в</span></p></div>',
        '<ol start="2" type="a"><li><h3>г</h3></li></ol>',
        f"<pre><code>д\n  {link}е</a></code></pre>",
    ]
    restructured = {
        "<p><b>ж</b>\n<i>з</i></p>": "<p><strong>ж</strong> <em>з</em></p>",
        f"<h2>{link}{IMAGE}и</a></h2>": f"{link}{IMAGE}</a><h2>{link}и</a></h2>",
        f"<figure>{IMAGE}{IMAGE}</figure>": IMAGE * 2,
        "<figure><table><caption>к</caption><tr><td>л</td></tr></table></figure>": (
            "<p>к</p><table><tbody><tr><td><p>л</p></td></tr></tbody></table>"
        ),
    }
    editor.open_article("".join([*unchanged, *restructured]))
    assert editor.edit_and_save() == "".join([*unchanged, *restructured.values()])


def test_image_link_is_editable(editor):
    image = '<img src="https://example.com/a.png" alt="а" width="90" height="60">'
    editor.open_article(f'<p>а</p><a href="https://example.com/old">{image}</a>')
    editor.body.locator("img[src]").click()
    editor.page.get_by_role("button", name="Make the selected words a link").click()
    address = editor.page.get_by_role("dialog").get_by_label("Address")
    expect(address).to_have_value("https://example.com/old")
    address.fill("example.com/new")
    editor.page.get_by_role("button", name="Apply").click()
    expect(editor.body.locator("a")).to_have_attribute("href", "https://example.com/new")
    assert editor.save_body() == f'<p>а</p><a href="https://example.com/new">{image}</a>'
