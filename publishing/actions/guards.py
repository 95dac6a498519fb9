"""Checks that operations share: permissions, locks, stale requests and input validation."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.common.errors import ConflictError, require_permission
from publishing.delivery.persistence import add_journal_entry, lock_article
from publishing.destinations.fields import validate_link
from publishing.models import Article, JournalAction

MAX_NOTE_LENGTH = 2000
ARTICLE_CHANGED = gettext_lazy("Someone else has changed this article since you opened it.")


@contextmanager
def lock_article_for_action(
    user: User, permission: str, article: Article, revision: int | None = None
) -> Iterator[Article]:
    """Check `permission`, and yield `article` reloaded and locked in a transaction.

    `revision`, if given, is the latest revision that `user` saw. A stale one raises ConflictError.
    """
    require_permission(user, permission)
    with record_conflicts(user, article), transaction.atomic():
        article = lock_article(article.pk)
        if revision not in (None, article.revision):
            raise ConflictError(
                _("The article has changed: it is now at revision %(revision)s. Read it first.")
                % {"revision": article.revision}
            )
        yield article


@contextmanager
def record_conflicts(user: User, article: Article) -> Iterator[None]:
    """Add a ConflictError to the journal of `article`, and raise one if `article` was deleted.

    Enter this outside the transaction, or the rollback would discard the journal entry.
    """
    try:
        yield
    except ConflictError:
        add_journal_entry(article, JournalAction.STALE_STOPPED, user)
        raise
    except Article.DoesNotExist:
        raise ConflictError(_("The article has been deleted.")) from None


@contextmanager
def attach_errors_to_field(field: str) -> Iterator[None]:
    """Re-raise a ValidationError as an error of `field`."""
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error.messages}) from None


def clean_note(note: str, *, required: bool = False) -> str:
    """Return `note` stripped, or raise a ValidationError for the field `note`."""
    with attach_errors_to_field("note"):
        return str(forms.CharField(max_length=MAX_NOTE_LENGTH, required=required).clean(note))


def clean_url(url: str) -> str:
    """Return `url` stripped, or raise a ValidationError for the field `url`."""
    with attach_errors_to_field("url"):
        validate_link(url.strip())
    return url.strip()
