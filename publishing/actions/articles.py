"""Creating, editing and deleting articles. None of these operations changes a live post."""

from typing import IO, Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.db import transaction
from django.utils.translation import gettext as _

from config.common.errors import ConflictError, require_permission
from publishing.actions.guards import ARTICLE_CHANGED, lock_article_for_action
from publishing.content.images import reencode_image
from publishing.content.validation import (
    ArticleChanges,
    build_slug,
    clean_changes,
    validate_destinations_active,
)
from publishing.delivery.persistence import add_journal_entry
from publishing.delivery.transitions import cancel_for_destination
from publishing.models import Article, Image, JournalAction, Revision


@transaction.atomic
def create_article(user: User, changes: ArticleChanges, *, key: str = "") -> Article:
    """Create a draft from `changes`, with its first revision.

    `key` is an idempotency key: a repeated call returns the same article, or raises ConflictError
    if `changes` differ.
    """
    require_permission(user, "publishing.add_article")
    values = clean_changes({"title": "", **changes})
    values["slug"] = values.get("slug") or build_slug(values["title"])
    destinations = set(changes.get("destinations", ()))
    validate_destinations_active(destinations)
    if not key:
        article = Article.objects.create(author=user, **values)
    else:
        article, created = Article.objects.get_or_create(values, author=user, creation_key=key)
        if not created:
            requested = Article(**values)
            # Destinations and publish_at have no history, so only an unedited article is compared.
            has_same_schedule = article.version > 1 or (
                set(article.destinations.all()) == destinations
                and article.publish_at == requested.publish_at
            )
            if not has_same_schedule or article.revisions.get(number=1).text != requested.text:
                raise ConflictError(
                    _("This request already created “%(title)s”, with other content.")
                    % {"title": article.title}
                )
            return article
    article.destinations.set(destinations)
    create_revision(article, user, JournalAction.CREATED)
    return article


def edit_article(
    user: User,
    article: Article,
    changes: ArticleChanges,
    *,
    revision: int | None = None,
    version: int | None = None,
) -> Article:
    """Apply `changes` to the working copy. `revision` and `version` are those that `user` saw."""
    with lock_article_for_action(user, "publishing.change_article", article) as article:
        apply_changes(user, article, changes, revision=revision, version=version)
        return article


def restore_revision(user: User, source: Revision, *, revision: int | None = None) -> Article:
    """Save the text of `source` as a new revision. `revision` is the latest that `user` saw."""
    with lock_article_for_action(user, "publishing.change_article", source.article) as article:
        changes: Any = source.text
        apply_changes(user, article, changes, revision=revision, restored_from=source)
        return article


def delete_article(user: User, article: Article) -> None:
    """Delete `article`, which must never have been approved."""
    with lock_article_for_action(user, "publishing.delete_article", article) as article:
        if article.was_once_approved:
            raise ValidationError(
                _("An article that was once approved stays, with the record of what was sent.")
            )
        article.placements.all().delete()
        article.delete()


def upload_image(user: User, upload: IO[bytes]) -> Image:
    """Re-encode `upload` and store it as an image."""
    require_permission(user, "publishing.add_image")
    encoded = reencode_image(upload)
    image = Image(
        extension=encoded.extension, width=encoded.width, height=encoded.height, uploaded_by=user
    )
    image.file.save(str(image), ContentFile(encoded.content))
    return image


def apply_changes(
    user: User,
    article: Article,
    changes: ArticleChanges,
    *,
    revision: int | None,
    version: int | None = None,
    restored_from: Revision | None = None,
) -> None:
    """Save `changes` on the locked `article`, with a new revision if the text changed.

    Raise ConflictError if `revision` or `version` is stale, unless `changes` change nothing.
    """
    old_text, old_publish_at = article.text, article.publish_at
    old_destinations = set(article.destinations.all())
    for name, value in clean_changes(changes).items():
        setattr(article, name, value)
    if "slug" in changes:
        article.slug = article.slug or build_slug(article.title)
    destinations = set(changes.get("destinations", old_destinations))
    is_text_changed = article.text != old_text
    is_schedule_changed = destinations != old_destinations or article.publish_at != old_publish_at
    if not (is_text_changed or is_schedule_changed):
        return
    if revision not in (None, article.revision) or version not in (None, article.version):
        raise ConflictError(str(ARTICLE_CHANGED))
    validate_destinations_active(destinations - old_destinations)
    if article.status == Article.Status.APPROVED:
        article.reopen()
    article.version += 1
    article.revision += is_text_changed
    article.save()
    if restored_from:
        create_revision(article, user, JournalAction.RESTORED, source=restored_from.number)
    elif is_text_changed:
        create_revision(article, user, JournalAction.EDITED)
    if is_schedule_changed:
        article.destinations.set(destinations)
        add_journal_entry(article, JournalAction.REPLANNED, user)
        for placement in article.placements.filter(destination__in=old_destinations - destinations):
            cancel_for_destination(placement, user)


def create_revision(article: Article, user: User, action: JournalAction, **details: int) -> None:
    """Snapshot the text of `article` as revision `article.revision`, and journal `action`."""
    Revision.objects.create(article=article, number=article.revision, author=user, **article.text)
    add_journal_entry(article, action, user, "", **details)
