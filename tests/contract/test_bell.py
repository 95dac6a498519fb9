"""The script tag and the CSS hooks of docs/guides/recipients.md, in a browser."""

import json

import jwt
from playwright.sync_api import expect

JWT_SECRET = "the-jwt-secret-of-the-contract-tests"
HOST_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<style>
  vestnik-bell { --vestnik-accent: rgb(1, 2, 3) }
  vestnik-bell::part(button) { order: 1 }
  vestnik-bell::part(count) { order: 2 }
  vestnik-bell::part(panel) { order: 3 }
</style>
<script>window.getToken = () => "TOKEN"</script>
<div id="target"></div>
<script src="/static/recipient/bell.js" data-target="#target" ATTRIBUTES></script>
"""


def test_bell(live_server, page, settings):
    settings.JWT_SECRET = JWT_SECRET
    claims = {"sub": "00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa", "exp": 4102444800}
    token = jwt.encode(claims, jwt.Key.load(JWT_SECRET, "HS256"), "HS256")
    page.route("**/my-token", lambda route: route.fulfill(body=json.dumps({"token": token})))

    for attributes in (
        'data-token="TOKEN"',
        'data-token-function="getToken"',
        'data-token-url="/my-token" data-lang="ru" data-theme="dark"',
    ):
        html = HOST_PAGE.replace("ATTRIBUTES", attributes).replace("TOKEN", token)
        page.route(
            "**/host",
            lambda route, _, html=html: route.fulfill(body=html, content_type="text/html"),
        )
        with page.expect_request("**/api/v1/inbox/**", timeout=10_000) as request:
            page.goto(f"{live_server.url}/host")
        assert request.value.headers["authorization"] == f"Bearer {token}", attributes

    bell = page.locator("#target > vestnik-bell")
    for order, part in enumerate(["button", "count", "panel"], 1):
        expect(bell.locator(f"[part={part}]")).to_have_css("order", str(order))
    panel = bell.locator("[part=panel]")
    expect(panel).to_have_css("color-scheme", "dark")
    expect(panel).to_have_css("--accent", "rgb(1, 2, 3)")
    assert panel.evaluate("element => element.closest('[lang]').lang") == "ru"
