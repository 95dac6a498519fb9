"""Decides which addresses an HTTP request may connect to, and whether it uses a proxy."""

import socket
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver, ResolveResult
from django.conf import settings
from django.utils.translation import gettext_lazy as _
from yarl import URL

from config.common.reasons import define_reason
from outbound.hosts import (
    IpAddress,
    Scope,
    classify_address,
    is_in_networks,
    is_loopback,
    parse_ip_address,
)

DNS_FAILED = define_reason("http.dns_failed", _("The service's host name was not found."))
PRIVATE_ADDRESS = define_reason(
    "http.private_address",
    _(
        "The address is on this server or a private network. To allow it, an administrator adds "
        "its host to OUTBOUND_PRIVATE_HOSTS."
    ),
)
LINK_LOCAL_ADDRESS = define_reason(
    "http.link_local_address", _("Link-local addresses are not allowed.")
)
UNCHECKED_HOST = define_reason(
    "http.unchecked_host",
    _(
        "The service's host name was not found. If only the proxy can resolve it, an "
        "administrator adds it to OUTBOUND_PRIVATE_HOSTS."
    ),
)


class RoutingError(Exception):
    """The URL's host has no address that a request may connect to."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class PinnedResolver(AbstractResolver):
    """Returns `addresses` for any host, so that DNS cannot change them after they are checked."""

    def __init__(self, addresses: list[IpAddress]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host, host=str(address), port=port, family=family, proto=0, flags=0
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass


@dataclass(frozen=True)
class Route:
    """How to reach a URL: directly through `resolver`, or through `proxy`."""

    url: URL = field(repr=False)
    resolver: PinnedResolver | None = None
    proxy: URL | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict)


async def select_route(url: URL) -> Route:
    """Return a route that reaches `url` only at allowed addresses, or raise RoutingError."""
    host, is_trusted = url.raw_host or "", _is_provider_url(url)
    allow_private = is_trusted or is_listed_host(host)
    proxy = None if is_trusted and is_loopback(host) else _select_proxy(url)
    addresses = await resolve_host(host)
    if not proxy:
        if not addresses:
            raise RoutingError(DNS_FAILED)
        allowed_addresses = filter_addresses(addresses, allow_private=allow_private)
        return Route(url, resolver=PinnedResolver(allowed_addresses))

    if not (addresses or allow_private):
        raise RoutingError(UNCHECKED_HOST)
    # The proxy may choose any of the addresses, so each must be allowed.
    for address in addresses:
        filter_addresses([address], allow_private=allow_private)
    # The proxy resolves a name again, and may get a private address. Over HTTPS the certificate
    # check then stops the request. Plain HTTP has no such check, so the proxy gets the address.
    if allow_private or url.scheme == "https":
        return Route(url, proxy=proxy)
    address = min(addresses, key=lambda address: address.version)
    headers = {"Host": url.host_port_subcomponent or host}
    return Route(url.with_host(str(address)), proxy=proxy, headers=headers)


async def resolve_host(host: str) -> list[IpAddress]:
    """Return the IP addresses of `host`, or an empty list if it cannot be resolved."""
    if address := parse_ip_address(host):
        return [address]
    try:
        results = await ThreadedResolver().resolve(host, family=socket.AF_UNSPEC)
    except OSError, ValueError:
        return []
    return [address for result in results if (address := parse_ip_address(result["host"]))]


def filter_addresses(addresses: list[IpAddress], *, allow_private: bool) -> list[IpAddress]:
    """Return the allowed `addresses`, or raise RoutingError if all of them are refused.

    A private address is allowed by `allow_private` or by a network in OUTBOUND_PRIVATE_HOSTS.
    A link-local address is never allowed.
    """
    candidates = [each for each in addresses if classify_address(each) is not Scope.LINK_LOCAL]
    allowed_addresses = [
        address
        for address in candidates
        if allow_private
        or classify_address(address) is Scope.PUBLIC
        or is_in_networks(address, settings.OUTBOUND_PRIVATE_HOSTS)
    ]
    if addresses and not allowed_addresses:
        raise RoutingError(PRIVATE_ADDRESS if candidates else LINK_LOCAL_ADDRESS)
    return allowed_addresses


def is_listed_host(host: str) -> bool:
    """Return whether OUTBOUND_PRIVATE_HOSTS has the name `host`, which is in lowercase ASCII."""
    return host.removesuffix(".") in settings.OUTBOUND_PRIVATE_HOSTS


def _is_provider_url(url: URL) -> bool:
    """Return whether `url` is at or below a URL that the operator set in the environment."""
    for text in (settings.SMS_URL, settings.TELEGRAM_API_URL, settings.ALERT_HEARTBEAT_URL):
        with suppress(ValueError):
            base = URL(text)
            # With a scheme such as twilio://, the adapter chooses the path.
            base_path = base.raw_path.rstrip("/") if base.scheme in ("http", "https") else ""
            is_same_host = (base.raw_host, base.explicit_port) == (url.raw_host, url.explicit_port)
            if text and is_same_host and f"{url.raw_path}/".startswith(f"{base_path}/"):
                return True
    return False


def _select_proxy(url: URL) -> URL | None:
    """Return the proxy for the scheme of `url`, unless NO_PROXY has its host or network."""
    if not (proxy := settings.OUTBOUND_PROXIES.get(url.scheme)):
        return None
    host, exclusions = url.raw_host or "", settings.OUTBOUND_NO_PROXY
    if (address := parse_ip_address(host)) and is_in_networks(address, exclusions):
        return None
    is_excluded = proxy_bypass_environment(f"{host}:{url.port}", {"no": ",".join(exclusions)})
    return None if is_excluded else URL(proxy)
