"""Checks docs/reference/crm-events.md against the code."""

import json
import re
from pathlib import Path

import pytest

from config.common.reasons import format_reason_in_english
from crm_ingest.kinds import CRM_KINDS
from crm_ingest.pipeline import process_records
from crm_ingest.sources.record import Record
from crm_ingest.topics import get_topic_names
from notifications.models import Contact, Notification
from tests.support.crm_events import build_raw_record, ingest_batch

CONTRACT = (Path(__file__).parents[2] / "docs/reference/crm-events.md").read_text()
EXAMPLES = {
    topic: (value, expected)
    for topic, value, expected in re.findall(
        r"### (\S+)\n\n```json\n(.*?)```\n\nMakes (.*?)\.\n", CONTRACT, re.DOTALL
    )
}
REQUIRED_FIELDS = dict(
    re.findall(r"^\| ([a-z]+-[a-z-]+) \| .*? \| (.*?) \|", CONTRACT, re.MULTILINE)
)


def test_docs_cover_topics_and_kinds():
    assert (
        list(EXAMPLES) == [f"pin.crm.{event}.v1" for event in REQUIRED_FIELDS] == get_topic_names()
    )
    assert [kind.name for kind in CRM_KINDS if kind.name not in CONTRACT] == []


@pytest.mark.parametrize("topic", EXAMPLES)
def test_example_creates_documented_notifications(db, topic):
    value, expected = EXAMPLES[topic]
    (outcome,) = process_records([Record(topic, value.encode())])

    assert outcome.event.warnings == []
    assert {(row.kind, str(row.recipient_id.time_low)) for row in Notification.objects.all()} == {
        (kind, number)
        for kind, users in re.findall(r"`(\w+)` for ([^;]+)", expected)
        for number in re.findall(r"\d", users)
    }


@pytest.mark.parametrize("event", REQUIRED_FIELDS)
def test_required_fields_match_docs(db, event):
    example = json.loads(EXAMPLES[f"pin.crm.{event}.v1"][0])
    names = ["MessageId", "TenantId", *re.findall(r"[A-Z]\w+", REQUIRED_FIELDS[event])]
    required_only = {name: example[name] for name in names}

    *rejected, accepted = process_records(
        [build_raw_record(required_only | {name: None}, event) for name in [*names, "Extra"]]
    )

    assert [format_reason_in_english(outcome.reason).split()[0] for outcome in rejected] == names
    assert accepted.name in ("enqueued", "no-recipients")


def test_contact_example_is_stored(db, settings):
    settings.CONTACTS_TOPIC = "contacts"
    value = re.search(r"## Contacts.*```json(.*?)```", CONTRACT, re.DOTALL)[1]
    ingest_batch(Record("contacts", value.encode()))
    stored = Contact.objects.values_list(
        "user_id", "tenant_id", "full_name", "email", "phone", "locale", "time_zone"
    )
    assert list(map(str, stored.get())) == list(json.loads(value).values())[:-1]
