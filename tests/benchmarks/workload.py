"""Synthetic contacts, and an even mix of the 17 CRM topics that averages four recipients."""

import csv
import json
from collections import Counter
from typing import NamedTuple
from uuid import UUID

TENANT_ID = "0194f000-0000-7000-8000-00000000beef"
NAMES_BY_LOCALE = {
    "ru": ("Анна Мария Ольга Елена Дарья Ирина", "Орлова Волкова Соколова Лебедева Козлова"),
    "en": ("Alice Brian Clara David Emma Frank", "Smith Jones Taylor Brown Wilson"),
}
TIME_ZONES = ("Europe/Moscow", "Europe/Moscow", "Asia/Yekaterinburg", "Europe/London")
# Contacts with `has_settings` have quiet hours, and have disabled email for these kinds.
OPTED_OUT_KINDS_BY_TOPIC = {
    "deal-stage-changed": "DealStageChanged",
    "booking-created": "BookingCreated",
}
EXTRA_FIELDS_BY_TOPIC = {
    "deal-stage-changed": {"Stage": {"Id": "contract", "Name": "Договор"}},
    "deal-cancelled": {"Reason": "По просьбе клиента"},
    "booking-created": {"ExpiresAt": "2030-03-15T15:00:00Z"},
    "booking-paid": {"Amount": {"Amount": "12500000.50", "Currency": "RUB"}},
    "document-requested": {"DocumentName": "Выписка из ЕГРН"},
    "document-status-changed": {"DocumentName": "Выписка из ЕГРН", "Status": "Approved"},
}
RECIPIENT_FIELDS_BY_TOPIC = {
    "lead-created": ("AgentUserId", "GroupLeaderUserId"),
    "lead-expired": ("AgentUserId",),
    "fixation-approved": ("AgentUserId",),
    "fixation-rejected": ("AgentUserId",),
    "document-requested": ("RecipientUserId",),
}
DELTA_FIELD_BY_TOPIC = {
    "deal-members-changed": "Members",
    "lead-participants-changed": "Participants",
}
TOPICS = (
    *RECIPIENT_FIELDS_BY_TOPIC,
    *DELTA_FIELD_BY_TOPIC,
    *(f"deal-{action}" for action in ("created", "stage-changed", "completed", "cancelled")),
    *(f"booking-{action}" for action in ("created", "confirmed", "paid", "cancelled", "expired")),
    "document-status-changed",
)


class Contact(NamedTuple):
    """Every field except `has_settings` is a CSV column of `import_contacts`."""

    user_id: str
    tenant_id: str
    full_name: str
    email: str
    phone: str
    locale: str
    time_zone: str
    has_settings: bool


class Event(NamedTuple):
    topic: str
    """One of TOPICS, without the prefix and the version."""
    number: str
    value: bytes
    recipients: list[Contact]

    @property
    def email_recipients(self):
        may_opt_out = self.topic in OPTED_OUT_KINDS_BY_TOPIC
        return [each for each in self.recipients if not (may_opt_out and each.has_settings)]


def generate_uuid(random):
    return str(UUID(int=random.getrandbits(128), version=4))


def generate_contact(random, index):
    """Return the contact with the unique addresses for `index`. Every fifth has settings."""
    locale = random.choice(("ru", "ru", "en"))
    full_name = " ".join(random.choice(names.split()) for names in NAMES_BY_LOCALE[locale])
    time_zone = random.choice(TIME_ZONES)
    return Contact(
        user_id=generate_uuid(random),
        tenant_id=TENANT_ID,
        full_name=full_name,
        email=f"user{index}@example.com",
        phone=f"+7916{index:07}",
        locale=locale,
        time_zone=time_zone,
        has_settings=index % 5 == 4,
    )


def generate_event(random, topic, team, actor=None):
    """Return an event whose recipients are `team[0]` and, depending on `topic`, more of `team`."""
    if field_names := RECIPIENT_FIELDS_BY_TOPIC.get(topic):
        recipients = team[: len(field_names)]
        fields = {name: each.user_id for name, each in zip(field_names, recipients, strict=True)}
    else:
        members = [{"UserId": contact.user_id, "Role": "Agent"} for contact in team]
        if delta_field := DELTA_FIELD_BY_TOPIC.get(topic):
            change, recipients = random.choice((("Added", team[:1]), ("ExecutorChanged", team)))
            delta = [members[0] | {"ChangeType": change}]
            fields = {f"Active{delta_field}": members, delta_field: delta}
        else:
            recipients, fields = team, {"Members": members}
    number = f"N{random.getrandbits(40):013}"
    payload = {
        "MessageId": generate_uuid(random),
        "Version": 1,
        "CorrelationId": generate_uuid(random),
        "TenantId": TENANT_ID,
        f"{topic.partition('-')[0].title()}Id": generate_uuid(random),
        "Number": number,
        "ChangedByUserId": actor and actor.user_id,
        **fields,
        **EXTRA_FIELDS_BY_TOPIC.get(topic, {}),
    }
    return Event(topic, number, json.dumps(payload, ensure_ascii=False).encode(), recipients)


def generate_events(random, contacts, count, *, first_recipients=()):
    """Return `count` events on random topics, for random teams of `contacts`.

    If `first_recipients` is given, each event's first recipient is one of them. They must not be
    in `contacts`.
    """
    events = []
    for _ in range(count):
        actor, *team = random.sample(contacts, 1 + random.randint(3, 8))
        if first_recipients:
            team[0] = random.choice(first_recipients)
        events.append(generate_event(random, random.choice(TOPICS), team, actor))
    return events


def produce_event(producer, topic_prefix, event):
    return producer.send(f"{topic_prefix}{event.topic}.v1", event.value)


def count_notifications(events):
    """Return the number of in-app and email notifications that `events` must create."""
    return sum(len(event.recipients) + len(event.email_recipients) for event in events)


def count_emails(events):
    """Return a Counter of the emails that `events` must create, by address."""
    return Counter(contact.email for event in events for contact in event.email_recipients)


def write_contacts_csv(path, contacts):
    """Write `contacts` to `path` in the format of `import_contacts`, and return `path`."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(Contact._fields[:-1])
        writer.writerows(contact[:-1] for contact in contacts)
    return path
