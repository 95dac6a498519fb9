import pytest

from ops.demo.servers import http_responses
from publishing.destinations import get_adapter_classes
from publishing.models import Destination
from tests.support.admin_client import DESTINATIONS_URL
from tests.support.publishing import reload_row

TOKEN = "SecretThatNoPageMayShow1"


def open_change_page(client, destination):
    return client.open(f"{DESTINATIONS_URL}{destination.pk}/change/")


@pytest.mark.parametrize("kind", get_adapter_classes())
def test_form_shows_only_kind_fields(manager, kind):
    page = manager.open(f"{DESTINATIONS_URL}add/").click(str(get_adapter_classes()[kind].label))
    all_fields = {
        name
        for adapter_class in get_adapter_classes().values()
        for name in adapter_class.Settings.base_fields
    }

    rendered_fields = {name for name in all_fields if f'name="{name}"' in page.html}
    assert rendered_fields == set(get_adapter_classes()[kind].Settings.base_fields)


def test_create_is_idempotent_and_checks(publishing, manager):
    form = manager.open(f"{DESTINATIONS_URL}add/", kind="webhook")
    form.submit(name="Блог", url=publishing.receiver.webhook_url)
    page = form.submit(name="Блог", url=publishing.receiver.webhook_url, intent="check")

    assert "The address answers. Only a real post shows" in page.text
    assert Destination.objects.filter(name="Блог").count() == 1
    assert not publishing.receiver.posts


def test_failed_check_shows_reason(publishing, manager):
    publishing.receiver.responses.enqueue(http_responses.reject_request("Bad token", 401))
    page = open_change_page(manager, publishing.site).submit(intent="check")
    assert "The test failed." in page.text
    assert "Bad token" in page.text


def test_secret_is_write_only(publishing, manager):
    invalid_page = open_change_page(manager, publishing.site).submit(
        token=TOKEN, url="not an address"
    )
    saved = open_change_page(manager, publishing.site).submit(token=TOKEN)
    assert "Enter a full address" in invalid_page.text
    assert TOKEN not in invalid_page.html + saved.html

    renamed = saved.submit(name="Сайт")
    assert reload_row(publishing.site).adapter.credentials["token"] == TOKEN
    renamed.submit(remove_token="on")
    assert "token" not in reload_row(publishing.site).adapter.credentials


def test_settings_require_manager_role(publishing, senior):
    page = open_change_page(senior, publishing.site)
    assert publishing.site.url not in page.html
    assert page.submit(name="Чужой").status == 403
    assert senior.open(f"{DESTINATIONS_URL}add/").status == 403


@pytest.mark.parametrize("is_global", [True, False])
def test_pause_blocks_until_resumed(publishing, senior, editor, is_global):
    page = senior.open(DESTINATIONS_URL) if is_global else open_change_page(senior, publishing.site)
    paused = page.click("Pause all publishing" if is_global else "Pause").submit(note="Авария")
    article = publishing.create_sent_publication().article
    assert not publishing.receiver.request_log
    assert "is paused." in editor.open_article(article).text
    assert "Sending is paused" in editor.open("/admin/").text
    assert editor.post(paused.links["Resume"], {"confirmed": "yes"}).status == 403

    paused.click("Resume").submit()
    publishing.dispatch()
    assert len(publishing.receiver.request_log) == 1


def test_delete_requires_unused_destination(publishing, manager):
    unused = publishing.create_destination("blog")
    publishing.create_sent_publication()
    open_change_page(manager, unused).click("Delete the destination").submit()

    assert (
        manager.post(f"{DESTINATIONS_URL}{publishing.site.pk}/delete/", {"post": "yes"}).status
        == 403
    )
    assert list(Destination.objects.all()) == [publishing.site]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("wordpress", {"url": "https://site.invalid", "username": "bot", "password": TOKEN}),
        ("telegram", {"chat": "@news_channel", "bot_token": f"1:{TOKEN}"}),
    ],
)
def test_stored_secret_is_not_required(publishing, manager, editor, kind, values):
    saved = manager.open(f"{DESTINATIONS_URL}add/", kind=kind).submit(name="Новая", **values)
    renamed = saved.submit(name="Другая")
    destination = Destination.objects.get(name="Другая")
    preview = editor.open_article(publishing.create_article(destinations=[destination]), "preview")

    assert TOKEN in str(destination.adapter.credentials)
    assert "What “Другая” will get" in preview.text
    assert TOKEN not in saved.html + renamed.html + preview.html
