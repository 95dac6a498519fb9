"""The record that every source produces, and batching."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

# Marks the placeholder for a Kafka batch that cannot be unpacked. Its value is the whole batch.
# Dead letters store this header, so its name must not change.
CORRUPT_BATCH_HEADER = ("vestnik-damaged-batch", None)
# The start of the year 3000.
MAX_TIMESTAMP_MS = 32_503_680_000_000


class Record(NamedTuple):
    """An undecoded record from Kafka, a file or a dead letter."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    timestamp: datetime | None = None
    partition: int | None = None
    offset: int | None = None
    line: int | None = None
    """The line number, if the record is from a file."""

    @property
    def location(self) -> str:
        """The line number or the Kafka offset, for logs and command output."""
        return f"line {self.line}" if self.line else f"{self.topic}[{self.partition}]@{self.offset}"


def parse_kafka_timestamp(milliseconds: int | None) -> datetime | None:
    """Return Unix time in `milliseconds` as a datetime, or None if it is out of range.

    A producer can set any number, and -1 means that there is no timestamp.
    """
    if milliseconds is None or not 0 < milliseconds < MAX_TIMESTAMP_MS:
        return None
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def split_into_batches[T](
    items: Iterable[T], get_size: Callable[[T], int], max_size: int
) -> Iterator[list[T]]:
    """Yield `items` in batches whose total size is at most `max_size`. A larger item is alone."""
    batch: list[T] = []
    batch_size = 0
    for item in items:
        item_size = get_size(item)
        if batch and batch_size + item_size > max_size:
            yield batch
            batch, batch_size = [], 0
        batch.append(item)
        batch_size += item_size
    if batch:
        yield batch
