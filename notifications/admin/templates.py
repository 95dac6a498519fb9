"""The template admin: the coverage table, the list of versions and the form for a new draft."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from config.common.admin import (
    build_admin_path,
    get_staff_user,
    render_admin_page,
    report_errors_on_form,
)
from notifications.admin.base import OperatorAdmin
from notifications.admin.template_editor import editor_view, preview_view, render_status_badge
from notifications.kinds.registry import DEFAULT_LOCALE, KINDS, LOCALES, get_kind_choices
from notifications.models import Channel, Template
from notifications.templating.actions import create_draft


@admin.register(Template)
class TemplateAdmin(OperatorAdmin[Template]):
    """Replaces Django's list, add and change pages. Django's own list is at `versions/`."""

    actions = None
    list_display = ("kind", "locale", "render_status", "get_author", "updated_at")
    list_filter = ("status", "locale", "kind")
    list_select_related = ("author",)
    ordering = ("-updated_at",)
    show_facets = admin.ShowFacets.NEVER

    def get_urls(self) -> list[URLPattern]:
        return [
            build_admin_path(
                self, "", coverage_view, "changelist", permission="notifications.view_template"
            ),
            build_admin_path(
                self, "add/", new_draft_view, "add", permission="notifications.add_template"
            ),
            build_admin_path(self, "versions/", TemplateAdmin.changelist_view, "versions"),
            build_admin_path(self, "<int:object_id>/preview/", preview_view, "preview"),
            build_admin_path(self, "<path:object_id>/change/", editor_view, "change"),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Template]:
        return super().get_queryset(request).filter(kind__in=KINDS)

    @admin.display(description=_("status"), ordering="status")
    def render_status(self, template: Template) -> str:
        return render_status_badge(template)

    @admin.display(description=_("author"))
    def get_author(self, template: Template) -> object:
        return _("Vestnik") if template.shipped else template.author


class NewDraftForm(forms.Form):
    kind = forms.ChoiceField(label=_("Kind"), choices=get_kind_choices)
    locale = forms.CharField(
        label=_("Language"), max_length=16, help_text=_("A language code, such as ru, en or kk.")
    )


def coverage_view(model_admin: TemplateAdmin, request: HttpRequest) -> HttpResponse:
    """Show the active template and the drafts for each kind and locale."""
    templates = defaultdict(list)
    for template in Template.objects.exclude(status=Template.Status.ARCHIVED).order_by("pk"):
        templates[template.kind, template.locale].append(template)
    locales = [*LOCALES, *sorted({locale for _kind, locale in templates}.difference(LOCALES))]
    groups = defaultdict(list)
    for kind in KINDS.values():
        cells = [build_coverage_cell(locale, templates[kind.name, locale]) for locale in locales]
        groups[str(kind.group)].append((kind, cells))
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/coverage.html",
        title=_("Templates"),
        locales=locales,
        groups=dict(groups),
        default_locale=DEFAULT_LOCALE,
    )


def new_draft_view(model_admin: TemplateAdmin, request: HttpRequest) -> HttpResponse:
    """Ask for a kind and a locale, create the draft and redirect to its editor."""
    form = NewDraftForm(request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        with report_errors_on_form(form):
            draft = create_draft(get_staff_user(request), **form.cleaned_data)
            return redirect("admin:notifications_template_change", draft.pk)
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/form.html",
        title=_("New draft"),
        lead=_("It starts from the text that readers of this language get now."),
        form=form,
        button=_("Start the draft"),
    )


def build_coverage_cell(locale: str, templates: list[Template]) -> dict[str, Any]:
    """Return the table cell for `templates`, the unarchived rows of one kind in `locale`."""
    active = next((row for row in templates if row.status == Template.Status.ACTIVE), None)
    empty_channels = []
    if active:
        parts = asdict(active.source)
        empty_channels = [channel.label for channel in Channel if not parts[channel].strip()]
    return {
        "locale": locale,
        "active": active,
        "empty_channels": empty_channels,
        "drafts": [row for row in templates if row is not active],
    }
