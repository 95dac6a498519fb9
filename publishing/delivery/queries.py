"""Selects the publications that may be sent now.

These are prepared SQL statements because they add to the latency of every approval, and the ORM
takes longer to compile them than PostgreSQL takes to run them.
"""

from datetime import datetime

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from config.common.db import execute_prepared
from publishing.models import Publication
from publishing.models.states import OPEN_STATES

# Limits the sends that an unresponsive destination occupies, and the unknowns it causes at once.
MAX_SENDS_PER_DESTINATION = 4

# A condition on the alias `publication`. The revisions of a placement are sent in order.
HAS_EARLIER_OPEN_REVISION = f"""EXISTS (
    SELECT FROM publishing_publication AS earlier
    WHERE earlier.placement_id = publication.placement_id
      AND earlier.revision_id < publication.revision_id
      AND earlier.publish_state IN {tuple(map(str, OPEN_STATES))})"""

SELECT_WITH_EARLIER_OPEN_REVISION = f"""
SELECT publication.id FROM publishing_publication AS publication
WHERE publication.id = ANY(%s) AND {HAS_EARLIER_OPEN_REVISION}
"""

SELECT_DUE = f"""
SELECT publication.id, publication.due_at, placement.article_id, placement.destination_id
FROM publishing_publication AS publication
JOIN publishing_placement AS placement ON placement.id = publication.placement_id
JOIN publishing_destination AS destination ON destination.id = placement.destination_id
WHERE publication.due_at <= %s AND destination.is_active AND destination.pause = ''
  AND NOT EXISTS (SELECT FROM publishing_sendingpause)
  AND NOT {HAS_EARLIER_OPEN_REVISION}
  AND (destination.link_from_id IS NULL OR EXISTS (
      SELECT FROM publishing_placement AS linked
      WHERE linked.article_id = placement.article_id
        AND linked.destination_id = destination.link_from_id
        AND linked.live_revision_id IS NOT NULL))
"""

COUNT_SENDS_BY_DESTINATION = f"""
SELECT destination_id, count(in_flight.id) AS send_count
FROM (SELECT DISTINCT destination_id FROM ({SELECT_DUE}) AS due) AS due_destination
LEFT JOIN (
    SELECT publication.id, placement.destination_id
    FROM publishing_publication AS publication
    JOIN publishing_placement AS placement ON placement.id = publication.placement_id
    WHERE publication.publish_state = 'publishing' AND publication.lease_until > %s
) AS in_flight USING (destination_id)
GROUP BY destination_id ORDER BY send_count
"""

LOCK_DUE_ARTICLES = f"""
SELECT due.id FROM ({SELECT_DUE}) AS due
JOIN publishing_article AS article ON article.id = due.article_id
WHERE due.destination_id = %s
ORDER BY due.due_at LIMIT %s
FOR NO KEY UPDATE OF article SKIP LOCKED
"""

SELECT_DUE_BY_ID = f"SELECT id FROM ({SELECT_DUE}) AS due WHERE id = ANY(%s)"

PUBLICATIONS_WITH_RELATED = (
    Publication.objects.select_related("placement__article", "placement__destination", "revision")
    .defer("placement__article__words")
    .order_by("due_at")
)


def get_due_publications(now: datetime) -> QuerySet[Publication]:
    """Return the publications that are due at `now` and not blocked."""
    due_ids = RawSQL(f"SELECT id FROM ({SELECT_DUE}) AS due", [now])
    return Publication.objects.filter(pk__in=due_ids)


def get_ids_with_earlier_open_revision(publication_ids: list[int]) -> set[int]:
    """Return those of `publication_ids` that an earlier open revision blocks."""
    return {pk for (pk,) in execute_prepared(SELECT_WITH_EARLIER_OPEN_REVISION, publication_ids)}


def get_free_slots_by_destination(now: datetime) -> dict[int, int]:
    """Return how many more sends each destination with due publications accepts, most first."""
    return {
        destination_id: MAX_SENDS_PER_DESTINATION - send_count
        for destination_id, send_count in execute_prepared(COUNT_SENDS_BY_DESTINATION, now, now)
        if send_count < MAX_SENDS_PER_DESTINATION
    }


def lock_due_publications(destination_id: int, limit: int, now: datetime) -> list[Publication]:
    """Return up to `limit` due publications of `destination_id`, with their articles locked."""
    locked_ids = [pk for (pk,) in execute_prepared(LOCK_DUE_ARTICLES, now, destination_id, limit)]
    # Check again, because the first query's snapshot predates the locks that it acquired.
    due_ids = [pk for (pk,) in execute_prepared(SELECT_DUE_BY_ID, now, locked_ids)]
    return list(PUBLICATIONS_WITH_RELATED.filter(pk__in=due_ids))
