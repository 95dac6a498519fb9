"""Crash recovery across real processes, which `make demo-check` does not cover."""

import pytest
from django_celery_beat.models import IntervalSchedule, PeriodicTask

from ops.demo.servers import http_responses
from tests.support.publishing import PublishingHarness, get_publish_state


@pytest.fixture
def publishing(transactional_db, receiver):
    return PublishingHarness(receiver)


def test_killed_dispatcher_send_becomes_unknown(publishing, receiver, processes, wait_until):
    every_second = IntervalSchedule.objects.create(every=1, period=IntervalSchedule.SECONDS)
    assert PeriodicTask.objects.filter(task__endswith="sweep_publications").update(
        interval=every_second
    )
    receiver.responses.enqueue(http_responses.accept_without_response())
    publication = publishing.create_approved_publication()
    dispatcher = processes.start_command("dispatch")
    wait_until(lambda: receiver.posts, timeout=90)
    dispatcher.kill()
    assert get_publish_state(publication) == "publishing"

    publishing.expire_leases()
    processes.start_celery()
    wait_until(lambda: get_publish_state(publication) == "unknown", timeout=90)

    processes.run_command("dispatch", "--until-idle")
    assert get_publish_state(publication) == "unknown"
    assert len(receiver.request_log) == 1
