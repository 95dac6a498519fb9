"""Inserts new notifications with COPY in the caller's transaction, skipping existing ones."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from uuid import UUID

from config.common.db import execute_prepared, format_uuid_array, open_copy_writer
from notifications.fanout.builder import NewNotification
from notifications.metrics import ENQUEUED
from notifications.models import Notification
from outbound.worker.pubsub import notify_workers

UNIQUE_KEY_FIELDS = ("source_message_id", "recipient_id", "channel", "kind")
_get_unique_key = attrgetter(*UNIQUE_KEY_FIELDS)
_get_metric_labels = attrgetter("kind", "channel")

# LATERAL with LIMIT forces one index lookup per id, whatever the planner's statistics say.
_SELECT_EXISTING_MESSAGE_IDS = """
SELECT requested.id FROM unnest(%s::uuid[]) AS requested (id),
LATERAL (
    SELECT FROM notifications_notification WHERE source_message_id = requested.id
    ORDER BY recipient_id LIMIT 1
) AS first_row
"""


def insert_notifications(rows: Collection[NewNotification]) -> None:
    """Insert those of `rows` that do not exist yet."""
    message_ids = {row.source_message_id for row in rows}
    with open_notification_writer(message_ids, {row.recipient_id for row in rows}) as write_rows:
        write_rows(rows)


@contextmanager
def open_notification_writer(
    message_ids: Collection[UUID], recipient_ids: Collection[UUID]
) -> Iterator[Callable[[Iterable[NewNotification]], None]]:
    """Yield a function that inserts rows for `message_ids` and `recipient_ids`, unless they exist.

    Rows are streamed, so PostgreSQL indexes the first while the caller builds the next. No other
    query may run inside the block. On exit, it wakes the dispatchers and counts the new rows.
    """
    # Only the messages that already have rows need a lookup of the full key.
    existing_keys = set()
    if matches := execute_prepared(_SELECT_EXISTING_MESSAGE_IDS, format_uuid_array(message_ids)):
        existing_rows = Notification.objects.filter(
            source_message_id__in=[message_id for (message_id,) in matches],
            recipient_id__in=recipient_ids,
        )
        existing_keys = set(existing_rows.values_list(*UNIQUE_KEY_FIELDS))

    inserted_rows: list[NewNotification] = []
    with open_copy_writer(Notification, NewNotification._fields) as write_row:

        def write_rows(rows: Iterable[NewNotification]) -> None:
            for row in rows:
                if not existing_keys or _get_unique_key(row) not in existing_keys:
                    write_row(row)
                    inserted_rows.append(row)

        yield write_rows
    notify_workers(*{row.channel for row in inserted_rows})
    ENQUEUED.increment_on_commit(map(_get_metric_labels, inserted_rows))
