"""Exposes the metrics of every process in the Prometheus text format.

Each app declares its counters and histograms in its own `metrics` module, and their values are
stored in PostgreSQL. Gauges are not stored: they are measured on each scrape.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import nan

from django.db.models import Sum
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from config.common.admin import get_capped_count
from crm_ingest.metrics import DEAD_LETTERS, ENQUEUE_DURATION, RECORDS, SKIPPED
from notifications.services import ENQUEUED, FINISHED
from ops.monitoring.alert_rules import ALERT_RULES, get_active_alerts
from ops.monitoring.collectors import (
    get_backlogs,
    get_disks,
    get_expected_processes,
    get_lag_seconds,
)
from outbound.metrics import SENDS
from outbound.models import Heartbeat, Tally
from outbound.telemetry.counters import Labels
from publishing.models import Publication, PublishState

HISTOGRAMS = (ENQUEUE_DURATION,)
COUNTERS = (RECORDS, ENQUEUED, SKIPPED, DEAD_LETTERS, FINISHED, SENDS)

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class InstallationCollector(Collector):
    """Collects the metrics of the whole installation, not only those of this process."""

    def collect(self) -> list[Metric]:
        return [*collect_stored_metrics(), *collect_gauges()]


def render_metrics() -> bytes:
    """Return the body of the /metrics response."""
    return generate_latest(InstallationCollector())


def collect_stored_metrics() -> Iterator[Metric]:
    """Yield HISTOGRAMS and COUNTERS, each summed over its hourly rows."""
    totals_by_name: defaultdict[str, Counter[Labels]] = defaultdict(Counter)
    for name, labels, value in Tally.objects.values_list("name", "labels").annotate(Sum("value")):
        totals_by_name[name][tuple(labels)] = value

    for histogram in HISTOGRAMS:
        totals = totals_by_name[histogram.name]
        cumulative_counts = accumulate(totals[bucket,] for bucket in histogram.buckets)
        buckets = list(zip(histogram.buckets, cumulative_counts, strict=True))
        yield HistogramMetricFamily(histogram.name, histogram.description, buckets, totals["sum",])

    for counter in COUNTERS:
        totals = totals_by_name[counter.name]
        family = CounterMetricFamily(counter.name, counter.description, labels=counter.labels)
        for label_values in sorted(totals) if counter.labels else [()]:
            family.add_metric(label_values, totals[label_values])
        yield family


def collect_gauges() -> Iterator[Metric]:
    """Measure and yield each gauge."""
    lag_seconds = get_lag_seconds()
    yield GaugeMetricFamily(
        "notifications_consumer_lag_seconds",
        "How long the oldest CRM event that is not stored has waited.",
        nan if lag_seconds is None else lag_seconds,
    )

    ages = {backlog.name: backlog.age_seconds for backlog in get_backlogs()}
    yield _build_gauge(
        "vestnik_queue_age_seconds", "The wait of the oldest due item.", "queue", ages
    )

    counts = {
        state: get_capped_count(Publication.objects.filter(publish_state=state)).value
        for state in PublishState.values
    }
    yield _build_gauge("vestnik_publications", "Publications, up to 1,000.", "state", counts)

    instance_counts = Counter(Heartbeat.objects.filter_alive().values_list("process", flat=True))
    counts = {process.value: instance_counts[process] for process in get_expected_processes()}
    yield _build_gauge("vestnik_processes", "Instances with a fresh heartbeat.", "process", counts)

    free_bytes = {str(disk.path): disk.free_bytes for disk in get_disks()}
    yield _build_gauge("vestnik_disk_free_bytes", "Free space.", "path", free_bytes)

    alert_counts = Counter(alert.rule.name for alert in get_active_alerts())
    counts = {rule.name: alert_counts[rule.name] for rule in ALERT_RULES}
    yield _build_gauge("vestnik_alert", "How many findings an alert has now.", "alert", counts)


def _build_gauge(name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    """Return a gauge with one sample per item of `values`, whose keys are values of `label`."""
    family = GaugeMetricFamily(name, description, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family
