"""In every situation, the available decisions are accepted and all others are refused."""

from functools import partial

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from config.common.errors import ConflictError
from ops.demo.servers import http_responses
from outbound.outcome import Result
from publishing import actions
from publishing.actions.decisions import DECISIONS, get_available_decisions
from publishing.delivery.recovery import mark_unpublished_articles_in_doubt
from publishing.destinations.base import PublishResult
from publishing.models import UpdateConflict
from tests.support.publishing import PublishingHarness, reload_row


def create_publishing(publishing):
    publication = publishing.create_approved_publication()
    publishing.claim_job()
    return publication


def create_cancelled(publishing):
    return publishing.apply_decision("cancel", publishing.create_approved_publication())


def create_abandoned(publishing):
    return publishing.apply_decision("abandon", publishing.create_unknown_publication())


def create_rejected(publishing):
    return publishing.create_sent_publication(http_responses.reject_request())


def create_rejected_in_doubt(publishing):
    publication = create_rejected(publishing)
    mark_unpublished_articles_in_doubt()
    return publication


def create_rejected_retry(publishing):
    publication = publishing.apply_decision("retry", publishing.create_unknown_publication())
    publishing.receiver.responses.enqueue(http_responses.reject_request())
    publishing.dispatch()
    return publication


def create_abandoned_with_newer_in_flight(publishing):
    publication = create_abandoned(publishing)
    publishing.approve_new_revision(publication, publishing.senior)
    publishing.claim_job()
    return publication


def create_on_inactive_destination(publishing, situation):
    publication = SITUATIONS[situation][0](publishing)
    publishing.configure_site(is_active=False)
    return publication


def create_rejected_update(publishing, conflict):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    result = PublishResult(result=Result.REFUSED, reason="Conflict.", problem=conflict)
    publishing.queue.record([(publishing.claim_job(), result)])
    return update


def create_with_update_in_flight(publishing):
    publication = publishing.create_sent_publication()
    publishing.approve_new_revision(publication)
    publishing.claim_job()
    return publication


def create_without_link(publishing):
    channel = publishing.create_destination("channel", link_from=publishing.site)
    actions.pause_destination(publishing.senior, channel)
    article = publishing.create_article(destinations=[publishing.site, channel])
    publication, _channel_publication = publishing.approve(article)
    publishing.receiver.responses.enqueue(http_responses.respond_with(204))
    publishing.dispatch()
    return publication


def create_replaced_without_link(publishing):
    publication = create_without_link(publishing)
    publishing.approve_new_revision(publication)
    publishing.queue.record([(publishing.claim_job(), PublishResult(result=Result.ACCEPTED))])
    return publication


def create_duplicate(publishing):
    publication, record_late_result = publishing.create_swept_publication()
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    record_late_result()
    return publication


def create_update_of_duplicate(publishing):
    return publishing.approve_new_revision(create_duplicate(publishing))


# The function that creates the publication, and the decisions of an editor and a senior editor.
SITUATIONS = {
    "approved": (PublishingHarness.create_approved_publication, "cancel", "cancel"),
    "publishing": (create_publishing, "", ""),
    "published": (PublishingHarness.create_sent_publication, "", "mark_not_live"),
    "unknown": (
        PublishingHarness.create_unknown_publication,
        "confirm_published abandon ask_senior",
        "confirm_published retry abandon",
    ),
    "cancelled": (create_cancelled, "", ""),
    "abandoned": (create_abandoned, "confirm_published ask_senior", "confirm_published"),
    "abandoned, newer in flight": (create_abandoned_with_newer_in_flight, "ask_senior", ""),
    "rejected retry": (
        create_rejected_retry,
        "confirm_published ask_senior dismiss",
        "confirm_published dismiss",
    ),
    "unknown, inactive": (
        partial(create_on_inactive_destination, situation="unknown"),
        "confirm_published abandon ask_senior",
        "confirm_published abandon",
    ),
    "post missing, inactive": (
        partial(create_on_inactive_destination, situation="post missing"),
        "ask_senior dismiss",
        "dismiss",
    ),
    "post edited, inactive": (
        partial(create_on_inactive_destination, situation="post edited"),
        "dismiss",
        "dismiss",
    ),
    "rejected": (create_rejected, "dismiss", "dismiss"),
    "rejected in doubt": (create_rejected_in_doubt, "ask_senior dismiss", "dismiss"),
    "post missing": (
        partial(create_rejected_update, conflict=UpdateConflict.POST_MISSING),
        "link_post ask_senior dismiss",
        "link_post post_as_new dismiss",
    ),
    "post edited": (
        partial(create_rejected_update, conflict=UpdateConflict.EDITED_THERE),
        "overwrite_post dismiss",
        "overwrite_post dismiss",
    ),
    "update in flight": (create_with_update_in_flight, "", ""),
    "link missing": (create_without_link, "add_link", "mark_not_live add_link"),
    "link missing, older revision": (create_replaced_without_link, "add_link", "add_link"),
    "duplicate": (create_duplicate, "dismiss_duplicate", "mark_not_live dismiss_duplicate"),
    "duplicate, queued update": (
        create_update_of_duplicate,
        "cancel dismiss_duplicate",
        "cancel dismiss_duplicate",
    ),
}


def is_accepted(publishing, decision_name, publication, user):
    """Apply the decision in a transaction that is rolled back, and return whether it succeeded."""
    url = f"{publishing.receiver.url}/posts/1"
    try:
        with transaction.atomic():
            publishing.apply_decision(decision_name, publication, user, url=url, note="Checked")
            assert publication.journal.filter(note="Checked", actor=user).count() == 1
            transaction.set_rollback(True)
    except ConflictError, PermissionDenied:
        return False
    return True


@pytest.mark.parametrize("situation", SITUATIONS)
def test_available_decisions_match_accepted(publishing, situation):
    create_publication, editor_names, senior_names = SITUATIONS[situation]
    publication = reload_row(create_publication(publishing))
    expected_names = {
        publishing.editor: editor_names.split(),
        publishing.senior: senior_names.split(),
        publishing.manager: [],
    }
    for user, expected in expected_names.items():
        available = [decision.name for decision in get_available_decisions(publication, user)]
        accepted = [name for name in DECISIONS if is_accepted(publishing, name, publication, user)]
        assert available == accepted == expected


def test_situations_cover_every_decision():
    names = " ".join(f"{editor} {senior}" for _create, editor, senior in SITUATIONS.values())
    assert set(names.split()) == set(DECISIONS)


@pytest.mark.parametrize(
    ("situation", "decision_name", "message"),
    [
        ("published", "retry", "has moved on"),
        ("rejected", "link_post", "refused for another reason"),
        ("post edited", "ask_senior", "nothing left for a senior editor"),
        ("update in flight", "mark_not_live", "A newer revision was sent"),
        ("published", "add_link", "no longer needed"),
        ("unknown, inactive", "retry", "not in use"),
    ],
)
def test_conflict_message(publishing, situation, decision_name, message):
    publication = SITUATIONS[situation][0](publishing)
    with pytest.raises(ConflictError, match=message):
        publishing.apply_decision(decision_name, publication)


@pytest.mark.parametrize(("decision_name", "field"), [("link_post", "url"), ("ask_senior", "note")])
def test_required_input_is_validated(publishing, decision_name, field):
    publication = create_rejected_update(publishing, UpdateConflict.POST_MISSING)
    with pytest.raises(ValidationError) as error:
        publishing.apply_decision(decision_name, publication, publishing.editor)
    assert list(error.value.message_dict) == [field]
