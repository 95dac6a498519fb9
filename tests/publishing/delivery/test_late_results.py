"""The sweep of expired leases, and results that arrive after it."""

from datetime import timedelta

from ops.demo.servers import http_responses
from outbound.worker.queues import LEASE_MARGIN
from publishing.admin.card import build_article_status
from publishing.delivery.recovery import sweep_stale_publications
from tests.support.publishing import (
    get_attempt_results,
    get_journal_actions,
    get_publish_state,
    reload_row,
)


def test_sweep_waits_for_lease_expiry(publishing, receiver):
    publication = publishing.create_approved_publication()
    publishing.claim_job()
    lease_duration = reload_row(publication).lease_until - publication.attempts.get().started_at
    assert abs(lease_duration - timedelta(seconds=30) - LEASE_MARGIN) < LEASE_MARGIN / 2
    assert (sweep_stale_publications(), get_publish_state(publication)) == (0, "publishing")
    publishing.expire_leases()
    assert (sweep_stale_publications(), sweep_stale_publications()) == (1, 0)
    publishing.dispatch()
    assert (get_publish_state(publication), receiver.request_log) == ("unknown", [])


def test_start_timeout_prevents_send(publishing, receiver, monkeypatch):
    monkeypatch.setattr("outbound.worker.runners.START_TIMEOUT", timedelta(0))
    publication = publishing.create_approved_publication()
    publishing.dispatch()
    assert (get_publish_state(publication), receiver.request_log) == ("approved", [])
    assert set(get_attempt_results(publication)) == {"not_sent"}


def test_late_success_publishes(publishing, receiver):
    publication, record_late_result = publishing.create_swept_publication()
    record_late_result()
    assert get_publish_state(publication) == "published"
    assert get_attempt_results(publication) == ["accepted"]
    assert get_journal_actions(publication)[-3:] == ["unknown", "late_reply", "published"]
    assert reload_row(publication).placement.remote_url == receiver.posts[0].url


def test_late_rejection_stays_unknown(publishing, receiver):
    receiver.responses.enqueue(http_responses.reject_request("Нет рубрики"))
    publication, record_late_result = publishing.create_swept_publication()
    record_late_result()
    assert get_publish_state(publication) == "unknown"
    assert get_attempt_results(publication) == ["refused"]
    assert publication.journal.last().text.endswith("Нет рубрики")


def test_late_success_cancels_queued_retry(publishing, receiver):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    record_late_result()
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("published", 1)


def test_late_success_after_abandon_is_live(publishing, receiver):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("abandon", publication)
    record_late_result()
    (status,) = build_article_status(reload_row(publication.article), publishing.editor).statuses
    assert (status.state, status.publication.is_live) == ("idle", True)
    publishing.approve(publication.article)
    publishing.dispatch()
    assert (get_publish_state(publication), len(receiver.request_log)) == ("published", 1)


def test_late_success_flags_possible_duplicate(publishing, receiver):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    record_late_result()
    assert (len(receiver.posts), get_journal_actions(publication)[-1]) == (2, "possible_duplicate")
    assert reload_row(publication).placement.possible_duplicate
    publishing.apply_decision("dismiss_duplicate", publication, publishing.editor)
    assert not reload_row(publication).placement.possible_duplicate


def test_late_success_overrides_rejected_retry(publishing, receiver):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    receiver.responses.enqueue(http_responses.reject_request())
    job = publishing.claim_job()
    record_late_result()
    publishing.queue.record([(job, publishing.send_job(job))])
    assert (get_publish_state(publication), len(receiver.posts)) == ("published", 1)
    assert not reload_row(publication).placement.possible_duplicate
