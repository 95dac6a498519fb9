"""The webhook adapter: a JSON POST, signed as the Standard Webhooks specification defines."""

import json
import re
import secrets
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import uuid4

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from standardwebhooks.webhooks import Webhook as Signer

from config.common.reasons import define_reason
from outbound import http
from outbound.outcome import Outcome, Result
from publishing.destinations.base import (
    Adapter,
    Parcel,
    Post,
    PublishResult,
    RemotePost,
    UpdateConflict,
)
from publishing.destinations.fields import AddressField, SecretField

POST_NOT_FOUND = define_reason("webhook.post_not_found", _("The post to update cannot be found."))
HTML_RESPONSE = define_reason(
    "webhook.html_response", _("A web page came back instead of a confirmation.")
)
INVALID_LOOKUP_RESPONSE = define_reason(
    "webhook.invalid_lookup_response", _("The lookup's answer names no key and revision.")
)
CHECK_REACHABLE = define_reason(
    "webhook.check_reachable",
    _("The address answers. Only a real post shows whether the receiver accepts our credentials."),
)
CHECK_REJECTED = define_reason(
    "webhook.check_rejected",
    _("The receiver rejected the test request. Check the signing secret and the access token."),
)

NOT_FOUND_STATUSES = (404, 410)
SECRET_PREFIX = "whsec_"
MIN_SIGNING_KEY_BYTES = 16
# What the error message of a response to the connection test is about.
CREDENTIALS_ERROR_PATTERN = re.compile(r"sign|secret|hmac|auth|verif|подпис|секрет", re.IGNORECASE)
REQUEST_ERROR_PATTERN = re.compile(r"body|json|payload|method|тело|метод", re.IGNORECASE)


def validate_lookup_url(url: str) -> None:
    if "{key}" not in url:
        raise ValidationError(_("Put {key} in the address, where the publish key goes."))


def validate_signing_secret(secret: str) -> None:
    """Raise ValidationError unless `secret` is SECRET_PREFIX and a base64 key, padded or not.

    `Signer` skips the characters that are not base64, so it would sign with another key.
    """
    key = secret.removeprefix(SECRET_PREFIX).rstrip("=")
    with suppress(ValueError):
        key_bytes = b64decode(key + "=" * (-len(key) % 4), validate=True)
        if secret.startswith(SECRET_PREFIX) and len(key_bytes) >= MIN_SIGNING_KEY_BYTES:
            return
    raise ValidationError(
        _("Expected whsec_ followed by a base64 key of at least %(size)s bytes."),
        params={"size": MIN_SIGNING_KEY_BYTES},
    )


class WebhookSettings(forms.Form):
    url = AddressField(label=_("Address"), help_text=_("Each article is sent here as a POST."))
    lookup_url = AddressField(
        label=_("Lookup address"),
        required=False,
        validators=[validate_lookup_url],
        help_text=_("With it, Vestnik checks by itself whether an unanswered post is live."),
    )
    secret = SecretField(
        label=_("Signing secret"),
        required=False,
        sent=False,
        validators=[validate_signing_secret],
        help_text=_("The receiver checks signatures with it: whsec_ followed by a base64 key."),
    )
    token = SecretField(
        label=_("Access token"), required=False, help_text=_("Sent as a bearer token, if given.")
    )


class WebhookAdapter(Adapter):
    """Sends each revision as an `article.published` or `article.updated` event."""

    kind = "webhook"
    label = _("Webhook")
    Settings = WebhookSettings
    sends_key = True

    @classmethod
    def default_credentials(cls) -> dict[str, str]:
        return {"secret": SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()}

    def render(self, post: Post) -> str:
        event = {
            "type": "article.updated" if post.is_update else "article.published",
            "timestamp": post.approved_at.astimezone(UTC).isoformat(),
            "data": {
                "key": str(post.key),
                "article_id": post.article_id,
                "revision": post.revision,
                "title": post.title,
                "summary": post.summary,
                "body": post.body,
                "slug": post.slug,
                "tags": post.tags,
                "cover_url": post.cover_url or None,
                "link": post.link or None,
            },
        }
        return json.dumps(event, ensure_ascii=False)

    def preview(self, payload: str) -> str:
        event = json.loads(payload)
        data, is_update = event["data"], event["type"] == "article.updated"
        fields = {
            _("Sent as"): _("an update of the post") if is_update else _("a new post"),
            _("Title"): data["title"],
            _("Summary"): data["summary"],
            _("Text"): _("in full, with its formatting") if data["body"] else "",
            _("Slug"): data["slug"],
            _("Tags"): ", ".join(data["tags"]),
            _("Cover"): data["cover_url"],
            _("Link"): data["link"],
        }
        return "\n".join(f"{label}: {value}" for label, value in fields.items() if value)

    def can_update(self, remote: RemotePost) -> bool:
        return True  # The receiver identifies the post by `article_id`.

    def repeats_safely(self, parcel: Parcel) -> bool:
        return False  # An update is also a POST, which the receiver may not handle idempotently.

    async def send(self, parcel: Parcel) -> Outcome:
        request = self.build_request("POST", self.url, str(parcel.key), parcel.payload)
        return await http.send(request, partial(classify_send_response, parcel))

    @property
    def can_look_up(self) -> bool:
        return bool(self.options.get("lookup_url"))

    async def lookup(self, parcel: Parcel) -> Outcome:
        url = self.options["lookup_url"].replace("{key}", str(parcel.key))
        request = self.build_request("GET", url, str(parcel.key))
        return await http.send(request, partial(classify_lookup_response, parcel))

    async def check(self) -> Outcome:
        request = self.build_request("OPTIONS", self.url, str(uuid4()))
        return await http.send(request, classify_check_response)

    def build_request(self, method: str, url: str, key: str, body: str = "") -> http.Request:
        """Return a signed request with `key` as its message ID and idempotency key."""
        now = datetime.now(UTC)
        headers = {
            "Accept": "application/json",
            "webhook-id": key,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if body:
            headers |= {"Content-Type": "application/json", "Idempotency-Key": key}
        if secret := self.credentials.get("secret"):
            headers["webhook-signature"] = Signer(secret).sign(key, now, body)
        if token := self.credentials.get("token"):
            headers["Authorization"] = f"Bearer {token}"
        return http.Request(
            method=method,
            url=url,
            timeout=self.timeout,
            headers=headers,
            body=body.encode() or None,
            secrets=tuple(self.credentials.values()),
        )


def classify_send_response(parcel: Parcel, response: http.Response) -> Outcome:
    """Return the outcome of sending `parcel`. A 2xx `response` that is a web page is UNKNOWN."""
    outcome = http.read_status(response)
    if parcel.is_update and response.status in NOT_FOUND_STATUSES:
        return PublishResult.from_outcome(
            outcome, reason=POST_NOT_FOUND, problem=UpdateConflict.POST_MISSING
        )
    if outcome.result is not Result.ACCEPTED:
        return outcome
    # Content-Type alone is not enough: many frameworks label even a plain "ok" as HTML.
    has_html_type = "html" in response.headers.get("Content-Type", "").lower()
    if response.is_web_page or (has_html_type and response.text.lstrip().startswith("<")):
        return response.outcome(Result.UNKNOWN, HTML_RESPONSE)
    return _add_remote_post(outcome, response.json)


def classify_lookup_response(parcel: Parcel, response: http.Response) -> Outcome:
    """Return ACCEPTED if `response` reports that the key and revision of `parcel` are live."""
    if response.status in NOT_FOUND_STATUSES:
        return response.outcome(Result.REFUSED)
    if response.status != 200:
        return replace(http.read_status(response), result=Result.UNKNOWN)
    post = response.json
    if not isinstance(post, dict) or not {"key", "revision"} <= post.keys():
        return response.outcome(Result.UNKNOWN, INVALID_LOOKUP_RESPONSE)
    is_match = post["key"] == str(parcel.key) and str(post["revision"]) == str(parcel.revision)
    if is_match and post.get("live", True) is True:
        return _add_remote_post(response.outcome(Result.ACCEPTED), post)
    return response.outcome(Result.REFUSED)


def classify_check_response(response: http.Response) -> Outcome:
    """Return the outcome of the OPTIONS request that tests the connection.

    A POST-only receiver rejects the method or the empty body, which proves only that it is
    reachable. Receivers also answer 400 or 422 to a wrong signature, so those pass only if the
    error message is about the method or the body.
    """
    outcome = http.read_status(response)
    if response.status in (400, 422):
        is_request_error = REQUEST_ERROR_PATTERN.search(outcome.message)
        if not is_request_error or CREDENTIALS_ERROR_PATTERN.search(outcome.message):
            return replace(outcome, reason=CHECK_REJECTED)
    elif outcome.result is not Result.ACCEPTED and response.status not in (405, 415, 501):
        return outcome
    return response.outcome(Result.ACCEPTED, CHECK_REACHABLE)


def _add_remote_post(outcome: Outcome, body: Any) -> Outcome:
    """Return `outcome` with the `id` and `url` from the JSON `body`, if they are valid."""
    if not isinstance(body, dict):
        return outcome
    remote_id, url = body.get("id"), body.get("url")
    return replace(
        outcome,
        remote_id=str(remote_id) if isinstance(remote_id, str | int) else "",
        remote_url=url if isinstance(url, str) else "",
    )
