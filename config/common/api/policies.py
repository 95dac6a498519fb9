"""The default policy classes that the REST_FRAMEWORK setting names.

This module must not import `rest_framework.views`, which loads these classes on import.
"""

import time
from typing import Any

from django.conf import settings
from django.core.cache import caches
from django.utils.translation import gettext as _
from rest_framework import exceptions, pagination, parsers, permissions, serializers
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle


class JSONParser(parsers.JSONParser):
    """Rejects JSON that exceeds the recursion limit with 400 instead of 500."""

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse(*args, **kwargs)
        except RecursionError:
            raise exceptions.ParseError(_("The JSON is nested too deeply.")) from None


class IdCursorPagination(pagination.CursorPagination):
    """Orders by descending primary key, and rejects an invalid `limit` or cursor."""

    ordering = "-pk"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 200

    def get_page_size(self, request: Request) -> int:
        requested_size = request.query_params.get("limit") or self.page_size
        try:
            size: int = serializers.IntegerField(min_value=1).run_validation(requested_size)
        except exceptions.ValidationError as error:
            raise exceptions.ValidationError({"limit": error.detail}) from None
        return min(size, self.max_page_size)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        cursor, limit = super().get_schema_operation_parameters(view)
        return [cursor, limit | {"schema": {"type": "integer", "minimum": 1}}]

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and not str(cursor.position or 0).isdecimal():
            raise exceptions.NotFound(self.invalid_cursor_message)
        return cursor


class ModelPermissions(permissions.DjangoModelPermissions):
    """Requires the view permission for safe methods, as the admin does."""

    perms_map = {
        **permissions.DjangoModelPermissions.perms_map,
        **{method: ["%(app_label)s.view_%(model_name)s"] for method in permissions.SAFE_METHODS},
    }


def consume_rate_limit(key: str, limit: int, *, period: int) -> float:
    """Count one request for `key`, and return the seconds to wait, or 0 if it is allowed.

    `limit` requests are allowed in each window of `period` seconds; 0 disables the limit. Each web
    process counts in its own memory, so the check costs no query.
    """
    if not limit:
        return 0
    window, elapsed = divmod(time.time(), period)
    cache, cache_key = caches["limits"], f"{key}:{window}"
    cache.add(cache_key, 0, timeout=2 * period)
    return period - elapsed if cache.incr(cache_key) > limit else 0


class CallerThrottle(BaseThrottle):
    """Limits by the token's owner if there is one, because callers can share an IP address."""

    def allow_request(self, request: Request, view: Any) -> bool:
        is_account = request.user and request.user.is_authenticated
        limit = settings.API_RATE_PER_MINUTE if is_account else settings.API_PUBLIC_RATE_PER_MINUTE
        caller = getattr(request.auth, "user_id", None) or request.META.get("REMOTE_ADDR")
        self._wait_seconds = consume_rate_limit(f"api:{caller}", limit, period=60)
        return not self._wait_seconds

    def wait(self) -> float:
        return self._wait_seconds
