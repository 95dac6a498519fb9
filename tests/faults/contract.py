"""The expected routing of each CRM event to recipients and channels.

It is written from the documentation of CRM events and notifications, not from the product's code.
"""

from typing import NamedTuple


class Recipient(NamedTuple):
    id: str
    email: str
    phone: str
    disabled_channels: frozenset[str]
    muted: bool
    subscribed: bool


class Rule(NamedTuple):
    short_topic: str
    kind: str
    selector: str
    """The event field that names the recipients or, for a membership event, its `ChangeType`."""
    include_actor: bool

    @property
    def topic(self):
        return f"pin.crm.{self.short_topic}.v1"

    @property
    def aggregate(self):
        return self.short_topic.partition("-")[0].title()


RULES = (
    Rule("lead-created", "LeadCreated", "AgentUserId", True),
    Rule("lead-expired", "LeadExpired", "AgentUserId", True),
    Rule("fixation-approved", "FixationApproved", "AgentUserId", False),
    Rule("fixation-rejected", "FixationRejected", "AgentUserId", False),
    Rule("deal-created", "DealCreated", "Members", True),
    Rule("deal-stage-changed", "DealStageChanged", "Members", False),
    Rule("deal-completed", "DealCompleted", "Members", False),
    Rule("deal-cancelled", "DealCancelled", "Members", False),
    Rule("booking-created", "BookingCreated", "Members", False),
    Rule("booking-confirmed", "BookingConfirmed", "Members", False),
    Rule("booking-paid", "BookingPaid", "Members", True),
    Rule("booking-cancelled", "BookingCancelled", "Members", False),
    Rule("booking-expired", "BookingExpired", "Members", True),
    Rule("document-requested", "DocumentRequested", "RecipientUserId", False),
    Rule("document-status-changed", "DocumentStatusChanged", "RequestedByUserId", False),
    Rule("deal-members-changed", "DealMemberAdded", "Added", False),
    Rule("deal-members-changed", "DealMemberRemoved", "Removed", True),
    Rule("deal-members-changed", "DealExecutorChanged", "ExecutorChanged", True),
    Rule("deal-members-changed", "DealResponsibleChanged", "ResponsibleChanged", True),
    Rule("lead-participants-changed", "LeadParticipantAdded", "Added", False),
    Rule("lead-participants-changed", "LeadParticipantRemoved", "Removed", True),
    Rule("lead-participants-changed", "LeadExecutorChanged", "ExecutorChanged", True),
    Rule("lead-participants-changed", "LeadResponsibleChanged", "ResponsibleChanged", True),
)
TOPICS = sorted({rule.topic for rule in RULES})
CRITICAL_KINDS = {"BookingPaid", "BookingExpired"}
CONSUMER_GROUP = "notifications-crm-events"
DISPATCHED_TOPIC = "pin.notifications.dispatched.v1"


def build_recipient_fields(rule, team):
    """Return the event fields that describe `team`, and the members of it that `rule` selects."""
    members = [{"UserId": recipient.id, "Role": "Agent"} for recipient in team]
    if rule.selector == "Members":
        return {"Members": members}, team
    if rule.selector.endswith("UserId"):
        return {rule.selector: team[0].id}, team[:1]
    field_name = "Members" if rule.aggregate == "Deal" else "Participants"
    fields = {
        field_name: [members[0] | {"ChangeType": rule.selector}],
        f"Active{field_name}": members[1:] if rule.selector == "Removed" else members,
    }
    return fields, team if rule.selector.endswith("Changed") else team[:1]


def get_expected_channels(kind, recipient):
    """Return the channels on which `recipient` must get a notification of `kind`."""
    if kind in CRITICAL_KINDS:
        return {"in_app"} | ({"email", "sms"} - recipient.disabled_channels)
    return set() if recipient.muted else {"in_app", "email"} - recipient.disabled_channels
