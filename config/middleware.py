"""Two ASGI middlewares, which `config.asgi` wraps around Django, and one Django middleware."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from asgiref.sync import ThreadSensitiveContext
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

type AsgiApplication = Callable[[Any, Any, Any], Awaitable[None]]

MAX_BODY_MEGABYTES = 32
MAX_OPENING_STREAMS = 32


def limit_body_size(application: Any) -> AsgiApplication:
    """Wrap `application` to reject a request body that is too large or has no Content-Length.

    This is ASGI middleware because Django stores the whole body before any view or Django
    middleware runs.
    """

    async def handle_request(scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        if b"transfer-encoding" in headers:
            # A chunked body has no size limit, and the API would read it as empty.
            detail = "Send a Content-Length."
            await _send_error(send, HTTPStatus.LENGTH_REQUIRED, "no_length", detail)
        elif int(headers.get(b"content-length", 0)) > MAX_BODY_MEGABYTES * 2**20:
            detail = f"The request is larger than {MAX_BODY_MEGABYTES} MB."
            await _send_error(send, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)
        else:
            await application(scope, receive, send)

    return handle_request


def share_stream_thread(application: AsgiApplication) -> AsgiApplication:
    """Wrap `application` to open event streams on one thread, MAX_OPENING_STREAMS at a time.

    Django gives each request a thread until its response ends. After a restart, thousands of
    streams reconnect at once, and that many threads would time out waiting for the database pool.
    """
    stream_path = reverse("recipient:stream")
    executor = ThreadPoolExecutor(1, thread_name_prefix="stream-requests")
    semaphore = asyncio.Semaphore(MAX_OPENING_STREAMS)

    async def handle_stream(scope: Any, receive: Any, send: Any) -> None:
        async def release_and_send(message: Any) -> None:
            await slot.aclose()  # Releases the semaphore on the first message only.
            await send(message)

        async with ThreadSensitiveContext(executor=executor), AsyncExitStack() as slot:
            await slot.enter_async_context(semaphore)
            await application(scope, receive, release_and_send)

    async def handle_request(scope: Any, receive: Any, send: Any) -> None:
        # A request with a body could hold the semaphore by sending the body slowly.
        # `limit_body_size` has already rejected a body without a Content-Length.
        is_stream = (
            scope["path"] == stream_path
            and dict(scope["headers"]).get(b"content-length", b"0") == b"0"
        )
        await (handle_stream if is_stream else application)(scope, receive, send)

    return handle_request


class BrowserTimeZoneMiddleware(MiddlewareMixin):
    """Activates the time zone that the admin's script stores in the `time_zone` cookie."""

    def process_request(self, request: HttpRequest) -> None:
        timezone.deactivate()
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            timezone.activate(ZoneInfo(unquote(request.COOKIES.get("time_zone", ""))))

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        timezone.deactivate()
        return response


async def _send_error(send: Any, status: HTTPStatus, code: str, detail: str) -> None:
    body = json.dumps({"code": code, "detail": detail, "errors": {}}).encode()
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": status.value, "headers": headers})
    await send({"type": "http.response.body", "body": body})
