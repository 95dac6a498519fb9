"""Listing an inbox and marking its items as read."""

import pytest

from notifications.inbox.queries import MAX_UNREAD_COUNT, MAX_UNREAD_POSITIONS
from tests.support.factories import create_notifications
from tests.support.recipients import API, create_recipient_client, deliver_to_inbox


def get_positions(response):
    return [item["position"] for item in response.json()["results"]]


def test_list_only_own_delivered_items(anna, boris, mailbox):
    deliver_to_inbox(anna, deep_link="https://crm.example.com/deals/1")
    deliver_to_inbox(boris, times=2)
    create_notifications(anna)

    [item] = create_recipient_client(anna).get(API, {"recipient_id": boris.pk}).json()["results"]

    assert (item["kind"], item["read_at"]) == ("DealCreated", None)
    assert item["deep_link"] == "https://crm.example.com/deals/1"
    assert item["title"]
    assert item["body"]


def test_pagination_is_stable(anna, django_assert_num_queries):
    deliver_to_inbox(anna, times=5)
    client, positions, url = create_recipient_client(anna), [], f"{API}?limit=2"

    while url:
        with django_assert_num_queries(1):
            response = client.get(url)
        positions += get_positions(response)
        url = response.json()["next"]
        deliver_to_inbox(anna)

    assert positions == [5, 4, 3, 2, 1]


def test_mark_read_is_idempotent(anna):
    deliver_to_inbox(anna, times=2)
    client = create_recipient_client(anna)
    read_url = f"{API}{client.get(API).json()['results'][0]['id']}/read/"

    assert client.post(read_url).json() == {"count": 1, "position": 2, "positions": [1]}
    first = client.get(API).json()
    assert client.post(read_url).json()["count"] == 1
    assert client.get(API).json() == first
    assert get_positions(client.get(API, {"unread": "true"})) == [1]


def test_read_all_stops_at_position(anna):
    deliver_to_inbox(anna, times=3)

    response = create_recipient_client(anna).post(f"{API}read_all/", {"up_to": 2})

    assert response.json()["positions"] == [3]


def test_cannot_mark_others_items(anna, boris):
    deliver_to_inbox(anna)
    [item] = create_recipient_client(anna).get(API).json()["results"]
    other_client = create_recipient_client(boris)

    responses = [other_client.post(f"{API}{pk}/read/") for pk in (item["id"], 0, 10**30)]
    other_client.post(f"{API}read_all/", {"up_to": 100})

    assert {(each.status_code, each.json()["code"]) for each in responses} == {(404, "not_found")}
    assert create_recipient_client(anna).get(f"{API}unread/").json()["count"] == 1


def test_unread_count_is_capped(anna):
    deliver_to_inbox(anna, times=MAX_UNREAD_COUNT + 1)

    unread = create_recipient_client(anna).get(f"{API}unread/").json()

    assert (unread["count"], len(unread["positions"])) == (MAX_UNREAD_COUNT, MAX_UNREAD_POSITIONS)


def test_unsafe_deep_link_is_omitted(anna):
    deliver_to_inbox(anna, deep_link="javascript:alert(1)")

    assert create_recipient_client(anna).get(API).json()["results"][0]["deep_link"] == ""


@pytest.mark.parametrize("query", [{"cursor": "x"}, {"cursor": 2**63}, {"limit": 201}])
def test_invalid_query_names_field(anna, query):
    response = create_recipient_client(anna).get(API, query)

    assert (response.status_code, response.json()["errors"].keys()) == (400, query.keys())
