"""Notifies staff, in the transaction that creates the work for them."""

from collections.abc import Iterable
from uuid import UUID, uuid4

import structlog
from django.contrib.auth.models import User
from django.utils import timezone

from config.common.reasons import format_reason_in_english
from notifications.models import Contact
from notifications.services import (
    NotificationKind,
    NotificationRequest,
    NotificationTarget,
    TemplateNotResolved,
    enqueue_notifications,
    get_staff_recipient_ids,
)
from publishing import kinds
from publishing.models import Article, Publication
from publishing.models.journal import get_display_name

log = structlog.get_logger(__name__)


def notify_review_requested(article: Article, requester: User, note: str) -> None:
    """Notify the reviewers other than `requester` or, if there are none, the other approvers."""
    recipient_ids = get_recipients_with_permission("review_article", exclude=requester)
    if not recipient_ids:
        recipient_ids = get_recipients_with_permission("approve_article", exclude=requester)
    variables = {"asker": get_display_name(requester), "note": note}
    enqueue_staff_notification(kinds.REVIEW_REQUESTED, recipient_ids, article, variables)


def notify_publication_rejected(
    publication: Publication, reason: str, *, is_in_doubt: bool, is_credentials_fault: bool
) -> None:
    """Notify the approver and the author and, if `is_credentials_fault`, destination managers.

    If none of them is active, notify everyone who can approve. If `is_in_doubt`, the post may be
    live, so the notification asks for a decision and senior editors get it too.
    """
    recipient_ids = get_recipients_for_accounts(
        publication.approved_by_id, publication.article.author_id
    )
    if is_credentials_fault:
        recipient_ids |= get_recipients_with_permission("change_destination")
    if is_in_doubt:
        recipient_ids |= get_recipients_with_permission("retry_publication")
    enqueue_staff_notification(
        kinds.DECISION_NEEDED if is_in_doubt else kinds.PUBLICATION_REFUSED,
        recipient_ids or get_recipients_with_permission("approve_article"),
        publication.article,
        get_publication_variables(publication) | {"reason": reason},
    )


def notify_decision_needed(publication: Publication) -> None:
    """Notify the approver and senior editors or, if there are none, everyone who can confirm."""
    recipient_ids = get_recipients_for_accounts(publication.approved_by_id)
    recipient_ids |= get_recipients_with_permission("retry_publication")
    enqueue_staff_notification(
        kinds.DECISION_NEEDED,
        recipient_ids or get_recipients_with_permission("confirm_published"),
        publication.article,
        get_publication_variables(publication),
    )


def notify_senior_editors(publication: Publication, requester: User, note: str) -> None:
    """Send the senior editors the `note` in which `requester` asks for a decision."""
    variables = {"asker": get_display_name(requester), "note": note}
    enqueue_staff_notification(
        kinds.DECISION_NEEDED,
        get_recipients_with_permission("retry_publication", exclude=requester),
        publication.article,
        get_publication_variables(publication) | variables,
    )


def enqueue_staff_notification(
    kind: NotificationKind,
    recipient_ids: Iterable[UUID],
    article: Article,
    variables: dict[str, str],
) -> None:
    """Queue a `kind` notification about `article`, with the non-empty template `variables`."""
    payload = {"title": article.title} | {name: value for name, value in variables.items() if value}
    request = NotificationRequest(
        message_id=uuid4(),
        topic=kinds.TOPIC,
        targets=[NotificationTarget(kind.name, sorted(recipient_ids), payload)],
        occurred_at=timezone.now(),
        deep_link=article.admin_url,
    )
    try:
        (result,) = enqueue_notifications([request])
        result.raise_for_error()
    except TemplateNotResolved:
        # A missing template must not roll back the transition, which the home page also shows.
        log.warning("staff-not-told", kind=kind.name, article=article.pk)


def get_publication_variables(publication: Publication) -> dict[str, str]:
    """Return the template variables that describe `publication`."""
    return {
        "destination": publication.destination.name,
        "reason": format_reason_in_english(publication.reason),
        "message": publication.message,
    }


def get_recipients_with_permission(codename: str, exclude: User | None = None) -> set[UUID]:
    """Return the recipient ids of the staff with the permission `codename`, except `exclude`."""
    recipient_ids = set(get_staff_recipient_ids(f"publishing.{codename}"))
    return recipient_ids - get_recipients_for_accounts(exclude.pk) if exclude else recipient_ids


def get_recipients_for_accounts(*account_ids: int) -> set[UUID]:
    """Return the recipient ids of those `account_ids` that are active staff accounts."""
    contacts = Contact.objects.filter(
        account__in=account_ids, account__is_active=True, account__is_staff=True
    )
    return set(contacts.values_list("user_id", flat=True))
