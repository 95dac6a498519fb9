"""Links a Telegram chat to a recipient through a single-use start link."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from notifications.models import Contact, TelegramCode

LINK_LIFETIME = timedelta(minutes=15)


@dataclass(frozen=True)
class StartLink:
    url: str
    expires_at: datetime


def create_start_link(user_id: UUID, bot_username: str) -> StartLink:
    """Return a new start link for `user_id`, which invalidates any earlier one."""
    if Contact.objects.filter(pk=user_id, deleted=True).exists():
        raise PermissionDenied(_("The contact was deleted."))
    code, expires_at = secrets.token_urlsafe(24), timezone.now() + LINK_LIFETIME
    TelegramCode.objects.update_or_create(
        user_id=user_id, defaults={"digest": _hash_code(code), "expires_at": expires_at}
    )
    return StartLink(f"https://t.me/{bot_username}?start={code}", expires_at)


@transaction.atomic
def link_chat(code: str, chat_id: int) -> UUID | None:
    """Link `chat_id` to the recipient that `code` was issued to, and return their id.

    Return None if `code` is unknown, used or expired, or if the contact is deleted.
    """
    valid_codes = TelegramCode.objects.filter(
        digest=_hash_code(code), expires_at__gt=timezone.now()
    )
    if not (stored_code := valid_codes.select_for_update().first()):
        return None
    user_id = stored_code.user_id
    stored_code.delete()
    Contact.objects.get_or_create(pk=user_id)  # The contact may not be synced yet.
    contacts = Contact.objects.filter(pk=user_id, deleted=False)
    return user_id if contacts.update(telegram_chat_id=chat_id) else None


@transaction.atomic
def unlink_recipient(user_id: UUID) -> None:
    """Unlink the chat of `user_id`, and invalidate their unused start link."""
    TelegramCode.objects.filter(pk=user_id).delete()
    Contact.objects.filter(pk=user_id).update(telegram_chat_id="")


def unlink_chat(chat_id: int) -> None:
    """Unlink `chat_id` from every contact. One person can be both a CRM user and a staff user."""
    Contact.objects.filter(telegram_chat_id=chat_id).update(telegram_chat_id="")


def _hash_code(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()
