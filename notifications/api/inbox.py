"""The recipient API for listing an inbox, marking items as read and issuing page links."""

from datetime import UTC
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from config.common.api.serializers import StrictSerializer, StringUUIDField
from notifications.api.recipient import RecipientView, build_position_field
from notifications.inbox.authentication import (
    PageLinks,
    build_page_links,
    issue_link_identity,
    issue_link_identity_on_behalf,
)
from notifications.inbox.queries import (
    MAX_UNREAD_COUNT,
    MAX_UNREAD_POSITIONS,
    InboxItem,
    UnreadSummary,
    get_newest_items,
    get_unread_summaries,
    mark_all_read,
    mark_read,
)
from notifications.models import Notification, Urgency


class InboxItemSerializer(serializers.Serializer[InboxItem]):
    id = serializers.IntegerField()
    position = serializers.IntegerField(help_text="Its sequence number in the inbox.")
    kind = serializers.CharField()
    urgency = serializers.ChoiceField(Urgency.choices)
    title = serializers.CharField(help_text="Plain text.")
    body = serializers.CharField(help_text="Plain text.")
    deep_link = serializers.CharField(source="web_link", help_text="An http(s) URL, or empty.")
    occurred_at = serializers.DateTimeField(default_timezone=UTC)
    read_at = serializers.DateTimeField(default_timezone=UTC, allow_null=True)


class UnreadSerializer(serializers.Serializer[UnreadSummary]):
    count = serializers.IntegerField(source="total", help_text=f"Stops at {MAX_UNREAD_COUNT}.")
    position = serializers.IntegerField(
        help_text="The inbox's last position when this was counted."
    )
    positions = serializers.ListField(
        child=serializers.IntegerField(),
        help_text=f"Of the newest {MAX_UNREAD_POSITIONS} unread notifications, newest first.",
    )


class InboxPageSerializer(serializers.Serializer[Any]):
    results = InboxItemSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class InboxQuerySerializer(serializers.Serializer[Any]):
    cursor = build_position_field(default=None, help_text="Only items before this position.")
    limit = serializers.IntegerField(min_value=1, max_value=200, default=50)
    unread = serializers.BooleanField(default=False, help_text="Only unread items.")


class ReadAllSerializer(StrictSerializer):
    up_to = build_position_field(help_text="The highest position that the reader has seen.")


class PageLinksSerializer(serializers.Serializer[PageLinks]):
    inbox_url = serializers.URLField()
    settings_url = serializers.URLField()
    token = serializers.CharField(help_text="Also works as a bearer token, and for the bell.")
    expires_at = serializers.DateTimeField(default_timezone=UTC)


class LinkRequestSerializer(StrictSerializer):
    user_id = StringUUIDField()


@extend_schema(tags=["inbox"])
class InboxView(RecipientView):
    @extend_schema(
        operation_id="inbox_list", parameters=[InboxQuerySerializer], responses=InboxPageSerializer
    )
    def get(self, request: Request) -> Response:
        """List the recipient's notifications, newest first."""
        serializer = InboxQuerySerializer(data=request.query_params)
        serializer.is_valid(raise_exception=True)
        query = serializer.validated_data
        limit = query["limit"]
        items = get_newest_items(
            self.user_id, limit=limit + 1, before=query["cursor"], only_unread=query["unread"]
        )
        next_url = None
        if len(items) > limit:
            current_url = settings.SITE_URL + request.get_full_path()
            next_url = replace_query_param(current_url, "cursor", items[limit - 1].position)
        return Response(InboxPageSerializer({"results": items[:limit], "next": next_url}).data)


@extend_schema(tags=["inbox"], responses=UnreadSerializer)
class UnreadView(RecipientView):
    def get(self, request: Request) -> Response:
        """Count the unread notifications."""
        return build_unread_response(self.user_id)


@extend_schema(tags=["inbox"], request=None, responses=UnreadSerializer)
class ReadView(RecipientView):
    def post(self, request: Request, pk: int) -> Response:
        """Mark one notification as read."""
        try:
            mark_read(self.user_id, pk)
        except Notification.DoesNotExist:
            raise exceptions.NotFound from None
        return build_unread_response(self.user_id)


@extend_schema(tags=["inbox"], request=ReadAllSerializer, responses=UnreadSerializer)
class ReadAllView(RecipientView):
    def post(self, request: Request) -> Response:
        """Mark all notifications as read, up to and including the position `up_to`."""
        mark_all_read(self.user_id, **ReadAllSerializer.parse_request(request))
        return build_unread_response(self.user_id)


@extend_schema(tags=["inbox"], request=None, responses=PageLinksSerializer)
class OwnLinkView(RecipientView):
    def post(self, request: Request) -> Response:
        """Issue signed links to the caller's pages. They expire no later than its token."""
        links = build_page_links(issue_link_identity(self.identity))
        return Response(PageLinksSerializer(links).data)


@extend_schema(tags=["inbox"], request=LinkRequestSerializer, responses=PageLinksSerializer)
class LinkOnBehalfView(APIView):
    permission_classes = [permissions.IsAuthenticated]

    def post(self, request: Request) -> Response:
        """Issue signed links to the pages of `user_id`. Intended for the platform's server."""
        assert isinstance(request.user, User)
        user_id = LinkRequestSerializer.parse_request(request)["user_id"]
        links = build_page_links(issue_link_identity_on_behalf(request.user, user_id))
        return Response(PageLinksSerializer(links).data)


def build_unread_response(user_id: UUID) -> Response:
    """Return a response with the unread summary of `user_id`."""
    (summary,) = get_unread_summaries(user_id)
    return Response(UnreadSerializer(summary).data)
