"""A Telegram channel. There is no lookup, so only a person can settle an unanswered post."""

import json
import re
from dataclasses import replace
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from outbound.clients.telegram import CANNOT_POST, BotClient
from outbound.outcome import Outcome, Result
from publishing.destinations.base import Adapter, Parcel, Post, PublishResult, UpdateConflict
from publishing.destinations.fields import SecretField
from publishing.destinations.telegram.markup import to_text
from publishing.destinations.telegram.message import compose

LINK = re.compile(
    r"(?:https?://)?(?:t|telegram)\.me/(?:c/(?P<id>\d+)|(?:s/)?(?P<name>[a-z]\w{3,}))"
    r"(?:/(?P<message>\d+))?/?(?:\?.*)?",
    re.ASCII | re.IGNORECASE,
)


class TelegramSettings(forms.Form):
    chat = forms.CharField(
        label=_("Telegram channel"),
        max_length=200,
        help_text=_("Its @name or link. For a private channel, the link to any of its posts."),
    )
    bot_token = SecretField(
        label=_("Bot token"),
        validators=[
            RegexValidator(r"^\d+:[\w-]+$", _("A bot token is digits, a colon and a long key."))
        ],
        help_text=_("From @BotFather. Make the bot an administrator of the channel."),
    )

    def clean_chat(self) -> str:
        text: str = self.cleaned_data["chat"].lower()
        if link := LINK.fullmatch(text):
            return _chat_in(link)
        if re.fullmatch(r"-\d+|@?[a-z]\w{3,}", text, re.ASCII):
            return text if text[0] in "-@" else f"@{text}"
        raise ValidationError(
            _("Enter the channel's @name, or a link to one of its posts. An invitation won't do.")
        )


class Telegram(Adapter):
    """A remote id is `chat/message`, since every chat numbers its messages from 1."""

    kind = "telegram"
    label = _("Telegram channel")
    Settings = TelegramSettings
    address_fields = ("chat",)

    @property
    def front_page(self) -> str:
        # A private channel's link needs a message, and one past the end opens the latest.
        return _link_to(self._chat) + ("" if self._chat.startswith("@") else "/999999999")

    def render(self, post: Post) -> str:
        message: dict[str, Any] = {"text": compose(post), "parse_mode": "HTML"}
        if shown_below := post.link or post.cover_url:
            message["link_preview_options"] = {"url": shown_below}
        return json.dumps(message, ensure_ascii=False)

    def preview(self, payload: str) -> str:
        return to_text(json.loads(payload)["text"])

    async def send(self, parcel: Parcel) -> Outcome:
        message = json.loads(parcel.payload)
        return await (self._edit(parcel, message) if parcel.remote.id else self._post(message))

    def remote_id_from(self, url: str) -> str:
        if not ((link := LINK.fullmatch(url)) and link["message"]):
            return ""
        # A name can be compared only with a name, and an id with an id.
        chat = _chat_in(link)
        is_another = chat[0] == self._chat[0] and chat != self._chat
        return "" if is_another else f"{self._chat}/{link['message']}"

    async def check(self) -> Outcome:
        bot_id = int(self.credentials["bot_token"].partition(":")[0])
        answer = await self._bot.call("getChatMember", chat_id=self._chat, user_id=bot_id)
        match answer.result:
            case {"status": "left" | "kicked"} | {"can_post_messages": False}:
                return replace(answer.outcome, result=Result.REFUSED, reason=CANNOT_POST)
        return answer.outcome

    async def _post(self, message: dict[str, Any]) -> Outcome:
        answer = await self._bot.call("sendMessage", chat_id=self._chat, **message)
        match answer.result:
            case {"message_id": int(number), "chat": {"id": int(chat_id)} as chat}:
                url = f"{_link_to(chat.get('username') or str(chat_id))}/{number}"
                return replace(answer.outcome, remote_id=f"{chat_id}/{number}", remote_url=url)
        return replace(answer.outcome, remote_id="")

    async def _edit(self, parcel: Parcel, message: dict[str, Any]) -> Outcome:
        chat, number = parcel.remote.id.split("/")
        answer = await self._bot.call(
            "editMessageText", chat_id=chat, message_id=int(number), **message
        )
        gone = re.search("message to edit not found|MESSAGE_ID_INVALID", answer.outcome.message)
        return PublishResult.from_outcome(
            answer.outcome, remote_id="", problem=UpdateConflict.POST_MISSING if gone else ""
        )

    @property
    def _chat(self) -> str:
        return str(self.options["chat"])

    @property
    def _bot(self) -> BotClient:
        return BotClient(self.credentials["bot_token"], settings.TELEGRAM_API_URL, self.timeout)


def _chat_in(link: re.Match[str]) -> str:
    return f"-100{link['id']}" if link["id"] else f"@{link['name'].lower()}"


def _link_to(chat: str) -> str:
    place = f"c/{chat.removeprefix('-100')}" if chat.startswith("-") else chat.removeprefix("@")
    return f"https://t.me/{place}"
