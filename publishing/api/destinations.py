"""The destination and global pause endpoints. View docstrings appear in the OpenAPI schema."""

from drf_spectacular.utils import extend_schema
from rest_framework import status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from publishing import actions
from publishing.api.base import (
    IDEMPOTENCY_KEY_HEADER,
    HasViewPermission,
    NoteSerializer,
    OperationViewSet,
    get_idempotency_key,
    get_request_user,
)
from publishing.api.filters import DestinationFilter
from publishing.api.serializers.destinations import (
    ConnectionCheckSerializer,
    DestinationSerializer,
    DestinationValuesSerializer,
    GlobalPauseSerializer,
    validate_setting_names,
)
from publishing.models import Destination, SendingPause


@extend_schema(tags=["destinations"])
class DestinationViewSet(OperationViewSet[Destination]):
    """External services that articles are published to. Secrets are write-only."""

    queryset = Destination.objects.all()
    serializer_class = DestinationSerializer
    filterset_class = DestinationFilter

    @extend_schema(request=DestinationValuesSerializer, parameters=[IDEMPOTENCY_KEY_HEADER])
    def create(self, request: Request) -> Response:
        """Create a destination."""
        values = DestinationValuesSerializer.parse_request(request)
        validate_setting_names(values["kind"], values)
        destination = actions.save_destination(self.user, values, key=get_idempotency_key(request))
        return self.build_response(destination, status.HTTP_201_CREATED)

    @extend_schema(request=DestinationValuesSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the settings. An omitted secret is kept, and null removes it."""
        destination = self.get_object()
        values = DestinationValuesSerializer.parse_request(request, partial=True)
        validate_setting_names(destination.kind, values)
        return self.build_response(actions.save_destination(self.user, values, destination))

    @extend_schema(request=None, responses=ConnectionCheckSerializer)
    @action(["post"], detail=True, url_path="check")
    def check_connection(self, request: Request, pk: str) -> Response:
        """Test the connection without publishing anything."""
        outcome = actions.check_destination(self.user, self.get_object())
        return Response(ConnectionCheckSerializer(outcome).data)

    @extend_schema(request=NoteSerializer)
    @action(["post"], detail=True, url_path="pause")
    def pause_destination(self, request: Request, pk: str) -> Response:
        """Pause sending to the destination. Requests in flight are not stopped."""
        destination = self.get_object()
        arguments = NoteSerializer.parse_request(request)
        return self.build_response(actions.pause_destination(self.user, destination, **arguments))

    @extend_schema(request=NoteSerializer)
    @action(["post"], detail=True, url_path="resume")
    def resume_destination(self, request: Request, pk: str) -> Response:
        """Resume sending to the destination."""
        destination = self.get_object()
        arguments = NoteSerializer.parse_request(request)
        return self.build_response(actions.resume_destination(self.user, destination, **arguments))


@extend_schema(tags=["destinations"], request=NoteSerializer, responses=GlobalPauseSerializer)
class GlobalPauseViewSet(viewsets.ViewSet):
    """The pause that applies to all destinations."""

    permission_classes = [HasViewPermission]
    queryset = Destination.objects.none()  # HasViewPermission takes the model from this.

    def retrieve(self, request: Request) -> Response:
        """Return whether all sending is paused."""
        return Response({"paused": SendingPause.objects.exists()})

    def pause_all(self, request: Request) -> Response:
        """Pause all sending."""
        actions.pause_all(get_request_user(request), **NoteSerializer.parse_request(request))
        return self.retrieve(request)

    def resume_all(self, request: Request) -> Response:
        """Resume all sending."""
        actions.resume_all(get_request_user(request), **NoteSerializer.parse_request(request))
        return self.retrieve(request)
