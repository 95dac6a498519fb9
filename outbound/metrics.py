"""The dispatcher's metrics."""

from outbound.telemetry.counters import CounterMetric

SENDS = CounterMetric("vestnik_sends_total", "The dispatcher's attempts.", ("queue", "result"))
