"""The seeded CRM events, and the notifications and dead letters that they must produce."""

import json
import re
from itertools import count
from typing import NamedTuple
from uuid import UUID

from tests.faults.contract import (
    CRITICAL_KINDS,
    RULES,
    Recipient,
    build_recipient_fields,
    get_expected_channels,
)

RECIPIENT_COUNT = 200
SUBSCRIBER_COUNT = 4
INVALID_PROBABILITY = 0.02
DUPLICATE_PROBABILITY = 0.05
# Records produced at once. A duplicate follows its original by at least this many records, so
# Kafka has already stored the original.
MAX_BATCH_SIZE = 200
# Every title contains the number of its event or article, which identifies it at a receiver.
NUMBER_PATTERN = re.compile(r"\b[EA]\d{6}\b")
DETAILS = {"Stage": "Offer", "Status": "Signed", "Amount": {"Amount": "9.50", "Currency": "RUB"}}


class Record(NamedTuple):
    topic: str
    key: bytes
    value: bytes


class MessageKey(NamedTuple):
    """Identifies a notification both in the database and at a receiver."""

    number: str
    recipient_id: str
    channel: str


def extract_number(text):
    """Return the event or article number in `text`, or all of `text` if it has none."""
    return match[0] if (match := NUMBER_PATTERN.search(text)) else text


def build_record(rule, event):
    key = event[f"{rule.aggregate}Id"]
    return Record(rule.topic, key.encode(), json.dumps(event).encode())


class Workload:
    """`event_count` events, some of them invalid, plus duplicates, all generated from `random`."""

    def __init__(self, random, event_count):
        self._random = random
        self._tenant_id = self.generate_uuid()
        self._numbers = (f"E{index:06}" for index in count())
        self._valid_events = {}  # Index in `records` -> (rule, event). Excludes duplicates.
        self.recipients = [self.generate_recipient(index) for index in range(RECIPIENT_COUNT)]
        self.records = []
        self.invalid_values = set()
        self.expected_kinds = {}  # MessageKey -> notification kind.
        for index in range(event_count):
            self.add_event()
            if index > MAX_BATCH_SIZE and random.random() < DUPLICATE_PROBABILITY:
                self.add_duplicate()

    def is_critical(self, message_key):
        return self.expected_kinds.get(message_key) in CRITICAL_KINDS

    def add_event(self):
        """Append a new event to `records`, note its expected result, and return its record."""
        number = next(self._numbers)
        rule, team = self._random.choice(RULES), self.choose_team()
        actor = self._random.choice([*team, *self.choose_team()])
        recipient_fields, recipients = build_recipient_fields(rule, team)
        event = {
            "MessageId": self.generate_uuid(),
            "TenantId": self._tenant_id,
            f"{rule.aggregate}Id": self.generate_uuid(),
            "Number": number,
            "ChangedByUserId": actor.id,
            **DETAILS,
            **recipient_fields,
        }
        record = build_record(rule, event)
        if self._random.random() < INVALID_PROBABILITY:
            invalid_values = [
                json.dumps(event)[:-9],
                json.dumps(event | {"MessageId": None}),
                json.dumps(event | {"TenantId": None}),
                json.dumps(event | {f"{rule.aggregate}Id": str(UUID(int=0))}),
            ]
            record = record._replace(value=self._random.choice(invalid_values).encode())
            self.invalid_values.add(record.value)
        else:
            self._valid_events[len(self.records)] = rule, event
            for recipient in recipients:
                if rule.include_actor or recipient != actor:
                    for channel in get_expected_channels(rule.kind, recipient):
                        self.expected_kinds[MessageKey(number, recipient.id, channel)] = rule.kind
        self.records.append(record)
        return record

    def add_duplicate(self):
        """Append a duplicate of an earlier record.

        Half of the valid ones name a different team, so only the receipt identifies them as
        duplicates.
        """
        index = self._random.randrange(len(self.records) - MAX_BATCH_SIZE)
        record = self.records[index]
        if index in self._valid_events and self._random.random() < 0.5:
            rule, event = self._valid_events[index]
            recipient_fields, _ = build_recipient_fields(rule, self.choose_team())
            record = build_record(rule, event | recipient_fields)
        self.records.append(record)

    def generate_recipient(self, index):
        subscribed = index < SUBSCRIBER_COUNT
        # Most recipients use only the inbox. Otherwise the SMTP server would limit the run's speed.
        disabled = {channel for channel in ("email", "sms") if self._random.random() < 0.75}
        return Recipient(
            id=self.generate_uuid(),
            email=f"person{index}@example.com",
            phone=f"+442079460{index:03}",
            disabled_channels=frozenset(() if subscribed else disabled),
            muted=not subscribed and self._random.random() < 0.1,
            subscribed=subscribed,
        )

    def generate_uuid(self):
        return str(UUID(int=self._random.getrandbits(128), version=4))

    def choose_team(self):
        return self._random.sample(self.recipients, self._random.randint(2, 3))
