import tempfile
from pathlib import Path

import pytest
from django.db import connection, connections

from ops.demo.servers.ports import HOST
from ops.demo.servers.postgres import DATABASE, USER, PostgresServer
from tests.support.availability import skip_if_unavailable


@pytest.fixture(scope="session")
def postgres_server():
    with skip_if_unavailable():
        # The server's user has no permission to enter pytest's temporary directory.
        server = PostgresServer(Path(tempfile.mkdtemp(prefix="vestnik-postgres-")))
        server.start()
    yield server
    server.destroy()


@pytest.fixture
def postgres(postgres_server):
    return postgres_server


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """Restart a stopped server before pytest-django flushes the database."""
    if server := getattr(item, "funcargs", {}).get("postgres"):
        server.start()
        for database in connections.all(initialized_only=True):
            if (
                database.connection is not None
                and not database.in_atomic_block
                and not database.is_usable()
            ):
                database.close()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres_server):
    connection.settings_dict.update(
        HOST=HOST,
        PORT=postgres_server.port,
        USER=USER,
        PASSWORD=postgres_server.password,
        NAME=DATABASE,
    )


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Skip DROP DATABASE, because the whole cluster is deleted."""
    return True


@pytest.fixture(scope="session")
def database_url(postgres_server, django_db_setup):
    return postgres_server.get_database_url(connection.settings_dict["NAME"])
