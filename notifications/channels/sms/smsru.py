"""The adapter for the API of SMS.ru."""

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from notifications.channels.base import Message
from notifications.channels.sms.base import ACCOUNT_BLOCKED, SmsAdapter, read_failure
from outbound import http
from outbound.outcome import Fault, Outcome, Result

OUT_OF_FUNDS = define_reason(
    "sms.out_of_funds", _("Our balance or daily limit at the SMS provider has run out.")
)
RECIPIENT_RATE_LIMITED = define_reason(
    "sms.recipient_rate_limited", _("The SMS provider's limit for this number is reached.")
)
NO_ROUTE = define_reason("sms.no_route", _("The SMS provider has no route to this number."))
UNAVAILABLE = define_reason("sms.unavailable", _("The SMS provider is down for now."))
PROVIDER_ERROR = define_reason(
    "sms.provider_error", _("The SMS provider failed while it had the message.")
)

type Classification = tuple[Result, str, Fault | None]

ERROR_CODES: dict[int, Classification] = {
    **dict.fromkeys(
        [200, 204, 210, 211, 221, 300, 301, 302],
        (Result.NOT_SENT, ACCOUNT_BLOCKED, Fault.CREDENTIALS),
    ),
    **dict.fromkeys([201, 206], (Result.NOT_SENT, OUT_OF_FUNDS, Fault.CREDENTIALS)),
    **dict.fromkeys([230, 231, 232, 233], (Result.NOT_SENT, RECIPIENT_RATE_LIMITED, None)),
    # The number is not suppressed, because the provider may add a route.
    **dict.fromkeys([202, 207], (Result.REFUSED, NO_ROUTE, None)),
    220: (Result.NOT_SENT, UNAVAILABLE, Fault.UNREACHABLE),
    500: (Result.UNKNOWN, PROVIDER_ERROR, None),
}
OTHER_ERROR: Classification = (Result.REFUSED, http.REFUSED, None)


class SmsRuAdapter(SmsAdapter):
    """Sends to `smsru://API_ID@HOST`, with an optional `?from=SENDER`."""

    def request(self, message: Message) -> http.Request:
        fields = {
            **self.options,
            "api_id": self.username,
            "to": message.address.removeprefix("+"),
            "msg": message.body,
            "json": "1",
        }
        return self.form("/sms/send", fields, secret=self.username)

    def read(self, reply: http.Response) -> Outcome:
        body = reply.json if reply.status == 200 else {}
        # The top-level status can be OK while the status of the phone number is ERROR.
        match body:
            case {"status": "OK", "sms": dict(statuses_by_number)} if len(statuses_by_number) == 1:
                body = next(iter(statuses_by_number.values()))
        match body:
            case {"status": "OK", "sms_id": sms_id}:
                return reply.outcome(Result.ACCEPTED, remote_id=str(sms_id))
            case {"status": "ERROR", "status_code": int(code)}:
                result, reason, fault = ERROR_CODES.get(code, OTHER_ERROR)
                message = str(body.get("status_text", code))
                return reply.outcome(result, reason, fault=fault, message=message)
        return read_failure(reply)
