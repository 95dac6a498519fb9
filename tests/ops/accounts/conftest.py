import pytest
from django.core.cache import caches

from tests.support.factories import StaffFactory


@pytest.fixture(autouse=True)
def _reset_rate_limits():
    caches["limits"].clear()


@pytest.fixture
def editor(db):
    return StaffFactory(username="anna")
