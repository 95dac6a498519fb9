"""The metrics of ingestion."""

from outbound.telemetry.counters import CounterMetric, HistogramMetric

ENQUEUE_DURATION = HistogramMetric(
    "notifications_enqueue_duration_ms",
    "Time to turn one batch of records into stored notifications.",
    bounds=(5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000),
)
RECORDS = CounterMetric("notifications_records_total", "Records consumed.", ("outcome",))
SKIPPED = CounterMetric(
    "notifications_skipped_total", "Skipped events and deliveries.", ("reason",)
)
DEAD_LETTERS = CounterMetric("notifications_dlq_total", "New dead letters.")
