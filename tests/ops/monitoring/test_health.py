import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from ops.monitoring import health


def test_metrics_disabled_without_token(client, db):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é"])
def test_metrics_reject_invalid_token(client, scrape_metrics, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_probes_skip_https_redirect(client, db, settings):
    settings.SECURE_SSL_REDIRECT = True

    statuses = [client.get(path).status_code for path in ("/healthz", "/readyz", "/admin/")]
    assert statuses == [200, 200, 301]


def test_readiness_requires_migrations(client, db):
    health.require_migrations_applied.cache_clear()
    MigrationRecorder(connection).record_unapplied("ops", "0001_initial")
    assert client.get("/readyz").status_code == 503

    MigrationRecorder(connection).record_applied("ops", "0001_initial")
    assert client.get("/readyz").status_code == 200


def test_probes_during_database_outage(client, transactional_db, postgres):
    assert client.get("/readyz").status_code == 200
    postgres.stop()

    assert client.get("/healthz").status_code == 200
    assert client.get("/readyz").status_code == 503
