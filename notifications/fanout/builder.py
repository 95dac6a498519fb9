"""Defines a request, and builds its rows for each recipient and channel. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import orjson
from django.conf import settings
from minijinja import TemplateError

from notifications.kinds.registry import KINDS, Audience, NotificationKind
from notifications.models import Priority, Urgency
from notifications.preferences.recipients import Recipient
from notifications.preferences.resolver import get_delivery_time
from notifications.templating.renderer import RECIPIENT_NAME, Renderer, build_context
from notifications.templating.resolver import TemplateNotResolved


class NotificationTarget(NamedTuple):
    """The recipients who get one kind of notification, and the data for its template."""

    kind: str
    recipient_ids: Collection[UUID]
    payload: Mapping[str, Any]
    """JSON values under the names of the kind's variables; other keys are only stored."""
    contact_names: Mapping[str, UUID] = {}
    """Further payload keys, each filled with the full name of the contact that it maps to."""


@dataclass(slots=True, kw_only=True)
class NotificationRequest:
    """One message, such as a CRM event, and everyone who is to be notified of it."""

    message_id: UUID
    topic: str
    targets: Sequence[NotificationTarget]
    occurred_at: datetime
    deep_link: str = ""
    correlation_id: str = ""
    traceparent: str = ""
    expires_at: datetime | None = None
    """Overrides the expiry that follows from `occurred_at`, as a replay does."""


class NewNotification(NamedTuple):
    """A rendered notification that is not inserted yet. The fields are the columns to COPY."""

    source_message_id: UUID
    recipient_id: UUID
    channel: str
    kind: str
    source_topic: str
    correlation_id: str
    traceparent: str
    tenant_id: UUID | None
    urgency: str
    priority: int
    address: str
    locale: str
    title: str
    body: str
    deep_link: str
    payload: str
    occurred_at: datetime
    deliver_after: datetime
    expires_at: datetime


class NotificationBuilder:
    """Builds the rows for one target of `request`, formatting its payload once per locale and zone.

    `contacts` must include every contact in `target.contact_names`.
    """

    def __init__(
        self,
        request: NotificationRequest,
        target: NotificationTarget,
        contacts: Mapping[UUID, Recipient],
        now: datetime,
    ) -> None:
        self.kind = KINDS[target.kind]
        self._request = request
        self._now = now
        self._payload = dict(target.payload)
        for key, contact_id in target.contact_names.items():
            self._payload[key] = contacts[contact_id].name or None
        self._payload_json = orjson.dumps(self._payload).decode()
        self._urgency, self._priority = get_urgency_and_priority(self.kind)
        self._expires_at = request.expires_at or (
            min(request.occurred_at, now) + settings.NOTIFICATION_LIFETIME
        )
        self._render_caches: dict[tuple[str, ZoneInfo | None], RenderCache] = {}

    def build_notifications(
        self, recipient: Recipient, channels: Collection[str], locale: str, renderer: Renderer
    ) -> list[NewNotification]:
        """Return a rendered and scheduled row for `recipient` on each of `channels`."""
        if not channels:
            return []
        request = self._request
        cache_key = (locale, recipient.zone if self.kind.has_timestamp else None)
        if not (render_cache := self._render_caches.get(cache_key)):
            context = build_context(
                self.kind, self._payload, locale=locale, zone=recipient.zone, link=request.deep_link
            )
            render_cache = RenderCache(self.kind, locale, renderer, context, rendered_parts={})
            self._render_caches[cache_key] = render_cache
        title = render_cache.render_part("title", recipient.name)
        return [
            # Positional, in field order: keyword arguments double the cost of this call.
            NewNotification(
                request.message_id,
                recipient.id,
                channel,
                self.kind.name,
                request.topic,
                request.correlation_id,
                request.traceparent,
                recipient.tenant_id,
                self._urgency,
                self._priority,
                recipient.get_address(channel),
                locale,
                title,
                render_cache.render_part(channel, recipient.name),
                request.deep_link,
                self._payload_json,
                request.occurred_at,
                get_delivery_time(self.kind, recipient, channel, self._now),
                self._expires_at,
            )
            for channel in channels
        ]


@dataclass(slots=True)
class RenderCache:
    """Renders one payload in one locale and zone, reusing parts that are not personalized."""

    kind: NotificationKind
    locale: str
    renderer: Renderer
    context: dict[str, str]
    rendered_parts: dict[str, str]

    def render_part(self, part: str, recipient_name: str) -> str:
        """Return the text of `part` for `recipient_name`, or raise `TemplateNotResolved`."""
        if part in self.rendered_parts:
            return self.rendered_parts[part]
        self.context[RECIPIENT_NAME.name] = recipient_name
        try:
            text = self.renderer.render(part, self.context)
        except TemplateError as error:
            raise TemplateNotResolved(
                TemplateNotResolved.FAILED, self.kind, self.locale, error.kind
            ) from None
        if part not in self.renderer.personalized_parts:
            self.rendered_parts[part] = text
        return text


@cache
def get_urgency_and_priority(kind: NotificationKind) -> tuple[str, int]:
    """Return the values of the `urgency` and `priority` columns for `kind`."""
    if kind.critical:
        return Urgency.CRITICAL.value, Priority.CRITICAL.value
    priority = Priority.BULK if kind.audience is Audience.SUBSCRIBERS else Priority.NORMAL
    return Urgency.NORMAL.value, priority.value
