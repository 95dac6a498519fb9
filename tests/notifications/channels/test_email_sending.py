"""How SMTP replies and failures are classified, and how connections are reused."""

import asyncio

import pytest

from outbound.outcome import Fault, Result
from tests.notifications.channels.providers import (
    EmailProvider,
    build_message,
    run_with_adapter,
    send_message,
    send_messages,
)
from tests.support.fakes import smtp_responses

ADDRESS_FAULT = Result.REFUSED, Fault.ADDRESS
REFUSED = Result.REFUSED, None
RETRYABLE = Result.NOT_SENT, None
CREDENTIALS_FAULT = Result.NOT_SENT, Fault.CREDENTIALS
UNREACHABLE = Result.NOT_SENT, Fault.UNREACHABLE


@pytest.mark.parametrize(
    ("stage", "reply", "expected"),
    [
        ("AUTH", "535 5.7.8 Authentication credentials invalid", CREDENTIALS_FAULT),
        ("AUTH", "454 4.7.0 Temporary authentication failure", UNREACHABLE),
        ("MAIL", "550 5.1.1 Sender unknown", CREDENTIALS_FAULT),
        ("MAIL", "530 5.7.0 Must issue a STARTTLS command first", CREDENTIALS_FAULT),
        ("MAIL", "452 4.3.1 Insufficient system storage", UNREACHABLE),
        (
            "RCPT",
            "550 5.1.1 <anna@example.com>: User unknown in relay recipient table",
            ADDRESS_FAULT,
        ),
        ("RCPT", "554 5.7.1 <anna@example.com>: Relay access denied", CREDENTIALS_FAULT),
        ("RCPT", "454 4.7.1 <anna@example.com>: Relay access denied", CREDENTIALS_FAULT),
        ("RCPT", "550 relay not permitted", CREDENTIALS_FAULT),
        (
            "RCPT",
            "550 5.1.1 <noreply@testserver>: Sender address rejected: User unknown",
            CREDENTIALS_FAULT,
        ),
        ("RCPT", "550 5.7.1 Relaying denied", CREDENTIALS_FAULT),
        (
            "RCPT",
            "550 5.7.54 SMTP; Unable to relay recipient in non-accepted domain",
            CREDENTIALS_FAULT,
        ),
        (
            "RCPT",
            "553 5.7.1 <noreply@testserver>: Sender address rejected: not owned",
            CREDENTIALS_FAULT,
        ),
        (
            "RCPT",
            "554 5.7.1 <unknown[127.0.0.1]>: Client host rejected: Access denied",
            CREDENTIALS_FAULT,
        ),
        ("RCPT", "550 Mailbox unavailable", REFUSED),
        ("RCPT", "550 5.1.10 Null MX", REFUSED),
        ("RCPT", "552 5.2.2 Mailbox full", REFUSED),
        ("RCPT", "450 4.2.0 <anna@example.com>: Recipient address rejected: Greylisted", RETRYABLE),
        ("RCPT", "450 4.2.0 <unknown[127.0.0.1]>: Client host rejected: Greylisted", RETRYABLE),
        ("RCPT", "450 4.1.1 Unverified address", RETRYABLE),
        ("RCPT", "421 4.3.2 Shutting down", UNREACHABLE),
        ("BODY", "451 4.3.0 Queue file write error", RETRYABLE),
        ("BODY", "554 5.5.1 No valid recipients", REFUSED),
        ("DATA", "550 5.1.1 No such user", ADDRESS_FAULT),
        ("DATA", "552 5.3.4 Message too big", REFUSED),
    ],
)
def test_reply_classification(start_provider, stage, reply, expected):
    server = start_provider(EmailProvider).server
    server.responses.set_default(smtp_responses.respond_with(reply, stage=stage))

    outcome = send_message("email", build_message())

    assert (outcome.result, outcome.fault) == expected
    assert outcome.message == reply.replace("anna@example.com", "[hidden]")
    assert server.messages == []


@pytest.mark.parametrize("stage", ["MAIL", "RCPT", "BODY"])
@pytest.mark.parametrize("failure", [smtp_responses.drop_connection, smtp_responses.never_respond])
def test_failure_before_data_is_not_sent(mailbox, settings, failure, stage):
    if failure is smtp_responses.never_respond:
        settings.EMAIL_TIMEOUT_SECONDS = 0.5
    mailbox.responses.enqueue(failure(stage=stage))

    assert send_message("email", build_message()).result is Result.NOT_SENT
    assert mailbox.messages == []


def test_data_timeout_exceeds_handshake_timeout(mailbox, monkeypatch):
    monkeypatch.setattr("outbound.clients.smtp.pool.HANDSHAKE_TIMEOUT_SECONDS", 1)
    mailbox.responses.enqueue(smtp_responses.respond_after(1.1))

    assert send_message("email", build_message()).result is Result.ACCEPTED


def test_connection_is_reused(mailbox):
    send_messages("email", *[build_message() for _ in range(5)])

    assert (len(mailbox.messages), mailbox.connection_count) == (5, 1)


def test_closed_connection_is_replaced(mailbox):
    async def use_adapter(adapter):
        await adapter.send(build_message())
        await asyncio.to_thread(mailbox.restart)
        return await adapter.send(build_message("иван@example.com"))

    assert run_with_adapter("email", use_adapter).result is Result.ACCEPTED
    assert len(mailbox.messages) == 2


@pytest.mark.parametrize(
    "stale_response",
    [
        smtp_responses.drop_connection(stage="MAIL"),
        smtp_responses.never_respond(stage="MAIL"),
        smtp_responses.respond_with("421 4.4.2 Timeout exceeded", stage="MAIL"),
        smtp_responses.respond_with("554 Too many messages in one session", stage="MAIL"),
    ],
)
def test_stale_connection_is_replaced(mailbox, settings, stale_response):
    settings.EMAIL_TIMEOUT_SECONDS = 4
    mailbox.responses.enqueue(smtp_responses.respond_ok(stage="MAIL"), stale_response)

    outcomes = send_messages("email", build_message(), build_message())

    assert [outcome.result for outcome in outcomes] == [Result.ACCEPTED] * 2
    assert (len(mailbox.messages), mailbox.connection_count) == (2, 2)


def test_disconnect_after_data_is_unknown(mailbox):
    mailbox.responses.enqueue(smtp_responses.respond_ok(), smtp_responses.accept_then_disconnect())

    outcomes = send_messages("email", build_message(), build_message(), build_message())

    assert [outcome.result for outcome in outcomes] == [
        Result.ACCEPTED,
        Result.UNKNOWN,
        Result.ACCEPTED,
    ]
    assert len(mailbox.messages) == 3


def test_idle_connection_is_replaced(mailbox, monkeypatch):
    monkeypatch.setattr("outbound.clients.smtp.pool.IDLE_TIMEOUT_SECONDS", -1)

    send_messages("email", build_message(), build_message())

    assert (len(mailbox.messages), mailbox.connection_count) == (2, 2)


def test_non_ascii_mailbox_requires_smtputf8(mailbox, monkeypatch):
    monkeypatch.setattr("aiosmtplib.SMTP.supports_extension", lambda self, name: False)

    outcome = send_message("email", build_message("иван@пример.рф"))

    assert (outcome.result, outcome.fault) == REFUSED
    assert mailbox.messages == []
