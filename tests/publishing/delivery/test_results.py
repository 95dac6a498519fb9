"""The state that follows each kind of response, over a real socket."""

import socket
from datetime import timedelta

import pytest
from aiohttp import ThreadedResolver
from django.utils import timezone

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.ports import find_free_port
from outbound.http import DNS_FAILED
from publishing.delivery.results import RETRY_TIMEOUT
from publishing.destinations.webhook import WebhookAdapter
from tests.support.publishing import (
    get_attempt_results,
    get_publish_state,
    reload_row,
)

HTML_HEADERS = {"Content-Type": "text/html"}


@pytest.mark.parametrize(
    "response",
    [
        http_responses.respond_ok(),
        http_responses.respond_with(202),
        http_responses.respond_with(204),
        http_responses.respond_with(200, "ok", HTML_HEADERS),
        http_responses.respond_with(200, ["a list"]),
        http_responses.respond_with(200, {"id": {"odd": 1}, "url": 7}),
    ],
)
def test_2xx_publishes(publishing, receiver, response):
    publication = publishing.create_sent_publication(response)
    assert (publication.publish_state, publication.witness) == ("published", "receiver")
    assert len(receiver.request_log) == 1


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410, 413, 422, 301, 307, 308])
def test_4xx_and_redirect_reject(publishing, receiver, status):
    headers = {"Location": f"{receiver.url}/elsewhere"}
    publication = publishing.create_sent_publication(
        http_responses.respond_with(status, {"error": "Нет рубрики"}, headers)
    )
    publishing.advance_time(days=1)
    publishing.dispatch()
    assert get_publish_state(publication) == "rejected"
    assert publication.reason
    assert publication.explanation.endswith("Нет рубрики")
    assert len(receiver.request_log) == 1


@pytest.mark.parametrize(
    "response",
    [
        http_responses.never_respond(),
        http_responses.stream_slowly(),
        http_responses.reset_connection(),
        http_responses.respond_with(200, "<!DOCTYPE html><title>Log in</title>"),
        http_responses.respond_with(200, "<h1>Maintenance</h1>", HTML_HEADERS),
        *(
            http_responses.respond_with(status)
            for status in (500, 502, 503, 504, 408, 409, 302, 303)
        ),
    ],
    ids=lambda response: response.name,
)
def test_inconclusive_response_is_unknown(publishing, receiver, response):
    publishing.configure_site(timeout_seconds=1)
    publication = publishing.create_sent_publication(response)
    publishing.advance_time(days=1)
    publishing.dispatch()
    assert get_publish_state(publication) == "unknown"
    assert len(receiver.request_log) == 1


def test_adapter_exception_is_unknown(publishing, receiver, monkeypatch):
    send = WebhookAdapter.send

    async def send_then_crash(adapter, parcel):
        await send(adapter, parcel)
        raise RuntimeError

    monkeypatch.setattr(WebhookAdapter, "send", send_then_crash)
    publication = publishing.create_approved_publication()
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.posts)) == ("unknown", 1)


def test_refused_connection_is_retried(publishing):
    port = find_free_port()
    publishing.configure_site(url=f"http://127.0.0.1:{port}/hook")
    publication = publishing.create_sent_publication()
    assert publication.publish_state == "approved"
    assert publication.due_at > timezone.now()
    with FakeHttpServer(port=port) as server:
        publishing.advance_time(minutes=1)
        publishing.dispatch()
        assert len(server.posts) == 1
    assert get_attempt_results(publication) == ["not_sent", "accepted"]


def test_dns_failure_is_not_sent(publishing, monkeypatch):
    async def fail_resolution(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    publishing.configure_site(url="http://site.invalid/hook")
    monkeypatch.setattr(ThreadedResolver, "resolve", fail_resolution)
    publication = publishing.create_sent_publication()
    assert publication.publish_state == "approved"
    assert get_attempt_results(publication) == ["not_sent"]
    assert publication.reason == DNS_FAILED


def test_untrusted_certificate_is_not_sent(publishing, certificate):
    with FakeHttpServer(tls=certificate.server) as server:
        publishing.configure_site(url=server.webhook_url)
        publication = publishing.create_sent_publication()
        assert not server.request_log
    assert publication.publish_state == "approved"
    assert get_attempt_results(publication) == ["not_sent"]


def test_429_respects_retry_after(publishing, receiver):
    publication = publishing.create_sent_publication(
        http_responses.respond_with(429, headers={"Retry-After": "600"})
    )
    assert publication.due_at > timezone.now() + timedelta(seconds=590)
    publishing.advance_time(minutes=10)
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.posts)) == ("published", 1)


def test_retry_timeout_rejects(publishing):
    publication = publishing.create_sent_publication(
        http_responses.respond_with(429), http_responses.respond_with(429)
    )
    publishing.advance_time(hours=1)
    publishing.dispatch()
    assert get_publish_state(publication) == "rejected"
    assert reload_row(publication).reason == RETRY_TIMEOUT


def test_record_is_idempotent(publishing, receiver):
    publication = publishing.create_approved_publication()
    job = publishing.claim_job()
    results = [(job, publishing.send_job(job))]
    publishing.queue.record(results)
    entry_count = publication.journal.count()
    publishing.queue.record(results)
    assert (publication.journal.count(), len(receiver.request_log)) == (entry_count, 1)


def test_claimed_jobs_are_read_by_token(publishing):
    publication = publishing.create_approved_publication()
    job = publishing.claim_job()
    assert publishing.queue.get_claimed_jobs(reload_row(publication).claim_token) == [job]
