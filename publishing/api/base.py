"""Base classes and request helpers of the editorial API.

Request serializers check only types. `publishing.actions` does all other validation.
"""

from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from drf_spectacular.utils import OpenApiParameter
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from config.common.api.policies import ModelPermissions
from config.common.api.serializers import StrictSerializer

IDEMPOTENCY_KEY_HEADER = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Repeating a request with the same key returns the object that it first created.",
)


def get_request_user(request: Request) -> User:
    """Return the user of an authenticated `request`."""
    return cast(User, request.user)


def get_idempotency_key(request: Request) -> str:
    """Return the Idempotency-Key header or an empty string. Raise ValidationError if invalid."""
    header_name = IDEMPOTENCY_KEY_HEADER.name
    field = serializers.CharField(max_length=200, allow_blank=True)
    try:
        return str(field.run_validation(request.headers.get(header_name, "")))
    except serializers.ValidationError as error:
        raise serializers.ValidationError({header_name: error.detail}) from None


class NoteSerializer(StrictSerializer):
    """An optional note about the action."""

    note = serializers.CharField(default="", allow_blank=True, help_text="Kept in the journal.")


class HasViewPermission(ModelPermissions):
    """Requires the model's view permission for every method, because responses include the object.

    Each function in `publishing.actions` also checks the permission for its own operation.
    """

    perms_map = dict.fromkeys(ModelPermissions.perms_map, ModelPermissions.perms_map["GET"])


class OperationViewSet[Row: Model](
    mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Row]
):
    """Provides `list` and `retrieve`. Subclasses modify data only through `publishing.actions`."""

    permission_classes = [HasViewPermission]

    @property
    def user(self) -> User:
        return get_request_user(self.request)

    def filter_queryset(self, queryset: QuerySet[Row]) -> QuerySet[Row]:  # type: ignore[override]
        if not self.detail:
            return super().filter_queryset(queryset)
        # Skip the prefetch: an action reloads under its lock, and `build_response` reloads again.
        return queryset if self.action == "retrieve" else queryset.prefetch_related(None)

    def build_response(self, instance: Row, status_code: int = status.HTTP_200_OK) -> Response:
        """Reload `instance` through the viewset's queryset, and return it serialized."""
        serializer = self.get_serializer(self.get_queryset().get(pk=instance.pk))
        return Response(serializer.data, status_code)

    def build_page_response(
        self, queryset: QuerySet[Any], serializer_class: type[serializers.Serializer[Any]]
    ) -> Response:
        """Return the requested page of `queryset`, serialized with `serializer_class`."""
        serializer = serializer_class(self.paginate_queryset(queryset), many=True)
        return self.get_paginated_response(serializer.data)
