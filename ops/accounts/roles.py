"""The default groups and their permissions."""

from typing import Any

from django.apps import apps as installed_apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.db.models import Q

# A user with this permission receives alerts and can open the operations page.
OPERATOR_PERMISSION = "outbound.view_heartbeat"


def _match_publishing_permissions(*codenames: str) -> Q:
    return Q(content_type__app_label="publishing", codename__in=codenames)


_EDITOR = _match_publishing_permissions(
    "view_article",
    "add_article",
    "change_article",
    "delete_article",
    "approve_article",
    "add_image",
    "view_destination",
    "view_publication",
    "confirm_published",
    "abandon_publication",
)
_SENIOR_EDITOR = _match_publishing_permissions(
    "review_article", "retry_publication", "mark_not_live", "pause_destination"
)
_NOTIFICATION_APPS = Q(content_type__app_label__in=["notifications", "crm_ingest"])
_VIEW_HEARTBEAT = Q(content_type__app_label="outbound", codename="view_heartbeat")

ROLES = {
    "Editor": _EDITOR,
    "Senior editor": _EDITOR | _SENIOR_EDITOR,
    "Destination manager": _match_publishing_permissions(
        "view_destination",
        "add_destination",
        "change_destination",
        "delete_destination",
        "pause_destination",
    ),
    "Notification operator": _NOTIFICATION_APPS & ~Q(codename="view_personal_data")
    | _VIEW_HEARTBEAT,
}


@transaction.atomic
def install_roles(apps: Any = installed_apps, **kwargs: Any) -> None:
    """Create the groups in ROLES and add their missing permissions, without removing any.

    This is a `post_migrate` receiver, and `apps` is the app registry after the migration.
    """
    if "group" not in apps.all_models.get("auth", {}):
        return  # The auth app was migrated to zero.
    # Django creates an app's permissions on that app's post_migrate, which may be sent later.
    for label in ("publishing", "notifications", "crm_ingest", "outbound"):
        create_permissions(installed_apps.get_app_config(label), verbosity=0, apps=apps)
    for name, permissions in ROLES.items():
        group, _ = Group.objects.get_or_create(name=name)
        group.permissions.add(*Permission.objects.filter(permissions))
