"""The admin page that shows the state of each external channel."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from config.common.admin import (
    ReadOnlyAdmin,
    build_admin_path,
    get_capped_count,
    get_staff_user,
    render_admin_page,
)
from config.common.reasons import format_reason
from notifications.admin.base import OperatorAdmin
from notifications.admin.privacy import can_view_personal_data
from notifications.channels.registry import PROVIDERS, is_channel_configured
from notifications.delivery.providers import request_probe
from notifications.models import Notification, Priority, Provider, Status


@admin.register(Provider)
class ProviderAdmin(OperatorAdmin[Provider], ReadOnlyAdmin[Provider]):
    """Replaces Django's list and change pages with `providers_view`."""

    def get_urls(self) -> list[URLPattern]:
        return [
            build_admin_path(
                self, "", providers_view, "changelist", permission="notifications.view_provider"
            ),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("admin:notifications_provider_changelist")


def providers_view(model_admin: ProviderAdmin, request: HttpRequest) -> HttpResponse:
    """Show a card for each external channel, even one with no row yet. A POST requests a probe."""
    if (channel := request.POST.get("probe", "")) in PROVIDERS:
        request_probe(get_staff_user(request), channel)
        messages.success(request, _("The next waiting message will try the provider now."))
        return redirect(request.path)

    stored_providers = Provider.objects.in_bulk()
    cards = []
    for channel, spec in PROVIDERS.items():
        provider = stored_providers.get(channel, Provider(channel=channel))
        # Listing the priorities lets the count use the index of due rows.
        pending_rows = Notification.objects.filter(
            status=Status.PENDING, priority__in=Priority.values, channel=channel
        )
        cards.append(
            {
                "provider": provider,
                "setting_name": spec.setting_name,
                "is_configured": is_channel_configured(channel),
                "reason": format_reason(provider.reason),
                "pending_count": get_capped_count(pending_rows),
            }
        )
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/providers.html",
        title=_("Providers"),
        cards=cards,
        can_view_personal_data=can_view_personal_data(request),
    )
