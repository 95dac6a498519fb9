"""The state and progress of an announcement, for the card and the API. It reads no notification."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import TextChoices
from django.utils.translation import pgettext_lazy

from config.common.db import get_database_time
from notifications.models import Channel, Status
from publishing.models import Announcement, SendingPause
from publishing.notify.expansion import get_live_placements


class AnnouncementState(TextChoices):
    WAITING = "waiting", pgettext_lazy("announcement", "Waiting")
    SENDING = "sending", pgettext_lazy("announcement", "Sending")
    HELD = "held", pgettext_lazy("announcement", "Held")
    CANCELLED = "cancelled", pgettext_lazy("announcement", "Cancelled")
    DONE = "done", pgettext_lazy("announcement", "Finished")


@dataclass(frozen=True)
class ChannelProgress:
    """The number of messages on `channel`, in total and by status."""

    channel: Channel
    total: int
    sent: int
    failed: int
    unknown: int
    cancelled: int


@dataclass(frozen=True)
class AnnouncementStatus:
    """What is known about `announcement`, and which decisions its state allows."""

    announcement: Announcement
    state: AnnouncementState
    send_at: datetime | None
    """When the delay ends, if that is in the future."""
    channels: list[ChannelProgress]
    can_send: bool
    can_cancel: bool

    @property
    def has_failures(self) -> bool:
        return any(progress.failed or progress.unknown for progress in self.channels)


def build_announcement_status(announcement: Announcement) -> AnnouncementStatus:
    """Return the current status of `announcement`."""
    now = get_database_time()
    state = get_announcement_state(announcement)
    is_active = state not in (AnnouncementState.DONE, AnnouncementState.CANCELLED)
    is_delayed = is_active and announcement.due_at > now and not announcement.is_template_missing
    can_restart = state == AnnouncementState.CANCELLED and not announcement.is_past_retention(now)
    will_restart = can_restart and announcement.cancellation == Announcement.Cancellation.NOT_LIVE
    counts = announcement.message_counts
    return AnnouncementStatus(
        announcement,
        state,
        send_at=announcement.due_at if is_delayed else None,
        channels=[build_progress(name, counts[name]) for name in Channel if name in counts],
        can_send=(is_delayed or can_restart)
        and get_live_placements(announcement.article_id).exists(),
        can_cancel=is_active or will_restart,
    )


def get_announcement_state(announcement: Announcement) -> AnnouncementState:
    """Return the state that follows from the fields of `announcement` and the global pause."""
    if announcement.notified_at:
        return AnnouncementState.DONE
    if announcement.cancellation:
        return AnnouncementState.CANCELLED
    if SendingPause.objects.exists():
        return AnnouncementState.HELD
    if announcement.last_subscriber is None:
        return AnnouncementState.WAITING
    return AnnouncementState.SENDING


def build_progress(channel: Channel, counts_by_status: dict[str, int]) -> ChannelProgress:
    """Return the progress on `channel` from its entry in `Announcement.message_counts`."""
    return ChannelProgress(
        channel,
        total=sum(counts_by_status.values()),
        sent=counts_by_status.get(Status.SENT, 0),
        failed=counts_by_status.get(Status.FAILED, 0),
        unknown=counts_by_status.get(Status.UNKNOWN, 0),
        cancelled=counts_by_status.get(Status.CANCELLED, 0),
    )
