"""The email channel. Each email has a plain-text part, and the same text in an HTML layout."""

from functools import cache
from html import escape

from django.conf import settings
from django.utils.translation import gettext_lazy as _
from minijinja import Environment

from config.common.reasons import define_reason
from notifications.channels.base import Adapter, ExternalChannelSpec, Message, get_channel_labels
from notifications.preferences.unsubscribe import UnsubscribeLink
from outbound.clients.smtp.mime import (
    compose_message,
    encode_envelope_address,
    encode_mailbox_header,
    encode_text_header,
    parse_mailbox,
)
from outbound.clients.smtp.pool import Envelope, SmtpPool
from outbound.clients.smtp.server import SmtpServer
from outbound.outcome import Outcome, Result

INVALID_ADDRESS = define_reason("email.invalid_address", _("This is not an email address."))


class EmailAdapter(Adapter):
    """Sends email through a pool of connections to the SMTP server at `url`."""

    def __init__(self, url: str) -> None:
        self.concurrency = settings.EMAIL_CONCURRENCY
        self.rate = settings.EMAIL_RATE
        self.timeout = settings.EMAIL_TIMEOUT_SECONDS
        self._pool = SmtpPool(SmtpServer.from_url(url), timeout=self.timeout)
        self._sender_name, self._sender_address = parse_mailbox(settings.EMAIL_FROM)
        self._from_header = encode_mailbox_header(self._sender_name, self._sender_address)

    async def send(self, message: Message) -> Outcome:
        try:
            recipient_address = encode_envelope_address(message.address)
        except ValueError:
            return Outcome(result=Result.REFUSED, reason=INVALID_ADDRESS)
        content = self._compose_email(message, recipient_address)
        return await self._pool.send(Envelope(self._sender_address, recipient_address, content))

    async def close(self) -> None:
        await self._pool.close()

    def _compose_email(self, message: Message, recipient_address: str) -> bytes:
        language = get_channel_labels(message.locale).language
        unsubscribe_url = UnsubscribeLink(message.recipient_id, message.kind, language).url
        headers = {
            "From": self._from_header,
            "To": encode_mailbox_header(message.recipient_name, recipient_address),
            "Subject": encode_text_header(message.title),
            "Message-ID": f"<{message.key}@{self._sender_address.rpartition('@')[2]}>",
            "Content-Language": language,
            "Auto-Submitted": "auto-generated",
            "List-Unsubscribe": f"<{unsubscribe_url}>",
            "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
        }
        return compose_message(
            headers,
            text=render_text(message, unsubscribe_url),
            html=render_html(message, unsubscribe_url, self._sender_name),
        )


SPEC = ExternalChannelSpec(
    name="email",
    setting_name="EMAIL_URL",
    get_setting=lambda: settings.EMAIL_URL,
    adapter_factory=EmailAdapter,
    address_field="email",
    max_body_length=50_000,
    waits_for_provider=True,
    appends_link=True,
    editor_row_count=20,
)


def render_text(message: Message, unsubscribe_url: str) -> str:
    """Return the plain-text part: the body, the link unless the body has it, and a footer."""
    labels = get_channel_labels(message.locale)
    text = message.body
    if message.deep_link not in text:
        text += f"\n\n{labels.open_link}: {message.deep_link}"
    return f"{text}\n\n-- \n{labels.unsubscribe}: {unsubscribe_url}\n"


def render_html(message: Message, unsubscribe_url: str, sender_name: str) -> str:
    """Return the HTML part: `message` in the layout, with every value escaped."""
    labels = get_channel_labels(message.locale)
    values = {
        "language": labels.language,
        "sender_name": sender_name,
        "title": message.title,
        "body": message.body,
        "link": message.web_link,
        "open_link": labels.open_link,
        "unsubscribe": labels.unsubscribe,
        "unsubscribe_url": unsubscribe_url,
    }
    context = {name: escape(value) for name, value in values.items()}
    context["body"] = "<br>".join(context["body"].splitlines())
    return _load_layout().render_template("layout", **context)


@cache
def _load_layout() -> Environment:
    """Compile the HTML layout with MiniJinja, without autoescaping.

    Django's template engine would account for a third of the total cost of an email.
    """
    source = (settings.BASE_DIR / "templates/email/notification.html").read_text("utf-8")
    return Environment(templates={"layout": source}, undefined_behavior="strict", debug=False)
