"""Recipient authentication: JWTs, JWKS and link tokens."""

import time
from datetime import timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from django.contrib.auth.models import Group, Permission, User
from django.utils import timezone
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient

from notifications.inbox.authentication import create_link_identity, sign_link_token
from notifications.inbox.urls import urlpatterns
from notifications.models import Contact
from notifications.preferences.unsubscribe import UnsubscribeLink
from ops.demo.servers import http_responses
from ops.demo.servers.http_responses import FakeResponse
from tests.support.recipients import (
    API,
    create_bearer_client,
    create_jwt,
    create_recipient_client,
    deliver_to_inbox,
)

ROUTES = [
    "/" + str(url.pattern).replace("<int:pk>", "1")
    for url in urlpatterns
    if f"/{url.pattern}".startswith(API)
]


def get_inbox_status(token):
    return create_bearer_client(token).get(API).status_code


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"lifetime_seconds": -1}, "expired"),
        ({"exp": None}, "“exp”"),
        ({"exp": "soon"}, "a time"),
        ({"exp": 10**30}, "a time"),
        ({"sub": None}, "“sub”"),
        ({"sub": "42"}, "UUID"),
        ({"sub": 42}, "UUID"),
        ({"nbf": time.time() + 86_400}, "not valid"),
        ({"key": "another-secret-that-is-just-as-long-0123456789"}, "not valid"),
        ({"key": None, "algorithm": "none"}, "algorithm"),
    ],
)
def test_invalid_jwt_reports_cause(anna, overrides, expected_message):
    response = create_bearer_client(create_jwt(anna, **overrides)).get(API)

    assert (response.status_code, response.json()["code"]) == (401, "authentication_failed")
    assert expected_message in response.json()["detail"]


@pytest.mark.parametrize("token", ["", "x", "a.b.c", "link.", "link.a.b.c", "é.é.é", "link.é.é"])
def test_malformed_token_is_rejected(db, token):
    assert get_inbox_status(token) == 401


@pytest.mark.parametrize("uuid_format", ["{}", "{{{}}}"])
def test_subject_ignores_uuid_format(anna, uuid_format):
    deliver_to_inbox(anna)
    token = create_jwt(anna, sub=uuid_format.format(anna.pk).upper())

    assert len(create_bearer_client(token).get(API).json()["results"]) == 1


def test_audience_and_issuer_checks(anna, settings):
    assert get_inbox_status(create_jwt(anna, aud="other", iss="other")) == 200
    settings.JWT_AUDIENCE, settings.JWT_ISSUER = "vestnik", "crm"

    assert get_inbox_status(create_jwt(anna, aud=["api", "vestnik"], iss="crm")) == 200
    assert get_inbox_status(create_jwt(anna, aud="other", iss="crm")) == 401
    assert get_inbox_status(create_jwt(anna, aud="vestnik", iss="other")) == 401
    assert get_inbox_status(create_jwt(anna)) == 401


def test_unset_secret_rejects_tokens(anna, settings):
    settings.JWT_SECRET = ""

    assert get_inbox_status(create_jwt(anna)) == 401


@pytest.fixture
def publish_jwks(receiver, settings, make_unique_name):
    def publish_key(key, algorithm):
        jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        keys = {"keys": [jwk | {"kid": "first", "alg": algorithm}]}
        settings.JWT_SECRET = ""
        settings.JWT_JWKS_URL = receiver.add_route(
            f"/{make_unique_name('keys')}", lambda _: FakeResponse(200, keys)
        )
        return {"key": key, "algorithm": algorithm, "headers": {"kid": "first"}}

    return publish_key


@pytest.mark.parametrize(
    ("algorithm", "generate_key"),
    [
        ("RS256", lambda: rsa.generate_private_key(65537, 2048)),
        ("ES256", lambda: ec.generate_private_key(ec.SECP256R1())),
    ],
)
def test_jwks_is_fetched_once(anna, publish_jwks, receiver, algorithm, generate_key):
    signing_options = publish_jwks(generate_key(), algorithm)

    assert get_inbox_status(create_jwt(anna, **signing_options)) == 200
    assert get_inbox_status(create_jwt(anna, **signing_options | {"key": generate_key()})) == 401
    assert (
        get_inbox_status(create_jwt(anna, **signing_options | {"headers": {"kid": "unknown"}}))
        == 401
    )
    assert get_inbox_status(create_jwt(anna, headers={"kid": "first"})) == 401
    assert len(receiver.request_log) == 1


@pytest.mark.parametrize("jwks_response", [(500, {}), (200, {"keys": []}), (200, [])])
def test_jwks_failure_returns_503(anna, publish_jwks, receiver, jwks_response):
    token = create_jwt(anna, **publish_jwks(ec.generate_private_key(ec.SECP256R1()), "ES256"))
    receiver.responses.enqueue(http_responses.respond_with(*jwks_response))

    assert [get_inbox_status(token), get_inbox_status(token)] == [503, 200]


def test_link_expires_after_lifetime(anna, time_machine):
    deliver_to_inbox(anna)
    link = (
        create_bearer_client(create_jwt(anna, lifetime_seconds=86_400)).post(f"{API}link/").json()
    )
    assert link["inbox_url"] == f"http://testserver/inbox/?lang=en#token={link['token']}"
    assert len(create_bearer_client(link["token"]).get(API).json()["results"]) == 1

    time_machine.move_to(timezone.now() + timedelta(hours=11))
    assert create_bearer_client(link["token"]).post(f"{API}link/").json() == link
    time_machine.shift(timedelta(hours=1, seconds=1))
    assert get_inbox_status(link["token"]) == 401


def test_link_expires_with_jwt(anna, time_machine):
    link = (
        create_bearer_client(create_jwt(anna, lifetime_seconds=300))
        .post(f"{API}link/")
        .json()["token"]
    )
    assert get_inbox_status(link) == 200

    time_machine.move_to(timezone.now() + timedelta(seconds=301))

    assert get_inbox_status(link) == 401


@pytest.mark.parametrize("flag", ["is_active", "is_staff"])
def test_disabled_staff_link_is_revoked(admin_user, flag):
    token = sign_link_token(create_link_identity(admin_user.contact.pk))

    User.objects.update(**{flag: False})

    assert get_inbox_status(token) == 401


def test_tampered_or_deleted_link_rejected(anna, boris):
    token = sign_link_token(create_link_identity(anna.pk))
    assert get_inbox_status(token.replace(anna.pk.hex, boris.pk.hex)) == 401

    Contact.objects.filter(pk=anna.pk).update(deleted=True, full_name="", email="", phone="")
    assert get_inbox_status(token) == 401


@pytest.mark.parametrize("route", ROUTES)
def test_other_credentials_are_rejected(anna, admin_user, admin_client, route):
    unsubscribe_token = UnsubscribeLink(anna.pk, "DealCreated", "en").token
    staff_token = Token.objects.create(user=admin_user).key
    clients = [
        admin_client,
        create_bearer_client(unsubscribe_token),
        create_bearer_client(f"link.{unsubscribe_token}"),
        APIClient(headers={"Authorization": f"Token {staff_token}"}),
    ]

    for client in clients:
        assert {client.get(route).status_code, client.post(route).status_code} == {401}
    assert APIClient().get(route, {"token": create_jwt(anna)}).status_code == 401


def test_jwt_rejected_on_staff_route(anna):
    assert (
        create_recipient_client(anna).post("/api/v1/inbox_links/", {"user_id": anna.pk}).status_code
        == 401
    )


def test_link_on_behalf_requires_permission(anna):
    operator = User.objects.create_user("operator")
    operator.groups.add(Group.objects.get(name="Notification operator"))
    client = APIClient(headers={"Authorization": f"Token {Token.objects.create(user=operator)}"})
    assert client.post("/api/v1/inbox_links/", {"user_id": anna.pk}).status_code == 403

    operator.user_permissions.add(Permission.objects.get(codename="view_personal_data"))
    assert (
        get_inbox_status(client.post("/api/v1/inbox_links/", {"user_id": anna.pk}).json()["token"])
        == 200
    )
    assert client.post("/api/v1/inbox_links/", {"user_id": 7}, format="json").status_code == 400


def test_staff_session_opens_own_inbox(admin_user, admin_client, client):
    deliver_to_inbox(admin_user.contact)

    token = admin_client.get("/inbox/mine/").url.partition("#token=")[2]

    assert len(create_bearer_client(token).get(API).json()["results"]) == 1
    assert client.get("/inbox/mine/").url.startswith("/admin/login/")
