"""In-app delivery and the assignment of inbox positions."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from notifications.fanout.pipeline import enqueue_notifications
from notifications.inbox.delivery import InboxDelivery
from notifications.models import Notification
from notifications.preferences.actions import update_settings
from tests.support.factories import ContactFactory, build_request, create_notifications

IN_APP_ROWS = Notification.objects.filter(channel="in_app")


def test_concurrent_positions_have_no_gaps(transactional_db, monkeypatch):
    monkeypatch.setattr("notifications.inbox.delivery.BATCH_SIZE", 7)
    contacts = ContactFactory.create_batch(3)
    enqueue_notifications([build_request(*contacts) for _ in range(40)])

    def drain_queue(_):
        while InboxDelivery().process_batch():
            pass
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(drain_queue, range(3)))

    for contact in contacts:
        positions = IN_APP_ROWS.filter(recipient_id=contact.pk).values_list("position", flat=True)
        assert sorted(positions) == list(range(1, 41))


def test_mute_cancels_pending_delivery(db):
    anna = ContactFactory()
    create_notifications(anna)
    update_settings(anna.pk, muted=True)

    InboxDelivery().process_batch()

    assert list(IN_APP_ROWS.values_list("status", "position")) == [("cancelled", None)]
