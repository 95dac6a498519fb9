"""Sends notifications through the Telegram Bot API."""

import asyncio
import time
from html import escape

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from notifications.channels.base import Adapter, Message, get_channel_labels, normalize_http_outcome
from outbound.clients.telegram import MAX_TEXT_LENGTH, BotClient, get_utf16_length, truncate_text
from outbound.outcome import Outcome, Result

CHAT_RATE_LIMITED = define_reason(
    "telegram.chat_rate_limited", _("Too many messages are waiting for this chat.")
)

# At one message per second, this many waiting sends is below the default TELEGRAM_CONCURRENCY,
# so one busy chat cannot occupy every slot.
MAX_CHAT_DELAY_SECONDS = 10


class TelegramAdapter(Adapter):
    """Sends as the bot that `token` identifies, within a rate limit for each chat."""

    def __init__(self, token: str) -> None:
        self._bot = BotClient(token, settings.TELEGRAM_API_URL, settings.TELEGRAM_TIMEOUT_SECONDS)
        self._rate_limiter = ChatRateLimiter(settings.TELEGRAM_CHAT_RATE)
        self.concurrency = settings.TELEGRAM_CONCURRENCY
        self.rate = settings.TELEGRAM_RATE
        self.timeout = self._bot.timeout + MAX_CHAT_DELAY_SECONDS

    async def send(self, message: Message) -> Outcome:
        delay_seconds = self._rate_limiter.reserve_slot(message.address, time.monotonic())
        if delay_seconds is None:
            return Outcome(result=Result.NOT_SENT, reason=CHAT_RATE_LIMITED)
        await asyncio.sleep(delay_seconds)
        response = await self._bot.call(
            "sendMessage",
            chat_id=message.address,
            text=render_html(message),
            parse_mode="HTML",
            link_preview_options={"is_disabled": True},
        )
        return normalize_http_outcome(response.outcome, message)


def render_html(message: Message) -> str:
    """Return `message` as Telegram HTML: a bold title, the body truncated to fit, and a link."""
    label = get_channel_labels(message.locale).open_link
    max_body_length = MAX_TEXT_LENGTH - get_utf16_length(f"{message.title}\n\n\n{label}")
    body = truncate_text(message.body, max_body_length)
    text = f"<b>{escape(message.title)}</b>\n{escape(body)}"
    # A link and not a button: Telegram rejects the whole message if it rejects a button's URL.
    if message.web_link:
        text += f'\n\n<a href="{escape(message.web_link)}">{label}</a>'
    return text


class ChatRateLimiter:
    """Limits this process to `rate` messages per second for each chat, or not at all if it is 0.

    Several processes can exceed the rate together. Telegram then responds with 429.
    """

    def __init__(self, rate: int) -> None:
        self._interval_seconds = 1 / rate if rate else 0
        self._next_slots: dict[str, float] = {}

    def reserve_slot(self, chat_id: str, now: float) -> float | None:
        """Reserve the next send to `chat_id`, and return its delay from `now` in seconds.

        Return None, and reserve nothing, if the delay would exceed `MAX_CHAT_DELAY_SECONDS`.
        """
        self._next_slots = {key: slot for key, slot in self._next_slots.items() if slot > now}
        slot = self._next_slots.get(chat_id, now)
        if slot - now > MAX_CHAT_DELAY_SECONDS:
            return None
        self._next_slots[chat_id] = slot + self._interval_seconds
        return slot - now
