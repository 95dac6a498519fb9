import pytest

from ops.demo.servers import http_responses
from publishing.delivery.recovery import run_due_lookups
from publishing.destinations.wordpress.steps import POST_EDITED
from tests.support.publishing import get_publish_state, reload_row
from tests.wordpress.blog import is_create_request, is_publish_request


@pytest.fixture(autouse=True)
def enable_cache(proxy):
    proxy.caches_reads = True


def test_remote_edit_is_detected(publishing, blog):
    first = publishing.create_sent_publication()
    second = publishing.approve_new_revision(first)
    publishing.dispatch()
    assert get_publish_state(second) == "published"
    blog.run_php_on_post("wp_update_post(['ID' => $id, 'post_title' => 'Remote']);")
    third = publishing.approve_new_revision(second)
    publishing.dispatch()
    assert (reload_row(third).reason, blog.titles) == (POST_EDITED, ["Remote"])


def test_lost_create_finds_draft(publishing, blog, proxy):
    proxy.responses.enqueue(http_responses.reset_connection(accept=True), when=is_create_request)
    publication = publishing.create_sent_publication()
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    assert get_publish_state(publication) == "published"
    assert (len(blog.titles), blog.get_posts("draft")) == (1, [])


def test_lost_publish_is_not_written_again(publishing, blog, proxy):
    proxy.responses.enqueue(http_responses.reset_connection(accept=True), when=is_publish_request)
    publication = publishing.create_sent_publication()
    publishing.advance_time(minutes=1)
    run_due_lookups()
    publishing.dispatch()
    assert get_publish_state(publication) == "published"
    assert len(list(filter(is_publish_request, proxy.request_log))) == 1
