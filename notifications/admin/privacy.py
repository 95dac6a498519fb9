"""Hides addresses from users without the `view_personal_data` permission, including in search."""

from contextlib import suppress
from uuid import UUID

from django.contrib import messages
from django.contrib.postgres.search import SearchQuery, SearchVector
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils.translation import gettext as _

from notifications.contacts.validators import clean_email, clean_phone
from notifications.models import Contact

MASK = "•••"


def can_view_personal_data(request: HttpRequest) -> bool:
    """Return whether the user of `request` may see addresses and message text."""
    return request.user.has_perm("notifications.view_personal_data")


def mask_address(address: str) -> str:
    """Mask `address`, leaving enough to identify a failing mail provider or country."""
    local_part, at_sign, domain = address.rpartition("@")
    if at_sign:
        return f"{local_part[:1] if len(local_part) > 2 else ''}{MASK}@{domain}"
    if address.startswith("+"):
        return f"{address[:2]}{MASK}{address[-2:]}"
    return address and MASK


def search_contacts(
    request: HttpRequest, contacts: QuerySet[Contact], term: str
) -> QuerySet[Contact]:
    """Filter `contacts` by `term`: a user id, an address, or whole words of the name.

    Substrings do not match, so every search uses an index. A search by address without
    `view_personal_data` returns nothing and adds a warning to `request`.
    """
    if user_id := parse_uuid(term):
        return contacts.filter(pk=user_id)
    if (matches := filter_by_address(contacts, term)) is None:
        contacts = contacts.alias(name_vector=SearchVector("full_name", config="simple"))
        return contacts.filter(name_vector=SearchQuery(term.replace("\0", ""), config="simple"))
    if can_view_personal_data(request):
        return matches
    messages.warning(request, _("Searching by address takes the permission to see addresses."))
    return contacts.none()


def filter_by_address(contacts: QuerySet[Contact], term: str) -> QuerySet[Contact] | None:
    """Filter `contacts` by the email or phone number `term`. Return None if it is neither."""
    with suppress(ValidationError):
        email = clean_email(term).lower()
        return contacts.alias(lower_email=Lower("email")).filter(lower_email=email)
    with suppress(ValidationError):
        return contacts.filter(phone=clean_phone(term))
    return None


def parse_uuid(term: str) -> UUID | None:
    """Return `term` as a UUID, or None if it is not one."""
    with suppress(ValueError):
        return UUID(term)
    return None
