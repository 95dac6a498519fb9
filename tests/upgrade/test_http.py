"""Pages, the API and issued links respond as they did in the release."""

import html
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.upgrade.installation import MANIFEST, RELEASE_DIRECTORY, load_json

LANGUAGES = ["en", "ru"]


@pytest.fixture(scope="module")
def installation(create_installation, migrated):
    installation = create_installation(migrated)
    # The providers page shows a pause only for a configured channel. Nothing sends to this URL.
    installation.environment["SMS_URL"] = "http://receiver.invalid/sms"
    return installation


@pytest.fixture(scope="module")
def http_client(installation):
    with installation.serve_http() as client:
        yield client


def select_expected_fields(actual, expected):
    """Return `actual` without the object keys that `expected` lacks: new fields are compatible."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        shared_keys = actual.keys() & expected.keys()
        return {key: select_expected_fields(actual[key], expected[key]) for key in shared_keys}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_fields, actual, expected, strict=True))
    return actual


@pytest.mark.parametrize("language", LANGUAGES)
def test_admin_reasons(http_client, language):
    cookie = f"sessionid={MANIFEST['session_key']}"
    missing_texts = []
    for path, expected_texts in load_json("admin_texts.json")[language].items():
        body = http_client.send_request(path, language=language, Cookie=cookie)
        page = html.unescape(body.decode())
        missing_texts += [f"{path}: {text}" for text in expected_texts if text not in page]
    assert not missing_texts, "\n".join(missing_texts)


@pytest.mark.parametrize("language", LANGUAGES)
def test_api_responses(http_client, language):
    authorization = f"Token {MANIFEST['admin_token']}"
    for path, expected in load_json("api_responses.json")[language].items():
        actual = http_client.fetch_json(path, language=language, Authorization=authorization)
        assert select_expected_fields(actual, expected) == expected, path


def test_group_permissions(http_client):
    authorization = f"Token {MANIFEST['editor_token']}"
    response = http_client.fetch_json(
        "/api/v1/publications/?publish_state=unknown", Authorization=authorization
    )
    decisions = {name for publication in response["results"] for name in publication["decisions"]}
    assert "confirm_published" in decisions
    assert "retry" not in decisions


def test_image_url(http_client):
    expected = (RELEASE_DIRECTORY / "media" / MANIFEST["image_file"]).read_bytes()
    assert http_client.send_request(MANIFEST["image_url"]) == expected


def test_inbox_link(http_client):
    (token,) = parse_qs(urlsplit(MANIFEST["inbox_url"]).fragment)["token"]
    assert http_client.send_request(MANIFEST["inbox_url"])
    for path, expected in MANIFEST["inbox_responses"].items():
        actual = http_client.fetch_json(path, Authorization=f"Bearer {token}")
        assert select_expected_fields(actual, expected) == expected, path


def test_unsubscribe_link(installation, http_client):
    query = "SELECT subscribed FROM notifications_recipientsettings WHERE user_id = %s"
    http_client.send_request(MANIFEST["unsubscribe_url"])
    assert installation.fetch_values(query, [MANIFEST["subscriber_id"]]) == [True]
    http_client.send_request(MANIFEST["unsubscribe_url"], method="POST")
    assert installation.fetch_values(query, [MANIFEST["subscriber_id"]]) == [False]
