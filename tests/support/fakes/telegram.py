"""A fake of Telegram's Bot API, based on its documentation."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from aiohttp import web

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer, RecordedRequest
from ops.demo.servers.http_responses import FakeResponse
from tests.support.fakes import telegram_html

BOT = {"id": 7000000001, "is_bot": True, "first_name": "Vestnik", "username": "vestnik_sandbox_bot"}
MAX_TEXT_LENGTH = 4096
MAX_MARKUP_BYTES = 32_768
MAX_ENTITY_BYTES = 9500

type Json = dict[str, Any]


@dataclass
class Chat:
    id: int
    type: str
    username: str = ""
    blocked: bool = False
    """For a private chat: whether the user has blocked the bot."""
    can_post: bool = True
    """For a channel: whether the bot is an administrator with permission to post."""

    @property
    def json(self) -> Json:
        names = {"username": self.username, "title": self.username} if self.username else {}
        return {"id": self.id, "type": self.type, **names}


@dataclass
class BotMessage:
    """`markup` is the text as the bot sent it, and `text` is the result of parsing it."""

    id: int
    chat: Chat
    markup: str
    text: str
    links: list[str]
    edits: int = 0
    date: int = field(default_factory=lambda: int(time.time()))

    @property
    def json(self) -> Json:
        return {"message_id": self.id, "date": self.date, "chat": self.chat.json, "text": self.text}


class BotApiError(Exception):
    def __init__(self, status: int, description: str) -> None:
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}


def respond_rate_limited(seconds: int) -> http_responses.ScriptedResponse:
    body = BotApiError(429, f"Too Many Requests: retry after {seconds}").body
    return http_responses.respond_with(429, body | {"parameters": {"retry_after": seconds}})


class FakeTelegramServer(FakeHttpServer):
    """Set TELEGRAM_API_URL to `url`. Accepts JSON requests, and any of `http_responses`."""

    def __init__(self, *, port: int | None = None) -> None:
        super().__init__(port=port)
        self.token = f"{BOT['id']}:sandbox-key-of-no-real-bot"
        self.username = BOT["username"]
        self.chats: dict[int, Chat] = {}
        self.messages: list[BotMessage] = []
        self.updates: list[Json] = []
        self._ids = count(1)
        self._methods: dict[str, Callable[[Json], object]] = {
            "getme": lambda parameters: BOT,
            "getchat": lambda parameters: self._get_chat(parameters).json,
            "getchatmember": self._get_chat_member,
            "getupdates": self._get_updates,
            "sendmessage": self._send_message,
            "editmessagetext": self._edit_message_text,
        }
        self.add_route("/bot", self._handle_api_call)

    def add_channel(self, username: str, *, can_post: bool = True) -> Chat:
        chat = Chat(-1001000000000 - next(self._ids), "channel", username, can_post=can_post)
        return self.chats.setdefault(chat.id, chat)

    def send_user_message(self, user_id: int, text: str) -> Chat:
        """Simulate a message from `user_id` to the bot, which permits the bot to reply."""
        chat = self.chats.setdefault(user_id, Chat(user_id, "private"))
        chat.blocked = False
        self._add_update("message", chat, message_id=next(self._ids), text=text)
        return chat

    def block_bot(self, user_id: int) -> None:
        chat = self.chats[user_id]
        chat.blocked = True
        self._add_update("my_chat_member", chat, new_chat_member={"user": BOT, "status": "kicked"})

    def get_messages_to(self, chat_id: int) -> list[BotMessage]:
        return [message for message in self.messages if message.chat.id == chat_id]

    def _add_update(self, update_type: str, chat: Chat, **details: object) -> None:
        user = {"id": chat.id, "is_bot": False, "first_name": "Sandbox"}
        event = {"chat": chat.json, "from": user, "date": int(time.time()), **details}
        self.updates.append({"update_id": next(self._ids), update_type: event})

    async def handle_request(self, connection: web.Request) -> web.Response:
        """Delay a getUpdates request while there are no updates, for at most its `timeout`."""
        if connection.path.lower().endswith("/getupdates") and await connection.read():
            parameters = await connection.json()
            deadline = time.monotonic() + parameters.get("timeout", 0)
            while not self._get_pending_updates(parameters) and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        return await super().handle_request(connection)

    def _handle_api_call(self, request: RecordedRequest) -> FakeResponse:
        token, _, name = request.path.removeprefix("/bot").partition("/")
        try:
            if token != self.token:
                raise BotApiError(401, "Unauthorized")
            if (method := self._methods.get(name.lower())) is None:
                raise BotApiError(404, "Not Found")
            return FakeResponse(
                200, {"ok": True, "result": method(request.json if request.body else {})}
            )
        except BotApiError as error:
            return FakeResponse(error.status, error.body)

    def _get_chat(self, parameters: Json) -> Chat:
        chat_id = str(parameters.get("chat_id")).lower()
        for chat in self.chats.values():
            if chat_id in (str(chat.id), f"@{chat.username.lower()}"):
                return chat
        raise BotApiError(400, "Bad Request: chat not found")

    def _get_writable_chat(self, parameters: Json) -> Chat:
        chat = self._get_chat(parameters)
        if chat.blocked:
            raise BotApiError(403, "Forbidden: bot was blocked by the user")
        if not chat.can_post:
            raise BotApiError(403, "Forbidden: bot is not a member of the channel chat")
        return chat

    def _get_chat_member(self, parameters: Json) -> Json:
        self._get_writable_chat(parameters)
        return {"user": BOT, "status": "administrator", "can_post_messages": True}

    def _get_pending_updates(self, parameters: Json) -> list[Json]:
        return [u for u in self.updates if u["update_id"] >= parameters.get("offset", 0)]

    def _get_updates(self, parameters: Json) -> list[Json]:
        """Delete the updates before `offset`, which acknowledges them, and return the rest."""
        while self.updates and self.updates[0]["update_id"] < parameters.get("offset", 0):
            self.updates.pop(0)
        return self.updates[: parameters.get("limit", 100)]

    def _send_message(self, parameters: Json) -> Json:
        message = BotMessage(
            next(self._ids), self._get_writable_chat(parameters), *parse_message_text(parameters)
        )
        self.messages.append(message)
        return message.json

    def _edit_message_text(self, parameters: Json) -> Json:
        messages_by_id = {
            str(m.id): m for m in self.get_messages_to(self._get_writable_chat(parameters).id)
        }
        markup, text, links = parse_message_text(parameters)
        if (message := messages_by_id.get(str(parameters.get("message_id")))) is None:
            raise BotApiError(400, "Bad Request: message to edit not found")
        if message.markup == markup:
            raise BotApiError(400, "Bad Request: message is not modified")
        message.markup, message.text, message.links = markup, text, links
        message.edits += 1
        return message.json


def parse_message_text(parameters: Json) -> tuple[str, str, list[str]]:
    markup = parameters.get("text", "")
    if len(markup.encode()) > MAX_MARKUP_BYTES:
        raise BotApiError(400, "Bad Request: text is too long")
    try:
        is_html = parameters.get("parse_mode", "").upper() == "HTML"
        text, entities = telegram_html.parse_entities(markup) if is_html else (markup, [])
    except ValueError as error:
        raise BotApiError(400, f"Bad Request: can't parse entities: {error}") from None
    if not (text := text.strip()):
        raise BotApiError(400, "Bad Request: message text is empty")
    if len(text.encode("utf-16-le")) > 2 * MAX_TEXT_LENGTH:
        raise BotApiError(400, "Bad Request: message is too long")
    if sum(entity.byte_count for entity in entities) > MAX_ENTITY_BYTES:
        raise BotApiError(400, "Bad Request: ENTITIES_TOO_LONG")
    return markup, text, [entity.url for entity in entities if entity.url]
