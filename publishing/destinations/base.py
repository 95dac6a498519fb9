"""The public interface of a destination adapter. It uses plain data only, never the ORM."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urljoin
from uuid import UUID

from django import forms
from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from outbound.outcome import Outcome
from publishing.destinations.credentials import decrypt_credentials


@dataclass(frozen=True, kw_only=True)
class Post:
    """The input of `Adapter.render`: one revision for one destination, with absolute URLs."""

    key: UUID
    """The publish key: the same for every attempt of one publication."""
    article_id: int
    article_created_at: datetime
    revision: int
    approved_at: datetime
    is_update: bool
    """Whether the article is already live on this destination."""
    title: str
    summary: str
    body: str
    """Sanitized HTML. `title` and `summary` are plain text."""
    slug: str
    tags: list[str]
    cover_url: str
    """Empty if the article has no cover."""
    images: Mapping[str, str]
    """Maps the URL of each uploaded image in the cover or body to its `default_storage` name."""
    link: str | None
    """The article's URL on the `link_from` destination.

    None if `link_from` is not set, empty if that destination returned no URL, and a placeholder
    URL while the article is not live there.
    """


@dataclass(frozen=True)
class RemotePost:
    """What earlier steps, of this or a previous revision, recorded about the remote post."""

    id: str = ""
    url: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """The merged `PublishResult.metadata` of all accepted steps."""


@dataclass(frozen=True, kw_only=True)
class Parcel:
    """The input of `Adapter.prepare`, `send` and `lookup`: one rendered publication."""

    key: UUID
    """The publish key, as in `Post.key`."""
    revision: int
    payload: str = field(repr=False)
    """The return value of `Adapter.render`. It does not change between attempts."""
    is_update: bool
    remote: RemotePost
    overwrite: bool = False
    """Whether a user chose to overwrite edits made on the destination."""


class UpdateConflict(models.TextChoices):
    """Why an update was refused. Each value offers the editor its own decisions."""

    POST_MISSING = "post_missing", _("The post to update cannot be found.")
    EDITED_THERE = "edited_there", _("The post was edited on the other side.")


@dataclass(kw_only=True, slots=True)
class PublishResult(Outcome):
    """An `Outcome` with additional data about the remote post."""

    metadata: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that are merged into `RemotePost.metadata` if the result is ACCEPTED."""
    problem: str = ""
    """An `UpdateConflict` value, if a conflict caused a REFUSED result."""

    @classmethod
    def from_outcome(cls, outcome: Outcome, **overrides: Any) -> PublishResult:
        """Return a copy of `outcome`, with the fields in `overrides` replaced."""
        values = {each.name: getattr(outcome, each.name) for each in fields(outcome)}
        return cls(**values | overrides)


class Unfit(Exception):
    """Raised by `Adapter.render` if the destination cannot accept the post's content.

    `reason` is a code from `define_reason`, or an English sentence marked with `gettext_noop`.
    `detail` is shown after it, untranslated.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True)
class Adapter(ABC):
    """Publishes to one kind of destination. An instance holds one destination's settings.

    A subclass sets `kind`, `label` and `Settings`, and implements `render`, `send` and `check`.

    The synchronous hooks may run inside a database transaction, so they must do no I/O. The
    coroutines run on a shared event loop, outside any transaction. Each must not block the loop,
    must finish within `timeout` seconds in total, and reports a failure by returning an `Outcome`
    instead of raising:

    - ACCEPTED: the service confirmed the request.
    - REFUSED: the service rejected it, and repeating it would not help.
    - NOT_SENT: it provably had no effect. Vestnik retries with backoff.
    - UNKNOWN: it may have had an effect. An exception from `send` is also recorded as this.
    """

    kind: ClassVar[str]
    """The unique identifier that is stored in `Destination.kind` and used by the API."""
    label: ClassVar[StrOrPromise]
    """The kind's name in the admin."""
    Settings: ClassVar[type[forms.Form]]
    """The form of the kind's settings.

    The field named `url` is passed in `url`, each `SecretField` in `credentials`, and all other
    fields in `options`.
    """
    address_fields: ClassVar[tuple[str, ...]] = ("url",)
    """The settings that identify the target. They cannot change while a publication is open."""
    sends_key: ClassVar[bool] = False
    """Whether requests include the publish key, so that the service can deduplicate by it."""

    url: str = field(repr=False)
    timeout: float
    options: Mapping[str, Any] = field(repr=False)
    sealed_credentials: str = field(repr=False)
    """The encrypted form of `credentials`."""

    @cached_property
    def credentials(self) -> dict[str, str]:
        """The decrypted secrets by field name.

        Raises `UnreadableCredentialsError` if decryption fails. An adapter should not catch that.
        """
        return decrypt_credentials(self.sealed_credentials)

    @property
    def front_page(self) -> str:
        """The URL where a user can look for a post whose own URL is unknown. May be empty."""
        return self.url and urljoin(self.url, "/")

    @classmethod
    def default_credentials(cls) -> dict[str, str]:
        """Return values for the secret fields that are left empty when a destination is saved."""
        return {}

    @abstractmethod
    def render(self, post: Post) -> str:
        """Return the payload for `post`, or raise `Unfit` if the destination cannot accept it.

        The result must depend only on `post` and `options`, because this is also called for
        previews and to validate an approval.
        """

    def preview(self, payload: str) -> str:
        """Return `payload`, a result of `render`, as plain text for the preview page."""
        return payload

    def needs_preparing(self, parcel: Parcel) -> bool:
        """Return whether the next step for `parcel` is `prepare` instead of `send`.

        It is called before every step, so preparation may take several steps.
        """
        return False

    async def prepare(self, parcel: Parcel) -> Outcome:
        """Run one step that readers cannot see, such as uploading an image or creating a draft.

        On ACCEPTED, the outcome's `remote_id`, `remote_url` and `metadata` are saved, and the next
        step receives them in `parcel.remote`. UNKNOWN is retried like NOT_SENT, so the step must
        be safe to repeat. Required if `needs_preparing` can return True.
        """
        raise NotImplementedError

    @abstractmethod
    async def send(self, parcel: Parcel) -> Outcome:
        """Create or update the post. This is the only step whose effect readers may see.

        On ACCEPTED, return the post's `remote_id` and `remote_url` if they are known. If
        `parcel.remote.id` is set, write to that post and never create another.
        """

    def can_update(self, remote: RemotePost) -> bool:
        """Return whether `remote` identifies the post well enough to update it.

        If not, an update is refused with `UpdateConflict.POST_MISSING` and `send` is not called.
        """
        return bool(remote.id)

    def repeats_safely(self, parcel: Parcel) -> bool:
        """Return whether `send(parcel)` addresses a known post, and so cannot create a duplicate.

        If so, Vestnik may repeat the send after an UNKNOWN result without a user's decision.
        """
        return bool(parcel.remote.id)

    def remote_id_from(self, url: str) -> str:
        """Return the post ID in a `url` that a user entered, or an empty string if it has none."""
        return ""

    @property
    def can_look_up(self) -> bool:
        """Whether `lookup` is available with this destination's settings."""
        return False

    async def lookup(self, parcel: Parcel) -> Outcome:
        """Query, without side effects, whether `parcel.key` and `parcel.revision` are live.

        Return ACCEPTED if they are, and REFUSED if they are not found. Any other result, or an
        exception, means that the lookup failed. Required if `can_look_up` can be True.
        """
        raise NotImplementedError

    @abstractmethod
    async def check(self) -> Outcome:
        """Test the address and the credentials without publishing. ACCEPTED means success.

        A test that cannot verify the credentials says so in the `reason` of its ACCEPTED outcome.
        """
