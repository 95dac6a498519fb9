"""Times each page and API call of an installation, counts its queries, and prints them as JSON.

Usage: python -m tests.benchmarks.page_crawler RECIPIENT_ID

It requests each route of the URL configuration, and each list's filters and next page. Models
come from the app registry, because this module is imported before `django.setup()`.
"""

import html
import json
import logging
import re
import sys
import time
from collections import Counter
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import django
from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver
from django.utils.regex_helper import normalize

from tests.benchmarks.clients import sign_jwt

REPEAT_COUNT = 5
MAX_VALUES_PER_FILTER = 6
# The stream has its own scenario, and a destination's check is an external call. The other routes
# belong to Django or Celery, and do not depend on the size of the history.
EXCLUDED_ROUTES = re.compile(
    r"stream/|/check/$|celery_beat|/reset/|/r/|logout|autocomplete|%\((url|app_label)\)"
)
QUERIES_BY_ROUTE_SUFFIX = {
    "/v1/articles/": (
        *("search=spring", "search=no3", "search=absent", "tag=sales", "tag=absent", "author=1"),
        *("status=draft", "publish_state=unknown", "publish_state=publishing", "destination=2"),
        "changed_since=2020-01-01T00:00:00Z",
    ),
    "/v1/publications/": ("publish_state=unknown", "publish_state=publishing", "destination=2"),
    "/v1/inbox/": ("unread=true",),
    "/article/": ("q=spring", "q=no3", "q=absent"),
    "/contact/": ("q=Орлова", "q=user7@example.com"),
    "/notification/": ("q={recipient_id}", "q={message_id}"),
    "/undelivered/": ("q={recipient_id}",),
    "/receipt/": ("q={recipient_id}", "q={message_id}"),
    "/deadletter/": ("q={recipient_id}",),
    "/explain/": ("id={recipient_id}", "id={message_id}"),
}
# A write is tried with each body whose pattern matches its URL, until one succeeds.
BODIES_BY_URL_PATTERN = {
    r"articles/$": [{"title": "Autumn", "body": "<p>Text</p>", "destinations": [1]}],
    r"articles/\d+/$": [{"title": "Autumn"}],
    r"articles/\d+/\w": [{"revision": 1}, {"revision": 1, "note": "Why?"}, {}],
    r"articles/\d+/restore": [{"revision": 1, "number": 1}],
    r"publications/\d+/": [{"attempt": attempt, "note": "Checked"} for attempt in (1, 0)],
    r"destinations/$": [{"name": "New", "kind": "webhook", "url": "http://127.0.0.1/unused"}],
    r"destinations/\d+/$": [{"name": "Renamed"}],
    r"contacts/$": [{"contacts": [{"email": "new@example.com", "subscribed": True}]}],
    r"inbox_links/$": [{"user_id": "00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa"}],
    r"inbox/settings/$": [{"muted": True}],
    r"read_all/$": [{"up_to": 2**62}],
}
MODELS_BY_API_RESOURCE = {
    "articles": "publishing.Article",
    "publications": "publishing.Publication",
    "destinations": "publishing.Destination",
}


class Request(NamedTuple):
    label: str
    """Identifies the page or call in the results. It has no ids, so it is the same at any size."""
    method: str
    url: str
    body: object = None


def crawl_pages(recipient_id):
    """Return `(median_ms, query_count)` by label, and the status of labels that never succeeded.

    Requests with the same label are tried in order, until the state of a row allows one.
    """
    clients = create_clients(recipient_id)
    measurements, error_statuses = {}, {}
    requests = list(generate_requests(recipient_id))
    for request in requests:
        if request.label in measurements:
            continue
        client = next(each for prefix, each in clients.items() if request.url.startswith(prefix))
        response, *_ = send_request(client, request)  # This also warms the caches.
        status = response.status_code
        assert status not in (401, 429, 500), f"{request.label} returned {status}"
        if status >= 300:
            error_statuses[request.label] = status
            continue
        repeats = [send_request(client, request) for _ in range(REPEAT_COUNT)]
        _, seconds, query_counts = zip(*repeats, strict=True)
        measurements[request.label] = 1000 * median(seconds), min(query_counts)
        error_statuses.pop(request.label, None)
        requests += extract_list_links(request, response)
    return {"measurements": measurements, "error_statuses": error_statuses}


def create_clients(recipient_id):
    """Return an authenticated test client for each URL prefix, most specific first."""

    def create_client(authorization):
        return Client(headers={"Host": "localhost", "Authorization": authorization})

    token = apps.get_model("authtoken.Token").objects.get()
    staff_client = create_client(f"Token {token.key}")
    staff_client.force_login(token.user)
    return {
        "/api/v1/inbox/": create_client(f"Bearer {sign_jwt(recipient_id, settings.JWT_SECRET)}"),
        "/metrics": create_client(f"Bearer {settings.METRICS_TOKEN}"),
        "/": staff_client,
    }


def send_request(client, request):
    """Return `(response, seconds, query_count)`. Roll back, so each repeat sees the same rows."""
    queries = []

    def record_query(execute, sql, *arguments):
        queries.append(sql)
        return execute(sql, *arguments)

    body = "" if request.method == "GET" else json.dumps(request.body)
    with transaction.atomic():
        with connection.execute_wrapper(record_query):
            started_at = time.perf_counter()
            response = client.generic(request.method, request.url, body, "application/json")
            seconds = time.perf_counter() - started_at
        transaction.set_rollback(True)
    return response, seconds, sum("SAVEPOINT" not in sql for sql in queries)


def generate_requests(recipient_id):
    """Yield a Request for each route, candidate row, method, body and query string."""
    notification = apps.get_model("notifications.Notification").objects.latest("pk")
    ids = {"recipient_id": recipient_id, "message_id": notification.source_message_id}
    for template, view in iterate_routes(get_resolver().url_patterns):
        if EXCLUDED_ROUTES.search(template):
            continue
        route = re.sub(r"%\((\w+)\)s", r"{\1}", template)
        queries = next(
            (each for suffix, each in QUERIES_BY_ROUTE_SUFFIX.items() if route.endswith(suffix)), ()
        )
        for url in generate_urls(route, recipient_id):
            for method in get_allowed_methods(view):
                for body in [None] if method == "GET" else get_request_bodies(url):
                    yield Request(f"{method} {route}", method, url, body)
            for query in queries:
                yield Request(f"GET {route}?{query}", "GET", f"{url}?{query.format(**ids)}")


def extract_list_links(request, response):
    """Yield a Request for the next page, filters and orderings that a list's `response` links."""
    if "?" in request.url or request.method != "GET" or response.streaming:
        return
    if isinstance(data := getattr(response, "data", None), dict) and data.get("next"):
        url = f"{request.url}?{urlsplit(data['next']).query}"
        yield Request(f"{request.label}, next page", "GET", url)
    value_counts = Counter()
    for escaped_query in dict.fromkeys(re.findall(r'href="\?([^"#]+)"', response.text)):
        query = html.unescape(escaped_query)
        parameter = query.partition("=")[0]
        value_counts[parameter] += 1
        if value_counts[parameter] <= MAX_VALUES_PER_FILTER:
            label = re.sub(r"=[\d-]{5}[^&]*", "=…", query)  # Omit ids and dates.
            yield Request(f"{request.label}?{label}", "GET", f"{request.url}?{query}")


def iterate_routes(url_patterns, prefix="/"):
    """Yield `(template, view)` for each route. The template has `%(name)s` placeholders."""
    for url_pattern in url_patterns:
        template = prefix + normalize(url_pattern.pattern.regex.pattern)[0][0]
        if hasattr(url_pattern, "url_patterns"):
            yield from iterate_routes(url_pattern.url_patterns, template)
        else:
            yield template, url_pattern.callback


def get_allowed_methods(view):
    """Return the HTTP methods of a REST framework `view`, or only GET for any other view."""
    if not hasattr(view, "cls"):
        return ["GET"]
    handlers = getattr(view, "actions", None) or dir(view.cls)
    return [method.upper() for method in ("get", "post", "patch", "delete") if method in handlers]


def get_request_bodies(url):
    matching = [each for pattern, each in BODIES_BY_URL_PATTERN.items() if re.search(pattern, url)]
    return [body for bodies in matching for body in bodies] or [{}]


def generate_urls(route, recipient_id):
    """Yield `route` with its placeholders filled in, once for each candidate row."""
    if "{" not in route:
        yield route
        return
    template = re.sub(r"/decide/{\w+}/", "/decide/abandon/", route).replace("{number}", "1")
    for row in get_candidate_rows(route, recipient_id):
        url = re.sub(r"{\w+}", str(row.pk), template)
        if "/decide/" in url:
            publications = apps.get_model("publishing.Publication").objects
            if matching := publications.filter(revision__article=row):
                url += f"?seen={matching[0].pk}:{matching[0].attempt}"
        yield url


def get_candidate_rows(route, recipient_id):
    """Return the rows to try in `route`: the newest copy of the sample, which has every state."""
    match route.split("/")[1:]:
        case ["admin", "notifications", "contact", *_]:
            return apps.get_model("notifications.Contact").objects.filter(pk=recipient_id)
        case ["admin", app_label, model_name, *_]:
            rows = apps.get_model(app_label, model_name)._default_manager
        case ["api", _, "inbox", *_]:
            notifications = apps.get_model("notifications.Notification").objects
            rows = notifications.filter(recipient_id=recipient_id, channel="in_app", read_at=None)
        case ["api", _, resource, *_]:
            rows = apps.get_model(MODELS_BY_API_RESOURCE[resource]).objects
        case _:
            return []
    return list(rows.order_by("-pk")[:10])[::-1]


if __name__ == "__main__":
    django.setup()
    logging.disable(logging.WARNING)
    sys.stdout.write(f"\n{json.dumps(crawl_pages(sys.argv[1]))}")
