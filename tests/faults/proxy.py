"""A TCP proxy for PostgreSQL that can drop connections and the responses to commits."""

import asyncio
import re
from contextlib import asynccontextmanager

from ops.demo.servers.base import ThreadedServer
from ops.demo.servers.ports import HOST, find_free_port

# The server's CommandComplete messages. Only ReadyForQuery follows one, so it is within the last
# TAIL_BYTES of a chunk.
WRITE_COMPLETE_PATTERN = re.compile(rb"C\0\0\0.(?:INSERT 0|UPDATE|DELETE|COPY) [1-9]", re.DOTALL)
COMMIT_COMPLETE = b"C\0\0\0\x0bCOMMIT\0"
TAIL_BYTES = 64


class PostgresProxy(ThreadedServer):
    """Forwards `port` to `upstream_port`, and counts the commits of transactions that wrote."""

    def __init__(self, upstream_port):
        self.port = find_free_port()
        self.upstream_port = upstream_port
        self.clients = set()
        # Called at each counted commit. If it returns true, the client is disconnected instead.
        self.should_drop_response = lambda: False
        self.commit_count = 0
        self.dropped_response_count = 0

    @asynccontextmanager
    async def listen(self):
        self._loop = asyncio.get_running_loop()
        server = await self._loop.create_server(lambda: ClientProtocol(self), HOST, self.port)
        try:
            yield
        finally:
            server.close()
            self._abort_clients()

    def drop_connections(self):
        """Abort every client connection. Safe to call from any thread."""
        self._loop.call_soon_threadsafe(self._abort_clients)

    def _abort_clients(self):
        for client in list(self.clients):
            client.transport.abort()


class ForwardingProtocol(asyncio.Protocol):
    """One side of a proxied connection, which forwards what it receives to `peer`."""

    peer = None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.peer.transport.write(data)

    def connection_lost(self, error):
        if self.peer:
            self.peer.transport.close()


class ClientProtocol(ForwardingProtocol):
    """The connection from Vestnik. It buffers data until the upstream connection is open."""

    def __init__(self, proxy):
        self._proxy = proxy
        self._buffer = b""

    def connection_made(self, transport):
        super().connection_made(transport)
        self._proxy.clients.add(self)
        self._connect_task = asyncio.create_task(self.connect_upstream())

    async def connect_upstream(self):
        try:
            _, self.peer = await asyncio.get_running_loop().create_connection(
                lambda: UpstreamProtocol(self._proxy, self), HOST, self._proxy.upstream_port
            )
        except OSError:
            self.transport.abort()
        else:
            self.data_received(self._buffer)

    def data_received(self, data):
        if self.peer:
            super().data_received(data)
        else:
            self._buffer += data

    def connection_lost(self, error):
        self._proxy.clients.discard(self)
        self._connect_task.cancel()
        super().connection_lost(error)


class UpstreamProtocol(ForwardingProtocol):
    """The connection to PostgreSQL. It inspects responses to detect writes and commits."""

    def __init__(self, proxy, client):
        self._proxy = proxy
        self.peer = client
        self._has_written = False

    def data_received(self, data):
        if data.startswith(COMMIT_COMPLETE):
            if self._has_written:
                self._has_written = False
                self._proxy.commit_count += 1
                if self._proxy.should_drop_response():
                    self._proxy.dropped_response_count += 1
                    self.peer.transport.abort()
                    return
        elif WRITE_COMPLETE_PATTERN.search(data[-TAIL_BYTES:]):
            self._has_written = True
        super().data_received(data)
