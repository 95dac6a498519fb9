"""The event stream, on a real uvicorn process, because it requires an ASGI server."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from django.db import connection, transaction

from notifications.inbox.delivery import InboxDelivery
from notifications.inbox.queries import MAX_ITEMS_PER_UPDATE
from notifications.models import Contact, Notification
from tests.support.factories import create_notifications
from tests.support.recipients import (
    API,
    StreamClient,
    create_jwt,
    create_recipient_client,
    deliver_to_inbox,
)


def get_backend_pids(where="true"):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
            f"AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND {where}"
        )
        return [pid for (pid,) in cursor.fetchall()]


def get_listener_pids():
    return get_backend_pids("query ~ '^LISTEN'")


def test_events_reach_only_owner(processes, web, anna, boris):
    deliver_to_inbox(anna)
    streams = [StreamClient(server, create_jwt(anna)) for server in (web, processes.start_web())]
    other_stream = StreamClient(web, create_jwt(boris))

    deliver_to_inbox(anna)
    [newest, _] = create_recipient_client(anna).get(API).json()["results"]
    for stream in streams:
        assert stream.read_event("notification") == newest
        assert stream.read_event("unread")["count"] == 2
    create_recipient_client(anna).post(f"{API}{newest['id']}/read/")
    for stream in streams:
        assert any(stream.read_event("unread")["count"] == 1 for _ in range(3))

    deliver_to_inbox(boris, kind="LeadCreated")
    assert other_stream.read_event("notification")["kind"] == "LeadCreated"


def test_reconnect_during_delivery(web, anna):
    backlog_count, live_count = 2 * MAX_ITEMS_PER_UPDATE + 5, 20
    deliver_to_inbox(anna, times=backlog_count)

    def deliver_live_items():
        for _ in range(live_count // 2):
            deliver_to_inbox(anna)
        connection.close()

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(deliver_live_items) for _ in range(2)]
        positions = []
        for read_count in (backlog_count - 1, *[3] * 7):
            stream = StreamClient(web, create_jwt(anna), after=positions[-1] if positions else 0)
            positions += stream.read_positions(read_count)
            stream.close()

    assert [writer.result() for writer in writers] == [None, None]
    assert positions == list(range(1, backlog_count + live_count + 1))


def test_late_commit_is_not_lost(web, anna):
    def deliver_concurrently():
        deliver_to_inbox(anna)
        connection.close()

    with transaction.atomic(), ThreadPoolExecutor() as pool:
        create_notifications(anna)
        pool.submit(deliver_concurrently).result()
        first = StreamClient(web, create_jwt(anna), after=0).read_event("notification")
    InboxDelivery().process_batch()

    second = StreamClient(web, create_jwt(anna), after=first["position"]).read_event("notification")

    assert second["id"] < first["id"]


def test_listener_reconnect_loses_nothing(web, anna, wait_until):
    stream = StreamClient(web, create_jwt(anna))
    stream.read_event("unread")
    wait_until(get_listener_pids)

    with connection.cursor() as cursor:
        for pid in get_backend_pids():
            cursor.execute("SELECT pg_terminate_backend(%s)", [pid])
    deliver_to_inbox(anna, times=2)

    assert stream.read_positions(2) == [1, 2]


def test_idle_stream_only_sends_keepalives(processes, anna, wait_until):
    web = processes.start_web(STREAM_KEEP_ALIVE_SECONDS=1)
    deliver_to_inbox(anna)
    StreamClient(web, create_jwt(anna)).close()  # Warm up: the first request imports the URLconf.
    events = iter(StreamClient(web, create_jwt(anna, lifetime_seconds=5)))
    wait_until(get_listener_pids)
    assert {"": "keep-alive"} in events

    # This sends no NOTIFY, so only polling could detect it.
    Notification.objects.filter(position=1).update(position=2)

    assert {json.dumps(event) for event in events} == {'{"": "keep-alive"}'}
    wait_until(lambda: not get_listener_pids())


def test_streams_share_connections_and_threads(processes):
    web = processes.start_web(DATABASE_POOL_SIZE=2)
    contacts = [Contact() for _ in range(150)]
    streams = [StreamClient(web, create_jwt(contact), wait=False) for contact in contacts * 2]
    for aborted_stream in streams[len(contacts) :]:
        aborted_stream.close()
    del streams[len(contacts) :]
    for stream in streams:
        stream.wait_for_response()
        assert len(list(Path(f"/proc/{web.pid}/task").iterdir())) < 30

    deliver_to_inbox(*contacts)

    assert [stream.read_positions(1) for stream in streams] == [[1]] * len(contacts)
    assert len(get_listener_pids()) == 1
    assert len(get_backend_pids()) <= 3


def test_stream_errors_and_limit(processes, anna, wait_until):
    web = processes.start_web(STREAMS_PER_RECIPIENT=1)

    def read_error(stream):
        return stream.response.status, json.load(stream.response)["code"]

    expired_token = create_jwt(anna, lifetime_seconds=-1)
    assert read_error(StreamClient(web, expired_token)) == (401, "authentication_failed")
    assert read_error(StreamClient(web, create_jwt(anna), after="x")) == (400, "invalid")
    ahead_stream = StreamClient(web, create_jwt(anna), after=99)
    deliver_to_inbox(anna)
    assert ahead_stream.read_positions(1) == [1]
    assert read_error(StreamClient(web, create_jwt(anna))) == (429, "throttled")
    ahead_stream.close()
    wait_until(lambda: StreamClient(web, create_jwt(anna)).response.status == 200)
