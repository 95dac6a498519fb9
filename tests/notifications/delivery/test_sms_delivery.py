from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F
from django.utils import timezone

from notifications.channels.registry import build_adapter
from notifications.delivery.queue import ChannelQueue
from notifications.models import Notification, Provider
from notifications.preferences.actions import update_settings
from ops.demo.servers import http_responses
from ops.demo.servers.http_responses import FakeResponse
from tests.support.dispatching import get_current_quiet_hours, run_dispatcher, skip_retry_delays
from tests.support.factories import ContactFactory, create_notifications

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def gateway(receiver, settings):
    settings.SMS_URL = receiver.add_route("/sms", lambda request: FakeResponse(200, {}))
    return receiver


@pytest.fixture
def contact():
    contact = ContactFactory()
    update_settings(contact.pk, choices={"DealCreated": {"sms": True}})
    return contact


def test_retry_respects_quiet_hours(contact, gateway):
    create_notifications(contact)
    gateway.responses.enqueue(http_responses.respond_with(429))
    run_dispatcher()

    update_settings(contact.pk, **get_current_quiet_hours())
    skip_retry_delays()
    run_dispatcher()

    assert gateway.accepted_requests == []
    assert Notification.objects.get(channel="sms").deliver_after > timezone.now()


def test_clearing_quiet_hours_sends_deferred(contact, gateway):
    update_settings(contact.pk, **get_current_quiet_hours())
    create_notifications(contact)
    run_dispatcher()
    assert gateway.request_log == []

    update_settings(contact.pk, quiet_start=None, quiet_end=None)
    run_dispatcher()

    assert [request.json["to"] for request in gateway.accepted_requests] == [contact.phone]


def test_blocked_channel_is_isolated(contact, gateway, mailbox, processes, wait_until):
    gateway.responses.set_default(http_responses.hold_response())
    create_notifications(contact)
    processes.start_command("dispatch")
    wait_until(lambda: gateway.held_count)

    create_notifications(*ContactFactory.create_batch(40), kind="BookingPaid")

    wait_until(lambda: len(mailbox.messages) == 41)
    assert gateway.accepted_requests == []


def test_dispatchers_share_rate_limit(settings):
    settings.SMS_RATE = 1
    create_notifications(*ContactFactory.create_batch(3), kind="BookingPaid")
    first_queue, second_queue = (ChannelQueue("sms", build_adapter("sms")) for _ in range(2))

    assert len(first_queue.claim(uuid4(), 10).jobs) == 1
    Provider.objects.update(spent_until=F("spent_until") + timedelta(hours=1))
    throttled_claim = second_queue.claim(uuid4(), 10)

    assert not throttled_claim.jobs
    assert throttled_claim.next_poll_seconds > 3500


def test_until_idle_waits_for_quota(gateway, settings):
    settings.SMS_RATE = 20
    create_notifications(*ContactFactory.create_batch(8), kind="BookingPaid")

    run_dispatcher()

    assert len(gateway.accepted_requests) == 8
