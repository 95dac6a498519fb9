"""The alert rules, which the home page, the `vestnik_alert` metric and the alert email share.

docs/operations/runbook.md has a section under each rule's name.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models.functions import Now
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from config.common.admin import get_capped_count
from config.common.reasons import format_reason
from crm_ingest.models import DeadLetter
from notifications.models import Notification, Provider, Status
from ops.monitoring.collectors import (
    format_duration,
    get_backlogs,
    get_disks,
    get_lag_seconds,
    get_silent_processes,
)
from publishing.models import Destination, Publication, PublishState, SendingPause

MAX_LAG_SECONDS = 5 * 60
MAX_QUEUE_AGE_SECONDS = 30 * 60
TEMPLATE_BURST_THRESHOLD = 5
TEMPLATE_BURST_WINDOW = timedelta(minutes=10)
# Only this many of the newest dead letters are examined, which bounds the query's cost.
TEMPLATE_BURST_SCAN_LIMIT = 1000
# Long enough that a restart or a brief provider outage sends no email.
ALERT_DELAY = timedelta(minutes=2)


class Violation(NamedTuple):
    """One problem that a rule's check found."""

    detail: str
    subject: str = ""
    """Distinguishes the incidents of one rule. It is logged, so it is an ID and never free text."""


@dataclass(frozen=True)
class AlertRule:
    """A condition to alert on."""

    name: str
    """Public: it is stored in incidents, and is a metric label and a runbook anchor."""
    title: StrOrPromise
    check: Callable[[], Iterator[Violation]]
    url_name: str = "admin:ops_operations_changelist"
    """The admin page that the alert links to."""
    email_delay: timedelta = timedelta(0)
    """How long an incident must have been open before it is emailed."""


class Alert(NamedTuple):
    """A current violation of `rule`."""

    rule: AlertRule
    detail: str
    subject: str


def get_active_alerts() -> list[Alert]:
    """Run the check of every rule, and return an alert for each violation."""
    return [Alert(rule, *violation) for rule in ALERT_RULES for violation in rule.check()]


def check_heartbeats() -> Iterator[Violation]:
    """Yield each expected process type that has no recent heartbeat."""
    for process in get_silent_processes():
        yield Violation(f"{process.label} ({process.value})", process.value)


def check_disk_space() -> Iterator[Violation]:
    """Yield each disk with less than ALERT_DISK_FREE_PERCENT free."""
    for disk in get_disks():
        if disk.is_low_on_space:
            parameters = {"path": disk.path, "size": filesizeformat(disk.free_bytes)}
            yield Violation(_("%(path)s has %(size)s left.") % parameters, str(disk.path))


def check_consumer_lag() -> Iterator[Violation]:
    """Yield the consumer lag if it exceeds MAX_LAG_SECONDS."""
    if (lag_seconds := get_lag_seconds() or 0) > MAX_LAG_SECONDS:
        yield Violation(_("Lag: %s") % format_duration(lag_seconds))


def check_dead_letters() -> Iterator[Violation]:
    """Yield the number of dead letters that are neither replayed nor dismissed, if any."""
    if count := get_capped_count(DeadLetter.objects.filter_waiting()):
        yield Violation(_("Waiting to be replayed or dismissed: %s") % count)


def check_template_burst() -> Iterator[Violation]:
    """Yield the number of recent unresolved-template dead letters if it reaches the threshold."""
    waiting_ids = DeadLetter.objects.filter_waiting().order_by("-pk").values("pk")
    count = DeadLetter.objects.filter(
        pk__in=waiting_ids[:TEMPLATE_BURST_SCAN_LIMIT],
        code=DeadLetter.Code.TEMPLATE_NOT_RESOLVED,
        created_at__gt=Now() - TEMPLATE_BURST_WINDOW,
    ).count()
    if count >= TEMPLATE_BURST_THRESHOLD:
        yield Violation(_("NTF_TEMPLATE_NOT_RESOLVED in the last ten minutes: %s") % count)


def check_unknown_publications() -> Iterator[Violation]:
    """Yield the number of publications unknown for longer than ALERT_UNKNOWN_AFTER, if any."""
    overdue_publications = Publication.objects.filter(
        publish_state=PublishState.UNKNOWN, changed_at__lt=Now() - settings.ALERT_UNKNOWN_AFTER
    )
    if count := get_capped_count(overdue_publications):
        yield Violation(_("Left waiting: %s") % count)


def check_unknown_notifications() -> Iterator[Violation]:
    """Yield the number of undismissed notifications unknown for longer than ALERT_UNKNOWN_AFTER."""
    overdue_notifications = Notification.objects.filter(
        status=Status.UNKNOWN,
        dismissed_at=None,
        finished_at__lt=Now() - settings.ALERT_UNKNOWN_AFTER,
    )
    if count := get_capped_count(overdue_notifications):
        yield Violation(_("Left waiting: %s") % count)


def check_paused_destinations() -> Iterator[Violation]:
    """Yield the global sending pause, if any, and each active destination that is paused."""
    for pause in SendingPause.objects.all():
        yield Violation(str(pause), "all")
    for destination in Destination.objects.filter(is_active=True).exclude(pause=""):
        yield Violation(f"{destination}: {destination.get_pause_display()}", f"#{destination.pk}")


def check_paused_channels() -> Iterator[Violation]:
    """Yield each channel whose provider is paused."""
    for provider in Provider.objects.exclude(paused_at=None):
        yield Violation(f"{provider}: {format_reason(provider.reason)}", provider.channel)


def check_queue_ages() -> Iterator[Violation]:
    """Yield each queue whose oldest row has been due for more than MAX_QUEUE_AGE_SECONDS."""
    for backlog in get_backlogs():
        if backlog.age_seconds > MAX_QUEUE_AGE_SECONDS:
            age = format_duration(backlog.age_seconds)
            yield Violation(f"{backlog.label}: {age}", backlog.name)


ALERT_RULES = (
    AlertRule(
        name="silent_process",
        title=gettext_lazy("A process is silent"),
        check=check_heartbeats,
        email_delay=ALERT_DELAY,
    ),
    AlertRule(
        name="disk_filling",
        title=gettext_lazy("A disk is filling up"),
        check=check_disk_space,
    ),
    AlertRule(
        name="consumer_lag",
        title=gettext_lazy("CRM events are over five minutes late"),
        check=check_consumer_lag,
    ),
    AlertRule(
        name="dead_letters",
        title=gettext_lazy("There are dead letters"),
        check=check_dead_letters,
        url_name="admin:crm_ingest_deadletter_changelist",
    ),
    AlertRule(
        name="template_burst",
        title=gettext_lazy("Events keep failing for want of a template"),
        check=check_template_burst,
        url_name="admin:crm_ingest_deadletter_changelist",
    ),
    AlertRule(
        name="unknown_publications",
        title=gettext_lazy("Publications wait for a decision"),
        check=check_unknown_publications,
        url_name="admin:index",
    ),
    AlertRule(
        name="unknown_notifications",
        title=gettext_lazy("Notifications wait for a decision"),
        check=check_unknown_notifications,
        url_name="admin:notifications_undelivered_changelist",
    ),
    AlertRule(
        name="destination_paused",
        title=gettext_lazy("A destination is paused"),
        check=check_paused_destinations,
        email_delay=ALERT_DELAY,
    ),
    AlertRule(
        name="channel_paused",
        title=gettext_lazy("A channel is paused"),
        check=check_paused_channels,
        url_name="admin:notifications_provider_changelist",
        email_delay=ALERT_DELAY,
    ),
    AlertRule(
        name="queue_stuck",
        title=gettext_lazy("A queue is not keeping up"),
        check=check_queue_ages,
    ),
)
