import pytest

from tests.support.api_client import ApiClient


@pytest.fixture
def editor(publishing):
    return ApiClient(publishing.editor)


@pytest.fixture
def senior(publishing):
    return ApiClient(publishing.senior)


@pytest.fixture
def manager(publishing):
    return ApiClient(publishing.manager)
