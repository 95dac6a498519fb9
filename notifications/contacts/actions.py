"""Operators' actions on contacts. They follow the same merge rules as every other source."""

from collections import Counter
from collections.abc import Collection, Mapping
from uuid import UUID

import structlog
from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from config.common.errors import ConflictError, require_permission
from notifications.contacts.merge import ContactUpdate, UpdateResult, clean_contact_update
from notifications.contacts.sync import apply_contact_updates
from notifications.models import Contact

log = structlog.get_logger(__name__)


def edit_contact(user: User, contact: Contact, details: Mapping[str, object]) -> None:
    """Validate `details` and save them to `contact`, on behalf of `user`.

    The edit keeps `contact.updated_at`, so that the source's next update overwrites it. Raises
    ConflictError if a newer update was stored after `contact` was loaded.
    """
    require_permission(user, "notifications.change_contact")
    update = clean_contact_update({**details, "user_id": contact.pk})
    update.updated_at = contact.updated_at
    if apply_contact_updates([update]) == [UpdateResult.OUTDATED]:
        raise ConflictError(_("The contact has just changed at its source, so nothing was saved."))
    log.info("contact-edited", by=user.get_username(), id=str(contact.pk), fields=list(details))


def erase_contacts(user: User, user_ids: Collection[UUID]) -> None:
    """Replace the contacts `user_ids` with tombstones, as a deletion at the source does."""
    require_permission(user, "notifications.delete_contact")
    apply_contact_updates([ContactUpdate(user_id=user_id, deleted=True) for user_id in user_ids])
    log.info("contacts-erased", by=user.get_username(), count=len(user_ids))


def set_subscriptions(
    user: User, emails: Collection[str], *, subscribed: bool
) -> Counter[UpdateResult]:
    """Subscribe or unsubscribe `emails`, and return the count of each result.

    As in an import, an email that has unsubscribed stays unsubscribed.
    """
    require_permission(user, "notifications.add_contact")
    updates = [clean_contact_update({"email": email, "subscribed": subscribed}) for email in emails]
    log.info("subscriptions-set", by=user.get_username(), count=len(emails), wanted=subscribed)
    return Counter(apply_contact_updates(updates))
