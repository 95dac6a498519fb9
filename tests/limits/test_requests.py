import asyncio
from io import BytesIO

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from PIL import Image
from rest_framework.authtoken.models import Token

from config.asgi import application
from tests.limits.resource_limits import limit_resources

MIB = 2**20
BODY_LIMIT = 5 * MIB // 2


@pytest.mark.parametrize(("size", "status"), [(BODY_LIMIT, 201), (BODY_LIMIT + 1, 413)])
@limit_resources()
def test_json_body_size_limit(api, size, status):
    body = '{"title": "Park"}'.ljust(size)

    response = api.post("/api/v1/articles/", body, content_type="application/json")

    assert response.status_code == status


@pytest.mark.parametrize(("size", "status"), [(BODY_LIMIT, 302), (BODY_LIMIT + 1, 400)])
@limit_resources()
def test_form_body_size_limit(api, client, size, status):
    User.objects.create_user("anna", password="secret", is_staff=True)
    body = "username=anna&password=secret&padding=".ljust(size, "x")

    response = client.post("/admin/login/", body, content_type="application/x-www-form-urlencoded")

    assert response.status_code == status


@pytest.fixture
def form(size):
    """A body of `size` bytes: a padding file, then a small image, which the view reads."""
    Image.new("1", (1, 1)).save(image := BytesIO(), "PNG")

    def encode_form(length):
        files = {"file": [BytesIO(bytes(length)), BytesIO(image.getvalue())]}
        return encode_multipart(BOUNDARY, files)

    return encode_form(size - len(encode_form(0)))


@async_to_sync
async def post_image_form(form, key):
    """Post `form` to the ASGI application, because the test client bypasses its size limit."""
    headers = {
        "host": "testserver",
        "authorization": f"Token {key}",
        "content-type": MULTIPART_CONTENT,
        "content-length": str(len(form)),
    }
    scope = {"type": "http", "method": "POST", "path": "/api/v1/images/"}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
    offsets = iter(range(0, len(form), MIB))
    messages = []

    async def receive():
        if (start := next(offsets, None)) is None:
            await asyncio.Future()  # The client stays connected.
        end = start + MIB
        return {"type": "http.request", "body": form[start:end], "more_body": end < len(form)}

    async def send(message):
        messages.append(message)

    await application(scope, receive, send)
    return messages[0]["status"]


@pytest.mark.parametrize(("size", "status"), [(32 * MIB, 201), (32 * MIB + 1, 413)])
@limit_resources()
def test_multipart_body_size_limit(api, form, status):
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)  # It would end the test's transaction.

    assert post_image_form(form, Token.objects.get().key) == status
