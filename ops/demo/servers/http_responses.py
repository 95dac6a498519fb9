"""Scripted responses for `FakeHttpServer`.

`accept` is whether the server processes the request, regardless of what the client receives.
"""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from ops.demo.servers.scripting import STREAM_INTERVAL_SECONDS, Gate, wait_forever


@dataclass(frozen=True)
class FakeResponse:
    """An HTTP response. A `body` that is neither str nor bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RequestContext:
    connection: web.Request
    gate: Gate
    process_request: Callable[[], FakeResponse]
    """Runs the route's handler at most once, and returns its response."""


@dataclass(frozen=True)
class ScriptedResponse:
    name: str
    accept: bool
    respond: Callable[[RequestContext], Awaitable[FakeResponse | None]]
    """Returns the response to send, or None to reset the connection."""

    async def send(self, context: RequestContext) -> web.Response:
        if self.accept:
            context.process_request()
        result = await self.respond(context)
        if result is None:
            if transport := context.connection.transport:
                # With a zero linger time, closing the socket sends RST instead of FIN.
                transport.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                transport.abort()
            return web.Response()
        if isinstance(result.body, str | bytes):
            return web.Response(body=result.body, status=result.status, headers=result.headers)
        response = web.json_response(result.body, status=result.status)
        response.headers.update(result.headers)
        return response


def respond_ok() -> ScriptedResponse:
    """Process the request and send the handler's response, as an unscripted server does."""
    return ScriptedResponse("", True, lambda context: asyncio.sleep(0, context.process_request()))


def respond_with(
    status: int,
    body: object = b"",
    headers: Mapping[str, str] | None = None,
    *,
    accept: bool = False,
) -> ScriptedResponse:
    async def respond(context: RequestContext) -> FakeResponse:
        return FakeResponse(status, body, headers or {})

    return ScriptedResponse(f"answer {status}", accept, respond)


def reject_request(
    reason: str = "The site does not accept this article.", status: int = 422
) -> ScriptedResponse:
    return respond_with(status, {"error": reason})


def respond_gateway_timeout(*, accept: bool = False) -> ScriptedResponse:
    headers = {"Content-Type": "text/html"}
    return respond_with(504, "<h1>Gateway Timeout</h1>", headers, accept=accept)


def never_respond() -> ScriptedResponse:
    return ScriptedResponse("stay silent", False, lambda context: wait_forever())


def accept_without_response() -> ScriptedResponse:
    return ScriptedResponse("accept, then stay silent", True, lambda context: wait_forever())


def hold_response(
    *, accept_first: bool = False, then: ScriptedResponse | None = None
) -> ScriptedResponse:
    """Block until `release_responses()`, and continue with `then` or the normal response.

    With `accept_first`, the request is processed before it blocks.
    """
    next_response = then or respond_ok()

    async def respond(context: RequestContext) -> FakeResponse | None:
        await context.gate.wait()
        if next_response.accept:
            context.process_request()
        return await next_response.respond(context)

    return ScriptedResponse("answer late", accept_first, respond)


def reset_connection(*, accept: bool = False) -> ScriptedResponse:
    return ScriptedResponse("reset the connection", accept, lambda context: asyncio.sleep(0))


def stream_slowly(*, accept: bool = True) -> ScriptedResponse:
    """Send status 200 and an endless body, one byte at a time, so no read timeout expires."""

    async def respond(context: RequestContext) -> None:
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        try:
            await response.prepare(context.connection)
            while True:
                await response.write(b" ")
                await asyncio.sleep(STREAM_INTERVAL_SECONDS)
        except ConnectionError:
            return

    return ScriptedResponse("drip", accept, respond)
