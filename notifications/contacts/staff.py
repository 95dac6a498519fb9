"""Contacts for staff accounts, which are the recipients of editorial notifications."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User

from notifications.contacts.validators import MAX_NAME_LENGTH
from notifications.models import Contact


def sync_staff_contact(instance: User, update_fields: Any = None, **kwargs: Any) -> None:
    """Create or update the contact of the staff user `instance`. A `post_save` receiver."""
    if kwargs.get("raw") or update_fields == {"last_login"}:
        return
    if not instance.is_staff:
        return
    details = {"full_name": instance.get_full_name()[:MAX_NAME_LENGTH], "email": instance.email}
    defaults = details | {"locale": settings.LANGUAGE_CODE}
    contact, created = Contact.objects.get_or_create(account=instance, defaults=defaults)
    if not created:
        Contact.objects.filter(pk=contact.pk).update(deleted=False, **details)


def get_staff_recipient_ids(permission: str) -> list[UUID]:
    """Return the recipient ids of the active staff users who have `permission`."""
    users = User.objects.with_perm(permission, backend="django.contrib.auth.backends.ModelBackend")
    contacts = Contact.objects.filter(account__in=users.filter(is_staff=True))
    return list(contacts.values_list("user_id", flat=True))
