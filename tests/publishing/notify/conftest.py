import pytest

from tests.publishing.notify.harness import AnnouncementHarness


@pytest.fixture
def announcing(publishing, mailbox):
    return AnnouncementHarness(publishing, mailbox)
