"""Records active alerts as incidents, and emails each incident to the operators once.

The email is sent directly over SMTP and is not queued, because the dispatcher may be down.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import structlog
from django.conf import settings
from django.core.mail import EmailMessage
from django.db import connections, transaction
from django.db.models.functions import Now
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation

from config.common.db import get_database_time
from notifications.models import Contact
from notifications.services import get_staff_recipient_ids
from ops.accounts.roles import OPERATOR_PERMISSION
from ops.models import Incident
from ops.monitoring.alert_rules import Alert, get_active_alerts
from outbound import http
from outbound.clients.smtp.mime import format_ascii_address
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat

log = structlog.get_logger(__name__)

# An alert that recurs within this time continues its incident, so flapping sends only one email.
INCIDENT_CLOSE_DELAY = timedelta(minutes=5)
EMAIL_RETRY_DELAY = timedelta(minutes=2)
FALLBACK_INTERVAL_SECONDS = 60
MONITOR_TIMEOUT_SECONDS = 10


def evaluate_alerts() -> None:
    """Open, refresh and close incidents, email those that are due, and ping the external monitor.

    The ping is skipped while an email is overdue, so that the monitor reports the failure. Any
    number of processes may call this concurrently.
    """
    now = get_database_time()
    with translation.override(settings.LANGUAGE_CODE):
        alerts_by_incident_id = {}
        for alert in get_active_alerts():
            incident, is_new = Incident.objects.update_or_create(
                alert=alert.rule.name,
                subject=alert.subject,
                is_open=True,
                defaults={"seen_at": now},
                create_defaults={"opened_at": now, "mail_due_at": now + alert.rule.email_delay},
            )
            if is_new:
                log.warning("alert", alert=incident.alert, subject=incident.subject)
            alerts_by_incident_id[incident.pk] = alert
        resolved = Incident.objects.filter(is_open=True, seen_at__lt=now - INCIDENT_CLOSE_DELAY)
        resolved.update(is_open=False)
        is_up_to_date = send_due_alerts(alerts_by_incident_id, now)
    if is_up_to_date and settings.ALERT_HEARTBEAT_URL:
        ping_external_monitor()


def send_due_alerts(alerts_by_incident_id: dict[int, Alert], now: datetime) -> bool:
    """Claim the incidents in `alerts_by_incident_id` that are due at `now`, and send one email.

    Return whether every incident whose rule's `email_delay` has elapsed has now been emailed.
    """
    unsent = Incident.objects.filter(pk__in=alerts_by_incident_id, mailed_at=None)
    with transaction.atomic():
        due = unsent.filter(mail_due_at__lte=now).order_by("pk").select_for_update()
        claimed_ids = list(due.values_list("pk", flat=True))
        unsent.filter(pk__in=claimed_ids).update(mail_due_at=now + EMAIL_RETRY_DELAY)
    # `mailed_at` is set after the send, so a crash causes a duplicate and never a lost email.
    if claimed_ids and send_alert_email([alerts_by_incident_id[pk] for pk in claimed_ids]):
        unsent.filter(pk__in=claimed_ids).update(mailed_at=Now())
    return all(
        incident.opened_at + alerts_by_incident_id[incident.pk].rule.email_delay > now
        for incident in unsent
    )


def send_alert_email(alerts: Sequence[Alert]) -> bool:
    """Email `alerts` to the operators, and return whether the SMTP server accepted the message."""
    addresses = get_operator_addresses()
    if not (settings.EMAIL_URL and addresses):
        log.error("alert-not-mailed", reason="No EMAIL_URL, or no operator has an address.")
        return False
    titles = dict.fromkeys(str(alert.rule.title) for alert in alerts)
    context = {
        "alerts": alerts,
        "operations_url": settings.SITE_URL + reverse("admin:ops_operations_changelist"),
    }
    try:
        EmailMessage(
            subject=f"[{urlsplit(settings.SITE_URL).hostname}] {'; '.join(titles)}",
            body=render_to_string("email/alerts.txt", context),
            to=addresses,
            headers={"Auto-Submitted": "auto-generated"},
        ).send()
    except OSError as error:
        log.error("alert-not-mailed", reason=type(error).__name__)
        return False
    return True


def get_operator_addresses() -> list[str]:
    """Return ALERT_EMAILS and the operators' valid email addresses, sorted and deduplicated."""
    addresses = set(settings.ALERT_EMAILS)
    for contact in Contact.objects.filter(pk__in=get_staff_recipient_ids(OPERATOR_PERMISSION)):
        with suppress(ValueError):
            addresses.add(format_ascii_address(contact.email))
    return sorted(addresses)


def ping_external_monitor() -> None:
    """Request ALERT_HEARTBEAT_URL, and log a warning if that fails."""
    request = http.Request(
        method="GET", url=settings.ALERT_HEARTBEAT_URL, timeout=MONITOR_TIMEOUT_SECONDS
    )
    try:
        if (status := asyncio.run(http.fetch(request)).status) >= 300:
            log.warning("monitor-not-called", status=status)
    except http.TransportError as error:
        log.warning("monitor-not-called", reason=str(error))


async def run_fallback_alert_loop() -> None:
    """Evaluate the alerts periodically while Celery has no heartbeat, until cancelled.

    The web process runs this, because Celery cannot report its own outage.
    """

    def evaluate_if_celery_is_down() -> None:
        try:
            if not heartbeat.is_alive(Heartbeat.Process.PERIODIC):
                evaluate_alerts()
        except Exception as error:
            log.warning("alerts-not-checked", error=type(error).__name__)
        finally:
            connections.close_all()

    while True:
        await asyncio.sleep(FALLBACK_INTERVAL_SECONDS)
        await asyncio.to_thread(evaluate_if_celery_is_down)
