"""Row locks, saving of transitions, and the journal."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models.functions import Now

from config.common.db import execute_prepared
from outbound.worker.pubsub import notify_workers
from publishing.models import (
    Article,
    Destination,
    JournalAction,
    JournalEntry,
    Placement,
    Publication,
)
from publishing.models.states import PublishState, get_worst_state

QUEUE_NAME = "publications"

SELECT_ARTICLE_STATES = """
SELECT placement.id, publication.publish_state
FROM publishing_placement AS placement
JOIN publishing_publication AS publication ON publication.placement_id = placement.id
WHERE placement.article_id = %s
"""


def lock_article(pk: int) -> Article:
    """Lock and return article `pk`.

    The lock also covers its placements and publications, because the article's `publish_state`
    aggregates theirs.
    """
    return Article.objects.select_for_update(no_key=True).get(pk=pk)


def lock_publication(pk: int) -> Publication:
    """Lock the article of publication `pk`, and return the publication as it is then."""
    article = lock_article(Placement.objects.values_list("article", flat=True).get(publications=pk))
    publication = Publication.objects.select_related("placement__destination", "revision").get(
        pk=pk
    )
    publication.placement.article = article
    return publication


def lock_destination(pk: int) -> Destination:
    """Lock and return destination `pk`. To avoid deadlocks, lock any article first."""
    return Destination.objects.select_for_update(no_key=True).get(pk=pk)


def save_transition(
    publication: Publication,
    action: JournalAction,
    actor: User | None = None,
    note: str = "",
    **details: Any,
) -> None:
    """Save `publication`, update its placement's and article's states, and journal `action`."""
    publication.changed_at = Now()
    publication.save()
    placement, article = publication.placement, publication.article
    rows = execute_prepared(SELECT_ARTICLE_STATES, article.pk)
    placement.publish_state = get_worst_state(state for pk, state in rows if pk == placement.pk)
    placement.save()
    article.publish_state = get_worst_state(state for _, state in rows)
    article.save(update_fields=["publish_state"])
    add_journal_entry(publication, action, actor, note, **details)
    if publication.publish_state != PublishState.PUBLISHING:
        # This publication, or one that it blocked, may now be due.
        notify_workers(QUEUE_NAME)


def add_journal_entry(
    subject: Article | Publication | Destination | None,
    action: JournalAction,
    actor: User | None = None,
    note: str = "",
    **details: Any,
) -> None:
    """Record that `actor` (None for the system) performed `action` on `subject`.

    `details` are parameters of the action's label, in addition to those taken from `subject`.
    """
    journal_entry = JournalEntry(event=action, actor=actor, note=note)
    match subject:
        case Article():
            journal_entry.article = subject
            journal_entry.details = {"revision": subject.revision}
        case Destination():
            journal_entry.destination = subject
            journal_entry.details = {"destination": subject.name}
        case Publication():
            journal_entry.publication = subject
            journal_entry.article_id = subject.placement.article_id
            journal_entry.details = {
                "revision": subject.revision.number,
                "destination": subject.destination.name,
                "attempt": subject.attempt,
                "state": subject.publish_state,
            }
    journal_entry.details |= {name: value for name, value in details.items() if value != ""}
    journal_entry.save()
