"""Verifies the scenario's results, using the fake servers' records where they exist."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from crm_ingest.models import DeadLetter
from notifications.models import Channel, Notification, Status
from ops.demo import DemoError
from ops.demo.console import console
from ops.demo.sample_data import (
    APPROVED_ARTICLES,
    BOOKING_PAID,
    MEMBERS,
    PUBLISHED_ARTICLE,
    REJECTED_ARTICLE,
    REJECTION_REASON,
    SUBSCRIBER_EMAIL,
    UNKNOWN_ARTICLE,
    VALID_EVENTS,
)
from ops.demo.stack import DemoStack
from outbound.telemetry.heartbeat import is_alive
from publishing.models import Publication


class Check(NamedTuple):
    description: str
    expected: object
    actual: object

    @property
    def passed(self) -> bool:
        return self.expected == self.actual


def run_checks(stack: DemoStack) -> None:
    """Print the result of each check, and raise DemoError if any failed."""
    for name in stack.processes.started:
        stack.wait_until(f"a heartbeat from {name}", partial(is_alive, name))
        print_result(f"{name} has a heartbeat", passed=True)
    failures = []
    for check in [*check_articles(stack), *check_events(stack)]:
        print_result(check.description, passed=check.passed)
        if not check.passed:
            failures.append(
                f"{check.description}: expected {check.expected!r}, found {check.actual!r}"
            )
    if failures:
        raise DemoError("\n".join(["The check failed.", *failures]))


def print_result(description: str, *, passed: bool) -> None:
    console.print("  ok  " if passed else "FAILED", style="green" if passed else "red", end=" ")
    console.print(description)


def check_articles(stack: DemoStack) -> Iterator[Check]:
    publications = {row.revision.title: row for row in Publication.objects.all()}
    webhook_requests = [request for request in stack.receiver.request_log if request.path != "/sms"]
    yield Check(
        "The receiver got each article once",
        sorted(article.title for article in APPROVED_ARTICLES),
        sorted(request.json["data"]["title"] for request in webhook_requests),
    )
    yield Check(
        "The receiver holds a post for each article that it accepted",
        sorted([PUBLISHED_ARTICLE.title, UNKNOWN_ARTICLE.title]),
        sorted(post.title for post in stack.receiver.posts),
    )
    yield Check(
        "The articles are published, rejected and unknown",
        {article.title: article.expected_state for article in APPROVED_ARTICLES},
        {title: row.publish_state for title, row in publications.items()},
    )
    yield Check(
        "The refusal keeps its reason",
        REJECTION_REASON,
        publications[REJECTED_ARTICLE.title].message,
    )
    yield Check(
        "The subscriber got one email, about the published article",
        [True],
        [
            PUBLISHED_ARTICLE.title in mail.subject
            for mail in stack.mailbox.get_messages_to(SUBSCRIBER_EMAIL)
        ],
    )


def check_events(stack: DemoStack) -> Iterator[Check]:
    deliveries = [(event, member) for event in VALID_EVENTS for member in event.expected_recipients]
    inboxes = Notification.objects.filter(
        channel=Channel.IN_APP,
        status=Status.SENT,
        recipient_id__in=[member.user_id for member in MEMBERS],
    )
    yield Check(
        "Each member of the deal got one email for each event, and none for the repeat",
        dict(Counter(member.email for _, member in deliveries)),
        {member.email: len(stack.mailbox.get_messages_to(member.email)) for member in MEMBERS},
    )
    yield Check(
        "Each has the same events in their inbox",
        sorted((event.message_id, member.user_id) for event, member in deliveries),
        sorted((str(row.source_message_id), str(row.recipient_id)) for row in inboxes),
    )
    yield Check(
        "Each got one SMS, for the payment",
        sorted(member.phone for member in BOOKING_PAID.expected_recipients),
        sorted(
            request.json["to"] for request in stack.receiver.request_log if request.path == "/sms"
        ),
    )
    yield Check(
        "The broken event is a dead letter",
        [DeadLetter.Code.INVALID_PAYLOAD.value],
        [dead_letter.code for dead_letter in DeadLetter.objects.all()],
    )
