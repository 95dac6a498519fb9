import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from config.settings import providers
from outbound.clients.smtp.server import Encryption, SmtpServer


def load():
    return runpy.run_path(providers.__file__)


@pytest.mark.parametrize(
    ("url", "port", "encryption"),
    [
        ("smtp://localhost", 25, Encryption.NONE),
        ("smtp://user:key@[::1]:1025", 1025, Encryption.NONE),
        ("smtp://mail.example.com", 25, Encryption.IF_OFFERED),
        ("smtp://user:key@mail.example.com:587", 587, Encryption.STARTTLS),
        ("smtp://user:key@127.0.0.1.example.com", 25, Encryption.STARTTLS),
        ("smtp+tls://localhost", 587, Encryption.STARTTLS),
        ("smtp://user:key@mail.example.com:465", 465, Encryption.IMPLICIT),
        ("smtps://mail.example.com", 465, Encryption.IMPLICIT),
    ],
)
def test_the_url_decides_the_port_and_the_encryption(url, port, encryption):
    server = SmtpServer.from_url(url)

    assert (server.port, server.encryption) == (port, encryption)


@pytest.mark.parametrize(
    ("site", "sender"),
    [
        ("https://news.example.com:8443", "Vestnik <noreply@news.example.com>"),
        ("http://127.0.0.1:8000", "Vestnik <noreply@localhost>"),
        ("http://[::1]:8000", "Vestnik <noreply@localhost>"),
    ],
)
def test_the_sender_defaults_to_the_sites_host(monkeypatch, site, sender):
    monkeypatch.delenv("EMAIL_FROM", raising=False)
    monkeypatch.setattr("config.settings.core.SITE_URL", site)

    assert load()["EMAIL_FROM"] == sender


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EMAIL_URL", "imap://user:hunter2@mail.example.com"),
        ("EMAIL_URL", "smtp://user:1/hunter2@mail.example.com"),
        ("EMAIL_URL", "smtp://hunter2@mail.example.com"),
        ("EMAIL_URL", "smtp://user:hunter2@mail.example.com?tls=true"),
        ("EMAIL_FROM", "Vestnik"),
        ("EMAIL_FROM", "новости@пример.рф"),
        ("EMAIL_RATE", "-1"),
        ("SMS_URL", "twilio://AC1:hunter2@twilio.example"),
        ("SMS_URL", "smsru://hunter2@smsru.example?sender=Pin"),
        ("SMS_CONCURRENCY", "0"),
        ("TELEGRAM_BOT_TOKEN", "bot1:hunter2"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=f"^{name} is wrong: ") as error:
        load()

    assert "hunter2" not in str(error.value)
