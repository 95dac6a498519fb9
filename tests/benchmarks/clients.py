"""HTTP clients of a running installation: an editor's API calls and recipients' event streams."""

import asyncio
import json
import re
import secrets
import time
from contextlib import asynccontextmanager
from http.client import HTTPConnection
from itertools import count
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import jwt

from ops.demo.servers.base import ThreadedServer
from tests.benchmarks.measurement import wait_until

ARTICLE_BODY = 5 * "<p>Продажи квартир в новом корпусе откроются весной. Sales open in spring.</p>"
EVENT_NUMBER_PATTERN = re.compile(rb"N\d{13}")

INSERT_EDITOR = """
WITH editor AS (
    INSERT INTO auth_user (username, password, first_name, last_name, email,
                           is_superuser, is_staff, is_active, date_joined)
    VALUES ('editor', '!', '', '', '', true, true, true, now()) RETURNING id
)
INSERT INTO authtoken_token (key, user_id, created) SELECT %s, id, now() FROM editor
"""
# The time at which PostgreSQL received this insert, which is before its transaction commits.
SELECT_APPROVAL_TIME = """
SELECT created_at FROM publishing_journalentry WHERE article_id = %s AND event = 'approved'
"""


class ApprovalLatency(NamedTuple):
    """Seconds until the receiver has an approved article, from two starting points."""

    since_request: float
    since_last_insert: float


class EditorClient:
    """Creates a superuser in `installation`, and publishes to `webhook_sink` through the API."""

    def __init__(self, installation, webhook_sink):
        self._installation = installation
        self._host = urlsplit(installation.url).netloc
        self._webhook_sink = webhook_sink
        self._token = secrets.token_hex(20)
        self._destination_numbers = count(1)
        installation.execute_sql(INSERT_EDITOR, self._token)

    def post_json(self, path, **body):
        """POST `body` to the API's `path` on a new connection, and return the JSON response."""
        headers = {"Authorization": f"Token {self._token}", "Content-Type": "application/json"}
        connection = HTTPConnection(self._host, timeout=60)
        connection.request("POST", f"/api/v1/{path}/", json.dumps(body), headers)
        with connection.getresponse() as response:
            text = response.read().decode()
        connection.close()
        assert response.status < 300, f"{path}: {response.status} {text}"
        return json.loads(text)

    def create_destination(self, sink_path, **fields):
        """Create a webhook destination for `sink_path` of the WebhookSink, and return its id."""
        name = f"{sink_path} {next(self._destination_numbers)}"
        url = f"{self._webhook_sink.url}/{sink_path}"
        return self.post_json("destinations", name=name, kind="webhook", url=url, **fields)["id"]

    def create_article(self, destination_id, title="Spring sales"):
        """Create a draft for `destination_id`, and return its id."""
        fields = {"title": title, "body": ARTICLE_BODY, "tags": ["sales"]}
        return self.post_json("articles", destinations=[destination_id], **fields)["id"]

    def approve_article(self, article_id):
        self.post_json(f"articles/{article_id}/approve", revision=1)

    def measure_approval(self, destination_id):
        """Create and approve an article for `destination_id`, and return the ApprovalLatency."""
        arrivals = self._webhook_sink.arrivals
        title, initial_count = secrets.token_hex(8), len(arrivals)
        article_id = self.create_article(destination_id, title)
        started_at, started_at_unix = time.monotonic(), time.time()
        self.approve_article(article_id)
        [(arrived_at, body)] = wait_until(lambda: arrivals[initial_count:])
        assert title in body, "The receiver got a different article"
        inserted_at = self._installation.fetch_value(SELECT_APPROVAL_TIME, article_id)
        seconds = arrived_at - started_at
        return ApprovalLatency(seconds, seconds - (inserted_at.timestamp() - started_at_unix))


class StreamClients(ThreadedServer):
    """Keeps an inbox event stream open for each of `contacts`, as their browsers would."""

    def __init__(self, installation, contacts):
        self.arrivals = []  # (monotonic time, contact, event number) of each notification.
        self._url = f"{installation.url}/api/v1/inbox/stream/"
        secret = installation.settings["JWT_SECRET"]
        self._tokens = {contact: sign_jwt(contact.user_id, secret) for contact in contacts}

    @asynccontextmanager
    async def listen(self):
        no_limits = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout()}
        async with aiohttp.ClientSession(raise_for_status=True, **no_limits) as session:
            responses = await asyncio.gather(
                *(self.open_stream(session, token) for token in self._tokens.values())
            )
            readers = [
                asyncio.create_task(self.read_stream(contact, response))
                for contact, response in zip(self._tokens, responses, strict=True)
            ]
            yield
            for reader in readers:
                reader.cancel()

    async def open_stream(self, session, token):
        """Return the streaming response, after its first line has arrived."""
        response = await session.get(self._url, headers={"Authorization": f"Bearer {token}"})
        await response.content.readline()
        return response

    async def read_stream(self, contact, response):
        async for line in response.content:
            if match := EVENT_NUMBER_PATTERN.search(line):
                self.arrivals.append((time.monotonic(), contact, match[0].decode()))


def sign_jwt(user_id, secret):
    """Return an inbox token for `user_id` that is valid for one hour."""
    claims = {"sub": user_id, "exp": time.time() + 3600}
    return jwt.encode(claims, jwt.Key.load(secret, "HS256"), "HS256")
