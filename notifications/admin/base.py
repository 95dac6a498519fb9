"""The base ModelAdmin of this app."""

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest


class OperatorAdmin[M: Model](admin.ModelAdmin[M]):
    """A standard changelist whose rows change only through this app's actions."""

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only the lookups of `list_filter`.

        Any other, such as `?address__startswith=`, could reveal a masked value.
        """
        allowed_lookups = [getattr(spec, "parameter_name", spec) for spec in self.list_filter]
        return lookup.removesuffix("__exact") in allowed_lookups
