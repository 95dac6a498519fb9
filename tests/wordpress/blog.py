"""Inspects and modifies the WordPress test site directly, bypassing Vestnik's adapter."""

import re
from html import unescape
from urllib.request import urlopen
from uuid import uuid4

from ops.demo.servers.ports import HOST


def match_request(method, route):
    """Return a predicate for a scripted response's `when`. `route` is a regular expression."""
    return lambda request: (
        request.method == method and re.fullmatch(f"/wp/v2/{route}", request.query["rest_route"])
    )


is_create_request = match_request("POST", "posts")
is_publish_request = match_request("POST", r"posts/\d+")


class Blog:
    """The WordPress site. It is also the `service` of the conformance suite."""

    can_look_up = True
    is_visible_step = staticmethod(is_publish_request)

    def __init__(self, wordpress, proxy, password):
        self.wordpress, self.server, self.secret = wordpress, proxy, password
        login = {"username": "author", "password": password}
        self.settings = {"kind": "wordpress", "url": proxy.url, **login}
        self.is_revoked = False

    def get_posts(self, status="publish", post_type="post"):
        where = f"post_type = '{post_type}' AND post_status = '{status}'"
        return self.wordpress.run_sql(f"SELECT * FROM wp_posts WHERE {where} ORDER BY ID")

    @property
    def titles(self):
        return [unescape(post["post_title"]) for post in self.get_posts()]

    @property
    def images(self):
        return self.get_posts("inherit", "attachment")

    @property
    def tags(self):
        rows = self.wordpress.run_sql(
            "SELECT name, count FROM wp_terms JOIN wp_term_taxonomy USING (term_id)"
            " WHERE taxonomy = 'post_tag'"
        )
        return sorted((unescape(row["name"]), int(row["count"])) for row in rows)

    @property
    def link(self):
        return self.run_php_on_post("return get_permalink($id);")

    def run_php_on_post(self, code):
        """Run the PHP `code` as the administrator, with the newest post's ID in `$id`."""
        newest = "get_posts(['post_status' => ['any', 'trash'], 'orderby' => 'ID'])[0]->ID"
        return self.wordpress.run_php(f"wp_set_current_user(1); $id = {newest}; {code}")

    def fetch_path(self, path):
        """Return the body of an anonymous GET of `path` that bypasses the proxy."""
        with urlopen(f"http://{HOST}:{self.wordpress.port}{path}") as response:
            return response.read()

    def revoke_credentials(self):
        self.is_revoked = True
        self._rename_meta("_application_passwords", "revoked")

    def restore_credentials(self):
        if self.is_revoked:
            self._rename_meta("revoked", "_application_passwords")

    def renew_credentials(self):
        name = f"author-{uuid4().hex}"
        return {"username": name, "password": self.wordpress.add_user(name, "author")}

    def delete_posts(self):
        self.run_php_on_post("wp_delete_post($id, true);")

    def _rename_meta(self, old, new):
        author = "(SELECT ID FROM wp_users WHERE user_login = 'author')"
        where = f"meta_key = '{old}' AND user_id = {author}"
        self.wordpress.run_sql(f"UPDATE wp_usermeta SET meta_key = '{new}' WHERE {where}")
