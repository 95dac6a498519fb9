import asyncio
from contextlib import AbstractAsyncContextManager, closing
from functools import cache
from http.client import HTTPConnection

from aiohttp import web

from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.http import RecordedRequest
from ops.demo.servers.http_responses import (
    FakeResponse,
    RequestContext,
    ScriptedResponse,
    respond_ok,
)
from ops.demo.servers.ports import HOST, find_free_port
from ops.demo.servers.scripting import Gate, ResponseQueue
from ops.demo.servers.web import serve_http


class ScriptedProxy(ThreadedServer):
    """Forwards requests to the loopback `upstream_port`. Accepts any of `http_responses`."""

    def __init__(self, upstream_port: int, *, port: int | None = None) -> None:
        self.port = port or find_free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.request_log: list[RecordedRequest] = []
        self.responses: ResponseQueue[ScriptedResponse, RecordedRequest] = ResponseQueue()
        self.gate = Gate()
        self.caches_reads = False
        """Whether to answer a repeated GET of a URL from the cache, as LiteSpeed Cache does."""
        self._cached_responses: dict[str, FakeResponse] = {}
        self._upstream_port = upstream_port

    def listen(self) -> AbstractAsyncContextManager[None]:
        return serve_http([web.route("*", "/{path:.*}", self.handle_request)], self.port)

    async def handle_request(self, connection: web.Request) -> web.Response:
        body = await connection.read()
        request = RecordedRequest(
            connection.method, connection.path, connection.query, connection.headers, body
        )
        self.request_log.append(request)
        scripted = self.responses.pop_response(request) or respond_ok()
        forward = cache(lambda: self.forward_request(request, connection.raw_path))
        if scripted.accept:
            await asyncio.to_thread(forward)  # A slow request must not block the event loop.
        return await scripted.send(RequestContext(connection, self.gate, forward))

    def forward_request(self, request: RecordedRequest, target: str) -> FakeResponse:
        is_cacheable = self.caches_reads and request.method == "GET"
        if is_cacheable and target in self._cached_responses:
            return self._cached_responses[target]
        with closing(HTTPConnection(HOST, self._upstream_port, timeout=60)) as upstream:
            upstream.request(request.method, target, request.body, dict(request.headers))
            response = upstream.getresponse()
            result = FakeResponse(response.status, response.read(), dict(response.headers))
        if is_cacheable:
            self._cached_responses[target] = result
        request.accepted = result.status < 300
        return result
