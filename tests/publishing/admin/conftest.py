import pytest

from tests.support.admin_client import AdminClient


@pytest.fixture
def editor(publishing):
    return AdminClient(publishing.editor)


@pytest.fixture
def senior(publishing):
    return AdminClient(publishing.senior)


@pytest.fixture
def manager(publishing):
    return AdminClient(publishing.manager)
