"""The Telegram channel adapter.

The Bot API has no lookup, so only a user can resolve a new post whose result is unknown.
"""

import json
import re
from dataclasses import replace
from html import escape
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.encoding import uri_to_iri
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason, format_reason
from outbound.clients.telegram import (
    CANNOT_POST,
    MAX_ENTITY_BYTES,
    MAX_ENTITY_COUNT,
    MAX_MARKUP_BYTES,
    MAX_TEXT_LENGTH,
    BotClient,
    get_utf16_length,
    is_linkable,
    truncate_text,
)
from outbound.outcome import Outcome, Result
from publishing.destinations.base import (
    Adapter,
    Parcel,
    Post,
    PublishResult,
    Unfit,
    UpdateConflict,
)
from publishing.destinations.fields import SecretField
from publishing.destinations.telegram.markup import (
    build_excerpt,
    convert_html,
    count_entities,
    count_entity_bytes,
    list_body_omissions,
    strip_markup,
)

LINK_MISSING = define_reason(
    "telegram.link_missing",
    _(
        "The site that this teaser leads to gave no link to its post. "
        "Press “Give the post's link” beside that site on the article's card."
    ),
)
POST_TOO_LONG = define_reason(
    "telegram.post_too_long",
    _(
        "The text is too long for one Telegram message. Shorten it, or have the destination "
        "link to a site, so that it gets a teaser. Characters:"
    ),
)
TOO_MANY_ENTITIES = define_reason(
    "telegram.too_many_entities",
    _("The text has more links and styles than a Telegram message can hold:"),
)
LINKS_TOO_LONG = define_reason(
    "telegram.links_too_long",
    _(
        "The addresses of the text's links are too long for one Telegram message. "
        "Remove or shorten some of them. Bytes:"
    ),
)
MARKUP_TOO_LONG = define_reason(
    "telegram.markup_too_long",
    _("The text with its markup is too large for one Telegram message. Shorten it. Bytes:"),
)
COVER_OMITTED = define_reason(
    "telegram.cover_omitted", _("The cover is left out: Telegram cannot open its address.")
)

# With these limits and those of the article's fields, a teaser never exceeds MAX_TEXT_LENGTH.
MAX_EXCERPT_LENGTH = 600
MAX_LINK_TEXT_LENGTH = 200

CHANNEL_URL_PATTERN = re.compile(
    r"(?:https?://)?(?:t|telegram)\.me/(?:c/(?P<id>\d+)|(?:s/)?(?P<name>[a-z]\w{3,}))"
    r"(?:/(?P<message_id>\d+))?/?(?:\?.*)?",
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
        """Normalize a channel name, ID or URL to a Bot API `chat_id`."""
        text: str = self.cleaned_data["chat"].lower()
        if url_match := CHANNEL_URL_PATTERN.fullmatch(text):
            return extract_chat_id(url_match)
        if re.fullmatch(r"-\d+|@?[a-z]\w{3,}", text, re.ASCII):
            return text if text[0] in "-@" else f"@{text}"
        raise ValidationError(
            _("Enter the channel's @name, or a link to one of its posts. An invitation won't do.")
        )


class TelegramAdapter(Adapter):
    """Posts each article as one channel message, and edits that message for an update.

    A remote ID is `chat_id/message_id`, because message IDs are unique only within a chat.
    """

    kind = "telegram"
    label = _("Telegram channel")
    Settings = TelegramSettings
    address_fields = ("chat",)

    @property
    def chat_id(self) -> str:
        return str(self.options["chat"])

    @property
    def bot(self) -> BotClient:
        return BotClient(self.credentials["bot_token"], settings.TELEGRAM_API_URL, self.timeout)

    @property
    def front_page(self) -> str:
        # A private channel's URL requires a message ID. An ID past the end opens the last message.
        suffix = "" if self.chat_id.startswith("@") else "/999999999"
        return build_chat_url(self.chat_id) + suffix

    def render(self, post: Post) -> str:
        message: dict[str, Any] = {"text": render_message_text(post), "parse_mode": "HTML"}
        if is_linkable(preview_url := post.link or post.cover_url):
            message["link_preview_options"] = {"url": preview_url}
        if omissions := list_omissions(post):
            message["omissions"] = omissions  # For `preview` only.
        return json.dumps(message, ensure_ascii=False)

    def preview(self, payload: str) -> str:
        message = json.loads(payload)
        warnings = [f"⚠ {format_reason(reason)}" for reason in message.get("omissions", [])]
        return "\n\n".join(filter(None, ["\n".join(warnings), strip_markup(message["text"])]))

    async def send(self, parcel: Parcel) -> Outcome:
        message = json.loads(parcel.payload)
        message.pop("omissions", None)
        if parcel.remote.id:
            return await self.edit_message(parcel.remote.id, message)
        return await self.create_message(message)

    def remote_id_from(self, url: str) -> str:
        url_match = CHANNEL_URL_PATTERN.fullmatch(url)
        if not (url_match and url_match["message_id"]):
            return ""
        # An @name is comparable only with an @name, and a numeric ID only with a numeric ID.
        chat_id = extract_chat_id(url_match)
        is_other_chat = chat_id[0] == self.chat_id[0] and chat_id != self.chat_id
        return "" if is_other_chat else f"{self.chat_id}/{url_match['message_id']}"

    async def check(self) -> Outcome:
        bot_id = int(self.credentials["bot_token"].partition(":")[0])
        response = await self.bot.call("getChatMember", chat_id=self.chat_id, user_id=bot_id)
        match response.result:
            case {"status": "left" | "kicked"} | {"can_post_messages": False}:
                return replace(response.outcome, result=Result.REFUSED, reason=CANNOT_POST)
        return response.outcome

    async def create_message(self, message: dict[str, Any]) -> Outcome:
        """Post `message` to the channel, and return an outcome with its remote ID and URL."""
        response = await self.bot.call("sendMessage", chat_id=self.chat_id, **message)
        match response.result:
            case {"message_id": int(message_id), "chat": {"id": int(chat_id)} as chat}:
                chat_url = build_chat_url(chat.get("username") or str(chat_id))
                return replace(
                    response.outcome,
                    remote_id=f"{chat_id}/{message_id}",
                    remote_url=f"{chat_url}/{message_id}",
                )
        return replace(response.outcome, remote_id="")

    async def edit_message(self, remote_id: str, message: dict[str, Any]) -> Outcome:
        """Replace the content of the message `remote_id` with `message`."""
        chat_id, message_id = remote_id.split("/")
        response = await self.bot.call(
            "editMessageText", chat_id=chat_id, message_id=int(message_id), **message
        )
        outcome = response.outcome
        is_missing = re.search("message to edit not found|MESSAGE_ID_INVALID", outcome.message)
        return PublishResult.from_outcome(
            outcome, remote_id="", problem=UpdateConflict.POST_MISSING if is_missing else ""
        )


def render_message_text(post: Post) -> str:
    """Return `post` in Telegram's HTML: a teaser if `post.link` is set, or else the full text.

    Raise `Unfit` if `post.link` is empty, or if the message exceeds one of Telegram's limits.
    """
    title = f"<b>{escape(post.title, quote=False)}</b>"
    summary = escape(post.summary, quote=False)
    if post.link is None:
        paragraphs = [title, summary, convert_html(post.body)]
    elif post.link:
        summary = summary or build_excerpt(convert_html(post.body), MAX_EXCERPT_LENGTH)
        paragraphs = [title, summary, render_teaser_link(post.link)]
    else:
        raise Unfit(LINK_MISSING)
    text = "\n\n".join(filter(None, paragraphs))
    check_message_limits(text)
    return text


def render_teaser_link(url: str) -> str:
    """Return a link to `url`, or the whole of `url` as text if Telegram would drop the link."""
    if not is_linkable(url):
        return escape(url, quote=False)
    link_text = escape(truncate_text(uri_to_iri(url), MAX_LINK_TEXT_LENGTH), quote=False)
    return f'<a href="{escape(url)}">{link_text}</a>'


def check_message_limits(markup: str) -> None:
    """Raise `Unfit` with the size and the limit if `markup` exceeds one of Telegram's limits."""
    for reason, size, limit in (
        (POST_TOO_LONG, get_utf16_length(strip_markup(markup)), MAX_TEXT_LENGTH),
        (TOO_MANY_ENTITIES, count_entities(markup), MAX_ENTITY_COUNT),
        (LINKS_TOO_LONG, count_entity_bytes(markup), MAX_ENTITY_BYTES),
        (MARKUP_TOO_LONG, len(markup.encode()), MAX_MARKUP_BYTES),
    ):
        if size > limit:
            raise Unfit(reason, f"{size} / {limit}")


def list_omissions(post: Post) -> list[str]:
    """Return a reason for each part of `post` that its full-text message cannot show."""
    if post.link is not None:
        return []
    is_cover_omitted = post.cover_url and not is_linkable(post.cover_url)
    return ([COVER_OMITTED] if is_cover_omitted else []) + list_body_omissions(post.body)


def extract_chat_id(url_match: re.Match[str]) -> str:
    """Return the Bot API `chat_id` for a match of CHANNEL_URL_PATTERN."""
    return f"-100{url_match['id']}" if url_match["id"] else f"@{url_match['name'].lower()}"


def build_chat_url(chat_id: str) -> str:
    """Return the t.me URL for `chat_id`, which is a numeric ID or a username."""
    if chat_id.startswith("-"):
        return f"https://t.me/c/{chat_id.removeprefix('-100')}"
    return f"https://t.me/{chat_id.removeprefix('@')}"
