"""Publishing scenarios, from the API through the real dispatcher to a receiver and a mailbox.

Each checks that the state, the attempts, the journal and the receiver's request log agree.
"""

from dataclasses import dataclass

import pytest

from ops.demo.servers import http_responses
from publishing.delivery.recovery import run_due_lookups, sweep_stale_publications
from tests.support.api_client import ApiClient
from tests.support.dispatching import run_dispatcher
from tests.support.publishing import PublishingHarness, run_concurrently


@dataclass
class FinalState:
    state: str
    attempts: list[str]
    journal: str
    request_count: int
    live_revisions: list[int]
    email_count: int


class ArticleScenario:
    """One article, API clients for an editor and a senior editor, and one subscriber."""

    def __init__(self, receiver, mailbox):
        self.publishing = PublishingHarness(receiver)
        self.receiver = receiver
        self.mailbox = mailbox
        self.editor = ApiClient(self.publishing.editor)
        self.senior = ApiClient(self.publishing.senior)
        self.subscriber = self.publishing.create_subscriber()
        body = {"title": "Парк", "body": "<p>Текст</p>", "destinations": [self.publishing.site.pk]}
        self.path = f"articles/{self.editor.post('articles/', body, 201)['id']}/"

    def approve(self, revision=1, status=200):
        return self.editor.post(f"{self.path}approve/", {"revision": revision}, status)

    def send_until_timeout(self, scripted_response):
        self.publishing.configure_site(timeout_seconds=2)
        self.receiver.responses.enqueue(scripted_response)
        self.approve()
        run_dispatcher()
        self.publishing.configure_site(timeout_seconds=30)

    def decide(self, api_client, decision, status=200, attempt=1):
        (publication,) = self.get_publications()
        return api_client.post(
            f"publications/{publication['id']}/{decision}/", {"attempt": attempt}, status
        )

    def get_publications(self):
        return self.editor.get(self.path)["publications"]

    def get_received_keys(self):
        return [request.headers["Idempotency-Key"] for request in self.receiver.request_log]

    def get_final_state(self):
        """Run all automatic recovery a day later, and return the resulting state."""
        self.publishing.advance_time(days=1)
        sweep_stale_publications()
        run_due_lookups()
        run_dispatcher()
        attempt_paths = [f"publications/{row['id']}/attempts/" for row in self.get_publications()]
        return FinalState(
            state=self.editor.get(self.path)["publish_state"],
            attempts=[
                result for path in attempt_paths for result in self.get_field_values(path, "result")
            ],
            journal=" ".join(self.get_field_values(f"{self.path}journal/", "event")),
            request_count=len(self.receiver.request_log),
            live_revisions=[post.revision for post in self.receiver.posts],
            email_count=len(self.mailbox.get_messages_to(self.subscriber.email)),
        )

    def get_field_values(self, path, name):
        return [row[name] for row in reversed(self.editor.get(path)["results"])]


@pytest.fixture
def scenario(transactional_db, receiver, mailbox):
    return ArticleScenario(receiver, mailbox)


def test_accepted_publication(scenario, receiver, mailbox):
    scenario.approve()
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["accepted"],
        journal="created approved sending published announced",
        request_count=1,
        live_revisions=[1],
        email_count=1,
    )
    assert receiver.posts[0].url in mailbox.get_messages_to(scenario.subscriber.email)[0].text


def test_rejected_publication(scenario, receiver):
    receiver.responses.enqueue(http_responses.reject_request("Нет рубрики"))
    scenario.approve()
    assert scenario.get_final_state() == FinalState(
        state="rejected",
        attempts=["refused"],
        journal="created approved sending rejected",
        request_count=1,
        live_revisions=[],
        email_count=0,
    )
    assert "Нет рубрики" in scenario.get_publications()[0]["reason"]


def test_timeout_becomes_unknown(scenario):
    scenario.send_until_timeout(http_responses.accept_without_response())
    assert scenario.get_final_state() == FinalState(
        state="unknown",
        attempts=["unknown"],
        journal="created approved sending unknown",
        request_count=1,
        live_revisions=[1],
        email_count=0,
    )


@pytest.mark.parametrize("is_concurrent", [False, True], ids=["sequential", "concurrent"])
def test_double_approval_sends_once(scenario, is_concurrent):
    approvals = [scenario.approve] * 2
    responses = (
        run_concurrently(*approvals) if is_concurrent else [approve() for approve in approvals]
    )
    assert [response["publish_state"] for response in responses] == ["approved"] * 2
    assert run_concurrently(run_dispatcher, run_dispatcher) == [None, None]
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["accepted"],
        journal="created approved duplicate_stopped sending published announced",
        request_count=1,
        live_revisions=[1],
        email_count=1,
    )


def test_editor_confirms_unknown(scenario):
    scenario.send_until_timeout(http_responses.accept_without_response())
    confirmed = scenario.decide(scenario.editor, "confirm_published")
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["unknown"],
        journal="created approved sending unknown confirmed announced",
        request_count=1,
        live_revisions=[1],
        email_count=1,
    )
    assert (confirmed["witness"], [confirmed["publish_key"]]) == (
        "person",
        scenario.get_received_keys(),
    )


def test_senior_editor_retries_unknown(scenario):
    scenario.send_until_timeout(http_responses.never_respond())
    scenario.decide(scenario.editor, "retry", 403)
    retried = scenario.decide(scenario.senior, "retry")
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["unknown", "accepted"],
        journal="created approved sending unknown retried sending published announced",
        request_count=2,
        live_revisions=[1],
        email_count=1,
    )
    assert scenario.get_received_keys() == [retried["publish_key"]] * 2


def test_live_post_is_confirmed_after_rejected_retry(scenario, receiver):
    receiver.responses.enqueue(
        http_responses.respond_gateway_timeout(accept=True), http_responses.reject_request()
    )
    scenario.approve()
    run_dispatcher()
    scenario.decide(scenario.senior, "retry")
    run_dispatcher()
    (rejected,) = scenario.get_publications()
    assert (rejected["publish_state"], rejected["in_doubt"]) == ("rejected", True)
    scenario.approve(status=403)
    scenario.decide(scenario.editor, "confirm_published", 409)
    scenario.decide(scenario.editor, "confirm_published", attempt=2)
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["unknown", "refused"],
        journal="created approved sending unknown retried sending rejected "
        "stale_stopped confirmed announced",
        request_count=2,
        live_revisions=[1],
        email_count=1,
    )


def test_live_post_is_confirmed_after_abandon(scenario):
    scenario.send_until_timeout(http_responses.accept_without_response())
    scenario.decide(scenario.editor, "abandon")
    scenario.decide(scenario.editor, "confirm_published")
    assert scenario.editor.get(scenario.path)["status"] == "approved"
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["unknown"],
        journal="created approved sending unknown abandoned confirmed announced",
        request_count=1,
        live_revisions=[1],
        email_count=1,
    )


def test_edit_after_approval(scenario):
    scenario.approve()
    run_dispatcher()
    scenario.editor.patch(scenario.path, {"title": "Парк у реки"})
    scenario.approve(revision=1, status=409)
    scenario.approve(revision=2)
    assert scenario.get_final_state() == FinalState(
        state="published",
        attempts=["accepted", "accepted"],
        journal="created approved sending published announced "
        "edited stale_stopped approved sending published",
        request_count=2,
        live_revisions=[2],
        email_count=1,
    )
    first_key, second_key = scenario.get_received_keys()
    assert first_key != second_key
