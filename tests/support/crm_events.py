"""Builds CRM records, ingests them and reads the resulting notifications."""

import json
import random
from io import StringIO
from uuid import UUID

from django.conf import settings
from django.core.management import call_command

from crm_ingest.models import DeadLetter
from crm_ingest.pipeline import process_records
from crm_ingest.sources.record import Record
from notifications.models import Notification, Template

TENANT_ID = UUID(int=0xA1 << 64)
AGGREGATE_ID = UUID(int=0xB2 << 64)
EMPTY_GUID = str(UUID(int=0))


def make_user_id(number):
    """Return the id of user `number`. `get_notified_users` converts it back."""
    return UUID(int=(0xCAFE << 112) + number)


def build_members(*numbers):
    return [{"UserId": str(make_user_id(number)), "Role": "Agent"} for number in numbers]


def build_member_change(number, change_type, role="Lawyer"):
    return {"UserId": str(make_user_id(number)), "Role": role, "ChangeType": change_type}


def generate_id():
    return str(UUID(int=random.getrandbits(128)))


def build_event_body(event="deal-created", **fields):
    """Return a valid body with a new message id and users 1 and 2 as members, plus `fields`."""
    return {
        "MessageId": generate_id(),
        "TenantId": str(TENANT_ID),
        f"{event.partition('-')[0].title()}Id": str(AGGREGATE_ID),
        "Members": build_members(1, 2),
        **fields,
    }


def get_topic_name(event):
    return f"{settings.CRM_TOPIC_PREFIX}{event}.v1"


def build_raw_record(value, event="deal-created", **options):
    """Return a record with `value`: bytes, None, or a dict to encode as JSON."""
    value = json.dumps(value).encode() if isinstance(value, dict) else value
    return Record(get_topic_name(event), value, **options)


def build_record(event="deal-created", **fields):
    return build_raw_record(build_event_body(event, **fields), event)


def build_payment_record(**fields):
    return build_record(
        "booking-paid", **{"Amount": {"Amount": "1500.50", "Currency": "RUB"}} | fields
    )


def ingest_batch(*records):
    """Store `records` as one batch, without logs or metrics, and return the outcome names."""
    return [outcome.name for outcome in process_records(records)]


def get_notified_users(channel="in_app"):
    """Return a sorted (user number, kind) pair for each notification on `channel`."""
    rows = Notification.objects.filter(channel=channel).values_list("recipient_id", "kind")
    return sorted((user_id.int & 0xFFFFFF, kind) for user_id, kind in rows)


def set_template_status(kind, status):
    Template.objects.filter(kind=kind).update(status=status)


def run_command(*arguments):
    """Run a management command in this process, and return its stdout and stderr together."""
    output = StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


def get_dead_letter_statuses():
    return list(DeadLetter.objects.order_by("pk").values_list("status", flat=True))
