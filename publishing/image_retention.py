"""Deletes the images that no article refers to, and locks those that a save is about to use."""

import re
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from config.common.db import execute_prepared, format_uuid_array
from publishing.models.image import IMAGE_PATH_PATTERN, Image, ImageReference

BATCH_SIZE = 500

_LOCK_IMAGES = "SELECT id FROM publishing_image WHERE id = ANY(%s::uuid[]) FOR KEY SHARE"


def delete_unreferenced_images(cutoff: datetime) -> int:
    """Delete the images that have had no reference since before `cutoff`, and return their count.

    An image that a concurrent save has locked is skipped.
    """
    expired_images = Image.objects.alias(unused_since=Coalesce("released_at", "created_at")).filter(
        ~Exists(ImageReference.objects.filter(image=OuterRef("pk"))), unused_since__lt=cutoff
    )
    locked_ids = expired_images.select_for_update(skip_locked=True).values_list("pk", flat=True)
    deleted_count = 0
    while True:
        with transaction.atomic():
            if not (image_ids := list(locked_ids[:BATCH_SIZE])):
                return deleted_count
            # A second query sees a reference that was committed while the first one was running.
            images = list(expired_images.filter(pk__in=image_ids))
            Image.objects.filter(pk__in=[image.pk for image in images]).delete()
        # After the commit, so that a rollback cannot leave a row without its file.
        for image in images:
            image.file.delete(save=False)
        deleted_count += len(images)


def lock_images(body: str, cover: Image | None) -> None:
    """Protect `cover` and the uploaded images in `body` from retention until the transaction ends.

    Raise ValidationError for each field that refers to an image that was already deleted.
    """
    source_pattern = f'<img [^<>]*?src="(?:{re.escape(settings.SITE_URL)})?{IMAGE_PATH_PATTERN}'
    body_ids = [UUID(image_id) for image_id in re.findall(source_pattern, body)]
    if not (image_ids := body_ids + ([cover.pk] if cover else [])):
        return
    stored_ids = {row[0] for row in execute_prepared(_LOCK_IMAGES, format_uuid_array(image_ids))}
    errors = {}
    if missing_ids := [str(image_id) for image_id in body_ids if image_id not in stored_ids]:
        message = _("An image in the text no longer exists. Remove it or upload it again: %(ids)s")
        errors["body"] = message % {"ids": ", ".join(missing_ids)}
    if cover and cover.pk not in stored_ids:
        errors["cover"] = _("The cover no longer exists. Upload it again.")
    if errors:
        raise ValidationError(errors)
