import asyncio
from urllib.request import urlopen

import psycopg
import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect


def test_subprocess_inherits_test_settings(processes, mailbox):
    User.objects.create(username="anna")
    script = "from django.conf import settings as s; print(User.objects.get(), s.EMAIL_URL)"

    assert f"anna {mailbox.url}" in processes.run_command("shell", "-c", script).output


def test_web_process_serves_admin(processes):
    with urlopen(f"{processes.start_web().url}/admin/login/") as response:
        assert b"csrfmiddlewaretoken" in response.read()


def test_browser_allows_orm_and_asyncio(page, log_in, live_server, admin_user):
    log_in(page, admin_user)
    with page.expect_response("**/admin/auth/user/") as response:
        page.goto(f"{live_server.url}/admin/auth/user/")

    assert response.value.ok
    assert asyncio.run(asyncio.sleep(0, "ran")) == "ran"
    expect(page.locator("#result_list")).to_contain_text(User.objects.get().email)


def test_teardown_restarts_postgres(postgres, transactional_db):
    """The flush of `transactional_db` fails unless the teardown hook restarts the server."""
    User.objects.create(username="anna")
    postgres.stop(immediate=True)
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(postgres.url)
