import re
from datetime import timedelta

import time_machine
from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from tests.support.factories import ArticleFactory, StaffFactory

LOGGED_IN, REJECTED, LOCKED_OUT = 302, 200, 429
NEW_PASSWORD = "tall-kettle-north-71"


def log_in(username, password="password", address="192.0.2.1"):
    form = {"username": username, "password": password}
    return Client().post("/admin/login/", form, REMOTE_ADDR=address).status_code


def trigger_lockout(username):
    assert [log_in(username, "wrong") for _ in range(5)] == [REJECTED] * 4 + [LOCKED_OUT]


def request_password_reset(client, email, **headers):
    return client.post("/admin/password_reset/", {"email": email}, follow=True, **headers)


def test_created_user_can_log_in(admin_client):
    assert admin_client.get("/admin/auth/user/add/").context["adminform"].form["is_staff"].value()
    form = {"username": "vera", "email": "vera@example.com", "is_staff": "on"}
    form |= {"groups": Group.objects.get(name="Editor").pk, "usable_password": "true"}
    form |= {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}

    admin_client.post("/admin/auth/user/add/", form)

    assert log_in("vera", NEW_PASSWORD) == LOGGED_IN
    assert Group.objects.get(user__email="vera@example.com").name == "Editor"


def test_history_protects_user_from_deletion(admin_client, editor):
    article, new_user = ArticleFactory(author=editor), StaffFactory()
    response = admin_client.post(f"/admin/auth/user/{editor.pk}/delete/", {"post": "yes"})
    assert "articles" in response.context["protected"]
    assert article.title not in response.text
    admin_client.post(f"/admin/auth/user/{new_user.pk}/delete/", {"post": "yes"})
    assert list(User.objects.filter(pk__in=[editor.pk, new_user.pk])) == [editor]


def test_lockout_per_username_and_address(editor):
    other_user = StaffFactory()

    trigger_lockout("anna")

    assert log_in("anna") == LOCKED_OUT
    assert log_in(other_user.username) == LOGGED_IN
    assert log_in("anna", address="192.0.2.2") == LOGGED_IN


def test_failed_logins_do_not_extend_lockout(editor):
    trigger_lockout("anna")

    with time_machine.travel(timezone.now() + timedelta(minutes=14)):
        assert log_in("anna", "wrong") == LOCKED_OUT
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert log_in("anna") == LOGGED_IN


def test_username_is_not_logged(editor, caplog):
    trigger_lockout(NEW_PASSWORD)

    assert caplog.records
    assert NEW_PASSWORD not in caplog.text


def test_password_reset_ends_lockout(editor, client, mailoutbox, settings):
    settings.EMAIL_URL = "smtp://localhost"
    trigger_lockout("anna")

    request_password_reset(client, "Anna@example.com", HTTP_HOST="localhost")

    [mail] = mailoutbox
    link = re.search(rf"{settings.SITE_URL}/admin/reset/\S+", mail.body)[0]
    form = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
    client.post(client.get(link).url, form)
    assert log_in("anna", NEW_PASSWORD) == LOGGED_IN
    assert not Client().get(link).context["validlink"]


def test_reset_emails_are_rate_limited(editor, client, mailoutbox, settings):
    settings.EMAIL_URL = "smtp://localhost"

    with time_machine.travel(timezone.now(), tick=False):
        responses = [
            request_password_reset(client, email)
            for email in [editor.email] * 5 + ["x@example.com"]
        ]

    assert len(mailoutbox) == 3
    assert {response.request["PATH_INFO"] for response in responses} == {
        "/admin/password_reset/done/"
    }


def test_reset_page_without_email(editor, client):
    assert "cannot send email" in request_password_reset(client, editor.email).text
