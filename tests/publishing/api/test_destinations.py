from functools import partial

import pytest
from django.core.exceptions import ValidationError

from ops.demo.servers import http_responses
from publishing import actions
from publishing.models import Destination
from tests.support.publishing import run_concurrently

TOKEN = "very-secret-token"


@pytest.fixture
def webhook_values(receiver):
    return {"name": "Сайт", "kind": "webhook", "url": receiver.webhook_url, "timeout_seconds": 2}


def test_secret_is_write_only(publishing, manager, webhook_values, receiver):
    created = manager.post("destinations/", webhook_values | {"token": TOKEN}, 201)
    path = f"destinations/{created['id']}/"
    assert webhook_values.items() <= created.items()
    renamed = manager.patch(path, {"name": "Витрина"})
    assert TOKEN not in str([created, renamed, manager.get("destinations/")])
    publishing.create_sent_publication(destinations=[Destination.objects.get(name="Витрина")])
    manager.patch(path, {"token": None})
    publishing.create_sent_publication(destinations=[Destination.objects.get(name="Витрина")])
    authorization_headers = [
        request.headers.get("Authorization") for request in receiver.request_log
    ]
    assert authorization_headers == [f"Bearer {TOKEN}", None]


def test_idempotency_key_deduplicates_create(manager, webhook_values):
    first, second = (
        manager.post("destinations/", webhook_values, 201, idempotency_key="a") for _ in range(2)
    )
    assert first == second
    manager.post("destinations/", webhook_values | {"name": "Другой"}, 409, idempotency_key="a")


def test_settings_require_manager_role(publishing, senior, webhook_values):
    path = f"destinations/{publishing.site.pk}/"
    assert senior.get(path)["name"] == "site"
    assert "url" not in senior.get(path)
    senior.post("destinations/", webhook_values, 403)
    senior.patch(path, {"name": "Моё"}, 403)
    senior.post(f"{path}check/", status=403)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", ""),
        ("name", "я" * 101),
        ("kind", "unknown_kind"),
        ("url", ""),
        ("url", None),
        ("url", "ftp://site.invalid/"),
        ("url", "https://user:password@site.invalid/"),
        ("url", "http://127.0.0.2/"),
        ("lookup_url", "https://site.invalid/posts"),
        ("timeout_seconds", 0),
        ("timeout_seconds", 10**9),
        ("duplicate_window_seconds", -1),
        ("link_from", 10**30),
        ("secret", "whsec_"),
        ("token", "a\r\nX-Other: b"),
        ("timeout", 5),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_invalid_setting_error(manager, webhook_values, field, value):
    error = manager.post("destinations/", webhook_values | {field: value}, 400)
    assert list(error["errors"]) == [field]
    assert Destination.objects.count() == 1


def test_check_publishes_nothing(publishing, manager, receiver):
    path = f"destinations/{publishing.site.pk}/check/"
    receiver.responses.enqueue(http_responses.respond_with(401, {"error": "Expired"}))
    assert manager.post(path) == {
        "ok": False,
        "reason": "The service refused our credentials. Expired",
    }
    assert manager.post(path)["ok"]
    assert not receiver.posts


@pytest.mark.parametrize("path_template", ["sending/", "destinations/{}/"])
def test_pause_and_resume(publishing, editor, senior, receiver, path_template):
    path = path_template.format(publishing.site.pk)
    initial_state = editor.get(path)
    editor.post(f"{path}pause/", status=403)
    assert senior.post(f"{path}pause/", {"note": "Переезд"}) != initial_state
    publishing.create_sent_publication()
    assert not receiver.request_log
    assert senior.post(f"{path}resume/") == initial_state
    publishing.dispatch()
    assert len(receiver.posts) == 1


def test_settings_are_specific_to_kind(manager):
    channel = {"name": "Канал", "kind": "telegram", "chat": "@vestnik_news", "bot_token": "1:key"}
    error = manager.post("destinations/", channel | {"token": TOKEN}, 400)
    assert list(error["errors"]) == ["token"]
    created = manager.post("destinations/", channel, 201)
    assert created["chat"] == "@vestnik_news"
    assert not created.keys() & {"url", "lookup_url", "bot_token"}


def test_name_is_unique(publishing, manager, webhook_values):
    created = manager.post("destinations/", webhook_values, 201)
    errors = [
        manager.post("destinations/", webhook_values | {"name": " сАЙТ "}, 400),
        manager.post("destinations/", webhook_values, 400, idempotency_key="a"),
        manager.patch(f"destinations/{publishing.site.pk}/", {"name": "сайт"}, 400),
    ]
    assert [list(error["errors"]) for error in errors] == [["name"]] * 3
    assert manager.patch(f"destinations/{created['id']}/", {"name": "САЙТ"})["name"] == "САЙТ"


@pytest.mark.parametrize(("key", "error_count"), [("", 3), ("a", 0)])
def test_concurrent_creates_make_one_row(publishing, webhook_values, key, error_count):
    create = partial(actions.save_destination, publishing.manager, webhook_values, key=key)
    results = run_concurrently(*[create] * 4)
    assert results.count(Destination.objects.get(name="Сайт")) == 4 - error_count
    assert sum(isinstance(result, ValidationError) for result in results) == error_count
