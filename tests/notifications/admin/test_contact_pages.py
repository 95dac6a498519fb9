"""The admin pages for contacts and subscribers."""

from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from notifications.contacts.merge import get_subscriber_id
from notifications.models import Contact, RecipientSettings
from notifications.preferences.actions import unsubscribe_recipient, update_settings
from tests.notifications.contacts.rows import (
    ANNA,
    apply_updates,
    create_staff_user,
    get_subscriber_ids,
)

CONTACTS_URL = "/admin/notifications/contact/"
CONTACT_URL = f"{CONTACTS_URL}{ANNA}/change/"


class FormInputParser(HTMLParser):
    """Collects the input values that a browser would post from the unedited page `html`."""

    def __init__(self, html):
        super().__init__()
        self.values = {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        if tag == "input" and (attrs["type"] != "checkbox" or "checked" in attrs):
            self.values[attrs["name"]] = attrs.get("value", "on" if "checked" in attrs else "")


@pytest.fixture(autouse=True)
def anna(operator):
    apply_updates({"user_id": ANNA, "email": "anna@example.com", "updated_at": "2026-01-01"})


def upload_csv(client, content, encoding="utf-8"):
    file = SimpleUploadedFile("contacts.csv", content)
    return client.post(f"{CONTACTS_URL}import/", {"file": file, "encoding": encoding}).text


def test_upload_reports_invalid_rows(client, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0
    content = "Почта;Имя\nboris@example.com;Борис\nnobody;Никто\n".encode("cp1251")
    assert "is not utf-8 text" in upload_csv(client, content)
    assert "<td>3</td><td>email: This is not an email address." in upload_csv(
        client, content, "cp1251"
    )
    assert Contact.objects.get(pk__in=get_subscriber_ids()).full_name == "Борис"


def test_oversized_upload_is_rejected(client):
    assert "over 10 MB" in upload_csv(client, b"email\n" + b"a@example.com\n" * 800_000)
    assert not get_subscriber_ids()


def test_set_subscriptions_by_email(client):
    def post_emails(emails, subscribed):
        form = {"emails": emails, "subscribed": subscribed}
        return client.post("/admin/notifications/subscriber/add/", form, follow=True).text

    assert "boris: This is not an email address." in post_emails("anna@example.com, boris", 1)
    assert "Subscribed: 2." in post_emails("Anna@example.com\nboris@example.com", 1)
    post_emails("anna@example.com", 0)
    assert "Left as they were" in post_emails("anna@example.com", 1)
    assert get_subscriber_ids() == {get_subscriber_id("boris@example.com")}


def test_pasted_display_names_are_stripped(client):
    emails = 'a@example.com Борис Б. <b@example.com>; "Ли, Ван" <c@example.com>\n<d@example.com>'
    client.post("/admin/notifications/subscriber/add/", {"emails": emails, "subscribed": 1})
    assert get_subscriber_ids() == {get_subscriber_id(f"{name}@example.com") for name in "abcd"}


def test_row_errors_are_translated(client):
    client.cookies["django_language"] = "ru"
    assert "Это не адрес электронной почты." in upload_csv(client, b"email\nanna@\n")


def test_source_update_overwrites_edit(client, privileged_operator):
    form = FormInputParser(client.get(CONTACT_URL).text).values | {"do": "details"}
    assert "not a whole phone number" in client.post(CONTACT_URL, form | {"phone": "123"}).text
    client.post(CONTACT_URL, form | {"phone": "8 916 123-45-67"})
    assert Contact.objects.get(pk=ANNA).phone == "+79161234567"
    assert apply_updates({"user_id": ANNA, "phone": "", "updated_at": "2026-01-02"}) == ["updated"]


def test_masked_address_is_read_only(client):
    client.post(CONTACT_URL, {"do": "details", "full_name": "Anna", "email": "mine@example.com"})
    assert Contact.objects.values_list("full_name", "email").get(pk=ANNA) == (
        "Anna",
        "anna@example.com",
    )


def test_settings_keep_concurrent_changes(client):
    update_settings(ANNA, subscribed=True)
    form = FormInputParser(client.get(CONTACT_URL).text).values | {"do": "settings"}
    unsubscribe_recipient(ANNA, "DealCreated")
    update_settings(ANNA, subscribed=False)
    assert (
        "need a start and a different end"
        in client.post(CONTACT_URL, form | {"settings-quiet_start": "22:00"}).text
    )
    client.post(CONTACT_URL, form | {"settings-DealCreated.sms": "on"})
    stored = RecipientSettings.objects.get(pk=ANNA)
    assert (stored.subscribed, stored.choices) == (
        False,
        {"DealCreated": {"email": False, "sms": True}},
    )


def test_erase_requires_confirmation(client):
    selection = {"action": "erase", "index": 0, "_selected_action": ANNA}
    client.post(CONTACTS_URL, selection)
    assert Contact.objects.get(pk=ANNA).email
    client.post(CONTACTS_URL, selection | {"confirmed": "yes"})
    assert Contact.objects.values_list("deleted", "email").get(pk=ANNA) == (True, "")


@pytest.mark.parametrize(
    ("path", "codename"),
    [
        (f"contact/{ANNA}/change/", "view_contact"),
        (f"contact/{ANNA}/change/", "change_contact"),
        ("contact/import/", "import_contacts"),
        ("subscriber/import/", "import_contacts"),
        ("subscriber/add/", "add_contact"),
    ],
)
def test_page_requires_one_permission(client, path, codename):
    client.force_login(create_staff_user(name="unprivileged"))
    assert client.get(f"/admin/notifications/{path}").status_code == 403
    client.force_login(create_staff_user(codename))
    assert client.get(f"/admin/notifications/{path}").status_code == 200


def test_viewer_cannot_save_forms(client):
    client.force_login(create_staff_user("view_contact", "view_recipientsettings"))
    for form in (
        {"do": "details", "full_name": "Anna"},
        {"do": "settings", "settings-muted": "on"},
    ):
        assert "You do not have permission" in client.post(CONTACT_URL, form).text
    assert Contact.objects.get(pk=ANNA).full_name == ""
    assert not RecipientSettings.objects.filter(pk=ANNA).exists()
