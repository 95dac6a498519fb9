"""The scenario's users, articles and CRM events, for a fictional estate agency."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

from django.conf import settings

from ops.demo.servers import http_responses
from ops.demo.servers.http_responses import ScriptedResponse


def make_uuid(name: str) -> str:
    """Return a UUID derived from `name`, so that it is the same in every run."""
    return str(uuid5(NAMESPACE_URL, f"https://crm.example.com/{name}"))


class DealMember(NamedTuple):
    role: str
    full_name: str
    phone: str
    locale: str
    time_zone: str

    @property
    def user_id(self) -> str:
        return make_uuid(self.role)

    @property
    def email(self) -> str:
        return f"{self.role.lower()}@example.com"


class SampleArticle(NamedTuple):
    title: str
    summary: str
    body: str
    destination: str
    response: ScriptedResponse
    expected_state: str


class SampleEvent(NamedTuple):
    name: str
    description: str
    fields: dict[str, Any]
    expected_recipients: Sequence[DealMember]

    @property
    def topic(self) -> str:
        return f"{settings.CRM_TOPIC_PREFIX}{self.name}.v1"

    @property
    def message_id(self) -> str:
        return make_uuid(self.description)

    @property
    def payload(self) -> dict[str, Any]:
        return {
            "MessageId": self.message_id,
            "TenantId": TENANT_ID,
            "DealId": DEAL_ID,
            "Number": "1042",
            "Members": [{"UserId": member.user_id, "Role": member.role} for member in MEMBERS],
            "ChangedByUserId": AGENT.user_id,
            **self.fields,
        }


ADMINISTRATOR_ROLE = "Administrator"
STAFF_ROLES = {
    "editor": "Editor",
    "senior": "Senior editor",
    "manager": "Destination manager",
    "operator": "Notification operator",
    "admin": ADMINISTRATOR_ROLE,
}

TENANT_ID = make_uuid("tenant")
DEAL_ID = make_uuid("deal")
SUBSCRIBER_EMAIL = "reader@example.com"
# The phone numbers are in a range that Ofcom reserves for fiction.
AGENT = DealMember("Agent", "Sales agent", "+442079460001", "en", "Europe/Moscow")
LAWYER = DealMember("Lawyer", "Юрист агентства", "+442079460002", "ru", "Europe/Moscow")
INVESTOR = DealMember("Investor", "Private investor", "+442079460003", "en", "Europe/London")
MEMBERS = (AGENT, LAWYER, INVESTOR)

REJECTION_REASON = "A listing must state the price."
WEBSITE, PORTAL = "Agency website", "Listings portal"
DESTINATION_PATHS = {WEBSITE: "/website", PORTAL: "/portal"}

UNKNOWN_ARTICLE = SampleArticle(
    "Open day at the North Quay this Saturday",
    "See three finished flats, from 11:00 to 17:00.",
    "<p>Three finished flats are open to visitors this Saturday, from 11:00 to 17:00.</p>"
    "<p>Tours leave the sales office every half hour. There is no need to book.</p>",
    WEBSITE,
    http_responses.accept_without_response(),
    "unknown",
)
PUBLISHED_ARTICLE = SampleArticle(
    "Sales open at the North Quay",
    "The first 120 flats go on sale today, with keys in September.",
    "<p>The first building at the North Quay is on sale from today.</p>"
    "<h2>What is on offer</h2>"
    "<ul><li>120 flats of 38 to 112 m²</li><li>A courtyard closed to cars</li>"
    "<li>Keys in September</li></ul>"
    "<p>A booking holds the price for <strong>ten days</strong>.</p>",
    WEBSITE,
    http_responses.respond_ok(),
    "published",
)
REJECTED_ARTICLE = SampleArticle(
    "Penthouse with a roof terrace, price on request",
    "The only penthouse in the first building.",
    "<p>Four rooms on the top floor, with a 60 m² terrace that faces the river.</p>",
    PORTAL,
    http_responses.reject_request(REJECTION_REASON),
    "rejected",
)
APPROVED_ARTICLES = (PUBLISHED_ARTICLE, REJECTED_ARTICLE, UNKNOWN_ARTICLE)
DRAFT_ARTICLE = SampleArticle(
    "How to read a floor plan",
    "Five things to check before you book.",
    "<p>Start with the north arrow: it tells you which rooms get the evening sun.</p>",
    WEBSITE,
    http_responses.respond_ok(),
    "idle",
)


DEAL_CREATED = SampleEvent("deal-created", "An agent opened a deal", {}, MEMBERS)
STAGE_CHANGED = SampleEvent(
    "deal-stage-changed", "The agent moved it on", {"Stage": "Booking"}, (LAWYER, INVESTOR)
)
BOOKING_PAID = SampleEvent(
    "booking-paid",
    "The booking was paid",
    {"BookingId": make_uuid("booking"), "Amount": {"Amount": "250000.00", "Currency": "RUB"}},
    MEMBERS,
)
VALID_EVENTS = (DEAL_CREATED, STAGE_CHANGED, BOOKING_PAID)
INVALID_EVENT = SampleEvent(
    "booking-paid", "A payment came with no amount", {"BookingId": make_uuid("other")}, ()
)
