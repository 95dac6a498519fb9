"""The list of receipts, and the page of one receipt."""

from collections import defaultdict
from uuid import UUID

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.common.admin import build_admin_path, get_admin_object, render_admin_page, render_badge
from config.common.reasons import format_reason
from crm_ingest.admin.base import EventAdmin
from crm_ingest.models import Receipt
from notifications.models import Channel, Contact

MAX_LISTED_RECIPIENTS = 200


@admin.register(Receipt)
class ReceiptAdmin(EventAdmin[Receipt]):
    list_display = (
        "event_type",
        "number",
        "render_outcome",
        "count_recipients",
        "message_id",
        "received_at",
    )

    def get_urls(self) -> list[URLPattern]:
        detail_path = build_admin_path(self, "<path:object_id>/change/", receipt_view, "change")
        return [detail_path, *super().get_urls()]

    @admin.display(description=gettext_lazy("outcome"))
    def render_outcome(self, receipt: Receipt) -> str:
        is_enqueued = receipt.outcome == Receipt.Outcome.ENQUEUED
        return render_badge(receipt.get_outcome_display(), "success" if is_enqueued else "neutral")

    @admin.display(description=gettext_lazy("people"))
    def count_recipients(self, receipt: Receipt) -> int:
        return len(receipt.user_ids)


def receipt_view(model_admin: ReceiptAdmin, request: HttpRequest, object_id: str) -> HttpResponse:
    """Show a receipt with its warnings, its recipients and the channels skipped for each."""
    receipt = get_admin_object(model_admin, request, object_id)
    user_ids = receipt.user_ids[:MAX_LISTED_RECIPIENTS]
    names = dict(Contact.objects.filter(pk__in=user_ids).values_list("pk", "full_name"))
    skipped_channels: defaultdict[UUID, list[tuple[object, object]]] = defaultdict(list)
    for user_id, _kind, channel, reason in receipt.get_skipped_deliveries():
        labels = (Channel(channel).label if channel else _("All channels"), reason.label)
        if labels not in skipped_channels[user_id]:
            skipped_channels[user_id].append(labels)
    return render_admin_page(
        model_admin,
        request,
        "admin/crm_ingest/receipt/details.html",
        original=receipt,
        title=f"{receipt.event_type} {receipt.number}".strip(),
        warnings="\n".join(map(format_reason, receipt.warnings.splitlines())),
        outcome_badge=model_admin.render_outcome(receipt),
        recipients=[
            (user_id, names.get(user_id), skipped_channels[user_id]) for user_id in user_ids
        ],
    )
