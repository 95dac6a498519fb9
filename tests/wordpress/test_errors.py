import pytest

from ops.demo.servers import http_responses
from publishing import actions
from publishing.destinations.wordpress import client, steps
from tests.support.publishing import get_publish_state, reload_row

REMOTE_EDITS = {
    "title": "wp_update_post(['ID' => $id, 'post_title' => 'Их заголовок']);",
    "markup": """$text = str_replace('<p>', '<p class="big">', get_post($id)->post_content);
        wp_update_post(['ID' => $id, 'post_content' => $text]);""",
    "tags": "wp_set_post_tags($id, 'Их метка');",
    "status": "wp_update_post(['ID' => $id, 'post_status' => 'private']);",
}
PLUGIN_WITH_OUTPUT = "echo '<b>Warning</b>: [] {\"a\": 1}'; flush();"


def publish_update(publishing, publication):
    update = publishing.approve_new_revision(publication)
    publishing.dispatch()
    return reload_row(update)


def check_connection(publishing):
    return actions.check_destination(publishing.manager, publishing.site)


@pytest.mark.parametrize("edited_field", REMOTE_EDITS)
def test_remote_edit_requires_overwrite(publishing, blog, edited_field):
    first = publishing.create_sent_publication()
    blog.run_php_on_post(REMOTE_EDITS[edited_field])
    edited_posts = blog.get_posts()
    second = publish_update(publishing, first)
    assert (second.problem, blog.get_posts()) == ("edited_there", edited_posts)
    publishing.apply_decision("overwrite_post", second, publishing.editor)
    publishing.dispatch()
    assert blog.titles == [second.revision.title]


def test_plugin_rewrite_is_not_conflict(publishing, blog, wordpress):
    wordpress.add_plugin("add_filter('title_save_pre', fn($title) => \"$title!\");")
    second = publish_update(publishing, publishing.create_sent_publication())
    assert blog.titles == [f"{second.revision.title}!"]


def test_trashed_post_is_not_restored(publishing, blog):
    first = publishing.create_sent_publication()
    blog.run_php_on_post("wp_trash_post($id);")
    second = publish_update(publishing, first)
    assert (second.reason, second.problem) == (steps.POST_TRASHED, "post_missing")
    assert blog.titles == []
    blog.run_php_on_post("wp_untrash_post($id); wp_publish_post($id);")
    publishing.approve(second.article)
    publishing.dispatch()
    assert blog.titles == [second.revision.title]


@pytest.mark.parametrize("link", ["/новый/", "/?p={ID}", "/wp-admin/post.php?post={ID}"])
def test_linked_post_is_not_overwritten(publishing, blog, proxy, link):
    first = publishing.create_sent_publication()
    blog.delete_posts()
    publishing.create_sent_publication(title="Новый")
    second = publish_update(publishing, first)
    publishing.apply_decision(
        "link_post", second, url=proxy.url + link.format(**blog.get_posts()[0])
    )
    publishing.dispatch()
    assert (reload_row(second).problem, blog.titles) == ("edited_there", ["Новый"])
    assert reload_row(second).explanation.endswith("«Новый»")


def test_revoked_password_despite_plugin_output(publishing, blog, wordpress):
    wordpress.add_plugin(PLUGIN_WITH_OUTPUT)
    assert publishing.create_sent_publication().publish_state == "published"
    blog.revoke_credentials()
    rejected = publishing.create_sent_publication()
    assert (rejected.reason, len(blog.titles)) == (client.PASSWORD_REJECTED, 1)
    assert "rest_forbidden_status" in rejected.attempts.last().reply


def test_stripped_authorization_header_reason(publishing, wordpress):
    wordpress.add_plugin("unset($_SERVER['PHP_AUTH_USER'], $_SERVER['PHP_AUTH_PW']);")
    assert check_connection(publishing).reason == client.PASSWORD_REJECTED
    assert publishing.create_sent_publication().reason == client.PASSWORD_REJECTED


def test_insufficient_role_reason(publishing, blog, wordpress):
    publishing.configure_site(
        username="intern", password=wordpress.add_user("intern", "contributor")
    )
    assert check_connection(publishing).reason == client.FORBIDDEN
    assert publishing.create_sent_publication().reason == client.FORBIDDEN
    assert blog.titles == []


@pytest.mark.parametrize("status", [200, 404])
def test_non_wordpress_site_reason(publishing, proxy, status):
    proxy.responses.set_default(http_responses.respond_with(status, "<html>Hello</html>"))
    assert check_connection(publishing).reason == client.NOT_WORDPRESS
    assert publishing.create_sent_publication().reason == client.NOT_WORDPRESS


def test_error_after_publish_is_success(publishing, blog, wordpress):
    wordpress.add_plugin("""add_filter('rest_request_after_callbacks', fn($result, $_, $request) =>
        $request['status'] === 'publish' ? new WP_Error('no', 'No', ['status' => 403]) : $result,
        10, 3);""")
    publication = publishing.create_sent_publication(title="Парк")
    assert (get_publish_state(publication), blog.titles) == ("published", ["Парк"])


def test_pending_status_is_not_published(publishing, blog, wordpress):
    wordpress.add_plugin(
        "add_filter('status_save_pre', fn($s) => $s == 'publish' ? 'pending' : $s);"
    )
    assert publishing.create_sent_publication().reason == steps.POST_NOT_PUBLISHED
    assert blog.titles == []


def test_rejected_image_blocks_post(publishing, blog, wordpress, create_image):
    wordpress.add_plugin("add_filter('upload_mimes', fn() => ['gif' => 'image/gif']);")
    rejected = publishing.create_sent_publication(cover=create_image())
    assert rejected.reason == client.UPLOAD_REFUSED
    assert (rejected.publish_state, blog.titles) == ("rejected", [])


def test_server_has_no_network_access(wordpress, receiver):
    assert wordpress.run_php(f"return is_wp_error(wp_remote_get('{receiver.url}/x'));")
    assert receiver.request_log == []
