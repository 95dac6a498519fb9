"""The private address check and the proxies. Every name resolves to a fake on loopback."""

import socket
import ssl
from base64 import b64encode

import pytest
from aiohttp import ThreadedResolver

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.ports import HOST
from outbound import http, routing
from outbound.outcome import Fault, Result
from tests.outbound.test_http import send_post
from tests.support.fakes.proxy import run_proxy

PROXY_TOKEN = b64encode(b"anna:p@ssword").decode()


@pytest.fixture
def site_url(receiver, dns_records):
    dns_records["site.test"] = [HOST]
    receiver.responses.set_default(http_responses.respond_with(200))
    return f"http://site.test:{receiver.port}/hook"


@pytest.fixture
def proxy(receiver, settings):
    with run_proxy(receiver.port) as proxy:
        url = proxy.url.replace("//", "//anna:p%40ssword@")
        settings.OUTBOUND_PROXIES = {"http": url, "https": url}
        yield proxy


@pytest.mark.parametrize(
    "host", [HOST, "localhost", "site.test", "127.1", "0x7f000001", "[::ffff:127.0.0.1]"]
)
@pytest.mark.parametrize("is_proxied", [False, True])
def test_private_address_is_not_sent(receiver, site_url, proxy, settings, host, is_proxied):
    settings.OUTBOUND_PRIVATE_HOSTS = ["other.test", "127.0.0.2"]
    if not is_proxied:
        settings.OUTBOUND_PROXIES = {}

    for scheme in ("http", "https"):
        outcome = send_post(f"{scheme}://{host}:{receiver.port}/hook")
        assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.PRIVATE_ADDRESS)
    assert receiver.request_log == proxy.requests == []


@pytest.mark.parametrize("entry", ["site.test", HOST, "127.0.0.0/8"])
def test_listed_host_is_reached(receiver, site_url, settings, entry):
    settings.OUTBOUND_PRIVATE_HOSTS = [entry]

    assert send_post(site_url).result is Result.ACCEPTED
    assert receiver.request_log[0].headers["Host"] == f"site.test:{receiver.port}"


def test_host_is_resolved_once(site_url, dns_records, monkeypatch):
    resolve_host = ThreadedResolver.resolve

    async def resolve_and_forget(self, host, *args, **kwargs):
        results = await resolve_host(self, host, *args, **kwargs)
        del dns_records[host]
        return results

    monkeypatch.setattr(ThreadedResolver, "resolve", resolve_and_forget)

    assert send_post(site_url).result is Result.ACCEPTED


@pytest.mark.parametrize("name", ["SMS_URL", "TELEGRAM_API_URL", "ALERT_HEARTBEAT_URL"])
def test_provider_url_is_trusted(receiver, site_url, proxy, settings, name):
    settings.OUTBOUND_PRIVATE_HOSTS = []
    setattr(settings, name, f"{receiver.url}/api?token=1")

    for path in ("/api?token=1", "/api/send", "/api2", "/api/../admin", "/api/%2e%2e/admin"):
        send_post(receiver.url + path)

    assert [request.path for request in receiver.request_log] == ["/api", "/api/send"]
    assert send_post(f"{proxy.url}/api").fault is Fault.PRIVATE_ADDRESS
    assert proxy.requests == []


def test_provider_scheme_is_trusted(receiver, site_url, settings):
    settings.OUTBOUND_PRIVATE_HOSTS = []
    settings.SMS_URL = f"twilio://sid:token@{HOST}:{receiver.port}?from=+1555"

    assert send_post(f"{receiver.url}/2010-04-01/Messages.json").result is Result.ACCEPTED


def test_http_proxy_gets_checked_address(receiver, site_url, proxy):
    assert send_post(site_url).result is Result.ACCEPTED

    [head] = proxy.requests
    assert head.startswith(f"POST {receiver.url}/hook ")
    assert f"Host: site.test:{receiver.port}" in head
    assert f"Proxy-Authorization: Basic {PROXY_TOKEN}" in head


def test_https_uses_tunnel(proxy, certificate, settings, dns_records, monkeypatch):
    context = ssl.create_default_context(cafile=certificate.ca_file)
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", context)
    settings.OUTBOUND_PRIVATE_HOSTS = [HOST]
    dns_records["site.test"] = [HOST]
    with FakeHttpServer(tls=certificate.server) as server:
        proxy.upstream_port = server.port
        server.responses.enqueue(
            http_responses.respond_with(200), http_responses.reset_connection()
        )
        results = [send_post(f"https://localhost:{server.port}/hook").result for _ in range(2)]
        other_host = send_post(f"https://site.test:{server.port}/hook")

    assert results == [Result.ACCEPTED, Result.UNKNOWN]
    assert (other_host.result, other_host.reason) == (Result.NOT_SENT, http.TLS_FAILED)
    assert proxy.requests[0].startswith(f"CONNECT localhost:{server.port} ")
    assert PROXY_TOKEN in proxy.requests[0]
    assert [PROXY_TOKEN in str(request.headers) for request in server.request_log] == [False] * 2


def test_proxy_requires_every_address_allowed(site_url, proxy, dns_records):
    dns_records["site.test"] = [HOST, "127.0.0.2"]

    assert send_post(site_url).fault is Fault.PRIVATE_ADDRESS
    assert proxy.requests == []


def test_proxy_resolves_only_listed_names(site_url, proxy, settings, dns_records):
    del dns_records["site.test"]
    outcome = send_post(site_url)
    assert (outcome.result, outcome.reason) == (Result.NOT_SENT, routing.UNCHECKED_HOST)

    settings.OUTBOUND_PRIVATE_HOSTS = ["site.test"]
    assert send_post(site_url).result is Result.ACCEPTED
    assert [head.split()[1] for head in proxy.requests] == [site_url]


@pytest.mark.parametrize(
    ("entry", "host", "proxied_count"),
    [
        ("*", "site.test", 0),
        ("site.test", "site.test", 0),
        (".test", "site.test", 0),
        ("127.0.0.0/8", HOST, 0),
        ("ite.test", "site.test", 1),
    ],
)
def test_no_proxy(receiver, site_url, proxy, settings, entry, host, proxied_count):
    settings.OUTBOUND_NO_PROXY = [entry]

    send_post(site_url.replace("site.test", host))

    assert (len(receiver.request_log), len(proxy.requests)) == (1, proxied_count)


@pytest.mark.parametrize(("scheme", "status"), [("https", 403), ("https", 502), ("http", 407)])
def test_proxy_refusal_is_not_sent(site_url, proxy, scheme, status):
    proxy.rejection_status = status

    outcome = send_post(site_url.replace("http", scheme))

    assert (outcome.result, outcome.reason) == (Result.NOT_SENT, http.PROXY_REFUSED)
    assert outcome.message == f"HTTP {status}"


def test_proxy_error_page_is_redacted(site_url, proxy):
    proxy.rejection_status = 502

    outcome = send_post(site_url)

    assert outcome.result is Result.UNKNOWN
    assert "Proxy-Authorization: Basic [hidden]" in outcome.reply


@pytest.mark.parametrize("proxy_host", [HOST, "unresolvable.test"])
def test_unreachable_proxy_is_not_sent(receiver, site_url, settings, proxy_host):
    with socket.socket() as closed_socket:
        closed_socket.bind((HOST, 0))
        port = closed_socket.getsockname()[1]
        settings.OUTBOUND_PROXIES = {"http": f"http://{proxy_host}:{port}"}
        outcome = send_post(site_url)

    assert (outcome.result, outcome.reason) == (Result.NOT_SENT, http.PROXY_FAILED)
    assert receiver.request_log == []


def test_netrc_is_ignored(site_url, proxy, settings, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login anna password hunter2\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    settings.OUTBOUND_PROXIES = {"http": proxy.url}

    assert send_post(site_url).result is Result.ACCEPTED
    assert "authorization" not in proxy.requests[0].lower()
