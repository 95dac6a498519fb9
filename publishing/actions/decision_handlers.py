"""The guards and handlers that the table in `publishing.actions.decisions` refers to.

A guard returns whether a decision applies, and changes nothing. A handler checks nothing:
`apply_decision` calls it with the article locked, the checks passed and any URL already set on
the placement.
"""

from django.contrib.auth.models import User

from config.common.db import get_database_time
from publishing.delivery import transitions
from publishing.delivery.persistence import add_journal_entry
from publishing.models import (
    ConfirmationSource,
    JournalAction,
    Publication,
    PublishState,
    UpdateConflict,
)
from publishing.notify import staff
from publishing.notify.subscribers import withdraw_announcement

# Guards


def is_confirmable(publication: Publication) -> bool:
    """Return whether `publication` may be live, and no later request may have replaced it."""
    return publication.publish_state == PublishState.UNKNOWN or (
        publication.may_be_live and not publication.placement.has_request_in_flight
    )


def is_post_missing(publication: Publication) -> bool:
    """Return whether an update was rejected because its post is deleted or unidentified."""
    return publication.problem == UpdateConflict.POST_MISSING


def is_post_edited(publication: Publication) -> bool:
    """Return whether an update was rejected because its post was edited on the destination."""
    return publication.problem == UpdateConflict.EDITED_THERE


def needs_senior_editor(publication: Publication) -> bool:
    """Return whether creating a post for `publication` requires the retry permission."""
    return (
        publication.publish_state == PublishState.UNKNOWN
        or publication.placement.in_doubt
        or is_post_missing(publication)
    )


def is_latest_sent(publication: Publication) -> bool:
    """Return whether `publication` is live, and no later request may have replaced it."""
    return publication.is_live and not publication.placement.has_request_in_flight


def is_link_missing(publication: Publication) -> bool:
    """Return whether `publication` was delivered, and another destination needs the post's URL."""
    is_delivered = publication.publish_state == PublishState.PUBLISHED or publication.is_live
    return is_delivered and publication.placement.is_link_missing


def has_possible_duplicate(publication: Publication) -> bool:
    """Return whether the destination may have two posts of the article."""
    return publication.placement.possible_duplicate


# Handlers


def confirm_published(publication: Publication, user: User, note: str) -> None:
    """Record that `user` saw the post live.

    An abandon makes the article a draft. That is undone if nothing remains to be approved.
    """
    transitions.mark_published(publication, ConfirmationSource.PERSON, user, note)
    article = publication.article
    up_to_date = article.placements.filter(live_revision__number=article.revision)
    remaining = article.destinations.exclude(pk__in=up_to_date.values("destination"))
    if publication.revision.number == article.revision and not remaining.exists():
        article.approve()
        article.save(update_fields=["status"])


def abandon_publication(publication: Publication, user: User, note: str) -> None:
    """Withdraw an unknown `publication`. Its placement stays in doubt."""
    transitions.withdraw_with_dependents(publication, JournalAction.ABANDONED, user, note)


def cancel_publication(publication: Publication, user: User, note: str) -> None:
    """Withdraw a queued `publication`."""
    transitions.withdraw_with_dependents(publication, JournalAction.CANCELLED, user, note)


def dismiss_rejection(publication: Publication, user: User, note: str) -> None:
    """Withdraw a rejected `publication`. A placement in doubt stays in doubt."""
    transitions.withdraw_publication(publication, JournalAction.DISMISSED, user, note)


def ask_senior(publication: Publication, user: User, note: str) -> None:
    """Send `note` to the senior editors, unless it repeats the pending request."""
    placement = publication.placement
    last_request = publication.journal.filter(event=JournalAction.SENIOR_ASKED).last()
    if placement.senior_asked_at and last_request and last_request.note == note:
        return
    placement.senior_asked_at = get_database_time()
    placement.save()
    add_journal_entry(publication, JournalAction.SENIOR_ASKED, user, note)
    staff.notify_senior_editors(publication, user, note)


def link_post(publication: Publication, user: User, note: str) -> None:
    """Queue the update for the post at the placement's new URL."""
    placement = publication.placement
    # The old id belongs to the missing post, so it is dropped even if the URL contains none.
    placement.remote_id = placement.destination.adapter.remote_id_from(placement.remote_url)
    transitions.requeue_rejected(publication, JournalAction.POST_LINKED, user, note)


def post_as_new(publication: Publication, user: User, note: str) -> None:
    """Queue `publication` to create a post that replaces the missing one."""
    publication.placement.clear_remote_post()
    # The old post may still exist, so if this is cancelled, approval needs the retry permission.
    publication.placement.in_doubt = True
    for earlier in publication.siblings.filter(publish_state=PublishState.PUBLISHED):
        transitions.mark_idle(earlier, JournalAction.NOT_LIVE, user)
    transitions.requeue_rejected(publication, JournalAction.POSTED_AS_NEW, user, note)
    withdraw_announcement(publication, user)


def overwrite_post(publication: Publication, user: User, note: str) -> None:
    """Queue the update to replace the edits that were made on the destination."""
    transitions.requeue_rejected(publication, JournalAction.OVERWRITTEN, user, note, overwrite=True)


def mark_not_live(publication: Publication, user: User, note: str) -> None:
    """Undo a wrong confirmation, or record that the post was deleted on the destination."""
    earlier_publications = list(
        publication.siblings.filter(publish_state=PublishState.PUBLISHED).order_by("-revision")
    )
    if earlier_publications and publication.witness == ConfirmationSource.PERSON:
        # Only the update was wrongly confirmed, so the previous revision counts as live.
        publication.placement.live_revision = earlier_publications[0].revision
        transitions.withdraw_publication(publication, JournalAction.NOT_LIVE, user, note)
        return
    publication.placement.clear_remote_post()
    for published in (*earlier_publications, publication):
        transitions.withdraw_publication(published, JournalAction.NOT_LIVE, user, note)
    transitions.withdraw_newer_revisions(publication, user)
    withdraw_announcement(publication, user)


def add_link(publication: Publication, user: User, note: str) -> None:
    """Save the URL of the live post, so that other destinations can link to it."""
    publication.placement.save()
    add_journal_entry(publication, JournalAction.POST_LINKED, user, note)


def dismiss_duplicate(publication: Publication, user: User, note: str) -> None:
    """Record that `user` checked for a second post, and deleted it if there was one."""
    publication.placement.possible_duplicate = False
    publication.placement.save()
    add_journal_entry(publication, JournalAction.DUPLICATE_CHECKED, user, note)
