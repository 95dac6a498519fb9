"""The state machine of a notification: pure functions that return the next state of a row."""

from collections.abc import Container
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid5

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from notifications.kinds.registry import KINDS
from notifications.models import Channel, SkipReason, Status, Urgency
from notifications.preferences.recipients import Recipient
from notifications.preferences.resolver import get_delivery_time, get_skip_reason
from outbound.backoff import Backoff
from outbound.outcome import Fault, Outcome, Result

EXPIRED = define_reason("delivery.expired", _("The event is too old to send."))
NO_ADDRESS = define_reason("delivery.no_address", _("There is no address yet."))
EXPIRED_WITHOUT_ADDRESS = define_reason(
    "delivery.expired_without_address", _("No address arrived before it expired.")
)
ADDRESS_SUPPRESSED = define_reason(
    "delivery.address_suppressed", _("The address is gone for good, and has not changed since.")
)
QUIET_HOURS = define_reason("delivery.quiet_hours", _("It waits until quiet hours end."))
LEASE_EXPIRED = define_reason(
    "delivery.lease_expired", _("The dispatcher went silent in the middle of the send.")
)
MESSAGE_CANCELLED = define_reason(
    "delivery.message_cancelled", _("The announcement was cancelled.")
)
SKIP_REASONS = {reason: define_reason(f"skipped.{reason}", reason.label) for reason in SkipReason}

# The source topic of a template test, which ignores the operator's preferences and quiet hours.
TEST_TOPIC = "vestnik.template-test"

PROVIDER_FAULTS = frozenset({Fault.UNREACHABLE, Fault.CREDENTIALS})
MAX_FAILURES = 15
RETRY_BACKOFF = Backoff(initial_delay=10, max_delay=3600)
# Longer than the provider's PROBE_BACKOFF, so that the next probe uses a different message.
OUTAGE_BACKOFF = Backoff(initial_delay=4, max_delay=600)
MIN_ADDRESS_POLL_DELAY = timedelta(seconds=2)
MAX_ADDRESS_POLL_DELAY = timedelta(hours=1)


class QueuedNotification(NamedTuple):
    """The columns of a notification that the queue needs, which exclude its text.

    `save_rows` writes `tenant_id` and every field after it.
    """

    id: int
    source_message_id: UUID
    source_topic: str
    correlation_id: str
    recipient_id: UUID
    kind: str
    channel: str
    urgency: str
    created_at: datetime
    expires_at: datetime
    tenant_id: UUID | None
    address: str
    status: str
    reason: str
    reply: str
    provider_id: str
    attempt: int
    failures: int
    doubted_attempt: int | None
    claim_token: UUID | None
    lease_until: datetime | None
    deliver_after: datetime
    finished_at: datetime | None
    position: int | None


def get_message_key(source_message_id: UUID, recipient_id: UUID, channel: str, kind: str) -> UUID:
    """Return a notification's idempotency key.

    It is derived from the unique key and not from the row id, so a database restore preserves it.
    """
    return uuid5(source_message_id, f"{recipient_id}:{channel}:{kind}")


def check_preconditions(
    row: QueuedNotification,
    recipient: Recipient,
    cancelled_message_ids: Container[UUID],
    now: datetime,
) -> QueuedNotification | None:
    """Return None if `row` can be sent now, and otherwise its cancelled, failed or deferred state.

    `recipient` is freshly loaded, since preferences and addresses can change while a row waits.
    """
    if row.source_message_id in cancelled_message_ids:
        return mark_message_cancelled(row, now)
    kind, channel = KINDS[row.kind], row.channel
    is_test = row.source_topic == TEST_TOPIC
    if not is_test and (skip_reason := get_skip_reason(kind, recipient.preferences, channel)):
        return mark_undelivered(row, Status.CANCELLED, SKIP_REASONS[skip_reason], now)
    if channel == Channel.IN_APP:
        return None
    if row.expires_at <= now:
        return mark_expired(row, now)
    if not recipient.get_address(channel):
        # A contact update makes the row due. Polling covers one that commits during this claim.
        delay = min(max(now - row.created_at, MIN_ADDRESS_POLL_DELAY), MAX_ADDRESS_POLL_DELAY)
        return mark_pending(row._replace(address=""), NO_ADDRESS, now + delay)
    if recipient.is_address_suppressed(channel):
        return mark_undelivered(row, Status.FAILED, ADDRESS_SUPPRESSED, now)
    if not is_test and (delivery_time := get_delivery_time(kind, recipient, channel, now)) > now:
        return mark_pending(row, QUIET_HOURS, delivery_time)
    return None


def mark_sending(
    row: QueuedNotification, recipient: Recipient, token: UUID, lease_until: datetime
) -> QueuedNotification:
    """Return `row` claimed with `token` for a new attempt, to the recipient's current address."""
    return row._replace(
        status=Status.SENDING,
        address=recipient.get_address(row.channel),
        tenant_id=row.tenant_id or recipient.tenant_id,
        attempt=row.attempt + 1,
        claim_token=token,
        lease_until=lease_until,
    )


def mark_delivered_in_app(
    row: QueuedNotification, recipient: Recipient, position: int, now: datetime
) -> QueuedNotification:
    """Return `row` as sent, at `position` in the recipient's inbox."""
    return row._replace(
        status=Status.SENT,
        tenant_id=row.tenant_id or recipient.tenant_id,
        attempt=row.attempt + 1,
        position=position,
        finished_at=now,
    )


def apply_send_result(
    row: QueuedNotification, token: UUID, outcome: Outcome, now: datetime
) -> QueuedNotification | None:
    """Return `row` after the `outcome` of the attempt `token`, or None if nothing changes.

    An acceptance is applied however late it is. Any other outcome is applied only if `token`
    is still the row's claim token.
    """
    if row.status == Status.SENT:
        return None
    if outcome.result is not Result.ACCEPTED and row.claim_token != token:
        return None
    # The reply may quote the address, so it is not stored once the contact has been erased.
    reply = (outcome.reply or outcome.message) if row.address else ""
    row = row._replace(reply=reply, claim_token=None, lease_until=None)
    if outcome.result is Result.ACCEPTED:
        return row._replace(
            status=Status.SENT, reason="", provider_id=outcome.remote_id, finished_at=now
        )
    if outcome.result is Result.UNKNOWN:
        return mark_unknown(row, outcome.reason, now) if row.status == Status.SENDING else row

    # This attempt definitely did not deliver the message, even if its lease had expired.
    if row.doubted_attempt == row.attempt:
        row = row._replace(doubted_attempt=None)
    if outcome.fault in PROVIDER_FAULTS:
        delay_seconds = OUTAGE_BACKOFF.get_delay(row.attempt, outcome.retry_after)
    elif outcome.result is Result.REFUSED or row.failures + 1 >= MAX_FAILURES:
        return mark_undelivered(row, Status.FAILED, outcome.reason, now)
    else:
        row = row._replace(failures=row.failures + 1)
        delay_seconds = RETRY_BACKOFF.get_delay(row.failures, outcome.retry_after)
    return mark_pending(row, outcome.reason, now + timedelta(seconds=delay_seconds))


def mark_unknown(row: QueuedNotification, reason: str, now: datetime) -> QueuedNotification:
    """Return `row` after an attempt that may have been delivered.

    A resend may be a duplicate, so only a critical notification is requeued, and only once.
    """
    if row.urgency == Urgency.CRITICAL and row.doubted_attempt is None:
        return mark_pending(row._replace(doubted_attempt=row.attempt), reason, now)
    return row._replace(status=Status.UNKNOWN, reason=reason, finished_at=now)


def mark_expired(row: QueuedNotification, now: datetime) -> QueuedNotification:
    """Return `row` as failed because its lifetime has ended."""
    reason = EXPIRED_WITHOUT_ADDRESS if row.reason == NO_ADDRESS else EXPIRED
    return mark_undelivered(row, Status.FAILED, reason, now)


def mark_message_cancelled(row: QueuedNotification, now: datetime) -> QueuedNotification:
    """Return `row` as cancelled because its source message was."""
    return mark_undelivered(row, Status.CANCELLED, MESSAGE_CANCELLED, now)


def mark_undelivered(
    row: QueuedNotification, status: Status, reason: str, now: datetime
) -> QueuedNotification:
    """Return `row` finished with `status`, or as unknown if an earlier attempt may have arrived."""
    final_status = status if row.doubted_attempt is None else Status.UNKNOWN
    return row._replace(status=final_status, reason=reason, finished_at=now)


def mark_pending(
    row: QueuedNotification, reason: str, deliver_after: datetime
) -> QueuedNotification:
    """Return `row` requeued, to be due at `deliver_after`."""
    return row._replace(
        status=Status.PENDING, reason=reason, deliver_after=deliver_after, finished_at=None
    )
