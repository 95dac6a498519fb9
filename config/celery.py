"""The Celery application, which runs periodic tasks: `celery -A config worker --beat`."""

from typing import Any

from celery import Celery
from celery.signals import worker_init

from config.cli import load_settings

load_settings()

app = Celery("vestnik")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@worker_init.connect
def create_database_queue(**kwargs: Any) -> None:
    """Declare the default queue before the worker forks, if the broker is the database.

    On the first start, the worker and beat would otherwise race to create it, and one would crash.
    """
    if not app.conf.broker_url.startswith("sqla"):
        return
    with app.connection_for_write() as connection:
        channel: Any = connection.default_channel
        channel.queue_declare(app.conf.task_default_queue)
        channel.session.close()
        channel.session.get_bind().dispose()  # Forked processes must not share a connection.
