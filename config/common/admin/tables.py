"""Change lists whose cost does not grow with the table: capped counts and keyset pagination."""

from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from config.common.db import COUNT_LIMIT, get_keys_within_limit

CURSOR_PARAMETER = "before"


@dataclass(frozen=True)
class CappedCount:
    """A row count that formats as "12", or as "1000+" if counting stopped at the cap."""

    value: int
    capped: bool = False

    def __str__(self) -> str:
        return f"{self.value}+" if self.capped else str(self.value)

    def __bool__(self) -> bool:
        return self.value > 0


def get_capped_count(rows: QuerySet[Any], cap: int = COUNT_LIMIT) -> CappedCount:
    """Count `rows`, reading no more than `cap` + 1 of them."""
    row_count = rows.order_by().values("pk")[: cap + 1].count()
    return CappedCount(min(row_count, cap), capped=row_count > cap)


class KeysetChangeList(ChangeList):
    """Starts each page below the last primary key of the previous page, instead of using OFFSET."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        # The cursor is not a filter, and a link to another filter must start at the first page.
        self.params.pop(CURSOR_PARAMETER, None)
        self.filter_params.pop(CURSOR_PARAMETER, None)
        return super().get_queryset(request, exclude_parameters).order_by("-pk")

    def get_results(self, request: HttpRequest) -> None:
        cursor = request.GET.get(CURSOR_PARAMETER)
        keys = get_keys_within_limit(self.queryset)
        if keys is None:
            queryset, self.count = self.queryset, CappedCount(COUNT_LIMIT, capped=True)
        else:
            queryset, self.count = self.queryset.filter(pk__in=keys), CappedCount(len(keys))
        if cursor:
            try:
                queryset = queryset.filter(pk__lt=cursor)
            except (ValueError, ValidationError) as error:
                raise IncorrectLookupParameters from error
        rows = list(queryset[: self.list_per_page + 1])
        self.result_list = page = rows[: self.list_per_page]
        self.first_page_url = self.get_query_string() if cursor else ""
        self.next_page_url = (
            self.get_query_string({CURSOR_PARAMETER: page[-1].pk}) if rows != page else ""
        )
        self.result_count = self.count.value
        self.full_result_count = None
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.show_admin_actions = bool(page)


class KeysetPaginatedAdmin[M: Model](admin.ModelAdmin[M]):
    """Lists rows by descending primary key, with a capped count and no column sorting or facets."""

    list_per_page = 50
    ordering = ("-pk",)
    sortable_by = ()
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return KeysetChangeList


class ReadOnlyAdmin[M: Model](admin.ModelAdmin[M]):
    """For rows that only business operations write. Can be combined with KeysetPaginatedAdmin."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False
