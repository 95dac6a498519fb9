import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.conf import settings
from django.db import connections
from django.db.models import F
from pytest_django.asserts import assertContains, assertNotContains

from crm_ingest.models import DeadLetter
from crm_ingest.sources.kafka.lag import get_consumer_lag_seconds
from notifications.models import Notification
from ops.demo.servers.http_responses import FakeResponse
from ops.models import Incident
from ops.monitoring.alert_rules import ALERT_RULES, get_active_alerts
from ops.monitoring.alerts import evaluate_alerts, run_fallback_alert_loop
from ops.retention import prune_monitoring_data
from outbound.clients.smtp.mime import format_ascii_address
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat
from tests.ops.monitoring import alert_setups
from tests.ops.monitoring.alert_setups import get_past_time
from tests.support.factories import StaffFactory
from tests.support.fakes import smtp_responses

pytestmark = pytest.mark.usefixtures("heartbeats")


@pytest.fixture(autouse=True)
def _disable_kafka(settings):
    """Also makes `settings` undo what `alert_setups` assigns."""
    settings.KAFKA_BOOTSTRAP_SERVERS = []


def advance_incident_clock(minutes):
    time_fields = ("opened_at", "seen_at", "mail_due_at")
    Incident.objects.update(**{name: F(name) - timedelta(minutes=minutes) for name in time_fields})


def get_active_alert_names():
    return {alert.rule.name for alert in get_active_alerts()}


@pytest.mark.parametrize("rule", ALERT_RULES, ids=lambda rule: rule.name)
def test_alert_reaches_every_output(rule, client, operator, scrape_metrics, alert_mailbox):
    client.force_login(operator)
    gauge = f"vestnik_alert{{alert={rule.name}}}"
    assert not get_active_alerts()
    assert scrape_metrics()[gauge] == 0

    alert_setups.SETUPS_BY_RULE_NAME[rule.name]()
    for _ in range(3):
        evaluate_alerts()
        advance_incident_clock(minutes=3)

    assertContains(client.get("/admin/"), str(rule.title), status_code=200)
    assert scrape_metrics()[gauge] >= 1
    (email,) = alert_mailbox.messages
    assert list(email.recipients) == ["operator@example.com"]
    assert str(rule.title) in email.subject
    assert f"docs/operations/runbook.md#{rule.name}" in email.text
    assert f"## {rule.name}\n" in (settings.BASE_DIR / "docs/operations/runbook.md").read_text()


def test_no_alert_below_threshold():
    alert_setups.trigger_consumer_lag(seconds=299)
    alert_setups.trigger_unknown_publications(minutes=29)
    alert_setups.trigger_unknown_notifications(dismissed_at=get_past_time(minutes=1))
    alert_setups.trigger_destination_paused(is_active=False)
    alert_setups.trigger_queue_stuck(minutes=29)
    alert_setups.trigger_template_burst(event_count=4)

    assert get_active_alert_names() == {"dead_letters"}


def test_template_burst_expires():
    alert_setups.trigger_template_burst()
    DeadLetter.objects.update(created_at=get_past_time(minutes=11))

    assert get_active_alert_names() == {"dead_letters"}


def test_consumer_required_only_with_kafka(settings):
    heartbeat.delete_heartbeat("consume_crm")
    assert not get_active_alerts()

    settings.KAFKA_BOOTSTRAP_SERVERS = ["127.0.0.1:1"]
    assert [alert.subject for alert in get_active_alerts()] == ["consume_crm"]


def test_alerts_hidden_from_editor(client, operator):
    alert_setups.trigger_dead_letters()

    client.force_login(operator)
    assertContains(client.get("/admin/"), "There are dead letters", status_code=200)

    client.force_login(StaffFactory())
    assertNotContains(client.get("/admin/"), "There are dead letters", status_code=200)


def test_restart_sends_no_email(operator, alert_mailbox):
    heartbeat.delete_heartbeat("dispatch")
    evaluate_alerts()
    heartbeat.update_heartbeat("dispatch")
    advance_incident_clock(minutes=3)
    evaluate_alerts()

    assert Incident.objects.get().alert == "silent_process"
    assert not alert_mailbox.messages


@pytest.mark.parametrize(("inactive_minutes", "expected_email_count"), [(4, 1), (6, 2)])
def test_recurring_alert_reuses_open_incident(
    operator, alert_mailbox, inactive_minutes, expected_email_count
):
    alert_setups.trigger_consumer_lag()
    evaluate_alerts()
    alert_setups.trigger_consumer_lag(seconds=0)
    advance_incident_clock(minutes=inactive_minutes)
    evaluate_alerts()
    alert_setups.trigger_consumer_lag()
    evaluate_alerts()

    assert len(alert_mailbox.messages) == expected_email_count


def test_email_recipients_and_language(operator, alert_mailbox, settings):
    settings.ALERT_EMAILS, settings.LANGUAGE_CODE = ["duty@example.com"], "ru"
    StaffFactory()
    StaffFactory(role="Notification operator", is_active=False)
    StaffFactory(role="Notification operator", email="")
    StaffFactory(role="Notification operator", email="иван@example.com")
    StaffFactory(role="Notification operator", email="=?utf-8?q?a?=@example.com")
    alert_setups.trigger_dead_letters()
    evaluate_alerts()

    (email,) = alert_mailbox.messages
    assert sorted(email.recipients) == ["duty@example.com", "operator@example.com"]
    assert "необработанные события" in email.subject
    assert not Notification.objects.exists()


def test_sender_name_with_commas(operator, alert_mailbox, settings):
    name = "Property Investment Network, Editorial and Notifications Department, Moscow"
    settings.DEFAULT_FROM_EMAIL = format_ascii_address(f"{name} <news@example.com>")
    alert_setups.trigger_dead_letters()
    evaluate_alerts()

    (email,) = alert_mailbox.messages
    assert [sender.display_name for sender in email.message["From"].addresses] == [name]


def test_failed_email_suspends_monitor_ping(operator, alert_mailbox, receiver, settings):
    pings = []
    settings.ALERT_HEARTBEAT_URL = receiver.add_route(
        "/ping", lambda request: pings.append(request) or FakeResponse(200)
    )
    evaluate_alerts()
    assert len(pings) == 1

    alert_setups.trigger_dead_letters()
    alert_mailbox.responses.enqueue(smtp_responses.respond_with("451 4.3.0 Later", stage="RCPT"))
    evaluate_alerts()
    evaluate_alerts()
    assert (len(alert_mailbox.messages), len(pings)) == (0, 1)

    advance_incident_clock(minutes=3)
    evaluate_alerts()
    assert (len(alert_mailbox.messages), len(pings)) == (1, 2)


def test_concurrent_evaluation_sends_one_email(transactional_db, operator, alert_mailbox):
    barrier = Barrier(4)

    def evaluate_in_thread(_):
        barrier.wait()
        evaluate_alerts()
        connections.close_all()

    alert_setups.trigger_dead_letters()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(evaluate_in_thread, range(4)))

    assert len(alert_mailbox.messages) == Incident.objects.count() == 1


def test_fallback_loop_reports_celery_outage(
    transactional_db, operator, alert_mailbox, monkeypatch, wait_until
):
    def advance_and_get_messages():
        advance_incident_clock(minutes=1)
        connections.close_all()
        return alert_mailbox.messages

    async def run_until_emailed():
        fallback_task = asyncio.create_task(run_fallback_alert_loop())
        await asyncio.to_thread(wait_until, advance_and_get_messages)
        fallback_task.cancel()

    monkeypatch.setattr("ops.monitoring.alerts.FALLBACK_INTERVAL_SECONDS", 0.01)
    heartbeat.delete_heartbeat("celery")
    asyncio.run(run_until_emailed())

    assert "Periodic work (celery)" in alert_mailbox.messages[0].text


@pytest.mark.parametrize(("state", "partitions"), [("joining", 0), ("reading", 1)])
def test_lag_survives_consumer_restarts(state, partitions):
    def report_consumer_state(instance, state, partitions, covers):
        detail = {"state": state, "partitions": partitions, "covers": covers, "lag_seconds": 0}
        heartbeat.update_heartbeat("consume_crm", instance=instance, detail=detail)

    consumers = Heartbeat.objects.filter(process="consume_crm")
    report_consumer_state("stalled", "reading", 1, ["topic[0]"])
    consumers.update(seen_at=get_past_time(hours=1))
    report_consumer_state("restarted", state, partitions, [])
    prune_monitoring_data()
    assert get_consumer_lag_seconds() == pytest.approx(3600, abs=60)

    report_consumer_state("restarted", "reading", 1, ["topic[0]"])
    prune_monitoring_data()
    assert get_consumer_lag_seconds() == 0
    assert consumers.get().instance == "restarted"


def test_stale_heartbeat_pruned_once_replaced():
    Heartbeat.objects.update(seen_at=get_past_time(hours=1))
    heartbeat.update_heartbeat("dispatch", instance="successor")
    prune_monitoring_data()

    assert Heartbeat.objects.get(process="dispatch").instance == "successor"
    assert Heartbeat.objects.filter(process="web").exists()
