"""The admin pages for notifications, with the actions that resend or dismiss undelivered ones."""

import json
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.formats import date_format, time_format
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.timezone import localtime
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from config.common.admin import (
    KeysetPaginatedAdmin,
    ReadOnlyAdmin,
    Severity,
    build_admin_path,
    get_admin_object,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_badge,
    render_confirmation_page,
)
from config.common.db import get_database_time
from config.common.reasons import format_reason
from notifications.admin.base import OperatorAdmin
from notifications.admin.privacy import (
    can_view_personal_data,
    mask_address,
    parse_uuid,
    search_contacts,
)
from notifications.delivery.actions import (
    UNDELIVERED_STATUSES,
    dismiss_notifications,
    resend_notifications,
)
from notifications.models import Contact, Notification, Status, Undelivered, Urgency

STATUS_SEVERITIES: dict[str, Severity] = {
    Status.PENDING: "info",
    Status.SENDING: "info",
    Status.SENT: "success",
    Status.FAILED: "danger",
    Status.UNKNOWN: "warning",
    Status.CANCELLED: "neutral",
}
MAX_MATCHED_CONTACTS = 100
TWO_LINE_CELL = '{}<div class="quiet">{}</div>'


@admin.register(Notification)
class NotificationAdmin(
    OperatorAdmin[Notification], ReadOnlyAdmin[Notification], KeysetPaginatedAdmin[Notification]
):
    """Lists notifications. Addresses are masked unless the user has `view_personal_data`."""

    actions = ("resend", "dismiss")
    list_filter = ("status", "channel", "kind")
    search_fields = ("source_message_id",)
    search_help_text = _("A message id, or a recipient's id, name or address")

    def get_urls(self) -> list[URLPattern]:
        return [
            build_admin_path(self, "<path:object_id>/change/", notification_view, "change"),
            *super().get_urls(),
        ]

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("notifications.resend_notification")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notification]:
        name = Contact.objects.filter(pk=OuterRef("recipient_id")).values("full_name")
        return super().get_queryset(request).annotate(recipient_name=Subquery(name))

    def get_list_display(self, request: HttpRequest) -> Any:
        recipient = "recipient" if can_view_personal_data(request) else "masked_recipient"
        return ("subject", recipient, "channel", "outcome", "event_time")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Notification], search_term: str
    ) -> tuple[QuerySet[Notification], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        if uuid := parse_uuid(term):
            return queryset.filter(Q(source_message_id=uuid) | Q(recipient_id=uuid)), False
        contacts = search_contacts(request, Contact.objects.all(), term)[:MAX_MATCHED_CONTACTS]
        return queryset.filter(recipient_id__in=[contact.pk for contact in contacts]), False

    @admin.display(description=_("kind"))
    def subject(self, notification: Notification) -> str:
        is_critical = notification.urgency == Urgency.CRITICAL
        badge = render_badge(notification.get_urgency_display(), "danger") if is_critical else ""
        return format_html("{} {}", notification.get_kind_display(), badge)

    @admin.display(description=_("recipient"))
    def recipient(self, notification: Notification) -> str:
        return render_recipient(notification, notification.address)

    @admin.display(description=_("recipient"))
    def masked_recipient(self, notification: Notification) -> str:
        return render_recipient(notification, mask_address(notification.address))

    @admin.display(description=_("status"))
    def outcome(self, notification: Notification) -> str:
        badge = render_status_badge(notification)
        return format_html(TWO_LINE_CELL, badge, format_reason(notification.reason))

    @admin.display(description=_("event time"))
    def event_time(self, notification: Notification) -> str:
        occurred_at = localtime(notification.occurred_at)
        date = date_format(occurred_at, "SHORT_DATE_FORMAT")
        return format_html(TWO_LINE_CELL, date, time_format(occurred_at))

    @admin.action(description=_("Resend"), permissions=["resend"])
    def resend(self, request: HttpRequest, queryset: QuerySet[Notification]) -> HttpResponse | None:
        """Requeue the undelivered rows of `queryset`, after a confirmation page."""
        if seen_at := get_confirmed_seen_at(request):
            count = resend_notifications(get_staff_user(request), queryset, seen_at=seen_at)
            report_action_result(request, count, gettext("Queued to be sent again: %d."))
            return None
        undelivered = queryset.filter(status__in=UNDELIVERED_STATUSES)
        warning = format_resend_warning(undelivered)
        return self.request_confirmation(request, undelivered, gettext("Resend"), warning)

    @admin.action(description=_("Dismiss without sending"), permissions=["resend"])
    def dismiss(
        self, request: HttpRequest, queryset: QuerySet[Notification]
    ) -> HttpResponse | None:
        """Dismiss the undelivered rows of `queryset`, after a confirmation page."""
        if seen_at := get_confirmed_seen_at(request):
            count = dismiss_notifications(get_staff_user(request), queryset, seen_at=seen_at)
            report_action_result(request, count, gettext("Taken off the queue: %d."))
            return None
        undelivered = queryset.filter(status__in=UNDELIVERED_STATUSES, dismissed_at=None)
        title = gettext("Dismiss without sending")
        warning = gettext(
            "They leave the queue and keep their status. You can still resend them later."
        )
        return self.request_confirmation(request, undelivered, title, warning)

    def request_confirmation(
        self, request: HttpRequest, queryset: QuerySet[Notification], title: str, warning: str
    ) -> HttpResponse | None:
        """Return the confirmation page for `queryset` or, if it is empty, report that instead.

        The page posts its render time as `seen_at`, so that the action skips later failures.
        """
        if not queryset.exists():
            report_action_result(request, 0)
            return None
        return render_confirmation_page(
            self,
            request,
            queryset,
            title=title,
            button=title,
            warning=warning,
            describe=lambda notification: f"{notification} · {notification.get_status_display()}",
            hidden={"seen_at": get_database_time().isoformat()},
        )


class UndeliveredStatusFilter(admin.SimpleListFilter):
    """A status filter with only the choices in UNDELIVERED_STATUSES."""

    title = _("status")
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(status.value, status.label) for status in UNDELIVERED_STATUSES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        status = self.value()
        return queryset.filter(status=status) if status in UNDELIVERED_STATUSES else queryset


@admin.register(Undelivered)
class UndeliveredAdmin(NotificationAdmin):
    """Lists the notifications that await a decision. It uses the permissions of Notification."""

    list_filter = (UndeliveredStatusFilter, "channel", "kind")  # type: ignore[assignment]

    def has_view_permission(self, request: HttpRequest, obj: Notification | None = None) -> bool:
        return request.user.has_perm("notifications.view_notification")


class ConfirmationForm(forms.Form):
    """The hidden field of the confirmation page."""

    seen_at = forms.DateTimeField()


def notification_view(
    model_admin: NotificationAdmin, request: HttpRequest, object_id: str
) -> HttpResponse:
    """Show the notification `object_id`, with its delivery history and its actions."""
    notification = get_admin_object(model_admin, request, object_id)
    is_unmasked = can_view_personal_data(request)
    is_undelivered = notification.status in UNDELIVERED_STATUSES
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/notification.html",
        title=str(notification),
        notification=notification,
        status_badge=render_status_badge(notification),
        severity=STATUS_SEVERITIES[notification.status],
        reason=format_reason(notification.reason),
        contact=Contact.objects.filter(pk=notification.recipient_id).first(),
        is_unmasked=is_unmasked,
        address=notification.address if is_unmasked else mask_address(notification.address),
        payload=json.dumps(notification.payload, ensure_ascii=False, indent=2),
        can_decide=is_undelivered and model_admin.has_resend_permission(request),
    )


def render_status_badge(notification: Notification) -> str:
    return render_badge(notification.get_status_display(), STATUS_SEVERITIES[notification.status])


def render_recipient(notification: Any, address: str) -> str:
    """Return a cell with the `recipient_name` annotation of `notification`, above `address`."""
    name = notification.recipient_name or f"{notification.recipient_id.hex[:8]}…"
    return format_html(TWO_LINE_CELL, name, address)


def get_confirmed_seen_at(request: HttpRequest) -> datetime | None:
    """Return `seen_at` if `request` was posted by the confirmation page, and otherwise None."""
    form = ConfirmationForm(request.POST)
    return form.cleaned_data["seen_at"] if is_confirmed(request) and form.is_valid() else None


def format_resend_warning(queryset: QuerySet[Notification]) -> str:
    """Describe the age of the events in `queryset`, and how many could be delivered twice."""
    summary = queryset.aggregate(
        oldest=Min("occurred_at"),
        newest=Max("occurred_at"),
        unknown_count=Count("pk", filter=Q(status=Status.UNKNOWN)),
    )
    if not summary["oldest"]:
        return ""
    ages = dict.fromkeys(timesince(summary[key], depth=1) for key in ("newest", "oldest"))
    warning = gettext(
        "Age of the events: %s. They are sent with their original text, however old."
    ) % " — ".join(ages)
    if count := summary["unknown_count"]:
        warning += " " + gettext("May have arrived already, and would then come twice: %d.") % count
    return warning


def report_action_result(request: HttpRequest, count: int, success_message: str = "") -> None:
    """Show `success_message` formatted with `count`, or a warning if `count` is 0."""
    if count:
        messages.success(request, success_message % count)
    else:
        messages.warning(request, gettext("None of these is waiting for a decision any more."))
