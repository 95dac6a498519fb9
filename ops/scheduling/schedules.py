"""The default schedule, stored as django-celery-beat rows that an administrator can edit."""

from typing import Any

from django.apps import apps as installed_apps
from django_celery_beat.models import IntervalSchedule, PeriodicTask

# display name: (task name, interval in seconds)
DEFAULT_SCHEDULE = {
    "Heartbeat": ("ops.tasks.heartbeat", 15),
    "Sweep stale publications": ("ops.tasks.sweep_publications", 10),
    "Look up unknown publications": ("ops.tasks.look_up_publications", 15),
    "Sweep stale notifications": ("ops.tasks.sweep_notifications", 30),
    "Check the alerts": ("ops.tasks.check_alerts", 30),
    "Tidy the monitoring tables": ("ops.tasks.tidy_monitoring", 600),
    "Prune the task queue": ("ops.tasks.prune_broker", 600),
    "Prune old history": ("ops.tasks.prune_history", 3600),
}


def install_schedules(apps: Any = installed_apps, **kwargs: Any) -> None:
    """Create a row for each task in DEFAULT_SCHEDULE that has none, without changing other rows.

    This is a `post_migrate` receiver, and `apps` is the app registry after the migration.
    """
    if "periodictask" not in apps.all_models.get("django_celery_beat", {}):
        return
    scheduled_tasks = set(PeriodicTask.objects.values_list("task", flat=True))
    for name, (task, interval_seconds) in DEFAULT_SCHEDULE.items():
        if task not in scheduled_tasks:
            interval_fields = {"every": interval_seconds, "period": IntervalSchedule.SECONDS}
            interval = IntervalSchedule.objects.filter(**interval_fields).first()
            PeriodicTask.objects.create(
                name=name,
                task=task,
                interval=interval or IntervalSchedule.objects.create(**interval_fields),
                # A message may expire, because the next run does all the outstanding work.
                expire_seconds=interval_seconds,
            )
