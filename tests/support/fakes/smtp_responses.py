"""Scripted responses for `FakeSmtpServer`.

`stage` is AUTH, MAIL, RCPT, BODY (the DATA command, before the client sends the message) or
DATA (after the message's final dot).
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ops.demo.servers.scripting import STREAM_INTERVAL_SECONDS, wait_forever


@dataclass(frozen=True)
class ScriptedResponse:
    stage: str
    accept: bool
    """Whether the server stores the message, regardless of what the client receives."""
    respond: Callable
    """Awaited with `(connection, gate)`. Returns a reply line, or None for the normal reply."""


def respond_ok(*, stage="DATA"):
    """Send the normal reply, as an unscripted server does."""
    return respond_after(0, stage=stage)


def respond_with(line, *, stage):
    return ScriptedResponse(stage, line.startswith("2"), lambda *_: asyncio.sleep(0, line))


def respond_after(seconds, *, stage="DATA"):
    return ScriptedResponse(stage, True, lambda *_: asyncio.sleep(seconds))


def hold_response(*, stage="DATA"):
    """Block until `release_responses()`. At the DATA stage the message is stored first."""
    return ScriptedResponse(stage, True, lambda connection, gate: gate.wait())


def never_respond(*, stage="DATA"):
    return ScriptedResponse(stage, False, lambda *_: wait_forever())


def accept_without_response():
    return ScriptedResponse("DATA", True, lambda *_: wait_forever())


def drop_connection(*, stage, accept=False):
    async def respond(connection, gate):
        connection.abort()
        await wait_forever()  # aiosmtpd cancels this when the connection is lost.

    return ScriptedResponse(stage, accept, respond)


def accept_then_disconnect():
    return drop_connection(stage="DATA", accept=True)


def stream_slowly(*, stage="DATA"):
    """Send an endless multiline reply, so that no read timeout expires."""

    async def respond(connection, gate):
        while True:
            await connection.push("250-Still working")
            await asyncio.sleep(STREAM_INTERVAL_SECONDS)

    return ScriptedResponse(stage, True, respond)
