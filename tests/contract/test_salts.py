"""Values that the released version signed or encrypted remain readable."""

import json
from pathlib import Path

import pytest
from django.apps import apps

VALUES = json.loads((Path(__file__).parent / "snapshots/signed_values.json").read_bytes())

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _set_secret_key(settings):
    settings.SECRET_KEY = VALUES["secret_key"]


def test_inbox_salt(client):
    """The salt is `notifications.inbox`."""
    headers = {"Authorization": f"Bearer {VALUES['inbox_token']}"}
    assert client.get("/api/v1/inbox/", headers=headers).status_code == 200


def test_unsubscribe_salt(client):
    """The salt is `notifications.unsubscribe`."""
    assert client.post(VALUES["unsubscribe_url"]).status_code == 200


def test_credentials_salt(api_client, http_server):
    """The salt is `publishing.credentials`."""
    values = {"name": "Site", "kind": "webhook", "url": http_server.url}
    destination_id = api_client.post("/api/v1/destinations/", values).json()["id"]
    rows = apps.get_model("publishing", "Destination").objects
    rows.update(sealed_credentials=VALUES["sealed_credentials"])
    api_client.post(f"/api/v1/destinations/{destination_id}/check/")
    assert [each.headers["Authorization"] for each in http_server.requests] == ["Bearer t0ken"]
