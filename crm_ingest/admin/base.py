from typing import Any
from uuid import UUID

from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from config.common.admin import KeysetPaginatedAdmin, ReadOnlyAdmin


class EventAdmin[M: Model](KeysetPaginatedAdmin[M], ReadOnlyAdmin[M]):
    """A read-only list that is searched by id. The queryset must have `filter_by_any_id`."""

    search_fields = ("message_id",)
    search_help_text = _("Id of a message, a deal or a user")

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[Any, bool]:
        if not search_term:
            return queryset, False
        try:
            # The term may be a whole idempotency key, which ends with ":<message id>".
            return queryset.filter_by_any_id(UUID(search_term.strip().rpartition(":")[2])), False
        except ValueError:
            return queryset.none(), False
