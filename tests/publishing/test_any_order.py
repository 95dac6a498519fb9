"""A stateful property test: users, workers and the sweep act in any order.

The invariants are checked against the fake receiver's request log. The test calls the queue's
claim, send and record steps itself, so that other operations can happen between them: a sweep
makes a result late, or a request arrives after a user has decided about it.
For a longer search, with this many examples for each scenario:
HISTORIES=70 pytest --timeout 0 tests/publishing/test_any_order.py
"""

import os
from collections import Counter
from contextlib import ExitStack, suppress
from uuid import uuid4

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction
from hypothesis import seed, settings, stateful
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from config.common.errors import ConflictError
from notifications.models import Notification
from ops.demo.servers import http_responses
from publishing import actions
from publishing.actions.decisions import DECISIONS
from publishing.delivery.recovery import run_due_lookups, sweep_stale_publications
from publishing.models import Publication
from publishing.notify.subscribers import AnnouncementTask
from tests.support.publishing import get_journal_actions, reload_row

HYPOTHESIS_SETTINGS = settings(
    max_examples=int(os.environ.get("HISTORIES", "3")), stateful_step_count=20
)
STATES_WORST_FIRST = ["unknown", "rejected", "publishing", "approved", "published", "idle"]
RESPONSES = {
    "reset after accept": http_responses.reset_connection(accept=True),
    "reset before accept": http_responses.reset_connection(),
    "accepted": http_responses.respond_ok(),
    "rejected": http_responses.reject_request(),
    "rate limited": http_responses.respond_with(429),
}
DECISION_ACTIONS = {"abandon": "abandoned", "retry": "retried", "confirm_published": "confirmed"}
# The step after the first send, and the journal action which shows that an example reached it.
# A short random search would miss some of them.
SCENARIOS = {"any": "sending", "late reply": "late_reply", "lookup": "found", **DECISION_ACTIONS}
SCENARIOS |= {"rejected retry": "rejected", "rejected retry with newer revision": "held_back"}
responses = st.sampled_from(list(RESPONSES))
decisions = st.sampled_from(list(DECISION_ACTIONS))
roles = st.sampled_from(["senior", "editor"])


class PublishingMachine(stateful.RuleBasedStateMachine):
    """One article on one destination. Each example runs in a transaction that is rolled back."""

    def __init__(self, publishing, scenario, journal_actions):
        super().__init__()
        self.publishing, self.receiver = publishing, publishing.receiver
        self.scenario, self.journal_actions = scenario, journal_actions
        self.claimed_jobs, self.unrecorded_results = [], []
        self.approved_titles, self.keys = {}, {}
        self.allowed_duplicate_count = 0
        # The ids of the publications that a senior editor queued last, while in doubt.
        self.authorized_ids = set()
        self.authorized_attempts = set()  # (publication id, attempt number)
        self.unauthorized_post_count = 0
        self.stack = ExitStack()
        self.stack.enter_context(transaction.atomic())

    def teardown(self):
        with self.stack:
            for publication in self.get_publications():
                self.journal_actions.update(get_journal_actions(publication))
            transaction.set_rollback(True)
            self.receiver.posts.clear()
            self.receiver.request_log.clear()

    def get_publications(self, *states):
        publications = Publication.objects.select_related("revision").order_by("pk")
        return list(publications.filter(publish_state__in=states or STATES_WORST_FIRST))

    def get_requests(self, publication):
        key = str(publication.publish_key)
        return [
            request
            for request in self.receiver.request_log
            if request.headers["Idempotency-Key"] == key
        ]

    def was_delivered(self, publication):
        return any(request.accepted for request in self.get_requests(publication))

    @initialize(drops_duplicates=st.booleans(), response=responses, defer_record=st.booleans())
    def send_first_attempt(self, drops_duplicates, response, defer_record):
        """Start most examples in `unknown`, which few would reach at random."""
        self.receiver.site.drops_duplicates = drops_duplicates
        self.publishing.configure_site(duplicate_window_seconds=3600 * drops_duplicates)
        self.article = self.publishing.create_article()
        self.approve_article("editor")
        self.claim_jobs()
        if self.scenario.startswith("rejected retry"):
            self.reject_retry_of_live_post()
            return
        self.send_next_job(response, defer_record or self.scenario == "late reply")
        if self.scenario != "any":
            self.sweep_leases()
        if self.scenario == "late reply":
            self.record_result(0)
        elif self.scenario == "lookup":
            self.run_lookups(succeeds=True)
        elif self.scenario in DECISION_ACTIONS and self.get_publications("unknown"):
            self.make_decision(self.scenario)

    def reject_retry_of_live_post(self):
        self.send_next_job("reset after accept", defer_record=False)
        self.make_decision("retry")
        if self.scenario.endswith("newer revision"):
            self.edit_article("editor")
        self.claim_jobs("rejected")
        self.approve_article("editor")
        self.claim_jobs("accepted")

    # User actions

    @rule(approver=st.none() | roles)
    def edit_article(self, approver):
        old_revision = reload_row(self.article).revision
        actions.edit_article(
            self.publishing.editor, self.article, {"title": f"Редакция {old_revision + 1}"}
        )
        with pytest.raises(ConflictError):
            actions.approve_article(self.publishing.senior, self.article, revision=old_revision)
        if approver:
            self.approve_article(approver)

    @rule(role=roles)
    def approve_article(self, role):
        in_doubt = any(
            placement.requires_retry_permission for placement in self.article.placements.all()
        )
        with suppress(PermissionDenied):
            queued = self.publishing.approve(self.article, getattr(self.publishing, role))
            self.approved_titles[self.article.revision] = self.article.title
            self.allowed_duplicate_count += role == "senior" and in_doubt and bool(queued)
            queued_ids = {publication.pk for publication in queued}
            self.authorized_ids -= queued_ids
            if role == "senior" and in_doubt:
                self.authorized_ids |= queued_ids

    @precondition(lambda self: self.get_publications("approved"))
    @rule()
    def cancel_publication(self):
        self.publishing.apply_decision(
            "cancel", self.get_publications("approved")[0], self.publishing.editor
        )

    @precondition(lambda self: self.get_publications("unknown"))
    @rule(decision=decisions)
    def make_decision(self, decision):
        (publication,) = self.get_publications("unknown")
        with pytest.raises(PermissionDenied):
            self.publishing.apply_decision("retry", publication, self.publishing.editor)
        with pytest.raises(ConflictError):
            actions.apply_decision(
                self.publishing.senior, decision, publication, attempt=publication.attempt - 1
            )
        self.publishing.apply_decision(decision, publication)
        self.allowed_duplicate_count += decision == "retry"
        if decision == "retry":
            self.authorized_ids.add(publication.pk)
        with pytest.raises(ConflictError):
            self.publishing.apply_decision(decision, publication)
        if decision == "abandon" and not self.article.placements.get().is_live:
            with pytest.raises(PermissionDenied):
                self.publishing.approve(self.article, self.publishing.editor)

    def get_unconfirmed_publications(self):
        return [
            publication
            for publication in self.get_publications("idle", "rejected")
            if DECISIONS["confirm_published"].get_conflict(publication, self.publishing.editor)
            is None
        ]

    @precondition(lambda self: self.get_unconfirmed_publications())
    @rule()
    def confirm_closed_publication(self):
        publication = self.get_unconfirmed_publications()[0]
        self.publishing.apply_decision("confirm_published", publication, self.publishing.editor)

    @precondition(lambda self: self.get_publications("rejected"))
    @rule()
    def dismiss_rejection(self):
        publication = self.get_publications("rejected")[0]
        self.publishing.apply_decision("dismiss", publication, self.publishing.editor)

    # System actions

    @precondition(lambda self: self.get_publications("approved", "unknown"))
    @rule(response=st.none() | responses)
    def claim_jobs(self, response=None):
        self.publishing.advance_time(seconds=60)
        jobs = self.publishing.queue.claim(uuid4(), 10).jobs
        self.claimed_jobs += jobs
        self.authorized_attempts |= {
            (job.publication_id, job.attempt_number)
            for job in jobs
            if job.publication_id in self.authorized_ids
        }
        if jobs and response:
            self.send_next_job(response, defer_record=False)

    @precondition(lambda self: self.claimed_jobs)
    @rule(response=responses, defer_record=st.booleans())
    def send_next_job(self, response, defer_record):
        job = self.claimed_jobs.pop()
        self.receiver.responses.enqueue(RESPONSES[response])
        old_post_count = len(self.receiver.posts)
        self.unrecorded_results.append((job, self.publishing.send_job(job)))
        if (job.publication_id, job.attempt_number) not in self.authorized_attempts:
            self.unauthorized_post_count += len(self.receiver.posts) - old_post_count
        if not defer_record:
            self.record_result(-1)

    @precondition(lambda self: self.unrecorded_results)
    @rule(index=st.sampled_from([0, -1]))
    def record_result(self, index):
        """Record the result twice, as the worker does if the response to a commit is lost."""
        self.publishing.queue.record([self.unrecorded_results.pop(index)] * 2)

    @precondition(lambda self: self.get_publications("publishing"))
    @rule()
    def sweep_leases(self):
        self.publishing.expire_leases()
        sweep_stale_publications()
        assert not self.get_publications("publishing")

    @precondition(lambda self: self.get_publications("unknown", "approved"))
    @rule(succeeds=st.booleans())
    def run_lookups(self, succeeds):
        old_states = [publication.publish_state for publication in self.get_publications()]
        self.receiver.lookup_responses.set_default(
            http_responses.respond_ok() if succeeds else http_responses.respond_with(500)
        )
        self.publishing.advance_time(seconds=60)
        if not run_due_lookups():
            states = [publication.publish_state for publication in self.get_publications()]
            assert states == old_states
        self.receiver.lookup_responses.clear()

    # Invariants

    @invariant()
    def check_duplicates_require_senior(self):
        assert len(self.receiver.posts) <= 1 + self.allowed_duplicate_count

    @invariant()
    def check_second_post_is_sent_by_senior(self):
        """A senior editor's act covers only its own send, and no later approval by an editor."""
        assert self.unauthorized_post_count <= 1

    @invariant()
    def check_states_match_request_log(self):
        publications = self.get_publications()
        for publication in publications:
            state, key = publication.publish_state, publication.publish_key
            if state == "published" and publication.witness != "person":
                assert self.was_delivered(publication)
            if state == "rejected" and self.was_delivered(publication):
                assert publication.may_be_live or publication.placement.has_newer_live_revision(
                    publication.revision
                )
            assert self.keys.setdefault(publication.pk, key) == key
            assert len(self.get_requests(publication)) <= publication.attempt
        states = [publication.publish_state for publication in publications]
        assert reload_row(self.article).publish_state == min(states, key=STATES_WORST_FIRST.index)

    @invariant()
    def check_payloads_are_approved_and_stable(self):
        first_bodies = {}
        for request in self.receiver.request_log:
            kind, data = request.json["type"], request.json["data"]
            assert data["title"] == self.approved_titles[data["revision"]]
            assert first_bodies.setdefault((kind, data["revision"]), request.body) == request.body

    @invariant()
    def check_confirmed_duplicate_is_flagged(self):
        creates = self.get_publications()[0].placement.publications.filter(
            attempts__step="create", attempts__result="accepted"
        )
        if creates.count() > 1 and len(self.receiver.posts) > 1:
            assert self.article.placements.get().possible_duplicate

    @invariant()
    def check_subscriber_is_notified_once(self):
        while AnnouncementTask().process_batch():
            pass
        notifications = Notification.objects.filter(recipient_id=self.publishing.subscriber.pk)
        counts = set(Counter(notifications.values_list("channel", flat=True)).values())
        assert counts == ({1} if self.get_publications("published") else set())


@pytest.mark.parametrize(("scenario", "expected_action"), SCENARIOS.items())
def test_invariants_hold_in_any_order(publishing, receiver, settings, scenario, expected_action):
    settings.PUBLISH_PAUSE_AFTER_UNKNOWNS = 1000
    publishing.configure_site(lookup_url=receiver.lookup_url)
    publishing.subscriber = publishing.create_subscriber()
    journal_actions = set()

    @seed(scenario)
    def create_machine():
        return PublishingMachine(publishing, scenario, journal_actions)

    stateful.run_state_machine_as_test(create_machine, settings=HYPOTHESIS_SETTINGS)

    assert expected_action in journal_actions
