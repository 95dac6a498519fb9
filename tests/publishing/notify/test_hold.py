"""The global pause holds announcement messages, and no other notifications."""

from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from notifications.delivery.queries import _LOCK_DUE_ROWS
from notifications.models import Notification, PriorityHold
from notifications.services import KINDS, sweep_stale_notifications
from ops.monitoring.alert_rules import check_queue_ages
from outbound.outcome import Outcome, Result
from publishing import actions
from publishing.models import Announcement
from tests.support.admin_client import AdminClient
from tests.support.crm_events import build_members, build_record, ingest_batch, make_user_id
from tests.support.dispatching import run_dispatcher, skip_retry_delays
from tests.support.factories import ContactFactory, StaffFactory

COPY_FIRST_EMAIL = """
INSERT INTO notifications_notification (recipient_id, {columns})
SELECT gen_random_uuid(), {columns} FROM notifications_notification, generate_series(1, %s)
WHERE channel = 'email'
""".format(
    columns="source_message_id, source_topic, kind, channel, urgency, priority, locale, title, "
    "body, occurred_at, deliver_after, expires_at"
)


def test_holds_only_announcements(announcing, publishing, mailbox):
    announcing.publish(2)
    actions.pause_all(publishing.senior)
    ContactFactory(user_id=make_user_id(1), email="agent@example.com")
    ingest_batch(build_record(Members=build_members(1)))
    actions.submit_for_review(publishing.editor, publishing.create_article(), revision=1)
    run_dispatcher()
    actual = {email.recipients[0] for email in mailbox.messages}
    assert actual == {"agent@example.com", publishing.senior.email}
    assert not Notification.objects.filter(kind="ArticlePublished").exclude(status="pending")
    assert "Held All publishing is paused." in announcing.open_card().text


def test_holds_delayed_announcement(announcing, publishing, settings):
    settings.ANNOUNCEMENT_DELAY = timedelta(minutes=5)
    announcing.publish(2)
    actions.pause_all(publishing.senior)
    announcing.open_card().click("Send now").submit()
    run_dispatcher()
    assert not Notification.objects.exists()
    actions.resume_all(publishing.senior)
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_holds_send_in_flight_that_returns_not_sent(announcing, publishing):
    announcing.publish(2)
    record_outcome = announcing.claim_emails(1)
    actions.pause_all(publishing.senior)
    record_outcome(Outcome(result=Result.NOT_SENT, reason="smtp.deferred"))
    skip_retry_delays()
    run_dispatcher()
    assert not announcing.count_emails()
    actions.resume_all(publishing.senior)
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_long_hold_neither_expires_nor_alerts(announcing, publishing, settings):
    announcing.publish(2)
    actions.pause_all(publishing.senior)
    duration = settings.NOTIFICATION_LIFETIME * 2
    PriorityHold.objects.update(created_at=F("created_at") - duration)
    Notification.objects.update(
        deliver_after=F("deliver_after") - duration, expires_at=F("expires_at") - duration
    )
    for change_pause in (actions.pause_all, actions.resume_all):
        change_pause(publishing.senior)
        sweep_stale_notifications()
        assert list(check_queue_ages()) == []
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_resume_keeps_cancellation(announcing, publishing):
    publication = announcing.publish(2)
    actions.pause_all(publishing.senior)
    announcing.mark_not_live(publication)
    actions.resume_all(publishing.senior)
    run_dispatcher()
    assert not announcing.count_emails()


def test_explanation_page_shows_hold(announcing, publishing):
    announcing.publish(1)
    actions.pause_all(publishing.senior)
    operator = AdminClient(StaffFactory(role="Notification operator"))
    page = operator.open("/admin/explain/", id=Announcement.objects.get().message_id)
    assert "Held up All publishing is paused." in page.text


def test_claim_does_not_read_held_rows(announcing, publishing):
    announcing.publish(1)
    actions.pause_all(publishing.senior)
    with connection.cursor() as cursor:
        cursor.execute(COPY_FIRST_EMAIL, [20_000])
        cursor.execute("ANALYZE notifications_notification")
        cursor.execute(
            f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {_LOCK_DUE_ROWS}",
            ["email", timezone.now(), list(KINDS), 20],
        )
        plan = cursor.fetchone()[0][0]["Plan"]
    assert plan["Actual Rows"] == 0
    assert plan["Shared Hit Blocks"] + plan["Shared Read Blocks"] < 20
