import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from config.common.reasons import format_reason_in_english
from crm_ingest.decoding.decoder import decode_record, recover_metadata
from crm_ingest.decoding.payload import InvalidPayload
from crm_ingest.sources.record import Record
from crm_ingest.topics import TOPICS
from notifications.kinds.registry import KINDS
from notifications.templating.renderer import build_context
from tests.support.crm_events import (
    AGGREGATE_ID,
    EMPTY_GUID,
    TENANT_ID,
    build_event_body,
    build_member_change,
    build_members,
    build_payment_record,
    build_raw_record,
    build_record,
    make_user_id,
)

MESSAGE_ID = "0194f000-0000-7000-8000-0000000000aa"
NOON = datetime(2027, 2, 1, 12, tzinfo=UTC)
MEMBERS_CHANGED = "deal-members-changed"
BASE_BODY = build_event_body(
    MessageId=MESSAGE_ID,
    CreatedAt="2027-02-01T12:00:00Z",
    ActiveMembers=build_members(1, 2),
    Members=[
        build_member_change(1, "Added", "GroupLeader"),
        build_member_change(2, "ExecutorChanged"),
    ],
)


def convert_names(value, convert_name):
    """Return `value` with `convert_name` applied to keys and enum names, and ids in upper case."""
    if isinstance(value, dict):
        return {
            convert_name(name): convert_names(item, convert_name) for name, item in value.items()
        }
    if isinstance(value, list):
        return [convert_names(item, convert_name) for item in value]
    return convert_name(value) if value.isalpha() else value.upper()


def omit_fields(*names):
    return {name: value for name, value in BASE_BODY.items() if name not in names}


ENVELOPE = {name: BASE_BODY[name] for name in ("MessageId", "CreatedAt")}
EQUIVALENT_RECORDS = {
    "camelCase": build_raw_record(
        convert_names(BASE_BODY, lambda name: name[0].lower() + name[1:]), MEMBERS_CHANGED
    ),
    "snake_case": build_raw_record(
        convert_names(BASE_BODY, lambda name: re.sub("(?<=.)([A-Z])", r"_\1", name).lower()),
        MEMBERS_CHANGED,
    ),
    "a BOM": build_raw_record(json.dumps(BASE_BODY).encode("utf-8-sig"), MEMBERS_CHANGED),
    "nulls": build_raw_record(
        BASE_BODY | dict.fromkeys(["Number", "ChangedByUserId", "Payload"]), MEMBERS_CHANGED
    ),
    "an empty Guid": build_raw_record(BASE_BODY | {"ChangedByUserId": EMPTY_GUID}, MEMBERS_CHANGED),
    "extra fields": build_raw_record(BASE_BODY | {"Amount": 3, "Status": [{}]}, MEMBERS_CHANGED),
    "CompanyId": build_raw_record(
        BASE_BODY | {"TenantId": EMPTY_GUID, "CompanyId": str(TENANT_ID)}, MEMBERS_CHANGED
    ),
    "seven digits": build_raw_record(
        BASE_BODY | {"CreatedAt": "2027-02-01T15:00:00.0000000+03:00"}, MEMBERS_CHANGED
    ),
    "no zone": build_raw_record(BASE_BODY | {"CreatedAt": "2027-02-01T12:00:00"}, MEMBERS_CHANGED),
    "DateTime.MinValue": build_raw_record(
        BASE_BODY | {"ExpiresAt": "0001-01-01T00:00:00"}, MEMBERS_CHANGED
    ),
    "the record's time": build_raw_record(
        omit_fields("CreatedAt"), MEMBERS_CHANGED, timestamp=NOON
    ),
    "inside Payload": build_raw_record(
        {"MessageId": MESSAGE_ID, "Payload": omit_fields("MessageId") | {"Version": 7}},
        MEMBERS_CHANGED,
        headers=[("CreatedAt", b"2027-02-01T12:00:00Z")],
    ),
    "Payload as a string": build_raw_record(
        {"Payload": json.dumps(BASE_BODY)} | ENVELOPE, MEMBERS_CHANGED
    ),
    "a null in Payload": build_raw_record(
        BASE_BODY | {"Payload": {"TenantId": None}}, MEMBERS_CHANGED
    ),
    "the last header wins": build_raw_record(
        BASE_BODY | {"MessageId": str(make_user_id(5))},
        MEMBERS_CHANGED,
        headers=[("message-id", b"old"), ("MessageId", MESSAGE_ID.encode()), ("MessageId", None)],
    ),
    "CloudEvents": build_raw_record(
        omit_fields("MessageId", "CreatedAt"),
        MEMBERS_CHANGED,
        headers=[("ce_id", MESSAGE_ID.encode()), ("ce_time", b"2027-02-01T12:00:00Z")],
    ),
}


@pytest.mark.parametrize("variant", EQUIVALENT_RECORDS)
def test_equivalent_formats_decode_equally(variant):
    expected = decode_record(build_raw_record(BASE_BODY, MEMBERS_CHANGED))
    assert expected.metadata.occurred_at == NOON
    assert replace(decode_record(EQUIVALENT_RECORDS[variant]), record=expected.record) == expected


@pytest.mark.parametrize("amount_json", ["12345678901234567.10", '"12345678901234567.1"'])
def test_amount_keeps_decimal_precision(amount_json):
    event = build_payment_record(Amount={"Amount": "?", "Currency": "rub"})
    event = event._replace(value=event.value.replace(b'"?"', amount_json.encode()))
    assert decode_record(event).variables["amount"] == {
        "amount": "12345678901234567.1",
        "currency": "RUB",
    }


@given(st.decimals(-(10**19), 10**19, places=28))
def test_accepted_amount_can_be_formatted(amount):
    variables = decode_record(
        build_payment_record(Amount={"Amount": str(amount), "Currency": "USD"})
    ).variables
    context = build_context(
        KINDS["BookingPaid"], variables, locale="en", zone=ZoneInfo("UTC"), link=""
    )
    assert f"${abs(int(amount)):,}." in context["amount"]


def build_nested_lists(levels):
    """Return lists that, as the value of a top-level field, make the depth `levels`."""
    return json.loads("[" * (levels - 1) + "]" * (levels - 1))


INVALID_RECORDS = {
    "The record has no value.": build_raw_record(None),
    "The value is not JSON [": build_raw_record(b"{oops"),
    "not UTF-8": build_raw_record('{"Number": "Д-1"}'.encode("cp1251")),
    "not a JSON object": build_raw_record(b"[]"),
    "too large to read": build_raw_record(b'{"a": 1e99999999999999999999}'),
    "larger than 1 MiB": build_record(Reason="x" * 2**20),
    "more than 32 levels": build_record(Extra=build_nested_lists(33)),
    "nested more than": build_raw_record(b"[" * 100_000),
    "more than 10,000 recipients": build_record(Members=build_members(*range(10_001))),
    "MessageId is missing.": build_record(MessageId=None),
    "DealId is not a Guid.": build_record(DealId=17),
    "TenantId or CompanyId is missing": build_record(TenantId=None),
    "Members is missing.": build_record(Members=None),
    "Members is not a list.": build_record(Members={}),
    "Members[1].UserId is empty.": build_record(
        Members=[*build_members(1), {"UserId": EMPTY_GUID}]
    ),
    "ChangedByUserId is not a Guid.": build_record(ChangedByUserId="system"),
    "Stage is missing.": build_record("deal-stage-changed"),
    "Stage has neither Id nor Name.": build_record("deal-stage-changed", Stage={}),
    "Amount is missing.": build_payment_record(Amount=None),
    "Amount.Amount is not a decimal": build_payment_record(
        Amount={"Amount": "1,5", "Currency": "RUB"}
    ),
    "Amount.Amount is not a decimal number": build_payment_record(
        Amount={"Amount": "1e999999", "Currency": "RUB"}
    ),
    "Amount.Currency is missing.": build_payment_record(Amount={"Amount": 1}),
    "Members[0].ChangeType is an integer": build_raw_record(
        BASE_BODY | {"Members": [build_member_change(1, 0)]}, MEMBERS_CHANGED
    ),
    "ChangeType is an integer, and": build_raw_record(
        BASE_BODY | {"Members": [build_member_change(1, "2")]}, MEMBERS_CHANGED
    ),
    "topic is not one that we read": Record("pin.crm.other.v1", b"{}"),
}


@pytest.mark.parametrize("reason", INVALID_RECORDS)
def test_invalid_record_is_rejected(reason):
    with pytest.raises(InvalidPayload, match=re.escape(reason)):
        decode_record(INVALID_RECORDS[reason])


def test_event_at_limits_is_decoded():
    event = decode_record(
        build_record(Members=build_members(*range(10_000)), Extra=build_nested_lists(32))
    )
    assert len(event.user_ids) == 10_000


def test_invalid_optional_fields_add_warnings():
    changes = [build_member_change(1, "Added", role=4), build_member_change(2, "Promoted")]
    event = decode_record(
        build_raw_record(
            BASE_BODY | {"Version": 2, "ExpiresAt": "soon", "Members": changes}, MEMBERS_CHANGED
        )
    )
    assert [(group.user_ids, group.role) for group in event.groups] == [([make_user_id(1)], None)]
    assert [format_reason_in_english(warning).split()[0] for warning in event.warnings] == [
        "Version",
        "Members[0].Role",
        "Members[1].ChangeType",
        "ExpiresAt",
    ]


def test_active_members_replace_members():
    assert decode_record(build_record(Members=None, ActiveMembers=build_members(3))).user_ids == [
        make_user_id(3)
    ]


def test_field_aliases_apply_per_topic(settings):
    settings.CRM_FIELD_NAMES = {"deal-stage-changed": {"id": "DealId", "Team": "Members"}}
    aliased_fields = {
        "DealId": None,
        "Id": str(AGGREGATE_ID),
        "Members": None,
        "Team": build_members(7),
    }

    event = decode_record(
        build_record("deal-stage-changed", **aliased_fields, Stage={"Id": 3, "Name": "Бронь"})
    )

    assert (event.aggregate_id, event.user_ids) == (AGGREGATE_ID, [make_user_id(7)])
    assert event.variables["stage"] == {"id": "3", "name": "Бронь"}
    with pytest.raises(InvalidPayload):
        decode_record(build_record(**aliased_fields))


def test_integer_enums_map_to_names(settings):
    settings.CRM_ENUM_NAMES = {"change_type": {"0": "Removed"}, "Role": {"4": "Lawyer"}}
    (group,) = decode_record(
        build_raw_record(
            BASE_BODY | {"Members": [build_member_change(1, 0, role=4)]}, MEMBERS_CHANGED
        )
    ).groups
    assert (group.kind, group.role) == ("DealMemberRemoved", "Lawyer")


FULL_BODY = BASE_BODY | {
    **dict.fromkeys(["LeadId", "FixationId", "BookingId", "DocumentId"], str(AGGREGATE_ID)),
    **dict.fromkeys(["AgentUserId", "RecipientUserId", "ChangedByUserId"], str(make_user_id(1))),
    **dict.fromkeys(["Stage", "Status", "Number", "Reason", "ExpiresAt", "Payload"], "x"),
    "ActiveParticipants": build_members(1),
    "Participants": [build_member_change(1, "Added")],
    "Amount": {"Amount": 1, "Currency": "RUB"},
}
FIELD_NAMES = st.sampled_from(
    [*FULL_BODY, "UserId", "Role", "ChangeType", "Id", "Name", "Currency"]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELD_NAMES, inner, max_size=3),
    max_leaves=4,
)


@given(
    value=st.binary()
    | st.dictionaries(FIELD_NAMES, JSON_VALUES, max_size=2).map(
        lambda overrides: FULL_BODY | overrides
    ),
    headers=st.lists(st.tuples(FIELD_NAMES, st.none() | st.binary()), max_size=1),
)
def test_decoding_raises_only_invalid_payload(value, headers):
    for topic in TOPICS:
        record = build_raw_record(value, topic.short_name, headers=headers)
        metadata = recover_metadata(record)
        with suppress(InvalidPayload):
            assert decode_record(record).metadata == metadata
