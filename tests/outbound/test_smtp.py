import asyncio
import socket

import uvloop

from outbound.clients.smtp.pool import Envelope, SmtpPool
from outbound.clients.smtp.server import SmtpServer
from outbound.outcome import Result

CONTENT = b"a line\r\n" * 4_000_000  # Larger than the socket buffers.


def accept_envelope(listener):
    """Reply to every command up to DATA, and return the stream without reading the content."""
    connection, _ = listener.accept()
    stream = connection.makefile("rwb", buffering=0)
    connection.close()  # The stream keeps it open.
    for reply in (b"220", b"250", b"250", b"250"):
        stream.write(reply + b" ok\r\n")
        stream.readline()
    stream.write(b"354 ok\r\n")
    return stream


def test_timeout_discards_unsent_content():
    async def send_and_read(listener):
        server = SmtpServer.from_url("smtp://{}:{}".format(*listener.getsockname()))
        envelope = Envelope("news@example.com", "anna@example.com", CONTENT)
        stream, outcome = await asyncio.gather(
            asyncio.to_thread(accept_envelope, listener), SmtpPool(server, timeout=3).send(envelope)
        )
        with stream:
            return outcome, await asyncio.to_thread(stream.readall)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome, received = uvloop.run(send_and_read(listener))

    assert outcome.result is Result.UNKNOWN
    assert 0 < len(received) < len(CONTENT)
