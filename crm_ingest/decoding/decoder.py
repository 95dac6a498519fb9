"""Decodes a record into an `Event` or a `ContactChange`, according to its topic."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from crm_ingest import reasons
from crm_ingest.decoding.contacts import ContactChange, decode_contact_change
from crm_ingest.decoding.parsers import (
    parse_amount,
    parse_currency,
    parse_enum_name,
    parse_guid,
    parse_label,
    parse_text,
    parse_timestamp,
)
from crm_ingest.decoding.payload import (
    FieldMapping,
    InvalidPayload,
    Metadata,
    PayloadReader,
    normalize_key,
    normalize_keys,
    parse_record,
    read_headers,
    read_metadata,
)
from crm_ingest.decoding.recipient_rules import RecipientGroup
from crm_ingest.models import EventKey
from crm_ingest.sources.record import CORRUPT_BATCH_HEADER, Record
from crm_ingest.topics import TOPICS, Topic
from notifications.services import KINDS

MAX_RECIPIENT_COUNT = 10_000


@dataclass(slots=True, kw_only=True)
class Event:
    """A valid CRM event."""

    record: Record
    topic: Topic
    metadata: Metadata
    key: EventKey
    aggregate_id: UUID
    deal_id: UUID | None
    """The related deal, if the aggregate is not itself a deal."""
    tenant_id: UUID
    actor_id: UUID | None
    groups: list[RecipientGroup]
    user_ids: list[UUID]
    """The distinct users in `groups`."""
    variables: dict[str, Any]
    """The values of template variables, by name."""
    warnings: list[str]
    """Encoded reasons."""


def decode_record(record: Record) -> Event | ContactChange:
    """Return the content of `record`. Raise InvalidPayload if it violates the contract."""
    if record.topic not in get_known_topics():
        raise InvalidPayload(reasons.UNKNOWN_TOPIC)
    if CORRUPT_BATCH_HEADER in record.headers:
        raise InvalidPayload(reasons.CORRUPT_BATCH)
    topic, mapping = get_known_topics()[record.topic]
    if topic is None:
        return decode_contact_change(record, mapping)
    return decode_event(record, topic, mapping)


def decode_event(record: Record, topic: Topic, mapping: FieldMapping) -> Event:
    """Return the event in `record`, with the recipients that the rule of `topic` selects."""
    envelope, body = parse_record(record, mapping)
    metadata = read_metadata(envelope, record)
    aggregate_id = body.get_required(f"{topic.aggregate}Id", parse_guid)
    groups = list(topic.rule.build_groups(body))
    deal_id = None if topic.aggregate == "Deal" else body.get_or_warn("DealId", parse_guid)
    tenant_id = body.get_optional("TenantId", parse_guid)
    tenant_id = tenant_id or body.get_optional("CompanyId", parse_guid)
    if tenant_id is None:
        raise InvalidPayload(reasons.NO_TENANT)
    actor_id = body.get_optional("ChangedByUserId", parse_guid)
    user_ids = list(dict.fromkeys(user_id for group in groups for user_id in group.user_ids))
    if len(user_ids) > MAX_RECIPIENT_COUNT:
        raise InvalidPayload(reasons.TOO_MANY_RECIPIENTS)
    return Event(
        record=record,
        topic=topic,
        metadata=metadata,
        key=EventKey(metadata.message_id, topic.event_type),
        aggregate_id=aggregate_id,
        deal_id=deal_id,
        tenant_id=tenant_id,
        actor_id=actor_id,
        groups=groups,
        user_ids=user_ids,
        variables=read_variables(body, {group.kind for group in groups}),
        warnings=body.warnings,
    )


def recover_metadata(record: Record) -> Metadata | None:
    """Return the metadata of a rejected `record`, or None if it has no valid message id.

    If the value is not JSON, only the headers are read.
    """
    _, mapping = get_known_topics().get(record.topic, (None, FieldMapping()))
    envelope = PayloadReader(read_headers(record, mapping), mapping, [])
    with suppress(InvalidPayload):
        envelope, _body = parse_record(record, mapping)
    with suppress(InvalidPayload):
        return read_metadata(envelope, record)
    return None


def read_variables(body: PayloadReader, kinds: set[str]) -> dict[str, Any]:
    """Return the template variables of `kinds` that are set in `body`.

    No other field is read, so an extra field of an unexpected type does not fail the event.
    """
    names = dict.fromkeys(variable.name for kind in kinds for variable in KINDS[kind].variables)
    values = ((name, VARIABLE_READERS[name](body)) for name in names if name in VARIABLE_READERS)
    return {name: value for name, value in values if value is not None}


def read_amount(body: PayloadReader) -> dict[str, str]:
    """Return the amount and the currency in the required object `Amount`."""
    money = body.get_object("Amount")
    return {
        "amount": money.get_required("Amount", parse_amount),
        "currency": money.get_required("Currency", parse_currency),
    }


def read_reference(body: PayloadReader, field_name: str) -> dict[str, str | None]:
    """Return the id and the name in `field_name`: an enum name, or an object with Id or Name."""
    if not isinstance(body.get_raw(field_name), dict):
        return {"id": None, "name": body.get_required(field_name, parse_enum_name)}
    reference = body.get_object(field_name)
    reference_id = reference.get_or_warn("Id", parse_label)
    name = reference.get_optional("Name", parse_enum_name)
    if not (reference_id or name):
        raise body.build_error(field_name, reasons.NO_ID_OR_NAME)
    return {"id": reference_id and reference_id.lower(), "name": name}


def read_expiry_time(body: PayloadReader) -> str | None:
    """Return the optional field `ExpiresAt` in ISO 8601."""
    expires_at = body.get_or_warn("ExpiresAt", parse_timestamp)
    return expires_at.isoformat() if expires_at else None


# The keys are the names of variables in crm_ingest.kinds.
VARIABLE_READERS: dict[str, Callable[[PayloadReader], Any]] = {
    "number": lambda body: body.get_or_warn("Number", parse_label),
    "reason": lambda body: body.get_or_warn("Reason", parse_text),
    "expires_at": read_expiry_time,
    "amount": read_amount,
    "stage": lambda body: read_reference(body, "Stage"),
    "status": lambda body: read_reference(body, "Status"),
    "document_name": lambda body: body.get_or_warn("DocumentName", parse_label),
}


@cache
def get_known_topics() -> dict[str, tuple[Topic | None, FieldMapping]]:
    """Return the `Topic` and the field mapping for each topic name. CONTACTS_TOPIC has no `Topic`.

    Raise ImproperlyConfigured if CRM_FIELD_NAMES names an unknown topic.
    """
    topics: dict[str, tuple[Topic | None, FieldMapping]] = {
        topic.name: (topic, _build_field_mapping(topic.short_name, topic.name)) for topic in TOPICS
    }
    if name := settings.CONTACTS_TOPIC:
        topics[name] = (None, _build_field_mapping("contacts", name))
    short_names = {"*", "contacts", *(topic.short_name for topic in TOPICS)}
    if unknown_names := settings.CRM_FIELD_NAMES.keys() - topics.keys() - short_names:
        raise ImproperlyConfigured(
            f"CRM_FIELD_NAMES is wrong: there is no topic {min(unknown_names)}."
        )
    return topics


def _build_field_mapping(short_name: str, full_name: str) -> FieldMapping:
    aliases = {
        normalize_key(alias): normalize_key(field_name)
        for topic_name in ("*", short_name, full_name)
        for alias, field_name in settings.CRM_FIELD_NAMES.get(topic_name, {}).items()
    }
    return FieldMapping(aliases, normalize_keys(settings.CRM_ENUM_NAMES.items()))


@receiver(setting_changed)
def _clear_topic_cache(**kwargs: object) -> None:
    get_known_topics.cache_clear()
