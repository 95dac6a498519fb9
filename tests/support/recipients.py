"""Tokens, API clients and an event stream client for recipients."""

import json
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import jwt
from rest_framework.test import APIClient

from notifications.fanout.pipeline import enqueue_notifications
from notifications.inbox.delivery import InboxDelivery
from tests.support.factories import build_request

SECRET = "the-secret-that-the-platform-signs-with-0123456789"
API = "/api/v1/inbox/"


def create_jwt(
    contact, *, lifetime_seconds=600, key=SECRET, algorithm="HS256", headers=None, **claims
):
    """Return the platform's JWT for `contact`. A claim whose value is None is omitted."""
    claims = {"sub": str(contact.pk), "exp": time.time() + lifetime_seconds} | claims
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm, headers)


def create_bearer_client(token):
    return APIClient(headers={"Authorization": f"Bearer {token}"})


def create_recipient_client(contact):
    return create_bearer_client(create_jwt(contact))


def deliver_to_inbox(*contacts, times=1, **fields):
    """Enqueue `times` notifications for each of `contacts`, and deliver the in-app ones."""
    enqueue_notifications([build_request(*contacts, **fields) for _ in range(times)])
    while InboxDelivery().process_batch():
        pass


class StreamClient:
    """Reads the inbox stream of `server`. Iterating yields the fields of each event."""

    def __init__(self, server, token, *, after=None, wait=True):
        headers = {"Authorization": f"Bearer {token}", "Accept": "text/event-stream"}
        if after is not None:
            headers["Last-Event-ID"] = after
        self._connection = HTTPConnection(urlsplit(server.url).netloc, timeout=30)
        self._connection.request("GET", f"{API}stream/", headers=headers)
        if wait:
            self.wait_for_response()

    def wait_for_response(self):
        self.response = self._connection.getresponse()

    def __iter__(self):
        fields = {}
        for line in self.response:
            if line.strip():
                name, _, value = line.decode().rstrip("\n").partition(": ")
                fields[name] = value
            else:
                yield fields
                fields = {}

    def read_event(self, name):
        """Skip to the next event called `name`, and return its data."""
        fields = next(fields for fields in self if fields.get("event") == name)
        return json.loads(fields["data"])

    def read_positions(self, count):
        return [self.read_event("notification")["position"] for _ in range(count)]

    def close(self):
        self._connection.close()
