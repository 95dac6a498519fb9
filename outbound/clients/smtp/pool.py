"""An SMTP connection pool that tracks whether the final dot of each message was written.

A failure before the final dot is safe to retry. After it, the message may have been delivered.
"""

import asyncio
import re
import ssl
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException
from django.core.mail.utils import DNS_NAME
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound.clients.smtp.replies import Stage, classify_smtp_reply, classify_transport_error
from outbound.clients.smtp.server import Encryption, SmtpServer
from outbound.http import REDACTED
from outbound.outcome import Outcome, Result

SMTPUTF8_UNSUPPORTED = define_reason(
    "smtp.smtputf8_unsupported", _("The mail server takes only Latin letters before the @.")
)

# Covers everything up to and including DATA. Only the reply to the final dot may take minutes.
HANDSHAKE_TIMEOUT_SECONDS = 30
# Firewalls drop an idle connection without notifying either end.
IDLE_TIMEOUT_SECONDS = 30


@dataclass(frozen=True, repr=False)
class Envelope:
    """Addresses from `encode_envelope_address`, and content from `compose_message`."""

    sender: str
    recipient: str
    content: bytes


class SmtpPool:
    """Opens a connection for each concurrent send, and reuses it after a success."""

    def __init__(self, server: SmtpServer, *, timeout: float) -> None:
        self._server = server
        self._timeout = timeout
        self._idle_connections: deque[_Connection] = deque()

    async def send(self, envelope: Envelope) -> Outcome:
        """Send `envelope` within the pool's timeout. SMTP and network errors become outcomes."""
        deadline = asyncio.get_running_loop().time() + self._timeout
        while (
            self._idle_connections and self._idle_connections[0].idle_seconds > IDLE_TIMEOUT_SECONDS
        ):
            self._idle_connections.popleft().abort()
        if self._idle_connections:
            connection = self._idle_connections.pop()
            outcome = await self._send_on_connection(connection, envelope, deadline)
            # A failure at MAIL FROM may only mean a stale connection, so retry on a new one.
            if connection.stage is not Stage.SENDER:
                return outcome
        connection = _Connection(self._server, self._tls_context)
        return await self._send_on_connection(connection, envelope, deadline)

    async def _send_on_connection(
        self, connection: _Connection, envelope: Envelope, deadline: float
    ) -> Outcome:
        handshake_timeout = min(HANDSHAKE_TIMEOUT_SECONDS, self._timeout / 3)
        outcome = await connection.send(envelope, handshake_timeout, deadline)
        if outcome.result is Result.ACCEPTED:
            self._idle_connections.append(connection)
        return outcome

    @cached_property
    def _tls_context(self) -> ssl.SSLContext | None:
        return None if self._server.encryption is Encryption.NONE else ssl.create_default_context()

    async def close(self) -> None:
        connections, self._idle_connections = self._idle_connections, deque()
        await asyncio.gather(*(connection.quit() for connection in connections))


class _Connection:
    """One SMTP session. It closes after any failure, so a late reply cannot be misattributed."""

    def __init__(self, server: SmtpServer, tls_context: ssl.SSLContext | None) -> None:
        self.stage = Stage.GREETING
        self._server = server
        self._used_at = time.monotonic()
        self._smtp = SMTP(
            hostname=server.host,
            port=server.port,
            use_tls=server.encryption is Encryption.IMPLICIT,
            start_tls=False,
            tls_context=tls_context,
            timeout=None,
        )

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._used_at

    async def send(self, envelope: Envelope, handshake_timeout: float, deadline: float) -> Outcome:
        """Send `envelope`: up to DATA within `handshake_timeout`, and the rest by `deadline`."""
        try:
            async with asyncio.timeout(handshake_timeout) as timeout:
                if self.stage is Stage.GREETING:
                    await self._open_session()
                await self._send_envelope(envelope)
                timeout.reschedule(deadline)
                reply = await self._send_content(envelope.content)
        except (SMTPException, OSError) as error:
            self.abort()
            if isinstance(error, _SmtpUtf8UnsupportedError):
                return Outcome(result=Result.REFUSED, reason=SMTPUTF8_UNSUPPORTED)
            if isinstance(error, SMTPResponseException) and 400 <= error.code < 600:
                text = _redact_recipient(error.message, envelope)
                return classify_smtp_reply(self.stage, error.code, text)
            return classify_transport_error(self.stage, error)
        except asyncio.CancelledError:
            self.abort()
            raise
        self._used_at = time.monotonic()
        reply_text = f"{reply.code} {_redact_recipient(reply.message, envelope)}"
        return Outcome(result=Result.ACCEPTED, reply=reply_text)

    async def _open_session(self) -> None:
        """Connect, negotiate TLS and log in."""
        server = self._server
        await self._smtp.connect(local_hostname=await asyncio.to_thread(DNS_NAME.get_fqdn))
        await self._send_greeting()
        if server.encryption is Encryption.STARTTLS or (
            server.encryption is Encryption.IF_OFFERED and self._smtp.supports_extension("starttls")
        ):
            self.stage = Stage.TLS
            await self._smtp.starttls()
            await self._send_greeting()
        if server.username:
            self.stage = Stage.LOGIN
            await self._smtp.login(server.username, server.password)

    async def _send_greeting(self) -> None:
        """Send EHLO, or HELO if the server rejects that."""
        try:
            await self._smtp.ehlo()
        except SMTPResponseException as error:
            if error.code < 500:
                raise
            await self._smtp.helo()

    async def _send_envelope(self, envelope: Envelope) -> None:
        """Send MAIL FROM, RCPT TO and DATA."""
        needs_utf8 = not (envelope.sender.isascii() and envelope.recipient.isascii())
        if needs_utf8 and not self._smtp.supports_extension("smtputf8"):
            # A closed connection reports no extensions. This stage makes the pool try a new one.
            self.stage = Stage.SENDER
            raise _SmtpUtf8UnsupportedError("")
        option = " SMTPUTF8" if needs_utf8 else ""
        await self._execute_command(Stage.SENDER, f"MAIL FROM:<{envelope.sender}>{option}")
        await self._execute_command(Stage.RECIPIENT, f"RCPT TO:<{envelope.recipient}>")
        await self._execute_command(Stage.DATA, "DATA", expected_class=3)

    async def _execute_command(self, stage: Stage, command: str, expected_class: int = 2) -> None:
        self.stage = stage
        _check_reply(await self._smtp.execute_command(command.encode()), expected_class)

    async def _send_content(self, content: bytes) -> SMTPResponse:
        """Write `content` and the final dot, and return the server's reply.

        aiosmtplib's `data` raises the same errors before and after the dot, so it is not used.
        """
        if (protocol := self._smtp.protocol) is None:
            raise ConnectionResetError
        protocol.write(content + b".\r\n")
        self.stage = Stage.FINAL_DOT
        return _check_reply(await protocol.read_response(), 2)

    def abort(self) -> None:
        """Close the connection and discard buffered data, which a normal close would send."""
        if transport := self._smtp.transport:
            cast(asyncio.Transport, transport).abort()  # uvloop's transports are not subclasses.
        self._smtp.close()

    async def quit(self) -> None:
        with suppress(SMTPException, OSError):
            await self._smtp.quit(timeout=1)
        self.abort()


class _SmtpUtf8UnsupportedError(SMTPException):
    """An address is not ASCII, and the server does not support SMTPUTF8."""


def _check_reply(reply: SMTPResponse, expected_class: int) -> SMTPResponse:
    if reply.code // 100 != expected_class:
        raise SMTPResponseException(reply.code, reply.message)
    return reply


def _redact_recipient(text: str, envelope: Envelope) -> str:
    """Redact the recipient from `text`: operators who see replies may lack access to addresses."""
    if "@" not in text:
        return text
    return re.sub(re.escape(envelope.recipient), REDACTED, text, flags=re.IGNORECASE)
