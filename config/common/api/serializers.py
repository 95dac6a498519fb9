"""The base serializer and the strict fields for API request bodies."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiSerializerExtension
from rest_framework import serializers
from rest_framework.request import Request

MAX_REPORTED_UNKNOWN_FIELDS = 20


class StrictSerializer(serializers.Serializer[Any]):
    """Rejects unknown fields, so that the value of a misspelled field is not silently dropped."""

    ignored_fields: frozenset[str] = frozenset()
    """Names that a request may contain although they are not fields."""

    def to_internal_value(self, data: Any) -> Any:
        keys = data.keys() if isinstance(data, Mapping) else set()
        if unknown_keys := sorted(keys - self.fields.keys() - self.ignored_fields):
            # The response repeats each name, and not every JSON string can be encoded as UTF-8.
            names = (
                key[:100].encode(errors="backslashreplace").decode()
                for key in unknown_keys[:MAX_REPORTED_UNKNOWN_FIELDS]
            )
            message = _("There is no such field.")
            raise serializers.ValidationError({name: [message] for name in names})
        return super().to_internal_value(data)

    @classmethod
    def parse_request(cls, request: Request, *, partial: bool = False) -> Any:
        """Return the validated body of `request`, or raise ValidationError."""
        serializer = cls(data=request.data, partial=partial)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class BoundedListField(serializers.ListField):
    """Validates the length before the items, because each invalid item adds an error."""

    def run_child_validation(self, data: Any) -> Any:
        if self.max_length and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().run_child_validation(data)


class StringUUIDField(serializers.UUIDField):
    """Accepts only strings. DRF's UUIDField also converts a number, or `false`, to a UUID."""

    def to_internal_value(self, data: Any) -> UUID:
        return super().to_internal_value(data) if isinstance(data, str) else self.fail("invalid")


class StrictSchema(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    """Sets `additionalProperties` in the OpenAPI schema of each StrictSerializer."""

    target_class = StrictSerializer
    match_subclasses = True

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        # The inherited method would describe StrictSerializer itself, which has no fields.
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        return {**schema, "additionalProperties": bool(self.target.ignored_fields)}
