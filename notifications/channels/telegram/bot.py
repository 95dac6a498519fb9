"""Handles the commands that users send to the bot. It long-polls, so it needs no public URL."""

import asyncio
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import structlog
from asgiref.sync import async_to_sync
from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from config.common.db import execute_prepared
from config.common.reasons import format_reason_in_english
from notifications.channels.telegram.links import link_chat, unlink_chat
from notifications.kinds.registry import get_interface_language
from notifications.preferences.recipients import load_recipients
from outbound.backoff import Backoff
from outbound.clients.telegram import BotClient
from outbound.outcome import Result
from outbound.worker.db_executor import DatabaseExecutor

log = structlog.get_logger(__name__)

LONG_POLL_TIMEOUT_SECONDS = 25
STANDBY_INTERVAL_SECONDS = 5
RETRY_BACKOFF = Backoff(initial_delay=1, max_delay=60)


class BotUnavailable(Exception):
    """A Bot API call failed. The message is the reason, in English."""


@dataclass(frozen=True)
class BotReply:
    chat_id: int
    text: str


def get_bot_username() -> str:
    """Return the username of the configured bot, or raise `BotUnavailable`."""
    return _fetch_username(_build_client(timeout=10))


async def poll_updates() -> None:
    """Receive and handle updates until cancelled, retrying after any error.

    Every dispatcher runs this. The one that holds the lock polls, and the others are on standby.
    """
    database, failure_count = DatabaseExecutor("telegram"), 0
    try:
        while True:
            try:
                await _poll_while_locked(database)
                failure_count = 0
            except BotUnavailable as error:
                log.warning("telegram-unheard", reason=str(error))
                failure_count += 1
            except Exception:
                log.exception("telegram-crashed")
                failure_count += 1
            if failure_count:
                await asyncio.sleep(RETRY_BACKOFF.get_delay(failure_count))
            else:
                await asyncio.sleep(STANDBY_INTERVAL_SECONDS)
    finally:
        await database.close()


def handle_update(update: dict[str, Any]) -> BotReply | None:
    """Apply `update`, and return the reply to send, if any.

    Commands work only in a private chat. Linking a group would show one recipient's notifications
    to all of its members.
    """
    match update:
        case {"my_chat_member": {"chat": {"id": int(chat_id)}, "new_chat_member": member}}:
            if member["status"] == "kicked":
                unlink_chat(chat_id)
        case {"message": {"chat": {"id": int(chat_id), "type": "private"}, "text": str(text)}}:
            language = update["message"].get("from", {}).get("language_code", "")
            with translation.override(get_interface_language(language)):
                return BotReply(chat_id, handle_command(text, chat_id))
    return None


def handle_command(text: str, chat_id: int) -> str:
    """Run the command `text` for `chat_id`, and return the text of the reply."""
    match text.split():
        case ["/start", code] if user_id := link_chat(code, chat_id):
            locale = load_recipients([user_id])[user_id].locale
            with translation.override(get_interface_language(locale)):
                return _("Connected. Your notifications will arrive here. Send /stop to end them.")
        case ["/start", _code]:
            return _("This link has expired or was used. Get a new one in your settings.")
        case ["/stop"]:
            unlink_chat(chat_id)
            return _("Disconnected. No more notifications will arrive here.")
    return _("This bot only sends notifications. Connect it in your settings, or send /stop.")


async def _poll_while_locked(database: DatabaseExecutor) -> None:
    """Poll for as long as this process holds the listener lock.

    Each request fetches one update and acknowledges the last, so a crash repeats at most one.
    """
    bot = _build_client(timeout=LONG_POLL_TIMEOUT_SECONDS + 10)
    offset_parameter: dict[str, int] = {}
    while await database.run_with_retry(_try_acquire_listener_lock):
        updates = await _call_api(
            bot,
            "getUpdates",
            limit=1,
            timeout=LONG_POLL_TIMEOUT_SECONDS,
            allowed_updates=["message", "my_chat_member"],
            **offset_parameter,
        )
        # An offset is used only once: after a week without updates, Telegram resets their ids.
        offset_parameter = {"offset": updates[-1]["update_id"] + 1} if updates else {}
        for update in updates:
            if reply := await database.run_with_retry(partial(handle_update, update)):
                await bot.call("sendMessage", chat_id=reply.chat_id, text=reply.text)


def _try_acquire_listener_lock() -> bool:
    """Return whether this thread's connection holds the lock, which lasts until it closes.

    Telegram allows only one concurrent `getUpdates` call for a bot.
    """
    return bool(execute_prepared("SELECT pg_try_advisory_lock(hashtext('vestnik_telegram'))")[0][0])


def _build_client(*, timeout: float) -> BotClient:
    return BotClient(settings.TELEGRAM_BOT_TOKEN, settings.TELEGRAM_API_URL, timeout)


@cache
def _fetch_username(bot: BotClient) -> str:
    return str(async_to_sync(_call_api)(bot, "getMe")["username"])


async def _call_api(bot: BotClient, method: str, **parameters: Any) -> Any:
    response = await bot.call(method, **parameters)
    if response.outcome.result is not Result.ACCEPTED:
        reason = format_reason_in_english(response.outcome.reason)
        raise BotUnavailable(f"{reason} {response.outcome.message}".strip())
    return response.result
