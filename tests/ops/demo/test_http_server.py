import asyncio
import ssl
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
from playwright.sync_api import expect

from ops.demo.servers import http_responses
from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.http_responses import FakeResponse


def send_request(method, url, *, timeout=30, **options):
    async def request():
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout)) as session,
            session.request(method, url, allow_redirects=False, **options) as response,
        ):
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    return asyncio.run(request())


def publish_article(receiver, key="k1", revision=1, title="Новые дома", body="", **options):
    event_type = "article.published" if revision == 1 else "article.updated"
    data = {"key": key, "article_id": 7, "revision": revision, "title": title, "body": body}
    return send_request(
        "POST", receiver.webhook_url, json={"type": event_type, "data": data}, **options
    )


def test_update_replaces_post(receiver):
    _, created = publish_article(receiver)

    assert publish_article(receiver, "k2", revision=2, title="Дома") == (200, created)
    assert [(post.title, post.revision) for post in receiver.posts] == [("Дома", 2)]
    assert send_request("GET", f"{receiver.url}/lookup/k2") == (
        200,
        created | {"key": "k2", "revision": 2},
    )
    assert send_request("GET", f"{receiver.url}/lookup/k1")[0] == 404
    assert (len(receiver.request_log), len(receiver.lookup_log)) == (2, 2)


@pytest.mark.parametrize(("drops_duplicates", "post_count"), [(False, 2), (True, 1)])
def test_duplicate_webhook(receiver, drops_duplicates, post_count):
    receiver.site.drops_duplicates = drops_duplicates
    publish_article(receiver)
    publish_article(receiver)

    assert len(receiver.posts) == post_count


def test_queue_precedes_default(receiver):
    receiver.responses.set_default(http_responses.respond_with(429, "Later", {"Retry-After": "1"}))
    receiver.responses.enqueue(
        http_responses.reset_connection(), when=lambda request: request.path == "/elsewhere"
    )
    receiver.responses.enqueue(
        http_responses.reject_request("Too long"),
        http_responses.respond_gateway_timeout(accept=True),
        http_responses.respond_ok(),
    )

    assert publish_article(receiver) == (422, {"error": "Too long"})
    assert [publish_article(receiver)[0] for _ in range(4)] == [504, 201, 429, 429]
    assert [request.accepted for request in receiver.request_log] == [
        False,
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("scripted", "error", "post_count"),
    [
        (http_responses.never_respond(), TimeoutError, 0),
        (http_responses.accept_without_response(), TimeoutError, 1),
        (http_responses.stream_slowly(), TimeoutError, 1),
        (http_responses.reset_connection(), aiohttp.ClientOSError, 0),
        (http_responses.reset_connection(accept=True), aiohttp.ClientOSError, 1),
    ],
)
def test_request_log_records_failures(receiver, wait_until, scripted, error, post_count):
    receiver.responses.enqueue(scripted)
    with pytest.raises(error):
        publish_article(receiver, timeout=0.5 if error is TimeoutError else 30)

    wait_until(lambda: receiver.request_log)
    assert len(receiver.posts) == post_count


@pytest.mark.parametrize("accept_first", [False, True])
def test_hold_until_release(receiver, wait_until, accept_first):
    receiver.responses.enqueue(http_responses.hold_response(accept_first=accept_first))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(publish_article, receiver)
        wait_until(lambda: receiver.held_count)
        posts_while_held = len(receiver.posts)
        receiver.release_responses()

    assert (posts_while_held, len(receiver.posts)) == (int(accept_first), 1)
    assert reply.result()[0] == 201


def test_custom_route_over_tls(certificate):
    client_context = ssl.create_default_context(cafile=certificate.ca_file)
    with FakeHttpServer(tls=certificate.server) as gateway:
        url = gateway.add_route(
            "/sms", lambda request: FakeResponse(201, {"to": request.form["To"]})
        )
        gateway.restart()

        assert send_request("POST", url, data={"To": "+7900"}, ssl=client_context) == (
            201,
            {"to": "+7900"},
        )


def test_browser_scripts_response(receiver, page):
    page.goto(receiver.url)
    page.get_by_role("button", name="Refuse").click()
    expect(page.get_by_role("status")).to_contain_text("Next: answer 422")

    assert publish_article(receiver)[0] == 422
    publish_article(receiver, title="<b>Дома</b>", body='<p class="lead">Сданы в срок</p>')
    page.reload()
    page.get_by_role("link", name="<b>Дома</b>").click()
    expect(page.frame_locator("iframe").locator("p.lead")).to_have_text("Сданы в срок")
