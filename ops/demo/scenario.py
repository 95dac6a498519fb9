"""Runs the demo's scenario through the same operations that the admin and the CRM use."""

import json
import secrets
from contextlib import closing, suppress

from django.contrib.auth.models import Group, User
from django.db.models.functions import Now
from kafka import KafkaProducer

from config.common.errors import ConflictError
from crm_ingest.models import DeadLetter
from notifications.models import Notification, Status
from notifications.services import apply_contact_updates, clean_contact_update
from ops.demo import sample_data
from ops.demo.console import print_progress
from ops.demo.processes import MANAGE_COMMAND
from ops.demo.sample_data import SampleArticle, SampleEvent
from ops.demo.servers.process import run_setup_command
from ops.demo.stack import DemoStack
from publishing import actions
from publishing.models import Announcement, Article, Destination, Publication

WEBHOOK_TIMEOUT_SECONDS = 5


def run_scenario(stack: DemoStack) -> None:
    """Create the sample data, and return when every publication and notification is processed."""
    stack.state.passwords = create_staff_users()
    create_contacts()

    print_progress("An editor approves three articles…")
    editor = User.objects.get(username="editor")
    manager = User.objects.get(username="manager")
    for name, path in sample_data.DESTINATION_PATHS.items():
        webhook = {"url": stack.receiver.url + path, "timeout_seconds": WEBHOOK_TIMEOUT_SECONDS}
        actions.save_destination(manager, {"name": name, "kind": "webhook", **webhook})
    for sample in sample_data.APPROVED_ARTICLES:
        enqueue_response(stack, sample)
        actions.approve_article(editor, create_article(editor, sample), revision=1)
    create_article(editor, sample_data.DRAFT_ARTICLE)

    print_progress("The CRM reports a deal…")
    send_events(stack, *sample_data.VALID_EVENTS)
    stack.wait_until("the CRM events to be stored", are_events_stored)
    # Both events use one partition, so the dead letter proves that the duplicate was consumed.
    send_events(stack, sample_data.BOOKING_PAID, sample_data.INVALID_EVENT)
    stack.wait_until("the dead letter", DeadLetter.objects.exists)

    unsent_publications = Publication.objects.filter(publish_state__in=["approved", "publishing"])
    unsent_notifications = Notification.objects.filter(status__in=[Status.PENDING, Status.SENDING])
    stack.wait_until("the articles to be sent", lambda: not unsent_publications.exists())
    skip_announcement_delays(editor)
    stack.wait_until(
        "the subscriber's email",
        lambda: stack.mailbox.get_messages_to(sample_data.SUBSCRIBER_EMAIL),
    )
    stack.wait_until("the notifications to be sent", lambda: not unsent_notifications.exists())


def skip_announcement_delays(editor: User) -> None:
    """Apply "Send now" to each announcement, unless its delay has already ended."""
    for announcement in Announcement.objects.filter(due_at__gt=Now()):
        with suppress(ConflictError):
            actions.send_announcement(editor, announcement.article, version=announcement.version)


def create_staff_users() -> dict[str, str]:
    """Create a user for each role, and return the generated passwords by username."""
    passwords = {username: secrets.token_hex(8) for username in sample_data.STAFF_ROLES}
    for username, role in sample_data.STAFF_ROLES.items():
        user = User.objects.create_user(
            username,
            f"{username}@example.com",
            passwords[username],
            first_name=role,
            is_staff=True,
            is_superuser=role == sample_data.ADMINISTRATOR_ROLE,
        )
        user.groups.set(Group.objects.filter(name=role))
    return passwords


def create_contacts() -> None:
    """Create a contact for each deal member, and one for the article subscriber."""
    fields = ("user_id", "full_name", "email", "phone", "locale", "time_zone")
    members: list[dict[str, str]] = [
        {"tenant_id": sample_data.TENANT_ID} | {name: getattr(member, name) for name in fields}
        for member in sample_data.MEMBERS
    ]
    subscriber = {
        "email": sample_data.SUBSCRIBER_EMAIL,
        "full_name": "Reader",
        "locale": "en",
        "subscribed": "yes",
    }
    apply_contact_updates([clean_contact_update(contact) for contact in [*members, subscriber]])


def create_article(editor: User, sample: SampleArticle) -> Article:
    return actions.create_article(
        editor,
        {
            "title": sample.title,
            "summary": sample.summary,
            "body": sample.body,
            "destinations": Destination.objects.filter(name=sample.destination),
        },
    )


def enqueue_response(stack: DemoStack, sample: SampleArticle) -> None:
    """Script `sample.response` for the request that contains `sample.title`."""
    title = sample.title.encode()
    stack.receiver.responses.enqueue(sample.response, when=lambda request: title in request.body)


def send_events(stack: DemoStack, *events: SampleEvent) -> None:
    """Produce `events` to Kafka, or pass them to `consume_crm --from-file` if there is no Kafka."""
    key = sample_data.DEAL_ID
    if stack.kafka:
        with closing(KafkaProducer(bootstrap_servers=stack.kafka.bootstrap_servers)) as producer:
            for event in events:
                value = json.dumps(event.payload).encode()
                producer.send(event.topic, value, key=key.encode()).get(timeout=60)
        return
    path = stack.directory.path / "crm-events.jsonl"
    records = [{"topic": event.topic, "key": key, "payload": event.payload} for event in events]
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    run_setup_command(
        [*MANAGE_COMMAND, "consume_crm", "--from-file", path],
        error_message="consume_crm could not read a file",
    )


def are_events_stored() -> bool:
    stored_ids = Notification.objects.values_list("source_message_id", flat=True)
    return {event.message_id for event in sample_data.VALID_EVENTS} <= set(map(str, stored_ids))
