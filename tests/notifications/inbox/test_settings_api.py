from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from notifications.kinds.registry import KINDS, Audience
from notifications.models import Contact
from tests.support.recipients import API, create_recipient_client, deliver_to_inbox

URL = f"{API}settings/"
CRITICAL_KIND = next(kind.name for kind in KINDS.values() if kind.critical)


def build_choice_body(kind="DealCreated", channel="in_app", enabled=False):
    return {"choices": [{"kind": kind, "channel": channel, "enabled": enabled}]}


def get_disabled_kinds(state):
    return {
        kind["name"]
        for kind in state["kinds"]
        for channel in kind["channels"]
        if not channel["enabled"]
    }


def test_unknown_recipient_gets_defaults(db, mailbox):
    state = create_recipient_client(Contact()).get(URL).json()

    assert (state["muted"], state["quiet_start"], state["effective_locale"]) == (False, None, "ru")
    assert {channel["name"]: channel["reachable"] for channel in state["channels"]} == {
        "in_app": True,
        "email": False,
    }
    assert Audience.STAFF not in {kind["audience"] for kind in state["kinds"]}
    assert get_disabled_kinds(state) == set()


def test_opt_out_is_per_recipient(anna, boris):
    create_recipient_client(anna).patch(URL, build_choice_body())
    deliver_to_inbox(anna, boris)
    create_recipient_client(anna).patch(URL, build_choice_body(enabled=None))
    deliver_to_inbox(anna, boris)

    assert [
        len(create_recipient_client(contact).get(API).json()["results"])
        for contact in (anna, boris)
    ] == [1, 2]


def test_concurrent_patches_are_merged(transactional_db, anna):
    kinds = [
        kind.name for kind in KINDS.values() if kind.audience is Audience.CRM and not kind.critical
    ][:4]
    general_changes = {"muted": True, "locale": "ru", "time_zone": "Asia/Omsk"}
    changes = [
        *map(build_choice_body, kinds),
        *({name: value} for name, value in general_changes.items()),
    ]
    barrier = Barrier(len(changes))

    def patch_settings(body):
        barrier.wait()
        status = create_recipient_client(anna).patch(URL, body).status_code
        connection.close()
        return status

    with ThreadPoolExecutor(len(changes)) as pool:
        assert set(pool.map(patch_settings, changes)) == {200}

    state = create_recipient_client(anna).get(URL).json()
    assert state.items() >= general_changes.items()
    assert get_disabled_kinds(state) == set(kinds)


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ({"mute": True}, "no such field"),
        ({"user_id": "another"}, "no such field"),
        ({"quiet_start": "22:00"}, "a different end"),
        ({"quiet_start": "22:00", "quiet_end": "22:00"}, "a different end"),
        ({"quiet_start": "25:00", "quiet_end": "08:00"}, "hh:mm"),
        ({"time_zone": "Mars/Olympus"}, "Europe/Moscow"),
        ({"locale": "de"}, "ru, en"),
        (build_choice_body(kind="Nothing"), "DealCreated"),
        (build_choice_body(channel="fax"), "in_app"),
        (build_choice_body(kind=CRITICAL_KIND), "cannot be turned off"),
    ],
)
def test_invalid_patch_changes_nothing(anna, body, expected_error):
    api_client = create_recipient_client(anna)
    previous_state = api_client.get(URL).json()

    response = api_client.patch(URL, {"muted": True} | body)

    assert (response.status_code, response.json()["code"]) == (400, "invalid")
    assert expected_error in str(response.json()["errors"])
    assert api_client.get(URL).json() == previous_state


def test_constraint_error_is_non_field(anna):
    response = create_recipient_client(anna).patch(
        f"{API}settings/", {"quiet_start": "22:00"}, format="json"
    )

    assert list(response.json()["errors"]) == ["non_field_errors"]
