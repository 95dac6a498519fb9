"""Prints the scenario's results from the database, and the demo's URLs and passwords."""

from collections import Counter
from collections.abc import Iterable, Sequence

from django.utils import translation
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from crm_ingest.models import DeadLetter
from notifications.models import Channel, Notification, Status
from ops.demo.console import console
from ops.demo.sample_data import (
    BOOKING_PAID,
    DRAFT_ARTICLE,
    INVALID_EVENT,
    STAFF_ROLES,
    SUBSCRIBER_EMAIL,
    VALID_EVENTS,
    SampleEvent,
)
from ops.demo.stack import DemoStack
from publishing.models import Publication

STATE_LABELS = {
    "published": Text("published", "green"),
    "rejected": Text("refused", "red"),
    "unknown": Text("needs a decision", "yellow"),
}


def print_summary(stack: DemoStack, *, first_run: bool) -> None:
    if first_run:
        with translation.override("en"):
            print_section("Articles", get_article_rows(stack))
            print_section(
                f"CRM events, from {'Kafka' if stack.kafka else 'a file'}", get_event_rows()
            )
        print_section("Try", get_suggestion_rows())
    print_section("Open", get_address_rows(stack))
    passwords = stack.state.passwords
    print_section(
        "Log in", [(STAFF_ROLES[name], name, password) for name, password in passwords.items()]
    )
    console.print(f"\nData and logs are in {stack.directory.path}")
    console.print("The demo is up. Ctrl-C stops it.", style="bold green")


def print_section(title: str, rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    console.print(f"\n{title}", style="bold")
    console.print(Padding.indent(table, 2), soft_wrap=False)


def get_article_rows(stack: DemoStack) -> Iterable[Sequence[str | Text]]:
    email_count = len(stack.mailbox.get_messages_to(SUBSCRIBER_EMAIL))
    for publication in Publication.objects.order_by("pk"):
        state = publication.publish_state
        detail = publication.explanation or f"It is live. Emails to the subscriber: {email_count}."
        title = f"{publication.revision.title}\n"
        yield STATE_LABELS.get(state, state), Text.assemble(title, (detail, "dim"))


def get_event_rows() -> Iterable[Sequence[str | Text]]:
    for event in VALID_EVENTS:
        yield format_event_row(event, event.description, f"Sent: {format_sent_counts(event)}.")
    yield format_event_row(
        BOOKING_PAID, "The same event came again", f"Still {format_sent_counts(BOOKING_PAID)}."
    )
    for dead_letter in DeadLetter.objects.all():
        yield format_event_row(
            INVALID_EVENT,
            INVALID_EVENT.description,
            f"A dead letter: {dead_letter.get_reason_display()}",
        )


def format_event_row(event: SampleEvent, description: str, result: str) -> Sequence[str | Text]:
    return event.name, Text.assemble(f"{description}\n", (result, "dim"))


def format_sent_counts(event: SampleEvent) -> str:
    sent = Notification.objects.filter(source_message_id=event.message_id, status=Status.SENT)
    counts = Counter(sent.values_list("channel", flat=True))
    return ", ".join(f"{counts[channel]} {channel.label}" for channel in Channel if counts[channel])


def get_suggestion_rows() -> Iterable[Sequence[str]]:
    yield "editor", "Find the unanswered article at the receiver, then confirm that it is live."
    yield "editor", f"Give the receiver a cue, then approve “{DRAFT_ARTICLE.title}”."
    yield "operator", "Look through the notifications and the dead letter."
    yield "admin", "Read their addresses and text, which the operator's role hides."
    yield "anyone", "Report an event on the CRM's page, and watch its bell."


def get_address_rows(stack: DemoStack) -> Iterable[Sequence[str]]:
    yield "Admin", f"{stack.url}/admin/"
    yield "CRM with the bell", f"{stack.crm_url}/"
    yield "Inbox", f"{stack.crm_url}/inbox/"
    yield "Its settings", f"{stack.crm_url}/inbox/settings/"
    yield "Mailbox", f"{stack.mailbox.web_url}/"
    yield "Receiver", f"{stack.receiver.url}/"
    if stack.kafka:
        yield "Kafka", stack.kafka.bootstrap_servers
