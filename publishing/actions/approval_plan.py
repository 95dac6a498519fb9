"""What approving an article would do: where it sends, what it skips, and what it risks."""

import re
from dataclasses import dataclass, field
from html import unescape

from django.contrib.auth.models import User
from django.db.models import Sum

from publishing.models import Article, Destination, Publication, PublishState

MEDIA_TAG_PATTERN = re.compile(r"<(?:img|iframe|video)\b")
TAG_PATTERN = re.compile(r"<[^<>]*>")


@dataclass
class ApprovalPlan:
    """The effect of one user's approval of an article's latest revision."""

    destinations: list[Destination] = field(default_factory=list)
    """The destinations where the revision would be queued."""
    attempts_in_doubt: dict[Destination, int] = field(default_factory=dict)
    """Those of `destinations` where a post may already be live, with their attempt counts."""
    skipped: list[Destination] = field(default_factory=list)
    """The destinations where a post may already be live and the user lacks the retry permission."""
    sends_empty_body: bool = False

    @property
    def risk_token(self) -> str:
        """A string that identifies the risks, or is empty if there are none.

        It includes the attempt counts, so a confirmation does not apply after a later attempt.
        """
        risks = [f"{row.pk}:{count}" for row, count in self.attempts_in_doubt.items()]
        return ",".join([*risks, "empty"] if self.sends_empty_body else risks)


def build_approval_plan(user: User, article: Article) -> ApprovalPlan:
    """Return what an approval of `article` by `user` would do. Nothing is saved."""
    plan, revision = ApprovalPlan(), article.latest_revision
    placements = {placement.destination_id: placement for placement in article.placements.all()}
    for destination in article.destinations.order_by("pk"):
        placement = placements.get(destination.pk)
        if placement and not needs_queueing(placement.get_or_build_publication(revision, user)):
            continue
        if placement and placement.requires_retry_permission:
            # A new post here can be a duplicate, so it needs the same permission as a retry.
            if not user.has_perm("publishing.retry_publication"):
                plan.skipped.append(destination)
                continue
            totals = placement.publications.aggregate(count=Sum("attempt", default=0))
            plan.attempts_in_doubt[destination] = totals["count"]
        plan.destinations.append(destination)
    plan.sends_empty_body = bool(plan.destinations) and is_body_empty(revision.body)
    return plan


def needs_queueing(publication: Publication) -> bool:
    """Return whether an approval of its article would queue `publication`."""
    # An unsent one is requeued only after an edit, which may have changed `publish_at`.
    is_edited = publication.article.status != Article.Status.APPROVED
    is_inactive = publication.publish_state in (PublishState.IDLE, PublishState.REJECTED)
    return is_inactive or (publication.is_unsent and is_edited)


def is_body_empty(body: str) -> bool:
    """Return whether the sanitized HTML `body` has no media and no visible character."""
    text = unescape(TAG_PATTERN.sub("", body))
    has_text = any(character.isprintable() and character != " " for character in text)
    return not (has_text or MEDIA_TAG_PATTERN.search(body))
