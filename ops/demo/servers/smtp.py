"""An SMTP server that stores every message in memory and displays it in a browser."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from functools import cached_property
from typing import Any, Self, cast
from weakref import WeakSet

from aiohttp import web
from aiosmtpd.smtp import MISSING, SMTP, AuthResult, Envelope, Session

from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.ports import HOST, find_free_port
from ops.demo.servers.web import MAX_PAGE_ROWS, render_page, serve_http

# aiosmtpd logs every command, including addresses.
logging.getLogger("mail.log").setLevel(logging.ERROR)


@dataclass
class ReceivedEmail:
    """An accepted message. `sender` and `recipients` come from the SMTP envelope."""

    sender: str
    recipients: list[str]
    raw: bytes = field(repr=False)
    encrypted: bool
    received_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def from_envelope(cls, connection: SMTP, envelope: Envelope) -> Self:
        transport = connection.transport
        return cls(
            sender=envelope.mail_from or "",
            recipients=list(envelope.rcpt_tos),
            raw=envelope.original_content or b"",
            encrypted=bool(transport and transport.get_extra_info("ssl_object")),
        )

    @cached_property
    def message(self) -> EmailMessage:
        return message_from_bytes(self.raw, policy=policy.default)

    @property
    def subject(self) -> str:
        return str(self.message.get("Subject", ""))

    @property
    def text(self) -> str:
        return self.get_body("plain")

    @property
    def html(self) -> str:
        return self.get_body("html")

    def get_body(self, subtype: str) -> str:
        part = self.message.get_body([subtype])
        return "" if part is None else str(part.get_content()).replace("\r\n", "\n")

    def get_summary(self) -> dict[str, str]:
        return {
            "time": f"{self.received_at:%H:%M:%S}",
            "to": ", ".join(self.recipients),
            "subject": self.subject or "(no subject)",
        }


class SmtpConnection(SMTP):
    def __init__(self, handler: object, *, login_required: bool = False, **options: Any) -> None:
        super().__init__(handler, hostname="sandbox", enable_SMTPUTF8=True, **options)
        # As constructor arguments these cause a warning: aiosmtpd does not detect implicit TLS.
        self._auth_required = login_required
        self._auth_require_tls = self.tls_context is not None

    def abort(self) -> None:
        if self.transport:
            cast(asyncio.Transport, self.transport).abort()


class SmtpSink(ThreadedServer):
    """Accepts any login and any message on `port`, and lists the messages on `web_port`."""

    tls: ssl.SSLContext | None = None

    def __init__(self, *, port: int | None = None, web_port: int | None = None) -> None:
        self.port = port or find_free_port()
        self.web_port = web_port or find_free_port()
        self.url = f"smtp://{HOST}:{self.port}"
        self.web_url = f"http://{HOST}:{self.web_port}"
        self.messages: list[ReceivedEmail] = []

    def get_messages_to(self, address: str) -> list[ReceivedEmail]:
        return [email for email in self.messages if address in email.recipients]

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[None]:
        connections: WeakSet[SmtpConnection] = WeakSet()

        def accept_connection() -> SmtpConnection:
            connections.add(connection := self.create_connection())
            return connection

        routes = [
            web.get("/", self.show_index),
            web.get(r"/messages/{number:[1-9]\d{0,8}}", self.show_message),
        ]
        loop = asyncio.get_running_loop()
        server = await loop.create_server(accept_connection, HOST, self.port, ssl=self.tls)
        try:
            async with serve_http(routes, self.web_port):
                yield
        finally:
            server.close()
            for connection in connections:
                connection.abort()

    def create_connection(self) -> SmtpConnection:
        return SmtpConnection(self, authenticator=lambda *_: AuthResult(success=True))

    async def handle_DATA(self, connection: SMTP, session: Session, envelope: Envelope) -> object:  # noqa: N802
        """Store the message. aiosmtpd calls this hook, and sends its default reply on MISSING."""
        self.messages.append(ReceivedEmail.from_envelope(connection, envelope))
        return MISSING

    async def show_index(self, request: web.Request) -> web.Response:
        latest = list(enumerate(self.messages, start=1))[-MAX_PAGE_ROWS:]
        rows = [{"number": number, **email.get_summary()} for number, email in latest]
        return render_page("mailbox.html", count=len(self.messages), mails=rows)

    async def show_message(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        if number > len(self.messages):
            raise web.HTTPNotFound
        email = self.messages[number - 1]
        headers = "\n".join(f"{name}: {value}" for name, value in email.message.items())
        return render_page(
            "mail.html", **email.get_summary(), headers=headers, text=email.text, html=email.html
        )
