"""Renders every API error as `{code, detail, errors}`, inside or outside a DRF view."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import (
    NON_FIELD_ERRORS,
    PermissionDenied,
    RequestDataTooBig,
    ValidationError,
)
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers, status, views
from rest_framework.response import Response
from rest_framework.settings import api_settings

from config.common.errors import ConflictError


class Conflict(exceptions.APIException):
    status_code = status.HTTP_409_CONFLICT
    default_code = "stale"


class TooLarge(exceptions.APIException):
    status_code = status.HTTP_413_REQUEST_ENTITY_TOO_LARGE
    default_code = "too_large"


def build_error_body(
    code: object, detail: object, errors: dict[str, list[str]] | None = None
) -> dict[str, Any]:
    return {"code": code, "detail": detail, "errors": errors or {}}


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return the API response for `error`, or None to let Django handle it as a server error."""
    error = _convert_to_api_exception(error)
    response = views.exception_handler(error, context)
    if response is None or not isinstance(error, exceptions.APIException):
        return None
    if isinstance(error, exceptions.ValidationError):
        errors = dict(_flatten_errors(serializers.as_serializer_error(error)))
        response.data = build_error_body("invalid", _("The request is invalid."), errors)
    else:
        response.data = build_error_body(error.get_codes(), error.detail)
    return response


@csrf_exempt
def not_found_view(request: HttpRequest) -> HttpResponse:
    """Respond with 404 to an unknown API path, including one without its trailing slash.

    A client would follow Django's APPEND_SLASH redirect with a GET, and appear to succeed.
    """
    detail = _("There is no such address. Each one ends with a slash; /api/docs/ lists them.")
    return JsonResponse(build_error_body("not_found", detail), status=404)


def bad_request_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Respond with 400: JSON under /api/, and Django's default page elsewhere."""
    if not request.path.startswith("/api/"):
        return defaults.bad_request(request, exception)
    return JsonResponse(build_error_body("bad_request", _("The request is invalid.")), status=400)


def server_error_view(request: HttpRequest) -> HttpResponse:
    """Respond with 500: JSON under /api/, and Django's default page elsewhere."""
    if not request.path.startswith("/api/"):
        return defaults.server_error(request)
    detail = _("The server failed. Check whether the request took effect before you repeat it.")
    return JsonResponse(build_error_body("server_error", detail), status=500)


def _flatten_errors(errors: Any, *path: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each list of messages in `errors` with its dotted path, such as `choices.0.kind`."""
    if isinstance(errors, dict):
        for key, nested_errors in errors.items():
            name = api_settings.NON_FIELD_ERRORS_KEY if key == NON_FIELD_ERRORS else str(key)
            yield from _flatten_errors(nested_errors, *path, name)
    else:
        yield ".".join(path), errors


def _convert_to_api_exception(error: Exception) -> Exception:
    match error:
        case ConflictError():
            return Conflict(str(error))
        case ValidationError():
            return exceptions.ValidationError(serializers.as_serializer_error(error))
        case PermissionDenied():
            return exceptions.PermissionDenied(str(error) or None)
        case RequestDataTooBig():
            limit = {"limit": settings.DATA_UPLOAD_MAX_MEMORY_SIZE}
            return TooLarge(_("The request is larger than %(limit)s bytes.") % limit)
        case Http404():
            return exceptions.NotFound()
    return error
