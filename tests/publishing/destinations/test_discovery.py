"""Adapter discovery, including the one-module example in the documentation."""

import re
import sys

import pytest
from django.core.exceptions import ValidationError

from ops.demo.servers import http_responses
from publishing import destinations
from publishing.models import Destination
from tests.support.admin_client import DESTINATIONS_URL, AdminClient


@pytest.fixture
def discover_module(tmp_path, monkeypatch):
    """Return a function that adds a module to `publishing.destinations` and reruns discovery."""
    monkeypatch.setattr(destinations, "__path__", [str(tmp_path)])

    def discover_module(source):
        (tmp_path / "custom.py").write_text(source)
        return destinations.get_adapter_classes.__wrapped__()  # Bypasses the cache.

    yield discover_module
    del sys.modules["publishing.destinations.custom"]


def test_documented_example_publishes(publishing, receiver, settings, monkeypatch, discover_module):
    docs = "".join(path.read_text() for path in (settings.BASE_DIR / "docs").rglob("*.md"))
    code_blocks = re.findall(r"```python\n(.*?)```", docs, re.DOTALL)
    (example,) = (code for code in code_blocks if "class Board(Adapter)" in code)
    adapter_class = discover_module(example)["board"]
    monkeypatch.setitem(destinations.get_adapter_classes(), "board", adapter_class)
    receiver.responses.set_default(http_responses.respond_with(200))

    form = AdminClient(publishing.manager).open(f"{DESTINATIONS_URL}add/").click("Notice board")
    page = form.submit(name="Доска", url=f"{receiver.url}/board", token="t0ken", intent="check")
    assert "The connection works." in page.text

    board = Destination.objects.get(kind="board")
    with pytest.raises(ValidationError, match="up to 80 characters"):
        publishing.create_approved_publication(title="я" * 81, destinations=[board])
    publication = publishing.create_sent_publication(title="Парк", destinations=[board])
    assert publication.publish_state == "published"
    assert [
        (request.method, request.headers["Authorization"], request.body.decode())
        for request in receiver.request_log
    ] == [("GET", "Bearer t0ken", ""), ("POST", "Bearer t0ken", "Парк")]


def test_discovery_uses_explicit_kind(discover_module):
    webhook_class = destinations.get_adapter_classes()["webhook"]
    adapter_classes = discover_module(
        "from publishing.destinations import get_adapter_classes\n"
        "class Intermediate(get_adapter_classes()['webhook']): pass\n"
        "class Derived(Intermediate): kind = 'custom_kind'\n"
    )
    assert adapter_classes["custom_kind"].__name__ == "Derived"
    assert adapter_classes["webhook"] is webhook_class
