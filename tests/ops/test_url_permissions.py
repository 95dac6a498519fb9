"""Requests every URL in the URLconf as each role, and checks it against url_permissions.txt."""

import re
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.db.models.functions import Now
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver
from PIL import Image
from rest_framework.authtoken.models import Token

from notifications.models import Notification, Provider
from notifications.preferences.unsubscribe import UnsubscribeLink
from publishing import actions
from tests.support.crm_events import build_raw_record, build_record, ingest_batch, make_user_id
from tests.support.factories import StaffFactory
from tests.support.publishing import PublishingHarness

ROLES = {
    "N": None,
    "E": "Editor",
    "S": "Senior editor",
    "D": "Destination manager",
    "O": "Notification operator",
}
# Each row is [method, route pattern, *role codes].
PERMISSION_TABLE = [
    line.split()
    for line in Path(__file__).with_name("url_permissions.txt").read_text().splitlines()
    if line and not line.startswith("#")
]

# The exact status of a permitted request, as (method, route pattern, status). The first match
# applies, and the default is 200.
EXPECTED_STATUSES = [
    ("POST", "/api/v1/articles/", 201),
    ("POST", "/api/v1/destinations/", 201),
    ("POST", "/api/v1/images/", 201),
    ("POST", "/admin/publishing/article/images/", 201),
    ("DELETE", "/api/v1/articles/<>/", 204),
    # These routes only redirect.
    ("*", "/", 302),
    ("*", "/api/", 302),
    ("*", "/i18n/setlang/", 302),
    ("*", "/inbox/mine/", 302),
    ("*", "/admin/r/<>/<>/", 302),
    ("*", "/admin/crm_ingest/*/<>/", 302),
    ("*", "/admin/notifications/*/<>/", 302),
    ("*", "/admin/notifications/provider/<>/change/", 302),
    ("*", "/admin/notifications/subscriber/<>/change/", 302),
    # The admin's catch-all route.
    ("*", "/admin/<>", 404),
    # The article has no risk to confirm, so the confirmation page redirects to it.
    ("*", "/admin/publishing/article/<>/approve/<>/", 302),
    # These views do not accept the method.
    ("GET", "/admin/publishing/article/images/", 400),
    ("GET", "/admin/logout/", 405),
    ("POST", "/admin/*/done/", 405),
    ("POST", "/admin/jsi18n/", 405),
    ("POST", "/healthz", 405),
    ("POST", "/readyz", 405),
    ("POST", "/images/*", 405),
    ("POST", "/inbox/*", 405),
    # These pass the permission check, and then conflict with the state of an unknown publication.
    ("GET", "/api/v1/articles/<>/announcement/", 404),
    ("POST", "/api/v1/articles/<>/announcement/*", 409),
    ("POST", "/api/v1/articles/<>/cancel/", 409),
    ("POST", "/api/v1/articles/<>/return/", 409),
    ("POST", "/api/v1/publications/<>/add_link/", 409),
    ("POST", "/api/v1/publications/<>/cancel/", 409),
    ("POST", "/api/v1/publications/<>/dismiss/", 409),
    ("POST", "/api/v1/publications/<>/dismiss_duplicate/", 409),
    ("POST", "/api/v1/publications/<>/link_post/", 409),
    ("POST", "/api/v1/publications/<>/mark_not_live/", 409),
    ("POST", "/api/v1/publications/<>/overwrite_post/", 409),
    ("POST", "/api/v1/publications/<>/post_as_new/", 409),
]
# These requests are valid only for a draft. All other article routes use an approved article.
DRAFT_ENDPOINTS = {("DELETE", "/api/v1/articles/<>/"), ("POST", "/api/v1/articles/<>/submit/")}


def list_endpoints():
    """Yield each (method, route) of the URLconf. Path parameters appear as <name>."""
    for view, regex, _, _ in extract_views_from_urlpatterns(get_resolver().url_patterns):
        methods = ["get", "post"]
        if hasattr(view, "cls"):
            handlers = getattr(view, "actions", None) or dir(view.cls)
            methods = [name for name in (*methods, "put", "patch", "delete") if name in handlers]
        yield from ((method.upper(), simplify_regex(regex)) for method in methods)


def normalize_route(route):
    return re.sub(r"<.*?>", "<>", route)


def find_row(table, method, route):
    """Return the first row of `table` whose method and route pattern match, or None."""
    for row in table:
        if row[0] in (method, "*") and fnmatchcase(normalize_route(route), row[1]):
            return row
    return None


def build_png_file():
    file = BytesIO()
    Image.new("RGB", (1, 1)).save(file, "PNG")
    file.seek(0)
    return file


class RoleClient:
    """Sends valid requests for existing rows, with the session and the API token of one role."""

    def __init__(self, role, publishing):
        self.role = role
        self.client = Client(raise_request_exception=False)
        if role:
            token = Token.objects.create(user=StaffFactory(role=role))
            self.client.defaults["HTTP_AUTHORIZATION"] = f"Token {token.key}"
            self.client.force_login(token.user)
        self.draft = publishing.create_article()
        self.publication = publishing.create_unknown_publication()
        self.image = actions.upload_image(publishing.editor, build_png_file())
        self.webhook_url = publishing.create_destination("spare").url
        publishing.create_subscriber()
        ingest_batch(build_record(), build_raw_record(b"broken"))
        Notification.objects.filter(channel="email").update(status="failed", finished_at=Now())
        Provider.objects.get_or_create(channel="email")

    def send_request(self, method, route):
        """Return the response and whether the request wrote a row. The writes are rolled back."""
        url, cookies = self.build_url(method, route), self.client.cookies.output(header="")
        send = getattr(self.client, method.lower())
        with transaction.atomic(), CaptureQueriesContext(connection) as queries:
            response = send(url, **self.build_body_arguments(method, route))
            has_written = any(
                query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) for query in queries
            )
            transaction.set_rollback(True)
        for cookie in cookies.splitlines():  # Logging out deletes the cookies.
            self.client.cookies.load(cookie)
        return response, has_written

    def get_expected_status(self, method, route):
        if (method, route) == ("GET", "/admin/login/") and self.role:
            return 302  # The user is already logged in.
        if route.endswith("/ask_senior/") and self.role == "Senior editor":
            return 409  # A senior editor decides, and has nobody to ask.
        row = find_row(EXPECTED_STATUSES, method, route)
        return row[2] if row else 200

    def build_url(self, method, route):
        """Return `route` with valid path and query parameters."""
        if route.startswith("/admin/r/"):
            return f"/admin/r/{ContentType.objects.get_for_model(self.image).pk}/{self.image.pk}/"
        if route == "/unsubscribe/":
            return UnsubscribeLink(make_user_id(1), "DealCreated", "en").url
        route = re.sub(r"/decide/.*", f"/decide/abandon/?seen={self.publication.pk}:1", route)
        values = {
            "app_label": "notifications" if self.role == ROLES["O"] else "publishing",
            "image_id": self.image.pk,
            "extension": "png",
            "placement_id": self.publication.placement_id,
            **dict.fromkeys(["pk", "id", "object_id"], self.get_object_id(method, route)),
        }
        return re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(values.get(match[1], 1)), route)

    def get_object_id(self, method, route):
        """Return the highest primary key of the model that `route` names, or 1 if there is none."""
        if (method, normalize_route(route)) in DRAFT_ENDPOINTS:
            return self.draft.pk
        match = re.match(r"/(?:admin/\w+|api/v1)/(\w+?)s?/", route)
        for model in apps.get_models():
            if match and model._meta.model_name == match[1]:
                return model.objects.order_by("pk").values_list("pk", flat=True).last() or 1
        return 1

    def build_body_arguments(self, method, route):
        """Return the test client's keyword arguments for the request body.

        The API validates a body before it checks some permissions, so each body must be valid.
        """
        if method == "GET":
            return {}
        if route == "/api/v1/images/":
            return {"data": {"file": build_png_file()}}
        if route == "/admin/publishing/article/images/":
            return {"data": {"image": build_png_file()}}
        if not route.startswith("/api/"):
            return {}
        user_id = str(make_user_id(1))
        bodies = {
            "/api/v1/articles/": {"title": "Парк"},
            "/api/v1/articles/<>/": {},
            "/api/v1/articles/<>/cancel/": {},
            "/api/v1/articles/<>/restore/": {"number": 1, "revision": 1},
            "/api/v1/articles/<>/announcement/*": {"version": 1},
            "/api/v1/articles/*": {"revision": 1, "note": "Короче"},
            "/api/v1/publications/*": {"attempt": 1, "note": "Что делать?"},
            "/api/v1/destinations/": {"name": "Ещё", "kind": "webhook", "url": self.webhook_url},
            "/api/v1/contacts/": {"contacts": [{"user_id": user_id, "email": "a@example.com"}]},
            "/api/v1/inbox_links/": {"user_id": user_id},
            "*": {},
        }
        pattern = next(key for key in bodies if fnmatchcase(normalize_route(route), key))
        return {"data": bodies[pattern], "content_type": "application/json"}


def is_denied(response):
    return response.status_code in (401, 403) or "/login/?next=" in response.get("Location", "")


def has_no_content(response):
    """Return whether `response` is a 405, or a redirect to an admin page with its own table row."""
    return response.status_code == 405 or response.get("Location", "").startswith("/admin/")


@pytest.mark.parametrize("table", [PERMISSION_TABLE, EXPECTED_STATUSES], ids=["roles", "statuses"])
def test_every_row_is_used(table):
    used_rows = [find_row(table, *endpoint) for endpoint in list_endpoints()]

    assert [row for row in table if row not in used_rows] == []


def test_every_endpoint_has_row():
    endpoints = list_endpoints()

    assert [endpoint for endpoint in endpoints if not find_row(PERMISSION_TABLE, *endpoint)] == []


@pytest.mark.parametrize("role_code", ROLES, ids=ROLES.get)
def test_access_matches_table(role_code, transactional_db, receiver, settings, tmp_path):
    settings.MEDIA_ROOT, settings.METRICS_TOKEN = tmp_path, "the-token-of-prometheus"
    role_client = RoleClient(ROLES[role_code], PublishingHarness(receiver))
    mismatches = []

    for method, route in list_endpoints():
        response, has_written = role_client.send_request(method, route)
        if role_code in (find_row(PERMISSION_TABLE, method, route) or [])[2:]:
            expected = role_client.get_expected_status(method, route)
            is_correct = response.status_code == expected and not is_denied(response)
        else:
            expected = "a denial without writes"
            is_correct = (is_denied(response) or has_no_content(response)) and not has_written
        if not is_correct:
            mismatches.append(f"{method} {route}: {response.status_code}, expected {expected}")

    assert not mismatches, "\n".join(mismatches)
