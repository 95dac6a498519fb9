"""A client for the WordPress REST API, and the classification of its errors."""

import json
import re
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from html import unescape
from itertools import islice
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4

from django.utils.html import strip_tags
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound import http
from outbound.outcome import Fault, Outcome, Result

# WordPress responds to each of these causes as it does to an anonymous request.
PASSWORD_REJECTED = define_reason(
    "wordpress.password_rejected",
    _(
        "The application password was revoked or is wrong: a destination manager can enter a new "
        "one. If a new one fails too, the site's web server or a security plugin is blocking it."
    ),
)
FORBIDDEN = define_reason(
    "wordpress.forbidden",
    _("The WordPress user may not do this. Give it the Author or Editor role."),
)
NOT_WORDPRESS = define_reason(
    "wordpress.not_wordpress",
    _(
        "The answer is not from WordPress's REST API. Check the address, and that no plugin "
        "blocks it."
    ),
)
UPLOAD_REFUSED = define_reason(
    "wordpress.upload_refused", _("WordPress did not take one of the images.")
)

REASONS_BY_ERROR_PREFIX = {
    "rest_cannot_": FORBIDDEN,
    "rest_forbidden": FORBIDDEN,
    "rest_upload_": UPLOAD_REFUSED,
    "rest_no_route": NOT_WORDPRESS,
}
MAX_JSON_CANDIDATES = 20


class ApiError(Exception):
    """A request failed. `code` and `data` come from WordPress's error object, if it sent one."""

    def __init__(self, outcome: Outcome, code: str = "", data: Any = None) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome
        self.code = code
        self.data = data


@dataclass(frozen=True)
class ApiResponse:
    """A successful response. `body` is its decoded JSON, and has all the requested fields."""

    body: Any
    http_response: http.Response

    def build_outcome(self, result: Result, reason: str = "", **details: Any) -> Outcome:
        """Return an `Outcome` that holds the raw response."""
        return self.http_response.outcome(result, reason, **details)


class WordPressClient:
    """Sends requests that share one deadline, `timeout` seconds after construction.

    In each method, `route` is relative to /wp/v2/, and `fields` is the comma-separated list of
    the response fields to request. Each raises `ApiError` on any failure.
    """

    def __init__(self, url: str, username: str, password: str, timeout: float) -> None:
        self._url = url
        self._token = b64encode(f"{username}:{password}".encode()).decode()
        self._secrets = (self._token, password)
        self._deadline = time.monotonic() + timeout

    @property
    def remaining_seconds(self) -> float:
        return self._deadline - time.monotonic()

    async def get_object(self, route: str, fields: str) -> ApiResponse:
        """Fetch one object in the `edit` context, which includes its raw text."""
        return await self._send_request("GET", route, fields, {"context": "edit"})

    async def list_objects(self, route: str, fields: str, **query: str) -> ApiResponse:
        """Fetch the first page of the objects that match `query`. The body is a list."""
        query = {"per_page": "100", **query}
        return await self._send_request("GET", route, fields, query, many=True)

    async def save_object(self, route: str, fields: str, values: Mapping[str, Any]) -> ApiResponse:
        """POST `values`, which creates an object or, if `route` has an ID, updates it."""
        headers = {"Content-Type": "application/json"}
        body = json.dumps(values).encode()
        return await self._send_request("POST", route, fields, {}, headers, body)

    async def upload_media(
        self, fields: str, filename: str, content_type: str, content: bytes
    ) -> ApiResponse:
        """Add `content` to the media library as `filename`."""
        disposition = f'attachment; filename="{filename}"'
        headers = {"Content-Type": content_type, "Content-Disposition": disposition}
        return await self._send_request("POST", "media", fields, {}, headers, content)

    async def _send_request(
        self,
        method: str,
        route: str,
        fields: str,
        query: Mapping[str, str],
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        *,
        many: bool = False,
    ) -> ApiResponse:
        if (timeout := self.remaining_seconds) <= 0:
            raise ApiError(Outcome(result=Result.NOT_SENT, reason=http.TIMEOUT))
        if method == "GET":
            # Page caches such as LiteSpeed's store REST responses by URL, even authenticated ones.
            query = {**query, "_nocache": uuid4().hex}
        # Unlike /wp-json/, `rest_route` works with every permalink structure.
        parameters = urlencode({"rest_route": f"/wp/v2/{route}", "_fields": fields, **query})
        request = http.Request(
            method=method,
            url=f"{self._url}/?{parameters}",
            timeout=timeout,
            headers={"Authorization": f"Basic {self._token}", **headers},
            body=body,
            secrets=self._secrets,
        )
        try:
            response = await http.fetch(request)
        except http.TransportError as error:
            raise ApiError(error.outcome) from None
        return parse_response(response, set(fields.split(",")), many=many)


def parse_response(response: http.Response, fields: set[str], *, many: bool) -> ApiResponse:
    """Decode `response`, or raise `ApiError` unless it is a success that has all of `fields`.

    If `many` is true, the body must be a list, and each item must have all of `fields`.
    """
    body = extract_json(response.text)
    match body:
        case {"code": str(), "message": str()}:
            raise build_api_error(response, body)
    if (outcome := http.read_status(response)).result is not Result.ACCEPTED:
        if response.status == 404:
            outcome = replace(outcome, reason=NOT_WORDPRESS)
        raise ApiError(outcome)
    items = body if many else [body]
    if isinstance(items, list) and all(
        isinstance(item, dict) and fields <= item.keys() for item in items
    ):
        return ApiResponse(body, response)
    raise ApiError(response.outcome(Result.UNKNOWN, NOT_WORDPRESS))


def build_api_error(response: http.Response, error: Mapping[str, Any]) -> ApiError:
    """Classify the WordPress error object `error`, which is the body of `response`.

    The status in `error` takes precedence, because PHP sends 200 once a plugin has printed output.
    """
    match error.get("data"):
        case {"details": {"status": {"code": str(), "message": str()} as cause}}:
            # An unauthorized query for drafts is a 400 that wraps the actual error.
            return build_api_error(response, cause)
        case {"status": int(status)} if status >= 400:
            response = replace(response, status=status)
        case _ if response.status < 400:
            response = replace(response, status=500)
    outcome = replace(http.read_status(response), message=unescape(strip_tags(error["message"])))
    if outcome.fault is Fault.CREDENTIALS:
        outcome = replace(outcome, reason=PASSWORD_REJECTED, message="")
    else:
        for prefix, reason in REASONS_BY_ERROR_PREFIX.items():
            if error["code"].startswith(prefix):
                outcome = replace(outcome, result=Result.REFUSED, reason=reason)
                break
    return ApiError(outcome, error["code"], error.get("data"))


def extract_json(text: str) -> Any:
    """Return the JSON value at the end of `text`, or else the longest one, or else None.

    Plugins may print PHP warnings before and after the JSON.
    """
    text = text.rstrip()
    best_rank, best_value = (False, 0), None
    for start in islice(re.finditer(r'\{"|\[\{|\[\]', text), MAX_JSON_CANDIDATES):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            if (rank := (end == len(text), end - start.start())) > best_rank:
                best_rank, best_value = rank, value
    return best_value
