"""The notification kinds of CRM events, and the variables that their templates may use."""

from pathlib import Path

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from crm_ingest.enum_names import format_enum_name, format_stage, format_status
from notifications.services import (
    NotificationKind,
    Variable,
    format_money,
    format_timestamp,
    load_default_templates,
)

DEFAULT_TEMPLATES = load_default_templates(Path(__file__).with_name("default_templates.toml"))

COMMON_VARIABLES = (
    Variable("number", _("The number that people know it by"), "1042", optional=True),
    Variable("actor_name", _("Who made the change"), "Игорь Волков", optional=True),
    Variable("reason", _("The reason that was given"), "По просьбе клиента", optional=True),
    Variable(
        "expires_at",
        _("The deadline"),
        "2027-03-15T15:00:00+00:00",
        optional=True,
        format=format_timestamp,
    ),
)
AMOUNT = Variable(
    "amount", _("The amount"), {"amount": "12500000.50", "currency": "RUB"}, format=format_money
)
STAGE = Variable("stage", _("The new stage"), {"id": None, "name": "Договор"}, format=format_stage)
STATUS = Variable(
    "status", _("The new status"), {"id": None, "name": "Approved"}, format=format_status
)
DOCUMENT = Variable("document_name", _("The document's name"), "Выписка из ЕГРН", optional=True)
ROLE = Variable("role", _("The recipient's role"), "Lawyer", optional=True, format=format_enum_name)
MEMBER = Variable("member_name", _("Who took over"), "Мария Орлова", optional=True)

LEADS, FIXATIONS, DEALS = _("Leads"), _("Client registrations"), _("Deals")
BOOKINGS, DOCUMENTS = _("Bookings"), _("Documents")


def build_kind(
    name: str,
    label: StrOrPromise,
    group: StrOrPromise,
    *variables: Variable,
    critical: bool = False,
) -> NotificationKind:
    """Return the kind `name`, with `variables`, the common variables and its default templates."""
    return NotificationKind(
        name=name,
        label=label,
        group=group,
        critical=critical,
        variables=(*variables, *COMMON_VARIABLES),
        default_templates=DEFAULT_TEMPLATES[name],
    )


CRM_KINDS = (
    build_kind("LeadCreated", _("New lead"), LEADS),
    build_kind("LeadExpired", _("Lead expired"), LEADS),
    build_kind("LeadParticipantAdded", _("Added to a lead"), LEADS, ROLE),
    build_kind("LeadParticipantRemoved", _("Removed from a lead"), LEADS, ROLE),
    build_kind("LeadExecutorChanged", _("Lead has a new assignee"), LEADS, MEMBER),
    build_kind("LeadResponsibleChanged", _("Lead has a new supervisor"), LEADS, MEMBER),
    build_kind("FixationApproved", _("Client registration approved"), FIXATIONS),
    build_kind("FixationRejected", _("Client registration rejected"), FIXATIONS),
    build_kind("DealCreated", _("New deal"), DEALS),
    build_kind("DealStageChanged", _("Deal moved to another stage"), DEALS, STAGE),
    build_kind("DealCompleted", _("Deal completed"), DEALS),
    build_kind("DealCancelled", _("Deal cancelled"), DEALS),
    build_kind("DealMemberAdded", _("Added to a deal"), DEALS, ROLE),
    build_kind("DealMemberRemoved", _("Removed from a deal"), DEALS, ROLE),
    build_kind("DealExecutorChanged", _("Deal has a new assignee"), DEALS, MEMBER),
    build_kind("DealResponsibleChanged", _("Deal has a new supervisor"), DEALS, MEMBER),
    build_kind("BookingCreated", _("New booking"), BOOKINGS),
    build_kind("BookingConfirmed", _("Booking confirmed"), BOOKINGS),
    build_kind("BookingPaid", _("Booking paid"), BOOKINGS, AMOUNT, critical=True),
    build_kind("BookingCancelled", _("Booking cancelled"), BOOKINGS),
    build_kind("BookingExpired", _("Booking expired"), BOOKINGS, critical=True),
    build_kind("DocumentRequested", _("Document requested"), DOCUMENTS, DOCUMENT),
    build_kind("DocumentStatusChanged", _("Document status changed"), DOCUMENTS, STATUS, DOCUMENT),
)
