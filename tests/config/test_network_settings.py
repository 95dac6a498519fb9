import runpy

import pytest

from config.settings import network
from tests.support.fakes.proxy import run_proxy
from tests.support.publishing import PublishingHarness, get_publish_state


def test_values_are_normalized(monkeypatch):
    variables = {
        "OUTBOUND_PRIVATE_HOSTS": "Wiki.Corp, 10.0.0.0/8",
        "HTTP_PROXY": "proxy:3128",
        "HTTPS_PROXY": "http://ignored",
        "https_proxy": "http://proxy:3129",
        "NO_PROXY": "localhost, .corp",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    values = runpy.run_path(network.__file__)

    assert values["OUTBOUND_PRIVATE_HOSTS"] == ["wiki.corp", "10.0.0.0/8"]
    assert values["OUTBOUND_PROXIES"] == {"http": "http://proxy:3128", "https": "http://proxy:3129"}
    assert values["OUTBOUND_NO_PROXY"] == ["localhost", ".corp"]


@pytest.mark.usefixtures("transactional_db")
def test_dispatcher_uses_proxy_variable(processes, receiver):
    publication = PublishingHarness(receiver).create_approved_publication()

    with run_proxy(receiver.port) as proxy:
        processes.run_command("dispatch", "--until-idle", HTTP_PROXY=proxy.url)

    assert get_publish_state(publication) == "published"
    assert (len(proxy.requests), len(receiver.posts)) == (1, 1)
