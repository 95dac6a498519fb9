"""Work that the release queued is completed once, and finished work is not repeated."""

import json
from collections import Counter

from standardwebhooks import Webhook

from tests.upgrade.installation import MANIFEST, RELEASE_DIRECTORY

PENDING_SENDS = Counter(map(tuple, MANIFEST["pending_sends"]))
TEMPLATE_RECIPIENT = MANIFEST["template_recipient"]

# Resolves the application as `celery -A config` does, and calls each stored task synchronously.
RUN_SCHEDULED_TASKS = """
from celery.app.utils import find_app
from django_celery_beat.models import PeriodicTask

app = find_app("config")
app.loader.import_default_modules()
for name in PeriodicTask.objects.order_by("pk").values_list("task", flat=True):
    app.tasks[name]()
"""


def describe_request(request):
    """Return (transport, address, identifier), as in the manifest's `pending_sends`."""
    body = json.loads(request.body)
    if request.path.startswith("/sms"):
        return "sms", body["to"], body["id"]
    if request.path.startswith("/telegram"):
        title = body["text"].partition("</b>")[0].removeprefix("<b>")
        return "telegram", body["chat_id"], title
    return "webhook", request.path, body["data"]["key"]


def count_sends(requests, emails):
    sends = Counter(map(describe_request, requests))
    sends.update(("email", *email.recipients, email.subject) for email in emails)
    return sends


def count_rows(installation, table):
    return installation.fetch_values(f"SELECT count(*) FROM {table}")[0]


def fetch_ids(installation, table, condition):
    return set(installation.fetch_values(f"SELECT id FROM {table} WHERE {condition}"))


def test_pending_sent_once(upgraded, get_requests, get_emails):
    for _ in range(2):
        upgraded.run_dispatcher()
        assert count_sends(get_requests(), get_emails()) == PENDING_SENDS
    pending_in_app = "channel = 'in_app' AND status = 'pending'"
    assert not fetch_ids(upgraded, "notifications_notification", pending_in_app)


def test_credentials_decrypt(upgraded, get_requests):
    upgraded.run_dispatcher()
    requests = {describe_request(request): request for request in get_requests()}
    webhooks = [request for send, request in requests.items() if send[0] == "webhook"]
    assert webhooks
    for request in webhooks:
        Webhook(MANIFEST["webhook_secret"]).verify(request.body, dict(request.headers))
        assert request.headers["Authorization"] == f"Bearer {MANIFEST['webhook_token']}"
    channel_post = requests["telegram", "@upgrade_news", "Queued"]
    assert channel_post.path == f"/telegram/bot{MANIFEST['telegram_bot_token']}/sendMessage"


def test_consumed_events_deduplicated(upgraded, get_requests, get_emails):
    tables = ["notifications_notification", "crm_ingest_receipt", "crm_ingest_deadletter"]
    expected_counts = {table: count_rows(upgraded, table) for table in tables}
    events_path = RELEASE_DIRECTORY / "events.jsonl"
    output = upgraded.run_command("consume_crm", "--from-file", events_path)
    assert f"Read: {len(events_path.read_bytes().splitlines())}\n" in output
    assert {table: count_rows(upgraded, table) for table in tables} == expected_counts
    upgraded.run_dispatcher()
    assert count_sends(get_requests(), get_emails()) == PENDING_SENDS


def test_dead_letter_replay_with_operator_template(upgraded, get_requests, get_emails):
    dead_letter = MANIFEST["dead_letter"]
    upgraded.run_command("replay_dead_letters", dead_letter["id"], "--no-input")
    upgraded.run_dispatcher()
    subject = f"Operator title {dead_letter['number']}"
    replayed_send = Counter([("email", TEMPLATE_RECIPIENT["email"], subject)])
    assert count_sends(get_requests(), get_emails()) == PENDING_SENDS + replayed_send
    (email,) = (email for email in get_emails() if email.subject == subject)
    assert "Operator email text" in email.text
    assert dead_letter["id"] in fetch_ids(upgraded, "crm_ingest_deadletter", "status = 'replayed'")


def test_quiet_hours_removal_releases_sms(upgraded, get_requests):
    recipient = MANIFEST["quiet_hours"]
    with upgraded.serve_http() as client:
        link = client.fetch_json(
            "/api/v1/inbox_links/",
            method="POST",
            body={"user_id": recipient["recipient_id"]},
            Authorization=f"Token {MANIFEST['admin_token']}",
        )
        client.send_request(
            "/api/v1/inbox/settings/",
            method="PATCH",
            body={"quiet_start": None, "quiet_end": None},
            Authorization=f"Bearer {link['token']}",
        )
    upgraded.run_dispatcher()
    addresses = [describe_request(request)[1] for request in get_requests()]
    assert addresses.count(recipient["phone"]) == 1


def test_outbox_produced_once(upgraded, read_kafka_records):
    rows = upgraded.fetch_rows("SELECT key, value FROM outbound_outboxevent")
    expected = Counter((key.encode(), value.encode()) for key, value in rows)
    upgraded.run_dispatcher()
    actual = Counter((record.key, record.value) for record in read_kafka_records())
    assert expected
    assert {record: actual[record] for record in expected} == expected


def test_scheduled_tasks_run(upgraded, get_requests):
    publications, notifications = "publishing_publication", "notifications_notification"
    leased_publications = fetch_ids(upgraded, publications, "publish_state = 'publishing'")
    leased_notifications = fetch_ids(upgraded, notifications, "status = 'sending'")
    assert leased_publications
    assert leased_notifications
    upgraded.run_script(RUN_SCHEDULED_TASKS)
    assert leased_publications <= fetch_ids(upgraded, publications, "publish_state = 'unknown'")
    assert leased_notifications <= fetch_ids(upgraded, notifications, "status = 'unknown'")
    assert get_requests() == []
