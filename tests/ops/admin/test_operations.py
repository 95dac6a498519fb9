import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from notifications.metrics import FINISHED
from outbound.models import Tally
from tests.ops.monitoring import alert_setups
from tests.support.factories import ContactFactory, StaffFactory, create_notifications

PAGE_URL = "/admin/ops/operations/"

pytestmark = pytest.mark.usefixtures("disk_alert_disabled")


def test_page_requires_operator(client, operator):
    assert client.get(PAGE_URL).status_code == 302

    for user, status in ((StaffFactory(role="Senior editor"), 403), (operator, 200)):
        client.force_login(user)
        assert client.get(PAGE_URL).status_code == status
        home = client.get("/admin/")
        assert (home.status_code, PAGE_URL in home.text) == (200, status == 200)


def test_page_shows_unhealthy_state(client, operator, heartbeats, settings):
    settings.KAFKA_BOOTSTRAP_SERVERS = []
    alert_setups.trigger_silent_process()
    alert_setups.trigger_consumer_lag(seconds=7 * 60)
    alert_setups.trigger_queue_stuck(minutes=45)
    client.force_login(operator)

    html = client.get(PAGE_URL).text
    assert html.count("Not running") == 1
    assert '"badge tone-danger">7 min<' in html
    assert '"badge tone-danger">45 min<' in html


def test_charts_cover_last_day(client, operator, scrape_metrics):
    for hours, status, count in (
        (24, "sent", 99),
        (23, "sent", 5),
        (2, "sent", 20),
        (2, "failed", 3),
    ):
        hour = alert_setups.get_past_time(hours=hours).replace(minute=0, second=0, microsecond=0)
        Tally.objects.create(hour=hour, name=FINISHED.name, labels=["sms", status], value=count)
    client.force_login(operator)

    charts = {str(chart.title): chart for chart in client.get(PAGE_URL).context["charts"]}
    heights = [bar.percent for bar in charts["Notifications sent"].bars]
    assert heights == [25, *[0] * 20, 100, 0, 0]
    assert charts["Notifications failed or unknown"].total == 3


def test_query_count_is_constant(client, operator, heartbeats):
    def count_queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(PAGE_URL).status_code == 200
        return len(captured)

    client.force_login(operator)
    baseline_count = count_queries()
    create_notifications(*ContactFactory.create_batch(20))

    assert count_queries() == baseline_count
