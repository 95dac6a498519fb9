"""The classification of addresses. These tests call pure functions, and open no connection."""

import pytest

from outbound.hosts import Scope, classify_address, parse_host_or_network, parse_ip_address
from outbound.routing import LINK_LOCAL_ADDRESS, PRIVATE_ADDRESS, RoutingError, filter_addresses

HOSTS_BY_SCOPE = {
    Scope.PUBLIC: [
        *("93.184.216.34", "172.32.0.1", "100.128.0.1", "2a02:6b8::1", "1572395042"),
        *("::ffff:93.184.216.34", "64:ff9b::5db8:d822", "2002:5db8:d822::"),
    ],
    Scope.PRIVATE: [
        *("127.0.0.1", "127.8.9.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "198.18.0.1"),
        *("100.64.0.1", "100.127.255.255", "0.0.0.0", "0.1.2.3", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fc00::1", "fd12::1", "fec0::1", "ff0e::1", "2001::1"),
        *("::ffff:127.0.0.1", "::ffff:100.64.0.1", "::10.0.0.1", "::ffff:0:10.0.0.1"),
        *("64:ff9b::7f00:1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::"),
        *("0", "127.1", "2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "127.0.0.1."),
    ],
    Scope.LINK_LOCAL: [
        *("169.254.0.1", "fe80::1", "fe80::1%eth0", "0xa9fe0001"),
        *("::ffff:169.254.0.1", "64:ff9b::a9fe:1", "2002:a9fe:1::"),
    ],
}


@pytest.mark.parametrize(
    ("host", "scope"), [(host, scope) for scope, hosts in HOSTS_BY_SCOPE.items() for host in hosts]
)
def test_address_scope(host, scope):
    assert classify_address(parse_ip_address(host)) is scope


@pytest.mark.parametrize("host", ["", "localhost", "10.0.0.1.example.com", "cafe", "сайт.рф"])
def test_name_is_not_an_address(host):
    assert parse_ip_address(host) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wiki.Corp.", "wiki.corp"),
        ("my_site", "my_site"),
        ("сайт.рф", "xn--80aswg.xn--p1ai"),
        ("10.0.0.1", "10.0.0.1/32"),
        ("FD00::/8", "fd00::/8"),
    ],
)
def test_entry_is_normalized(text, expected):
    assert parse_host_or_network(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("http://wiki", "wiki:8080", "*.corp", ".corp", "a b", "[::1]", "127.1", "0x7f000001"),
        *("10.0.0.1/8", "10.0.0.0/33", "10.0.0.256", "169.254.0.0/16", "fe80::1"),
    ],
)
def test_invalid_entry(text):
    with pytest.raises(ValueError, match=r"expected host names|link-local"):
        parse_host_or_network(text)


def test_filter_keeps_public_and_listed_addresses(settings):
    settings.OUTBOUND_PRIVATE_HOSTS = ["wiki", "10.1.0.0/16"]
    allowed = list(map(parse_ip_address, ["93.184.216.34", "10.1.2.3", "::ffff:10.1.2.3"]))
    refused = list(map(parse_ip_address, ["10.2.0.1", "::1", "fe80::1"]))

    assert filter_addresses(refused + allowed, allow_private=False) == allowed
    with pytest.raises(RoutingError, match=PRIVATE_ADDRESS):
        filter_addresses(refused, allow_private=False)


@pytest.mark.parametrize("host", HOSTS_BY_SCOPE[Scope.LINK_LOCAL])
def test_link_local_is_never_allowed(settings, host):
    settings.OUTBOUND_PRIVATE_HOSTS = ["0.0.0.0/0", "::/0"]

    with pytest.raises(RoutingError, match=LINK_LOCAL_ADDRESS):
        filter_addresses([parse_ip_address(host)], allow_private=True)
