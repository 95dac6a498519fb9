"""A fake HTTP service that records requests, implements the webhook and can be scripted to fail."""

import json
import ssl
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from ops.demo.servers import http_responses
from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.http_responses import FakeResponse, RequestContext, ScriptedResponse
from ops.demo.servers.ports import HOST, find_free_port
from ops.demo.servers.scripting import Gate, ResponseQueue
from ops.demo.servers.web import MAX_PAGE_ROWS, render_page, serve_http

type RequestHandler = Callable[[RecordedRequest], FakeResponse]

RESPONSES_BY_BUTTON = {
    "Refuse": http_responses.reject_request(),
    "Stay silent": http_responses.never_respond(),
    "Accept, then stay silent": http_responses.accept_without_response(),
    "Answer late": http_responses.hold_response(),
    "Reset the connection": http_responses.reset_connection(),
    "Answer 504": http_responses.respond_gateway_timeout(),
    "Drip": http_responses.stream_slowly(),
}


@dataclass
class RecordedRequest:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    response_name: str = ""
    """The `name` of the scripted response, or empty for a normal response."""
    accepted: bool = False
    """Whether the handler ran and succeeded, regardless of what the client received."""
    received_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Post:
    id: int
    url: str
    path: str
    """The request path. Each path is a separate site."""
    article_id: object
    key: str
    revision: int
    title: str
    data: dict[str, Any]
    """The `data` of the webhook that created or last updated the post."""


class WebhookSite:
    """An in-memory site that implements Vestnik's webhook and lookup protocol."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.posts: list[Post] = []
        self.drops_duplicates = False

    def handle_webhook(self, request: RecordedRequest) -> FakeResponse:
        try:
            event = request.json
            event_type, data = event["type"], event["data"]
            fields = {name: data[name] for name in ("article_id", "key", "revision", "title")}
        except ValueError, LookupError, TypeError:
            return FakeResponse(400, {"error": "The body is not an article event."})
        if self.drops_duplicates and (post := self.find_post(key=data["key"])):
            status = 200
        elif event_type == "article.updated":
            post = self.find_post(path=request.path, article_id=data["article_id"])
            if post is None:
                return FakeResponse(404, {"error": "There is no such post."})
            vars(post).update(fields, data=data)
            status = 200
        else:
            post_id = self.posts[-1].id + 1 if self.posts else 1
            post = Post(post_id, f"{self.url}/posts/{post_id}", request.path, **fields, data=data)
            self.posts.append(post)
            status = 201
        return FakeResponse(status, {"id": post.id, "url": post.url})

    def handle_lookup(self, request: RecordedRequest) -> FakeResponse:
        post = self.find_post(key=request.path.removeprefix("/lookup/"))
        if post is None:
            return FakeResponse(404, {"error": "No post has this key."})
        body = {"id": post.id, "url": post.url, "key": post.key, "revision": post.revision}
        return FakeResponse(200, body)

    def find_post(self, **filters: object) -> Post | None:
        """Return the newest post whose attributes equal `filters`."""
        for post in self.posts[::-1]:
            if all(getattr(post, name) == value for name, value in filters.items()):
                return post
        return None


class FakeHttpServer(ThreadedServer):
    """Handles the webhook at every path that `add_route()` has not registered.

    Lookups have a separate log and response queue, so they never consume a response that was
    scripted for a send. The page at `/` lists requests and posts, and can script responses.
    """

    def __init__(self, *, port: int | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.port = port or find_free_port()
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.webhook_url = f"{self.url}/webhook"
        self.lookup_url = f"{self.url}/lookup/{{key}}"
        self.site = WebhookSite(self.url)
        self.posts = self.site.posts
        self.request_log: list[RecordedRequest] = []
        self.lookup_log: list[RecordedRequest] = []
        self.responses: ResponseQueue[ScriptedResponse, RecordedRequest] = ResponseQueue()
        self.lookup_responses: ResponseQueue[ScriptedResponse, RecordedRequest] = ResponseQueue()
        self._gate = Gate()
        self._handlers: dict[str, RequestHandler] = {}
        self._tls = tls

    @property
    def accepted_requests(self) -> list[RecordedRequest]:
        return [request for request in self.request_log if request.accepted]

    @property
    def held_count(self) -> int:
        return self._gate.held_count

    def release_responses(self) -> None:
        """Unblock the requests that `hold_response()` is blocking."""
        self._gate.release()

    def add_route(self, prefix: str, handler: RequestHandler) -> str:
        """Use `handler` for paths that start with `prefix`, and return the URL of `prefix`."""
        self._handlers[prefix] = handler
        return self.url + prefix

    def listen(self) -> AbstractAsyncContextManager[None]:
        routes = [
            web.get("/", self.show_index),
            web.get("/favicon.ico", self.skip_favicon),
            web.get(r"/posts/{id:\d{1,9}}", self.show_post),
            web.post("/responses", self.update_responses),
            web.get("/lookup/{key}", self.handle_lookup),
            web.route("*", "/{path:.*}", self.handle_request),
        ]
        return serve_http(routes, self.port, self._tls)

    async def handle_request(self, connection: web.Request) -> web.Response:
        prefixes = [prefix for prefix in self._handlers if connection.path.startswith(prefix)]
        handler = self._handlers[max(prefixes, key=len)] if prefixes else self.site.handle_webhook
        return await self._record_and_respond(connection, handler, self.request_log, self.responses)

    async def handle_lookup(self, connection: web.Request) -> web.Response:
        return await self._record_and_respond(
            connection, self.site.handle_lookup, self.lookup_log, self.lookup_responses
        )

    async def _record_and_respond(
        self,
        connection: web.Request,
        handler: RequestHandler,
        log: list[RecordedRequest],
        responses: ResponseQueue[ScriptedResponse, RecordedRequest],
    ) -> web.Response:
        body = await connection.read()
        request = RecordedRequest(
            connection.method, connection.path, connection.query, connection.headers, body
        )
        scripted = responses.pop_response(request) or http_responses.respond_ok()
        request.response_name = scripted.name

        @cache
        def process_request() -> FakeResponse:
            response = handler(request)
            request.accepted = response.status < 300
            return response

        log.append(request)
        return await scripted.send(RequestContext(connection, self._gate, process_request))

    async def show_index(self, connection: web.Request) -> web.Response:
        rows = [
            {
                "time": f"{request.received_at:%H:%M:%S}",
                "line": f"{request.method} {request.path}",
                "key": request.headers.get("Idempotency-Key", ""),
                "response_name": request.response_name,
                "accepted": request.accepted,
                "headers": "\n".join(f"{name}: {value}" for name, value in request.headers.items()),
                "body": request.body.decode(errors="replace"),
            }
            for request in self.request_log[-MAX_PAGE_ROWS:]
        ]
        return render_page(
            "receiver.html",
            buttons=list(RESPONSES_BY_BUTTON),
            queued=[response.name for response in self.responses.queued],
            defaults=[response.name for response in self.responses.defaults],
            held_count=self.held_count,
            post_count=len(self.posts),
            posts=[vars(post) for post in self.posts[-MAX_PAGE_ROWS:]],
            request_count=len(self.request_log),
            requests=rows,
        )

    async def skip_favicon(self, connection: web.Request) -> web.Response:
        """Return 204, so that a browser's favicon request consumes no scripted response."""
        return web.Response(status=204)

    async def show_post(self, connection: web.Request) -> web.Response:
        if post := self.site.find_post(id=int(connection.match_info["id"])):
            return render_page("post.html", post=vars(post))
        raise web.HTTPNotFound

    async def update_responses(self, connection: web.Request) -> web.Response:
        """Handle the index page's form, which scripts, releases or clears responses."""
        if connection.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise web.HTTPForbidden(text="Cross-origin form submissions are not allowed.")
        form = await connection.post()
        if "release" in form:
            self.release_responses()
        elif "clear" in form:
            self.responses.clear()
        elif (response := RESPONSES_BY_BUTTON.get(str(form.get("response")))) is None:
            raise web.HTTPBadRequest(text="Unknown value in the `response` field.")
        elif "always" in form:
            self.responses.set_default(response)
        else:
            self.responses.enqueue(response)
        raise web.HTTPSeeOther("/")
