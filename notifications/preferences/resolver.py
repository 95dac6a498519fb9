"""Decides whether a recipient gets a kind on a channel, and when.

This is the only implementation of those rules. Fan-out applies them, delivery applies them again
at send time, and the settings API and the admin display the result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from notifications.channels.registry import (
    CHANNELS,
    QUIET_HOURS_CHANNELS,
    get_available_channels,
    is_channel_configured,
)
from notifications.kinds.registry import KINDS, Audience, NotificationKind, get_interface_language
from notifications.models import Channel, Contact, RecipientSettings, SkipReason
from notifications.preferences.recipients import ChannelPreferences, Recipient, load_recipients


@dataclass(frozen=True)
class ChannelPreference:
    """Whether one kind is enabled on `channel`. The recipient cannot change a `locked` one."""

    channel: str
    enabled: bool
    locked: bool


@dataclass(frozen=True)
class KindPreferences:
    kind: NotificationKind
    channels: list[ChannelPreference]


@dataclass(frozen=True)
class ChannelState:
    name: str
    title: str
    reachable: bool


@dataclass(frozen=True)
class EffectivePreferences:
    """A recipient's stored settings, and the values that result once defaults are applied."""

    settings: RecipientSettings
    language: str
    time_zone: str
    channels: list[ChannelState]
    kinds: list[KindPreferences]


def is_mandatory(kind: NotificationKind, channel: str) -> bool:
    """Return whether recipients are unable to disable `kind` on `channel`."""
    return kind.critical and CHANNELS[channel].is_mandatory_if_critical


def is_enabled(kind: NotificationKind, channel: str, choice: bool | None) -> bool:
    """Return whether `kind` is enabled on `channel`, given the recipient's explicit `choice`."""
    if choice is None:
        return kind.critical or CHANNELS[channel].is_enabled_by_default
    return choice or is_mandatory(kind, channel)


def get_skip_reason(
    kind: NotificationKind, preferences: ChannelPreferences, channel: str
) -> SkipReason | None:
    """Return why `preferences` exclude `kind` on `channel`, or None if they allow it."""
    if preferences.deleted:
        return SkipReason.DELETED
    if is_mandatory(kind, channel):
        return None
    if kind.audience is Audience.SUBSCRIBERS and not preferences.subscribed:
        return SkipReason.NOT_SUBSCRIBED
    choice = preferences.get_choice(kind.name, channel)
    if not is_enabled(kind, channel, choice):
        return SkipReason.OFF_BY_DEFAULT if choice is None else SkipReason.OPTED_OUT
    if CHANNELS[channel].requires_link and channel not in preferences.linked_channels:
        # Without a provider, the recipient had no way to link the channel.
        return SkipReason.NOT_LINKED if is_channel_configured(channel) else SkipReason.NO_PROVIDER
    if preferences.muted and not kind.critical:
        return SkipReason.MUTED
    return None


def get_delivery_time(
    kind: NotificationKind, recipient: Recipient, channel: str, now: datetime
) -> datetime:
    """Return `now`, or the end of the recipient's quiet hours if they defer `kind` on `channel`."""
    if recipient.quiet_hours and channel in QUIET_HOURS_CHANNELS and not kind.critical:
        return recipient.quiet_hours.get_next_allowed_time(now)
    return now


def resolve_kind_preferences(
    choices: Mapping[str, Mapping[str, bool]], channels: Sequence[str], *, is_staff: bool
) -> list[KindPreferences]:
    """Return the state on `channels` of each kind that a recipient can configure.

    `choices` is the value of `RecipientSettings.choices`. Staff kinds are listed if `is_staff`.
    """
    kind_preferences = []
    for kind in KINDS.values():
        if kind.audience is Audience.STAFF and not is_staff:
            continue
        channel_choices = choices.get(kind.name, {})
        channel_preferences = [
            ChannelPreference(
                channel,
                enabled=is_enabled(kind, channel, channel_choices.get(channel)),
                locked=is_mandatory(kind, channel),
            )
            for channel in channels
        ]
        kind_preferences.append(KindPreferences(kind, channel_preferences))
    return kind_preferences


def load_settings(user_id: UUID) -> RecipientSettings:
    """Return the stored settings of `user_id`, or an unsaved row that has the defaults."""
    stored_settings = RecipientSettings.objects.filter(pk=user_id).first()
    return stored_settings or RecipientSettings(user_id=user_id, locale="", time_zone="")


def get_effective_preferences(user_id: UUID) -> EffectivePreferences:
    """Return the preferences of `user_id` for the channels that can deliver."""
    recipient = load_recipients([user_id])[user_id]
    recipient_settings = load_settings(user_id)
    is_staff = Contact.objects.filter(pk=user_id, account__isnull=False).exists()
    channels = get_available_channels()
    channel_states = []
    for channel in channels:
        is_reachable = channel == Channel.IN_APP or (
            bool(recipient.get_address(channel)) and not recipient.is_address_suppressed(channel)
        )
        channel_states.append(ChannelState(channel, str(Channel(channel).label), is_reachable))
    return EffectivePreferences(
        settings=recipient_settings,
        language=get_interface_language(recipient.locale),
        time_zone=recipient.zone.key,
        channels=channel_states,
        kinds=resolve_kind_preferences(recipient_settings.choices, channels, is_staff=is_staff),
    )
