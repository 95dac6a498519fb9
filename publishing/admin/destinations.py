"""The admin for destinations: the list, the settings form, and the pause and resume pages."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables
from django_stubs_ext import StrOrPromise

from config.common.admin import (
    build_admin_path,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_badge,
    render_confirmation_page,
    report_errors_as_messages,
    report_errors_on_form,
)
from config.common.errors import require_permission
from config.common.reasons import format_reason
from outbound.outcome import Result
from publishing import actions
from publishing.actions.destinations import StaleDestinationError
from publishing.admin.destination_form import DestinationForm
from publishing.admin.links import get_destination_list_url, get_destination_url
from publishing.destinations import get_adapter_classes
from publishing.models import Destination, SendingPause

MAX_JOURNAL_ENTRIES = 20


@admin.register(Destination)
class DestinationAdmin(admin.ModelAdmin[Destination]):
    list_display = ("name", "kind", "state_badge", "unknown_result_policy")
    actions = None
    change_list_template = "admin/publishing/destinations.html"

    @admin.display(description=_("state"))
    def state_badge(self, destination: Destination) -> str:
        if destination.pause:
            badge = render_badge(pgettext("destination", "Paused"), "warning")
            return format_html("{} {}", badge, destination.get_pause_display())
        if destination.is_active:
            return render_badge(_("In use"), "success")
        return render_badge(_("Not in use"))

    @admin.display(description=_("If there is no answer"))
    def unknown_result_policy(self, destination: Destination) -> object:
        if destination.duplicate_window_seconds:
            return _("Vestnik repeats the send safely")
        if destination.adapter.can_look_up:
            return _("Vestnik looks for the post")
        return _("A person checks")

    def has_delete_permission(self, request: HttpRequest, obj: Destination | None = None) -> bool:
        """Forbid deleting a destination that has placements, to keep its publishing history."""
        return super().has_delete_permission(request) and not (obj and obj.placements.exists())

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        global_pause = SendingPause.objects.select_related("paused_by").first()
        return super().changelist_view(request, {"global_pause": global_pause})

    def get_urls(self) -> list[URLPattern]:
        return [
            build_admin_path(self, "", DestinationAdmin.changelist_view, "changelist"),
            build_admin_path(self, "add/", add_view, "add"),
            build_admin_path(self, "pause/", pause_view, "pause"),
            build_admin_path(self, "resume/", resume_view, "resume"),
            build_admin_path(self, "<int:pk>/change/", change_view, "change"),
            build_admin_path(self, "<int:pk>/pause/", pause_view, "pause"),
            build_admin_path(self, "<int:pk>/resume/", resume_view, "resume"),
            build_admin_path(self, "<object_id>/delete/", DestinationAdmin.delete_view, "delete"),
        ]


def add_view(model_admin: DestinationAdmin, request: HttpRequest) -> HttpResponse:
    """Show the form for the `kind` in the request or, without a valid one, the list of kinds."""
    require_permission(get_staff_user(request), "publishing.add_destination")
    title = _("New destination")
    if (kind := request.GET.get("kind", request.POST.get("kind"))) in get_adapter_classes():
        return _handle_form(model_admin, request, Destination(kind=kind), title=title)
    kinds = [(kind, adapter.label) for kind, adapter in get_adapter_classes().items()]
    template = "admin/publishing/destination_kinds.html"
    return render_admin_page(model_admin, request, template, title=title, kinds=kinds)


def change_view(model_admin: DestinationAdmin, request: HttpRequest, pk: int) -> HttpResponse:
    """Show or edit the settings of the destination `pk`, next to its recent journal entries."""
    destination = get_object_or_404(Destination, pk=pk)
    if request.method == "POST":
        require_permission(get_staff_user(request), "publishing.change_destination")
    return _handle_form(
        model_admin,
        request,
        destination,
        title=destination.name,
        entries=destination.journal.select_related("actor").order_by("-pk")[:MAX_JOURNAL_ENTRIES],
        can_delete=model_admin.has_delete_permission(request, destination),
    )


def pause_view(
    model_admin: DestinationAdmin, request: HttpRequest, pk: int | None = None
) -> HttpResponse:
    """Pause the destination `pk`, or all publishing if `pk` is None, after a confirmation page."""
    destination = None if pk is None else get_object_or_404(Destination, pk=pk)
    return _confirm_pause_change(
        model_admin,
        request,
        destination,
        actions.pause_destination if destination else actions.pause_all,
        button=_("Pause"),
        warning=_("Approved articles will wait, scheduled ones too. What has left is not stopped."),
        success_message=gettext("Sending is paused."),
    )


def resume_view(
    model_admin: DestinationAdmin, request: HttpRequest, pk: int | None = None
) -> HttpResponse:
    """Resume the destination `pk`, or all publishing if `pk` is None, after a confirmation page."""
    destination = None if pk is None else get_object_or_404(Destination, pk=pk)
    return _confirm_pause_change(
        model_admin,
        request,
        destination,
        actions.resume_destination if destination else actions.resume_all,
        button=_("Resume"),
        warning=_("Everything that is approved and due will be sent at once."),
        success_message=gettext("Sending is resumed."),
    )


@sensitive_variables()
def _handle_form(
    model_admin: DestinationAdmin, request: HttpRequest, destination: Destination, **context: object
) -> HttpResponse:
    """Save the submitted form and, if requested, test the connection. Otherwise render it."""
    # Keep the secrets out of error reports.
    request.sensitive_post_parameters = "__ALL__"  # type: ignore[attr-defined]
    form = DestinationForm(request.POST if request.method == "POST" else None, destination)
    if form.is_valid():
        with report_errors_on_form(form):
            try:
                return _save_form(request, form)
            except StaleDestinationError as error:
                destination = error.destination
                context |= {"conflict": error, "changes": form.describe_changes(destination)}
                form = form.rebase(destination)
    template = "admin/publishing/destination.html"
    return render_admin_page(
        model_admin, request, template, form=form, destination=destination, **context
    )


@sensitive_variables()
def _save_form(request: HttpRequest, form: DestinationForm) -> HttpResponse:
    destination = actions.save_destination(
        get_staff_user(request),
        form.values,
        form.destination,
        key=form.cleaned_data["key"],
        snapshot=form.cleaned_data["snapshot"],
    )
    messages.success(request, gettext("Saved."))
    if request.POST.get("intent") == "check":
        _report_connection_check(request, destination)
    return redirect(get_destination_url(destination.pk))


def _report_connection_check(request: HttpRequest, destination: Destination) -> None:
    with report_errors_as_messages(request):
        outcome = actions.check_destination(get_staff_user(request), destination)
        if outcome.result is Result.ACCEPTED and outcome.reason:
            parts = [format_reason(outcome.reason), gettext("Nothing was published.")]
            messages.info(request, " ".join(parts))
        elif outcome.result is Result.ACCEPTED:
            messages.success(request, gettext("The connection works. Nothing was published."))
        else:
            parts = [gettext("The test failed."), format_reason(outcome.reason), outcome.message]
            messages.error(request, " ".join(parts))


def _confirm_pause_change(
    model_admin: DestinationAdmin,
    request: HttpRequest,
    destination: Destination | None,
    operation: Callable[..., object],
    *,
    button: StrOrPromise,
    warning: StrOrPromise,
    success_message: str,
) -> HttpResponse:
    """Show the confirmation page, or call `operation`, with `destination` unless it is None."""
    user = get_staff_user(request)
    require_permission(user, "publishing.pause_destination")
    return_url = get_destination_url(destination.pk) if destination else get_destination_list_url()
    if is_confirmed(request):
        with report_errors_as_messages(request):
            arguments = [destination] if destination else []
            operation(user, *arguments, note=request.POST.get("note", ""))
            messages.success(request, success_message)
            return redirect(return_url)
    return render_confirmation_page(
        model_admin,
        request,
        [destination or gettext("All destinations")],
        title=button,
        warning=warning,
        button=button,
        note=True,
        back=return_url,
    )
