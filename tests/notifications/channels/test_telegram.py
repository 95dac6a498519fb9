import pytest
import uvloop

from config.common.reasons import format_reason_in_english
from notifications.channels.telegram.adapter import MAX_CHAT_DELAY_SECONDS, ChatRateLimiter
from ops.demo.servers import http_responses
from outbound.clients.telegram import BotClient, get_utf16_length, truncate_text
from outbound.outcome import Fault, Result
from tests.notifications.channels.providers import (
    SPECIAL_CHARACTERS,
    TelegramProvider,
    build_message,
    send_message,
)
from tests.support.fakes.telegram import respond_rate_limited

CHAT_ID = TelegramProvider.address
LINK = "https://crm.example.com/deals/1?a=1&b=2"


@pytest.fixture
def telegram(start_provider):
    return start_provider(TelegramProvider).server


@pytest.fixture
def call_api(telegram):
    bot = BotClient(telegram.token, telegram.url)
    return lambda method, **parameters: uvloop.run(bot.call(method, **parameters))


def test_message_has_title_and_link(telegram):
    outcome = send_message(
        "telegram", build_message(CHAT_ID, title=SPECIAL_CHARACTERS, body="Текст", deep_link=LINK)
    )

    [chat_message] = telegram.messages
    assert (chat_message.text, chat_message.links) == (
        f"{SPECIAL_CHARACTERS}\nТекст\n\nOpen",
        [LINK],
    )
    assert outcome.remote_id == str(chat_message.id)


def test_long_body_is_truncated(telegram):
    send_message("telegram", build_message(CHAT_ID, body="🏠" * 3500, deep_link=LINK))

    assert telegram.messages[0].text.endswith("🏠…\n\nOpen")


def test_blocked_bot_is_address_fault(telegram):
    telegram.block_bot(int(CHAT_ID))

    outcome = send_message("telegram", build_message(CHAT_ID))

    assert (outcome.result, outcome.fault) == (Result.REFUSED, Fault.ADDRESS)


def test_unknown_chat_is_not_unlinked(telegram):
    outcome = send_message("telegram", build_message("777"))

    assert (outcome.result, outcome.fault) == (Result.REFUSED, None)


def test_proxy_403_is_credentials_fault(telegram):
    telegram.responses.enqueue(http_responses.respond_with(403, "<h1>Forbidden</h1>"))

    outcome = send_message("telegram", build_message(CHAT_ID))

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.CREDENTIALS)


def test_429_sets_retry_after(telegram):
    telegram.responses.enqueue(respond_rate_limited(17))

    assert send_message("telegram", build_message(CHAT_ID)).retry_after == 17


def test_chat_rate_limiter_bounds_delay():
    limiter = ChatRateLimiter(1)

    delays = [limiter.reserve_slot("busy", now=100) for _ in range(MAX_CHAT_DELAY_SECONDS + 2)]

    assert delays == [*range(MAX_CHAT_DELAY_SECONDS + 1), None]
    assert limiter.reserve_slot("another", now=100) == 0
    assert limiter.reserve_slot("busy", now=200) == 0


def test_repeated_edit_is_accepted(telegram, call_api):
    telegram.add_channel("news")
    message_id = call_api("sendMessage", chat_id="@news", text="First").result["message_id"]

    edits = [
        call_api("editMessageText", chat_id="@news", message_id=message_id, text="Second")
        for _ in range(2)
    ]

    assert [edit.outcome.result for edit in edits] == [Result.ACCEPTED] * 2
    assert [(chat_message.text, chat_message.edits) for chat_message in telegram.messages] == [
        ("Second", 1)
    ]


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"text": "<p>Hello</p>"}, "markup"),
        ({"text": "<b>Hello"}, "markup"),
        ({"text": "1 < 2"}, "markup"),
        ({"text": "🏠" * 2049}, "too long"),
        ({"text": "Hello", "chat_id": "@closed"}, "administrator"),
    ],
)
def test_rejection_has_specific_reason(telegram, call_api, parameters, reason):
    telegram.add_channel("closed", can_post=False)

    response = call_api("sendMessage", **{"chat_id": CHAT_ID, "parse_mode": "HTML"} | parameters)

    assert response.outcome.result is Result.REFUSED
    assert reason in format_reason_in_english(response.outcome.reason)
    assert telegram.messages == []


def test_offset_acknowledges_updates(telegram, call_api):
    [update] = call_api("getUpdates", timeout=5).result

    assert update["message"]["text"] == "/start"
    assert call_api("getUpdates", offset=update["update_id"] + 1).result == []
    assert call_api("getUpdates").result == []


def test_bot_and_chat_lookup(telegram, call_api):
    channel = telegram.add_channel("news")

    assert call_api("getMe").result["username"] == telegram.username
    assert call_api("getChat", chat_id="@news").result["id"] == channel.id


@pytest.mark.parametrize(("max_length", "expected"), [(6, "🏠🏠🏠"), (5, "🏠🏠…"), (4, "🏠…")])
def test_truncation_counts_utf16_units(max_length, expected):
    assert truncate_text("🏠🏠🏠", max_length) == expected
    assert get_utf16_length(expected) <= max_length
