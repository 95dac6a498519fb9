"""OpenTelemetry spans for work that is done in batches.

Each item of a batch has its own trace, so one step of the batch is a span in each of those traces.
Without TRACES_ENDPOINT no spans are created, and the SDK is not imported.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Literal

from django.conf import settings

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

# The SDK's default of 2,048 would drop most of the spans of one full batch.
MAX_QUEUED_SPANS = 32_768

_active_spans: ContextVar[Sequence[Span]] = ContextVar("active_spans", default=())


def is_tracing_enabled() -> bool:
    return bool(settings.TRACES_ENDPOINT)


def start_spans(
    name: str, traceparents: Iterable[str], kind: Literal["CONSUMER", "CLIENT", "INTERNAL"]
) -> AbstractContextManager[Sequence[Span]]:
    """Return a context manager with a span named `name` under each of `traceparents`.

    An empty traceparent starts a new trace. If tracing is disabled, there are no spans and
    `traceparents` is not iterated.
    """
    return _activate_spans(
        [_start_span(name, parent, kind) for parent in traceparents] if is_tracing_enabled() else []
    )


def start_child_spans(name: str) -> AbstractContextManager[Sequence[Span]]:
    """Return a context manager with a child span named `name` under each active span."""
    parents = (format_traceparent(span) for span in _active_spans.get() if span.is_recording())
    return start_spans(name, parents, "INTERNAL")


def format_traceparent(span: Span) -> str:
    """Return the W3C `traceparent` header value that identifies `span`."""
    context = span.get_span_context()
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"


def set_span_error(span: Span, description: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_status(StatusCode.ERROR, description)


@contextmanager
def _activate_spans(spans: Sequence[Span]) -> Iterator[Sequence[Span]]:
    token = _active_spans.set(spans)
    try:
        yield spans
    except Exception as error:
        # Record only the type: the message may quote an address or a credential.
        for span in spans:
            set_span_error(span, type(error).__name__)
        raise
    finally:
        _active_spans.reset(token)
        for span in spans:
            span.end()


def _start_span(name: str, parent: str, kind: str) -> Span:
    from opentelemetry.trace import SpanKind
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    context = TraceContextTextMapPropagator().extract({"traceparent": parent})
    return _get_tracer().start_span(name, context, SpanKind[kind])


@cache
def _get_tracer() -> Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": settings.OTEL_SERVICE_NAME})
    provider = TracerProvider(resource=resource)
    exporter = OTLPSpanExporter(settings.TRACES_ENDPOINT)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=MAX_QUEUED_SPANS))
    return provider.get_tracer("vestnik")
