"""The adapter for a custom HTTP gateway."""

import json

from notifications.channels.base import Message
from notifications.channels.sms.base import SmsAdapter, read_failure
from outbound import http
from outbound.outcome import Outcome, Result


class GatewayAdapter(SmsAdapter):
    """Posts `{"id", "to", "text"}` as JSON, and takes a 2xx status as acceptance."""

    def request(self, message: Message) -> http.Request:
        payload = {"id": str(message.key), "to": message.address, "text": message.body}
        return http.Request(
            url=self.url.geturl(),
            timeout=self.timeout,
            headers={"Content-Type": "application/json", "Idempotency-Key": payload["id"]},
            body=json.dumps(payload).encode(),
            # A short option, such as `v=2`, is not a secret. Redacting it would corrupt the reply.
            secrets=(self.password, *(value for value in self.options.values() if len(value) > 7)),
        )

    def read(self, reply: http.Response) -> Outcome:
        # An HTML page is a login form or a home page, and not a response from the gateway.
        if reply.is_web_page or not 200 <= reply.status < 300:
            return read_failure(reply)
        remote_id = reply.json.get("id") if isinstance(reply.json, dict) else None
        return reply.outcome(Result.ACCEPTED, remote_id=str(remote_id or ""))
