"""The fake external services: an SMTP server, an SMS gateway and three webhook sites.

A "send key" identifies one send at a receiver: a MessageKey, or the publish key of a publication.
"""

import asyncio
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from email.header import decode_header, make_header
from email.parser import BytesHeaderParser
from itertools import product
from typing import NamedTuple

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.http_responses import FakeResponse
from tests.faults.workload import MessageKey, extract_number
from tests.support.fakes import smtp_responses
from tests.support.fakes.smtp import FakeSmtpServer

SEND_TIMEOUT = 6
PERMANENT_ERROR = "Receiver returns a permanent error"
TEMPORARY_ERROR = "Receiver returns a temporary error"


class ReceiverFault(NamedTuple):
    smtp: smtp_responses.ScriptedResponse
    http: http_responses.ScriptedResponse


RECEIVER_FAULTS = {
    PERMANENT_ERROR: ReceiverFault(
        smtp_responses.respond_with("554 5.6.0 No", stage="DATA"), http_responses.reject_request()
    ),
    TEMPORARY_ERROR: ReceiverFault(
        smtp_responses.respond_with("451 4.3.0 Later", stage="DATA"),
        http_responses.respond_with(429),
    ),
    "Receiver hangs": ReceiverFault(smtp_responses.never_respond(), http_responses.never_respond()),
    "Receiver streams an endless response": ReceiverFault(
        smtp_responses.stream_slowly(), http_responses.stream_slowly()
    ),
    "Receiver resets the connection": ReceiverFault(
        smtp_responses.drop_connection(stage="DATA"), http_responses.reset_connection(accept=True)
    ),
    "Receiver accepts without responding": ReceiverFault(
        smtp_responses.accept_without_response(), http_responses.accept_without_response()
    ),
}


class Receivers:
    """Owns the fake servers, scripts their faults and reads their logs."""

    def __init__(self, recipients):
        self.smtp_server = FakeSmtpServer()
        self.sms_gateway = FakeHttpServer()
        self.sms_url = self.sms_gateway.add_route("/sms", lambda request: FakeResponse(200, {}))
        self.sites = {name: FakeHttpServer() for name in ("plain", "lookup", "window")}
        self.sites["window"].site.drops_duplicates = True
        self.http_servers = [self.sms_gateway, *self.sites.values()]
        self.servers = [self.smtp_server, *self.http_servers]
        self.scheduled_faults = set()
        self._faulted_emails = []
        self._recipient_ids_by_address = {
            address: recipient.id
            for recipient in recipients
            for address in (recipient.email, recipient.phone)
        }

    def build_destination_fields(self, site_name):
        """Return the API request body that creates a destination for `sites[site_name]`."""
        server = self.sites[site_name]
        capabilities = {
            "plain": {},
            "lookup": {"lookup_url": server.lookup_url},
            "window": {"duplicate_window_seconds": 3600},
        }
        return {
            "name": site_name,
            "url": server.webhook_url,
            "kind": "webhook",
            "timeout_seconds": SEND_TIMEOUT,
            **capabilities[site_name],
        }

    def schedule_fault(self, name):
        """Apply the receiver fault `name` to one request at each HTTP server, and three emails."""
        fault = RECEIVER_FAULTS[name]
        self.scheduled_faults.add(name)

        def record_and_respond(connection, gate):
            self._faulted_emails.append((self.parse_envelope_key(connection.envelope), name))
            return fault.smtp.respond(connection, gate)

        smtp_response = replace(fault.smtp, respond=record_and_respond)
        self.smtp_server.responses.enqueue(*[smtp_response, smtp_responses.respond_ok()] * 3)
        for server in self.http_servers:
            server.responses.enqueue(replace(fault.http, name=name), http_responses.respond_ok())

    @contextmanager
    def hold_responses(self):
        """Accept sends, but delay the responses until exit. Yield a list of held SMTP envelopes."""
        held_envelopes = []
        # Unlike the servers' own gate, this stays open once released, so a send that arrives
        # during the release is not held forever.
        released = Future()
        released.set_running_or_notify_cancel()

        async def hold_email(connection, gate):
            envelope = connection.envelope
            held_envelopes.append(envelope)
            try:
                await asyncio.wrap_future(released)
            finally:
                held_envelopes.remove(envelope)

        async def hold_request(context):
            await asyncio.wrap_future(released)
            return context.process_request()

        self.smtp_server.responses.set_default(
            smtp_responses.ScriptedResponse("DATA", True, hold_email)
        )
        for server in self.http_servers:
            server.responses.set_default(http_responses.ScriptedResponse("", True, hold_request))
        try:
            yield held_envelopes
        finally:
            for server in self.servers:
                server.responses.clear_defaults()
            released.set_result(None)

    def get_accepted_messages(self):
        """Return `(message_key, message_id)` for each accepted email and SMS, with duplicates."""
        emails = [
            (
                self.parse_email_key(email.raw, email.recipients),
                parse_header(email.raw, "Message-ID"),
            )
            for email in self.smtp_server.messages
        ]
        return emails + [
            (self.parse_sms_key(request), request.json.get("id"))
            for request in self.sms_gateway.accepted_requests
        ]

    def get_webhook_requests(self):
        return [request for server in self.sites.values() for request in server.request_log]

    def get_faulted_sends(self):
        """Return `(send_key, fault_name)` for each send that a receiver fault was applied to."""
        faulted_sends = list(self._faulted_emails)
        for request in self.sms_gateway.request_log:
            if request.response_name:
                faulted_sends.append((self.parse_sms_key(request), request.response_name))
        for request in self.get_webhook_requests():
            if request.response_name:
                faulted_sends.append((get_publish_key(request), request.response_name))
        return faulted_sends

    def parse_envelope_key(self, envelope):
        return self.parse_email_key(envelope.original_content, envelope.rcpt_tos)

    def parse_email_key(self, content, addresses):
        subject = str(make_header(decode_header(parse_header(content, "Subject"))))
        recipient_id = self._recipient_ids_by_address.get(addresses[0])
        return MessageKey(extract_number(subject), recipient_id, "email")

    def parse_sms_key(self, request):
        sms = request.json
        recipient_id = self._recipient_ids_by_address.get(sms["to"])
        return MessageKey(extract_number(sms["text"]), recipient_id, "sms")


def find_untriggered_faults(scheduled_faults, faulted_sends):
    """Return each `(fault_name, protocol)` of `scheduled_faults` that `faulted_sends` lacks."""
    triggered = set()
    for send_key, fault_name in faulted_sends:
        is_email = isinstance(send_key, MessageKey) and send_key.channel == "email"
        triggered.add((fault_name, "SMTP" if is_email else "HTTP"))
    return sorted(set(product(scheduled_faults, ["SMTP", "HTTP"])) - triggered)


def get_publish_key(request):
    return request.json["data"]["key"]


def parse_header(content, name):
    return BytesHeaderParser().parsebytes(content)[name]
