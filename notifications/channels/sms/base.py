"""The base class of SMS adapters, which all call an HTTP API."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from notifications.channels.base import Adapter, Message, normalize_http_outcome
from outbound import http
from outbound.hosts import is_loopback
from outbound.outcome import Fault, Outcome, Result

ACCOUNT_BLOCKED = define_reason(
    "sms.account_blocked", _("The SMS provider does not let us send: check our account and sender.")
)

# These mean a wrong URL, wrong credentials or no balance, so every message would get them.
CONFIGURATION_ERROR_STATUSES = frozenset({301, 307, 308, 401, 402, 403, 404, 405, 410})


class SmsAdapter(Adapter):
    """Sends SMS to the provider at `url`. A subclass implements `request` and `read`."""

    def __init__(self, url: str) -> None:
        self.concurrency = settings.SMS_CONCURRENCY
        self.rate = settings.SMS_RATE
        self.timeout = settings.SMS_TIMEOUT_SECONDS
        self.url = urlsplit(url)
        self.username = unquote(self.url.username or "")
        self.password = unquote(self.url.password or "")
        # In `from=+1555…`, the plus sign is literal and not an encoded space.
        self.options = dict(parse_qsl(self.url.query.replace("+", "%2B")))

    @abstractmethod
    def request(self, message: Message) -> http.Request:
        """Return the HTTP request that sends `message`."""

    @abstractmethod
    def read(self, reply: http.Response) -> Outcome:
        """Return the outcome that the provider's `reply` means."""

    async def send(self, message: Message) -> Outcome:
        return normalize_http_outcome(await http.send(self.request(message), self.read), message)

    def form(
        self, path: str, fields: Mapping[str, str], *, secret: str, **headers: str
    ) -> http.Request:
        """Return a request that posts `fields` to `path`, over HTTPS unless the host is loopback.

        `secret` is redacted from the response.
        """
        scheme = "http" if is_loopback(self.url.hostname or "") else "https"
        return http.Request(
            url=f"{scheme}://{self.url.netloc.rpartition('@')[2]}{path}",
            timeout=self.timeout,
            headers={"Content-Type": "application/x-www-form-urlencoded", **headers},
            body=urlencode(fields).encode(),
            secrets=(secret,),
        )


def read_failure(response: http.Response) -> Outcome:
    """Classify by its status a `response` that has no result in the provider's own format.

    A 2xx status is UNKNOWN, because it does not prove that the provider accepted the message.
    """
    outcome = http.read_status(response)
    if outcome.result is Result.ACCEPTED:
        return http.build_inconclusive_outcome(response)
    if response.status in CONFIGURATION_ERROR_STATUSES:
        return replace(outcome, fault=Fault.CREDENTIALS)
    return outcome
