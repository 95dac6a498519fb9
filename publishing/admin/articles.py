"""The admin's list of articles, and the routes of all article pages."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IS_POPUP_VAR, IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.timezone import localtime
from django.utils.translation import gettext_lazy as _

from config.common.admin import KeysetPaginatedAdmin, build_admin_path, render_badge
from publishing.actions.decisions import DECISIONS
from publishing.admin import history
from publishing.admin.announcements import get_announcement_urls
from publishing.admin.approval_views import approval_view
from publishing.admin.article_views import (
    card_view,
    change_view,
    delete_view,
    preview_view,
    upload_view,
)
from publishing.admin.badges import BADGE_PREFETCHES, render_destination_badges
from publishing.admin.decisions import adoption_view, decision_view, list_decision_view
from publishing.admin.history import compare_view, restore_view
from publishing.admin.paste import paste_view
from publishing.models import Article, Destination
from publishing.models.journal import get_display_name
from publishing.templatetags.publishing import get_severity


class DestinationFilter(SimpleListFilter):
    """Filters by destination. Django's many-to-many filter would add a DISTINCT over all rows."""

    title = _("destination")
    parameter_name = "destination"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[Any, str]]:
        return list(Destination.objects.values_list("pk", "name"))

    def queryset(self, request: HttpRequest, queryset: QuerySet[Article]) -> QuerySet[Article]:
        destination_id = self.value()
        try:
            return queryset.filter(destinations=int(destination_id)) if destination_id else queryset
        except ValueError as error:
            raise IncorrectLookupParameters from error


class OwnArticlesFilter(SimpleListFilter):
    """Filters to the articles whose author is the current user."""

    title = _("author")
    parameter_name = "whose"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("mine", _("My articles"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Article]) -> QuerySet[Article]:
        return queryset.filter(author=request.user.pk) if self.value() else queryset


@admin.register(Article)
class ArticleAdmin(KeysetPaginatedAdmin[Article]):
    """Lists articles. Every change goes through `publishing.actions`."""

    list_display = ("title", "editorial_status", "destination_badges", "author_and_date")
    list_filter = ("publish_state", "status", DestinationFilter, OwnArticlesFilter)
    search_fields = ("title",)
    search_help_text = _("Words from the title or the text, or a tag")
    change_list_template = "admin/publishing/articles.html"

    class Media:
        css = {"all": ["publishing/article.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Article]:
        articles = Article.objects.defer("body").select_related("author")
        return articles.prefetch_related(*BADGE_PREFETCHES)

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[QuerySet[Article], bool]:
        return (queryset.search(search_term) if search_term.strip() else queryset), False

    @admin.display(description=_("status"))
    def editorial_status(self, article: Article) -> str:
        # The value "approved" is also a publish state, whose severity does not apply here.
        is_in_review = article.status == Article.Status.IN_REVIEW
        severity = get_severity(article.status) if is_in_review else "neutral"
        return render_badge(article.get_status_display(), severity)

    @admin.display(description=_("destinations"))
    def destination_badges(self, article: Article) -> str:
        return render_destination_badges(article)

    @admin.display(description=_("author"))
    def author_and_date(self, article: Article) -> str:
        updated_date = date_format(localtime(article.updated_at), "SHORT_DATE_FORMAT")
        return format_html(
            '{} <br><span class="quiet">{}</span>', get_display_name(article.author), updated_date
        )

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:  # type: ignore[override]
        """Return the decisions that are list actions and that the user has the permission for.

        Django's `delete_selected` is omitted, because it would bypass `delete_article`.
        """
        if IS_POPUP_VAR in request.GET:
            return {}
        return {
            name: (partial(list_decision_view, decision=decision), name, decision.list_action_label)
            for name, decision in DECISIONS.items()
            if decision.list_action_label and request.user.has_perm(decision.permission)
        }

    def get_urls(self) -> list[URLPattern]:
        """Omit Django's own forms, which save the model directly and in a single transaction."""
        return [
            build_admin_path(self, "", admin.ModelAdmin.changelist_view, "changelist"),
            build_admin_path(self, "add/", change_view, "add"),
            build_admin_path(self, "images/", upload_view, "upload"),
            build_admin_path(self, "paste/", paste_view, "paste"),
            build_admin_path(self, "preview/", preview_view, "preview"),
            build_admin_path(self, "<int:pk>/change/", change_view, "change"),
            build_admin_path(
                self,
                "<int:pk>/approve/<int:version>/",
                approval_view,
                "approve",
                permission="publishing.approve_article",
            ),
            build_admin_path(self, "<int:pk>/card/", card_view, "card"),
            build_admin_path(self, "<int:pk>/delete/", delete_view, "delete"),
            build_admin_path(
                self, "<int:pk>/decide/<slug:decision_name>/", decision_view, "decide"
            ),
            build_admin_path(self, "<int:pk>/adopt/<int:placement_id>/", adoption_view, "adopt"),
            build_admin_path(self, "<int:pk>/preview/", preview_view, "preview"),
            build_admin_path(self, "<int:pk>/history/", history.journal_view, "history"),
            build_admin_path(self, "<int:pk>/revisions/", compare_view, "revisions"),
            build_admin_path(self, "<int:pk>/revisions/<int:number>/", compare_view, "revisions"),
            build_admin_path(self, "<int:pk>/restore/<int:number>/", restore_view, "restore"),
            *get_announcement_urls(self),
        ]
