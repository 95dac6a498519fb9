"""The admin pages for editing a contact, importing a CSV file and setting subscriptions."""

from typing import Any

from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from config.common.admin import (
    get_admin_object,
    get_staff_user,
    render_admin_page,
    report_errors_as_messages,
)
from config.common.errors import require_permission
from notifications.admin.contact_forms import (
    MAX_UPLOAD_MEGABYTES,
    ContactForm,
    ImportForm,
    SubscriptionsForm,
)
from notifications.admin.privacy import can_view_personal_data, mask_address
from notifications.admin.settings_form import SettingsForm
from notifications.channels.registry import PROVIDERS
from notifications.contacts.actions import edit_contact, set_subscriptions
from notifications.contacts.csv_reader import InvalidRow
from notifications.contacts.importer import import_contacts
from notifications.contacts.merge import UpdateResult
from notifications.models import Channel, Contact

CHANGE_SETTINGS_PERMISSION = "notifications.change_recipientsettings"
MAX_LISTED_INVALID_ROWS = 1000


def contact_view(
    model_admin: ModelAdmin[Contact], request: HttpRequest, object_id: str
) -> HttpResponse:
    """Show the contact `object_id`, and save its details form or its settings form."""
    contact = get_admin_object(model_admin, request, object_id)
    user = get_staff_user(request)
    is_unmasked = can_view_personal_data(request) or contact.account_id == user.pk

    form_name = None if contact.deleted else request.POST.get("do")
    details_form = ContactForm(
        request.POST if form_name == "details" else None, contact, is_unmasked=is_unmasked
    )
    settings_form = SettingsForm(
        request.POST if form_name == "settings" else None,
        contact,
        editable=user.has_perm(CHANGE_SETTINGS_PERMISSION),
    )
    form = details_form if form_name == "details" else settings_form
    with report_errors_as_messages(request):
        if form.is_valid():
            try:
                if form is details_form:
                    edit_contact(user, contact, details_form.changes)
                else:
                    require_permission(user, CHANGE_SETTINGS_PERMISSION)
                    settings_form.save()
            except ValidationError as error:
                form.add_error(None, error)
            else:
                messages.success(request, _("The changes are saved."))
                return redirect(request.get_full_path())

    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/contact.html",
        title=str(contact),
        contact=contact,
        addresses=list_addresses(contact, is_unmasked=is_unmasked),
        details_form=details_form,
        settings_form=settings_form,
        channel_labels=Channel.labels,
    )


def list_addresses(contact: Contact, *, is_unmasked: bool) -> list[tuple[Any, str, bool]]:
    """Return each channel's label, the address of `contact`, and whether it is suppressed."""
    addresses = {
        Channel(name): getattr(contact, spec.address_field) for name, spec in PROVIDERS.items()
    }
    return [
        (
            channel.label,
            address if is_unmasked else mask_address(address),
            contact.gone_addresses.get(channel) == address,
        )
        for channel, address in addresses.items()
    ]


def import_view(model_admin: ModelAdmin[Contact], request: HttpRequest) -> HttpResponse:
    """Show the upload form and, after an upload, import the file and show the report."""
    form = ImportForm(request.POST or None, request.FILES or None)
    invalid_rows: list[InvalidRow] = []

    def collect_invalid_row(row: InvalidRow) -> None:
        if len(invalid_rows) < MAX_LISTED_INVALID_ROWS:
            invalid_rows.append(row)

    report = file_name = None
    if form.is_valid():
        upload, encoding = form.cleaned_data["file"], form.cleaned_data["encoding"]
        file_name = upload.name
        report = import_contacts(upload.file, encoding=encoding, on_invalid_row=collect_invalid_row)
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/import.html",
        title=_("Import a CSV file"),
        form=form,
        max_upload_megabytes=MAX_UPLOAD_MEGABYTES,
        report=report,
        invalid_rows=invalid_rows,
        file_name=file_name,
    )


def subscriptions_view(model_admin: ModelAdmin[Contact], request: HttpRequest) -> HttpResponse:
    """Subscribe or unsubscribe a pasted list of emails."""
    form = SubscriptionsForm(request.POST or None)
    if not form.is_valid():
        return render_admin_page(
            model_admin,
            request,
            "admin/notifications/form.html",
            title=_("Add or remove by email"),
            lead=_(
                "Subscribers get an email for each published article. Add only those who asked."
            ),
            form=form,
            button=_("Save"),
        )

    emails, subscribed = form.cleaned_data["emails"], form.cleaned_data["subscribed"]
    result_counts = set_subscriptions(get_staff_user(request), emails, subscribed=subscribed)
    if subscribed:
        changed_count = result_counts[UpdateResult.CREATED] + result_counts[UpdateResult.UPDATED]
        if changed_count:
            messages.success(request, _("Subscribed: %d.") % changed_count)
        if changed_count < len(emails):
            warning = _("Left as they were, being already subscribed, unsubscribed or erased: %d.")
            messages.warning(request, warning % (len(emails) - changed_count))
    else:
        messages.success(request, _("Unsubscribed: %d.") % len(emails))
    return redirect("admin:notifications_subscriber_changelist")
