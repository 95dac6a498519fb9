"""Assembles the worker of `manage.py dispatch` from the queues of every app."""

from typing import Any

from notifications.services import InboxDelivery, build_channel_queues, get_channel_listeners
from outbound.clients import kafka
from outbound.outbox import OutboxQueue
from outbound.worker.queues import DatabaseTask, Queue
from outbound.worker.worker import Worker
from publishing.delivery.queue import PublicationQueue
from publishing.notify.subscribers import AnnouncementTask


def build_worker(*, until_idle: bool = False) -> Worker:
    """Return a worker for every queue. With `until_idle`, it exits once nothing is due."""
    work_sources: list[Queue[Any] | DatabaseTask] = [
        PublicationQueue(),
        AnnouncementTask(),
        InboxDelivery(),
        *build_channel_queues(),
    ]
    if kafka.is_configured():
        work_sources.append(OutboxQueue())
    return Worker(work_sources, listeners=get_channel_listeners(), until_idle=until_idle)
