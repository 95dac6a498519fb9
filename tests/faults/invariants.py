"""The invariants of a run. Each check takes Observations, and yields a message per violation."""

from collections import Counter
from typing import NamedTuple

from tests.faults.contract import CRITICAL_KINDS
from tests.faults.injection import MAX_UNKNOWN_COUNTS
from tests.faults.observations import get_message_key
from tests.faults.receivers import (
    PERMANENT_ERROR,
    TEMPORARY_ERROR,
    find_untriggered_faults,
    get_publish_key,
)
from tests.faults.workload import MessageKey, extract_number

PUBLISHING_KINDS = {"ArticlePublished", "PublicationRefused", "PublicationNeedsDecision"}

# The invariants that `safeguards` refers to.
EXACT_NOTIFICATIONS = "Each valid event has exactly its notifications"
NO_DUPLICATE_MESSAGES = "No message arrived twice, or a critical one three times"
ALL_RECOVERED = "Nothing is stuck, and every process recovered"
ALL_FAULTS_TRIGGERED = "Every fault was triggered"


class FaultSummary(NamedTuple):
    name: str
    injection_count: int
    unknown_count: int
    max_unknown_count: int


def check_invariants(observations):
    """Return the list of violations of each invariant, keyed by the invariant's description."""
    return {invariant: list(check(observations)) for invariant, check in INVARIANTS.items()}


def diff_multisets(expected, actual):
    """Yield a message for each element that is missing from `actual` or extra in it."""
    expected, actual = Counter(expected), Counter(actual)
    yield from (f"missing: {element}" for element in (expected - actual).elements())
    yield from (f"extra: {element}" for element in (actual - expected).elements())


# Notifications


def check_event_notifications(observations):
    actual = [
        (get_message_key(notification), notification.kind)
        for notification in observations.notifications
        if notification.kind not in PUBLISHING_KINDS
    ]
    return diff_multisets(list(observations.expected_kinds.items()), actual)


def check_dead_letters(observations):
    return diff_multisets(observations.invalid_values, observations.dead_letter_counts)


def check_duplicate_messages(observations):
    for message_key, count in observations.received_counts.items():
        is_critical = observations.expected_kinds.get(message_key) in CRITICAL_KINDS
        if count > (2 if is_critical else 1):
            yield f"{message_key} arrived {count} times"


def check_message_ids(observations):
    id_counts = Counter(key for key, message_id in observations.message_ids if message_id)
    for message_key in observations.received_counts:
        if id_counts[message_key] != 1:
            yield f"{message_key} arrived with {id_counts[message_key]} distinct ids"


def check_notification_statuses(observations):
    rejected_keys = {key for key, name in observations.faulted_sends if name == PERMANENT_ERROR}
    external_notifications = {
        get_message_key(notification): notification
        for notification in observations.notifications
        if notification.channel != "in_app"
    }
    for message_key in observations.received_counts.keys() - external_notifications.keys():
        yield f"{message_key} arrived, but has no notification"
    for message_key, notification in external_notifications.items():
        arrived = message_key in observations.received_counts
        is_valid_by_status = {
            "sent": arrived,
            "failed": message_key in rejected_keys and not arrived,
            "unknown": True,
        }
        status = notification.status
        if not is_valid_by_status.get(status):
            yield f"{message_key} is {status} (reason: {notification.reason}); arrived: {arrived}"


def check_inbox_items(observations):
    stored = [
        (get_message_key(notification), notification.kind)
        for notification in observations.notifications
        if notification.channel == "in_app"
    ]
    listed = [
        (MessageKey(extract_number(item["title"]), recipient_id, "in_app"), item["kind"])
        for recipient_id, items in observations.inboxes.items()
        for item in items
    ]
    return diff_multisets(stored, listed)


def check_inbox_positions(observations):
    for recipient_id, items in observations.inboxes.items():
        positions = [item["position"] for item in items]
        for difference in diff_multisets(range(1, len(positions) + 1), positions):
            yield f"in the inbox of {recipient_id}, {difference}"


def check_dispatched_events(observations):
    """An event may be duplicated, but only with the same `MessageId`."""
    fields = ("SourceMessageId", "RecipientUserId", "Channel", "Kind", "Status")
    distinct_events = {
        (event["MessageId"], *map(event.get, fields)) for event in observations.dispatched_events
    }
    expected = [
        (row.source_message_id, row.recipient_id, row.channel, row.kind, row.status)
        for row in observations.notifications
        if row.status in ("sent", "failed")
    ]
    return diff_multisets(expected, [event[1:] for event in distinct_events])


# Publications


def check_approved_publications(observations):
    actual = [
        (publication.article_id, publication.revision, publication.destination_id)
        for publication in observations.publications
    ]
    return diff_multisets(observations.approved, actual)


def check_publication_states(observations):
    accepted_keys = {
        get_publish_key(request) for request in observations.webhook_requests if request.accepted
    }
    rejected_keys = {key for key, name in observations.faulted_sends if name == PERMANENT_ERROR}
    for publication in observations.publications:
        key = publication.publish_key
        accepted = key in accepted_keys
        # A retry can be rejected although the site accepted the first send. The placement must
        # then be in doubt, unless the publication is an update of a post that is known to be live.
        may_be_live = observations.retry_counts[key] and (
            publication.in_doubt or publication.is_placement_live
        )
        is_valid_by_state = {
            "published": accepted,
            "rejected": key in rejected_keys and (not accepted or may_be_live),
            "unknown": True,
            "idle": publication.was_unknown,  # Abandoned.
        }
        if not is_valid_by_state.get(publication.state):
            yield f"{key} is {publication.state}; accepted: {accepted}"


def check_duplicate_publications(observations):
    """Every request counts as a send, even if it created no post, unless it got an error status."""
    publications, retry_counts = observations.publications, observations.retry_counts
    send_counts = Counter(
        get_publish_key(request)
        for request in observations.webhook_requests
        if request.response_name not in (PERMANENT_ERROR, TEMPORARY_ERROR)
    )
    for publication in publications:
        key = publication.publish_key
        may_repeat = publication.destination_id == observations.deduplicating_destination_id
        if send_counts[key] > 1 + retry_counts[key] and not may_repeat:
            yield f"{key} was sent {send_counts[key]} times, after {retry_counts[key]} retries"
    for key in send_counts.keys() - {publication.publish_key for publication in publications}:
        yield f"{key} was sent, but no publication has that key"

    retried_article_ids = {row.article_id for row in publications if retry_counts[row.publish_key]}
    post_counts = Counter(
        (post.url.partition("/posts/")[0], post.article_id) for post in observations.posts
    )
    for (site_url, article_id), post_count in post_counts.items():
        if post_count > 1 and article_id not in retried_article_ids:
            yield f"article {article_id} has {post_count} posts at {site_url}"


def check_announcements(observations):
    """Compare the stored notifications. `check_duplicate_messages` covers their delivery."""
    published_numbers = {
        extract_number(publication.title)
        for publication in observations.publications
        if publication.state == "published"
    }
    expected = [
        MessageKey(number, subscriber_id, channel)
        for number in published_numbers
        for subscriber_id in observations.subscriber_ids
        for channel in ("in_app", "email")
    ]
    actual = [
        get_message_key(notification)
        for notification in observations.notifications
        if notification.kind == "ArticlePublished"
    ]
    return diff_multisets(expected, actual)


def check_decision_requests(observations):
    notified_numbers = {
        extract_number(notification.title)
        for notification in observations.notifications
        if (notification.kind, notification.status) == ("PublicationNeedsDecision", "sent")
    }
    for publication in observations.publications:
        number = extract_number(publication.title)
        if publication.state == "unknown" and number not in notified_numbers:
            yield f"no staff user was notified about {publication.publish_key}"


# Faults


def check_recovery(observations):
    return observations.stuck


def check_unknown_bounds(observations):
    """Only receiver and dispatcher faults may cause unknown results, each up to its bound."""
    for summary in summarize_faults(observations):
        if summary.unknown_count > summary.max_unknown_count:
            yield f"{summary.name}: {summary.unknown_count} unknown results"
    for send_key, fault_name in attribute_unknown_sends(observations):
        if fault_name is None:
            yield f"{send_key} became unknown without a receiver or dispatcher fault"


def check_faults_triggered(observations):
    """A fault that was scheduled but never occurred tests nothing, so it fails the run."""
    for fault in observations.injected_faults:
        if fault.missed_trigger:
            yield f"{fault.name}: timed out waiting for {fault.missed_trigger}"
    for name, protocol in find_untriggered_faults(
        observations.scheduled_receiver_faults, observations.faulted_sends
    ):
        yield f"{name}: not triggered over {protocol}"


def summarize_faults(observations):
    """Return a FaultSummary for each fault that occurred at least once."""
    injection_counts = Counter(name for _, name in observations.faulted_sends)
    injection_counts.update(
        fault.name for fault in observations.injected_faults if not fault.missed_trigger
    )
    unknown_counts = Counter(name for _, name in attribute_unknown_sends(observations))
    return [
        FaultSummary(name, injection_count, unknown_counts[name], injection_count * bound)
        for name, bound in MAX_UNKNOWN_COUNTS.items()
        if (injection_count := injection_counts[name])
    ]


def attribute_unknown_sends(observations):
    """Yield `(send_key, fault_name)` for each unknown result. The name is None if it has no cause.

    A notification counts if its final status is unknown, and a publication if it was ever unknown.
    The cause is the first receiver fault that hit the send, or else the first dispatcher fault
    during which it was in flight.
    """
    causes = {}
    for send_key, fault_name in observations.faulted_sends:
        if MAX_UNKNOWN_COUNTS[fault_name]:
            causes.setdefault(send_key, fault_name)
    for fault in observations.injected_faults:
        for send_key in fault.in_flight_sends:
            causes.setdefault(send_key, fault.name)
    unknown_keys = [
        *(get_message_key(row) for row in observations.notifications if row.status == "unknown"),
        *(row.publish_key for row in observations.publications if row.was_unknown),
    ]
    for send_key in unknown_keys:
        yield send_key, causes.get(send_key)


INVARIANTS = {
    EXACT_NOTIFICATIONS: check_event_notifications,
    "Each invalid event has exactly one dead letter": check_dead_letters,
    NO_DUPLICATE_MESSAGES: check_duplicate_messages,
    "Each message arrived with one id": check_message_ids,
    "Notification statuses match the receivers' logs": check_notification_statuses,
    "Each in-app notification is listed once": check_inbox_items,
    "Inbox positions have no gaps": check_inbox_positions,
    "Each sent or failed notification has its Kafka event": check_dispatched_events,
    "Each approval has exactly its publications": check_approved_publications,
    "Publication states match the sites' logs": check_publication_states,
    "No send was repeated without a retry or a duplicate window": check_duplicate_publications,
    "Each subscriber was notified once of each published article": check_announcements,
    "Staff were notified of each unknown publication": check_decision_requests,
    ALL_RECOVERED: check_recovery,
    "Unknown results are within their bounds": check_unknown_bounds,
    ALL_FAULTS_TRIGGERED: check_faults_triggered,
}
