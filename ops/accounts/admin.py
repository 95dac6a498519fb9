"""The admin of staff accounts."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import User
from django.db.models import PROTECT, ManyToOneRel
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

admin.site.unregister(User)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin[User]):
    """Django's user admin, with an add form that also sets email, staff status and groups."""

    add_form_template = None
    add_fieldsets = (
        (None, {"fields": ("username", "email", "first_name", "last_name")}),
        (_("Permissions"), {"fields": ("is_staff", "groups")}),
        (_("Password"), {"fields": ("usable_password", "password1", "password2")}),
    )
    filter_horizontal = ("user_permissions",)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"is_staff": True}

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "groups":
            options["widget"] = CheckboxSelectMultiple
        return super().formfield_for_manytomany(db_field, request, **options)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Report the models that protect the users `objs`, and not each protecting row.

        Django's implementation would load and list the users' entire history.
        """
        protecting_models = [
            relation.field.model._meta.verbose_name_plural
            for relation in User._meta.get_fields(include_hidden=True)
            if isinstance(relation, ManyToOneRel)
            and relation.on_delete is PROTECT
            and relation.field.model._base_manager.filter(
                **{f"{relation.field.name}__in": objs}
            ).exists()
        ]
        if protecting_models:
            return [], {}, set(), protecting_models
        return super().get_deleted_objects(objs, request)
