"""The explanation page's reports: the status of an event for each recipient and channel.

A report contains no address and no message text, so it needs no permission to see personal data.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import F, Window
from django.db.models.functions import DenseRank
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from config.common.admin import Severity
from config.common.db import get_database_time
from config.common.reasons import format_reason
from crm_ingest.models import DeadLetter, Receipt
from notifications.models import Channel, Notification, Provider, SkipReason, Status
from notifications.services import (
    KINDS,
    QUIET_HOURS,
    QUIET_HOURS_CHANNELS,
    Recipient,
    get_held_priorities,
    get_unconfigured_channels,
    load_recipients,
)
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat

MAX_LISTED_RECIPIENTS = 30


@dataclass
class MatchedEvent:
    """An event that a search found.

    An editorial event has only notifications, so both lists are empty. `message_id` is None for a
    dead letter without one.
    """

    message_id: UUID | None
    occurred_at: datetime
    receipts: list[Receipt] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)


@dataclass(frozen=True)
class DeliveryStatus:
    """The translated description of one notification's status, or of why none was created."""

    summary: str
    detail: str = ""
    severity: Severity = "neutral"


@dataclass(frozen=True)
class ChannelReport:
    """The status on one channel. `channel` is empty if `status` applies to every channel."""

    channel: str
    status: DeliveryStatus
    notification_id: int | None = None

    @property
    def channel_label(self) -> str:
        return str(Channel(self.channel).label) if self.channel else ""


@dataclass(frozen=True)
class RecipientReport:
    """The statuses of one notification kind for one recipient."""

    recipient: Recipient
    kind: str
    channel_reports: list[ChannelReport]

    @property
    def kind_label(self) -> str:
        return str(KINDS[self.kind].label) if self.kind in KINDS else self.kind


@dataclass(frozen=True)
class DeliveryReport:
    """The statuses of one event for up to MAX_LISTED_RECIPIENTS recipients."""

    event: MatchedEvent
    recipient_reports: list[RecipientReport]
    has_more_recipients: bool


@dataclass(frozen=True)
class DispatchState:
    """The installation-wide conditions at time `now` that can block a pending notification."""

    now: datetime
    is_dispatcher_alive: bool
    paused_channels: Collection[str]
    unconfigured_channels: Collection[str]
    held_priorities: Collection[int]


def build_reports(
    events: Sequence[MatchedEvent], recipient_id: UUID | None
) -> list[DeliveryReport]:
    """Return a report for each of `events`, restricted to `recipient_id` if that is given.

    The number of queries does not depend on the number of events.
    """
    notifications = load_notifications(events, recipient_id)
    recipient_ids_per_event = []
    for event in events:
        user_ids = {notification.recipient_id for notification in notifications[event.message_id]}
        user_ids.update(*(receipt.user_ids for receipt in event.receipts))
        if recipient_id:
            user_ids &= {recipient_id}
        recipient_ids_per_event.append(sorted(user_ids)[: MAX_LISTED_RECIPIENTS + 1])
    recipients = load_recipients({user_id for ids in recipient_ids_per_event for user_id in ids})
    paused_providers = Provider.objects.exclude(paused_at=None)
    state = DispatchState(
        now=get_database_time(),
        is_dispatcher_alive=heartbeat.is_alive(Heartbeat.Process.DISPATCHER),
        paused_channels=set(paused_providers.values_list("channel", flat=True)),
        unconfigured_channels=get_unconfigured_channels(),
        held_priorities=get_held_priorities(),
    )
    reports = []
    for event, recipient_ids in zip(events, recipient_ids_per_event, strict=True):
        listed = {user_id: recipients[user_id] for user_id in recipient_ids[:MAX_LISTED_RECIPIENTS]}
        reports.append(
            DeliveryReport(
                event,
                build_recipient_reports(event, notifications[event.message_id], listed, state),
                has_more_recipients=len(recipient_ids) > MAX_LISTED_RECIPIENTS,
            )
        )
    return reports


def load_notifications(
    events: Sequence[MatchedEvent], recipient_id: UUID | None
) -> defaultdict[UUID | None, list[Notification]]:
    """Return the notifications of `events` by message ID, restricted to `recipient_id` if given.

    Each event is limited to MAX_LISTED_RECIPIENTS + 1 recipients. The extra one reveals truncation.
    """
    message_ids = [event.message_id for event in events if event.message_id]
    matches = Notification.objects.filter(source_message_id__in=message_ids)
    if recipient_id:
        matches = matches.filter(recipient_id=recipient_id)
    rank = Window(DenseRank(), partition_by=F("source_message_id"), order_by="recipient_id")
    ids = matches.annotate(rank=rank).filter(rank__lte=MAX_LISTED_RECIPIENTS + 1).values("pk")
    by_message_id: defaultdict[UUID | None, list[Notification]] = defaultdict(list)
    for notification in Notification.objects.filter(pk__in=ids).defer("title", "body", "payload"):
        by_message_id[notification.source_message_id].append(notification)
    return by_message_id


def build_recipient_reports(
    event: MatchedEvent,
    notifications: list[Notification],
    recipients: dict[UUID, Recipient],
    state: DispatchState,
) -> list[RecipientReport]:
    """Group `notifications` and the skipped deliveries of `event` by recipient and kind.

    Users who are not in `recipients` are omitted.
    """
    groups: defaultdict[tuple[UUID, str], list[ChannelReport]] = defaultdict(list)
    for notification in notifications:
        if recipient := recipients.get(notification.recipient_id):
            status = describe_notification(notification, recipient, state)
            groups[notification.recipient_id, notification.kind].append(
                ChannelReport(notification.channel, status, notification.pk)
            )
    for receipt in event.receipts:
        for user_id, kind, channel, skip_reason in receipt.get_skipped_deliveries():
            if user_id in recipients:
                status = DeliveryStatus(_("Left out"), str(skip_reason.label))
                groups[user_id, kind].append(ChannelReport(channel, status))
    channel_order = ["", *Channel.values]
    for channel_reports in groups.values():
        channel_reports.sort(key=lambda report: channel_order.index(report.channel))
    return [
        RecipientReport(recipients[user_id], kind, channel_reports)
        for (user_id, kind), channel_reports in sorted(groups.items())
    ]


def describe_notification(
    notification: Notification, recipient: Recipient, state: DispatchState
) -> DeliveryStatus:
    """Return the status of `notification`, without any I/O."""
    reason = format_reason(notification.reason)
    match notification.status:
        case Status.PENDING:
            return describe_pending_notification(notification, recipient, state)
        case Status.SENDING:
            return DeliveryStatus(_("Being sent now"), severity="info")
        case Status.SENT:
            if notification.channel != Channel.IN_APP:
                detail = _("The provider accepted it.")
            elif notification.read_at:
                read_at = _format_time(notification.read_at, state.now)
                detail = _("Read at %(time)s.") % {"time": read_at}
            else:
                detail = _("Not read yet.")
            sent_at = _format_time(notification.finished_at or notification.created_at, state.now)
            return DeliveryStatus(_("Sent at %(time)s") % {"time": sent_at}, detail, "success")
        case Status.FAILED:
            return DeliveryStatus(_("Not delivered"), reason, "danger")
        case Status.UNKNOWN:
            return DeliveryStatus(_("It may have arrived"), reason, "warning")
    return DeliveryStatus(_("Cancelled while it waited"), reason)


def describe_pending_notification(
    notification: Notification, recipient: Recipient, state: DispatchState
) -> DeliveryStatus:
    """Return the first condition that delays `notification`, or that it is queued."""
    channel = notification.channel
    due_at = _format_time(notification.deliver_after, state.now)
    is_deferred = notification.deliver_after > state.now

    if notification.priority in state.held_priorities:
        return DeliveryStatus(_("Held up"), _("All publishing is paused."), "warning")
    if channel != Channel.IN_APP and not recipient.get_address(channel):
        expires_at = _format_time(notification.expires_at, state.now)
        detail = _("It waits for one until %(time)s.") % {"time": expires_at}
        return DeliveryStatus(_("No address yet"), detail, "warning")
    if is_deferred and channel in QUIET_HOURS_CHANNELS and notification.reason in ("", QUIET_HOURS):
        local_due_at = notification.deliver_after.astimezone(recipient.zone)
        local_time = f"{local_due_at:%H:%M} ({recipient.zone})"
        detail = _("That is %(time)s for them.") % {"time": local_time}
        return DeliveryStatus(_("Quiet until %(time)s") % {"time": due_at}, detail, "info")
    if channel in state.unconfigured_channels:
        return DeliveryStatus(_("Held up"), str(SkipReason.NO_PROVIDER.label), "warning")
    if not state.is_dispatcher_alive:
        return DeliveryStatus(_("Held up"), _("No dispatcher is running."), "warning")
    if channel in state.paused_channels:
        detail = _("The channel is paused until its provider answers.")
        return DeliveryStatus(_("Held up"), detail, "warning")
    if is_deferred:
        detail = format_reason(notification.reason)
        return DeliveryStatus(_("Next try at %(time)s") % {"time": due_at}, detail, "info")
    return DeliveryStatus(_("In the queue"), severity="info")


def _format_time(timestamp: datetime, now: datetime) -> str:
    """Format `timestamp` in the active time zone, omitting the date if it is that of `now`."""
    local_timestamp = timezone.localtime(timestamp)
    is_today = local_timestamp.date() == timezone.localdate(now)
    return formats.date_format(local_timestamp, "H:i" if is_today else "H:i, j E Y")
