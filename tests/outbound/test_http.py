import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import uvloop

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.ports import HOST
from outbound import http
from outbound.outcome import MAX_REPLY_LENGTH, Fault, Result


def send_post(url, timeout=10, **fields):
    request = http.Request(url=url, timeout=timeout, body=b"{}", **fields)
    return uvloop.run(http.send(request, http.read_status))


@pytest.mark.parametrize(
    ("result", "statuses"),
    [
        (Result.ACCEPTED, [200, 201, 202, 204]),
        (Result.NOT_SENT, [429]),
        (Result.REFUSED, [301, 307, 308, 400, 401, 403, 404, 410, 413, 422]),
        (Result.UNKNOWN, [302, 303, 408, 409, 500, 502, 503, 504]),
    ],
)
def test_status_classification(receiver, result, statuses):
    receiver.responses.enqueue(
        *(
            http_responses.respond_with(status, headers={"Location": "/other"})
            for status in statuses
        )
    )

    assert [send_post(receiver.webhook_url).result for _ in statuses] == [result] * len(statuses)
    assert len(receiver.request_log) == len(statuses)


@pytest.mark.parametrize(
    "scripted_response",
    [
        http_responses.never_respond(),
        http_responses.reset_connection(),
        http_responses.stream_slowly(),
    ],
    ids=lambda response: response.name,
)
def test_incomplete_response_is_unknown(receiver, scripted_response):
    receiver.responses.enqueue(scripted_response)

    assert send_post(receiver.webhook_url, timeout=1).result is Result.UNKNOWN


def test_refused_connection_is_not_sent():
    with socket.socket() as closed_socket:
        closed_socket.bind((HOST, 0))  # Reserves the port, but does not listen on it.
        outcome = send_post(f"http://{HOST}:{closed_socket.getsockname()[1]}/")

    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.UNREACHABLE)


def test_untrusted_certificate_is_not_sent(certificate):
    with FakeHttpServer(tls=certificate.server) as receiver:
        outcome = send_post(receiver.webhook_url)

    assert (outcome.result, receiver.request_log) == (Result.NOT_SENT, [])
    assert outcome.reason == http.TLS_FAILED


def test_retry_after_formats(receiver):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    receiver.responses.enqueue(
        *(
            http_responses.respond_with(429, headers={"Retry-After": value})
            for value in ("7", date, "soon")
        )
    )

    delays = [send_post(receiver.webhook_url).retry_after for _ in range(3)]

    assert delays == [7, pytest.approx(3600, abs=120), None]


def test_response_is_truncated_and_redacted(receiver):
    receiver.responses.enqueue(
        http_responses.respond_with(
            400, b"bad token s3cret \x00\xff" + b"x" * 2 * http.MAX_BODY_BYTES
        )
    )

    outcome = send_post(receiver.webhook_url, secrets=("s3cret",))

    assert outcome.reply.startswith("HTTP 400\nbad token [hidden] \ufffd\ufffdx")
    assert len(outcome.reply) == MAX_REPLY_LENGTH


@pytest.mark.parametrize(
    ("header_count", "header_size", "expected"),
    [
        (1, 9 * 1024, (Result.ACCEPTED, "")),
        (1, http.MAX_HEADER_BYTES - 10, (Result.ACCEPTED, "")),
        (http.MAX_HEADER_COUNT - 5, 1, (Result.ACCEPTED, "")),
        (1, http.MAX_HEADER_BYTES + 1, (Result.UNKNOWN, http.UNREADABLE_RESPONSE)),
        (http.MAX_HEADER_COUNT + 1, 1, (Result.UNKNOWN, http.UNREADABLE_RESPONSE)),
    ],
)
def test_header_limits(receiver, header_count, header_size, expected):
    headers = {f"X-{index}": "a" * header_size for index in range(header_count)}
    receiver.responses.enqueue(http_responses.respond_with(200, headers=headers))

    outcome = send_post(receiver.webhook_url)

    assert (outcome.result, outcome.reason) == expected
