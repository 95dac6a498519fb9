"""Decodes the records of CONTACTS_TOPIC."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from crm_ingest import reasons
from crm_ingest.decoding.parsers import parse_boolean, parse_guid, parse_timestamp
from crm_ingest.decoding.payload import FieldMapping, PayloadReader, normalize_key, parse_record
from crm_ingest.sources.record import Record
from notifications.services import ContactUpdate, clean_contact_update

# The key in `ContactUpdate.details` -> the field name in the contract.
CONTACT_FIELDS = {
    "tenant_id": "TenantId",
    "full_name": "FullName",
    "email": "Email",
    "phone": "Phone",
    "locale": "Locale",
    "time_zone": "TimeZone",
}


@dataclass(slots=True)
class ContactChange:
    """A valid record of CONTACTS_TOPIC."""

    record: Record
    update: ContactUpdate
    warnings: list[str]
    """Encoded reasons."""


def decode_contact_change(record: Record, mapping: FieldMapping) -> ContactChange:
    """Return the contact update in `record`. A tombstone (a null value) deletes the contact.

    `UserId` defaults to the record's key.
    """
    is_tombstone = record.value is None
    body = PayloadReader({}, mapping, []) if is_tombstone else parse_record(record, mapping)[1]
    if body.get_raw("UserId") is None and record.key:
        body.values["userid"] = record.key.decode(errors="replace").strip('"')
    user_id = body.get_required("UserId", parse_guid)
    is_deleted = is_tombstone or bool(body.get_optional("IsDeleted", parse_boolean))
    update = ContactUpdate(
        user_id=user_id,
        details={} if is_deleted else read_contact_details(body, str(user_id)),
        # With the record's timestamp, a redelivered deletion does not erase a recreated contact.
        updated_at=body.get_optional("UpdatedAt", parse_timestamp) or record.timestamp,
        deleted=is_deleted,
    )
    return ContactChange(record, update, body.warnings)


def read_contact_details(body: PayloadReader, user_id: str) -> dict[str, Any]:
    """Return the cleaned values of the CONTACT_FIELDS that are present in `body`.

    An invalid value is cleared with a warning, because the stored address may now belong to
    someone else.
    """
    if "companyid" in body.values and body.get_raw("TenantId") is None:
        body.values["tenantid"] = body.get_raw("CompanyId")
    values = {"user_id": user_id} | {
        name: body.values[normalize_key(name)]
        for name in CONTACT_FIELDS
        if normalize_key(name) in body.values
    }
    try:
        update = clean_contact_update(values)
    except ValidationError as error:
        for name in error.error_dict:
            body.add_warning(reasons.FIELD_CLEARED, field=CONTACT_FIELDS[name])
        update = clean_contact_update(values | dict.fromkeys(error.error_dict))
    return dict(update.details)
