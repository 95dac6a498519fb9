"""Functions that create the condition for each alert rule."""

import json
from datetime import timedelta
from uuid import uuid4

from django.conf import settings
from django.utils import timezone

from crm_ingest.pipeline import ingest_records
from crm_ingest.sources.record import Record
from notifications.models import Notification, Provider, Template
from outbound.models import Heartbeat
from outbound.telemetry import heartbeat
from publishing.models import Placement, Publication
from tests.support.factories import (
    ArticleFactory,
    ContactFactory,
    DestinationFactory,
    create_notifications,
)

TOPIC = "pin.crm.lead-created.v1"


def get_past_time(**duration):
    return timezone.now() - timedelta(**duration)


def build_lead_event(agent_id=None, **fields):
    ids = {name: str(uuid4()) for name in ("MessageId", "TenantId", "LeadId")}
    return ids | {"AgentUserId": str(agent_id or uuid4())} | fields


def ingest_events(*payloads):
    list(ingest_records([Record(TOPIC, json.dumps(payload).encode()) for payload in payloads]))


def write_events_file(directory, *payloads):
    path = directory / "events.jsonl"
    records = [{"topic": TOPIC, "payload": payload} for payload in payloads]
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def trigger_silent_process():
    Heartbeat.objects.filter(process="dispatch").update(seen_at=get_past_time(minutes=2))


def trigger_disk_filling():
    settings.ALERT_DISK_FREE_PERCENT = 101


def trigger_consumer_lag(seconds=301):
    settings.KAFKA_BOOTSTRAP_SERVERS = ["127.0.0.1:1"]
    heartbeat.update_heartbeat("consume_crm", detail={"lag_seconds": seconds})


def trigger_dead_letters():
    ingest_events(build_lead_event(LeadId=None))


def trigger_template_burst(event_count=5):
    Template.objects.filter(kind="LeadCreated").delete()
    ingest_events(*(build_lead_event() for _ in range(event_count)))


def trigger_unknown_publications(minutes=31):
    article = ArticleFactory()
    Publication.objects.create(
        placement=Placement.objects.create(article=article, destination=DestinationFactory()),
        revision=article.revisions.get(),
        approved_by=article.author,
        publish_state="unknown",
        changed_at=get_past_time(minutes=minutes),
    )


def trigger_unknown_notifications(minutes=31, **fields):
    create_notifications(ContactFactory())
    Notification.objects.update(
        status="unknown", finished_at=get_past_time(minutes=minutes), **fields
    )


def trigger_destination_paused(**fields):
    DestinationFactory(pause="unknowns", paused_at=get_past_time(minutes=1), **fields)


def trigger_channel_paused():
    Provider.objects.create(channel="sms", paused_at=get_past_time(minutes=1), reason="It is down.")


def trigger_queue_stuck(minutes=31):
    create_notifications(ContactFactory())
    Notification.objects.filter(channel="email").update(
        deliver_after=get_past_time(minutes=minutes)
    )


SETUPS_BY_RULE_NAME = {
    "silent_process": trigger_silent_process,
    "disk_filling": trigger_disk_filling,
    "consumer_lag": trigger_consumer_lag,
    "dead_letters": trigger_dead_letters,
    "template_burst": trigger_template_burst,
    "unknown_publications": trigger_unknown_publications,
    "unknown_notifications": trigger_unknown_notifications,
    "destination_paused": trigger_destination_paused,
    "channel_paused": trigger_channel_paused,
    "queue_stuck": trigger_queue_stuck,
}
