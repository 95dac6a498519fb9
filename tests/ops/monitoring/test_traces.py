import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ops.demo.servers.http_responses import FakeResponse
from tests.ops.monitoring.alert_setups import build_lead_event, write_events_file
from tests.support.factories import ContactFactory
from tests.support.fakes import smtp_responses

TRACE_ID, CRM_SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
EXPECTED_PARENTS = {
    "process": "receive",
    "claim receipts": "process",
    "load contacts": "process",
    "store notifications": "process",
    "send in_app": "receive",
    "send email": "receive",
}


class FakeOtlpCollector:
    def __init__(self):
        self.bodies = []

    def handle_export(self, request):
        self.bodies.append(request.body)
        return FakeResponse(200)

    @property
    def spans(self):
        return [
            span
            for body in self.bodies
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def get_trace(self, event):
        """Return the spans of the trace of `event`, by name."""
        (root_span,) = (span for span in self.spans if event["MessageId"] in str(span.attributes))
        return {span.name: span for span in self.spans if span.trace_id == root_span.trace_id}


@pytest.fixture
def collector(receiver, processes):
    collector = FakeOtlpCollector()
    url = receiver.add_route("/v1/traces", collector.handle_export)
    processes.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = url.removesuffix("v1/traces")
    return collector


def get_parent_names(trace):
    names = {span.span_id: name for name, span in trace.items()}
    return {name: names[span.parent_span_id] for name, span in trace.items() if name != "receive"}


def test_trace_spans_event_to_send(collector, processes, mailbox, tmp_path):
    anna, boris = ContactFactory.create_batch(2)
    sampled_event = build_lead_event(
        anna.pk, traceparent=f"00-{TRACE_ID}-{CRM_SPAN_ID}-01", Number="Д-SECRET"
    )
    unsampled_event = build_lead_event(anna.pk, traceparent=f"00-{'a' * 32}-{CRM_SPAN_ID}-00")
    untraced_event, invalid_event = build_lead_event(boris.pk), build_lead_event(LeadId=None)
    rejection = smtp_responses.respond_with(f"550 5.1.1 No {boris.email}", stage="RCPT")
    mailbox.responses.set_default(rejection, when=lambda address: address == boris.email)

    events_path = write_events_file(
        tmp_path, sampled_event, unsampled_event, untraced_event, invalid_event
    )
    processes.run_command("consume_crm", "--from-file", events_path)
    processes.run_command("dispatch", "--until-idle")

    continued_trace, new_trace, invalid_trace = map(
        collector.get_trace, (sampled_event, untraced_event, invalid_event)
    )
    assert continued_trace["receive"].trace_id.hex() == TRACE_ID
    assert continued_trace["receive"].parent_span_id.hex() == CRM_SPAN_ID
    assert get_parent_names(continued_trace) == get_parent_names(new_trace) == EXPECTED_PARENTS
    assert len({span.trace_id for span in collector.spans}) == 3
    assert not continued_trace["send email"].status.code
    assert new_trace["send email"].status.code
    assert invalid_trace["receive"].status.message == "NTF_INVALID_PAYLOAD"
    for private_value in ("SECRET", anna.email, boris.email, anna.full_name):
        assert private_value.encode() not in b"".join(collector.bodies)


def test_sdk_not_imported_without_endpoint(processes, mailbox, tmp_path):
    events_path = write_events_file(tmp_path, build_lead_event(ContactFactory().pk))

    for command in (["consume_crm", "--from-file", events_path], ["dispatch", "--until-idle"]):
        import_log = processes.run_command(*command, PYTHONPROFILEIMPORTTIME=1).output
        assert "outbound.telemetry.tracing" in import_log
        assert "opentelemetry" not in import_log
        assert "prometheus_client" not in import_log
    assert len(mailbox.messages) == 1
