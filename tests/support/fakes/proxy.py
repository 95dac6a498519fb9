"""An HTTP proxy that relays every request to one loopback port, whatever its target."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

from ops.demo.servers.ports import HOST


@contextmanager
def run_proxy(upstream_port):
    """Yield a proxy with `.url`, `.upstream_port` and `.requests`, the head of each request.

    If `.rejection_status` is set, it responds with that status, and echoes the head as the body.
    """
    proxy = SimpleNamespace(upstream_port=upstream_port, requests=[], rejection_status=None)

    class Handler(BaseRequestHandler):
        def handle(self):
            data = b""
            while b"\r\n\r\n" not in data and (chunk := self.request.recv(65536)):
                data += chunk
            head = data.partition(b"\r\n\r\n")[0].decode()
            proxy.requests.append(head)
            if status := proxy.rejection_status:
                response = f"HTTP/1.1 {status} No\r\nContent-Length: {len(head)}\r\n\r\n{head}"
                self.request.sendall(response.encode())
                return
            with socket.create_connection((HOST, proxy.upstream_port)) as upstream:
                if head.startswith("CONNECT"):
                    self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    upstream.sendall(data)
                relay_bytes(self.request, upstream)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        proxy.url = f"http://{HOST}:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            server.shutdown()


def relay_bytes(first, second):
    """Copy bytes in both directions until either socket closes."""
    peers = {first: second, second: first}
    with suppress(ConnectionError):
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (chunk := source.recv(65536)):
                    return
                peers[source].sendall(chunk)
