import pytest


@pytest.fixture(autouse=True)
def _disable_disk_alert(disk_alert_disabled):
    """Apply `disk_alert_disabled` to every test in this directory."""
