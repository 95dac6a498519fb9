"""Concurrent operations, in threads that each have their own database connection."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from config.common.errors import ConflictError
from ops.demo.servers import http_responses
from outbound.models import Heartbeat
from publishing import actions
from publishing.delivery.queries import MAX_SENDS_PER_DESTINATION
from publishing.models import Article
from tests.support.publishing import (
    get_journal_actions,
    get_publish_state,
    run_concurrently,
)


def test_concurrent_approvals_send_once(publishing, receiver, mailbox, processes, wait_until):
    publishing.create_subscriber()
    dispatchers = [processes.start_command("dispatch") for _ in range(2)]
    wait_until(lambda: Heartbeat.objects.count() == 2, timeout=120)
    article = publishing.create_article()
    queued = run_concurrently(
        *[lambda: actions.approve_article(publishing.editor, article, revision=1)] * 20
    )
    wait_until(lambda: "announced" in get_journal_actions(article))
    for dispatcher in dispatchers:
        dispatcher.stop()
    publishing.dispatch()
    assert (len(receiver.request_log), get_publish_state(article)) == (1, "published")
    assert sorted(map(len, queued)) == [0] * 19 + [1]
    assert get_journal_actions(article).count("duplicate_stopped") == 19
    assert len(publishing.get_notified_staff("ArticlePublished")) == 1


def test_two_workers_send_once(publishing, receiver):
    destinations = [publishing.site, publishing.create_destination("other")]
    for _ in range(10):
        publishing.create_approved_publication(destinations=destinations)
    run_concurrently(publishing.dispatch, publishing.dispatch)
    keys = {request.headers["Idempotency-Key"] for request in receiver.request_log}
    assert len(receiver.request_log) == len(keys) == 20


@pytest.mark.parametrize("other_decision", ["abandon", "confirm_published"])
def test_concurrent_decisions_apply_once(publishing, receiver, other_decision):
    publication = publishing.create_unknown_publication()
    decisions = ["retry", other_decision] * 3
    outcomes = run_concurrently(
        *(
            partial(actions.apply_decision, publishing.senior, name, publication, attempt=1)
            for name in decisions
        )
    )
    assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 5
    assert publication.journal.filter(actor=publishing.senior).count() == 1


def test_concurrent_creates_make_one_article(publishing):
    create = partial(actions.create_article, publishing.editor, {"title": "Парк"}, key="k")
    assert run_concurrently(*[create] * 5) == [Article.objects.get()] * 5


def test_unresponsive_destination_blocks_no_other(publishing, receiver, wait_until):
    receiver.responses.set_default(
        http_responses.hold_response(), when=lambda request: request.path == "/site"
    )
    for _ in range(MAX_SENDS_PER_DESTINATION + 1):
        publishing.create_approved_publication()
    other_publication = publishing.create_approved_publication(
        destinations=[publishing.create_destination("other")]
    )
    with ThreadPoolExecutor() as pool:
        future = pool.submit(run_concurrently, publishing.dispatch)
        wait_until(lambda: get_publish_state(other_publication) == "published")
        wait_until(lambda: receiver.held_count == MAX_SENDS_PER_DESTINATION)
        receiver.responses.clear()
        receiver.release_responses()
        assert future.result() == [None]
    assert len(receiver.posts) == MAX_SENDS_PER_DESTINATION + 2
