"""A fake server for each provider, behind one interface for the conformance suite."""

from base64 import b64encode
from uuid import uuid4

import uvloop

from notifications.channels.base import Message
from notifications.channels.registry import build_adapter
from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.http_responses import FakeResponse
from tests.support.fakes import smtp_responses
from tests.support.fakes.smtp import FakeSmtpServer
from tests.support.fakes.telegram import FakeTelegramServer, respond_rate_limited

SPECIAL_CHARACTERS = 'ООО "Д\'Арт" & <Co> {{ x }} 100% 🏠'
SECRET = "s3cret-of-the-provider"


def build_message(address="anna@example.com", **fields):
    defaults = {
        "key": uuid4(),
        "recipient_id": uuid4(),
        "kind": "DealCreated",
        "locale": "en",
        "recipient_name": "Anna",
        "title": "A new deal",
        "body": "It is yours.",
        "deep_link": "",
    }
    return Message(address=address, **defaults | fields)


def run_with_adapter(channel, use_adapter):
    """Return the result of `await use_adapter(adapter)` with a new adapter for `channel`."""

    async def run_and_close():
        adapter = build_adapter(channel)
        try:
            return await use_adapter(adapter)
        finally:
            await adapter.close()

    return uvloop.run(run_and_close())


def send_messages(channel, *messages):
    async def use_adapter(adapter):
        return [await adapter.send(message) for message in messages]

    return run_with_adapter(channel, use_adapter)


def send_message(channel, message):
    return send_messages(channel, message)[0]


class EmailProvider:
    channel, address, secret = "email", "anna@example.com", SECRET
    rejection = smtp_responses.respond_with(f"554 5.7.1 Spam for <{address}>", stage="DATA")
    temporary_error = smtp_responses.respond_with("451 4.3.0 Try later", stage="DATA")
    dropped_response = smtp_responses.accept_then_disconnect()
    missing_response = smtp_responses.accept_without_response()
    slow_response = smtp_responses.stream_slowly()
    malformed_response = smtp_responses.respond_with("What?", stage="DATA")
    held_response = smtp_responses.hold_response()

    def __init__(self, settings):
        self.server = FakeSmtpServer(login=("vestnik", SECRET))
        settings.EMAIL_URL = self.server.url.replace("//", f"//vestnik:{SECRET}@")

    def revoke_credentials(self):
        self.server.login = ("vestnik", "another")

    @property
    def delivered(self):
        return [(mail.recipients[0], mail.text) for mail in self.server.messages]


class HttpProvider:
    channel, address, secret = "sms", "+79161234567", SECRET
    rejection = http_responses.respond_with(400, {"message": f"Not for {address} with {SECRET}"})
    temporary_error = http_responses.respond_with(429, {"message": "Too many requests"})
    dropped_response = http_responses.reset_connection(accept=True)
    missing_response = http_responses.accept_without_response()
    slow_response = http_responses.stream_slowly()
    malformed_response = http_responses.respond_with(200, "<html>Sign in to this network</html>")
    held_response = http_responses.hold_response()

    def __init__(self, settings):
        self.server = FakeHttpServer()
        self.server.add_route(self.path, self.handle_request)
        self.delivered = []
        settings.SMS_URL = self.url.format(host=self.server.url.removeprefix("http://"))

    def revoke_credentials(self):
        self.secret = "another"

    def is_authenticated(self, request, user):
        login = b64encode(f"{user}:{self.secret}".encode()).decode()
        return request.headers.get("Authorization") == f"Basic {login}"


class GatewayProvider(HttpProvider):
    path, url = "/sms", f"http://vestnik:{SECRET}@{{host}}/sms"

    def handle_request(self, request):
        if not self.is_authenticated(request, "vestnik"):
            return FakeResponse(401)
        self.delivered.append((request.json["to"], request.json["text"]))
        return FakeResponse(202, {"id": "g-1", "text": request.json["text"]})


class TwilioProvider(HttpProvider):
    path = "/2010-04-01/Accounts/AC1/Messages.json"
    url = f"twilio://AC1:{SECRET}@{{host}}?from=+15005550006"

    def handle_request(self, request):
        if not self.is_authenticated(request, "AC1"):
            return FakeResponse(401, {"code": 20003, "message": "Authenticate", "status": 401})
        to, body = request.form["To"], request.form["Body"]
        self.delivered.append((to, body))
        return FakeResponse(201, {"sid": "SM1", "status": "queued", "to": to, "body": body})


def build_smsru_body(**number_status):
    return {
        "status": "OK",
        "status_code": 100,
        "sms": {"79161234567": number_status},
        "balance": 12.5,
    }


class SmsRuProvider(HttpProvider):
    path, url = "/sms/send", f"smsru://{SECRET}@{{host}}?from=Pin"
    rejection = http_responses.respond_with(
        200, build_smsru_body(status="ERROR", status_code=209, status_text="Стоп-лист")
    )
    temporary_error = http_responses.respond_with(
        200, build_smsru_body(status="ERROR", status_code=231)
    )

    def handle_request(self, request):
        if request.form["api_id"] != self.secret:
            return FakeResponse(
                200, {"status": "ERROR", "status_code": 200, "status_text": "api_id"}
            )
        self.delivered.append(("+" + request.form["to"], request.form["msg"]))
        if request.form.get("json") != "1":
            return FakeResponse(200, "100\n000000-10000000")
        return FakeResponse(
            200, build_smsru_body(status="OK", status_code=100, sms_id="000000-10000000")
        )


class TelegramProvider(HttpProvider):
    channel, address = "telegram", "424242"
    temporary_error = respond_rate_limited(3)

    def __init__(self, settings):
        self.server = FakeTelegramServer()
        self.server.send_user_message(int(self.address), "/start")
        self.secret = self.server.token.partition(":")[2]
        description = f"Bad Request: {self.server.token} may not tell {self.address}"
        self.rejection = http_responses.respond_with(400, {"ok": False, "description": description})
        settings.TELEGRAM_API_URL, settings.TELEGRAM_BOT_TOKEN = self.server.url, self.server.token
        settings.TELEGRAM_CHAT_RATE = 0

    def revoke_credentials(self):
        self.server.token = "1:another"

    @property
    def delivered(self):
        return [
            (str(chat_message.chat.id), chat_message.text) for chat_message in self.server.messages
        ]


PROVIDER_CLASSES = [EmailProvider, GatewayProvider, TwilioProvider, SmsRuProvider, TelegramProvider]
