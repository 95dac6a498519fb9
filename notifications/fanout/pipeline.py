"""Turns requests into pending notifications: deduplicate, route, schedule, render and insert.

`routing` selects the template and the channels, `builder` renders and schedules the rows, and
`queries` inserts them. `notifications.delivery.queue` then sends them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction

from config.common.db import get_database_time
from notifications.fanout.builder import NewNotification, NotificationBuilder, NotificationRequest
from notifications.fanout.queries import open_notification_writer
from notifications.fanout.routing import Router
from notifications.models import SkippedDelivery
from notifications.preferences.recipients import load_recipients
from outbound.telemetry.tracing import start_child_spans


@dataclass(slots=True)
class EnqueueResult:
    """What one request produced."""

    notifications: list[NewNotification] = field(default_factory=list)
    """The rows that the request calls for, including any that an earlier call inserted."""
    skipped: list[SkippedDelivery] = field(default_factory=list)
    is_duplicate: bool = False
    """Whether an earlier request of the same call enqueued this message."""
    error: Exception | None = None
    """Why nothing was inserted for the request: usually `TemplateNotResolved`."""

    def raise_for_error(self) -> None:
        """Raise `error`, if the request failed."""
        if self.error:
            raise self.error


@transaction.atomic(savepoint=False)
def enqueue_notifications(requests: Sequence[NotificationRequest]) -> list[EnqueueResult]:
    """Insert the pending notifications that `requests` call for, and return a result for each.

    A request is enqueued whole or not at all, and its failure does not affect the others.
    A notification that already exists is not inserted again. The number of queries does not
    depend on the number of requests or recipients.
    """
    with start_child_spans("load contacts"):
        now = get_database_time()
        contact_ids: set[UUID] = set()
        for request in requests:
            for target in request.targets:
                contact_ids.update(target.recipient_ids, target.contact_names.values())
        recipients = load_recipients(contact_ids)
        router = Router()

    results = []
    enqueued_keys: set[tuple[UUID, str]] = set()
    message_ids = {request.message_id for request in requests}
    with (
        start_child_spans("store notifications"),
        open_notification_writer(message_ids, recipients) as write_notifications,
    ):
        for request in requests:
            if (request.message_id, request.topic) in enqueued_keys:
                results.append(EnqueueResult(is_duplicate=True))
                continue
            result = EnqueueResult()
            try:
                for target in request.targets:
                    builder = NotificationBuilder(request, target, recipients, now)
                    for recipient_id in target.recipient_ids:
                        recipient = recipients[recipient_id]
                        route = router.get_route(
                            builder.kind, recipient.locale, recipient.preferences
                        )
                        result.notifications += builder.build_notifications(
                            recipient, route.channels, route.locale, route.renderer
                        )
                        for channel, reason in route.skipped_channels:
                            result.skipped.append(
                                SkippedDelivery(recipient_id, target.kind, channel, reason)
                            )
            except Exception as error:
                result = EnqueueResult(error=error)
            else:
                write_notifications(result.notifications)
                enqueued_keys.add((request.message_id, request.topic))
            results.append(result)
    return results
