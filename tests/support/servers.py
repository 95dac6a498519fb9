import ssl
from types import SimpleNamespace

import pytest
import trustme

from ops.demo.servers.http import FakeHttpServer
from ops.demo.servers.ports import HOST
from tests.support.fakes.smtp import FakeSmtpServer


@pytest.fixture
def receiver():
    with FakeHttpServer() as server:
        yield server


@pytest.fixture
def mailbox(settings):
    with FakeSmtpServer() as server:
        settings.EMAIL_URL = server.url
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    ca_file, pem_file = str(directory / "ca.pem"), str(directory / "server.pem")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert(HOST, "localhost").private_key_and_cert_chain_pem.write_to_path(pem_file)
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server.load_cert_chain(pem_file)
    return SimpleNamespace(server=server, ca_file=ca_file, pem_file=pem_file)


@pytest.fixture
def trusted_certificate(certificate, monkeypatch):
    """Make new default SSL contexts trust `certificate`, including those in subprocesses."""
    monkeypatch.setenv("SSL_CERT_FILE", certificate.ca_file)
    return certificate
