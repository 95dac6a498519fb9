"""The changelists of contacts and subscribers. Their other pages are in `contact_views`."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from config.common.admin import (
    KeysetPaginatedAdmin,
    build_admin_path,
    get_staff_user,
    is_confirmed,
    render_badge,
    render_confirmation_page,
)
from notifications.admin.base import OperatorAdmin
from notifications.admin.contact_views import contact_view, import_view, subscriptions_view
from notifications.admin.privacy import can_view_personal_data, mask_address, search_contacts
from notifications.contacts.actions import erase_contacts
from notifications.models import Contact, Subscriber

MAX_ERASED_CONTACTS = 100


class BaseContactAdmin(OperatorAdmin[Contact], KeysetPaginatedAdmin[Contact]):
    """Lists contacts. Addresses are masked unless the user has `view_personal_data`."""

    actions = ("erase",)
    change_list_template = "admin/notifications/contact_list.html"
    search_fields = ("full_name",)
    search_help_text = _("A name, a user id or a whole address")

    def get_urls(self) -> list[URLPattern]:
        import_path = build_admin_path(
            self, "import/", import_view, "import", permission="notifications.import_contacts"
        )
        return [import_path, *super().get_urls()]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_erase_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("notifications.delete_contact")

    def get_list_display(self, request: HttpRequest) -> Any:
        if can_view_personal_data(request):
            return ("name", "email", "phone", "locale", "time_zone")
        return ("name", "masked_email", "masked_phone", "locale", "time_zone")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Contact], search_term: str
    ) -> tuple[QuerySet[Contact], bool]:
        term = search_term.strip()
        return search_contacts(request, queryset, term) if term else queryset, False

    @admin.display(description=_("full name"))
    def name(self, contact: Contact) -> str:
        label = _("Erased") if contact.deleted else _("Staff") if contact.account_id else ""
        name = contact.full_name or f"{contact.pk.hex[:8]}…"
        return format_html("{} {}", name, label and render_badge(label))

    @admin.display(description=_("email"))
    def masked_email(self, contact: Contact) -> str:
        return mask_address(contact.email)

    @admin.display(description=_("phone"))
    def masked_phone(self, contact: Contact) -> str:
        return mask_address(contact.phone)

    @admin.action(description=_("Erase"), permissions=["erase"])
    def erase(self, request: HttpRequest, queryset: QuerySet[Contact]) -> HttpResponse | None:
        """Erase the contacts in `queryset`, after a confirmation page."""
        contacts = list(queryset[: MAX_ERASED_CONTACTS + 1])
        if len(contacts) > MAX_ERASED_CONTACTS:
            messages.error(request, _("Erase at most %d contacts at a time.") % MAX_ERASED_CONTACTS)
            return None
        if is_confirmed(request):
            erase_contacts(get_staff_user(request), [contact.pk for contact in contacts])
            messages.success(request, _("Contacts erased: %d.") % len(contacts))
            return None
        warning = _(
            "Their names and addresses are erased, from their notifications' addresses too, "
            "and nothing more is sent to them. Only a newer dated update brings a contact back."
        )
        return render_confirmation_page(
            self,
            request,
            contacts,
            title=_("Erase"),
            button=_("Erase"),
            warning=warning,
            danger=True,
        )


@admin.register(Contact)
class ContactAdmin(BaseContactAdmin):
    """Lists all contacts, and replaces Django's change page with `contact_view`."""

    def get_urls(self) -> list[URLPattern]:
        change_path = build_admin_path(self, "<path:object_id>/change/", contact_view, "change")
        return [change_path, *super().get_urls()]


@admin.register(Subscriber)
class SubscriberAdmin(BaseContactAdmin):
    """Lists the contacts that are subscribed to articles. It uses the permissions of Contact."""

    def get_urls(self) -> list[URLPattern]:
        add_path = build_admin_path(
            self, "add/", subscriptions_view, "add", permission="notifications.add_contact"
        )
        return [add_path, *super().get_urls()]

    def has_view_permission(self, request: HttpRequest, obj: Contact | None = None) -> bool:
        return request.user.has_perm("notifications.view_contact")

    def get_list_display(self, request: HttpRequest) -> Any:
        name, email, _phone, locale, _time_zone = super().get_list_display(request)
        return (email, name, locale)

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        return redirect("admin:notifications_contact_change", object_id)
