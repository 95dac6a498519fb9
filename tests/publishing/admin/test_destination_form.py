import pytest

from tests.publishing.admin.test_destinations import TOKEN, open_change_page
from tests.support.admin_client import DESTINATIONS_URL
from tests.support.publishing import reload_row

CONFLICT_MESSAGE = "This destination was changed after you opened the form."


def test_stale_form_keeps_both_edits(publishing, manager):
    stale_page = open_change_page(manager, publishing.site)
    publishing.configure_site(name="Чужое", timeout_seconds=7, is_active=False)

    conflict_page = stale_page.submit(name="Моё", lookup_url=publishing.receiver.lookup_url)

    assert reload_row(publishing.site).name == "Чужое"
    for text in (CONFLICT_MESSAGE, "Name: Чужое", "Deadline, in seconds: 7", "In use: No"):
        assert text in conflict_page.text
    conflict_page.submit()
    site = reload_row(publishing.site)
    assert (site.name, site.timeout_seconds, site.is_active) == ("Моё", 7, False)
    assert site.options["lookup_url"] == publishing.receiver.lookup_url


def test_stale_form_keeps_new_secret(publishing, manager):
    stale_page = open_change_page(manager, publishing.site)
    publishing.configure_site(token="newer-token")

    conflict_page = stale_page.submit(token=TOKEN)

    assert "Credentials: replaced" in conflict_page.text
    assert TOKEN not in conflict_page.html
    assert reload_row(publishing.site).adapter.credentials["token"] == "newer-token"


def test_form_stays_stale_after_field_error(publishing, manager):
    stale_page = open_change_page(manager, publishing.site)
    publishing.configure_site(timeout_seconds=7)

    assert CONFLICT_MESSAGE in stale_page.submit(name="").submit(name="Моё").text
    assert reload_row(publishing.site).timeout_seconds == 7


@pytest.mark.parametrize("snapshot", ["", "[1]", '{"timeout_seconds": {}}'])
def test_invalid_snapshot_is_stale(publishing, manager, snapshot):
    page = open_change_page(manager, publishing.site).submit(name="Моё", snapshot=snapshot)

    assert CONFLICT_MESSAGE in page.text
    assert page.values["name"] == "Моё"


def test_double_submit_is_not_a_conflict(publishing, manager):
    page = open_change_page(manager, publishing.site)

    for _ in range(2):
        assert "Saved." in page.submit(name="Моё", token=TOKEN).text
        assert reload_row(publishing.site).name == "Моё"


def test_errors_name_their_field(publishing, manager):
    form = manager.open(f"{DESTINATIONS_URL}add/", kind="webhook")

    assert "Address: This field is required." in form.submit(name="Блог").text
    page = form.submit(name="SITE", url=publishing.receiver.webhook_url)
    assert "Name: Another destination already has this name." in page.text
    assert page.values["url"] == publishing.receiver.webhook_url


def test_back_does_not_revert_another_save(publishing, live_server, page, log_in):
    log_in(page, publishing.manager)
    page.goto(f"{live_server.url}{DESTINATIONS_URL}{publishing.site.pk}/change/")
    page.fill("[name=timeout_seconds]", "5")
    page.goto(f"{live_server.url}{DESTINATIONS_URL}")
    publishing.configure_site(timeout_seconds=7)

    page.go_back()
    page.fill("[name=name]", "Моё")
    with page.expect_navigation():
        page.click("[name=intent][value=save]")

    site = reload_row(publishing.site)
    assert (site.name, site.timeout_seconds) == ("Моё", 7)
