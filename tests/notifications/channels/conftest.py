from contextlib import ExitStack

import pytest


@pytest.fixture
def start_provider(settings):
    """Return a function that starts a provider's fake server and points the settings at it."""

    def start_server(provider_class):
        provider = provider_class(settings)
        servers.enter_context(provider.server)
        return provider

    with ExitStack() as servers:
        yield start_server
