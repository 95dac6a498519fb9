import signal
from datetime import timedelta
from threading import Thread
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.utils import timezone

from notifications.channels.registry import build_adapter
from notifications.contacts.merge import ContactUpdate
from notifications.contacts.sync import apply_contact_updates
from notifications.delivery.actions import dismiss_notifications, resend_notifications
from notifications.delivery.queue import ChannelQueue
from notifications.delivery.recovery import sweep_stale_notifications
from notifications.delivery.transitions import EXPIRED, MAX_FAILURES
from notifications.models import Contact, Notification, Provider
from notifications.preferences.actions import update_settings
from outbound.outcome import Outcome, Result
from outbound.worker.queues import START_TIMED_OUT
from tests.support.dispatching import expire_leases, run_dispatcher, skip_retry_delays
from tests.support.factories import ContactFactory, create_notifications
from tests.support.fakes import smtp_responses

pytestmark = pytest.mark.django_db(transaction=True)

emails = Notification.objects.filter(channel="email")


@pytest.fixture
def contact():
    return ContactFactory()


def get_email_statuses():
    return sorted(emails.values_list("status", flat=True))


def run_due_retries():
    skip_retry_delays()
    run_dispatcher()


def set_contact_email(user_id, email):
    apply_contact_updates([ContactUpdate(user_id=user_id, details={"email": email})])


class TestNoDuplicates:
    def test_two_dispatchers_send_once(self, mailbox, processes):
        contacts = ContactFactory.create_batch(100)
        create_notifications(*contacts)
        mailbox.responses.set_default(smtp_responses.respond_after(0.1))

        dispatchers = [
            processes.start_command("dispatch", "--until-idle", EMAIL_CONCURRENCY=4)
            for _ in range(2)
        ]

        assert [dispatcher.wait(120) for dispatcher in dispatchers] == [0, 0]
        received_addresses = sorted(mail.recipients[0] for mail in mailbox.messages)
        assert received_addresses == sorted(contact.email for contact in contacts)

    def test_late_acceptance_is_not_resent(self, contact, mailbox, processes, wait_until):
        create_notifications(contact)
        mailbox.responses.enqueue(smtp_responses.hold_response())
        dispatcher = processes.start_command("dispatch", "--until-idle")
        wait_until(lambda: mailbox.held_count)

        expire_leases()
        sweep_stale_notifications()
        run_dispatcher()
        assert get_email_statuses() == ["unknown"]

        mailbox.release_responses()
        dispatcher.wait(60)
        assert (get_email_statuses(), len(mailbox.messages)) == (["sent"], 1)

    def test_kill_leaves_in_flight_unknown(self, mailbox, processes, wait_until):
        create_notifications(*ContactFactory.create_batch(30))
        mailbox.responses.enqueue(*[smtp_responses.accept_without_response()] * 3)
        dispatcher = processes.start_command("dispatch", EMAIL_CONCURRENCY=3)
        wait_until(lambda: len(mailbox.messages) == 3)
        dispatcher.kill()

        expire_leases()
        sweep_stale_notifications()
        run_dispatcher()

        assert get_email_statuses() == ["sent"] * 27 + ["unknown"] * 3
        assert len({mail.recipients[0] for mail in mailbox.messages}) == len(mailbox.messages) == 30

    def test_sigterm_finishes_in_flight_sends(self, contact, mailbox, processes, wait_until):
        create_notifications(contact)
        mailbox.responses.enqueue(smtp_responses.hold_response())
        dispatcher = processes.start_command("dispatch")
        wait_until(lambda: mailbox.held_count)

        dispatcher.send_signal(signal.SIGTERM)
        mailbox.release_responses()

        assert (dispatcher.wait(60), get_email_statuses()) == (0, ["sent"])

    def test_result_survives_database_outage(
        self, contact, mailbox, processes, postgres, wait_until
    ):
        create_notifications(contact)
        mailbox.responses.enqueue(smtp_responses.hold_response())
        dispatcher = processes.start_command("dispatch")
        wait_until(lambda: mailbox.held_count)

        postgres.stop(immediate=True)
        connection.close()
        mailbox.release_responses()
        wait_until(lambda: "database-retry" in dispatcher.output)
        postgres.start()

        wait_until(lambda: get_email_statuses() == ["sent"])
        assert len(mailbox.messages) == 1


class TestUnknown:
    def test_normal_is_not_resent(self, contact, mailbox):
        create_notifications(contact)
        mailbox.responses.enqueue(smtp_responses.accept_then_disconnect())

        run_dispatcher()
        run_due_retries()

        assert (get_email_statuses(), len(mailbox.messages)) == (["unknown"], 1)

    def test_critical_resend_keeps_message_id(self, contact, mailbox):
        create_notifications(contact, kind="BookingPaid")
        mailbox.responses.enqueue(smtp_responses.accept_then_disconnect())

        run_dispatcher()

        first, second = mailbox.messages
        assert first.message["Message-ID"] == second.message["Message-ID"]
        assert get_email_statuses() == ["sent"]

    @pytest.mark.parametrize(
        ("second_response", "expected_count"),
        [
            (smtp_responses.accept_then_disconnect(), 2),
            (smtp_responses.respond_with("554 5.6.0 No", stage="DATA"), 1),
        ],
    )
    def test_unaccepted_resend_stays_unknown(
        self, contact, mailbox, second_response, expected_count
    ):
        create_notifications(contact, kind="BookingPaid")
        mailbox.responses.enqueue(smtp_responses.accept_then_disconnect(), second_response)

        run_dispatcher()
        run_due_retries()

        assert (get_email_statuses(), len(mailbox.messages)) == (["unknown"], expected_count)

    def test_consecutive_unknowns_pause_channel(self, mailbox, settings):
        settings.EMAIL_CONCURRENCY = 1
        create_notifications(*ContactFactory.create_batch(20))
        mailbox.responses.set_default(smtp_responses.accept_then_disconnect())

        run_dispatcher()

        assert get_email_statuses() == ["pending"] * 15 + ["unknown"] * 5

    def test_expired_leases_do_not_pause(self, mailbox):
        create_notifications(*ContactFactory.create_batch(8))
        queue = ChannelQueue("email", build_adapter("email"))
        jobs = queue.claim(uuid4(), 8).jobs
        expire_leases()
        queue.record([(job, Outcome(result=Result.UNKNOWN)) for job in jobs])

        create_notifications(ContactFactory())
        run_dispatcher()

        assert (get_email_statuses(), len(mailbox.messages)) == (["sent"] + ["unknown"] * 8, 1)

    def test_unstarted_send_does_not_reset_breaker(self, mailbox):
        create_notifications(*ContactFactory.create_batch(8))
        queue = ChannelQueue("email", build_adapter("email"))
        unstarted_job, *timed_out_jobs = queue.claim(uuid4(), 8).jobs

        unknown_results = [(job, Outcome(result=Result.UNKNOWN)) for job in timed_out_jobs]
        queue.record([(unstarted_job, START_TIMED_OUT), *unknown_results])

        assert Provider.objects.get().paused_at


class TestFailures:
    def test_temporary_rejection_is_retried(self, contact, mailbox):
        create_notifications(contact)
        mailbox.responses.enqueue(smtp_responses.respond_with("450 4.2.0 Greylisted", stage="RCPT"))

        run_dispatcher()
        assert emails.get().deliver_after > timezone.now()
        run_due_retries()

        assert (get_email_statuses(), len(mailbox.messages)) == (["sent"], 1)

    def test_retry_limit_fails_notification(self, contact, mailbox):
        create_notifications(contact)
        emails.update(failures=MAX_FAILURES - 1)
        mailbox.responses.enqueue(
            smtp_responses.respond_with("452 4.2.2 Mailbox full", stage="RCPT")
        )

        run_dispatcher()

        assert get_email_statuses() == ["failed"]
        assert "Mailbox full" in emails.get().reply

    def test_suppression_lasts_until_address_changes(self, contact, mailbox):
        mailbox.responses.enqueue(
            smtp_responses.respond_with("550 5.1.1 No such user", stage="RCPT")
        )
        for _ in range(2):
            create_notifications(contact)
            run_dispatcher()
        assert (get_email_statuses(), mailbox.messages) == (["failed", "failed"], [])

        set_contact_email(contact.pk, "new@example.com")
        create_notifications(contact)
        run_dispatcher()

        assert [mail.recipients for mail in mailbox.messages] == [["new@example.com"]]

    def test_relay_error_consumes_no_retries(self, mailbox):
        create_notifications(*ContactFactory.create_batch(40))
        mailbox.responses.set_default(
            smtp_responses.respond_with("554 5.7.1 Relay access denied", stage="RCPT")
        )

        for _ in range(MAX_FAILURES + 1):
            run_due_retries()
        assert Provider.objects.get(channel="email").paused_at
        assert set(emails.values_list("status", "failures")) == {("pending", 0)}

        mailbox.responses.clear()
        run_due_retries()
        assert len(mailbox.messages) == 40
        assert not Provider.objects.get(channel="email").paused_at

    def test_probe_uses_another_message(self, contact, mailbox, processes, wait_until):
        rejection = smtp_responses.respond_with("554 5.7.1 Relay access denied", stage="RCPT")
        mailbox.responses.set_default(rejection, when=lambda address: address == contact.email)
        create_notifications(contact, kind="BookingPaid")
        run_dispatcher()

        create_notifications(*ContactFactory.create_batch(5))
        processes.start_command("dispatch")

        assert wait_until(lambda: len(mailbox.messages) == 5)

    def test_delivery_resumes_after_outage(self, mailbox):
        create_notifications(*ContactFactory.create_batch(5))
        mailbox.stop()
        run_dispatcher()

        mailbox.start()
        run_due_retries()

        assert len(mailbox.messages) == 5


class TestPreconditions:
    def test_opt_out_cancels_pending_row(self, contact, mailbox):
        create_notifications(contact)
        update_settings(contact.pk, choices={"DealCreated": {"email": False}})

        run_dispatcher()

        assert (get_email_statuses(), mailbox.messages) == (["cancelled"], [])

    def test_current_address_is_used(self, contact, mailbox):
        create_notifications(contact)
        Contact.objects.update(email="moved@example.com")

        run_dispatcher()

        assert [mail.recipients for mail in mailbox.messages] == [["moved@example.com"]]

    def test_late_contact_receives_email(self, mailbox):
        user_id = uuid4()
        create_notifications(user_id)
        emails.update(created_at=timezone.now() - timedelta(hours=1))
        run_dispatcher()

        set_contact_email(user_id, "late@example.com")
        run_dispatcher()

        assert len(mailbox.get_messages_to("late@example.com")) == 1

    def test_concurrent_contact_receives_email(self, mailbox):
        user_id = uuid4()
        thread = Thread(
            target=lambda: (set_contact_email(user_id, "late@example.com"), connection.close())
        )
        with transaction.atomic():
            create_notifications(user_id)
            thread.start()
            thread.join()

        run_dispatcher()

        assert len(mailbox.get_messages_to("late@example.com")) == 1

    @pytest.mark.parametrize("expire_rows", [run_dispatcher, sweep_stale_notifications])
    def test_expiry_spares_in_app_row(self, contact, mailbox, expire_rows):
        create_notifications(contact, occurred_at=timezone.now() - timedelta(hours=73))

        expire_rows()
        assert (get_email_statuses(), emails.get().reason) == (["failed"], EXPIRED)
        run_dispatcher()

        assert Notification.objects.get(channel="in_app").status == "sent"
        assert mailbox.messages == []

    def test_critical_is_sent_first(self, mailbox, settings):
        settings.EMAIL_CONCURRENCY = 1
        create_notifications(*ContactFactory.create_batch(20))
        create_notifications(critical_contact := ContactFactory(), kind="BookingPaid")

        run_dispatcher()

        assert mailbox.messages[0].recipients == [critical_contact.email]


class TestOperatorActions:
    def test_resend_renews_lifetime(self, contact, mailbox, admin_user):
        create_notifications(contact, occurred_at=timezone.now() - timedelta(days=30))
        run_dispatcher()

        assert resend_notifications(admin_user, Notification.objects.all()) == 1
        run_dispatcher()

        assert len(mailbox.messages) == 1

    def test_stale_resend_is_ignored(self, contact, mailbox, admin_user):
        create_notifications(contact)
        mailbox.responses.set_default(smtp_responses.accept_then_disconnect())
        run_dispatcher()
        seen_at = timezone.now()

        for _ in range(2):
            resend_notifications(admin_user, emails, seen_at=seen_at)
            run_dispatcher()

        assert len(mailbox.messages) == 2

    @pytest.mark.parametrize("operation", [resend_notifications, dismiss_notifications])
    def test_operations_require_permission(self, operation):
        with pytest.raises(PermissionDenied):
            operation(User.objects.create_user("editor", is_staff=True), emails)
