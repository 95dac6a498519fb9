import pytest

from tests.support.publishing import PublishingHarness


@pytest.fixture
def publishing(transactional_db, receiver):
    return PublishingHarness(receiver)
