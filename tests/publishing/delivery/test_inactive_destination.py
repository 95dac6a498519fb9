"""A destination that is not in use gets no request."""

from datetime import timedelta

from django.utils import timezone

from publishing.delivery.recovery import run_due_lookups
from tests.support.publishing import get_publish_state


def test_scheduled_article_waits_until_reactivation(publishing, receiver):
    blog = publishing.create_destination("blog")
    publishing.create_approved_publication(
        publish_at=timezone.now() + timedelta(hours=1), destinations=[publishing.site, blog]
    )
    publishing.configure_site(is_active=False)
    publishing.advance_time(days=1)
    publishing.dispatch()
    assert [request.path for request in receiver.request_log] == ["/blog"]

    publishing.configure_site(is_active=True)
    publishing.dispatch()
    assert [request.path for request in receiver.request_log] == ["/blog", "/site"]


def test_resend_and_lookup_are_not_sent(publishing, receiver):
    publishing.configure_site(duplicate_window_seconds=3600, lookup_url=receiver.lookup_url)
    publication = publishing.create_unknown_publication(live=True)
    publishing.configure_site(is_active=False)
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    assert (run_due_lookups(), len(receiver.request_log)) == (0, 1)

    publishing.configure_site(is_active=True)
    assert (run_due_lookups(), get_publish_state(publication)) == (1, "published")
