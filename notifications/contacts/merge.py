"""Parses contact updates and merges them with the stored state. This module does no I/O."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, UUID, uuid5

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from notifications.contacts.validators import (
    clean_boolean,
    clean_email,
    clean_id,
    clean_locale,
    clean_name,
    clean_phone,
    clean_tenant_id,
    clean_time_zone,
    clean_timestamp,
)

# Maps each field name to its validator and to the value of a blank field.
FIELDS: dict[str, tuple[Callable[[str], Any], Any]] = {
    "user_id": (clean_id, None),
    "tenant_id": (clean_tenant_id, None),
    "full_name": (clean_name, ""),
    "email": (clean_email, ""),
    "phone": (clean_phone, ""),
    "locale": (clean_locale, ""),
    "time_zone": (clean_time_zone, ""),
    "updated_at": (clean_timestamp, None),
    "subscribed": (clean_boolean, None),
    "deleted": (clean_boolean, False),
}


@dataclass(slots=True, kw_only=True)
class ContactUpdate:
    """A validated change to one contact, from Kafka, the API, a CSV file or the admin."""

    user_id: UUID | None
    """None for a subscriber who is identified only by the email in `details`."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Any of tenant_id, full_name, email, phone, locale and time_zone. The rest are unchanged."""
    updated_at: datetime | None = None
    deleted: bool = False
    subscribed: bool | None = None


class UpdateResult(models.TextChoices):
    """The effect of one ContactUpdate."""

    CREATED = "created", pgettext_lazy("contacts", "Added")
    UPDATED = "updated", pgettext_lazy("contacts", "Updated")
    UNCHANGED = "unchanged", pgettext_lazy("contacts", "Unchanged")
    OUTDATED = "outdated", pgettext_lazy("contacts", "Older than what is stored")
    DELETED = "deleted", pgettext_lazy("contacts", "Deleted")


class ContactState(NamedTuple):
    """The columns of a contact that its source owns."""

    tenant_id: UUID | None = None
    full_name: str = ""
    email: str = ""
    phone: str = ""
    locale: str = ""
    time_zone: str = ""
    updated_at: datetime | None = None
    deleted: bool = False


def clean_contact_update(values: Mapping[str, object]) -> ContactUpdate:
    """Validate `values`, whose keys are in FIELDS, and return them as an update.

    A missing field is left unchanged, and a blank one is cleared. Raises ValidationError, with a
    message for each invalid field.
    """
    cleaned: dict[str, Any] = {}
    errors = {}
    for name, value in values.items():
        validator, blank_value = FIELDS[name]
        text = "" if value is None else str(value).strip()
        try:
            if isinstance(value, (dict, list)):
                raise ValidationError(_("Expected a single value."))
            cleaned[name] = validator(text) if text else blank_value
        except ValidationError as error:
            errors[name] = error
    if errors:
        raise ValidationError(errors)

    update = ContactUpdate(
        user_id=cleaned.pop("user_id", None),
        updated_at=cleaned.pop("updated_at", None),
        deleted=cleaned.pop("deleted", False),
        subscribed=cleaned.pop("subscribed", None),
        details=cleaned,
    )
    is_subscriber = cleaned.get("email") and update.subscribed is not None and not update.deleted
    if not (update.user_id or is_subscriber):
        message = _("Give a user id or, for a subscriber, an email and “subscribed”.")
        raise ValidationError({"user_id": message})
    return update


def get_subscriber_id(email: str) -> UUID:
    """Return the user id of a subscriber who is identified only by `email`.

    The id is derived, so that a tombstone or an unsubscribe still matches after erasure.
    """
    return uuid5(NAMESPACE_URL, f"mailto:{email.lower()}")


def merge_contact(
    stored: ContactState | None, update: ContactUpdate, now: datetime
) -> tuple[ContactState, UpdateResult]:
    """Return the state that results from applying `update` to `stored`, and the effect.

    The newer `updated_at` wins. A deletion without one is dated `now`, and leaves a tombstone.
    """
    updated_at = update.updated_at
    if update.deleted and not updated_at:
        updated_at = max(now, stored.updated_at or now) if stored else now
    if stored and is_update_outdated(stored, updated_at):
        return stored, UpdateResult.OUTDATED
    if update.deleted:
        return ContactState(updated_at=updated_at, deleted=True), UpdateResult.DELETED
    state = (stored or ContactState())._replace(
        **update.details, updated_at=updated_at, deleted=False
    )
    if stored is None or stored.deleted:
        return state, UpdateResult.CREATED
    return state, UpdateResult.UNCHANGED if state == stored else UpdateResult.UPDATED


def is_update_outdated(stored: ContactState, updated_at: datetime | None) -> bool:
    """Return whether `stored` takes precedence over an update that is dated `updated_at`.

    An undated update is older than any dated state. On a tie, only a tombstone takes precedence.
    """
    if updated_at is None:
        return stored.deleted or stored.updated_at is not None
    if stored.updated_at is None:
        return False
    return updated_at <= stored.updated_at if stored.deleted else updated_at < stored.updated_at


class ContactBatch:
    """Applies updates in memory, and tracks which contacts and subscriptions have changed.

    `contacts` and `subscriptions` must include every contact that an update identifies, and
    every contact whose email an update could subscribe.
    """

    def __init__(
        self,
        contacts: Mapping[UUID, ContactState],
        subscriptions: Mapping[UUID, bool],
        now: datetime,
    ) -> None:
        self._stored_contacts, self._contacts = contacts, dict(contacts)
        self._stored_subscriptions, self._subscriptions = subscriptions, dict(subscriptions)
        self._now = now
        self._ids_by_email: defaultdict[str, set[UUID]] = defaultdict(set)
        for user_id, state in contacts.items():
            self._ids_by_email[state.email.lower()].add(user_id)

    def apply_update(self, update: ContactUpdate) -> UpdateResult:
        """Merge `update` into the batch, and return its effect."""
        if update.user_id:
            user_id, can_merge = update.user_id, True
        else:
            user_id, can_merge = self._resolve_subscriber(update.details["email"])

        result = UpdateResult.UNCHANGED
        if can_merge:
            previous = self._contacts.get(user_id)
            state, result = merge_contact(previous, update, self._now)
            self._contacts[user_id] = state
            if previous:
                self._ids_by_email[previous.email.lower()].discard(user_id)
            self._ids_by_email[state.email.lower()].add(user_id)

        is_subscription_changed = self._set_subscription(user_id, update.subscribed)
        if is_subscription_changed and result is not UpdateResult.CREATED:
            return UpdateResult.UPDATED
        return result

    def get_changed_contacts(self) -> dict[UUID, ContactState]:
        """Return the contacts that differ from their stored state, by user id."""
        return {
            user_id: state
            for user_id, state in self._contacts.items()
            if state != self._stored_contacts.get(user_id)
        }

    def get_changed_subscriptions(self) -> dict[UUID, bool]:
        """Return the `subscribed` flags that differ from their stored values, by user id."""
        return dict(self._subscriptions.items() - self._stored_subscriptions.items())

    def _resolve_subscriber(self, email: str) -> tuple[UUID, bool]:
        """Return the user id for `email`, and whether a mailing list may change its details.

        Among contacts that share `email`, a subscribed one is preferred. A mailing list sets only
        the subscription of a CRM user, a staff user, or a subscriber whose email has changed.
        """
        subscriber_id = get_subscriber_id(email)
        user_id = min(
            self._ids_by_email[email.lower()],
            key=lambda candidate_id: (not self._subscriptions.get(candidate_id), candidate_id),
            default=subscriber_id,
        )
        contact = self._contacts.get(user_id)
        has_other_email = contact and contact.email and contact.email.lower() != email.lower()
        return user_id, user_id == subscriber_id and not has_other_email

    def _set_subscription(self, user_id: UUID, subscribed: bool | None) -> bool:
        """Apply `subscribed` to the email of `user_id`, and return whether anything changed."""
        contact = self._contacts[user_id]
        if subscribed is None or contact.deleted:
            return False
        same_email_ids = self._ids_by_email[contact.email.lower()] if contact.email else {user_id}
        if subscribed:
            # An email with a stored flag is either subscribed already or has opted out.
            has_flag = any(key in self._subscriptions for key in same_email_ids)
            changed_ids = [] if has_flag else [user_id]
        else:
            changed_ids = [
                key for key in same_email_ids if self._subscriptions.get(key) is not False
            ]
        self._subscriptions.update(dict.fromkeys(changed_ids, subscribed))
        return bool(changed_ids)
