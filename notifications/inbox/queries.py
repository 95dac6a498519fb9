"""Reads inboxes and marks their items as read.

Items are ordered by position, because positions commit in order and ids do not.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from config.common.db import execute_prepared
from config.common.text import sanitize_web_link
from notifications.inbox.delivery import publish_inbox_change
from notifications.models import Inbox, Notification

MAX_UNREAD_COUNT = 1000
MAX_UNREAD_POSITIONS = 100
MAX_ITEMS_PER_UPDATE = 50


class InboxItem(NamedTuple):
    """A delivered in-app notification. The field names are column names."""

    id: int
    position: int
    kind: str
    urgency: str
    title: str
    body: str
    deep_link: str
    occurred_at: datetime
    read_at: datetime | None

    @property
    def web_link(self) -> str:
        return sanitize_web_link(self.deep_link)


class UnreadSummary(NamedTuple):
    """The unread items at the time when the inbox's last position was `position`.

    `total` is capped at MAX_UNREAD_COUNT, and `positions` at the newest MAX_UNREAD_POSITIONS.
    """

    position: int
    total: int
    positions: list[int]


class InboxCursor(NamedTuple):
    """The last position that a client has received from the inbox of `user_id`."""

    user_id: UUID
    position: int


@dataclass(frozen=True)
class InboxUpdate:
    """The items after a cursor, oldest first, and the current unread summary."""

    items: Sequence[InboxItem]
    unread: UnreadSummary


_SELECT_UNREAD_SUMMARIES = f"""
SELECT coalesce(inbox.last_position, 0), unread.total, coalesce(unread.positions, '{{}}')
FROM unnest(%s::uuid[]) WITH ORDINALITY AS requested (recipient_id, ordinal)
LEFT JOIN notifications_inbox AS inbox USING (recipient_id),
LATERAL (
    SELECT count(*) AS total,
           (array_agg(position ORDER BY position DESC))[:{MAX_UNREAD_POSITIONS}] AS positions
    FROM (
        SELECT position FROM notifications_notification
        WHERE recipient_id = requested.recipient_id AND position IS NOT NULL AND read_at IS NULL
        ORDER BY position DESC LIMIT {MAX_UNREAD_COUNT}
    ) AS newest
) AS unread
ORDER BY requested.ordinal
"""

_SELECT_ITEMS_AFTER = f"""
SELECT requested.ordinal, item.*
FROM unnest(%s::uuid[], %s::bigint[])
    WITH ORDINALITY AS requested (recipient_id, after_position, ordinal),
LATERAL (
    SELECT {", ".join(InboxItem._fields)} FROM notifications_notification
    WHERE recipient_id = requested.recipient_id AND position > requested.after_position
    ORDER BY position LIMIT {MAX_ITEMS_PER_UPDATE}
) AS item
ORDER BY requested.ordinal, item.position
"""


def get_newest_items(
    user_id: UUID, *, limit: int, before: int | None = None, only_unread: bool = False
) -> list[InboxItem]:
    """Return up to `limit` items of `user_id` below the position `before`, newest first."""
    rows = get_delivered_notifications(user_id)
    if only_unread:
        rows = rows.filter(read_at=None)
    if before is not None:
        rows = rows.filter(position__lt=before)
    return [
        InboxItem(*row)
        for row in rows.order_by("-position").values_list(*InboxItem._fields)[:limit]
    ]


def get_last_position(user_id: UUID) -> int:
    """Return the highest position assigned in the inbox of `user_id`, or 0."""
    return Inbox.objects.filter(pk=user_id).values_list("last_position", flat=True).first() or 0


def get_unread_summaries(*user_ids: UUID) -> list[UnreadSummary]:
    """Return a summary for each of `user_ids`, in the same order."""
    rows = execute_prepared(_SELECT_UNREAD_SUMMARIES, list(user_ids))
    return [UnreadSummary(*row) for row in rows]


def get_inbox_updates(cursors: Sequence[InboxCursor]) -> list[InboxUpdate]:
    """Return an update for each of `cursors`, in the same order, with two queries in total."""
    user_ids, positions = map(list, zip(*cursors, strict=True))
    items = defaultdict(list)
    for ordinal, *row in execute_prepared(_SELECT_ITEMS_AFTER, user_ids, positions):
        items[ordinal].append(InboxItem(*row))
    return [
        InboxUpdate(items[ordinal], unread)
        for ordinal, unread in enumerate(get_unread_summaries(*user_ids), start=1)
    ]


def get_delivered_notifications(user_id: UUID) -> QuerySet[Notification]:
    """Return the notifications in the inbox of `user_id`."""
    return Notification.objects.filter(recipient_id=user_id, position__isnull=False)


def mark_read(user_id: UUID, notification_id: int) -> None:
    """Mark `notification_id` as read.

    Raises Notification.DoesNotExist if it is missing or belongs to a user other than `user_id`.
    """
    rows = get_delivered_notifications(user_id).filter(pk=notification_id)
    if not rows.exists():
        raise Notification.DoesNotExist
    _mark_rows_read(user_id, rows)


def mark_all_read(user_id: UUID, *, up_to: int) -> None:
    """Mark the items of `user_id` as read, up to and including the position `up_to`.

    Items that arrived after the client rendered `up_to` stay unread.
    """
    _mark_rows_read(user_id, get_delivered_notifications(user_id).filter(position__lte=up_to))


@transaction.atomic
def _mark_rows_read(user_id: UUID, rows: QuerySet[Notification]) -> None:
    # Every transaction locks notifications in id order, to avoid deadlocks.
    locked_ids = rows.filter(read_at=None).order_by("pk").select_for_update().values("pk")
    if Notification.objects.filter(pk__in=locked_ids).update(read_at=Now()):
        publish_inbox_change([user_id])
