"""A placement stays in doubt until its post is confirmed, whatever happens to later sends."""

from importlib import import_module

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection

from config.common.errors import ConflictError
from notifications.models import Notification
from ops.demo.servers import http_responses
from publishing import actions
from publishing.models import Placement
from tests.support.publishing import get_journal_actions, get_publish_state, reload_row


def dispatch_with(publishing, response):
    publishing.receiver.responses.enqueue(response)
    publishing.dispatch()


def reject_send(publishing, publication):
    dispatch_with(publishing, http_responses.reject_request())


def time_out_send(publishing, publication):
    dispatch_with(publishing, http_responses.respond_with(429))
    publishing.advance_time(days=1)
    dispatch_with(publishing, http_responses.respond_with(429))
    assert "not sent again" in reload_row(publication).explanation


def cancel_send(publishing, publication):
    publishing.apply_decision("cancel", publication, publishing.editor)


def reject_and_dismiss(publishing, publication):
    reject_send(publishing, publication)
    publishing.apply_decision("dismiss", publication, publishing.editor)


def reject_and_supersede(publishing, publication):
    reject_send(publishing, publication)
    reject_send(publishing, publishing.approve_new_revision(publication, publishing.senior))


def reject_and_reselect(publishing, publication):
    reject_send(publishing, publication)
    for destinations in ([], [publishing.site]):
        actions.edit_article(publishing.editor, publication.article, {"destinations": destinations})


def queue_retry(publishing, publication):
    publishing.apply_decision("retry", publication)


def abandon_and_approve(publishing, publication):
    publishing.apply_decision("abandon", publication)
    publishing.approve(publication.article, publishing.senior)


@pytest.mark.parametrize("queue_send", [queue_retry, abandon_and_approve])
@pytest.mark.parametrize(
    "end_send",
    [
        reject_send,
        time_out_send,
        cancel_send,
        reject_and_dismiss,
        reject_and_supersede,
        reject_and_reselect,
    ],
)
def test_failed_retry_keeps_doubt(publishing, receiver, queue_send, end_send):
    publication = publishing.create_unknown_publication(live=True)
    queue_send(publishing, publication)
    end_send(publishing, publication)
    with pytest.raises(PermissionDenied):
        publishing.approve(publication.article)

    publishing.apply_decision(
        "confirm_published", publication, publishing.editor, url=receiver.posts[0].url
    )
    update = publishing.approve_new_revision(publication)
    publishing.dispatch()
    assert [post.revision for post in receiver.posts] == [update.revision.number]


def test_rejected_retry_withdraws_newer_revision(publishing, receiver):
    first = publishing.create_unknown_publication(live=True)
    second = publishing.approve_new_revision(first)
    queue_retry(publishing, first)
    reject_send(publishing, first)
    assert (get_publish_state(first), get_publish_state(second)) == ("rejected", "idle")
    assert (get_journal_actions(second)[-1], len(receiver.posts)) == ("held_back", 1)


def test_newer_revision_waits_behind_unsent_retry(publishing, receiver):
    first = publishing.create_unknown_publication(live=True)
    abandon_and_approve(publishing, first)
    job = publishing.claim_job()
    second = publishing.approve_new_revision(first)
    receiver.responses.enqueue(http_responses.respond_with(429))
    publishing.queue.record([(job, publishing.send_job(job))])
    publishing.dispatch()
    assert (get_publish_state(second), len(receiver.posts)) == ("approved", 1)


def test_confirmation_turns_queued_create_into_update(publishing, receiver):
    first = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("abandon", first)
    publishing.approve_new_revision(first, publishing.senior)
    publishing.apply_decision("confirm_published", first)
    publishing.dispatch()
    assert [post.revision for post in receiver.posts] == [2]


def test_abandoned_update_can_be_confirmed(publishing):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    dispatch_with(publishing, http_responses.reset_connection(accept=True))
    publishing.apply_decision("abandon", update)
    publishing.apply_decision("confirm_published", update)
    assert reload_row(update).is_live


def test_rejected_revision_cannot_be_confirmed(publishing):
    first = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("abandon", first)
    second = publishing.approve_new_revision(first, publishing.senior)
    reject_send(publishing, second)
    with pytest.raises(ConflictError):
        publishing.apply_decision("confirm_published", second)


def create_rejected_replacement(publishing):
    """Return a published publication whose replacement by `post_as_new` was rejected."""
    first = publishing.create_sent_publication()
    update = publishing.approve_new_revision(first)
    dispatch_with(publishing, http_responses.reject_request(status=404))
    publishing.apply_decision("post_as_new", update)
    reject_send(publishing, update)
    return first


def test_replaced_post_can_be_confirmed(publishing, receiver):
    first = create_rejected_replacement(publishing)
    with pytest.raises(PermissionDenied):
        publishing.approve(first.article)
    publishing.apply_decision("confirm_published", first, url=receiver.posts[0].url)
    publishing.approve(first.article)
    publishing.dispatch()
    assert [post.revision for post in receiver.posts] == [2]


def test_rejected_retry_asks_for_decision(publishing):
    publication = publishing.create_unknown_publication(live=True)
    queue_retry(publishing, publication)
    Notification.objects.all().delete()
    reject_send(publishing, publication)
    notified = publishing.get_notified_staff("PublicationNeedsDecision")
    assert set(notified) == {publishing.editor, publishing.senior}
    assert publishing.get_notified_staff("PublicationRefused") == []
    assert "Only the latest attempt is known to have failed" in publication.journal.last().text


def test_migration_restores_cleared_doubt(publishing, settings):
    settings.PUBLISH_PAUSE_AFTER_UNKNOWNS = 100
    in_doubt = [create_rejected_replacement(publishing)]
    for end_send in (reject_send, reject_and_dismiss, reject_and_supersede):
        in_doubt.append(publication := publishing.create_unknown_publication(live=True))
        queue_retry(publishing, publication)
        end_send(publishing, publication)
    publishing.create_sent_publication(http_responses.reject_request())
    publishing.apply_decision("confirm_published", publishing.create_unknown_publication())
    removed = publishing.create_unknown_publication()
    for decision_name in ("confirm_published", "mark_not_live"):
        publishing.apply_decision(decision_name, removed)
    publishing.approve(removed.article)
    reject_send(publishing, removed)
    Placement.objects.update(in_doubt=False)

    with connection.cursor() as cursor:
        cursor.execute(import_module("publishing.migrations.0005_restore_doubt").RESTORE_DOUBT)

    assert set(Placement.objects.filter(in_doubt=True)) == {row.placement for row in in_doubt}
