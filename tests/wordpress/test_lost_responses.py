from concurrent.futures import ThreadPoolExecutor

import pytest

from ops.demo.servers import http_responses
from publishing.delivery.recovery import run_due_lookups, sweep_stale_publications
from tests.support.publishing import get_publish_state, reload_row
from tests.wordpress.blog import is_create_request, is_publish_request, match_request

REQUEST_MATCHERS = {
    "find the tag": match_request("GET", "tags"),
    "create the tag": match_request("POST", "tags"),
    "find the image": match_request("GET", "media"),
    "upload the image": match_request("POST", "media"),
    "find the post": lambda request: "order" in request.query,
    "find the draft": lambda request: request.query.get("status") == "draft",
    "create the draft": is_create_request,
    "read the draft": match_request("GET", r"posts/\d+"),
    "publish": is_publish_request,
}


def dispatch_after_backoff(publishing):
    publishing.advance_time(minutes=1)
    publishing.dispatch()


@pytest.mark.parametrize("name", REQUEST_MATCHERS)
def test_lost_response_creates_no_duplicates(publishing, blog, proxy, create_image, name):
    proxy.responses.enqueue(
        http_responses.respond_gateway_timeout(accept=True), when=REQUEST_MATCHERS[name]
    )
    publication = publishing.create_sent_publication(
        title="Парк", tags=["Москва"], cover=create_image()
    )
    dispatch_after_backoff(publishing)
    assert (get_publish_state(publication), proxy.responses.queued) == ("published", [])
    assert (blog.titles, blog.get_posts("draft")) == (["Парк"], [])
    assert (blog.tags, len(blog.images)) == ([("Москва", 1)], 1)


def test_lost_publish_request_is_resent(publishing, blog, proxy):
    proxy.responses.enqueue(http_responses.reset_connection(), when=is_publish_request)
    publication = publishing.create_sent_publication(title="Парк")
    run_due_lookups()
    assert (reload_row(publication).finding, len(blog.get_posts("draft"))) == ("not_found", 1)
    dispatch_after_backoff(publishing)
    assert (get_publish_state(publication), blog.titles) == ("published", ["Парк"])


def test_slow_create_leaves_extra_draft(publishing, blog, wordpress, tmp_path, wait_until):
    lock_file = tmp_path / "lock"
    wordpress.add_plugin(f"""add_filter('wp_insert_post_data', function ($post) {{
        if (@mkdir('{tmp_path}/once')) {{
            touch('{lock_file}');
            while (file_exists('{lock_file}')) {{ usleep(10000); clearstatcache(); }}
        }}
        return $post;
    }});""")
    publication = publishing.create_approved_publication(title="Парк")
    job = publishing.claim_job()
    with ThreadPoolExecutor() as pool:
        slow_send = pool.submit(publishing.send_job, job)
        try:
            wait_until(lock_file.exists)
            publishing.expire_leases()
            sweep_stale_publications()
            dispatch_after_backoff(publishing)
            assert (blog.titles, blog.get_posts("draft")) == (["Парк"], [])
        finally:
            lock_file.unlink()
    publishing.queue.record([(job, slow_send.result())])
    assert (blog.titles, len(blog.get_posts("draft"))) == (["Парк"], 1)
    assert reload_row(publication).placement.remote_id == blog.get_posts()[0]["ID"]


def test_late_publish_request_is_idempotent(publishing, blog, proxy, wait_until):
    publishing.configure_site(timeout_seconds=3)
    proxy.responses.enqueue(http_responses.hold_response(), when=is_publish_request)
    publication = publishing.create_sent_publication(title="Парк")
    wait_until(lambda: proxy.gate.held_count or dispatch_after_backoff(publishing))
    run_due_lookups()
    assert (get_publish_state(publication), blog.titles) == ("unknown", [])
    publishing.configure_site(timeout_seconds=30)
    dispatch_after_backoff(publishing)
    proxy.gate.release()
    publish_requests = [request for request in proxy.request_log if is_publish_request(request)]
    wait_until(lambda: sum(request.accepted for request in publish_requests) == 2)
    assert (get_publish_state(publication), blog.titles) == ("published", ["Парк"])


@pytest.mark.parametrize("arrived", [True, False])
def test_lookup_requires_matching_revision(publishing, blog, proxy, arrived):
    second = publishing.approve_new_revision(publishing.create_sent_publication())
    proxy.responses.enqueue(
        http_responses.reset_connection(accept=arrived), when=is_publish_request
    )
    publishing.dispatch()
    assert run_due_lookups() == arrived
    dispatch_after_backoff(publishing)
    third = publishing.approve_new_revision(second)
    publishing.dispatch()
    assert (get_publish_state(third), blog.titles) == ("published", [third.revision.title])


@pytest.mark.parametrize(
    "removal_code",
    ["wp_trash_post($id);", "wp_update_post(['ID' => $id, 'post_status' => 'draft']);"],
)
def test_resend_keeps_removed_post_offline(publishing, blog, proxy, removal_code):
    proxy.responses.enqueue(http_responses.reset_connection(accept=True), when=is_publish_request)
    publication = publishing.create_sent_publication()
    blog.run_php_on_post(removal_code)
    run_due_lookups()
    dispatch_after_backoff(publishing)
    assert (get_publish_state(publication), blog.titles) == ("unknown", [])


def test_unauthorized_lookup_fails(publishing, blog, proxy):
    proxy.responses.enqueue(http_responses.reset_connection(accept=True), when=is_publish_request)
    publication = publishing.create_sent_publication()
    blog.revoke_credentials()
    run_due_lookups()
    assert get_publish_state(publication) == "unknown"
    assert reload_row(publication).finding == "failed"
