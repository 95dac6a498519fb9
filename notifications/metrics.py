"""The counters of this app."""

from outbound.telemetry.counters import CounterMetric

ENQUEUED = CounterMetric(
    "notifications_enqueued_total", "Notifications enqueued.", ("kind", "channel")
)
FINISHED = CounterMetric(
    "notifications_finished_total", "Notifications that left the queue.", ("channel", "status")
)
