"""The "Why didn't they get it?" page, which searches events by a user, aggregate or message ID."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Max, Q, QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _

from config.common.admin import get_staff_user
from config.common.errors import require_permission
from crm_ingest.models import DeadLetter, Receipt, ReceiptKey
from notifications.models import Contact, Notification
from ops.admin.delivery_reports import MatchedEvent, build_reports
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat

PAGE_SIZE = 15
MAX_PAGE_NUMBER = 100
_UUID_ERRORS = {
    "invalid": _("This is not an id. One looks like 0194f000-7a3c-7000-8000-5d1e0c6b9a42.")
}


class EventSearchForm(forms.Form):
    """The page's query parameters. `person` restricts the results to one recipient."""

    id = forms.UUIDField(label=_("Id of a user, a deal or a message"), error_messages=_UUID_ERRORS)
    person = forms.UUIDField(label=_("Only this user"), required=False, error_messages=_UUID_ERRORS)
    page = forms.IntegerField(
        min_value=1, max_value=MAX_PAGE_NUMBER, required=False, widget=forms.HiddenInput
    )


def explain_view(request: HttpRequest) -> TemplateResponse:
    """Render the search form and, for a valid search, one page of delivery reports."""
    require_permission(get_staff_user(request), "notifications.view_notification")
    form = EventSearchForm(request.GET or None, label_suffix="")
    context = admin.site.each_context(request)
    context |= {"title": _("Why didn't they get it?"), "form": form}
    if form.is_valid():
        query = form.cleaned_data
        context |= build_results_context(query["id"], query["person"], query["page"] or 1)
    return TemplateResponse(request, "admin/ops/explain.html", context)


def build_results_context(
    search_id: UUID, recipient_id: UUID | None, page_number: int
) -> dict[str, Any]:
    """Return the reports on page `page_number` or, if no event matches, the possible causes."""
    end_index = page_number * PAGE_SIZE
    events = find_latest_events(search_id, recipient_id, limit=end_index + 1)
    if not events:
        return {
            "no_match": {
                "is_pruned": ReceiptKey.objects.filter(message_id=search_id).exists(),
                "is_contact": Contact.objects.filter(pk=search_id).exists(),
                "is_consumer_alive": heartbeat.is_alive(Heartbeat.Process.CONSUMER),
            }
        }
    is_user_id = Notification.objects.filter(recipient_id=search_id).exists() or any(
        search_id in receipt.user_ids for event in events for receipt in event.receipts
    )
    if is_user_id:
        recipient_id = recipient_id or search_id
    has_next_page = len(events) > end_index and page_number < MAX_PAGE_NUMBER
    return {
        "reports": build_reports(events[end_index - PAGE_SIZE : end_index], recipient_id),
        "next_page": page_number + 1 if has_next_page else None,
    }


def find_latest_events(
    search_id: UUID, recipient_id: UUID | None, limit: int
) -> list[MatchedEvent]:
    """Return up to `limit` events that match `search_id` and `recipient_id`, newest first.

    `search_id` is the ID of a user, an aggregate or a message.
    """
    receipts = Receipt.objects.filter_by_any_id(search_id)
    dead_letters = DeadLetter.objects.filter_by_any_id(search_id).defer("value")
    notifications = Notification.objects.filter(
        Q(source_message_id=search_id) | Q(recipient_id=search_id)
    )
    if recipient_id:
        receipts = receipts.filter_by_any_id(recipient_id)
        dead_letters = dead_letters.filter_by_any_id(recipient_id)
        notifications = notifications.filter(recipient_id=recipient_id)

    timestamps = (
        _get_latest_timestamps(dead_letters.exclude(message_id=None), "message_id", limit)
        | _get_latest_timestamps(notifications, "source_message_id", limit)
        | _get_latest_timestamps(receipts, "message_id", limit)
    )
    events_by_id = {
        message_id: MatchedEvent(message_id, occurred_at)
        for message_id, occurred_at in timestamps.items()
    }
    for receipt in receipts.filter(message_id__in=events_by_id):
        events_by_id[receipt.message_id].receipts.append(receipt)
    for dead_letter in dead_letters.filter(message_id__in=events_by_id):
        assert dead_letter.message_id
        events_by_id[dead_letter.message_id].dead_letters.append(dead_letter)

    events = list(events_by_id.values())
    for dead_letter in dead_letters.filter(message_id=None).order_by("-occurred_at", "-pk")[:limit]:
        events.append(MatchedEvent(None, dead_letter.occurred_at, dead_letters=[dead_letter]))
    # The order must match `_get_latest_timestamps`, or pagination skips events with equal times.
    events.sort(
        key=lambda event: (event.occurred_at, event.message_id or UUID(int=0)), reverse=True
    )
    return events[:limit]


def _get_latest_timestamps(rows: QuerySet[Any], id_field: str, limit: int) -> dict[UUID, datetime]:
    """Map the `limit` most recent values of `id_field` in `rows` to their latest `occurred_at`."""
    timestamps = rows.values_list(id_field).annotate(latest_at=Max("occurred_at"))
    return dict(timestamps.order_by("-latest_at", f"-{id_field}")[:limit])
