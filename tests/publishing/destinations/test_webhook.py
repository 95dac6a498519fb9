from base64 import b64encode

import pytest
from django.core.exceptions import ValidationError
from standardwebhooks.webhooks import Webhook

from ops.demo.servers import http_responses
from outbound import http
from publishing import actions
from publishing.destinations.credentials import encrypt_credentials
from publishing.destinations.webhook import CHECK_REACHABLE, CHECK_REJECTED
from publishing.models import Destination

KEY = b64encode(b"a key that both sides know").decode()
SECRET = f"whsec_{KEY}"


def test_retry_sends_identical_signed_body(publishing, receiver):
    publishing.configure_site(secret=SECRET)
    publication = publishing.create_unknown_publication(tags=["жильё"])
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    first, second = receiver.request_log
    assert first.body == second.body
    for request in receiver.request_log:
        data = Webhook(SECRET).verify(request.body, dict(request.headers))["data"]
        keys = {request.headers["Idempotency-Key"], request.headers["webhook-id"], data["key"]}
        assert keys == {str(publication.publish_key)}
        assert (data["title"], data["tags"]) == ("Квартиры у парка", ["жильё"])


@pytest.mark.parametrize(
    "secret", ["my secret password", KEY, "whsec_YWJj", f"whsec_{KEY}!", f"whsec_ {KEY}", "whsec_"]
)
def test_malformed_secret_is_refused(publishing, secret):
    with pytest.raises(ValidationError, match=r"'secret'.*whsec_ followed by a base64 key"):
        publishing.configure_site(secret=secret)


@pytest.mark.parametrize("secret", [SECRET, SECRET.rstrip("=")])
def test_secret_padding_is_optional(publishing, secret):
    publishing.configure_site(secret=secret)
    assert publishing.site.adapter.credentials["secret"] == secret


def test_stored_malformed_secret_still_signs(publishing, receiver):
    secret = "my secret password"
    Destination.objects.update(sealed_credentials=encrypt_credentials({"secret": secret}))
    publishing.configure_site(name="Сайт")
    publishing.create_sent_publication()
    [request] = receiver.request_log
    assert Webhook(secret).verify(request.body, dict(request.headers))["data"]["revision"] == 1


@pytest.mark.parametrize(
    ("status", "body", "expected_result", "expected_reason"),
    [
        (400, b"Bad signature", "refused", CHECK_REJECTED),
        (400, {"error": "Invalid payload signature"}, "refused", CHECK_REJECTED),
        (400, b"", "refused", CHECK_REJECTED),
        (422, {"message": "Неверная подпись"}, "refused", CHECK_REJECTED),
        (403, b"Bad signature", "refused", http.FORBIDDEN),
        (500, b"", "unknown", http.INCONCLUSIVE),
        (400, {"error": "The body is empty"}, "accepted", CHECK_REACHABLE),
        (405, b"", "accepted", CHECK_REACHABLE),
        (204, b"", "accepted", CHECK_REACHABLE),
    ],
)
def test_check_result(publishing, receiver, status, body, expected_result, expected_reason):
    receiver.responses.enqueue(http_responses.respond_with(status, body))
    outcome = actions.check_destination(publishing.manager, publishing.site)
    assert (outcome.result, outcome.reason) == (expected_result, expected_reason)
