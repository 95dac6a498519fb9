"""The article form in Firefox, which restores form values by other rules than Chromium."""

from datetime import UTC, datetime

import pytest

from publishing import actions
from publishing.models import Article
from tests.support.admin_client import ARTICLES_URL, AdminClient
from tests.support.firefox import start_firefox
from tests.support.publishing import PublishingHarness

EDITOR = ".ProseMirror"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with start_firefox(tmp_path_factory.mktemp("firefox")) as session:
        yield session


@pytest.fixture
def publishing(transactional_db, receiver):
    return PublishingHarness(receiver)


@pytest.fixture
def open_form(publishing, firefox, live_server):
    """Return a function that opens the form of an article, or of a new one, as the editor."""
    firefox.send_command("Navigate", url=f"{live_server.url}/admin/login/")
    firefox.run_script("localStorage.clear()")
    for name, cookie in AdminClient(publishing.editor).client.cookies.items():
        firefox.send_command("AddCookie", cookie={"name": name, "value": cookie.value})

    def navigate(article=None):
        path = f"{article.pk}/change/" if article else "add/"
        firefox.send_command("Navigate", url=f"{live_server.url}{ARTICLES_URL}{path}")

    yield navigate
    firefox.send_command("DeleteAllCookies")
    firefox.send_command("Navigate", url="about:blank")


def type_body(firefox, text):
    firefox.click_element(EDITOR)
    firefox.run_script("getSelection().selectAllChildren(document.activeElement)")
    firefox.press_keys(text)
    assert firefox.get_text(EDITOR) == text


def approve_and_get_bodies(publishing, firefox):
    firefox.click_element("[value=approve]")
    firefox.find_element("#status[data-stage=approved] #card")
    publishing.dispatch()
    return [request.json["data"]["body"] for request in publishing.receiver.request_log]


def test_back_after_other_save_publishes_shown_text(publishing, firefox, open_form):
    article = publishing.create_article()
    open_form(article)
    type_body(firefox, "Mine")
    firefox.click_element("[value=save]")
    firefox.find_element(".messagelist")
    # Firefox adds no history entry for a save that returns to the same URL.
    firefox.click_element(".tabs a:last-child")
    actions.edit_article(publishing.senior, article, {"body": "<p>Theirs</p>"})
    firefox.send_command("Back")

    assert firefox.get_text(EDITOR) == "Theirs"
    assert approve_and_get_bodies(publishing, firefox) == ["<p>Theirs</p>"]


@pytest.mark.parametrize("navigation", ["Back", "Refresh"])
@pytest.mark.parametrize(("button", "expected"), [("discard", "Stored"), ("restore", "Typed")])
def test_backup_decides_published_text(
    publishing, firefox, open_form, navigation, button, expected
):
    open_form(publishing.create_article(body="<p>Stored</p>"))
    type_body(firefox, "Typed")
    if navigation == "Back":
        firefox.click_element(".tabs a:last-child")
    firefox.send_command(navigation)
    firefox.click_element(f".backup [data-{button}]")

    assert firefox.get_text(EDITOR) == expected
    assert approve_and_get_bodies(publishing, firefox) == [f"<p>{expected}</p>"]


def test_back_after_creation_opens_same_article(publishing, firefox, open_form):
    open_form()
    type_body(firefox, "First")
    firefox.type_text("#id_title", "Park")
    approve_and_get_bodies(publishing, firefox)
    firefox.send_command("Back")
    assert "has already created this article" in firefox.get_text(".messagelist .info")

    type_body(firefox, "Second")
    firefox.click_element("[value=approve]")
    firefox.find_element("#stage[data-version='2']")
    publishing.dispatch()
    types = [request.json["type"] for request in publishing.receiver.request_log]
    assert (Article.objects.count(), types) == (1, ["article.published", "article.updated"])


def test_date_without_time_is_refused(publishing, firefox, open_form):
    open_form(publishing.create_article())
    type_body(firefox, "Embargo")
    firefox.click_element("[name=timing][value=later]")
    firefox.type_text("#id_publish_at", f"0301{datetime.now(UTC).year + 1}")
    assert firefox.get_text("[value=approve]") == "Approve and schedule"
    firefox.click_element("[value=approve]")

    assert "Enter both a date and a time." in firefox.get_text("[role=alert]")
    assert firefox.get_text(EDITOR) == "Embargo"
    publishing.dispatch()
    assert publishing.receiver.request_log == []
