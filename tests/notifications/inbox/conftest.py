import pytest
from playwright.sync_api import expect

from tests.support.factories import ContactFactory
from tests.support.fakes.telegram import FakeTelegramServer
from tests.support.recipients import SECRET

expect.set_options(timeout=30_000)


@pytest.fixture(autouse=True)
def _set_jwt_secret(settings, monkeypatch):
    settings.JWT_SECRET = SECRET
    monkeypatch.setenv("JWT_SECRET", SECRET)


@pytest.fixture
def anna(db):
    return ContactFactory(locale="en")


@pytest.fixture
def boris(db):
    return ContactFactory()


@pytest.fixture
def telegram(settings, monkeypatch):
    with FakeTelegramServer() as server:
        for name, value in {"BOT_TOKEN": server.token, "API_URL": server.url}.items():
            setattr(settings, f"TELEGRAM_{name}", value)
            monkeypatch.setenv(f"TELEGRAM_{name}", value)
        yield server


@pytest.fixture
def web(processes):
    return processes.start_web()
