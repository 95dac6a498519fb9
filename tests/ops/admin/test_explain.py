import re
from datetime import timedelta
from html import unescape

import pytest
from django.contrib.admin.templatetags.admin_urls import admin_urlname
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags
from pytest_django.asserts import assertNotContains

from crm_ingest.models import Receipt
from notifications.models import Notification, Provider, RecipientSettings
from notifications.templating.defaults import install_default_templates
from ops.admin.delivery_reports import MAX_LISTED_RECIPIENTS
from ops.admin.explain import PAGE_SIZE
from outbound.telemetry.heartbeat import update_heartbeat
from tests.support.crm_events import (
    AGGREGATE_ID,
    build_members,
    build_record,
    generate_id,
    ingest_batch,
    make_user_id,
)
from tests.support.dispatching import get_current_quiet_hours, run_dispatcher
from tests.support.factories import ContactFactory, StaffFactory, create_notifications
from tests.support.fakes import smtp_responses

URL = "/admin/explain/"


@pytest.fixture
def search(client, db):
    install_default_templates()
    client.force_login(StaffFactory(role="Notification operator"))

    def get_results(search_id, **parameters):
        response = client.get(URL, {"id": str(search_id), **parameters})
        assert response.status_code == 200
        return response

    return get_results


def get_page_text(response):
    return " ".join(strip_tags(response.text).split())


def get_statuses(response):
    return {
        (recipient_report.recipient.id, row.channel): f"{row.status.summary}: {row.status.detail}"
        for report in response.context["reports"]
        for recipient_report in report.recipient_reports
        for row in recipient_report.channel_reports
    }


def test_status_per_recipient_and_channel(transactional_db, search, mailbox, receiver, settings):
    settings.SMS_URL = f"{receiver.url}/sms"
    for number in range(1, 7):
        ContactFactory(user_id=make_user_id(number), email=f"secret{number}@example.com")
    create_settings = RecipientSettings.objects.create
    create_settings(user_id=make_user_id(2), choices={"DealCompleted": {"email": False}})
    create_settings(user_id=make_user_id(3), muted=True)
    create_settings(
        user_id=make_user_id(5),
        choices={"DealCompleted": {"sms": True}},
        **get_current_quiet_hours(),
    )
    rejection = smtp_responses.respond_with(
        "550 5.7.1 No mail for secret6@example.com", stage="RCPT"
    )
    mailbox.responses.set_default(rejection, when=lambda address: address == "secret6@example.com")
    ingest_batch(
        build_record(
            "deal-completed",
            Members=build_members(*range(1, 8)),
            ChangedByUserId=str(make_user_id(4)),
        )
    )
    run_dispatcher()

    response = search(AGGREGATE_ID)

    statuses = get_statuses(response)
    sent_at = Notification.objects.get(recipient_id=make_user_id(1), channel="email").finished_at
    assert statuses[make_user_id(1), "email"].startswith(
        f"Sent at {timezone.localtime(sent_at):%H:%M}"
    )
    assert statuses[make_user_id(1), "in_app"].endswith("Not read yet.")
    assert statuses[make_user_id(1), "telegram"] == "Left out: The channel has no provider."
    assert statuses[make_user_id(2), "email"] == "Left out: They opted out."
    assert statuses[make_user_id(3), "in_app"] == "Left out: They muted notifications."
    assert statuses[make_user_id(4), ""] == "Left out: It was their own action."
    assert statuses[make_user_id(5), "sms"].startswith("Quiet until ")
    assert (
        statuses[make_user_id(6), "email"] == "Not delivered: The mail server refused the message."
    )
    assert statuses[make_user_id(7), "email"].startswith("No address yet")
    assert "secret" not in response.text


def test_user_search_filters_recipients(search):
    ingest_batch(build_record(), build_record(Members=build_members(2)))
    create_notifications(make_user_id(1), make_user_id(2), kind="LeadCreated")

    response = search(str(make_user_id(1)).upper())

    assert len(response.context["reports"]) == 2
    assert {user_id for user_id, _ in get_statuses(response)} == {make_user_id(1)}


def test_dead_letter_found_by_any_id(search):
    message_id = generate_id()
    ingest_batch(build_record(MessageId=message_id, TenantId=None), build_record(MessageId=None))

    for search_id, expected_count in {message_id: 1, AGGREGATE_ID: 2, make_user_id(1): 2}.items():
        text = get_page_text(search(search_id))
        assert text.count("It is a dead letter: nobody is told") == expected_count


def test_pending_notification_blocking_reasons(search, settings):
    contact = ContactFactory()
    create_notifications(contact)

    def get_email_status():
        return get_statuses(search(contact.pk))[contact.pk, "email"]

    settings.EMAIL_URL = ""
    assert get_email_status() == "Held up: The channel has no provider."
    settings.EMAIL_URL = "smtp://127.0.0.1:1"
    assert get_email_status() == "Held up: No dispatcher is running."
    update_heartbeat("dispatch")
    assert get_email_status() == "In the queue: "
    Notification.objects.update(deliver_after=timezone.now() + timedelta(minutes=1))
    assert get_email_status().startswith("Next try at")
    Provider.objects.create(channel="email", paused_at=timezone.now())
    assert get_email_status().startswith("Held up: The channel is paused")


def test_no_match_messages(search):
    message_id = generate_id()
    ingest_batch(build_record(MessageId=message_id))
    Receipt.objects.all().delete()
    Notification.objects.all().delete()

    assert "no longer kept" in get_page_text(search(message_id))
    assert "We know this person" in get_page_text(search(ContactFactory().pk))
    assert "may be waiting in Kafka" in get_page_text(search(generate_id()))
    assert "This is not an id" in get_page_text(search("<b>deal 42"))


def test_pagination_and_query_count(search):
    ingest_batch(build_record())
    search(AGGREGATE_ID)
    with CaptureQueriesContext(connection) as baseline_queries:
        search(AGGREGATE_ID)
    baseline_count = len(baseline_queries)
    ingest_batch(*[build_record(Members=build_members(*range(1, 41))) for _ in range(PAGE_SIZE)])
    with CaptureQueriesContext(connection) as queries:
        first_page = search(AGGREGATE_ID).context["reports"]
    assert len(queries) == baseline_count
    second_page = search(AGGREGATE_ID, page=2).context["reports"]

    assert len({report.event.message_id for report in first_page + second_page}) == PAGE_SIZE + 1
    assert len(first_page[0].recipient_reports) == MAX_LISTED_RECIPIENTS
    assert first_page[0].has_more_recipients is True
    statuses = get_statuses(search(AGGREGATE_ID, person=make_user_id(40)))
    assert {user_id for user_id, _ in statuses} == {make_user_id(40)}


def test_pagination_with_equal_timestamps(search):
    RecipientSettings.objects.create(
        user_id=make_user_id(1), choices={"DealCreated": {"email": False}}
    )
    ingest_batch(*[build_record() for _ in range(2 * PAGE_SIZE + 5)])
    timestamp = timezone.now()
    for model in (Receipt, Notification):
        model.objects.update(occurred_at=timestamp)

    pages = [search(make_user_id(1), page=page) for page in (1, 2, 3)]

    message_ids = [report.event.message_id for page in pages for report in page.context["reports"]]
    assert sorted(message_ids) == sorted(Receipt.objects.values_list("message_id", flat=True))
    assert sum(get_page_text(page).count("They opted out.") for page in pages) == len(message_ids)


def test_detail_pages_link_here(search, client):
    contact = ContactFactory(user_id=make_user_id(1))
    ingest_batch(build_record())

    for row in (
        contact,
        Notification.objects.filter(recipient_id=make_user_id(1))[0],
        Receipt.objects.get(),
    ):
        page = client.get(reverse(admin_urlname(row._meta, "change"), args=[row.pk]))
        [link] = re.findall(rf'href="({URL}\?[^"]+)"', page.text)
        assert (make_user_id(1), "in_app") in get_statuses(client.get(unescape(link)))


def test_editor_is_forbidden(client, db):
    client.force_login(StaffFactory())

    assert client.get(URL).status_code == 403
    assertNotContains(client.get("/admin/"), URL, status_code=200)
