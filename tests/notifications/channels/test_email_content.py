"""The content of an email, as a mail client decodes it."""

from email import message_from_bytes, policy
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from notifications.preferences.unsubscribe import UnsubscribeLink
from outbound.clients.smtp.mime import compose_message, encode_text_header
from outbound.outcome import Result
from tests.notifications.channels.providers import (
    SPECIAL_CHARACTERS,
    build_message,
    send_message,
    send_messages,
)

LINK = "https://crm.example.com/deals/1?tab=a&view=b"


@pytest.fixture
def deliver_email(mailbox):
    def send_and_receive(**fields):
        assert send_message("email", build_message(**fields)).result is Result.ACCEPTED
        return mailbox.messages[-1]

    return send_and_receive


def test_only_html_is_escaped(deliver_email):
    mail = deliver_email(title=SPECIAL_CHARACTERS, body=f"{SPECIAL_CHARACTERS}\nSecond line")

    assert mail.subject == SPECIAL_CHARACTERS
    assert mail.text.startswith(f"{SPECIAL_CHARACTERS}\nSecond line")
    assert f"{escape(SPECIAL_CHARACTERS)}<br>Second line" in mail.html
    assert "<Co>" not in mail.html


def test_newline_injects_no_header(deliver_email):
    data = "Anna\r\nBcc: eve@example.com"

    mail = deliver_email(title=data, recipient_name=data)

    assert mail.subject == "Anna Bcc: eve@example.com"
    assert mail.message["Bcc"] is None
    assert mail.recipients == ["anna@example.com"]


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=250))
def test_subject_round_trips(subject):
    raw = compose_message({"Subject": encode_text_header(subject)}, text="", html="")

    assert message_from_bytes(raw, policy=policy.default)["Subject"] == subject
    assert max(map(len, raw.splitlines())) <= 78


@pytest.mark.parametrize(
    "name",
    [
        "Константинопольский Константин, агент (Москва)",
        'O\'Neil, "Bob" \\ <boss@example.com>',
        "=?utf-8?q?Eve?=",
        "",
    ],
)
def test_display_name_round_trips(deliver_email, name):
    [to] = deliver_email(recipient_name=name).message["To"].addresses

    assert (to.display_name, to.addr_spec) == (name, "anna@example.com")


def test_lines_fit_smtp_limit(deliver_email):
    mail = deliver_email(recipient_name="🏠" * 200, title="x" * 250, body="я" * 50_000)

    assert max(map(len, mail.raw.splitlines())) <= 998
    assert mail.text.startswith("я" * 50_000)
    assert not any(part.defects for part in mail.message.walk())


@pytest.mark.parametrize(
    ("address", "expected_address"),
    [
        ("ivan@пример.рф", "ivan@xn--e1afmkfd.xn--p1ai"),
        ("ivan@ПРИМЕР.РФ", "ivan@xn--e1afmkfd.xn--p1ai"),
        ("hans@straße.example", "hans@xn--strae-oqa.example"),
        ("иван@пример.рф", "иван@xn--e1afmkfd.xn--p1ai"),
        ("o'neil+crm@example.com", "o'neil+crm@example.com"),
    ],
)
def test_international_address_is_encoded(deliver_email, address, expected_address):
    assert deliver_email(address=address).recipients == [expected_address]


@pytest.mark.parametrize(
    "address", ["anna", "a@example.com, b@example.com", "a@example.com>\r\nRSET", "a@☃_.рф"]
)
def test_invalid_address_opens_no_connection(mailbox, address):
    assert send_message("email", build_message(address)).result is Result.REFUSED
    assert mailbox.connection_count == 0


def test_sender_name_may_be_cyrillic(deliver_email, settings):
    settings.EMAIL_FROM = "ПИН, агентство <news@пример.рф>"

    mail = deliver_email()

    assert mail.sender == "news@xn--e1afmkfd.xn--p1ai"
    assert mail.message["From"].addresses[0].display_name == "ПИН, агентство"


def test_message_id_is_stable(mailbox):
    first, other = build_message(), build_message()

    send_messages("email", first, first, other)

    ids = [mail.message["Message-ID"] for mail in mailbox.messages]
    assert ids == [f"<{message.key}@testserver>" for message in (first, first, other)]


@pytest.mark.parametrize(
    ("locale", "language", "button"),
    [("ru", "ru", "Открыть"), ("en-US", "en", "Open"), ("de", "ru", "Открыть")],
)
def test_layout_uses_message_language(deliver_email, locale, language, button):
    mail = deliver_email(locale=locale, deep_link=LINK)

    assert f'<html lang="{language}">' in mail.html
    assert f'href="{escape(LINK)}"' in mail.html
    assert f">{button}</a>" in mail.html
    assert f"{button}: {LINK}" in mail.text


@pytest.mark.parametrize("link", ["", "javascript:alert(1)"])
def test_button_requires_web_link(deliver_email, link):
    assert ">Open</a>" not in deliver_email(deep_link=link).html


def test_link_is_not_repeated(deliver_email):
    assert deliver_email(body=f"See {LINK}", deep_link=LINK).text.count(LINK) == 1


def test_one_click_unsubscribe_headers(mailbox):
    message = build_message()

    send_message("email", message)

    [mail] = mailbox.messages
    url = UnsubscribeLink(message.recipient_id, message.kind, "en").url
    assert mail.message["List-Unsubscribe"] == f"<{url}>"
    assert mail.message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert url in mail.text
    assert url in mail.html


def test_layout_fits_narrow_viewport(deliver_email, new_page):
    page = new_page(viewport={"width": 320, "height": 640})

    page.set_content(deliver_email(title="Д" * 80, body=LINK * 5, deep_link=LINK).html)

    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.get_by_role("link", name="Open").get_attribute("href") == LINK
