"""Every API error has the body `{code, detail, errors}`."""

import pytest
import time_machine
from django.core.cache import caches
from django.test import Client
from django.utils import timezone
from rest_framework.authtoken.models import Token

from publishing import actions
from tests.support.factories import StaffFactory

ARTICLES = "/api/v1/articles/"
JSON = "application/json"


@pytest.fixture
def api(db):
    caches["limits"].clear()
    headers = {"Authorization": f"Token {Token.objects.create(user=StaffFactory()).key}"}
    return Client(enforce_csrf_checks=True, raise_request_exception=False, headers=headers)


def get_status_and_code(response):
    assert response.json().keys() == {"code", "detail", "errors"}
    assert response.json()["detail"]
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize(
    ("send_request", "expected"),
    [
        (lambda api: api.post(ARTICLES, "{", JSON), (400, "parse_error")),
        (lambda api: api.get(ARTICLES, headers={"Host": "other.invalid"}), (400, "bad_request")),
        (lambda api: api.get(f"{ARTICLES}?{'a=1&' * 2000}"), (400, "bad_request")),
        (lambda api: Client().get(ARTICLES), (401, "not_authenticated")),
        (lambda api: api.post("/api/v1/contacts/", {}, JSON), (403, "permission_denied")),
        (lambda api: api.get(f"{ARTICLES}0/"), (404, "not_found")),
        (lambda api: api.get("/api/v2/articles/"), (404, "not_found")),
        (lambda api: api.post("/api/v1/inbox/x/read/"), (404, "not_found")),
        (lambda api: api.post("/api/v1/articles", {"title": "A"}, JSON), (404, "not_found")),
        (lambda api: api.put(ARTICLES), (405, "method_not_allowed")),
        (lambda api: api.get(ARTICLES, headers={"Accept": "text/csv"}), (406, "not_acceptable")),
        (lambda api: api.post(ARTICLES, " " * 3_000_000, JSON), (413, "too_large")),
        (lambda api: api.post(ARTICLES, "a", "text/plain"), (415, "unsupported_media_type")),
    ],
)
def test_client_error_format(api, send_request, expected):
    assert get_status_and_code(send_request(api)) == expected


def test_nested_error_has_dotted_path(api):
    response = api.post(ARTICLES, {"title": "A", "tags": ["a", None]}, JSON)

    assert response.json()["errors"] == {"tags.1": ["This field may not be null."]}


def test_rate_limit_error(api, settings):
    settings.API_RATE_PER_MINUTE = 1
    with time_machine.travel(timezone.now(), tick=False):
        api.get(ARTICLES)
        assert get_status_and_code(api.get(ARTICLES)) == (429, "throttled")


def test_server_error_hides_details(api, monkeypatch):
    monkeypatch.setattr(actions, "create_article", lambda *args, **kwargs: {}["inner detail"])

    response = api.post(ARTICLES, {"title": "A"}, JSON)

    assert get_status_and_code(response) == (500, "server_error")
    assert "inner detail" not in response.text
