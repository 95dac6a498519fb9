"""The contacts API."""

import pytest
from drf_spectacular.generators import SchemaGenerator
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient

from notifications.api.contacts import MAX_CONTACTS_PER_REQUEST
from notifications.contacts.merge import FIELDS
from notifications.models import Contact
from tests.notifications.contacts.rows import ANNA, BORIS, create_staff_user

pytestmark = pytest.mark.django_db

URL = "/api/v1/contacts/"


def create_api_client(*permissions):
    token = Token.objects.create(user=create_staff_user(*permissions))
    return APIClient(headers={"Authorization": f"Token {token.key}"})


def test_results_follow_request_order():
    contacts = [
        {"user_id": ANNA, "phone": "8 916 123-45-67", "updated_at": "2026-02-01T00:00:00Z"},
        {"user_id": BORIS, "email": "boris"},
        {"user_id": ANNA, "phone": None, "updated_at": "2026-01-01T00:00:00Z"},
        {"user_id": ANNA, "mail": "a@example.com"},
        None,
        {"user_id": BORIS, "deleted": True},
    ]
    response = create_api_client("import_contacts").post(URL, {"contacts": contacts})
    assert [(item["result"], list(item["errors"])) for item in response.json()["results"]] == [
        ("created", []),
        ("invalid", ["email"]),
        ("outdated", []),
        ("invalid", ["non_field_errors"]),
        ("invalid", ["non_field_errors"]),
        ("deleted", []),
    ]
    assert Contact.objects.get(pk=ANNA).phone == "+79161234567"


def test_update_requires_permission():
    body = {"contacts": [{"user_id": ANNA}]}
    assert APIClient().post(URL, body).status_code == 401
    assert create_api_client("change_contact").post(URL, body).status_code == 403
    assert not Contact.objects.filter(pk=ANNA).exists()


@pytest.mark.parametrize(
    "body",
    [
        {"contacts": [{"user_id": ANNA}] * (MAX_CONTACTS_PER_REQUEST + 1)},
        {"contacts": [{"user_id": ANNA, "full_name": "a" * 3_000_000}]},
        {"contacts": {"user_id": ANNA}},
        [{"user_id": ANNA}],
    ],
)
def test_invalid_body_is_rejected(body):
    assert create_api_client("import_contacts").post(URL, body).status_code in (400, 413)
    assert not Contact.objects.filter(pk=ANNA).exists()


def test_schema_lists_all_fields():
    schema = SchemaGenerator(urlconf="notifications.api.urls").get_schema(public=True)
    components = schema["components"]["schemas"]
    contact = components.get("ContactRequest") or components["Contact"]
    assert set(contact["properties"]) == set(FIELDS)
    assert set(components["ContactResult"]["properties"]) == {"result", "errors"}
