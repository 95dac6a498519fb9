"""The CRM topics, and the rule that selects the recipients of each topic's events.

The user who caused an event (the actor) is not notified, unless the rule has `include_actor`.
"""

from dataclasses import dataclass
from functools import cached_property

from django.conf import settings

from crm_ingest.decoding.recipient_rules import (
    MembershipDeltaRule,
    RecipientRule,
    build_members_selector,
    build_user_selector,
)


@dataclass(frozen=True)
class Topic:
    """A Kafka topic that carries one type of CRM event."""

    short_name: str
    """The topic's name without its prefix and version: `deal-created`."""
    aggregate: str
    """The entity that the event is about. The event must have the field `<aggregate>Id`."""
    rule: RecipientRule | MembershipDeltaRule

    @property
    def name(self) -> str:
        return f"{settings.CRM_TOPIC_PREFIX}{self.short_name}.v1"

    @cached_property
    def event_type(self) -> str:
        """`short_name` in PascalCase: `DealCreated`."""
        return self.short_name.title().replace("-", "")


AGENT = build_user_selector("AgentUserId")
GROUP_LEADER = build_user_selector("GroupLeaderUserId", required=False)
RECIPIENT = build_user_selector("RecipientUserId")
REQUESTER = build_user_selector("RequestedByUserId", required=False)
MEMBERS = build_members_selector()
OPTIONAL_MEMBERS = build_members_selector(required=False)

TOPICS = (
    Topic(
        "lead-created",
        "Lead",
        RecipientRule("LeadCreated", AGENT, GROUP_LEADER, include_actor=True),
    ),
    Topic("lead-expired", "Lead", RecipientRule("LeadExpired", AGENT, include_actor=True)),
    Topic("fixation-approved", "Fixation", RecipientRule("FixationApproved", AGENT)),
    Topic("fixation-rejected", "Fixation", RecipientRule("FixationRejected", AGENT)),
    Topic("deal-created", "Deal", RecipientRule("DealCreated", MEMBERS, include_actor=True)),
    Topic("deal-stage-changed", "Deal", RecipientRule("DealStageChanged", MEMBERS)),
    Topic("deal-completed", "Deal", RecipientRule("DealCompleted", MEMBERS)),
    Topic("deal-cancelled", "Deal", RecipientRule("DealCancelled", MEMBERS)),
    Topic("booking-created", "Booking", RecipientRule("BookingCreated", MEMBERS)),
    Topic("booking-confirmed", "Booking", RecipientRule("BookingConfirmed", MEMBERS)),
    Topic("booking-paid", "Booking", RecipientRule("BookingPaid", MEMBERS, include_actor=True)),
    Topic("booking-cancelled", "Booking", RecipientRule("BookingCancelled", MEMBERS)),
    Topic(
        "booking-expired", "Booking", RecipientRule("BookingExpired", MEMBERS, include_actor=True)
    ),
    Topic("document-requested", "Document", RecipientRule("DocumentRequested", RECIPIENT)),
    Topic(
        "document-status-changed",
        "Document",
        RecipientRule("DocumentStatusChanged", REQUESTER, OPTIONAL_MEMBERS),
    ),
    Topic(
        "deal-members-changed",
        "Deal",
        MembershipDeltaRule(
            members_field="ActiveMembers",
            changes_field="Members",
            added_kind="DealMemberAdded",
            removed_kind="DealMemberRemoved",
            executor_changed_kind="DealExecutorChanged",
            responsible_changed_kind="DealResponsibleChanged",
        ),
    ),
    Topic(
        "lead-participants-changed",
        "Lead",
        MembershipDeltaRule(
            members_field="ActiveParticipants",
            changes_field="Participants",
            added_kind="LeadParticipantAdded",
            removed_kind="LeadParticipantRemoved",
            executor_changed_kind="LeadExecutorChanged",
            responsible_changed_kind="LeadResponsibleChanged",
        ),
    ),
)


def get_topic_names() -> list[str]:
    """Return the names of all topics that the consumer subscribes to, including CONTACTS_TOPIC."""
    contact_topics = [settings.CONTACTS_TOPIC] if settings.CONTACTS_TOPIC else []
    return [topic.name for topic in TOPICS] + contact_topics
