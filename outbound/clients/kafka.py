"""Kafka connection options, and a producer that waits for acknowledgements."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

SEND_TIMEOUT_SECONDS = 10


class KafkaEvent(NamedTuple):
    topic: str
    key: str
    message_id: UUID
    value: str


def is_configured() -> bool:
    return bool(settings.KAFKA_BOOTSTRAP_SERVERS)


def get_client_options() -> dict[str, Any]:
    """Return the keyword arguments that every kafka-python client shares."""
    return {
        "bootstrap_servers": settings.KAFKA_BOOTSTRAP_SERVERS,
        "client_id": "vestnik",
        "reconnect_backoff_max_ms": 5000,
        **settings.KAFKA_SECURITY,
    }


class Producer:
    """Connects on first use, and again after an error. It blocks, so call it on a thread."""

    def __init__(self) -> None:
        self._client: Any = None

    def produce(self, events: Sequence[KafkaEvent]) -> None:
        """Send `events` and block until Kafka acknowledges all of them, or raise KafkaError."""
        try:
            client = self._get_client()
            futures = [
                client.send(
                    event.topic,
                    key=event.key.encode(),
                    value=event.value.encode(),
                    headers=[("MessageId", str(event.message_id).encode())],
                )
                for event in events
            ]
            client.flush(SEND_TIMEOUT_SECONDS)
            for future in futures:
                future.get(SEND_TIMEOUT_SECONDS)
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):
                client.close(timeout=1)

    def _get_client(self) -> Any:
        # Imported here, because it is slow to load and most commands never produce.
        from kafka import KafkaProducer

        if self._client is None:
            self._client = KafkaProducer(
                **get_client_options(),
                acks="all",
                linger_ms=20,
                batch_size=256 * 1024,
                max_block_ms=SEND_TIMEOUT_SECONDS * 500,
                bootstrap_timeout_ms=SEND_TIMEOUT_SECONDS * 500,
            )
        return self._client
