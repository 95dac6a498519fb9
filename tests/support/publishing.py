"""Test harness for publishing: staff accounts, a fake receiver and the real worker."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier
from uuid import uuid4

import uvloop
from django.db import connection
from django.db.models import F
from django.db.models.functions import Now

from notifications.models import Contact, Notification, RecipientSettings
from notifications.templating.defaults import install_default_templates
from ops.demo.servers import http_responses
from outbound.worker.worker import Worker
from publishing import actions
from publishing.delivery.queue import PublicationQueue
from publishing.delivery.recovery import sweep_stale_publications
from publishing.models import Publication
from publishing.notify.subscribers import AnnouncementTask
from tests.support.factories import StaffFactory


class PublishingHarness:
    """Creates a user for each role and `site`, a webhook destination that points to `receiver`.

    `dispatch` uses other connections, so a test that calls it needs `transactional_db`.
    """

    def __init__(self, receiver):
        install_default_templates()
        self.receiver = receiver
        self.queue = PublicationQueue()
        self.editor = StaffFactory()
        self.senior = StaffFactory(role="Senior editor")
        self.manager = StaffFactory(role="Destination manager")
        self.site = self.create_destination("site")

    def create_destination(self, name, **values):
        defaults = {"name": name, "kind": "webhook", "url": f"{self.receiver.url}/{name}"}
        return actions.save_destination(self.manager, defaults | values)

    def configure_site(self, **values):
        """Update the settings of `site` with `values`."""
        self.site = actions.save_destination(self.manager, values, self.site)

    def create_subscriber(self, **values):
        contact = Contact.objects.create(**{"email": f"{uuid4().hex}@example.com"} | values)
        RecipientSettings.objects.create(user_id=contact.user_id, subscribed=True)
        return contact

    def create_article(self, **changes):
        defaults = {
            "title": "Квартиры у парка",
            "body": "<p>Текст</p>",
            "destinations": [self.site],
        }
        return actions.create_article(self.editor, defaults | changes)

    def approve(self, article, user=None):
        """Approve the latest revision of `article`, and return the queued publications."""
        article.refresh_from_db()
        return actions.approve_article(user or self.editor, article, revision=article.revision)

    def create_approved_publication(self, **changes):
        return self.approve(self.create_article(**changes))[0]

    def approve_new_revision(self, publication, user=None):
        """Edit the article, approve it, and return the new revision's publication."""
        article = actions.edit_article(self.editor, publication.article, {"title": uuid4().hex})
        return self.approve(article, user)[0]

    def create_sent_publication(self, *responses, **changes):
        """Approve and dispatch a new article. The receiver replies with `responses` first."""
        self.receiver.responses.enqueue(*responses)
        publication = self.create_approved_publication(**changes)
        self.dispatch()
        return reload_row(publication)

    def create_unknown_publication(self, *, live=False, **changes):
        """Send an article whose response is lost. With `live`, the receiver creates the post."""
        publication = self.create_sent_publication(
            http_responses.reset_connection(accept=live), **changes
        )
        assert publication.publish_state == "unknown"
        return publication

    def apply_decision(self, decision_name, publication, user=None, **values):
        """Apply a decision about the current attempt, as `user` or as the senior editor."""
        attempt = reload_row(publication).attempt
        return actions.apply_decision(
            user or self.senior, decision_name, publication, attempt=attempt, **values
        )

    def dispatch(self):
        """Run the real worker until nothing is due."""
        uvloop.run(Worker([PublicationQueue(), AnnouncementTask()], until_idle=True).run())

    def claim_job(self):
        """Claim and return one job, for a test that must stop between the worker's steps."""
        (job,) = self.queue.claim(uuid4(), 1).jobs
        return job

    def send_job(self, job):
        """Send `job`, and return its outcome without recording it."""
        return uvloop.run(self.queue.send(job))

    def create_swept_publication(self):
        """Return a publication that timed out, and a function that records its late result."""
        publication = self.create_approved_publication()
        job = self.claim_job()
        outcome = self.send_job(job)
        self.expire_leases()
        assert sweep_stale_publications() == 1
        return reload_row(publication), lambda: self.queue.record([(job, outcome)])

    def expire_leases(self):
        Publication.objects.filter(publish_state="publishing").update(lease_until=Now())

    def advance_time(self, **duration):
        """Simulate that `duration` has passed, by moving the publications' timestamps back."""
        fields = ("due_at", "lookup_due_at", "failing_since")
        Publication.objects.update(**{name: F(name) - timedelta(**duration) for name in fields})

    def get_notified_staff(self, kind):
        """Return the recipient's account for each in-app notification of `kind`."""
        inbox = Notification.objects.filter(kind=kind, channel="in_app").order_by("pk")
        return [Contact.objects.get(pk=row.recipient_id).account for row in inbox]


def run_concurrently(*calls):
    """Start `calls` simultaneously in threads, and return each one's result or exception."""
    barrier = Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(run_call, call) for call in calls]
    return [future.exception() or future.result() for future in futures]


def reload_row(row):
    return type(row).objects.get(pk=row.pk)


def get_publish_state(row):
    return reload_row(row).publish_state


def get_journal_actions(row):
    return list(row.journal.values_list("event", flat=True))


def get_attempt_results(publication):
    return list(publication.attempts.values_list("result", flat=True))
