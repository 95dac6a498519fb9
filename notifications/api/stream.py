"""The inbox as server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.db import connections
from django.http import StreamingHttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request

from notifications.api.inbox import InboxItemSerializer, UnreadSerializer
from notifications.api.recipient import RecipientView, ServiceUnavailable, build_position_field
from notifications.inbox.authentication import Identity
from notifications.inbox.queries import InboxCursor, InboxUpdate, get_last_position
from notifications.inbox.stream import broadcaster

CONTENT_TYPE = "text/event-stream"
RESUME_HEADER = "Last-Event-ID"

_ITEM_SERIALIZER = InboxItemSerializer()
_UNREAD_SERIALIZER = UnreadSerializer()


class StreamView(RecipientView):
    @extend_schema(
        tags=["inbox"],
        parameters=[OpenApiParameter(RESUME_HEADER, int, OpenApiParameter.HEADER)],
        responses={(200, CONTENT_TYPE): str},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """Stream `notification` and `unread` events until the token expires.

        An event's id is a position in the inbox. Without `Last-Event-ID` the stream starts now.
        """
        last_position = get_last_position(self.user_id)
        try:
            header = request.headers.get(RESUME_HEADER)
            position = int(build_position_field().run_validation(header or last_position))
        except serializers.ValidationError as error:
            raise serializers.ValidationError({RESUME_HEADER: error.detail}) from None
        # After a backup is restored, a client may be ahead of its inbox.
        cursor = InboxCursor(self.user_id, min(position, last_position))

        if not isinstance(request._request, ASGIRequest):
            raise ServiceUnavailable(_("Only uvicorn serves the stream."))
        if not broadcaster.can_open_stream(self.user_id):
            raise exceptions.Throttled(wait=30, detail=_("Too many streams are open."))
        connections.close_all()  # Otherwise the connection is held until the stream ends.
        return StreamingHttpResponse(
            generate_events(self.identity, cursor),
            content_type=f"{CONTENT_TYPE}; charset=utf-8",
            headers={"X-Accel-Buffering": "no"},
        )

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Render errors as JSON, even if `request` accepts only `text/event-stream`."""
        return super().perform_content_negotiation(request, force=True)


async def generate_events(identity: Identity, cursor: InboxCursor) -> AsyncIterator[str]:
    """Yield the events after `cursor`, and keep-alive comments, until `identity` expires."""
    if not broadcaster.can_open_stream(identity.user_id):
        return  # Concurrent requests passed the view's check together.
    async with broadcaster.open_stream(cursor) as stream:
        # An id without data dispatches no event, but gives the client a position to resume from.
        yield f"id: {cursor.position}\n\n"
        while (remaining_seconds := identity.remaining_seconds) > 0:
            timeout = min(remaining_seconds, settings.STREAM_KEEP_ALIVE_SECONDS)
            try:
                async with asyncio.timeout(timeout):
                    update = await broadcaster.wait_for_update(stream)
            except TimeoutError:
                yield ": keep-alive\n\n"
                continue
            if update is None:
                return
            yield format_update(update)


def format_update(update: InboxUpdate) -> str:
    """Return a `notification` event for each item of `update`, followed by an `unread` event."""
    events = []
    for item in update.items:
        event = format_event("notification", _ITEM_SERIALIZER.to_representation(item))
        events.append(f"id: {item.position}\n{event}")
    events.append(format_event("unread", _UNREAD_SERIALIZER.to_representation(update.unread)))
    return "".join(events)


def format_event(name: str, data: dict[str, Any]) -> str:
    """Return the server-sent event `name`, with `data` as JSON."""
    return f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n"
