"""`mark_not_live` cancels unsent messages, and publishing again sends only those."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F

from config.common.db import execute_prepared
from notifications.delivery.actions import resend_notifications
from notifications.models import Notification
from ops.retention import prune_history
from outbound.outcome import Outcome, Result
from publishing import actions
from publishing.models import Announcement
from publishing.notify import expansion
from publishing.notify.subscribers import AnnouncementTask
from tests.support.dispatching import run_dispatcher, skip_retry_delays
from tests.support.fakes import smtp_responses
from tests.support.publishing import get_journal_actions, reload_row

NOT_SENT = Outcome(result=Result.NOT_SENT, reason="smtp.deferred")
COUNT_BLOCKED_SESSIONS = "SELECT count(*) FROM pg_locks WHERE NOT granted"


def defer_emails(mailbox, *addresses):
    for address in addresses:
        response = smtp_responses.respond_with("451 4.7.1 Later", stage="RCPT")
        mailbox.responses.enqueue(response, when=address.__eq__)


def run_dispatcher_with_retries():
    skip_retry_delays()
    run_dispatcher()


@pytest.mark.parametrize("stop_action", ["mark_not_live", "pause_all"])
def test_stops_running_dispatcher(
    announcing, publishing, mailbox, processes, wait_until, stop_action
):
    announcing.create_subscribers(600)
    mailbox.responses.enqueue(*[smtp_responses.respond_ok()] * 174)
    mailbox.responses.set_default(smtp_responses.hold_response())
    publication = publishing.create_approved_publication()
    dispatcher = processes.start_command("dispatch", EMAIL_RATE=0)
    wait_until(lambda: mailbox.held_count and len(mailbox.messages) > 174, timeout=120)

    if stop_action == "mark_not_live":
        announcing.mark_not_live(publication)
    else:
        actions.pause_all(publishing.senior)
    claimed_count = Notification.objects.filter(channel="email", attempt=1).count()
    mailbox.responses.clear()
    emails_in_flight = Notification.objects.filter(status="sending")
    wait_until(lambda: mailbox.release_responses() or not emails_in_flight.exists())
    dispatcher.stop()
    Announcement.objects.update(count_due_at=F("created_at"))
    run_dispatcher()

    sent_count = len(mailbox.messages)
    assert 174 < claimed_count <= sent_count < 250
    assert f"Email: {sent_count} of 600 sent." in announcing.open_card().text
    assert Announcement.objects.get().notified_at is None

    if stop_action == "mark_not_live":
        publishing.approve(publication.article)
    else:
        actions.resume_all(publishing.senior)
    processes.run_command("dispatch", "--until-idle", EMAIL_RATE=0)
    announcing.assert_each_notified_once()
    assert "Subscribers notified: 600" in announcing.open_card().text


def test_cancels_before_task_runs(announcing):
    announcing.mark_not_live(announcing.publish(3))
    announcing.send_emails()
    assert not announcing.count_emails()
    assert set(Notification.objects.filter(channel="email").values_list("status")) == {
        ("cancelled",)
    }


def test_cancels_every_channel(announcing):
    publication = announcing.publish(3)
    announcing.mark_not_live(publication)
    run_dispatcher()
    assert list(Notification.objects.values_list("status", flat=True)) == ["cancelled"] * 6
    assert get_journal_actions(publication.article)[-1] == "announcement_cancelled"
    assert "Email: 0 of 3 sent. Cancelled: 3." in announcing.open_card().text


def test_cancels_retry_that_is_not_due(announcing, mailbox):
    publication = announcing.publish(2)
    defer_emails(mailbox, announcing.addresses[0])
    run_dispatcher()
    announcing.mark_not_live(publication)
    run_dispatcher()
    assert Announcement.objects.get().finished_at
    run_dispatcher_with_retries()
    assert announcing.count_emails() == {announcing.addresses[1]: 1}


def test_cancels_send_in_flight_that_returns_not_sent(announcing):
    publication = announcing.publish(2)
    record_outcome = announcing.claim_emails(1)
    announcing.mark_not_live(publication)
    run_dispatcher()
    assert Announcement.objects.get().finished_at is None
    record_outcome(NOT_SENT)
    run_dispatcher_with_retries()
    assert not announcing.count_emails()
    assert Announcement.objects.get().finished_at


@pytest.mark.parametrize("stop_action", ["mark_not_live", "pause_all"])
def test_stops_batch_in_progress(
    announcing, publishing, settings, monkeypatch, wait_until, stop_action
):
    settings.ANNOUNCEMENT_DELAY = timedelta(minutes=5)
    publication = announcing.publish(3)
    announcing.end_delay()
    has_enqueued, can_commit = Event(), Event()
    enqueue_batch = expansion.enqueue_batch

    def enqueue_and_block(*arguments):
        enqueue_batch(*arguments)
        has_enqueued.set()
        can_commit.wait(30)

    def run_and_disconnect(function, *arguments):
        try:
            function(*arguments)
        finally:
            connection.close()

    monkeypatch.setattr(expansion, "enqueue_batch", enqueue_and_block)
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(run_and_disconnect, AnnouncementTask().process_batch)]
        assert has_enqueued.wait(30)
        if stop_action == "mark_not_live":
            futures.append(pool.submit(run_and_disconnect, announcing.mark_not_live, publication))
            wait_until(lambda: execute_prepared(COUNT_BLOCKED_SESSIONS)[0][0])
        else:
            actions.pause_all(publishing.senior)
        can_commit.set()
    assert not any(future.exception() for future in futures)
    run_dispatcher()
    assert Notification.objects.filter(attempt=0).count() == 6
    assert not announcing.count_emails()


def test_cancels_operator_resend(announcing, mailbox):
    publication = announcing.publish(1)
    mailbox.responses.enqueue(smtp_responses.respond_with("554 5.6.0 Refused", stage="DATA"))
    run_dispatcher()
    announcing.mark_not_live(publication)
    operator = User.objects.create_superuser("operator")
    assert resend_notifications(operator, Notification.objects.all()) == 1
    run_dispatcher()
    assert not announcing.count_emails()


def test_republishing_sends_remainder_with_new_link(announcing, publishing, mailbox):
    publication = announcing.publish(4)
    record_outcome = announcing.claim_emails(1)
    pending = Notification.objects.filter(channel="email", status="pending")
    defer_emails(mailbox, pending.first().address)
    run_dispatcher()
    announcing.mark_not_live(publication)
    new_publication = publishing.approve_new_revision(publication)
    run_dispatcher()
    record_outcome(NOT_SENT)
    run_dispatcher_with_retries()

    announcing.assert_each_notified_once()
    new_url = reload_row(new_publication).placement.remote_url
    assert [new_url in email.text for email in mailbox.messages] == [False, False, True, True]
    assert new_publication.revision.title in mailbox.messages[-1].subject
    assert Notification.objects.filter(channel="in_app", status="sent").count() == 4


def test_republishing_covers_unexpanded_subscribers(announcing, publishing, settings, monkeypatch):
    monkeypatch.setattr(expansion, "BATCH_SIZE", 2)
    settings.ANNOUNCEMENT_DELAY = timedelta(minutes=5)
    publication = announcing.publish(5)
    announcing.end_delay()
    AnnouncementTask().process_batch()
    announcing.send_emails()
    announcing.mark_not_live(publication)
    publishing.approve(publication.article)
    run_dispatcher()
    assert announcing.count_emails().total() == 2
    announcing.end_delay()
    run_dispatcher()
    announcing.assert_each_notified_once()


def test_republishing_does_not_repeat_finished_announcement(announcing, publishing):
    publication = announcing.publish(2)
    run_dispatcher()
    announcing.mark_not_live(publication)
    publishing.approve(publication.article)
    run_dispatcher()
    announcing.assert_each_notified_once()
    events = get_journal_actions(publication.article)
    assert [event for event in events if event.startswith("announce")] == ["announced"]


def test_republishing_after_retention_sends_nothing(announcing, publishing, mailbox, settings):
    publication = announcing.publish(2)
    defer_emails(mailbox, announcing.addresses[0])
    run_dispatcher()
    announcing.mark_not_live(publication)
    run_dispatcher()
    settings.KEEP_NOTIFICATIONS = timedelta(0)
    assert prune_history()["notifications"] == 4
    publishing.approve(publication.article)
    run_dispatcher()
    assert announcing.count_emails().total() == 1
    card = announcing.open_card()
    assert "no longer kept" in card.text
    assert "Send now" not in card.links


@pytest.mark.parametrize("delay_seconds", [0, 300])
@pytest.mark.parametrize("is_linked_post", [True, False])
def test_article_live_elsewhere(
    announcing, publishing, mailbox, settings, is_linked_post, delay_seconds
):
    settings.ANNOUNCEMENT_DELAY = timedelta(seconds=delay_seconds)
    destinations = [publishing.site, publishing.create_destination("other")]
    article = announcing.publish(2, destinations=destinations).article
    link = Announcement.objects.get().link
    removed, remaining = sorted(
        article.placements.all(), key=lambda row: (row.remote_url == link) != is_linked_post
    )
    announcing.mark_not_live(removed.publications.get())
    announcing.end_delay()
    run_dispatcher()
    if is_linked_post:
        assert not announcing.count_emails()
        announcing.open_card().click("Send now").submit()
        run_dispatcher()
    announcing.assert_each_notified_once()
    assert all(remaining.remote_url in email.text for email in mailbox.messages)
