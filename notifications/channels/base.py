"""What a channel implements: a spec that describes it, and an adapter that sends a message."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from config.common.text import sanitize_web_link
from notifications.kinds.registry import get_interface_language
from outbound.http import REDACTED
from outbound.outcome import Fault, Outcome, Result

type Listener = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True, kw_only=True)
class Message:
    """A rendered notification, as an adapter receives it. `repr` omits the personal data."""

    key: UUID
    """The same on every attempt: the Message-ID of an email, the id of an SMS."""
    recipient_id: UUID
    kind: str
    locale: str
    address: str = field(repr=False)
    recipient_name: str = field(repr=False)
    title: str = field(repr=False)
    body: str = field(repr=False)
    deep_link: str

    @property
    def web_link(self) -> str:
        """`deep_link` if it is an HTTP or HTTPS URL, and otherwise an empty string."""
        return sanitize_web_link(self.deep_link)


class Adapter(ABC):
    """Sends messages to one provider without using the ORM. `__init__` opens no connection."""

    concurrency: int
    """Maximum number of concurrent sends in one dispatcher."""
    rate: int
    """Maximum messages per second across all dispatchers, or 0 for no limit."""
    timeout: float
    """Maximum duration of one send, in seconds."""

    @abstractmethod
    async def send(self, message: Message) -> Outcome:
        """Send `message` once, and return the outcome.

        An UNREACHABLE or CREDENTIALS fault pauses the channel. An ADDRESS fault suppresses the
        recipient's address.
        """

    async def close(self) -> None:  # noqa: B027
        """Close any connections to the provider."""


class Suppression(Enum):
    """What to do with an address that the provider reports as permanently invalid."""

    BLOCK = auto()
    """Keep the address, and fail its notifications until it changes."""
    UNLINK = auto()
    """Clear the address. The recipient can link the same one again."""


@dataclass(frozen=True, kw_only=True)
class ChannelSpec:
    """The rules of one channel."""

    name: str
    """The value in `models.Channel`, and the name of the body's column in `models.Template`."""
    max_body_length: int
    """A longer rendered body is truncated to this many characters."""
    is_enabled_by_default: bool = True
    """Whether it is used without an opt-in. A critical kind uses every channel by default."""
    is_mandatory_if_critical: bool = False
    """Whether recipients are unable to opt out of a critical kind on this channel."""
    observes_quiet_hours: bool = False
    requires_link: bool = False
    """Whether to skip a recipient who has no address, instead of waiting for one to arrive."""
    appends_link: bool = False
    """Whether the adapter adds the notification's link after the body."""
    editor_row_count: int = 4
    """Height of the body's text area in the template editor."""


@dataclass(frozen=True, kw_only=True)
class ExternalChannelSpec(ChannelSpec):
    """The rules of a channel that sends through a provider."""

    setting_name: str
    """The setting that enables the channel, as shown to operators."""
    get_setting: Callable[[], str]
    """Returns that setting's value, which is empty if the channel has no provider."""
    adapter_factory: Callable[[str], Adapter]
    """Builds the adapter from that setting's value."""
    address_field: str
    """The column of `models.Contact` that holds the recipient's address."""
    waits_for_provider: bool = False
    """Whether notifications are queued, instead of skipped, while there is no provider."""
    suppression: Suppression = Suppression.BLOCK
    listener: Listener | None = None
    """Receives updates from the provider. Each dispatcher runs it until shutdown."""


@dataclass(frozen=True)
class ChannelLabels:
    """The translated text that an adapter adds to a message."""

    language: str
    open_link: str
    unsubscribe: str


@lru_cache(maxsize=64)
def get_channel_labels(locale: str) -> ChannelLabels:
    """Return the labels in the interface language for `locale`."""
    language = get_interface_language(locale)
    with translation.override(language):
        return ChannelLabels(
            language=language,
            open_link=pgettext("button in a message", "Open"),
            unsubscribe=_("Unsubscribe from emails like this"),
        )


def normalize_http_outcome(outcome: Outcome, message: Message) -> Outcome:
    """Return an HTTP provider's `outcome` without the personal data of `message`.

    The response to an accepted message is dropped, since it may echo the text, and any other has
    the address redacted. A CREDENTIALS fault becomes NOT_SENT, so that the message is retried
    after the settings are corrected.
    """
    if outcome.result is Result.ACCEPTED:
        return Outcome(result=Result.ACCEPTED, remote_id=outcome.remote_id)
    address = message.address.removeprefix("+")
    return replace(
        outcome,
        result=Result.NOT_SENT if outcome.fault is Fault.CREDENTIALS else outcome.result,
        message=outcome.message.replace(address, REDACTED),
        reply=outcome.reply.replace(address, REDACTED),
    )
