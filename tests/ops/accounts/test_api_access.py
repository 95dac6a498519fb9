"""API tokens, rate limits and size limits, tested on a view with the default DRF settings."""

import re
from datetime import timedelta
from http.client import HTTPConnection
from types import SimpleNamespace
from uuid import uuid4

import pytest
import time_machine
from django.utils import timezone
from pytest_django.asserts import assertNotContains
from rest_framework.authtoken.models import Token
from rest_framework.permissions import AllowAny, IsAuthenticated
from rest_framework.response import Response
from rest_framework.test import APIRequestFactory, force_authenticate
from rest_framework.views import APIView

from tests.support.factories import StaffFactory

TOKEN_PAGE_URL = "/admin/api_token/"


class EchoView(APIView):
    permission_classes = [IsAuthenticated]

    def post(self, request):
        return Response(request.data)


def post_with_token(key, body="{}"):
    headers = {"Authorization": f"Token {key}"}
    return EchoView.as_view()(
        APIRequestFactory().post("/", body, None, "application/json", headers=headers)
    )


def create_token(client):
    return re.search(r"Token (\w{40})", client.post(TOKEN_PAGE_URL, {"make": ""}).text)[1]


@pytest.fixture
def key(editor):
    return Token.objects.create(user=editor).key


def test_token_lifecycle(client, editor):
    client.force_login(editor)

    first_key = create_token(client)
    assertNotContains(client.get(TOKEN_PAGE_URL), first_key, status_code=200)
    assert post_with_token(first_key).status_code == 200

    second_key = create_token(client)
    assert post_with_token(first_key).status_code == 401
    assert post_with_token(second_key).status_code == 200

    client.post(TOKEN_PAGE_URL, {"revoke": ""})
    assert post_with_token(second_key).status_code == 401


def test_token_page_requires_login(client, db):
    assert client.post(TOKEN_PAGE_URL, {"make": ""}).url.startswith("/admin/login/")


def test_rate_limit_per_user(key, settings):
    settings.API_RATE_PER_MINUTE = 2
    other_key = Token.objects.create(user=StaffFactory()).key

    with time_machine.travel(timezone.now().replace(second=15, microsecond=0), tick=False) as clock:
        responses = [post_with_token(key) for _ in range(3)]
        assert [response.status_code for response in responses] == [200, 200, 429]
        assert (responses[2].data["code"], responses[2]["Retry-After"]) == ("throttled", "45")
        assert post_with_token(other_key).status_code == 200

        clock.shift(timedelta(seconds=45))
        assert post_with_token(key).status_code == 200


def test_rate_limit_per_recipient(settings):
    settings.API_PUBLIC_RATE_PER_MINUTE = 1
    user_id, other_user_id = uuid4(), uuid4()

    def get_status(user_id):
        request = APIRequestFactory().post("/")
        force_authenticate(request, token=SimpleNamespace(user_id=user_id))
        return EchoView.as_view(permission_classes=[AllowAny])(request).status_code

    with time_machine.travel(timezone.now(), tick=False):
        assert list(map(get_status, [user_id, user_id, other_user_id])) == [200, 429, 200]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [(f'"{"x" * 3_000_000}"', 413, "too_large"), ("[" * 100_000, 400, "parse_error")],
    ids=["large", "deep"],
)
def test_json_limits(key, body, status, code):
    response = post_with_token(key, body)

    assert (response.status_code, response.data["code"]) == (status, code)


def test_request_body_length_limits(processes):
    address = processes.start_web().url.removeprefix("http://")

    def get_status(header, value):
        connection = HTTPConnection(address, timeout=30)
        connection.putrequest("POST", "/admin/login/")
        connection.putheader(header, value)
        connection.endheaders()
        with connection.getresponse() as response:
            return response.status

    assert get_status("Content-Length", 33 * 2**20) == 413
    assert get_status("Transfer-Encoding", "chunked") == 411
