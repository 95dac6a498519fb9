"""The liveness, readiness and metrics endpoints of the web process."""

from functools import cache

from django import db
from django.conf import settings
from django.db.migrations.executor import MigrationExecutor
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from config.common.db import get_database_time


class PendingMigrationsError(Exception):
    """The database schema is older than the code."""


@require_safe
@never_cache
def liveness_view(request: HttpRequest) -> HttpResponse:
    """Respond with 200 without querying the database, since a restart would not fix its outage."""
    return _build_text_response("ok")


@require_safe
@never_cache
def readiness_view(request: HttpRequest) -> HttpResponse:
    """Respond with 200 if the database is reachable and migrated, and otherwise with 503."""
    try:
        get_database_time()
        require_migrations_applied()
    except db.Error:
        return _build_text_response("The database cannot be reached.", 503)
    except PendingMigrationsError:
        return _build_text_response("Migrations have not been applied.", 503)
    return _build_text_response("ok")


@require_safe
@never_cache
def metrics_view(request: HttpRequest) -> HttpResponse:
    """Serve the Prometheus metrics to a bearer of METRICS_TOKEN, or 404 if that is not set."""
    if not settings.METRICS_TOKEN:
        raise Http404
    authorization = request.headers.get("Authorization", "")
    if not constant_time_compare(authorization, f"Bearer {settings.METRICS_TOKEN}"):
        response = _build_text_response("Send METRICS_TOKEN as a bearer token.", 401)
        response["WWW-Authenticate"] = "Bearer"
        return response
    # Imported lazily: every command loads the URLconf, and few installations use Prometheus.
    from ops.monitoring.metrics import CONTENT_TYPE, render_metrics

    try:
        return HttpResponse(render_metrics(), CONTENT_TYPE)
    except db.Error:
        return _build_text_response("The database cannot be reached.", 503)


def get_pending_migrations() -> list[str]:
    """Return the names of the migrations that have not been applied."""
    executor = MigrationExecutor(db.connection)
    migrations = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return [str(migration) for migration, _ in migrations]


@cache
def require_migrations_applied() -> None:
    """Raise PendingMigrationsError if a migration has not been applied.

    Only success is cached. It remains valid because a running process gains no new migrations.
    """
    if get_pending_migrations():
        raise PendingMigrationsError


def _build_text_response(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain", status)


urlpatterns = [
    path("healthz", liveness_view, name="healthz"),
    path("readyz", readiness_view, name="readyz"),
    path("metrics", metrics_view, name="metrics"),
]
