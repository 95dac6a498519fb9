"""What the real processes emit: webhooks, Kafka records, logs, spans and metrics."""

import json
import socket
from datetime import datetime
from uuid import uuid4

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

SIGNING_SECRET = "whsec_Y29udHJhY3QtdGVzdC1zaWduaW5nLXNlY3JldA=="
DECISIONS = (
    *("abandon", "add_link", "ask_senior", "cancel", "confirm_published", "dismiss"),
    *("dismiss_duplicate", "link_post", "mark_not_live", "overwrite_post", "post_as_new", "retry"),
)


def test_webhook(transactional_db, api_client, http_server):
    values = {"name": "Site", "kind": "webhook", "url": http_server.url}
    values |= {"secret": SIGNING_SECRET, "token": "t0ken"}
    destination_id = api_client.post("/api/v1/destinations/", values).json()["id"]
    content = {"title": "A", "summary": "B", "body": "<p>C</p>", "slug": "d", "tags": ["e"]}
    values = content | {"destinations": [destination_id]}
    article_id = api_client.post("/api/v1/articles/", values).json()["id"]
    url = f"/api/v1/articles/{article_id}/"

    for revision, event_type in enumerate(["article.published", "article.updated"], 1):
        api_client.post(f"{url}approve/", {"revision": revision})
        call_command("dispatch", "--until-idle")
        publication = api_client.get(url).json()["publications"][-1]
        key, request = publication["publish_key"], http_server.requests[-1]
        # This also checks the headers webhook-timestamp and webhook-signature.
        body = Webhook(SIGNING_SECRET).verify(request.body, dict(request.headers))
        expected = content | {"key": key, "article_id": article_id, "revision": revision}
        expected |= {"cover_url": None, "link": None}
        assert {name: body["data"][name] for name in expected} == expected
        assert (request.method, body["type"]) == ("POST", event_type)
        assert datetime.fromisoformat(body["timestamp"]).tzinfo
        assert request.headers["Idempotency-Key"] == request.headers["webhook-id"] == key
        assert request.headers["Authorization"] == "Bearer t0ken"
        assert request.headers["Content-Type"] == "application/json"
        content["title"] = "Updated"
        api_client.patch(url, content)


def test_admin_decision_urls(api_client, admin_client):
    """The decision is a path parameter, so routes.txt does not list its values."""
    values = {"name": "Site", "kind": "webhook", "url": "https://example.com/hook"}
    destination_id = api_client.post("/api/v1/destinations/", values).json()["id"]
    values = {"title": "A", "body": "<p>B</p>", "destinations": [destination_id]}
    article_id = api_client.post("/api/v1/articles/", values).json()["id"]
    article = api_client.post(f"/api/v1/articles/{article_id}/approve/", {"revision": 1}).json()
    query = {"seen": "{id}:{attempt}".format(**article["publications"][0])}
    for decision in (*DECISIONS, "undefined"):
        url = f"/admin/publishing/article/{article_id}/decide/{decision}/"
        is_routed = admin_client.get(url, query).status_code in (200, 302)
        assert is_routed == (decision in DECISIONS), decision


def build_records():
    """Two contact changes, then events: valid, duplicate, without recipients and invalid."""
    user_id = str(uuid4())
    contact = {"UserId": user_id, "FullName": "Anna", "Locale": "en"}
    event = {"Version": 1, "TenantId": str(uuid4()), "CorrelationId": "correlation-1"}
    lead = event | {"MessageId": str(uuid4()), "LeadId": str(uuid4()), "AgentUserId": user_id}
    own_action = {"FixationId": str(uuid4()), "AgentUserId": user_id, "ChangedByUserId": user_id}
    records = [
        ("contacts", contact),
        ("contacts", contact | {"FullName": "Anna Orlova", "Email": "anna@example.com"}),
        ("pin.crm.lead-expired.v1", lead),
        ("pin.crm.lead-expired.v1", lead),
        ("pin.crm.fixation-approved.v1", event | own_action | {"MessageId": str(uuid4())}),
        ("pin.crm.lead-expired.v1", lead | {"MessageId": str(uuid4()), "LeadId": None}),
    ]
    return "\n".join(json.dumps({"topic": topic, "payload": payload}) for topic, payload in records)


def describe_logs(stderr):
    for line in map(json.loads, (line for line in stderr.splitlines() if line.startswith("{"))):
        yield from (f"{line['event']} {field}" for field in line if field != "logger")


def describe_spans(requests):
    spans = {
        span.span_id: span
        for request in requests
        if request.path == "/v1/traces"
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }
    for span in spans.values():
        yield from (f"{span.name} attribute={attribute.key}" for attribute in span.attributes)
        if parent := spans.get(span.parent_span_id):
            yield f"{span.name} parent={parent.name}"


def describe_metrics(exposition):
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            yield f"{sample.name} {family.type} labels={sorted(sample.labels)}"
            for label, value in sample.labels.items():
                if label != "path":
                    yield f"{sample.name} {label}={value}"


@pytest.fixture
def outbox_rows(transactional_db):
    """Rows that never become due, so the dispatcher does not wait for its Kafka timeout."""
    model = apps.get_model("outbound", "OutboxEvent")
    with connection.cursor() as cursor:
        cursor.execute(f"""
            CREATE FUNCTION postpone_row() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN NEW.due_at = now() + make_interval(days => 1); RETURN NEW; END';
            CREATE TRIGGER postpone_row BEFORE INSERT ON {model._meta.db_table}
                FOR EACH ROW EXECUTE FUNCTION postpone_row()
        """)
        yield model.objects.all()
        cursor.execute("DROP FUNCTION postpone_row CASCADE")


def test_crm_pipeline(outbox_rows, run_python, http_server, client, settings, assert_snapshot):
    with socket.socket() as closed_port:
        # Bound but not listening: Kafka and email are configured, and refuse connections.
        closed_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        environment = {
            "KAFKA_BOOTSTRAP_SERVERS": address,
            "EMAIL_URL": f"smtp://{address}",
            "OTEL_EXPORTER_OTLP_ENDPOINT": http_server.url,
            "CONTACTS_TOPIC": "contacts",
            "CRM_DEAD_LETTER_TOPIC": "dead-letters",
        }
        consumer = run_python(
            "manage.py", "consume_crm", "--from-file", "-", stdin=build_records(), **environment
        )
        run_python("manage.py", "dispatch", "--until-idle", **environment)

    assert_snapshot("log_events", describe_logs(consumer.stderr))
    assert_snapshot("spans", describe_spans(http_server.requests))

    facts = []
    for row in outbox_rows:
        value = json.loads(row.value)
        facts += (f"{row.topic} {name}: {type(value[name]).__name__}" for name in value)
        facts += (f"{row.topic} key={name}" for name in value if value[name] == row.key)
        constants = value.keys() & {"Version", "Code", "Kind", "Channel", "Status", "SourceTopic"}
        facts += (f"{row.topic} {name}={value[name]}" for name in constants)
    assert_snapshot("kafka_records", facts)

    settings.METRICS_TOKEN = "m" * 32
    response = client.get("/metrics", headers={"Authorization": f"Bearer {'m' * 32}"})
    assert_snapshot("metrics", describe_metrics(response.text))
