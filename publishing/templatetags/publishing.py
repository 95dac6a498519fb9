"""Template filters for the publishing pages."""

from django import template

from config.common.admin import Severity
from config.common.reasons import format_reason
from publishing.admin.card import StatusSummary
from publishing.models import Article, JournalAction, PublishState

register = template.Library()
register.filter("format_reason", format_reason)

VALUES_BY_SEVERITY: dict[Severity, tuple[str, ...]] = {
    "success": (
        PublishState.PUBLISHED,
        JournalAction.FOUND,
        JournalAction.CONFIRMED,
        JournalAction.LIVE_AFTER_ALL,
        StatusSummary.DONE,
    ),
    "info": (
        PublishState.APPROVED,
        PublishState.PUBLISHING,
        Article.Status.IN_REVIEW,
        JournalAction.SCHEDULED,
        JournalAction.SUBMITTED,
        JournalAction.RETRIED,
        StatusSummary.WAITING,
    ),
    "warning": (
        PublishState.UNKNOWN,
        JournalAction.RETURNED,
        JournalAction.PAUSED,
        JournalAction.POSSIBLE_DUPLICATE,
        StatusSummary.DECISION,
        StatusSummary.ON_HOLD,
        StatusSummary.IN_DOUBT,
        StatusSummary.PARTIAL,
        StatusSummary.OUTDATED,
    ),
    "danger": (PublishState.REJECTED,),
}


@register.filter("severity")
def get_severity(value: str) -> Severity:
    """Return the severity of `value`: a state, an article status, a summary or an action."""
    matches = (severity for severity, values in VALUES_BY_SEVERITY.items() if value in values)
    return next(matches, "neutral")
