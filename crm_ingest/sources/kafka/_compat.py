"""Every use of kafka-python's private classes, attributes and loggers.

Review this module when upgrading kafka-python. Its tests run against a real broker.
"""

import logging
from collections import deque
from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.errors import UnsupportedCodecError
from kafka.record.default_records import DefaultRecordBatch

from crm_ingest.sources.record import CORRUPT_BATCH_HEADER


class ConnectionErrorCollector(logging.Filter):
    """Collects the client's latest connection errors from its log, and suppresses those lines.

    For a wrong password or certificate, the client raises a plain timeout and only logs the cause.
    """

    def __init__(self) -> None:
        super().__init__()
        self._messages: deque[str] = deque(maxlen=3)
        logger = logging.getLogger("kafka.net.manager")
        logger.setLevel(logging.WARNING)
        logger.filters = [self]

    def filter(self, record: logging.LogRecord) -> bool:
        for argument in record.args or ():
            if isinstance(argument, Exception) and str(argument) not in self._messages:
                self._messages.append(str(argument))
        return False

    def pop_messages(self) -> list[str]:
        """Return the collected error messages, and clear them."""
        messages = list(self._messages)
        self._messages.clear()
        return messages


def enable_corrupt_batch_recovery(client: KafkaConsumer) -> None:
    """Make `client` return a placeholder record for a batch that it cannot unpack, and continue.

    By default it fetches that batch forever, and it has no public hook to change that.
    """
    client._fetcher.PartitionRecords = _RecoveringPartitionRecords


class _RecoveringPartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The records of one partition in a fetch response."""

    next_fetch_offset: int

    def _unpack_records(
        self, tp: TopicPartition, records: Any, *deserializers: Any
    ) -> Iterator[Any]:
        reader = _BatchReader(records)
        try:
            yield from super()._unpack_records(tp, reader, *deserializers)
        except UnsupportedCodecError:
            raise  # A compression library is missing. The batch is not corrupt.
        except Exception:
            # The record count of a corrupt batch is unreliable, so skip one offset and refetch.
            offset = max(self.fetch_offset, self.next_fetch_offset, reader.base_offset)
            self.next_fetch_offset = offset + 1
            yield ConsumerRecord._make([None] * len(ConsumerRecord._fields))._replace(
                **tp._asdict(),
                offset=offset,
                value=bytes(reader.current_batch),
                headers=[CORRUPT_BATCH_HEADER],
            )
            self.drain()


class _BatchReader:
    """Wraps kafka-python's `MemoryRecords`, and keeps the bytes of the batch being read."""

    def __init__(self, records: Any) -> None:
        self._records = records
        self.current_batch = b""

    @property
    def base_offset(self) -> int:
        return int.from_bytes(self.current_batch[:8], signed=True)

    def next_batch(self) -> Any:
        self.current_batch = self._records._next_slice or b""
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            return _LenientRecordBatch(self.current_batch)
        return batch


class _LenientRecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Accepts a header name that is not UTF-8: brokers allow it, and the event may be valid."""

    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return super()._read_msg()


class _LenientBytes(bytearray):
    """A bytearray that, like its slices, decodes with `errors="replace"` by default."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
