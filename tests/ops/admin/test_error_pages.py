import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client

from ops.admin.errors import permission_denied_view
from tests.support.factories import StaffFactory

MENU = '<nav id="menu"'


@pytest.fixture
def editor_client(db, client):
    client.force_login(StaffFactory())
    return client


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/admin/missing/", 404, "Page not found"),
        ("/admin/publishing/article/0/journal/", 404, "Page not found"),
        ("/admin/auth/user/", 403, "Your roles: Editor."),
        ("/admin/publishing/destination/add/", 403, "Your roles: Editor."),
    ],
)
def test_admin_error_has_menu(editor_client, path, status, text):
    response = editor_client.get(path)
    assert response.status_code == status
    assert MENU in response.text
    assert text in response.text


@pytest.mark.parametrize(
    ("path", "title"),
    [("/admin/missing/", "Страница не найдена"), ("/admin/auth/user/", "Нет доступа")],
)
def test_error_page_is_translated(editor_client, path, title):
    assert title in editor_client.get(path, headers={"Accept-Language": "ru"}).text


@pytest.mark.parametrize("path", ["/missing/", "/inbox/missing/"])
def test_public_error_has_no_menu(editor_client, path):
    for client in (editor_client, Client()):
        response = client.get(path)
        assert (response.status_code, "Page not found" in response.text) == (404, True)
        assert "/admin/" not in response.text


@pytest.mark.parametrize(
    ("path", "is_staff", "is_shown"),
    [("/admin/a/", True, True), ("/admin/a/", False, False), ("/inbox/a/", True, False)],
)
def test_cause_is_shown_only_to_staff(db, rf, path, is_staff, is_shown):
    request = rf.get(path)
    request.user = StaffFactory(is_staff=is_staff)
    html = permission_denied_view(request, PermissionDenied("A <cause>")).text
    assert ("A &lt;cause&gt;" in html, MENU in html) == (is_shown, is_shown)


def test_api_error_is_json(rf):
    response = permission_denied_view(rf.get("/api/docs/"), PermissionDenied())
    assert (response.status_code, response["Content-Type"]) == (403, "application/json")


def test_csrf_failure_has_menu(db, settings):
    settings.CSRF_FAILURE_VIEW = "ops.admin.errors.csrf_failure_view"
    client = Client(enforce_csrf_checks=True)
    client.force_login(StaffFactory())
    response = client.post("/admin/publishing/article/add/")
    assert response.status_code == 403
    assert MENU in response.text
    assert "Nothing was saved." in response.text
