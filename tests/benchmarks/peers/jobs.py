"""Runs one job in the peers' virtual environment, and prints its duration in seconds.

Usage: python -m tests.benchmarks.peers.jobs JOB ARGUMENTS_FILE

The duration covers only the peer's own calls, with their input already in memory. The peers are
imported inside each function, because that requires `django.setup()`.
"""

import json
import sys
import time
from pathlib import Path

import django
from django.db import transaction

ROWS_PER_CALL = 2000
EVENTS_PER_TRANSACTION = 250


def queue_post_office_emails(emails):
    """Queue `emails`, which are the keyword arguments of django-post-office's `mail.send`."""
    from post_office import mail

    started_at = time.monotonic()
    for batch in split_into_batches(emails, ROWS_PER_CALL):
        mail.send_many(batch)
    return time.monotonic() - started_at


def render_post_office_emails(templates, rows):
    """Store `templates`, then render and queue an email for each of `rows`."""
    from post_office.models import EmailTemplate

    templates_by_name = {
        name: EmailTemplate.objects.create(name=name, subject=subject, content=content)
        for name, subject, content in templates
    }
    return queue_post_office_emails(
        [
            {"recipients": [address], "template": templates_by_name[name], "context": context}
            for address, name, context in rows
        ]
    )


def store_generic_notifications(events):
    """Store `events` with django-generic-notifications, for the web and for queued email."""
    from django.contrib.auth.models import User
    from generic_notifications import channels, frequencies, send_notifications, types

    # A channel that only queues does not look up each recipient's frequency.
    channels.EmailChannel.supports_realtime = False

    @types.register
    class CrmEvent(types.NotificationType):
        key = name = description = "crm_event"
        default_frequency = frequencies.DailyFrequency

    all_addresses = {address for addresses, *_ in events for address in addresses}
    created = User.objects.bulk_create(User(username=each, email=each) for each in all_addresses)
    users = {user.email: user for user in created}
    started_at = time.monotonic()
    for batch in split_into_batches(events, EVENTS_PER_TRANSACTION):
        with transaction.atomic():
            for addresses, subject, text in batch:
                send_notifications(map(users.get, addresses), CrmEvent, subject=subject, text=text)
    return time.monotonic() - started_at


def split_into_batches(items, size):
    return (items[start : start + size] for start in range(0, len(items), size))


JOBS = {
    "queue_post_office_emails": queue_post_office_emails,
    "render_post_office_emails": render_post_office_emails,
    "store_generic_notifications": store_generic_notifications,
}

if __name__ == "__main__":
    django.setup()
    job_name, arguments_file = sys.argv[1:]
    sys.stdout.write(str(JOBS[job_name](**json.loads(Path(arguments_file).read_text()))))
