"""Template tags for the announcement's section of the article's card."""

from django import template

from config.common.admin import Severity
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat
from publishing.models import Announcement, Article
from publishing.notify.status import (
    AnnouncementState,
    AnnouncementStatus,
    build_announcement_status,
)

register = template.Library()

SEVERITY_BY_STATE: dict[AnnouncementState, Severity] = {
    AnnouncementState.WAITING: "info",
    AnnouncementState.SENDING: "info",
    AnnouncementState.HELD: "warning",
    AnnouncementState.CANCELLED: "neutral",
    AnnouncementState.DONE: "success",
}


@register.simple_tag
def get_announcement_status(article: Article) -> AnnouncementStatus | None:
    """Return the status to show for `article`, or None if it has no announcement or had no one."""
    announcement = Announcement.objects.filter(article=article).first()
    if announcement is None:
        return None
    if announcement.notified_at and not (announcement.message_counts or announcement.recipients):
        return None
    return build_announcement_status(announcement)


@register.simple_tag
def is_dispatcher_alive() -> bool:
    return heartbeat.is_alive(Heartbeat.Process.DISPATCHER)


@register.filter("announcement_severity")
def get_announcement_severity(status: AnnouncementStatus) -> Severity:
    """Return the severity of the state in `status`, or a warning if any message has failed."""
    return "warning" if status.has_failures else SEVERITY_BY_STATE[status.state]
