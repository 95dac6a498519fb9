"""The dispatcher's queue for one external channel: claim, send and record."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

import structlog
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from config.common.db import execute_prepared, get_database_time
from config.common.reasons import format_reason_in_english
from notifications.channels.base import Adapter, Message, Suppression
from notifications.channels.registry import PROVIDERS, QUIET_HOURS_CHANNELS, build_adapter
from notifications.delivery.providers import acquire_send_quota, update_circuit_breaker
from notifications.delivery.queries import (
    get_cancelled_message_ids,
    lock_due_rows,
    lock_rows,
    save_rows,
)
from notifications.delivery.transitions import (
    QUIET_HOURS,
    QueuedNotification,
    apply_send_result,
    check_preconditions,
    get_message_key,
    mark_sending,
)
from notifications.models import Contact, Notification, Status
from notifications.preferences.recipients import load_recipients
from outbound.outcome import Fault, Outcome, Result
from outbound.worker.pubsub import notify_workers
from outbound.worker.queues import LEASE_MARGIN, START_TIMED_OUT, Claim, Queue

log = structlog.get_logger(__name__)

_SELECT_MESSAGES = """
SELECT n.id, n.traceparent, n.source_message_id, n.recipient_id, n.kind,
       n.locale, n.address, coalesce(c.full_name, ''), n.title, n.body, n.deep_link
FROM notifications_notification AS n
LEFT JOIN notifications_contact AS c ON c.user_id = n.recipient_id
WHERE n.id = ANY(%s)
ORDER BY n.priority, n.id
"""


@dataclass(frozen=True)
class DeliveryJob:
    """The message of the notification `id`, claimed with `token`."""

    id: int
    token: UUID
    message: Message
    traceparent: str = ""

    def is_health_signal(
        self, outcome: Outcome, row: QueuedNotification | None, now: datetime
    ) -> bool:
        """Return whether `outcome` counts toward the provider's circuit breaker.

        It does not if the send never started, or if it is UNKNOWN and this worker's lease on
        `row` has expired. In both cases the worker was late, not the provider.
        """
        if outcome.result is not Result.UNKNOWN:
            return outcome is not START_TIMED_OUT
        if row is None or row.claim_token != self.token:
            return False
        return row.lease_until is not None and row.lease_until > now


class ChannelQueue(Queue[DeliveryJob]):
    """Sends the pending notifications of `channel` through `adapter`."""

    def __init__(self, channel: str, adapter: Adapter) -> None:
        self.name = channel
        self.concurrency = adapter.concurrency
        self._adapter = adapter
        self._lease_duration = timedelta(seconds=adapter.timeout) + LEASE_MARGIN

    @transaction.atomic
    def claim(self, token: UUID, limit: int) -> Claim[DeliveryJob]:
        """Mark up to `limit` due rows as sending, within the provider's quota.

        A row that fails its preconditions is cancelled, failed or deferred instead.
        """
        now = get_database_time()
        due_rows = lock_due_rows(self.name, now, limit)
        if not due_rows:
            return Claim()

        recipients = load_recipients({row.recipient_id for row in due_rows})
        cancelled_ids = get_cancelled_message_ids(due_rows)
        ready_rows, blocked_rows = [], []
        for row in due_rows:
            recipient = recipients[row.recipient_id]
            if blocked_row := check_preconditions(row, recipient, cancelled_ids, now):
                blocked_rows.append(blocked_row)
            else:
                ready_rows.append(mark_sending(row, recipient, token, now + self._lease_duration))

        message_count, next_poll_seconds = 0, None
        if ready_rows:
            message_count, next_poll_seconds = acquire_send_quota(
                self.name, len(ready_rows), rate=self._adapter.rate, now=now
            )
        claimed_rows = ready_rows[:message_count]
        save_rows(blocked_rows + claimed_rows)
        jobs = self._load_jobs([row.id for row in claimed_rows], token)
        return Claim(jobs, 0 if blocked_rows else next_poll_seconds, throttled=True)

    def get_claimed_jobs(self, token: UUID) -> list[DeliveryJob]:
        claimed_rows = Notification.objects.filter(status=Status.SENDING, claim_token=token)
        return self._load_jobs(list(claimed_rows.values_list("pk", flat=True)), token)

    def get_traceparent(self, job: DeliveryJob) -> str:
        return job.traceparent

    async def send(self, job: DeliveryJob) -> Outcome:
        return await self._adapter.send(job.message)

    @transaction.atomic
    def record(self, results: Sequence[tuple[DeliveryJob, Outcome]]) -> None:
        """Save `results`, suppress invalid addresses and update the circuit breaker."""
        # Lock contacts before notifications, as a contact update does, to avoid a deadlock.
        for job, outcome in results:
            if outcome.fault is Fault.ADDRESS:
                suppress_address(job.message.recipient_id, self.name, job.message.address)
        now = get_database_time()
        rows = lock_rows([job.id for job, _ in results])
        health_outcomes = [
            outcome
            for job, outcome in results
            if job.is_health_signal(outcome, rows.get(job.id), now)
        ]
        changed_rows = {}
        for job, outcome in results:
            if job.id in rows and (row := apply_send_result(rows[job.id], job.token, outcome, now)):
                rows[job.id] = changed_rows[job.id] = row
            if outcome.result is not Result.ACCEPTED:
                log.warning(
                    "undelivered",
                    id=job.id,
                    result=outcome.result,
                    reason=format_reason_in_english(outcome.reason),
                )
        save_rows(list(changed_rows.values()))
        if health_outcomes:
            update_circuit_breaker(self.name, health_outcomes, now)

    async def close(self) -> None:
        await self._adapter.close()

    def _load_jobs(self, ids: list[int], token: UUID) -> list[DeliveryJob]:
        # Select by id: a search by `token` would scan the dead rows of every send since a vacuum.
        rows = execute_prepared(_SELECT_MESSAGES, ids) if ids else []
        jobs = []
        for row_id, traceparent, message_id, recipient_id, kind, *content in rows:
            locale, address, recipient_name, title, body, deep_link = content
            message = Message(
                key=get_message_key(message_id, recipient_id, self.name, kind),
                recipient_id=recipient_id,
                kind=kind,
                locale=locale,
                address=address,
                recipient_name=recipient_name,
                title=title,
                body=body,
                deep_link=deep_link,
            )
            jobs.append(DeliveryJob(row_id, token, message, traceparent))
        return jobs


def build_channel_queues() -> list[ChannelQueue]:
    """Return a queue for each external channel that has a provider."""
    return [
        ChannelQueue(channel, adapter)
        for channel in PROVIDERS
        if (adapter := build_adapter(channel))
    ]


def suppress_address(recipient_id: UUID, channel: str, address: str) -> None:
    """Stop sending to `address` for `recipient_id`, in the way that `channel` specifies."""
    spec = PROVIDERS[channel]
    contacts = Contact.objects.filter(pk=recipient_id, deleted=False)
    if spec.suppression is Suppression.UNLINK:
        contacts.filter(**{spec.address_field: address}).update(**{spec.address_field: ""})
    elif contact := contacts.select_for_update().first():
        contact.gone_addresses[channel] = address
        contact.save(update_fields=["gone_addresses"])


def reschedule_pending(recipient_id: UUID) -> None:
    """Make due the rows of `recipient_id` that quiet hours may have deferred.

    Call it after the quiet hours change. The next claim checks the rows against the new ones.
    """
    deferred_rows = Notification.objects.filter(
        recipient_id=recipient_id, status=Status.PENDING, channel__in=QUIET_HOURS_CHANNELS
    ).filter(Q(attempt=0) | Q(reason=QUIET_HOURS))
    if deferred_rows.update(deliver_after=Now()):
        notify_workers(*QUIET_HOURS_CHANNELS)
