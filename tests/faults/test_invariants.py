"""Each invariant holds for consistent observations, and is violated by a mutation of them."""

from collections import Counter
from types import SimpleNamespace as Row

import pytest

from tests.faults.injection import KILL_DISPATCHER, InjectedFault
from tests.faults.invariants import check_invariants, check_publication_states
from tests.faults.observations import Observations
from tests.faults.receivers import PERMANENT_ERROR
from tests.faults.safeguards import SAFEGUARDS
from tests.faults.workload import MessageKey

EVENT_EMAIL = MessageKey("E000001", "anna", "email")
ARTICLE_EMAIL = MessageKey("A000001", "anna", "email")
UNTRIGGERED_FAULT = InjectedFault(KILL_DISPATCHER.name, set(), missed_trigger="a send")
WEBHOOK_REQUEST = Row(json={"data": {"key": "key"}}, accepted=True, response_name="")


def build_notification(number, kind, channel):
    return Row(
        title=f"About {number}",
        source_message_id=number,
        recipient_id="anna",
        kind=kind,
        channel=channel,
        status="sent",
        reason="",
    )


def build_dispatched_event(notification):
    return {
        "MessageId": notification.source_message_id + notification.channel,
        "SourceMessageId": notification.source_message_id,
        "RecipientUserId": "anna",
        "Channel": notification.channel,
        "Kind": notification.kind,
        "Status": "sent",
    }


def build_publication(publish_key="key", was_unknown=False):
    return Row(
        article_id=1,
        revision=1,
        destination_id=1,
        title="Article A000001",
        state="published",
        publish_key=publish_key,
        was_unknown=was_unknown,
        in_doubt=False,
        is_placement_live=False,
    )


@pytest.fixture
def observations():
    notifications = [
        build_notification("E000001", "DealCreated", "email"),
        build_notification("A000001", "ArticlePublished", "in_app"),
        build_notification("A000001", "ArticlePublished", "email"),
    ]
    return Observations(
        expected_kinds={EVENT_EMAIL: "DealCreated"},
        invalid_values={b"{"},
        subscriber_ids=["anna"],
        approved={(1, 1, 1)},
        retry_counts=Counter(),
        injected_faults=[],
        scheduled_receiver_faults=set(),
        deduplicating_destination_id=2,
        received_counts=Counter([EVENT_EMAIL, ARTICLE_EMAIL]),
        message_ids={(EVENT_EMAIL, "first"), (ARTICLE_EMAIL, "second")},
        inboxes={"anna": [{"title": "About A000001", "kind": "ArticlePublished", "position": 1}]},
        webhook_requests=[WEBHOOK_REQUEST],
        posts=[],
        faulted_sends=[],
        dispatched_events=list(map(build_dispatched_event, notifications)),
        notifications=notifications,
        publications=[build_publication()],
        dead_letter_counts=Counter([b"{"]),
        stuck=[],
    )


def get_violated_invariants(observations):
    return [invariant for invariant, messages in check_invariants(observations).items() if messages]


def set_fields(target, **fields):
    vars(target).update(fields)


def append_copy(items, **fields):
    items.append(items[0] | fields)


def trigger_over_one_protocol(observations, send_key):
    observations.scheduled_receiver_faults = {PERMANENT_ERROR}
    observations.faulted_sends = [(send_key, PERMANENT_ERROR)]


# The prefix of an invariant's description, and a mutation of Observations that must violate it.
MUTATIONS = [
    ("Each valid event", lambda o: o.notifications.pop(0)),
    ("Each valid event", lambda o: o.notifications.append(o.notifications[0])),
    ("Each invalid event", lambda o: o.dead_letter_counts.update([b"{"])),
    ("No message arrived twice", lambda o: o.received_counts.update([EVENT_EMAIL])),
    ("Notification statuses", lambda o: o.received_counts.pop(EVENT_EMAIL)),
    ("Notification statuses", lambda o: set_fields(o.notifications[0], status="failed")),
    ("Each message arrived with", lambda o: o.message_ids.add((EVENT_EMAIL, "another"))),
    (
        "Each message arrived with",
        lambda o: set_fields(o, message_ids={(EVENT_EMAIL, None), (ARTICLE_EMAIL, "second")}),
    ),
    ("Each in-app", lambda o: o.inboxes["anna"].clear()),
    ("Each in-app", lambda o: append_copy(o.inboxes["anna"], position=2)),
    ("Inbox positions", lambda o: o.inboxes["anna"][0].update(position=2)),
    ("Each sent or failed", lambda o: o.dispatched_events.pop()),
    ("Each sent or failed", lambda o: append_copy(o.dispatched_events, MessageId="new")),
    ("Each approval", lambda o: o.approved.add((2, 1, 1))),
    ("Publication states", lambda o: o.webhook_requests.clear()),
    ("Publication states", lambda o: set_fields(o.publications[0], state="rejected")),
    ("No send was repeated", lambda o: o.webhook_requests.append(WEBHOOK_REQUEST)),
    ("Each subscriber", lambda o: o.subscriber_ids.append("boris")),
    ("Staff were notified", lambda o: set_fields(o.publications[0], state="unknown")),
    ("Unknown results", lambda o: set_fields(o.notifications[0], status="unknown")),
    ("Every fault", lambda o: o.injected_faults.append(UNTRIGGERED_FAULT)),
    ("Every fault", lambda o: trigger_over_one_protocol(o, EVENT_EMAIL)),
    ("Every fault", lambda o: trigger_over_one_protocol(o, "key")),
]


def test_consistent_observations_pass(observations):
    assert get_violated_invariants(observations) == []


@pytest.mark.parametrize(("prefix", "mutate"), MUTATIONS)
def test_mutation_violates_invariant(observations, prefix, mutate):
    mutate(observations)

    assert any(invariant.startswith(prefix) for invariant in get_violated_invariants(observations))


@pytest.mark.parametrize("in_doubt", [False, True])
def test_rejected_retry_of_live_post_requires_doubt(observations, in_doubt):
    set_fields(observations.publications[0], state="rejected", in_doubt=in_doubt)
    set_fields(
        observations, retry_counts=Counter(["key"]), faulted_sends=[("key", PERMANENT_ERROR)]
    )

    assert bool(list(check_publication_states(observations))) != in_doubt


@pytest.mark.parametrize(("extra_count", "expect_violation"), [(0, False), (1, True)])
def test_dispatcher_kill_unknown_bound(observations, extra_count, expect_violation):
    keys = {f"key {index}" for index in range(KILL_DISPATCHER.max_unknown_count + extra_count)}
    observations.injected_faults = [InjectedFault(KILL_DISPATCHER.name, keys)]
    observations.publications = [build_publication(key, was_unknown=True) for key in keys]

    violations = check_invariants(observations)["Unknown results are within their bounds"]

    assert bool(violations) == expect_violation


@pytest.mark.parametrize(
    ("safeguard_name", "fields", "expect_detected"),
    [
        ("commit-order", {}, True),
        ("commit-order", {"stuck": ["9 unconsumed events"]}, False),
        ("commit-order", {"injected_faults": [UNTRIGGERED_FAULT]}, False),
        ("receipt", {}, False),
    ],
)
def test_detection_requires_expected_violation(
    observations, safeguard_name, fields, expect_detected
):
    observations.notifications.pop(0)
    set_fields(observations, **fields)

    violations = check_invariants(observations)

    assert SAFEGUARDS[safeguard_name].is_removal_detected(violations) == expect_detected


@pytest.mark.parametrize("safeguard_name", SAFEGUARDS)
def test_safeguard_patch_targets_exist(safeguard_name):
    """Entering the patch raises ImportError or AttributeError if the product renamed a target."""
    with SAFEGUARDS[safeguard_name].disable():
        pass
