import pytest
from playwright.sync_api import expect

from notifications.models import Template
from notifications.templating.actions import create_draft
from tests.support.dispatching import run_dispatcher

TEMPLATES_URL = "/admin/notifications/template/"


def submit_editor(client, template, button, **fields):
    form = {"do": button, "seen": template.updated_at.isoformat(), "title": "Title"} | fields
    return client.post(f"{TEMPLATES_URL}{template.pk}/change/", form, follow=True).text


@pytest.fixture
def default_template(db):
    return Template.objects.get(kind="DealCreated", locale="ru")


def test_active_template_is_read_only(client, operator, default_template):
    assert "nothing was done" in submit_editor(client, default_template, "save")
    assert Template.objects.get(pk=default_template.pk).source == default_template.source


def test_stale_form_overwrites_nothing(client, operator):
    draft = create_draft(operator, "DealCreated", "ru")
    submit_editor(client, draft, "save", in_app="First")
    assert "Second</textarea>" in submit_editor(client, draft, "activate", in_app="Second")
    assert Template.objects.values_list("status", "in_app").get(pk=draft.pk) == ("draft", "First")


def test_archive_requires_confirmation(client, operator, default_template):
    assert "cannot be made" in submit_editor(client, default_template, "archive")
    assert "No template" not in client.get(TEMPLATES_URL).text
    submit_editor(client, default_template, "archive", confirmed="yes")
    assert "No template" in client.get(TEMPLATES_URL).text
    response = client.get(
        f"{TEMPLATES_URL}versions/", {"status__exact": "archived", "locale": "ru"}
    )
    assert list(response.context["cl"].result_list) == [default_template]


def test_discard_deletes_draft(client, operator):
    client.post(f"{TEMPLATES_URL}add/", {"kind": "DealCreated", "locale": "kk"})
    submit_editor(client, Template.objects.get(locale="kk"), "discard", confirmed="yes")
    assert not Template.objects.filter(locale="kk").exists()


@pytest.mark.django_db(transaction=True)
def test_edit_preview_test_and_activate(
    page, log_in, live_server, operator, mailbox, default_template
):
    log_in(page, operator)
    page.goto(live_server.url + TEMPLATES_URL)
    page.locator(f'a[href="{TEMPLATES_URL}{default_template.pk}/change/"]').click()
    page.get_by_role("button", name="Edit a copy").click()

    page.get_by_label("Title", exact=True).fill("Сделка <b> ")
    page.get_by_role("button", name="{{ number }}").click()
    email = page.frame_locator("#preview-email iframe")
    expect(email.get_by_role("heading")).to_have_text("Сделка <b> 1042")

    page.get_by_label("SMS text").fill("{{ nmber }}")
    expect(page.locator("#preview-sms")).to_contain_text("Unknown variables: nmber")
    page.get_by_role("button", name="Activate").click()
    expect(page.locator(".messagelist")).to_contain_text("SMS text: Unknown variables: nmber")
    page.get_by_label("SMS text").fill("я" * 71)
    expect(page.locator("#preview-sms")).to_contain_text("2 segments")

    page.get_by_role("button", name="Send me a test").click()
    expect(page.locator(".messagelist")).to_contain_text("on its way")
    run_dispatcher()
    assert [mail.subject for mail in mailbox.get_messages_to(operator.email)] == ["Сделка <b> 1042"]

    page.get_by_role("button", name="Activate").click()
    expect(page.locator("h1 .badge")).to_have_text("Active")
