"""Uploaded images, and the articles that refer to them."""

from uuid import uuid4

import pgtrigger
from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from publishing.models.article import Article, Revision

# Valid in both Python and PostgreSQL. Its group is the image's id.
IMAGE_PATH_PATTERN = "/images/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"


class Image(models.Model):
    """A re-encoded upload. Receivers must fetch it, so only its random id restricts access."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    file = models.FileField(_("file"), upload_to="images")
    extension = models.CharField(max_length=4)
    width = models.PositiveIntegerField(_("width"))
    height = models.PositiveIntegerField(_("height"))
    uploaded_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(_("created"), db_default=Now())
    # When an article that referred to the image was last deleted.
    released_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = _("image")
        verbose_name_plural = _("images")
        default_permissions = ("add",)

    def __str__(self) -> str:
        return f"{self.id}.{self.extension}"

    def get_absolute_url(self) -> str:
        return reverse("publishing-image", args=[self.id, self.extension])

    @property
    def url(self) -> str:
        return f"{settings.SITE_URL}{self.get_absolute_url()}"


class ImageReference(models.Model):
    """Records that a revision of `article` has `image` as its cover, or in its body or summary.

    A trigger writes these rows. The working copy equals its latest revision, and a payload is
    rendered from a revision that is never deleted, so both are covered too.
    """

    article = models.ForeignKey(Article, models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey(Image, models.PROTECT, related_name="references")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["article", "image"], name="one_reference_per_image")
        ]
        triggers = [
            pgtrigger.Trigger(
                name="release_image",
                when=pgtrigger.After,
                operation=pgtrigger.Delete,
                func="""
                    UPDATE publishing_image SET released_at = now() WHERE id = OLD.image_id;
                    RETURN NULL;
                """,
            )
        ]

    def __str__(self) -> str:
        return f"{self.article_id} · {self.image_id}"


# The URL's host is ignored, because SITE_URL can change. The row lock makes retention skip the
# image until the revision is committed.
pgtrigger.register(
    pgtrigger.Trigger(
        name="record_image_references",
        when=pgtrigger.After,
        operation=pgtrigger.Insert,
        func=f"""
            INSERT INTO publishing_imagereference (article_id, image_id)
            SELECT NEW.article_id, id FROM publishing_image
            WHERE id = ANY (NEW.cover_id || ARRAY(
                SELECT groups[1]::uuid
                FROM regexp_matches(NEW.summary || NEW.body, '{IMAGE_PATH_PATTERN}', 'g') AS groups
            ))
            FOR KEY SHARE
            ON CONFLICT DO NOTHING;
            RETURN NULL;
        """,
    )
)(Revision)
