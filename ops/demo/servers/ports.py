"""Allocates and probes TCP ports on loopback."""

import secrets
import socket

HOST = "127.0.0.1"

# Below the ephemeral port range, so no client socket takes the port of a stopped server.
PORT_RANGE = range(15000, 32000)


def find_free_port() -> int:
    while True:
        port = secrets.choice(PORT_RANGE)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def find_free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports.add(find_free_port())
    return list(ports)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
