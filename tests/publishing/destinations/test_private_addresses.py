import asyncio

import pytest
from django.core.exceptions import ValidationError

from ops.demo.servers.ports import HOST
from outbound.routing import PRIVATE_ADDRESS
from publishing import actions
from publishing.delivery.payloads import build_parcel
from publishing.models import Destination
from tests.support.admin_client import DESTINATIONS_URL, AdminClient
from tests.support.publishing import get_attempt_results, get_publish_state, reload_row

WORDPRESS_VALUES = {"kind": "wordpress", "username": "anna", "password": "abcd" * 6}


@pytest.mark.parametrize("host", [HOST, "LOCALHOST", "site.test", "127.1", "[::1]", "１２７.0.0.1"])
@pytest.mark.parametrize(
    ("field", "values"),
    [("url", {}), ("url", WORDPRESS_VALUES), ("lookup_url", {"url": "https://site.invalid/"})],
)
def test_private_address_is_not_saved(publishing, settings, dns_records, host, field, values):
    settings.OUTBOUND_PRIVATE_HOSTS = []
    dns_records["site.test"] = [HOST]

    with pytest.raises(ValidationError, match="OUTBOUND_PRIVATE_HOSTS") as raised:
        publishing.create_destination("blog", **values | {field: f"https://{host}/{{key}}"})

    assert list(raised.value.message_dict) == [field]
    assert Destination.objects.count() == 1


def test_only_changed_address_is_checked(publishing, settings):
    settings.OUTBOUND_PRIVATE_HOSTS = []

    publishing.configure_site(url=publishing.site.url, is_active=False)
    assert not reload_row(publishing.site).is_active
    with pytest.raises(ValidationError, match="OUTBOUND_PRIVATE_HOSTS"):
        publishing.configure_site(url=f"{publishing.site.url}/other")


def test_provider_url_is_not_saved(publishing, settings, receiver):
    settings.OUTBOUND_PRIVATE_HOSTS, settings.SMS_URL = [], f"{receiver.url}/sms"

    with pytest.raises(ValidationError, match="OUTBOUND_PRIVATE_HOSTS"):
        publishing.create_destination("sms")


@pytest.mark.parametrize("values", [{}, WORDPRESS_VALUES], ids=["webhook", "wordpress"])
def test_stored_private_address_pauses(publishing, settings, receiver, values):
    site = publishing.create_destination("blog", **values)
    settings.OUTBOUND_PRIVATE_HOSTS = []

    publication = publishing.create_sent_publication(destinations=[site])

    assert (publication.publish_state, reload_row(site).pause) == ("approved", "private_address")
    assert actions.check_destination(publishing.manager, site).reason == PRIVATE_ADDRESS
    page = AdminClient(publishing.senior).open(f"{DESTINATIONS_URL}{site.pk}/change/")
    assert "OUTBOUND_PRIVATE_HOSTS" in page.text
    assert receiver.request_log == []


def test_resume_sends_backlog_once(publishing, settings, receiver):
    settings.OUTBOUND_PRIVATE_HOSTS = []
    first, second = (publishing.create_sent_publication() for _ in range(2))
    publishing.configure_site(token="new-token")
    assert reload_row(publishing.site).pause == "private_address"
    publishing.advance_time(days=2)

    settings.OUTBOUND_PRIVATE_HOSTS = [HOST]
    actions.resume_destination(publishing.senior, publishing.site)
    publishing.dispatch()

    assert [get_publish_state(first), get_publish_state(second)] == ["published"] * 2
    assert get_attempt_results(first) == ["not_sent", "accepted"]
    assert len(receiver.posts) == 2


def test_new_address_clears_pause(publishing, settings):
    settings.OUTBOUND_PRIVATE_HOSTS = []
    publishing.apply_decision("cancel", publishing.create_sent_publication())

    publishing.configure_site(url="https://site.invalid/hook")

    assert reload_row(publishing.site).pause == ""


def test_lookup_is_refused(publishing, settings, receiver):
    publishing.configure_site(lookup_url=receiver.lookup_url)
    parcel = build_parcel(publishing.create_sent_publication())
    settings.OUTBOUND_PRIVATE_HOSTS = []

    outcome = asyncio.run(publishing.site.adapter.lookup(parcel))

    assert (outcome.result, outcome.reason) == ("not_sent", PRIVATE_ADDRESS)
    assert receiver.lookup_log == []
