"""The publications endpoint, with a route for each decision."""

from typing import Any

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from publishing.actions.decisions import DECISIONS, Decision, apply_decision
from publishing.api.base import OperationViewSet
from publishing.api.filters import PublicationFilter
from publishing.api.serializers.publications import (
    AttemptSerializer,
    DecisionSerializer,
    DecisionWithLinkSerializer,
    PublicationSerializer,
    QuestionSerializer,
)
from publishing.models import Publication

PUBLICATIONS_WITHOUT_TEXT = Publication.objects.select_related("revision").defer(
    "payload", "revision__body"
)


@extend_schema(tags=["publications"])
class PublicationViewSet(OperationViewSet[Publication]):
    """Publications: one revision on one destination."""

    queryset = PUBLICATIONS_WITHOUT_TEXT.prefetch_related(
        Prefetch("placement__publications", PUBLICATIONS_WITHOUT_TEXT), "placement__destination"
    )
    serializer_class = PublicationSerializer
    filterset_class = PublicationFilter

    @extend_schema(
        description="Every try, with the reply that it got.",
        responses=AttemptSerializer(many=True),
        filters=False,
    )
    @action(detail=True, url_path="attempts", url_name="attempts")
    def list_attempts(self, request: Request, pk: str) -> Response:
        return self.build_page_response(self.get_object().attempts.all(), AttemptSerializer)


def build_decision_action(decision: Decision) -> Any:
    """Return the viewset action for `POST publications/{id}/<decision.name>/`."""
    serializer_class: type[DecisionSerializer] = DecisionSerializer
    if decision.url:
        serializer_class = DecisionWithLinkSerializer
    elif decision.requires_note:
        serializer_class = QuestionSerializer

    def post_decision(self: PublicationViewSet, request: Request, pk: str) -> Response:
        publication = self.get_object()
        values = serializer_class.parse_request(request)
        return self.build_response(apply_decision(self.user, decision.name, publication, **values))

    # DRF requires an action's function name to equal its attribute name.
    post_decision.__name__ = decision.name
    add_route = action(["post"], detail=True, url_path=decision.name)
    add_schema = extend_schema(
        operation_id=f"publications_{decision.name}_create",
        request=serializer_class,
        description=decision.api_description,
    )
    return add_schema(add_route(post_decision))


for name, decision in DECISIONS.items():
    setattr(PublicationViewSet, name, build_decision_action(decision))
