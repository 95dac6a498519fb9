"""Which origins, paths, methods and headers a browser may use in a cross-origin request."""

import pytest

from notifications.inbox.urls import urlpatterns
from tests.support.recipients import API, create_recipient_client

ORIGIN = "https://crm.example.com"
PATHS = ["/" + str(url.pattern).replace("<int:pk>", "1") for url in urlpatterns]
CORS_PATHS = [*(path for path in PATHS if path.startswith(API)), "/inbox/bell/"]
SAME_ORIGIN_PATHS = [
    *(path for path in PATHS if path not in CORS_PATHS),
    "/api/v1/contacts/",
    "/api/v1/articles/",
    "/admin/login/",
]

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _allow_origin(settings):
    settings.CORS_ALLOWED_ORIGINS = [ORIGIN]


def send_preflight(client, path, origin=ORIGIN):
    return client.options(path, headers={"Origin": origin, "Access-Control-Request-Method": "GET"})


def get_cors_headers(response):
    return {
        name.lower(): value
        for name, value in response.items()
        if name.lower().startswith("access-control-")
    }


@pytest.mark.parametrize("path", CORS_PATHS)
def test_preflight_allows_no_credentials(client, path):
    response = send_preflight(client, path)

    assert response.status_code == 200
    assert get_cors_headers(response) == {
        "access-control-allow-origin": ORIGIN,
        "access-control-allow-methods": "GET, POST, PATCH, DELETE",
        "access-control-allow-headers": "Authorization, Content-Type, Last-Event-ID, Cache-Control",
        "access-control-max-age": "7200",
    }


@pytest.mark.parametrize(
    ("origin", "expected_headers"),
    [(ORIGIN, {"access-control-allow-origin": ORIGIN}), ("https://other.example.com", {})],
)
def test_response_headers_follow_origin(anna, client, origin, expected_headers):
    headers = {"Origin": origin}
    responses = [
        client.get("/inbox/bell/", headers=headers),
        client.get(API, headers=headers),
        create_recipient_client(anna).get(API, headers=headers),
    ]

    assert [response.status_code for response in responses] == [200, 401, 200]
    for response in responses:
        assert get_cors_headers(response) == expected_headers
        assert "origin" in response["Vary"].lower()
    assert "no-store" in responses[-1]["Cache-Control"]


@pytest.mark.parametrize(
    "origin",
    [
        "https://other.example.com",
        "http://crm.example.com",
        "https://crm.example.com:8443",
        "https://sub.crm.example.com",
        "https://crm.example.com.example.org",
        "null",
    ],
)
def test_preflight_rejects_other_origins(client, origin):
    assert get_cors_headers(send_preflight(client, API, origin)) == {}


def test_no_origin_allowed_when_unset(client, settings):
    settings.CORS_ALLOWED_ORIGINS = []

    assert get_cors_headers(send_preflight(client, API)) == {}


@pytest.mark.parametrize("path", SAME_ORIGIN_PATHS)
def test_other_paths_are_same_origin(client, path):
    for response in (send_preflight(client, path), client.get(path, headers={"Origin": ORIGIN})):
        assert response.status_code != 404
        assert get_cors_headers(response) == {}
