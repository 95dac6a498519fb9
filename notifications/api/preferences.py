"""The recipient API that reads and updates the recipient's own settings."""

from collections import defaultdict
from typing import Any

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from config.common.api.serializers import BoundedListField, StrictSerializer
from notifications.api.recipient import RecipientView
from notifications.kinds.registry import KINDS, LOCALES, Audience
from notifications.models import Channel
from notifications.preferences.actions import update_settings
from notifications.preferences.resolver import (
    ChannelPreference,
    ChannelState,
    EffectivePreferences,
    KindPreferences,
    get_effective_preferences,
)

MAX_CHOICE_COUNT = 500


def _build_choice_field(values: list[str], **options: Any) -> serializers.ChoiceField:
    """Return a choice field whose error message lists `values`."""
    message = format_lazy(_("Expected one of: {}."), ", ".join(values))
    return serializers.ChoiceField(values, error_messages={"invalid_choice": message}, **options)


@extend_schema_field(
    {"type": "string", "pattern": "^([01]?[0-9]|2[0-3]):[0-5]?[0-9](:00)?$", "example": "22:00"}
)
class WallClockField(serializers.TimeField):
    """A time as HH:MM. OpenAPI's `time` format would require seconds and an offset."""

    format = "%H:%M"
    input_formats = ["%H:%M", "%H:%M:00"]


class ChoiceSerializer(StrictSerializer):
    kind = _build_choice_field(list(KINDS))
    channel = _build_choice_field(Channel.values)
    enabled = serializers.BooleanField(allow_null=True, help_text="Null restores the default.")


class SettingsChangeSerializer(StrictSerializer):
    muted = serializers.BooleanField(required=False)
    subscribed = serializers.BooleanField(required=False, help_text="To published articles.")
    quiet_start = WallClockField(allow_null=True, required=False)
    quiet_end = WallClockField(allow_null=True, required=False)
    locale = _build_choice_field(list(LOCALES), allow_blank=True, required=False)
    time_zone = serializers.CharField(max_length=64, allow_blank=True, required=False)
    choices = BoundedListField(
        child=ChoiceSerializer(), max_length=MAX_CHOICE_COUNT, required=False
    )

    def validate_choices(self, choices: list[dict[str, Any]]) -> dict[str, dict[str, bool | None]]:
        choices_by_kind: dict[str, dict[str, bool | None]] = defaultdict(dict)
        for choice in choices:
            choices_by_kind[choice["kind"]][choice["channel"]] = choice["enabled"]
        return choices_by_kind


class ChannelStateSerializer(serializers.Serializer[ChannelState]):
    name = serializers.ChoiceField(Channel.values)
    title = serializers.CharField()
    reachable = serializers.BooleanField(help_text="It has a working address, or a linked chat.")


@extend_schema_serializer(component_name="Switch")
class ChannelPreferenceSerializer(serializers.Serializer[ChannelPreference]):
    channel = serializers.ChoiceField(Channel.values)
    enabled = serializers.BooleanField()
    locked = serializers.BooleanField()


@extend_schema_serializer(component_name="KindState")
class KindPreferencesSerializer(serializers.Serializer[KindPreferences]):
    name = serializers.CharField(source="kind.name")
    title = serializers.CharField(source="kind.label")
    group = serializers.CharField(source="kind.group")
    audience = serializers.ChoiceField(
        [audience.value for audience in Audience], source="kind.audience"
    )
    critical = serializers.BooleanField(source="kind.critical")
    channels = ChannelPreferenceSerializer(many=True)


class SettingsSerializer(serializers.Serializer[EffectivePreferences]):
    muted = serializers.BooleanField(source="settings.muted")
    subscribed = serializers.BooleanField(source="settings.subscribed", allow_null=True)
    quiet_start = WallClockField(source="settings.quiet_start", allow_null=True)
    quiet_end = WallClockField(source="settings.quiet_end", allow_null=True)
    locale = serializers.CharField(source="settings.locale", help_text="Empty follows the contact.")
    time_zone = serializers.CharField(
        source="settings.time_zone", help_text="Empty follows the contact."
    )
    effective_locale = serializers.CharField(source="language")
    effective_time_zone = serializers.CharField(source="time_zone")
    channels = ChannelStateSerializer(many=True, help_text="Only those that have a provider.")
    kinds = KindPreferencesSerializer(many=True)


@extend_schema(tags=["inbox"], responses=SettingsSerializer)
class SettingsView(RecipientView):
    def get(self, request: Request) -> Response:
        """The recipient's settings, with the defaults filled in."""
        return Response(SettingsSerializer(get_effective_preferences(self.user_id)).data)

    @extend_schema(request=SettingsChangeSerializer)
    def patch(self, request: Request) -> Response:
        """Update only the given fields, so that concurrent changes do not overwrite each other."""
        update_settings(self.user_id, **SettingsChangeSerializer.parse_request(request))
        return self.get(request)
