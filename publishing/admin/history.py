"""The admin views of an article's history: its journal and its revisions."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from config.common.admin import (
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_confirmation_page,
    report_errors_as_messages,
)
from publishing import actions
from publishing.admin.article_form import Timing
from publishing.admin.links import get_article_url
from publishing.content.diff import (
    DiffSegment,
    Paragraph,
    compute_diff,
    tokenize_html,
    tokenize_image,
    tokenize_text,
)
from publishing.models import Article, Destination, JournalAction, JournalEntry, Revision

JOURNAL_PAGE_SIZE = 100
# The latest journal entry with one of these actions has the review's status and current comment.
REVIEW_ACTIONS = (
    JournalAction.SUBMITTED,
    JournalAction.RETURNED,
    JournalAction.APPROVED,
    JournalAction.SCHEDULED,
    JournalAction.REAPPROVED,
)


def get_open_review(article: Article) -> JournalEntry | None:
    """Return the review request or the reviewer's comment, unless `article` was approved since."""
    entry = article.journal.filter(event__in=REVIEW_ACTIONS).select_related("actor").last()
    if entry and entry.event in (JournalAction.SUBMITTED, JournalAction.RETURNED):
        return entry
    return None


def journal_view(model_admin: ModelAdmin[Article], request: HttpRequest, pk: int) -> HttpResponse:
    """Show one page of the journal of the article `pk`, newest first."""
    article = get_object_or_404(Article, pk=pk)
    entries = article.journal.select_related("actor").order_by("-pk")
    return render_admin_page(
        model_admin,
        request,
        "admin/publishing/journal.html",
        title=_("Journal"),
        original=article,
        entries=Paginator(entries, JOURNAL_PAGE_SIZE).get_page(request.GET.get("page")),
    )


REVISION_LIST_SIZE = 50

# The label and the diff of each field that changed.
type FieldDiffs = list[tuple[str, list[DiffSegment]]]


def compare_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, number: int | None = None
) -> HttpResponse:
    """Show the diff of revision `number`, by default the latest, of the article `pk`.

    The base is the revision in the `against` query parameter, by default the previous one.
    """
    article = get_object_or_404(Article, pk=pk)
    selected = get_object_or_404(article.revisions, number=number or article.revision)
    against = request.GET.get("against", "")
    base_number = int(against) if against.isdecimal() and len(against) < 10 else selected.number - 1
    base = article.revisions.filter(number=base_number).first()
    revisions = (
        article.revisions.filter(number__lte=selected.number + REVISION_LIST_SIZE // 2)
        .select_related("author")
        .defer("body")
        .order_by("-number")
    )
    return render_admin_page(
        model_admin,
        request,
        "admin/publishing/revisions.html",
        title=_("Revisions"),
        original=article,
        revisions=revisions[:REVISION_LIST_SIZE],
        live_revision_ids=set(article.placements.values_list("live_revision", flat=True)),
        selected=selected,
        base=base,
        changes=diff_revisions(base or Revision(), selected),
    )


def restore_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, number: int
) -> HttpResponse:
    """Copy revision `number` of the article `pk` to a new revision, after a confirmation page."""
    source = get_object_or_404(Revision, article=pk, number=number)
    if not is_confirmed(request):
        return render_confirmation_page(
            model_admin,
            request,
            [source.title],
            title=_("Restore revision %(number)s?") % {"number": number},
            warning=_("Its text becomes a new revision. What is live stays until you approve it."),
            button=_("Restore"),
            hidden={"revision": source.article.revision},
            back=reverse("admin:publishing_article_revisions", args=[pk, number]),
        )
    with report_errors_as_messages(request):
        expected_revision = forms.IntegerField().clean(request.POST.get("revision"))
        actions.restore_revision(get_staff_user(request), source, revision=expected_revision)
        messages.success(request, _("Revision %(number)s was restored.") % {"number": number})
    return redirect(get_article_url(pk))


def get_changes_since(article: Article, number: int | None) -> FieldDiffs:
    """Return the diffs from revision `number` to the latest, or none if it does not exist."""
    base = article.revisions.filter(number=number or 0).first()
    return diff_revisions(base, article.latest_revision) if base else []


def list_schedule_differences(
    article: Article, values: Mapping[str, Any]
) -> list[tuple[str, str, str]]:
    """Return (label, stored value, submitted value) for a time or destinations that differ.

    These fields have no revisions, so `article` is compared with the submitted `values`.
    """
    stored_time, stored_destinations = article.publish_at, set(article.destinations.all())
    differences = []
    if (time := values.get("publish_at", stored_time)) != stored_time:
        differences.append((_("Publish at"), format_time(stored_time), format_time(time)))
    if (
        destinations := set(values.get("destinations", stored_destinations))
    ) != stored_destinations:
        names = format_destinations(stored_destinations), format_destinations(destinations)
        differences.append((_("Destinations"), *names))
    return differences


def format_time(publish_at: datetime | None) -> str:
    """Return `publish_at` in the current time zone, or the label of immediate publication."""
    if publish_at is None:
        return str(Timing.NOW.label)
    local_time = date_format(timezone.localtime(publish_at), "DATETIME_FORMAT")
    return f"{local_time} ({timezone.get_current_timezone_name()})"


def format_destinations(destinations: Iterable[Destination]) -> str:
    return ", ".join(sorted(map(str, destinations))) or "—"


def diff_revisions(old: Revision, new: Revision) -> FieldDiffs:
    """Return the diff of each field that differs between `old` and `new`."""
    old_fields, new_fields = tokenize_revision(old), tokenize_revision(new)
    return [
        (label, compute_diff(old_fields[label], new_fields[label]))
        for label in new_fields
        if old_fields[label] != new_fields[label]
    ]


def tokenize_revision(revision: Revision) -> dict[str, list[Paragraph]]:
    """Return the tokens of each field of `revision`, by the field's translated label."""
    return {
        _("Title"): tokenize_text(revision.title),
        _("Summary"): tokenize_text(revision.summary),
        _("Text"): tokenize_html(revision.body),
        _("Cover"): tokenize_image(revision.cover.url) if revision.cover else [],
        _("Tags"): tokenize_text(", ".join(revision.tags)),
        _("Slug"): tokenize_text(revision.slug),
    }
