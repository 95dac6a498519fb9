import pytest

from tests.support.fakes.telegram import FakeTelegramServer


@pytest.fixture
def telegram(settings):
    with FakeTelegramServer() as server:
        settings.TELEGRAM_API_URL = server.url
        yield server
