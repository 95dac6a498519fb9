"""The 403 and 404 responses: JSON in the API, a page with the menu for staff in the admin, and a
page without the menu everywhere else."""

from http import HTTPStatus

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import requires_csrf_token

from config.common.admin import get_staff_user
from config.common.api.errors import build_error_body


@requires_csrf_token
def permission_denied_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Respond with 403. Only staff in the admin see the message of `exception`."""
    detail = _("You do not have permission to do this.")
    hint = ""
    if _is_staff_in_admin(request):
        detail = str(exception) or detail
        roles = get_staff_user(request).groups.order_by("name").values_list("name", flat=True)
        hint = _("Your account has no role. An administrator can give it one.")
        if roles:
            hint = _("Your roles: %(roles)s. An administrator can change them.") % {
                "roles": ", ".join(roles)
            }
    title = _("Access denied")
    return _render_error(request, HTTPStatus.FORBIDDEN, "permission_denied", title, detail, hint)


@requires_csrf_token
def page_not_found_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Respond with 404. The message of `exception` is for developers, and is not shown."""
    detail = _("There is nothing at this address. It may be mistyped, or the item was deleted.")
    return _render_error(request, HTTPStatus.NOT_FOUND, "not_found", _("Page not found"), detail)


def csrf_failure_view(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Respond with 403 to a form whose CSRF token is invalid, as after a login in another tab."""
    title = _("The form has expired")
    detail = _("Nothing was saved. Go back, copy what you typed, reload the page and try again.")
    hint = _("This happens after a login in another tab, or if the browser blocks cookies.")
    return _render_error(request, HTTPStatus.FORBIDDEN, "permission_denied", title, detail, hint)


def _render_error(
    request: HttpRequest, status: HTTPStatus, code: str, title: str, detail: str, hint: str = ""
) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(build_error_body(code, detail), status=status)
    context = {"title": title, "detail": detail, "hint": hint}
    if _is_staff_in_admin(request):
        context |= admin.site.each_context(request)
        return render(request, "admin/error.html", context, status=status)
    return render(request, "recipient/error.html", context, status=status)


def _is_staff_in_admin(request: HttpRequest) -> bool:
    # A middleware can raise before the authentication middleware has set `user`.
    is_in_admin = request.path.startswith(reverse("admin:index")) and hasattr(request, "user")
    return is_in_admin and admin.site.has_permission(request)
