"""Operations that change a recipient's settings."""

from collections.abc import Mapping
from datetime import time
from typing import TypedDict, Unpack
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from notifications.channels.registry import CHANNELS
from notifications.contacts.validators import get_time_zone_names
from notifications.delivery.queue import reschedule_pending
from notifications.kinds.registry import KINDS, LOCALES, Audience
from notifications.models import Channel, RecipientSettings
from notifications.preferences.resolver import is_mandatory

type Choices = Mapping[str, Mapping[str, bool | None]]


class SettingsChanges(TypedDict, total=False):
    muted: bool
    subscribed: bool | None
    quiet_start: time | None
    quiet_end: time | None
    locale: str
    time_zone: str


@transaction.atomic
def update_settings(
    user_id: UUID, *, choices: Choices | None = None, **changes: Unpack[SettingsChanges]
) -> RecipientSettings:
    """Apply `changes` and `choices` to the settings of `user_id`, and return the saved row.

    `choices` is `{kind: {channel: enabled}}`, where None restores the default. Only the given
    values change, under a row lock, so concurrent updates do not overwrite each other.
    """
    choices = choices or {}
    _validate_changes(choices, changes)
    row, _created = RecipientSettings.objects.select_for_update().get_or_create(user_id=user_id)
    for name, value in changes.items():
        setattr(row, name, value)
    for kind, channel_choices in choices.items():
        merged_choices = {**row.choices.pop(kind, {}), **channel_choices}
        for channel, enabled in merged_choices.items():
            if enabled is not None:
                row.choices.setdefault(kind, {})[str(channel)] = enabled
    row.validate_constraints()
    row.save()
    if changes.keys() & {"quiet_start", "quiet_end", "time_zone"}:
        reschedule_pending(user_id)
    return row


def unsubscribe_recipient(user_id: UUID, kind: str) -> None:
    """End the subscription of `user_id` if `kind` is for subscribers, or else disable its email."""
    if KINDS[kind].audience is Audience.SUBSCRIBERS:
        update_settings(user_id, subscribed=False)
    else:
        update_settings(user_id, choices={kind: {Channel.EMAIL: False}})


def _validate_changes(choices: Choices, changes: SettingsChanges) -> None:
    if changes.get("locale", "") not in ("", *LOCALES):
        raise ValidationError({"locale": _("Choose ru or en.")})
    if (zone_name := changes.get("time_zone")) and zone_name not in get_time_zone_names():
        raise ValidationError({"time_zone": _("Use a zone name such as Europe/Moscow.")})
    for kind, channel_choices in choices.items():
        if kind not in KINDS:
            message = _("There is no kind of notification called %s.") % kind
            raise ValidationError({"choices": message})
        for channel, enabled in channel_choices.items():
            if channel not in CHANNELS:
                raise ValidationError({"choices": _("There is no channel called %s.") % channel})
            if enabled is False and is_mandatory(KINDS[kind], channel):
                message = _("The in-app copy of a critical notification cannot be turned off.")
                raise ValidationError({"choices": message})
