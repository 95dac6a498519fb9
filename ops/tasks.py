"""The periodic Celery tasks. Each is idempotent, because the broker can lose or repeat a message.

The task names are stored in django-celery-beat's rows, so they must not change.
"""

import socket

from celery import shared_task

from notifications.services import sweep_stale_notifications
from ops import retention
from ops.monitoring.alerts import evaluate_alerts
from outbound.models import Heartbeat
from outbound.telemetry.heartbeat import update_heartbeat
from publishing.delivery.recovery import run_due_lookups, sweep_stale_publications


@shared_task(name="ops.tasks.heartbeat")
def record_heartbeat() -> None:
    # Any child process of the worker may run this, so the instance is named after the host.
    update_heartbeat(Heartbeat.Process.PERIODIC, instance=socket.gethostname())


@shared_task(name="ops.tasks.sweep_publications")
def sweep_publications() -> None:
    sweep_stale_publications()


@shared_task(name="ops.tasks.look_up_publications")
def look_up_publications() -> None:
    run_due_lookups()


@shared_task(name="ops.tasks.sweep_notifications")
def sweep_notifications() -> None:
    sweep_stale_notifications()


@shared_task(name="ops.tasks.check_alerts")
def check_alerts() -> None:
    evaluate_alerts()


@shared_task(name="ops.tasks.tidy_monitoring")
def prune_monitoring_data() -> None:
    retention.prune_monitoring_data()


@shared_task(name="ops.tasks.prune_broker")
def prune_broker() -> None:
    retention.prune_broker()


@shared_task(name="ops.tasks.prune_history")
def prune_history() -> None:
    retention.prune_history()
