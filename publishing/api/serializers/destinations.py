"""Serializers for destinations. The settings fields are generated from the adapters' forms."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from config.common.api.serializers import StrictSerializer
from config.common.reasons import format_reason
from outbound.outcome import Outcome, Result
from publishing.actions.destination_settings import get_destination_settings
from publishing.actions.destinations import COMMON_FIELDS
from publishing.destinations import get_adapter_classes
from publishing.destinations.fields import SecretField
from publishing.models import Destination
from publishing.models.destination import get_kind_choices

type AnyField = serializers.Field[Any, Any, Any, Any]


class DestinationSerializer(serializers.ModelSerializer[Destination]):
    pause = serializers.ChoiceField(Destination.Pause.choices, allow_blank=True)

    class Meta:
        model = Destination
        fields = ("id", *COMMON_FIELDS, "pause", "paused_at")

    def get_fields(self) -> dict[str, AnyField]:
        return super().get_fields() | build_settings_fields(include_secrets=False)

    def to_representation(self, destination: Destination) -> dict[str, Any]:
        all_values = super().to_representation(destination)
        data = {name: all_values[name] for name in self.Meta.fields}
        # A URL alone may be enough to post, so reading the settings requires the change permission.
        if self.context["request"].user.has_perm("publishing.change_destination"):
            settings = get_destination_settings(destination)
            form_fields = destination.adapter.Settings.base_fields
            data |= {name: value for name, value in settings.items() if name in form_fields}
        return data


class DestinationValuesSerializer(StrictSerializer):
    """The fields of a destination. Each `kind` accepts only its own settings."""

    name = serializers.CharField()
    kind = serializers.ChoiceField(get_kind_choices())
    timeout_seconds = serializers.IntegerField(required=False)
    duplicate_window_seconds = serializers.IntegerField(required=False)
    link_from = serializers.PrimaryKeyRelatedField(
        queryset=Destination.objects.all(),
        pk_field=serializers.IntegerField(),
        required=False,
        allow_null=True,
    )
    is_active = serializers.BooleanField(required=False)

    def get_fields(self) -> dict[str, AnyField]:
        return super().get_fields() | build_settings_fields(include_secrets=True)


@extend_schema_serializer(component_name="Check")
class ConnectionCheckSerializer(serializers.Serializer[Outcome]):
    ok = serializers.SerializerMethodField()
    reason = serializers.SerializerMethodField()

    def get_ok(self, outcome: Outcome) -> bool:
        return outcome.result is Result.ACCEPTED

    def get_reason(self, outcome: Outcome) -> str:
        return f"{format_reason(outcome.reason)} {outcome.message}".strip()


@extend_schema_serializer(component_name="Sending")
class GlobalPauseSerializer(serializers.Serializer[Any]):
    paused = serializers.BooleanField()


def build_settings_fields(*, include_secrets: bool) -> dict[str, AnyField]:
    """Return an optional serializer field for each `Settings` field of every adapter.

    The adapter's own form later validates the values, and checks which of them are required.
    """
    fields: dict[str, AnyField] = {}
    for adapter_class in get_adapter_classes().values():
        for name, form_field in adapter_class.Settings.base_fields.items():
            match form_field:
                case SecretField() if not include_secrets:
                    continue
                case forms.BooleanField():
                    fields[name] = serializers.BooleanField(required=False)
                case forms.IntegerField():
                    fields[name] = serializers.IntegerField(required=False, allow_null=True)
                case _:
                    fields[name] = serializers.CharField(
                        required=False, allow_blank=True, allow_null=True
                    )
    return fields


def validate_setting_names(kind: str, values: dict[str, Any]) -> None:
    """Raise ValidationError if `values` has a setting that the adapter for `kind` does not."""
    allowed_names = {*COMMON_FIELDS, *get_adapter_classes()[kind].Settings.base_fields}
    if unknown_names := values.keys() - allowed_names:
        message = _("This kind of destination has no such setting.")
        raise serializers.ValidationError({name: [message] for name in unknown_names})
