from django.contrib.auth.models import Group, User
from playwright.sync_api import expect

from tests.support.crm_events import (
    build_members,
    build_payment_record,
    build_raw_record,
    build_record,
    get_notified_users,
    ingest_batch,
    set_template_status,
)


def test_replay_and_dismiss_in_browser(live_server, page, log_in):
    set_template_status("DealCreated", "archived")
    ingest_batch(
        *(build_record(Members=build_members(number)) for number in range(60)),
        build_payment_record(Amount=None),
        build_raw_record(b"<b>oops"),
    )
    set_template_status("DealCreated", "active")
    operator = User.objects.create_user("operator", is_staff=True)
    operator.groups.add(Group.objects.get(name="Notification operator"))
    log_in(page, operator)
    list_url = f"{live_server.url}/admin/crm_ingest/deadletter/"

    page.goto(list_url)
    page.locator(".card").get_by_role("link", name="no active DealCreated template").click()
    page.locator("#action-toggle").check()
    page.get_by_text("Select all 60").click()
    page.get_by_label("Action:").select_option("Replay")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_text("Replayed: 60.")).to_be_visible()
    assert get_notified_users() == [(number, "DealCreated") for number in range(60)]

    page.goto(list_url)
    page.locator("#result_list").get_by_role("link", name="not JSON").click()
    expect(page.locator("pre.raw")).to_have_text("<b>oops")
    page.get_by_role("button", name="Dismiss").click()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#result_list tbody tr")).to_contain_text(["Amount is missing."])
