"""The run's clients for Vestnik's API and for Kafka. Both retry through outages."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from urllib.parse import urlsplit
from uuid import UUID

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, NoError

from ops.demo.servers.ports import HOST
from tests.faults.contract import CONSUMER_GROUP, DISPATCHED_TOPIC, TOPICS
from tests.faults.waiting import wait_until

REQUEST_TIMEOUT = 30


class UnexpectedStatusError(Exception):
    """The API returned a 3xx or 4xx status that the caller did not allow."""


class ApiClient:
    """Sends requests to the web processes on `ports`, in round-robin order."""

    def __init__(self, ports):
        self._ports = cycle(ports)

    def send_request(
        self, authorization, method, path, body=None, *, idempotency_key=None, allowed_statuses=()
    ):
        """Return the JSON response for `path`, retrying after a transport error or a 5xx status."""
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        if idempotency_key:
            headers["Idempotency-Key"] = idempotency_key
        payload = None if body is None else json.dumps(body)

        def try_request():
            connection = HTTPConnection(HOST, next(self._ports), timeout=REQUEST_TIMEOUT)
            with closing(connection), suppress(OSError, HTTPException):
                connection.request(method, f"/api/v1/{path}", payload, headers)
                response = connection.getresponse()
                if response.status < 500:
                    return response.status, response.read()
            return None

        status, content = wait_until(try_request, f"{method} {path}")
        if status >= 300 and status not in allowed_statuses:
            raise UnexpectedStatusError(f"{method} {path} returned {status}: {content.decode()}")
        return json.loads(content)

    def fetch_inbox(self, recipient_id):
        """Return every item that `recipient_id` sees in their inbox. Requires `django.setup()`."""
        from notifications.inbox.authentication import create_link_identity, sign_link_token

        authorization = f"Bearer {sign_link_token(create_link_identity(UUID(recipient_id)))}"
        items, query = [], "limit=200"
        while query:
            page = self.send_request(authorization, "GET", f"inbox/?{query}")
            items += page["results"]
            query = urlsplit(page["next"] or "").query
        return items


class KafkaClient:
    """Produces CRM events, manages the consumer group's offsets and reads dispatched events."""

    def __init__(self, bootstrap_servers):
        self._bootstrap_servers = bootstrap_servers
        self._producer = None
        self._end_offsets = {}
        # Hold this while Kafka restarts, so that producing blocks as a CRM's outbox would.
        self.producer_lock = threading.Lock()

    def produce_records(self, records):
        """Produce `records`, resending all of them until Kafka acknowledges each one."""

        def try_produce():
            try:
                if not self._producer:
                    self._producer = KafkaProducer(bootstrap_servers=self._bootstrap_servers)
                futures = [
                    self._producer.send(record.topic, record.value, key=record.key)
                    for record in records
                ]
                for future in futures:
                    metadata = future.get(timeout=REQUEST_TIMEOUT)
                    self._end_offsets[TopicPartition(metadata.topic, 0)] = metadata.offset + 1
            except KafkaError:
                self.close_producer()
                return False
            return True

        with self.producer_lock:
            wait_until(try_produce, "Kafka to acknowledge the records")

    def close_producer(self):
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)

    def get_consumer_lag(self):
        """Return the number of produced records that the consumer group has not committed."""
        with self.open_admin_client() as admin:
            committed = admin.list_group_offsets(CONSUMER_GROUP)[CONSUMER_GROUP]
        return sum(
            end_offset - (committed[partition].offset if partition in committed else 0)
            for partition, end_offset in self._end_offsets.items()
        )

    def try_reset_offsets(self):
        """Set the group's offsets to zero. Return False if that fails, as it does with members."""
        offsets = {TopicPartition(topic, 0): OffsetAndMetadata(0, "", -1) for topic in TOPICS}
        with suppress(KafkaError), self.open_admin_client() as admin:
            return set(admin.alter_group_offsets(CONSUMER_GROUP, offsets).values()) == {NoError}
        return False

    def fetch_dispatched_events(self):
        """Return every event in DISPATCHED_TOPIC, including duplicates."""
        partition, events = TopicPartition(DISPATCHED_TOPIC, 0), []
        with closing(KafkaConsumer(bootstrap_servers=self._bootstrap_servers)) as consumer:
            consumer.assign([partition])
            consumer.seek_to_beginning()
            end_offset = consumer.end_offsets([partition])[partition]
            while consumer.position(partition) < end_offset:
                records = consumer.poll(1000, max_records=5000).get(partition, [])
                events += [json.loads(record.value) for record in records]
        return events

    def open_admin_client(self):
        return closing(KafkaAdminClient(bootstrap_servers=self._bootstrap_servers))
