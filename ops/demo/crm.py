"""A fake CRM site that issues JWTs for its users and embeds the notification bell."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager
from uuid import uuid4

import jwt
from aiohttp import web

from ops.demo.sample_data import INVESTOR, MEMBERS, VALID_EVENTS, DealMember
from ops.demo.scenario import send_events
from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.web import render_page, serve_http
from ops.demo.stack import DemoStack

ROLE_COOKIE = "demo_crm_role"
TOKEN_LIFETIME_SECONDS = 3600


class FakeCrmServer(ThreadedServer):
    def __init__(self, stack: DemoStack) -> None:
        self._stack = stack
        self._send_lock = asyncio.Lock()

    def listen(self) -> AbstractAsyncContextManager[None]:
        routes = [
            web.get("/", self.show_deal),
            web.get("/token", self.get_token),
            web.get("/{page:inbox/(settings/)?}", self.redirect_to_inbox),
            web.post("/sign-in", self.sign_in),
            web.post(f"/events/{{name:{'|'.join(e.name for e in VALID_EVENTS)}}}", self.send_event),
        ]
        return serve_http(routes, self._stack.state.ports["CRM"])

    async def show_deal(self, request: web.Request) -> web.Response:
        response = render_page(
            "crm.html",
            vestnik=self._stack.url,
            current_member=get_current_member(request)._asdict(),
            members=[member._asdict() for member in MEMBERS],
            events=[
                {"name": event.name, "description": event.description} for event in VALID_EVENTS
            ],
        )
        policy = f"default-src 'self' {self._stack.url}; style-src {self._stack.url}"
        response.headers["Content-Security-Policy"] = f"{policy} 'unsafe-inline'"
        return response

    async def get_token(self, request: web.Request) -> web.Response:
        return web.json_response({"token": self.create_token(get_current_member(request))})

    async def redirect_to_inbox(self, request: web.Request) -> web.Response:
        token = self.create_token(get_current_member(request))
        raise web.HTTPFound(f"{self._stack.url}{request.path}#token={token}")

    async def sign_in(self, request: web.Request) -> web.Response:
        redirect = web.HTTPSeeOther("/")
        redirect.set_cookie(ROLE_COOKIE, str((await request.post()).get("role")), samesite="Lax")
        raise redirect

    async def send_event(self, request: web.Request) -> web.Response:
        """Send the event with a new MessageId. Status 204 keeps the browser on the page."""
        event = next(
            candidate for candidate in VALID_EVENTS if candidate.name == request.match_info["name"]
        )
        new_event = event._replace(fields=event.fields | {"MessageId": str(uuid4())})
        async with self._send_lock:
            await asyncio.to_thread(send_events, self._stack, new_event)
        return web.Response(status=204)

    def create_token(self, member: DealMember) -> str:
        claims = {"sub": member.user_id, "exp": int(time.time()) + TOKEN_LIFETIME_SECONDS}
        return jwt.encode(claims, jwt.Key.load(self._stack.state.jwt_secret, "HS256"), "HS256")


def get_current_member(request: web.Request) -> DealMember:
    return next(
        (candidate for candidate in MEMBERS if candidate.role == request.cookies.get(ROLE_COOKIE)),
        INVESTOR,
    )
