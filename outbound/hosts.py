"""Classification of host names and IP addresses. These functions do no I/O."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from yarl import URL

type IpAddress = IPv4Address | IPv6Address

# The last 32 bits of an IPv4-mapped or a NAT64 address are the IPv4 address that it reaches.
IPV4_EMBEDDING_NETWORKS = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_HOST_NAME_PATTERN = re.compile(r"([\w-]+\.)*(?!\d+$)[\w-]+", re.ASCII)


class Scope(Enum):
    """Where an IP address can be reached from."""

    PUBLIC = auto()
    PRIVATE = auto()
    """Not routable on the internet: loopback, RFC 1918, CGNAT, unspecified, multicast, reserved."""
    LINK_LOCAL = auto()
    """Cloud metadata services serve a machine's credentials on such addresses."""


def is_loopback(host: str) -> bool:
    """Return whether `host` is this machine, so that traffic to it crosses no network."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_ip_address(host: str) -> IpAddress | None:
    """Return the IP address that `host` spells, or None if it is a host name.

    This accepts the legacy IPv4 forms that resolvers do, such as `127.1` and `0x7f000001`.
    """
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.rstrip(".")))
    return None


def classify_address(address: IpAddress) -> Scope:
    """Return the scope of `address`, or of the IPv4 address that it embeds."""
    address = _unwrap_ipv4(address)
    if address.is_link_local:
        return Scope.LINK_LOCAL
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    if not address.is_global or address.is_multicast or address.is_reserved or is_site_local:
        return Scope.PRIVATE
    return Scope.PUBLIC


def is_in_networks(address: IpAddress, entries: Iterable[str]) -> bool:
    """Return whether an address or a network in `entries` has `address`. Names are skipped."""
    for entry in entries:
        with suppress(ValueError):
            network = ip_network(entry, strict=False)
            if address in network or _unwrap_ipv4(address) in network:
                return True
    return False


def parse_host_or_network(text: str) -> str:
    """Return the host name, IP address or network `text` in canonical form.

    Raise ValueError if it is none of these, or if it is link-local.
    """
    try:
        network = ip_network(text)
    except ValueError:
        return _parse_host_name(text)
    if classify_address(network.network_address) is Scope.LINK_LOCAL:
        raise ValueError("link-local addresses cannot be allowed")
    return str(network)


def _parse_host_name(text: str) -> str:
    with suppress(ValueError):
        name = (URL.build(scheme="http", host=text).raw_host or "").removesuffix(".")
        if _HOST_NAME_PATTERN.fullmatch(name) and parse_ip_address(name) is None:
            return name
    raise ValueError(
        "expected host names, IP addresses or networks such as 10.0.0.0/8, separated by commas, "
        "with no scheme, port or wildcard"
    )


def _unwrap_ipv4(address: IpAddress) -> IpAddress:
    if isinstance(address, IPv4Address):
        return address
    if any(address in network for network in IPV4_EMBEDDING_NETWORKS):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address
