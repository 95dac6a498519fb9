"""TLS and authentication, for both notifications and Django's `send_mail`."""

import runpy
from contextlib import ExitStack, suppress

import pytest
from django.core.mail import send_mail

from config.common.reasons import format_reason_in_english
from config.settings import providers
from outbound.outcome import Fault, Result
from tests.notifications.channels.providers import build_message, send_message
from tests.support.fakes import smtp_responses
from tests.support.fakes.smtp import FakeSmtpServer

LOGIN = "news@example.com", "p@ss/word#1"
URL_CREDENTIALS = "news%40example.com:p%40ss%2Fword%231@"


@pytest.fixture
def start_smtp_server(settings, monkeypatch):
    """Return a function that starts an SMTP server and reloads the email settings for it."""

    def start_server(url_prefix, **options):
        mailbox = servers.enter_context(FakeSmtpServer(**options))
        monkeypatch.setenv("EMAIL_URL", mailbox.url.replace("smtp://", url_prefix))
        monkeypatch.setenv("EMAIL_FROM", "ПИН, агентство <news@пример.рф>")
        for name, value in runpy.run_path(providers.__file__).items():
            if "EMAIL" in name:
                setattr(settings, name, value)
        return mailbox

    with ExitStack() as servers:
        yield start_server


@pytest.fixture
def remote_host(monkeypatch):
    """Make the SMTP clients treat the loopback server as a remote host."""
    for module in ("server", "backend"):
        monkeypatch.setattr(f"outbound.clients.smtp.{module}.is_loopback", lambda host: False)


def send_with_django_and_adapter():
    with suppress(OSError):
        send_mail("Reset", "Your link", None, ["anna@example.com"])
    return send_message("email", build_message())


def get_encryption_flags(mailbox):
    return [mail.encrypted for mail in mailbox.messages]


@pytest.mark.parametrize(
    ("scheme", "mode"), [("smtp+tls", "starttls"), ("smtps", "tls"), ("smtp", "starttls")]
)
def test_login_uses_tls(start_smtp_server, remote_host, trusted_certificate, scheme, mode):
    mailbox = start_smtp_server(
        f"{scheme}://{URL_CREDENTIALS}", login=LOGIN, **{mode: trusted_certificate.server}
    )

    assert send_with_django_and_adapter().result is Result.ACCEPTED
    assert get_encryption_flags(mailbox) == [True, True]
    senders = {mail.message["From"].addresses[0].display_name for mail in mailbox.messages}
    assert senders == {"ПИН, агентство"}


@pytest.mark.parametrize(("scheme", "mode"), [("smtp+tls", "starttls"), ("smtps", "tls")])
def test_untrusted_certificate_is_rejected(start_smtp_server, certificate, scheme, mode):
    mailbox = start_smtp_server(f"{scheme}://", **{mode: certificate.server})

    outcome = send_with_django_and_adapter()

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.UNREACHABLE)
    assert "certificate" in outcome.message
    assert mailbox.messages == []


def test_remote_login_requires_tls(start_smtp_server, remote_host):
    mailbox = start_smtp_server(f"smtp://{URL_CREDENTIALS}", login=LOGIN)
    mailbox.responses.enqueue(smtp_responses.respond_ok(stage="AUTH"))

    outcome = send_with_django_and_adapter()

    assert outcome.result is Result.NOT_SENT
    assert "secure connection" in format_reason_in_english(outcome.reason)
    assert len(mailbox.responses.queued) == 1


@pytest.mark.parametrize("offers_starttls", [True, False])
def test_anonymous_tls_is_opportunistic(
    start_smtp_server, remote_host, trusted_certificate, offers_starttls
):
    mailbox = start_smtp_server(
        "smtp://", starttls=trusted_certificate.server if offers_starttls else None
    )

    send_with_django_and_adapter()

    assert get_encryption_flags(mailbox) == [offers_starttls, offers_starttls]


def test_missing_login_is_credentials_fault(start_smtp_server):
    start_smtp_server("smtp://", login=LOGIN)

    outcome = send_message("email", build_message())

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.CREDENTIALS)
