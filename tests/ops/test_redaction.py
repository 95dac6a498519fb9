"""No secret or address may appear in logs, traces, metrics, the journal or stored responses.

The test plants marker values and makes every component fail. The fake services echo each request,
and PostgreSQL's constraint errors quote the whole row.
"""

import json
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from django.contrib.auth.models import User
from django.db import connection
from rest_framework.authtoken.models import Token

from crm_ingest.models import DeadLetter
from notifications.models import Notification
from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.http_responses import FakeResponse
from publishing.models import Attempt, JournalEntry
from tests.support.crm_events import build_event_body, build_members, get_topic_name, make_user_id
from tests.support.factories import ContactFactory
from tests.support.fakes import smtp_responses
from tests.support.fakes.smtp import FakeSmtpServer
from tests.support.publishing import PublishingHarness

WORDPRESS_PASSWORD = "PlantedWordPressPassword"
SECRET_SETTINGS = {
    "JWT_SECRET": "planted-key-of-the-platform-0123456789abcdef",
    "METRICS_TOKEN": "planted-token-of-prometheus-0123456789abcdef",
    "TELEGRAM_BOT_TOKEN": "7000000001:planted-token-of-the-notifying-bot",
}
PHONE_PREFIX, CHAT_ID_PREFIX = "7916555010", "98765432"
LOGINS = [f"anna:{WORDPRESS_PASSWORD}", "vestnik:planted-sms"]
# Every other planted value contains "planted".
MARKERS = [
    "planted",
    PHONE_PREFIX,
    CHAT_ID_PREFIX,
    *(b64encode(login.encode()).decode() for login in LOGINS),
]
CRASH_SCRIPT = """
from unittest.mock import patch
from django.core.management import call_command
from ops.tasks import sweep_publications
crash = {"side_effect": ValueError("Cannot reach planted@example.com with planted-token")}
with patch("outbound.http.fetch", **crash):
    call_command("dispatch", "--until-idle")
with patch("publishing.delivery.recovery.get_database_time", **crash):
    sweep_publications.apply()
"""


def echo_request(status):
    """Return a scripted error response that echoes the request's URL, credentials and body."""

    async def respond(call):
        request = call.connection
        echoed_text = (
            f"{request.path_qs} {request.headers.get('Authorization')} {await request.text()}"
        )
        return FakeResponse(
            status, {"ok": False, "code": "no", "message": echoed_text, "description": echoed_text}
        )

    return http_responses.ScriptedResponse("echo the request", False, respond)


@contextmanager
def reject_rows(table, condition):
    """Make writes to `table` fail for the rows that match the SQL `condition`."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"ALTER TABLE {table} ADD CONSTRAINT fault CHECK (NOT ({condition})) NOT VALID"
        )
        try:
            yield
        finally:
            cursor.execute(f"ALTER TABLE {table} DROP CONSTRAINT fault")


class Installation:
    """A web process, and a destination of each kind with planted credentials."""

    def __init__(self, processes, service, directory):
        self.processes, self.service, self.directory = processes, service, directory
        self.publishing = PublishingHarness(service)
        self.api_key = Token.objects.create(user=User.objects.create_superuser("root")).key
        self.web = processes.start_web()
        url = service.url
        self.destinations = [
            self.publishing.create_destination(
                "hook", url=f"{url}/hook/planted-in-the-address", token="planted-hook-token"
            ),
            self.publishing.create_destination(
                "blog", kind="wordpress", username="anna", password=WORDPRESS_PASSWORD
            ),
            self.publishing.create_destination(
                "channel", kind="telegram", chat="@news", bot_token="7000000002:" + "planted" * 5
            ),
        ]

    def approve_article(self):
        self.publishing.create_approved_publication(destinations=self.destinations)

    def consume_events(self, *events):
        records = [{"topic": get_topic_name("booking-paid"), "payload": event} for event in events]
        events_path = self.directory / "events.jsonl"
        events_path.write_text("\n".join(map(json.dumps, records)))
        self.processes.run_command("consume_crm", "--from-file", events_path, check=False)

    def send_request(self, path, token, data=None):
        headers = {"Authorization": token, "Content-Type": "application/json"}
        request = Request(self.web.url + path, data and json.dumps(data).encode(), headers)
        try:
            response = urlopen(request, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()


def build_payment_event(*user_numbers, **fields):
    amount = {"Amount": "1", "Currency": "RUB"}
    return build_event_body(
        "booking-paid", Members=build_members(*user_numbers), Amount=amount, **fields
    )


@pytest.fixture
def servers(processes):
    with ExitStack() as stack:
        service = stack.enter_context(FakeHttpServer())
        collector = stack.enter_context(FakeHttpServer())
        mailbox = stack.enter_context(FakeSmtpServer(login=("vestnik", "planted-smtp")))
        collector.add_route("/v1/traces", lambda request: FakeResponse(200))
        processes.env |= SECRET_SETTINGS | {
            "LOG_LEVEL": "DEBUG",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "EMAIL_URL": mailbox.url.replace("//", "//vestnik:planted-smtp@"),
            "SMS_URL": service.url.replace("//", "//vestnik:planted-sms@") + "/sms",
            "TELEGRAM_API_URL": service.url,
            "PUBLISH_PAUSE_AFTER_UNKNOWNS": 100,
        }
        yield service, mailbox, collector


def test_failures_leak_no_secrets(processes, servers, settings, tmp_path):
    service, mailbox, collector = servers
    settings.TELEGRAM_API_URL = service.url
    installation = Installation(processes, service, tmp_path)
    for number in range(1, 6):
        ContactFactory(
            user_id=make_user_id(number),
            full_name="Planted Name",
            email=f"planted{number}@example.com",
            phone=f"+{PHONE_PREFIX}{number}",
            telegram_chat_id=f"{CHAT_ID_PREFIX}{number}",
        )

    # Consume a valid event, an invalid one, and one that violates a database constraint.
    invalid_event = build_payment_event(1, ChangedByUserId="planted@example.com")
    with reject_rows("notifications_notification", f"recipient_id = '{make_user_id(5)}'"):
        installation.consume_events(
            build_payment_event(1, 2, 3, 4), invalid_event, build_payment_event(5)
        )

    # Each service responds with 400, 500, a connection reset and 401.
    for prefix in ("/hook", "/blog", "/bot7000000002", "/sms", "/bot7000000001"):
        service.responses.enqueue(
            *(
                echo_request(400),
                echo_request(500),
                http_responses.reset_connection(),
                echo_request(401),
            ),
            when=lambda request, prefix=prefix: (
                request.path.startswith(prefix) and "/get" not in request.path
            ),
        )
    mailbox.responses.enqueue(
        smtp_responses.respond_with("550 5.1.1 No planted1@example.com here", stage="RCPT"),
        smtp_responses.respond_with("451 4.3.0 Later, planted2@example.com", stage="DATA"),
        smtp_responses.accept_then_disconnect(),
    )
    for _ in range(4):
        installation.approve_article()
    with reject_rows("notifications_notification", "channel = 'email' AND status = 'sent'"):
        processes.run_command("dispatch", "--until-idle")

    # An unexpected exception is raised in a send and in a periodic task.
    installation.publishing.create_approved_publication()
    processes.run_command("shell", "--command", CRASH_SCRIPT)

    # The web process gets a database error, and a token in a query string.
    contacts = {"contacts": [{"user_id": str(make_user_id(9)), "email": "planted9@example.com"}]}
    with reject_rows("notifications_contact", "true"):
        assert (
            installation.send_request(
                "/api/v1/contacts/", f"Token {installation.api_key}", contacts
            )[0]
            == 500
        )
    assert installation.send_request("/api/v1/inbox/?token=planted", "Bearer planted")[0] == 401
    status, metrics = installation.send_request(
        "/metrics", f"Bearer {SECRET_SETTINGS['METRICS_TOKEN']}"
    )
    installation.web.stop()

    journal = JournalEntry.objects.all()
    outputs = {
        "logs": "\n".join(process.output for _, process in processes.started),
        "traces": b"".join(request.body for request in collector.request_log).decode("latin-1"),
        "metrics": metrics,
        "journal": "\n".join(f"{entry.text} {entry.details}" for entry in journal),
        "replies": "\n".join(map(str, Attempt.objects.values_list("message", "reply"))),
    }
    leaks = [
        f"{name}: {line[max(0, index - 150) : index + 50]}"
        for name, text in outputs.items()
        for line in text.splitlines()
        for marker in (*MARKERS, installation.api_key, settings.SECRET_KEY)
        if (index := line.lower().find(marker.lower())) >= 0
    ]
    assert not leaks, "\n".join(leaks)

    # Check that the failures occurred and were recorded.
    assert (status, DeadLetter.objects.count()) == (200, 2)
    for expected_text in ("record-crashed", "send-crashed", "raised unexpected", "CheckViolation"):
        assert expected_text in outputs["logs"]
    assert "send sms" in outputs["traces"]
    failed = Notification.objects.filter(status="failed").values_list("channel", flat=True)
    assert set(failed) == {"email", "sms", "telegram"}
    refused = Attempt.objects.filter(result="refused", reply__contains="[hidden]")
    kinds = refused.values_list("publication__placement__destination__kind", flat=True)
    assert set(kinds) == {"webhook", "wordpress", "telegram"}
