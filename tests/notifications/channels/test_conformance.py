"""The contract of `Adapter`, tested for every provider over real sockets."""

import asyncio

import pytest

from notifications.channels.registry import build_adapter, is_channel_configured
from outbound.outcome import Fault, Result
from tests.notifications.channels.providers import (
    PROVIDER_CLASSES,
    SPECIAL_CHARACTERS,
    build_message,
    run_with_adapter,
    send_message,
    send_messages,
)
from tests.support.waiting import wait_until


@pytest.fixture(params=PROVIDER_CLASSES, ids=lambda cls: cls.__name__.removesuffix("Provider"))
def provider(request, start_provider):
    return start_provider(request.param)


def send_to_provider(provider, **fields):
    return send_message(provider.channel, build_message(provider.address, **fields))


def test_message_is_delivered_verbatim(provider):
    outcome = send_to_provider(provider, body=f"{SPECIAL_CHARACTERS}\n.\nThe end")

    assert (outcome.result, outcome.fault) == (Result.ACCEPTED, None)
    [(address, text)] = provider.delivered
    assert address == provider.address
    assert f"{SPECIAL_CHARACTERS}\n.\nThe end" in text


def test_rejection_affects_one_message(provider):
    provider.server.responses.enqueue(provider.rejection)

    rejected, next_outcome = send_messages(provider.channel, *[build_message(provider.address)] * 2)

    assert (rejected.result, rejected.fault) == (Result.REFUSED, None)
    assert all([rejected.reason, rejected.message, rejected.reply])
    assert next_outcome.result is Result.ACCEPTED
    assert len(provider.delivered) == 1


def test_temporary_error_is_not_sent(provider):
    provider.server.responses.enqueue(provider.temporary_error)

    outcome = send_to_provider(provider)

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, None)
    assert provider.delivered == []


def test_stopped_server_is_unreachable(provider):
    provider.server.stop()

    outcome = send_to_provider(provider)

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.UNREACHABLE)


def test_revoked_credentials_are_reported(provider):
    provider.revoke_credentials()

    outcome = send_to_provider(provider)

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.CREDENTIALS)
    assert provider.delivered == []


@pytest.mark.parametrize("response_name", ["dropped_response", "missing_response", "slow_response"])
def test_lost_response_is_unknown(provider, settings, response_name):
    if response_name != "dropped_response":
        setattr(settings, f"{provider.channel.upper()}_TIMEOUT_SECONDS", 1)
    provider.server.responses.enqueue(getattr(provider, response_name))

    outcome = send_to_provider(provider)

    assert (outcome.result, outcome.fault) == (Result.UNKNOWN, None)
    assert len(provider.delivered) == 1


def test_malformed_response_is_unknown(provider):
    provider.server.responses.enqueue(provider.malformed_response)

    assert send_to_provider(provider).result is Result.UNKNOWN


def test_sends_run_concurrently(provider):
    provider.server.responses.set_default(provider.held_response)

    async def use_adapter(adapter):
        bodies = [f"Number {number}." for number in range(adapter.concurrency)]
        sends = asyncio.gather(
            *(adapter.send(build_message(provider.address, body=body)) for body in bodies)
        )
        await asyncio.to_thread(wait_until, lambda: provider.server.held_count == len(bodies))
        provider.server.release_responses()
        return bodies, await sends

    bodies, outcomes = run_with_adapter(provider.channel, use_adapter)

    assert {outcome.result for outcome in outcomes} == {Result.ACCEPTED}
    assert {sum(body in text for _, text in provider.delivered) for body in bodies} == {1}


def test_outcome_and_logs_are_redacted(provider, caplog):
    provider.server.responses.enqueue(provider.rejection)
    outcomes = [send_to_provider(provider, body="Private text") for _ in range(2)]
    provider.server.stop()
    outcomes.append(send_to_provider(provider, body="Private text"))

    for private_value in (provider.secret, provider.address.lstrip("+"), "Private text"):
        assert private_value not in f"{outcomes} {caplog.text}"


@pytest.mark.parametrize("channel", ["in_app", "email", "sms", "telegram"])
def test_unconfigured_channel_has_no_adapter(channel, settings):
    settings.EMAIL_URL = settings.SMS_URL = settings.TELEGRAM_BOT_TOKEN = ""

    assert not is_channel_configured(channel)
    assert build_adapter(channel) is None
