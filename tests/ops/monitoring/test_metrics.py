import json
import shutil
import subprocess
from datetime import timedelta
from math import isnan

import pytest
from django.db import connection
from django.db.models import F
from kafka import KafkaProducer

from crm_ingest.metrics import DEAD_LETTERS
from ops.demo.servers.process import UnavailableError
from ops.models import Incident
from ops.monitoring.alerts import evaluate_alerts
from outbound.models import Heartbeat, Tally
from outbound.telemetry import heartbeat
from outbound.telemetry.counters import compact_old_buckets, flush_counters
from tests.ops.monitoring import alert_setups
from tests.ops.monitoring.alert_setups import build_lead_event, get_past_time, write_events_file
from tests.support.availability import skip_if_unavailable
from tests.support.factories import ContactFactory
from tests.support.fakes import smtp_responses

LAG_METRIC = "notifications_consumer_lag_seconds"


@pytest.fixture
def promtool(settings):
    with skip_if_unavailable():
        if not shutil.which("promtool"):
            raise UnavailableError("promtool is not installed: sudo apt-get install prometheus")

    def run_promtool(*arguments, text=""):
        command = ["promtool", *arguments]
        return subprocess.run(
            command, input=text, cwd=settings.BASE_DIR, capture_output=True, text=True
        )

    return run_promtool


def test_counters_aggregate_across_processes(processes, mailbox, scrape_metrics, tmp_path):
    anna, boris = ContactFactory.create_batch(2)
    duplicate_event = build_lead_event(anna.pk)
    events_path = write_events_file(
        tmp_path,
        duplicate_event,
        duplicate_event,
        build_lead_event(boris.pk),
        build_lead_event(LeadId=None),
    )
    mailbox.responses.set_default(
        smtp_responses.respond_with("550 5.1.1 No", stage="RCPT"),
        when=lambda address: address == boris.email,
    )

    for _ in range(2):
        processes.run_command("consume_crm", "--from-file", events_path)
    processes.run_command("dispatch", "--until-idle")

    assert len(mailbox.messages) == 1
    expected = {
        "notifications_enqueued_total{channel=email,kind=LeadCreated}": 2,
        "notifications_enqueued_total{channel=in_app,kind=LeadCreated}": 2,
        "notifications_skipped_total{reason=duplicate}": 4,
        "notifications_skipped_total{reason=off_by_default}": 2,
        "notifications_dlq_total": 1,
        "notifications_enqueue_duration_ms_count": 2,
        "notifications_enqueue_duration_ms_bucket{le=+Inf}": 2,
        "notifications_finished_total{channel=in_app,status=sent}": 2,
        "notifications_finished_total{channel=email,status=failed}": 1,
        "vestnik_sends_total{queue=email,result=accepted}": 1,
        "vestnik_sends_total{queue=email,result=refused}": 1,
    }
    samples = scrape_metrics()
    assert {name: samples.get(name) for name in expected} == expected
    assert "@" not in scrape_metrics.text


def test_gauge_values(heartbeats, scrape_metrics):
    alert_setups.trigger_queue_stuck(minutes=10)
    alert_setups.trigger_unknown_publications()
    alert_setups.trigger_silent_process()

    samples = scrape_metrics()
    assert 600 <= samples["vestnik_queue_age_seconds{queue=email}"] < 900
    assert samples["vestnik_queue_age_seconds{queue=sms}"] == 0
    assert samples["vestnik_publications{state=unknown}"] == 1
    assert samples["vestnik_processes{process=dispatch}"] == 0
    assert samples["vestnik_processes{process=web}"] == 1
    assert isnan(samples[LAG_METRIC])


def test_lag_grows_without_consumer(heartbeats, scrape_metrics, settings):
    settings.KAFKA_BOOTSTRAP_SERVERS = ["127.0.0.1:1"]
    assert scrape_metrics()[LAG_METRIC] == 0

    Heartbeat.objects.filter(process="consume_crm").update(seen_at=get_past_time(minutes=10))
    assert scrape_metrics()[LAG_METRIC] > 540

    heartbeat.delete_heartbeat("consume_crm")
    evaluate_alerts()
    Incident.objects.update(opened_at=get_past_time(minutes=20))
    assert scrape_metrics()[LAG_METRIC] >= 1200


def test_idle_topic_has_no_lag(start_kafka, processes, scrape_metrics, wait_until):
    broker = start_kafka()
    broker.create_topics(alert_setups.TOPIC)
    producer = KafkaProducer(bootstrap_servers=broker.bootstrap_servers)
    timestamp_ms = int(get_past_time(hours=1).timestamp() * 1000)
    producer.send(
        alert_setups.TOPIC, json.dumps(build_lead_event()).encode(), timestamp_ms=timestamp_ms
    ).get(30)
    producer.close()
    processes.start_command("consume_crm")

    def has_caught_up():
        samples = scrape_metrics()
        return (
            samples.get("notifications_records_total{outcome=enqueued}")
            and samples[LAG_METRIC] == 0
        )

    assert wait_until(has_caught_up, timeout=90)


def test_compaction_preserves_totals(scrape_metrics):
    for days in (3, 4):
        DEAD_LETTERS.add({(): days})
        flush_counters()
        Tally.objects.filter(hour__gt=get_past_time(days=1)).update(
            hour=F("hour") - timedelta(days=days)
        )
        compact_old_buckets()

    assert Tally.objects.count() == 1
    assert scrape_metrics()["notifications_dlq_total"] == 7


def test_counters_survive_database_outage(transactional_db, postgres, scrape_metrics):
    DEAD_LETTERS.add({(): 2})
    postgres.stop()
    flush_counters()
    postgres.start()
    connection.close()
    flush_counters()

    assert scrape_metrics()["notifications_dlq_total"] == 2


def test_promtool_lints_metrics(scrape_metrics, promtool):
    alert_setups.ingest_events(build_lead_event())
    flush_counters()
    scrape_metrics()

    # The one warning is about a released name, which cannot change.
    assert promtool("check", "metrics", text=scrape_metrics.text).stderr.splitlines() == [
        "notifications_enqueue_duration_ms metric names should not contain abbreviated units"
    ]


def test_prometheus_rules_fire(promtool):
    result = promtool("test", "rules", "tests/ops/monitoring/rules-test.yml")

    assert result.returncode == 0, result.stdout + result.stderr
