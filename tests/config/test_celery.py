import psycopg
from django.db import connection
from django_celery_beat.models import IntervalSchedule, PeriodicTask

from outbound.models import Heartbeat


def test_worker_init_creates_queue(processes, postgres):
    url = postgres.create_database("first_start")
    script = "import celery.signals, config.celery; celery.signals.worker_init.send(sender=None)"

    assert processes.start_python("-c", script, DATABASE_URL=url).wait() == 0

    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT name FROM kombu_queue").fetchall() == [("celery",)]


def test_periodic_tasks_survive_database_outages(processes, postgres, wait_until):
    def wait_for_task_run():
        connection.close()
        Heartbeat.objects.all().delete()
        return wait_until(Heartbeat.objects.exists, 120)

    schedule = IntervalSchedule.objects.create(every=1, period=IntervalSchedule.SECONDS)
    PeriodicTask.objects.all().delete()
    PeriodicTask.objects.create(name="Beat", task="ops.tasks.heartbeat", interval=schedule)

    postgres.stop(immediate=True)
    celery = processes.start_celery()
    wait_until(lambda: '"thread": "beat"' in celery.output, 120)
    postgres.start()
    assert wait_for_task_run()

    error_count = celery.output.count("Message Error")
    postgres.stop(immediate=True)
    wait_until(lambda: celery.output.count("Message Error") > error_count + 1, 120)
    postgres.start()
    assert wait_for_task_run()
    assert wait_for_task_run()  # The first may have been queued before the outage.
