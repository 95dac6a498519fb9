"""SMTP and webhook receivers that only record arrivals, so that they are never the bottleneck."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager

from aiohttp import web

from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.ports import HOST, find_free_port

MAX_SAMPLE_COUNT = 200


class EmailSink(ThreadedServer):
    """Counts emails by address, and keeps the content of the first MAX_SAMPLE_COUNT."""

    def __init__(self):
        self.port = find_free_port()
        self.url = f"smtp://{HOST}:{self.port}"
        self.total_count = 0
        self.counts = Counter()
        self.last_received_at = {}
        self.samples = []

    @asynccontextmanager
    async def listen(self):
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: SmtpProtocol(self), HOST, self.port)
        yield
        server.close()

    def record_email(self, address, content):
        self.last_received_at[address] = time.monotonic()
        self.counts[address] += 1
        if len(self.samples) < MAX_SAMPLE_COUNT:
            self.samples.append(content)
        self.total_count += 1


class SmtpProtocol(asyncio.Protocol):
    """A minimal SMTP session. It does not advertise PIPELINING, so clients wait for each reply."""

    def __init__(self, sink):
        self._sink = sink
        self._buffer = b""
        self._address = None
        self._is_reading_data = False

    def connection_made(self, transport):
        self._write = transport.write
        self._write(b"220 sink\r\n")

    def data_received(self, data):
        self._buffer += data
        if self._buffer.endswith(b"\r\n.\r\n" if self._is_reading_data else b"\r\n"):
            request, self._buffer = self._buffer, b""
            self._write(self.handle_request(request))

    def handle_request(self, request):
        """Return the reply to `request`, which is a command line or a complete message."""
        if self._is_reading_data:
            self._is_reading_data = False
            self._sink.record_email(self._address, request.removesuffix(b".\r\n"))
            return b"250 OK\r\n"
        match request[:4].upper():
            case b"EHLO":
                return b"250-sink\r\n250 8BITMIME\r\n"
            case b"RCPT":
                self._address = request.partition(b"<")[2].partition(b">")[0].decode()
            case b"DATA":
                self._is_reading_data = True
                return b"354 Go on\r\n"
            case b"QUIT":
                return b"221 Bye\r\n"
        return b"250 OK\r\n"


class WebhookSink(ThreadedServer):
    """Returns 422 for `/reject`, never responds to `/hang`, and accepts every other path."""

    def __init__(self):
        self.port = find_free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.arrivals = []  # (monotonic time, body) of each accepted request.
        self.hanging_count = 0

    @asynccontextmanager
    async def listen(self):
        server = web.Server(self.handle_request, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, HOST, self.port).start()
        yield
        await runner.cleanup()

    async def handle_request(self, request):
        body = await request.text()
        if request.path == "/hang":
            self.hanging_count += 1
            try:
                await asyncio.Future()  # Cancelled when the client disconnects.
            finally:
                self.hanging_count -= 1
        if request.path == "/reject":
            return web.json_response({"error": "Too long"}, status=422)
        self.arrivals.append((time.monotonic(), body))
        return web.json_response({"id": "1", "url": "https://example.com/1"}, status=201)
