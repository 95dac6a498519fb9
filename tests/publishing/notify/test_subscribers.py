"""Subscribers are notified once per article, separately from publishing it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from notifications.models import Notification, Priority, Template
from ops.demo.servers import http_responses
from publishing.delivery.recovery import run_due_lookups
from publishing.models import Announcement
from publishing.notify.subscribers import AnnouncementTask
from tests.support.admin_client import AdminClient
from tests.support.publishing import get_publish_state


def get_announcement_emails():
    return Notification.objects.filter(kind="ArticlePublished", channel="email")


def get_card_text(publishing, article):
    return AdminClient(publishing.editor).open_article(article, "card").text


def publish_without_announcing(publishing):
    publication = publishing.create_approved_publication()
    job = publishing.claim_job()
    publishing.queue.record([(job, publishing.send_job(job))])
    return publication


def test_announces_once_per_article(publishing, receiver):
    subscriber = publishing.create_subscriber()
    first = publishing.create_sent_publication(
        destinations=[publishing.site, publishing.create_destination("other")]
    )
    publishing.approve_new_revision(first)
    publishing.dispatch()
    notification = get_announcement_emails().get()
    assert (len(receiver.request_log), notification.address) == (4, subscriber.email)
    assert notification.deep_link in [post.url for post in receiver.posts]
    assert notification.priority == Priority.BULK


@pytest.mark.parametrize("source", ["person", "lookup"])
def test_announces_for_any_confirmation_source(publishing, receiver, source):
    publishing.create_subscriber()
    publishing.configure_site(lookup_url=receiver.lookup_url)
    publishing.create_sent_publication(http_responses.reject_request())
    publication = publishing.create_unknown_publication(live=True)
    assert not get_announcement_emails()
    if source == "lookup":
        run_due_lookups()
    else:
        publishing.apply_decision("confirm_published", publication)
    publishing.dispatch()
    assert get_announcement_emails().count() == 1


def test_publishing_skips_subscriber_queries(publishing):
    publishing.create_subscriber()
    with CaptureQueriesContext(connection) as queries:
        publication = publish_without_announcing(publishing)
        get_card_text(publishing, publication.article)
    assert get_publish_state(publication) == "published"
    assert [query for query in queries if "notifications_" in query["sql"]] == []


def test_batches_resume_after_crash(publishing, monkeypatch):
    monkeypatch.setattr("publishing.notify.expansion.BATCH_SIZE", 2)
    addresses = [publishing.create_subscriber().email for _ in range(5)]
    article = publish_without_announcing(publishing).article
    AnnouncementTask().process_batch()
    with monkeypatch.context() as patch:
        patch.setattr(Announcement, "save", lambda announcement: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            AnnouncementTask().process_batch()
    assert (get_announcement_emails().count(), get_publish_state(article)) == (2, "published")
    publishing.dispatch()
    assert sorted(get_announcement_emails().values_list("address", flat=True)) == sorted(addresses)


def test_announcements_run_round_robin(publishing, monkeypatch):
    monkeypatch.setattr("publishing.notify.expansion.BATCH_SIZE", 1)
    for _ in range(3):
        publishing.create_subscriber()
    for _ in range(2):
        publish_without_announcing(publishing)
    for _ in range(2):
        AnnouncementTask().process_batch()
    message_ids = get_announcement_emails().values_list("source_message_id", flat=True)
    assert sorted(message_ids) == sorted(Announcement.objects.values_list("message_id", flat=True))


def test_missing_template_delays_only_announcement(publishing):
    publishing.create_subscriber()
    Template.objects.filter(kind="ArticlePublished").delete()
    publication = publishing.create_sent_publication()
    assert get_publish_state(publication) == "published"
    assert Announcement.objects.get().notified_at is None
    assert "template is missing" in get_card_text(publishing, publication.article)


def test_card_omits_empty_announcement(publishing):
    article = publishing.create_sent_publication().article
    assert Announcement.objects.get().notified_at
    assert "Announcement to subscribers" not in get_card_text(publishing, article)
