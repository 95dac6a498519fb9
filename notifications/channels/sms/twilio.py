"""The adapter for Twilio's Messages API."""

from base64 import b64encode
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from notifications.channels.base import Message
from notifications.channels.sms.base import ACCOUNT_BLOCKED, SmsAdapter, read_failure
from outbound import http
from outbound.outcome import Fault, Outcome, Result

NOT_A_MOBILE = define_reason("sms.not_a_mobile", _("This number cannot receive SMS."))
RECIPIENT_OPTED_OUT = define_reason(
    "sms.recipient_opted_out", _("The person has told the provider to stop our messages.")
)

# The reason and the fault for each of Twilio's error codes.
ERROR_CODES: dict[int, tuple[str, Fault | None]] = {
    **dict.fromkeys([21211, 21614], (NOT_A_MOBILE, Fault.ADDRESS)),
    **dict.fromkeys(
        [21212, 21603, 21606, 21659, 21660, 21701], (ACCOUNT_BLOCKED, Fault.CREDENTIALS)
    ),
    # The number is not suppressed: the recipient can text START, and we would not be notified.
    21610: (RECIPIENT_OPTED_OUT, None),
}


class TwilioAdapter(SmsAdapter):
    """Sends to `twilio://SID:TOKEN@HOST?from=SENDER`. An API key also needs `&account=SID`."""

    def request(self, message: Message) -> http.Request:
        account, sender = self.options.get("account", self.username), self.options["from"]
        is_messaging_service = sender.startswith("MG") and len(sender) == 34
        fields = {
            "To": message.address,
            "Body": message.body,
            "MessagingServiceSid" if is_messaging_service else "From": sender,
        }
        credentials = b64encode(f"{self.username}:{self.password}".encode()).decode()
        path = f"/2010-04-01/Accounts/{account}/Messages.json"
        return self.form(path, fields, secret=self.password, Authorization=f"Basic {credentials}")

    def read(self, reply: http.Response) -> Outcome:
        match reply.status, reply.json:
            case 201, {"sid": str(sid)}:
                return reply.outcome(Result.ACCEPTED, remote_id=sid)
            case 400, {"code": int(code)} if code in ERROR_CODES:
                reason, fault = ERROR_CODES[code]
                return replace(read_failure(reply), reason=reason, fault=fault)
        return read_failure(reply)
