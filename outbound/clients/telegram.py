"""A small client for Telegram's Bot API, shared by the channel and the destination."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound import http
from outbound.outcome import Fault, Outcome, Result

CANNOT_POST = define_reason(
    "telegram.cannot_post", _("The bot may not post in this chat: make it an administrator.")
)
BOT_BLOCKED = define_reason("telegram.bot_blocked", _("The person has blocked the bot."))
ACCOUNT_DELETED = define_reason("telegram.account_deleted", _("The Telegram account was deleted."))
BOT_REMOVED = define_reason("telegram.bot_removed", _("The bot was removed from the chat."))
CHAT_NOT_FOUND = define_reason("telegram.chat_not_found", _("The bot does not know this chat."))
CHAT_MIGRATED = define_reason("telegram.chat_migrated", _("The group has a new id in Telegram."))
MESSAGE_DELETED = define_reason(
    "telegram.message_deleted", _("The message was deleted in Telegram.")
)
INVALID_MARKUP = define_reason(
    "telegram.invalid_markup", _("Telegram cannot read the text's markup.")
)
TEXT_TOO_LONG = define_reason("telegram.text_too_long", _("The text is too long for Telegram."))
ENTITIES_TOO_LONG = define_reason(
    "telegram.entities_too_long",
    _("The addresses of the text's links are too long for one Telegram message."),
)
INVALID_TOKEN = define_reason(
    "telegram.invalid_token", _("Telegram does not accept the bot's token.")
)

MAX_TEXT_LENGTH = 4096
"""In UTF-16 units, after the markup is parsed."""
MAX_MARKUP_BYTES = 32_768
"""In UTF-8, before the markup is parsed."""
MAX_ENTITY_COUNT = 100
"""Telegram silently drops the entities (styles and links) after this many."""
MAX_ENTITY_BYTES = 9500
"""For all entities, with their URLs. Telegram gives this number as an approximation."""

# (description pattern, reason, fault). Telegram's error codes do not distinguish these cases.
API_ERROR_PATTERNS: list[tuple[str, str, Fault | None]] = [
    ("bot was blocked", BOT_BLOCKED, Fault.ADDRESS),
    ("user is deactivated", ACCOUNT_DELETED, Fault.ADDRESS),
    ("bot was kicked", BOT_REMOVED, Fault.ADDRESS),
    # Another bot's token causes these for every chat, so they do not prove an invalid address.
    ("chat not found|can't initiate", CHAT_NOT_FOUND, None),
    ("not a member|rights|write_forbidden|member list is inaccessible", CANNOT_POST, None),
    ("upgraded to a supergroup", CHAT_MIGRATED, None),
    ("logged out", INVALID_TOKEN, Fault.CREDENTIALS),
    ("message to edit not found", MESSAGE_DELETED, None),
    ("can't parse entities", INVALID_MARKUP, None),
    ("entities_too_long", ENTITIES_TOO_LONG, None),
    ("too.long", TEXT_TOO_LONG, None),
]


@dataclass(frozen=True)
class ApiResponse:
    outcome: Outcome
    result: Any = None
    """The method's return value, if it was accepted. None for an edit that changed nothing."""


@dataclass(frozen=True)
class BotClient:
    token: str = field(repr=False)
    api_url: str
    timeout: float = 30
    """The total timeout of a call in seconds. It must exceed the `timeout` of `getUpdates`."""

    async def call(self, method: str, /, **parameters: Any) -> ApiResponse:
        """Call the Bot API `method` with `parameters`.

        Network and API errors are returned as outcomes, never raised. The id of a sent message is
        the outcome's `remote_id`.
        """
        request = http.Request(
            url=f"{self.api_url.rstrip('/')}/bot{self.token}/{method}",
            timeout=self.timeout,
            headers={"Content-Type": "application/json"},
            body=json.dumps(parameters).encode(),
            # Only the part after the colon, which an echoed URL may percent-encode.
            secrets=(self.token.rpartition(":")[2],),
        )
        try:
            return classify_response(await http.fetch(request))
        except http.TransportError as error:
            return ApiResponse(error.outcome)


def classify_response(response: http.Response) -> ApiResponse:
    """Return the outcome of a Bot API call, and its result if it succeeded."""
    match response.json:
        case {"ok": True, "result": result} if response.status == 200:
            message_id = result.get("message_id", "") if isinstance(result, dict) else ""
            return ApiResponse(response.outcome(Result.ACCEPTED, remote_id=str(message_id)), result)
        case {"ok": False, "description": str(description)} if 400 <= response.status < 500:
            outcome = _classify_api_error(response, description)
            return ApiResponse(replace(outcome, message=description))
    return ApiResponse(_classify_non_api_response(response))


def get_utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def is_linkable(url: str) -> bool:
    """Return whether Telegram keeps a link to `url`: HTTP or HTTPS, with a dot in the host."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and "." in (parts.hostname or "")


def truncate_text(text: str, max_length: int) -> str:
    """Truncate plain `text` to `max_length` UTF-16 units, never inside a surrogate pair."""
    if get_utf16_length(text) <= max_length:
        return text
    prefix = text.encode("utf-16-le")[: 2 * max(max_length - 1, 0)]
    return prefix.decode("utf-16-le", errors="ignore").rstrip() + "…"


def _classify_api_error(response: http.Response, description: str) -> Outcome:
    if "message is not modified" in description:
        return response.outcome(Result.ACCEPTED)
    if response.status in (401, 404):
        return response.outcome(Result.REFUSED, INVALID_TOKEN, fault=Fault.CREDENTIALS)
    match response.json:
        case {"parameters": {"retry_after": int(seconds)}} if response.status == 429:
            seconds = min(max(seconds, 0), http.MAX_RETRY_AFTER_SECONDS)
            return replace(http.read_status(response), retry_after=seconds)
    for pattern, reason, fault in API_ERROR_PATTERNS:
        if re.search(pattern, description, re.IGNORECASE):
            return response.outcome(Result.REFUSED, reason, fault=fault)
    return http.read_status(response)


def _classify_non_api_response(response: http.Response) -> Outcome:
    """Classify a Telegram server error, or a response from a proxy in front of Telegram."""
    outcome = http.read_status(response)
    if outcome.result is Result.ACCEPTED:
        return http.build_inconclusive_outcome(response)
    if outcome.result is Result.REFUSED and response.status != 413:
        return replace(outcome, fault=Fault.CREDENTIALS)
    return outcome
