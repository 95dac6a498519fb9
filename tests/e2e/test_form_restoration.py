"""The article form after Back, a reload, a crash or another user's save, in Chromium."""

from datetime import UTC, datetime
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from publishing import actions
from publishing.models import Article
from tests.support.admin_client import ARTICLES_URL
from tests.support.publishing import PublishingHarness, reload_row

expect.set_options(timeout=30_000)

APPROVE = "Approve and publish now"
NEXT_YEAR = datetime.now(UTC).year + 1


@pytest.fixture
def publishing(transactional_db, receiver, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return PublishingHarness(receiver)


@pytest.fixture
def open_form(publishing, page, log_in, live_server):
    """Return a function that opens a form in a new tab. A JavaScript error fails the test."""
    log_in(page, publishing.editor)
    errors = []

    def open_tab(article=None):
        tab = page.context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("dialog", lambda dialog: dialog.accept())
        path = f"{article.pk}/change/" if article else "add/"
        tab.goto(f"{live_server.url}{ARTICLES_URL}{path}")
        expect(get_editor(tab)).to_be_visible()
        return tab

    yield open_tab
    assert not errors


def get_editor(tab):
    return tab.locator(".ProseMirror")


def click_button(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def type_body(tab, text):
    get_editor(tab).click()
    get_editor(tab).press("ControlOrMeta+a")
    tab.keyboard.type(text)
    expect(get_editor(tab)).to_have_text(text)


def save_form(tab):
    click_button(tab, "Save")
    expect(tab.locator(".messagelist")).to_contain_text("Saved.")
    expect(get_editor(tab)).to_be_visible()


def run_navigation(tab, script):
    """Run `script`, and wait until another document has replaced the current one."""
    tab.evaluate(f"document.body.id = 'previous'; setTimeout(() => {script})")
    expect(tab.locator("body:not(#previous) .ProseMirror")).to_be_visible()


def approve_and_get_posts(publishing, tab):
    click_button(tab, APPROVE)
    expect(tab.locator("#card h2")).to_have_text("Waiting")
    publishing.dispatch()
    return [request.json["data"] for request in publishing.receiver.request_log]


def test_back_after_other_save_publishes_shown_text(publishing, open_form):
    article = publishing.create_article()
    tab = open_form(article)
    type_body(tab, "Mine")
    save_form(tab)
    actions.edit_article(publishing.senior, article, {"body": "<p>Theirs</p>"})
    run_navigation(tab, "history.back()")

    expect(get_editor(tab)).to_have_text("Theirs")
    assert [post["body"] for post in approve_and_get_posts(publishing, tab)] == ["<p>Theirs</p>"]


@pytest.mark.parametrize("navigation", ["back", "reload"])
def test_discarded_text_is_not_published(publishing, open_form, navigation):
    tab = open_form(publishing.create_article(title="Stored", body="<p>Stored</p>"))
    tab.get_by_label("Title").fill("Discarded")
    type_body(tab, "Discarded")
    if navigation == "back":
        tab.get_by_role("link", name="Journal").click()
        expect(get_editor(tab)).to_have_count(0)
    run_navigation(tab, "history.back()" if navigation == "back" else "location.reload()")
    click_button(tab, "Discard it")

    expect(get_editor(tab)).to_have_text("Stored")
    (post,) = approve_and_get_posts(publishing, tab)
    assert (post["title"], post["body"]) == ("Stored", "<p>Stored</p>")


def test_back_after_creation_opens_same_article(publishing, open_form):
    tab = open_form()
    tab.get_by_label("Title").fill("Park")
    type_body(tab, "First")
    approve_and_get_posts(publishing, tab)
    run_navigation(tab, "history.back()")

    expect(tab.locator(".messagelist")).to_contain_text("has already created this article")
    expect(tab.locator(".backup")).to_have_count(0)
    type_body(tab, "Second")
    approve_and_get_posts(publishing, tab)
    types = [request.json["type"] for request in publishing.receiver.request_log]
    assert (Article.objects.count(), types) == (1, ["article.published", "article.updated"])


def test_reused_creation_url_can_save_second_article(publishing, open_form):
    tab = open_form()
    actions.create_article(publishing.editor, {"title": "First"}, key=tab.url.split("key=")[1])
    tab.get_by_label("Title").fill("Second")
    click_button(tab, "Save")
    click_button(tab, "Save as a new article")

    expect(tab.locator(".messagelist")).to_contain_text("Saved.")
    assert sorted(Article.objects.values_list("title", flat=True)) == ["First", "Second"]


def test_date_without_time_is_refused(publishing, open_form):
    tab = open_form(publishing.create_article())
    type_body(tab, "Embargo")
    expect(tab.get_by_label("Publish at")).to_be_hidden()
    tab.get_by_label("Later, at a set time").check()
    tab.get_by_label("Publish at").press_sequentially(f"0301{NEXT_YEAR}")
    click_button(tab, "Approve and schedule")

    expect(tab.get_by_role("alert")).to_contain_text("Publish at: Enter both a date and a time.")
    expect(get_editor(tab)).to_have_text("Embargo")
    publishing.dispatch()
    assert publishing.receiver.request_log == []


def test_header_keeps_shown_revision(publishing, open_form):
    article = publishing.create_article()
    tab = open_form(article)
    actions.edit_article(publishing.senior, article, {"body": "<p>Theirs</p>"})

    expect(tab.locator("#changed-notice")).to_be_visible()
    expect(tab.locator("#stage")).to_contain_text("Revision 1")
    click_button(tab, APPROVE)
    expect(tab.get_by_role("alert")).to_contain_text("Someone else has changed")
    publishing.dispatch()
    assert publishing.receiver.request_log == []


def test_backup_survives_input_and_restores_all_fields(publishing, open_form):
    image_file = BytesIO()
    Image.new("RGB", (48, 27), "teal").save(image_file, "PNG")
    image_file.seek(0)
    cover = actions.upload_image(publishing.editor, image_file)
    article, blog = publishing.create_article(cover=cover), publishing.create_destination("blog")
    tab = open_form(article)
    type_body(tab, "Unsaved")
    tab.get_by_label("blog").check()
    tab.get_by_label("Later, at a set time").check()
    tab.get_by_label("Publish at").fill(f"{NEXT_YEAR}-03-01T10:00")
    click_button(tab, "Remove")
    run_navigation(tab, "location.reload()")
    tab.get_by_label("site", exact=True).uncheck()
    run_navigation(tab, "location.reload()")

    expect(tab.locator(".backup")).to_have_count(2)
    tab.locator(".backup [data-restore]").last.click()
    expect(get_editor(tab)).to_have_text("Unsaved")
    expect(tab.locator("#cover img")).to_be_hidden()
    save_form(tab)
    article = reload_row(article)
    assert (article.body, article.cover) == ("<p>Unsaved</p>", None)
    assert article.publish_at.year == NEXT_YEAR
    assert set(article.destinations.all()) == {publishing.site, blog}


def test_restore_keeps_text_that_it_replaces(publishing, open_form):
    tab = open_form(publishing.create_article())
    type_body(tab, "Earlier")
    run_navigation(tab, "location.reload()")
    type_body(tab, "Later")

    for expected in ("Earlier", "Later"):
        click_button(tab, "Bring it back")
        expect(get_editor(tab)).to_have_text(expected)


def test_restored_backup_conflicts_with_newer_save(publishing, open_form):
    article = publishing.create_article()
    tab = open_form(article)
    type_body(tab, "Mine")
    actions.edit_article(publishing.senior, article, {"body": "<p>Theirs</p>"})
    run_navigation(tab, "location.reload()")
    click_button(tab, "Bring it back")
    click_button(tab, "Save")

    expect(tab.get_by_role("alert")).to_contain_text("Someone else has changed")
    assert reload_row(article).body == "<p>Theirs</p>"


def test_new_article_tabs_have_separate_backups(open_form):
    tabs = {title: open_form() for title in ("First", "Second", "Saved")}
    for title, tab in tabs.items():
        tab.get_by_label("Title").fill(title)
    save_form(tabs["Saved"])
    tab = open_form()
    expect(tab.locator(".backup")).to_have_count(0)
    tabs["First"].close()
    tabs["Second"].close()

    expect(tab.locator(".backup")).to_have_count(2)
    tab.locator(".backup", has_text="First").locator("[data-restore]").click()
    save_form(tab)
    assert sorted(Article.objects.values_list("title", flat=True)) == ["First", "Saved"]
    expect(open_form().locator(".backup [data-title]")).to_have_text(["Second"])


def test_text_of_deleted_draft_can_be_saved(publishing, open_form):
    article = publishing.create_article()
    tab = open_form(article)
    type_body(tab, "Unsaved")
    actions.delete_article(publishing.senior, article)
    expect(tab.locator("#deleted-notice")).to_be_visible()
    click_button(tab, "Save")

    expect(tab.get_by_role("alert")).to_contain_text("This draft has been deleted.")
    save_form(tab)
    assert Article.objects.get().body == "<p>Unsaved</p>"
