"""Custom admin pages, confirmation pages, and the display of operation errors.

Each page is a function `view(model_admin, request, ...)`. Its ModelAdmin lists it in `get_urls`
with `build_admin_path`, and it responds with `render_admin_page`.

An action that needs confirmation follows this pattern:

    @admin.action
    def resend(self, request, queryset):
        if not is_confirmed(request):
            return render_confirmation_page(
                self, request, queryset, title=..., warning=..., button=..., note=True
            )
        with report_errors_as_messages(request):
            resend_notifications(request.user, queryset, note=request.POST["note"])
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from config.common.admin.tables import CappedCount, get_capped_count
from config.common.errors import ConflictError

if TYPE_CHECKING:
    from django.contrib.auth.models import User

OPERATION_ERRORS = (ConflictError, ValidationError, PermissionDenied)
MAX_LISTED_ITEMS = 100
# The POST fields with which the change list identifies an action and its selected rows.
SELECTION_FIELDS = ("action", "index", "select_across", ACTION_CHECKBOX_NAME)


def build_admin_path(
    model_admin: ModelAdmin[Any],
    route: str,
    view: Callable[..., HttpResponse],
    name: str,
    *,
    permission: str = "",
) -> URLPattern:
    """Return the URL pattern `admin:<app>_<model>_<name>` for `view(model_admin, request, ...)`.

    The user must have `permission` or, if that is empty, permission to view the model.
    """

    def check_and_call_view(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if permission:
            is_allowed = request.user.has_perm(permission)
        else:
            is_allowed = model_admin.has_view_permission(request)
        if not is_allowed:
            raise PermissionDenied
        return view(model_admin, request, **arguments)

    name = f"{model_admin.opts.app_label}_{model_admin.opts.model_name}_{name}"
    return path(route, model_admin.admin_site.admin_view(check_and_call_view), name=name)


def render_admin_page(
    model_admin: ModelAdmin[Any], request: HttpRequest, template: str, **context: Any
) -> TemplateResponse:
    """Render `template`, which extends admin/page.html.

    `title` and `original` in `context` make the breadcrumbs.
    """
    admin_context = model_admin.admin_site.each_context(request) | {"opts": model_admin.opts}
    return TemplateResponse(request, template, admin_context | context)


def get_admin_object[M: Model](
    model_admin: ModelAdmin[M], request: HttpRequest, object_id: str
) -> M:
    """Return the row `object_id` of the admin's queryset, or raise Http404."""
    if (row := model_admin.get_object(request, unquote(object_id))) is None:
        raise Http404
    return row


def get_staff_user(request: HttpRequest) -> User:
    """Return the request's user. The admin site has already rejected anonymous requests."""
    return cast("User", request.user)


def is_confirmed(request: HttpRequest) -> bool:
    """Return whether `request` was submitted from the confirmation page."""
    return "confirmed" in request.POST


def render_confirmation_page(
    model_admin: ModelAdmin[Any],
    request: HttpRequest,
    items: QuerySet[Any] | Sequence[Any],
    *,
    title: StrOrPromise,
    warning: StrOrPromise,
    button: StrOrPromise,
    describe: Callable[[Any], object] = str,
    danger: bool = False,
    note: bool = False,
    form: BaseForm | None = None,
    hidden: Mapping[str, object] | None = None,
    back: str = "",
) -> TemplateResponse:
    """Render a page that asks the user to confirm an action on `items`.

    The page posts to the same URL, with the same selection, the `hidden` fields, `form` and, if
    `note` is true, a text field named "note". `back` is the URL of its cancel link.

    Each item is shown as `describe(item)`. A sequence is listed in full. A queryset is limited to
    MAX_LISTED_ITEMS, because "select all" can make it very large.
    """
    if isinstance(items, QuerySet):
        listed_items, count = list(items[:MAX_LISTED_ITEMS]), get_capped_count(items)
    else:
        listed_items, count = list(items), CappedCount(len(items))
    selection = [(name, value) for name in SELECTION_FIELDS for value in request.POST.getlist(name)]
    return render_admin_page(
        model_admin,
        request,
        "admin/confirmation.html",
        title=title,
        warning=warning,
        button=button,
        items=[describe(item) for item in listed_items],
        count=count,
        danger=danger,
        note=note,
        form=form,
        hidden=[*selection, *(hidden or {}).items()],
        back=back or request.get_full_path(),
    )


def format_operation_error(error: Exception) -> str:
    """Return the user-facing message of `error`, which is one of OPERATION_ERRORS."""
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    return str(error) or _("You do not have permission to do this.")


@contextmanager
def report_errors_as_messages(request: HttpRequest, prefix: object = "") -> Iterator[None]:
    """Catch OPERATION_ERRORS in the block, and show them as messages that start with `prefix`.

    Add the success message inside the block, so that an error skips it.
    """
    try:
        yield
    except OPERATION_ERRORS as error:
        level = messages.WARNING if isinstance(error, ConflictError) else messages.ERROR
        message = format_operation_error(error)
        messages.add_message(request, level, f"{prefix}: {message}" if prefix else message)


@contextmanager
def report_errors_on_form(form: BaseForm) -> Iterator[None]:
    """Catch OPERATION_ERRORS in the block, and add them to `form`, by field where possible."""
    try:
        yield
    except OPERATION_ERRORS as error:
        field_errors = getattr(error, "message_dict", {"": [format_operation_error(error)]})
        for name, errors in field_errors.items():
            form.add_error(name if name in form.fields else None, ValidationError(errors))
