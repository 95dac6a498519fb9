import pytest

from notifications.channels.registry import build_adapter
from notifications.channels.sms.segments import Encoding, Segments, count_segments
from ops.demo.servers import http_responses
from outbound.outcome import Fault, Result
from tests.notifications.channels.providers import (
    GatewayProvider,
    SmsRuProvider,
    TwilioProvider,
    build_message,
    build_smsru_body,
    send_message,
)

PHONE = "+79161234567"
CREDENTIALS_FAULT = Result.NOT_SENT, Fault.CREDENTIALS


def classify_response(provider, status, body):
    provider.server.responses.enqueue(http_responses.respond_with(status, body))
    outcome = send_message("sms", build_message(PHONE))
    return outcome.result, outcome.fault


def test_gateway_request_body(start_provider):
    gateway, sms = start_provider(GatewayProvider), build_message(PHONE, body="Сделка отменена")

    assert send_message("sms", sms).remote_id == "g-1"

    [request] = gateway.server.request_log
    assert request.json == {"id": str(sms.key), "to": PHONE, "text": "Сделка отменена"}


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (204, b"", (Result.ACCEPTED, None)),
        (200, "OK", (Result.ACCEPTED, None)),
        (422, {"error": "Bad number"}, (Result.REFUSED, None)),
        (404, b"", CREDENTIALS_FAULT),
        (402, b"", CREDENTIALS_FAULT),
        (504, b"", (Result.UNKNOWN, None)),
    ],
)
def test_gateway_status_classification(start_provider, status, body, expected):
    assert classify_response(start_provider(GatewayProvider), status, body) == expected


@pytest.mark.parametrize(
    ("sender", "field"),
    [("+15005550006", "From"), ("MG" + "0" * 32, "MessagingServiceSid"), ("MGroup", "From")],
)
def test_twilio_sender_field(start_provider, settings, sender, field):
    twilio = start_provider(TwilioProvider)
    settings.SMS_URL = settings.SMS_URL.replace("+15005550006", sender)

    assert send_message("sms", build_message(PHONE, body="Hi")).remote_id == "SM1"

    assert twilio.server.request_log[0].form == {"To": PHONE, "Body": "Hi", field: sender}


def test_twilio_api_key_url(settings):
    settings.SMS_URL = "twilio://SK1:key@twilio.example?from=Pin&account=AC2"

    request = build_adapter("sms").request(build_message(PHONE))

    assert request.url == "https://twilio.example/2010-04-01/Accounts/AC2/Messages.json"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (21211, (Result.REFUSED, Fault.ADDRESS)),
        (21610, (Result.REFUSED, None)),
        (21617, (Result.REFUSED, None)),
        (21606, CREDENTIALS_FAULT),
    ],
)
def test_twilio_error_classification(start_provider, code, expected):
    body = {"code": code, "message": "No", "status": 400}

    assert classify_response(start_provider(TwilioProvider), 400, body) == expected


def test_smsru_key_is_not_in_url(start_provider):
    smsru = start_provider(SmsRuProvider)

    assert send_message("sms", build_message(PHONE)).remote_id == "000000-10000000"

    [request] = smsru.server.request_log
    assert (request.form["from"], dict(request.query)) == ("Pin", {})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (build_smsru_body(status="ERROR", status_code=207), (Result.REFUSED, None)),
        (build_smsru_body(status="ERROR", status_code=201), CREDENTIALS_FAULT),
        ({"status": "ERROR", "status_code": 220}, (Result.NOT_SENT, Fault.UNREACHABLE)),
        ({"status": "ERROR", "status_code": 500}, (Result.UNKNOWN, None)),
        ({"status": "OK", "status_code": 100, "sms": {}}, (Result.UNKNOWN, None)),
    ],
)
def test_smsru_status_classification(start_provider, body, expected):
    assert classify_response(start_provider(SmsRuProvider), 200, body) == expected


@pytest.mark.parametrize(
    ("text", "encoding", "segment_count"),
    [
        ("", Encoding.GSM_7, 0),
        ("я" * 70, Encoding.UCS_2, 1),
        ("я" * 71, Encoding.UCS_2, 2),
        ("я" * 134, Encoding.UCS_2, 2),
        ("я" * 135, Encoding.UCS_2, 3),
        ("a" * 160, Encoding.GSM_7, 1),
        ("a" * 161, Encoding.GSM_7, 2),
        ("a" * 307, Encoding.GSM_7, 3),
        ("€" * 81, Encoding.GSM_7, 2),
        ("a" * 152 + "€" + "a" * 152, Encoding.GSM_7, 3),
        ("a" * 70 + "\u00a0", Encoding.UCS_2, 2),
        ("100 ₽", Encoding.UCS_2, 1),
        ("я" * 66 + "🏠" + "я" * 66, Encoding.UCS_2, 3),
    ],
    ids=lambda value: str(len(value)) if type(value) is str else str(value),
)
def test_segment_count(text, encoding, segment_count):
    assert count_segments(text) == Segments(encoding, segment_count)
