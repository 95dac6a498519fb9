import pytest
from django.contrib.auth.models import Group, Permission

from ops.accounts.roles import install_roles


@pytest.fixture(autouse=True)
def roles(db):
    install_roles()


def get_group_permissions(name):
    rows = Group.objects.get(name=name).permissions.values_list(
        "content_type__app_label", "codename"
    )
    return {f"{app}.{codename}" for app, codename in rows}


def test_only_senior_editor_can_retry():
    decisions = {"publishing.confirm_published", "publishing.abandon_publication"}
    assert decisions < get_group_permissions("Editor") < get_group_permissions("Senior editor")
    groups = Group.objects.filter(permissions__codename="retry_publication")
    assert [group.name for group in groups] == ["Senior editor"]


def test_editor_permissions_are_limited():
    permissions = get_group_permissions("Senior editor")
    assert all(permission.startswith("publishing.") for permission in permissions)
    assert not permissions & {
        f"publishing.{verb}_destination" for verb in ("add", "change", "delete")
    }


def test_destination_manager_permissions():
    permissions = get_group_permissions("Destination manager")
    assert "publishing.change_destination" in permissions
    assert all(permission.endswith("_destination") for permission in permissions)


def test_operator_cannot_view_personal_data():
    permissions = get_group_permissions("Notification operator")
    assert {"notifications.resend_notification", "outbound.view_heartbeat"} < permissions
    assert "notifications.view_personal_data" not in permissions


def test_reinstall_keeps_added_permissions():
    Group.objects.get(name="Editor").permissions.add(Permission.objects.get(codename="view_user"))
    install_roles()
    assert "auth.view_user" in get_group_permissions("Editor")


def test_install_creates_missing_permissions():
    expected_permissions = get_group_permissions("Senior editor")
    Permission.objects.all().delete()
    install_roles()
    assert get_group_permissions("Senior editor") == expected_permissions
