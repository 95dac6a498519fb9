"""Collects the state of the receivers, Kafka and the database after a run, as plain data."""

from collections import Counter
from dataclasses import dataclass

from tests.faults.workload import MessageKey, extract_number

SELECT_NOTIFICATIONS = """
SELECT title, source_message_id::text, recipient_id::text, channel, kind, status, reason
FROM notifications_notification
"""
SELECT_PUBLICATIONS = """
SELECT publication.publish_key::text, publication.publish_state AS state,
       revision.article_id, revision.number AS revision, revision.title, placement.destination_id,
       placement.in_doubt, placement.live_revision_id IS NOT NULL AS is_placement_live,
       publication.publish_state = 'unknown' OR EXISTS (
           SELECT FROM publishing_attempt
           WHERE publication_id = publication.id AND result IN ('', 'unknown')
       ) AS was_unknown
FROM publishing_publication AS publication
JOIN publishing_revision AS revision ON revision.id = publication.revision_id
JOIN publishing_placement AS placement ON placement.id = publication.placement_id
"""
SELECT_IN_FLIGHT_PUBLISH_KEYS = """
SELECT publish_key::text FROM publishing_publication WHERE publish_state = 'publishing'
"""


@dataclass
class Observations:
    """The input of `check_invariants`."""

    # The run's input.
    expected_kinds: dict  # MessageKey -> notification kind.
    invalid_values: set
    subscriber_ids: list
    approved: set  # (article_id, revision, destination_id)
    retry_counts: Counter  # By publish key.
    injected_faults: list
    scheduled_receiver_faults: set
    deduplicating_destination_id: int
    # What the receivers, the recipients and Kafka got.
    received_counts: Counter  # By MessageKey.
    message_ids: set  # (MessageKey, the id that the receiver was given)
    inboxes: dict  # Recipient id -> API items.
    webhook_requests: list
    posts: list
    faulted_sends: list  # (send key, receiver fault name)
    dispatched_events: list
    # Vestnik's state.
    notifications: list
    publications: list
    dead_letter_counts: Counter  # By record value.
    stuck: list  # The result of `Stack.drain_queues`.


def collect_observations(stack, workload, staff, injected_faults, stuck):
    """Return the Observations of a finished run, while `stack` is still running."""
    receivers = stack.receivers
    dead_letters = stack.fetch_rows("SELECT value FROM crm_ingest_deadletter")
    contacts = stack.fetch_rows("SELECT user_id::text FROM notifications_contact")
    accepted_messages = receivers.get_accepted_messages()
    return Observations(
        expected_kinds=workload.expected_kinds,
        invalid_values=workload.invalid_values,
        subscriber_ids=[recipient.id for recipient in workload.recipients if recipient.subscribed],
        approved=staff.approved,
        retry_counts=staff.retry_counts,
        injected_faults=injected_faults,
        scheduled_receiver_faults=receivers.scheduled_faults,
        deduplicating_destination_id=next(
            destination_id
            for destination_id, server in staff.sites_by_destination_id.items()
            if server.site.drops_duplicates
        ),
        received_counts=Counter(message_key for message_key, _ in accepted_messages),
        message_ids=set(accepted_messages),
        inboxes={user_id: stack.api_client.fetch_inbox(user_id) for (user_id,) in contacts},
        webhook_requests=receivers.get_webhook_requests(),
        posts=[post for server in receivers.sites.values() for post in server.posts],
        faulted_sends=receivers.get_faulted_sends(),
        dispatched_events=stack.kafka_client.fetch_dispatched_events(),
        notifications=stack.fetch_rows(SELECT_NOTIFICATIONS),
        publications=stack.fetch_rows(SELECT_PUBLICATIONS),
        dead_letter_counts=Counter(dead_letter.value for dead_letter in dead_letters),
        stuck=stuck,
    )


def fetch_in_flight_sends(stack):
    """Return the send keys of the notifications and publications that a dispatcher has claimed."""
    notifications = stack.fetch_rows(f"{SELECT_NOTIFICATIONS} WHERE status = 'sending'")
    publications = stack.fetch_rows(SELECT_IN_FLIGHT_PUBLISH_KEYS)
    return {*map(get_message_key, notifications), *(row.publish_key for row in publications)}


def get_message_key(notification):
    number = extract_number(notification.title)
    return MessageKey(number, notification.recipient_id, notification.channel)
