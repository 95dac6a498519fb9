"""An HTTP client with a total timeout, and the classification of responses as outcomes.

Third-party adapters import `Request`, `send` and `read_status`, and call `Response.outcome`.
Their names and parameter names are public.
"""

import asyncio
import json
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import aiohttp
from django.utils.translation import gettext_lazy as _
from yarl import URL

from config.common.reasons import define_reason, format_reason_in_english
from outbound.outcome import MAX_REPLY_LENGTH, Fault, Outcome, Result
from outbound.routing import DNS_FAILED as DNS_FAILED
from outbound.routing import PRIVATE_ADDRESS, Route, RoutingError, select_route

TLS_FAILED = define_reason(
    "http.tls_failed", _("A secure connection failed: check the service's certificate.")
)
UNREACHABLE = define_reason("http.unreachable", _("The service could not be reached."))
PROXY_FAILED = define_reason(
    "http.proxy_failed", _("The service could not be reached through the proxy.")
)
PROXY_REFUSED = define_reason(
    "http.proxy_refused", _("The proxy did not pass the request on to the service.")
)
UNREADABLE_RESPONSE = define_reason(
    "http.unreadable_response",
    _("The service's answer is not valid HTTP, or has over 256 headers or a header over 64 KB."),
)
TIMEOUT = define_reason("http.timeout", _("The service did not answer in time."))
CONNECTION_LOST = define_reason(
    "http.connection_lost", _("The connection broke before the service answered.")
)
INCONCLUSIVE = define_reason(
    "http.inconclusive", _("The service's answer does not say whether it took this.")
)
RATE_LIMITED = define_reason("http.rate_limited", _("The service asked us to slow down."))
UNAUTHORIZED = define_reason("http.unauthorized", _("The service refused our credentials."))
MOVED = define_reason("http.moved", _("The service has moved: its address needs to be updated."))
FORBIDDEN = define_reason("http.forbidden", _("The service does not allow this."))
NOT_FOUND = define_reason(
    "http.not_found", _("The service has nothing to receive this at that address.")
)
TOO_LARGE = define_reason("http.too_large", _("It is too large for the service."))
REFUSED = define_reason("http.refused", _("The service refused it."))

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_HEADER_BYTES = 64 * 1024
MAX_HEADER_COUNT = 256
MAX_RETRY_AFTER_SECONDS = 24 * 3600
REDACTED = "[hidden]"
_TOKEN_PATTERN = re.compile(r"[\w-]{16,}")


@dataclass(frozen=True, kw_only=True)
class Request:
    """An HTTP request. `timeout` is in seconds, and covers the whole exchange."""

    method: str = "POST"
    url: str = field(repr=False)
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Strings to redact from the response body, because services echo requests."""


@dataclass(frozen=True)
class Response:
    """An HTTP response. `text` is the first MAX_BODY_BYTES of the body, with secrets redacted."""

    status: int
    headers: Mapping[str, str]
    text: str

    @cached_property
    def json(self) -> Any:
        """The parsed body, or None if it is not JSON."""
        try:
            return json.loads(self.text)
        except ValueError, RecursionError:
            return None

    @property
    def is_web_page(self) -> bool:
        return self.text.lstrip()[:20].lower().startswith(("<!doctype html", "<html"))

    def outcome(self, result: Result, reason: str = "", **details: Any) -> Outcome:
        """Return an Outcome with this response as its evidence. `details` are its other fields."""
        evidence = f"HTTP {self.status}\n{self.text[:MAX_REPLY_LENGTH]}"
        return Outcome(result=result, reason=reason, reply=evidence, **details)


class TransportError(Exception):
    """No complete response arrived. Has no URL and no cause, because a URL may hold a token."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(format_reason_in_english(outcome.reason))
        self.outcome = outcome


async def send(request: Request, read: Callable[[Response], Outcome]) -> Outcome:
    """Send `request`, and return `read(response)`, or the outcome of the transport error."""
    try:
        return read(await fetch(request))
    except TransportError as error:
        return error.outcome


async def fetch(request: Request) -> Response:
    """Send `request` and return the response, without following redirects.

    Raise TransportError with NOT_SENT if `outbound.routing` refuses the address or no connection
    was established, and with UNKNOWN if the exchange failed after that. Each request uses a new
    connection, because a reset of a reused one would not show whether the request was sent.
    """
    is_connected, route = False, None

    async def mark_connected(*_: object) -> None:
        nonlocal is_connected
        is_connected = True

    # For HTTPS through a proxy, this signal follows the CONNECT request and the TLS handshake.
    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(mark_connected)
    try:
        async with asyncio.timeout(request.timeout):
            route = await select_route(URL(request.url))
            async with _create_session(route, trace) as session:
                return await _perform_request(session, request, route)
    except RoutingError as error:
        fault = Fault.PRIVATE_ADDRESS if error.reason == PRIVATE_ADDRESS else Fault.UNREACHABLE
        outcome = Outcome(result=Result.NOT_SENT, reason=error.reason, fault=fault)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        is_proxied = bool(route and route.proxy)
        outcome = _classify_transport_error(error, is_connected=is_connected, is_proxied=is_proxied)
    raise TransportError(outcome)  # Outside the except block, so that it has no __context__.


def read_status(reply: Response) -> Outcome:
    """Classify `reply` by its status code alone.

    A 2xx is ACCEPTED, so an adapter must also check the body before it trusts that.
    """
    match reply.status:
        case status if 200 <= status < 300:
            return reply.outcome(Result.ACCEPTED)
        case 429:
            retry_after = _parse_retry_after(reply)
            outcome = reply.outcome(Result.NOT_SENT, RATE_LIMITED, retry_after=retry_after)
        case 401:
            outcome = reply.outcome(Result.REFUSED, UNAUTHORIZED, fault=Fault.CREDENTIALS)
        case 301 | 307 | 308:
            outcome = reply.outcome(Result.REFUSED, MOVED)
        case 403:
            outcome = reply.outcome(Result.REFUSED, FORBIDDEN)
        case 404 | 405 | 410:
            outcome = reply.outcome(Result.REFUSED, NOT_FOUND)
        case 413:
            outcome = reply.outcome(Result.REFUSED, TOO_LARGE)
        # After 408 the server may have read part of the request, and 409 may mean that an earlier
        # attempt is still running.
        case status if 400 <= status < 500 and status not in (408, 409):
            outcome = reply.outcome(Result.REFUSED, REFUSED)
        case _:
            outcome = build_inconclusive_outcome(reply)
    return replace(outcome, message=_extract_error_message(reply))


def build_inconclusive_outcome(response: Response) -> Outcome:
    """Return UNKNOWN for a `response` that does not show whether the request took effect."""
    return response.outcome(Result.UNKNOWN, INCONCLUSIVE)


def _create_session(route: Route, trace: aiohttp.TraceConfig) -> aiohttp.ClientSession:
    # `trust_env` stays off, because it would also send the credentials in ~/.netrc.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(force_close=True, resolver=route.resolver),
        proxy=route.proxy,
        timeout=aiohttp.ClientTimeout(),  # The caller's timeout also covers name resolution.
        headers={"User-Agent": "Vestnik"},
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
        max_headers=MAX_HEADER_COUNT + 2,  # The Python parser also counts the first and last lines.
        trace_configs=[trace],
    )


async def _perform_request(
    session: aiohttp.ClientSession, request: Request, route: Route
) -> Response:
    async with session.request(
        request.method,
        route.url,
        headers={**route.headers, **request.headers},
        data=request.body,
        allow_redirects=False,
    ) as response:
        # A proxy rejects a plain HTTP request in a response, where HTTPS has a failed CONNECT.
        if response.status == 407 and route.proxy and route.url.scheme == "http":
            raise TransportError(_build_proxy_refusal(response.status))
        body = bytearray()
        while chunk := await response.content.read(MAX_BODY_BYTES - len(body)):
            body += chunk
    text = body.decode("utf-8-sig", errors="replace")
    secrets = list(request.secrets)
    if response.status >= 300:
        # Error pages often quote the URL, and a long token in it may be the only credential.
        secrets += _TOKEN_PATTERN.findall(response.url.raw_path_qs) + _get_proxy_secrets(route)
    for secret in filter(None, secrets):
        text = text.replace(secret, REDACTED)
    return Response(response.status, response.headers, text)


def _get_proxy_secrets(route: Route) -> list[str]:
    if not (route.proxy and (password := route.proxy.password)):
        return []
    return [b64encode(f"{route.proxy.user or ''}:{password}".encode()).decode(), password]


def _classify_transport_error(error: Exception, *, is_connected: bool, is_proxied: bool) -> Outcome:
    match error:
        case TimeoutError() if is_connected:
            return Outcome(result=Result.UNKNOWN, reason=TIMEOUT)
        case aiohttp.ClientResponseError() if is_connected:
            return Outcome(result=Result.UNKNOWN, reason=UNREADABLE_RESPONSE)
        case _ if is_connected:
            return Outcome(result=Result.UNKNOWN, reason=CONNECTION_LOST)
        case aiohttp.ClientHttpProxyError():
            return _build_proxy_refusal(error.status)
        case aiohttp.ClientSSLError():
            reason = TLS_FAILED
        case _:
            reason = PROXY_FAILED if is_proxied else UNREACHABLE
    return Outcome(result=Result.NOT_SENT, reason=reason, fault=Fault.UNREACHABLE)


def _build_proxy_refusal(status: int) -> Outcome:
    message = f"HTTP {status}"
    return Outcome(
        result=Result.NOT_SENT, reason=PROXY_REFUSED, message=message, fault=Fault.UNREACHABLE
    )


def _extract_error_message(response: Response) -> str:
    """Return the human-readable error in the body of `response`, or else its status code."""
    if isinstance(body := response.json, dict):
        if isinstance(body.get("error"), dict):
            body = body["error"]
        for name in ("message", "detail", "description", "reason", "error", "title"):
            if isinstance(body.get(name), str) and body[name].strip():
                return str(body[name])
    text = " ".join(response.text[:MAX_REPLY_LENGTH].split())
    return text if text and not text.startswith("<") else f"HTTP {response.status}"


def _parse_retry_after(response: Response) -> float | None:
    header = response.headers.get("Retry-After", "").strip()
    if header.isdecimal():
        return min(float(header), MAX_RETRY_AFTER_SECONDS)
    with suppress(ValueError, TypeError, OverflowError):
        seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
    return None
