"""Fixtures for the tests of monitoring and of the operations page."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from outbound.models import Heartbeat, Tally
from outbound.telemetry import heartbeat
from outbound.telemetry.counters import flush_counters
from tests.support.factories import StaffFactory

METRICS_TOKEN = "a-token-for-the-scraper-0123456789abcdef"


@pytest.fixture
def disk_alert_disabled(settings):
    """Keep the free space of the test machine from triggering `disk_filling`."""
    settings.ALERT_DISK_FREE_PERCENT = 0


@pytest.fixture
def heartbeats(db):
    """Record a recent heartbeat for every process type."""
    for process in Heartbeat.Process:
        heartbeat.update_heartbeat(process)


@pytest.fixture
def operator(db):
    return StaffFactory(role="Notification operator", email="operator@example.com")


@pytest.fixture
def alert_mailbox(settings, mailbox):
    """Return `mailbox`, with Django's email sent to it instead of the locmem backend."""
    settings.EMAIL_BACKEND = "outbound.clients.smtp.backend.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
    return mailbox


@pytest.fixture
def scrape_metrics(db, client, settings):
    """Return a function that gets /metrics as {'name{label=value}': value}.

    Its `text` attribute holds the body of the last response.
    """
    settings.METRICS_TOKEN = METRICS_TOKEN
    flush_counters()  # Discard what earlier tests counted in this process.
    Tally.objects.all().delete()

    def get_samples():
        response = client.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
        assert response.status_code == 200
        get_samples.text = response.text
        return {
            format_series_name(sample): sample.value
            for family in text_string_to_metric_families(response.text)
            for sample in family.samples
        }

    return get_samples


def format_series_name(sample):
    labels = ",".join(f"{name}={value}" for name, value in sorted(sample.labels.items()))
    return f"{sample.name}{{{labels}}}" if labels else sample.name
