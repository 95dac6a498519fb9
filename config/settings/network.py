"""Settings of outgoing HTTP requests: the allowed private hosts, and the proxies."""

from urllib.request import getproxies_environment

from django.core.exceptions import ImproperlyConfigured

from config import environment as env
from outbound.hosts import parse_host_or_network


def _parse_private_hosts(text: str) -> list[str]:
    return list(map(parse_host_or_network, env.parse_list(text)))


def _parse_proxy_url(scheme: str, text: str) -> str:
    try:
        return env.parse_url(text if "://" in text else f"http://{text}")
    except ValueError as error:
        raise ImproperlyConfigured(f"{scheme.upper()}_PROXY is wrong: {error}.") from None


OUTBOUND_PRIVATE_HOSTS: list[str] = env.read_optional(
    "OUTBOUND_PRIVATE_HOSTS", _parse_private_hosts, []
)

# HTTP_PROXY, HTTPS_PROXY and NO_PROXY. As in other programs, their lowercase names take precedence.
_proxy_variables = getproxies_environment()
OUTBOUND_PROXIES = {
    scheme: _parse_proxy_url(scheme, text)
    for scheme in ("http", "https")
    if (text := _proxy_variables.get(scheme, "").strip())
}
OUTBOUND_NO_PROXY = env.parse_list(_proxy_variables.get("no", ""))
