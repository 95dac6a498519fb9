import asyncio
import inspect
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from django.test import Client

from ops.demo.servers.process import UnavailableError
from tests.support.availability import skip_if_unavailable

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with skip_if_unavailable():
        executable = _find_chromium()
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    _confine_to_playwright_calls(loop)
    yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
    with _set_running_loop(loop):
        playwright.stop()


@pytest.fixture
def new_page(browser):
    def open_page(**options):
        context = contexts.enter_context(browser.new_context(**{"locale": "en-US"} | options))
        return context.new_page()

    with ExitStack() as contexts:
        yield open_page


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def log_in(live_server):
    def add_session_cookie(page, user):
        client = Client()
        client.force_login(user)
        page.context.add_cookies(
            [
                {"name": name, "value": cookie.value, "url": live_server.url}
                for name, cookie in client.cookies.items()
            ]
        )

    return add_session_cookie


def _find_chromium():
    for executable in filter(None, map(shutil.which, BROWSERS)):
        return executable
    raise UnavailableError("Chromium is not installed: sudo apt-get install chromium")


@contextmanager
def _set_running_loop(loop):
    previous = asyncio._get_running_loop()
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(previous)


def _confine_to_playwright_calls(loop):
    """Patch Playwright so that `loop` is the running event loop only during its own calls.

    By default it stays marked as running, so `asyncio.run` and the ORM raise in later tests.
    """
    from playwright._impl import _sync_base
    from playwright.sync_api import _generated

    for module in (_sync_base, _generated):
        for cls in vars(module).values():
            if inspect.isclass(cls) and cls.__module__ == module.__name__:
                for name, member in list(vars(cls).items()):
                    if inspect.isfunction(member):
                        setattr(cls, name, _set_running_loop(loop)(member))
    _sync_base.EventInfo.value = property(_set_running_loop(loop)(_sync_base.EventInfo.value.fget))
    asyncio._set_running_loop(None)
