"""Loads recipients as plain data: each one's contact joined with their own settings."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings

from config.common.db import execute_prepared, format_uuid_array
from notifications.channels.registry import PROVIDERS
from notifications.kinds.registry import DEFAULT_LOCALE, get_language_code
from notifications.preferences.quiet_hours import QuietHours

_LINKABLE_CHANNELS = [name for name, spec in PROVIDERS.items() if spec.requires_link]

_SELECT_RECIPIENTS = f"""
SELECT requested.id, c.tenant_id, c.full_name, c.deleted, nullif(c.gone_addresses, '{{}}'),
       coalesce(nullif(s.locale, ''), c.locale), coalesce(nullif(s.time_zone, ''), c.time_zone),
       s.muted, s.subscribed, nullif(s.choices, '{{}}'), s.quiet_start, s.quiet_end,
       {", ".join(f"c.{spec.address_field}" for spec in PROVIDERS.values())}
FROM unnest(%s::uuid[]) AS requested (id)
LEFT JOIN notifications_contact AS c ON c.user_id = requested.id
LEFT JOIN notifications_recipientsettings AS s ON s.user_id = requested.id
"""


class ChannelPreferences(NamedTuple):
    """Everything about a recipient that determines their channels.

    It is hashable, so that a route is computed once for the many recipients with equal values.
    """

    deleted: bool
    muted: bool
    subscribed: bool
    linked_channels: frozenset[str]
    opted_in: frozenset[tuple[str, str]]
    """The `(kind, channel)` pairs that the recipient explicitly enabled."""
    opted_out: frozenset[tuple[str, str]]
    """The `(kind, channel)` pairs that the recipient explicitly disabled."""

    def get_choice(self, kind: str, channel: str) -> bool | None:
        """Return the explicit choice for `kind` on `channel`, or None if there is none."""
        if (kind, channel) in self.opted_out:
            return False
        return True if (kind, channel) in self.opted_in else None


@dataclass(slots=True)
class Recipient:
    """A contact with their own settings applied. Both address mappings are keyed by channel."""

    id: UUID
    tenant_id: UUID | None
    name: str
    addresses: Mapping[str, str | None]
    suppressed_addresses: Mapping[str, str]
    locale: str
    zone: ZoneInfo
    preferences: ChannelPreferences
    quiet_hours: QuietHours | None

    def get_address(self, channel: str) -> str:
        """Return the address for `channel`, or an empty string."""
        return self.addresses.get(channel) or ""

    def is_address_suppressed(self, channel: str) -> bool:
        """Return whether the provider of `channel` has permanently rejected the current address."""
        return self.suppressed_addresses.get(channel) == self.get_address(channel)


def load_recipients(ids: Collection[UUID]) -> dict[UUID, Recipient]:
    """Return a recipient for each of `ids`, with one query. An unknown id gets the defaults."""
    recipients = {}
    for (
        user_id,
        tenant_id,
        name,
        deleted,
        suppressed_json,
        locale,
        zone_name,
        muted,
        subscribed,
        choices_json,
        quiet_start,
        quiet_end,
        *address_values,
    ) in execute_prepared(_SELECT_RECIPIENTS, format_uuid_array(ids)):
        zone = get_time_zone(zone_name)
        addresses = dict(zip(PROVIDERS, address_values))  # noqa: B905 (`strict` is slower)
        linked_channels = [channel for channel in _LINKABLE_CHANNELS if addresses[channel]]
        # Positional, in field order: this runs for every recipient at fan-out and at send time.
        recipients[user_id] = Recipient(
            user_id,
            tenant_id,
            name or "",
            addresses,
            json.loads(suppressed_json) if suppressed_json else {},
            get_language_code(locale) if locale else DEFAULT_LOCALE,
            zone,
            _parse_preferences(deleted, muted, subscribed, tuple(linked_channels), choices_json),
            QuietHours(quiet_start, quiet_end, zone) if quiet_start and quiet_end else None,
        )
    return recipients


def get_time_zone(name: str | None) -> ZoneInfo:
    """Return the time zone `name`, or `settings.TIME_ZONE` if `name` is empty."""
    return ZoneInfo(name or settings.TIME_ZONE)


@lru_cache(maxsize=1024)
def _parse_preferences(
    deleted: bool | None,
    muted: bool | None,
    subscribed: bool | None,
    linked_channels: tuple[str, ...],
    choices_json: str | None,
) -> ChannelPreferences:
    choices = {
        (kind, channel): enabled
        for kind, channel_choices in json.loads(choices_json or "{}").items()
        for channel, enabled in channel_choices.items()
    }
    opted_in = frozenset(pair for pair, enabled in choices.items() if enabled)
    return ChannelPreferences(
        deleted=bool(deleted),
        muted=bool(muted),
        subscribed=bool(subscribed),
        linked_channels=frozenset(linked_channels),
        opted_in=opted_in,
        opted_out=frozenset(choices) - opted_in,
    )
