"""Test harness for announcements, which counts emails at the fake SMTP server."""

from collections import Counter
from uuid import uuid4

import uvloop
from django.db.models.functions import Now

from notifications.models import Contact, RecipientSettings
from notifications.services import build_channel_queues
from outbound.worker.worker import Worker
from publishing.models import Announcement
from tests.support.admin_client import AdminClient


class AnnouncementHarness:
    def __init__(self, publishing, mailbox):
        self.publishing = publishing
        self.mailbox = mailbox
        self.addresses = []

    def create_subscribers(self, count):
        self.addresses = [f"reader{index}@example.com" for index in range(count)]
        contacts = Contact.objects.bulk_create(Contact(email=email) for email in self.addresses)
        RecipientSettings.objects.bulk_create(
            RecipientSettings(user_id=contact.user_id, subscribed=True) for contact in contacts
        )

    def publish(self, subscriber_count, **changes):
        """Create subscribers and publish an article. Due messages are queued but not sent."""
        self.create_subscribers(subscriber_count)
        return self.publishing.create_sent_publication(**changes)

    def mark_not_live(self, publication):
        self.publishing.apply_decision("mark_not_live", publication)

    def claim_emails(self, limit):
        """Claim up to `limit` emails, and return a function that records one outcome for all."""
        (queue,) = build_channel_queues()
        jobs = queue.claim(uuid4(), limit).jobs
        assert len(jobs) == limit
        return lambda outcome: queue.record([(job, outcome) for job in jobs])

    def send_emails(self):
        """Run only the email queue until it is idle, so that no announcement is tracked."""
        uvloop.run(Worker(build_channel_queues(), until_idle=True).run())

    def count_emails(self):
        """Return the number of emails that each subscriber has received, omitting zeros."""
        recipients = (email.recipients[0] for email in list(self.mailbox.messages))
        return Counter(address for address in recipients if address.startswith("reader"))

    def assert_each_notified_once(self):
        assert self.count_emails() == Counter(self.addresses)

    def end_delay(self):
        Announcement.objects.update(due_at=Now())

    def open_card(self):
        article = Announcement.objects.get().article
        return AdminClient(self.publishing.editor).open_article(article, "card")
