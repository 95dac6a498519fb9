"""The list of dead letters with its filters and actions, and the page of one dead letter."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.formats import date_format
from django.utils.timesince import timesince
from django.utils.timezone import localtime
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.common.admin import (
    Severity,
    build_admin_path,
    get_admin_object,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_badge,
    render_confirmation_page,
)
from config.common.reasons import format_reason, format_reason_in_english
from crm_ingest.admin.base import EventAdmin
from crm_ingest.dead_letters import (
    REPLAY_PERMISSION,
    DeadLetterSummary,
    dismiss_dead_letters,
    summarize_dead_letters,
)
from crm_ingest.models import DeadLetter, DeadLetterQuerySet
from crm_ingest.outcomes import Failed
from crm_ingest.replay import replay_dead_letters
from crm_ingest.topics import get_topic_names

MAX_GROUPED_ROWS = 5000
MAX_LISTED_CAUSES = 10
# Seconds; less than a reverse proxy's timeout. Batches replayed before it stay committed.
REPLAY_TIMEOUT = 20
ANY_STATUS = "any"
STATUS_SEVERITIES: dict[str, Severity] = {
    DeadLetter.Status.WAITING: "danger",
    DeadLetter.Status.REPLAYED: "success",
    DeadLetter.Status.DISMISSED: "neutral",
}


class StatusFilter(admin.SimpleListFilter):
    """Defaults to waiting dead letters or, in a search, to any status."""

    title = gettext_lazy("status")
    parameter_name = "status"

    def value(self) -> str:
        return super().value() or (ANY_STATUS if self.request.GET.get("q") else "waiting")

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [*DeadLetter.Status.choices, (ANY_STATUS, _("All"))]

    def choices(self, changelist: Any) -> Iterator[Any]:
        _unfiltered, *choices = super().choices(changelist)
        return iter(choices)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset if self.value() == ANY_STATUS else queryset.filter(status=self.value())


class TopicFilter(admin.SimpleListFilter):
    """Lists the subscribed topics. Django's default filter would scan the table for its choices."""

    title = gettext_lazy("topic")
    parameter_name = "topic"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in get_topic_names()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(topic=self.value()) if self.value() else queryset


@admin.register(DeadLetter)
class DeadLetterAdmin(EventAdmin[DeadLetter]):
    list_display = ("render_reason", "topic", "render_status", "created_at")
    list_filter = (StatusFilter, "code", TopicFilter)
    actions = ("replay_selected", "dismiss_selected")

    def get_urls(self) -> list[URLPattern]:
        detail_path = build_admin_path(self, "<path:object_id>/change/", dead_letter_view, "change")
        return [detail_path, *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeadLetter]:
        return super().get_queryset(request).defer("key", "value", "headers", "mentioned_ids")

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(REPLAY_PERMISSION)

    @admin.display(description=gettext_lazy("reason"))
    def render_reason(self, dead_letter: DeadLetter) -> str:
        return dead_letter.get_reason_display()

    @admin.display(description=gettext_lazy("status"))
    def render_status(self, dead_letter: DeadLetter) -> str:
        return render_badge(dead_letter.get_status_display(), STATUS_SEVERITIES[dead_letter.status])

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Show the list, preceded by its most frequent causes."""
        response = super().changelist_view(request, extra_context)
        context = response.context_data if isinstance(response, TemplateResponse) else None
        if context and "cl" in context:
            context["cause_groups"] = group_by_cause(context["cl"])
            context["max_grouped_rows"] = MAX_GROUPED_ROWS
            context["has_ungrouped_rows"] = context["cl"].queryset[MAX_GROUPED_ROWS:].exists()
        return response

    @admin.action(description=gettext_lazy("Replay"), permissions=["replay"])
    def replay_selected(
        self, request: HttpRequest, queryset: DeadLetterQuerySet
    ) -> HttpResponse | None:
        """Ask for confirmation, then replay `queryset` for up to REPLAY_TIMEOUT."""
        dead_letters = queryset.filter_replayable()
        if not is_confirmed(request):
            if (summary := summarize_dead_letters(dead_letters)) is None:
                messages.info(request, _("These have already been replayed."))
                return None
            return render_confirmation_page(
                self,
                request,
                dead_letters,
                title=_("Replay dead letters"),
                warning=format_replay_warning(summary),
                button=_("Replay"),
                describe=format_dead_letter,
            )

        deadline = time.monotonic() + REPLAY_TIMEOUT
        outcome_counts: Counter[str] = Counter()
        for batch_counts in replay_dead_letters(dead_letters, get_staff_user(request)):
            outcome_counts += batch_counts
            if time.monotonic() > deadline:
                message = _("Time ran out. Replay the rest again, or with replay_dead_letters.")
                messages.warning(request, message)
                break
        failed_count = outcome_counts.pop(Failed.name, 0)
        if outcome_counts or not failed_count:
            messages.success(request, _("Replayed: %(count)d.") % {"count": outcome_counts.total()})
        if failed_count:
            messages.error(request, _("Failed again: %(count)d.") % {"count": failed_count})
        return None

    @admin.action(description=gettext_lazy("Dismiss"), permissions=["replay"])
    def dismiss_selected(
        self, request: HttpRequest, queryset: DeadLetterQuerySet
    ) -> HttpResponse | None:
        """Ask for confirmation, then dismiss `queryset`."""
        if not is_confirmed(request):
            return render_confirmation_page(
                self,
                request,
                queryset,
                title=_("Dismiss dead letters"),
                warning=_("Nobody will be told of these events. They can still be replayed later."),
                button=_("Dismiss"),
                describe=format_dead_letter,
                danger=True,
            )
        count = dismiss_dead_letters(queryset, get_staff_user(request))
        messages.success(request, _("Dismissed: %(count)d.") % {"count": count})
        return None


def dead_letter_view(
    model_admin: DeadLetterAdmin, request: HttpRequest, object_id: str
) -> HttpResponse:
    """Show a dead letter and its raw record. A contact's record requires `view_personal_data`."""
    dead_letter = get_admin_object(model_admin, request, object_id)
    raw_record = None
    is_contact = dead_letter.topic == settings.CONTACTS_TOPIC
    if not is_contact or request.user.has_perm("notifications.view_personal_data"):
        record = dead_letter.record
        headers = "\n".join(f"{name}: {format_bytes(value)}" for name, value in record.headers)
        raw_record = {
            "key": format_bytes(record.key),
            "headers": format_bytes(headers.encode(errors="backslashreplace")),
            "value": format_bytes(record.value),
        }
    return render_admin_page(
        model_admin,
        request,
        "admin/crm_ingest/deadletter/details.html",
        original=dead_letter,
        title=dead_letter.get_code_display(),
        status_badge=model_admin.render_status(dead_letter),
        has_replay_permission=model_admin.has_replay_permission(request),
        raw_record=raw_record,
    )


def group_by_cause(changelist: Any) -> list[dict[str, Any]]:
    """Return the most frequent causes in the newest MAX_GROUPED_ROWS rows of `changelist`."""
    newest = DeadLetter.objects.filter(pk__in=changelist.queryset.values("pk")[:MAX_GROUPED_ROWS])
    groups = sorted(
        newest.values("code", "cause").annotate(count=Count("pk"), first_seen_at=Min("created_at")),
        key=lambda group: (-group["count"], format_reason_in_english(group["cause"])),
    )
    return [
        {
            **group,
            "cause_label": format_reason(group["cause"]),
            "code_label": DeadLetter.Code(group["code"]).label,
            "url": changelist.get_query_string({"cause": group["cause"]}),
        }
        for group in groups[:MAX_LISTED_CAUSES]
    ]


def format_dead_letter(dead_letter: DeadLetter) -> str:
    """Return the list item for `dead_letter` on a confirmation page."""
    event_time = date_format(localtime(dead_letter.occurred_at), "SHORT_DATETIME_FORMAT")
    return f"{event_time} · {dead_letter.topic}: {dead_letter.get_reason_display()}"


def format_replay_warning(summary: DeadLetterSummary) -> str:
    """Return the warning before a replay, with the age of the events in `summary`."""
    ages = {"oldest": timesince(summary.oldest), "newest": timesince(summary.newest)}
    if ages["oldest"] == ages["newest"]:
        age = _("Age of the events: %(oldest)s.") % ages
    else:
        age = _("Age of the events: from %(newest)s to %(oldest)s.") % ages
    warning = _("People will be told now, by email and SMS too, however old the news is.")
    return f"{age} {warning}"


def format_bytes(value: bytes | None) -> str:
    """Return `value` as text, with backslash escapes for NUL and for invalid UTF-8."""
    return (value or b"").decode(errors="backslashreplace").replace("\0", r"\x00")
