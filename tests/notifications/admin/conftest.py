import pytest
from django.contrib.auth.models import Group, Permission, User


@pytest.fixture
def operator(db, client):
    """A logged-in user with the default operator role, which lacks `view_personal_data`."""
    user = User.objects.create_user("olga", "olga@example.com", is_staff=True)
    user.groups.add(Group.objects.get(name="Notification operator"))
    client.force_login(user)
    return user


@pytest.fixture
def privileged_operator(operator):
    """The `operator`, with `view_personal_data`."""
    operator.user_permissions.add(Permission.objects.get(codename="view_personal_data"))
    return operator
