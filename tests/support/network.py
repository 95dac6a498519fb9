"""Replaces DNS for the HTTP client, so that no test sends a query or reaches another machine."""

import socket

import pytest
from aiohttp import ThreadedResolver

from ops.demo.servers.ports import HOST


@pytest.fixture(autouse=True)
def dns_records(monkeypatch):
    """Maps each resolvable host name to its addresses. A test may add names for loopback."""
    records = {"localhost": [HOST], HOST: [HOST]}

    async def resolve_host(self, host, port=0, family=socket.AF_INET):
        if host not in records:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        fields = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [fields | {"host": address} for address in records[host]]

    monkeypatch.setattr(ThreadedResolver, "resolve", resolve_host)
    return records
