"""Runs the dispatcher in the test process, and fast-forwards its timers."""

from datetime import timedelta

import uvloop
from django.db.models.functions import Now
from django.utils import timezone

from notifications.models import Notification, Provider
from ops.dispatcher import build_worker


def run_dispatcher():
    """Run the equivalent of `manage.py dispatch --until-idle` in this process."""
    uvloop.run(build_worker(until_idle=True).run())


def skip_retry_delays():
    """Make every retry and probe due now, because the database clock cannot be mocked."""
    Notification.objects.filter(status="pending").update(deliver_after=Now())
    Provider.objects.exclude(probe_at=None).update(probe_at=Now())


def expire_leases():
    """Expire the lease of every notification that is being sent."""
    Notification.objects.filter(status="sending").update(lease_until=Now() - timedelta(seconds=1))


def get_current_quiet_hours():
    """Return recipient settings whose quiet hours include the current time."""
    now = timezone.now()
    return {
        "quiet_start": (now - timedelta(hours=1)).time(),
        "quiet_end": (now + timedelta(hours=1)).time(),
        "time_zone": "UTC",
    }
