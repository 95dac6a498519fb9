"""Articles and their revisions."""

import re
from typing import Any

import pgtrigger
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchQuery, SearchVector, SearchVectorField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from config.common.db import build_choices_constraint, get_keys_within_limit
from config.common.fsm import StateField, StatefulModel, transition
from config.common.text import sanitize_db_text
from publishing.models.states import PublishState
from publishing.models.triggers import IntegrityTrigger

# This configuration stems both Russian and English, and skips markup.
SEARCH_CONFIG = "russian"
TEXT_FIELDS = ("title", "summary", "body", "slug", "tags", "cover")


class ArticleContent(models.Model):
    """The fields that a revision copies from the working copy."""

    title = models.CharField(_("title"), max_length=250)
    summary = models.CharField(_("summary"), max_length=1000, blank=True)
    body = models.TextField(_("text"), blank=True)
    slug = models.SlugField(
        _("slug"), max_length=200, blank=True, allow_unicode=True, db_index=False
    )
    tags = ArrayField(
        models.CharField(max_length=50), size=30, verbose_name=_("tags"), default=list, blank=True
    )
    cover = models.ForeignKey(
        "publishing.Image",
        models.PROTECT,
        verbose_name=_("cover"),
        null=True,
        blank=True,
        related_name="+",
    )

    class Meta:
        abstract = True

    @property
    def text(self) -> dict[str, Any]:
        """The values of TEXT_FIELDS, by name."""
        return {name: getattr(self, name) for name in TEXT_FIELDS}


class Status(models.TextChoices):
    """The editorial status, which is independent of the publish state."""

    DRAFT = "draft", pgettext_lazy("article", "Draft")
    IN_REVIEW = "in_review", pgettext_lazy("article", "In review")
    APPROVED = "approved", pgettext_lazy("article", "Approved")


class ArticleQuerySet(models.QuerySet["Article"]):
    """Full-text and tag filters for articles."""

    def search(self, text: str) -> ArticleQuerySet:
        """Return the articles that contain every term of `text`, or have `text` as a tag.

        A term matches by its stem or as a prefix.
        """
        if not (terms := re.findall(r"[^\W_]+(?:\.[^\W_]+)*", text[:200])):
            return self.none()
        raw_query = " & ".join(f"{term}:*" for term in terms)
        query = SearchQuery(raw_query, config=SEARCH_CONFIG, search_type="raw")
        tag = " ".join(sanitize_db_text(text, 200).split())
        tag_variants = [tag, tag.lower(), tag.capitalize(), tag.title(), tag.upper()]
        return self._filter_indexed(Q(words=query) | Q(tags__overlap=tag_variants))

    def filter_by_tag(self, tag: str) -> ArticleQuerySet:
        """Return the articles that have exactly `tag`."""
        return self._filter_indexed(Q(tags__contains=[tag]))

    def _filter_indexed(self, condition: Q) -> ArticleQuerySet:
        """Filter by `condition`, or by the matching primary keys if there are few of them."""
        matching_ids = get_keys_within_limit(self.filter(condition))
        return self.filter(condition if matching_ids is None else Q(pk__in=matching_ids))


class ArticleManager(models.Manager["Article"]):
    """Defers the search vector, which only queries use."""

    def get_queryset(self) -> ArticleQuerySet:
        return ArticleQuerySet(self.model, using=self._db).defer("words")


class Article(ArticleContent, StatefulModel):
    """The working copy. Its row is also the lock for its placements and publications."""

    Status = Status

    status = StateField(_("status"), choices=Status.choices, default=Status.DRAFT, editable=False)
    revision = models.PositiveIntegerField(_("revision"), default=1, editable=False)
    # For optimistic locking: incremented by every edit, including one that creates no revision.
    version = models.PositiveIntegerField(default=1, editable=False)
    destinations = models.ManyToManyField(
        "publishing.Destination", verbose_name=_("destinations"), blank=True, related_name="+"
    )
    publish_at = models.DateTimeField(_("publish at"), null=True, blank=True)
    # The worst state among its publications, stored so that lists can filter by it.
    publish_state = models.CharField(
        _("publish state"),
        max_length=20,
        choices=PublishState,
        default=PublishState.IDLE,
        editable=False,
    )
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        verbose_name=_("author"),
        editable=False,
        related_name="+",
    )
    creation_key = models.CharField(max_length=200, blank=True, editable=False)
    created_at = models.DateTimeField(_("created"), db_default=Now(), editable=False)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)
    words = models.GeneratedField(
        expression=SearchVector("title", "summary", "body", config=SEARCH_CONFIG),
        output_field=SearchVectorField(),
        db_persist=True,
    )

    objects = ArticleManager()

    class Meta:
        verbose_name = _("article")
        verbose_name_plural = _("articles")
        permissions = [
            ("approve_article", _("Can approve articles")),
            ("review_article", _("Is asked to review articles")),
        ]
        indexes = [
            GinIndex(fields=["words"], name="article_by_words"),
            GinIndex(fields=["tags"], name="article_by_tags"),
            models.Index(fields=["status", "id"], name="article_by_status"),
            models.Index(fields=["publish_state", "id"], name="article_by_publish_state"),
            models.Index(fields=["updated_at", "id"], name="article_by_change"),
        ]
        constraints = [
            build_choices_constraint("status", Status, name="article_status_is_known"),
            build_choices_constraint(
                "publish_state", PublishState, name="article_publish_state_is_known"
            ),
            models.CheckConstraint(condition=~Q(title=""), name="article_has_a_title"),
            # Makes creation idempotent, for a double click on Add or a repeated API call.
            models.UniqueConstraint(
                fields=["author", "creation_key"],
                condition=~Q(creation_key=""),
                name="one_article_per_key",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def admin_url(self) -> str:
        # reverse() would make the dispatcher import every view to build one URL.
        return f"{settings.SITE_URL}/admin/publishing/article/{self.pk}/change/"

    @property
    def latest_revision(self) -> Revision:
        return self.revisions.get(number=self.revision)

    @property
    def was_once_approved(self) -> bool:
        return self.placements.filter(publications__isnull=False).exists()

    @transition(field=status, source=Status.DRAFT, target=Status.IN_REVIEW)
    def submit(self) -> None:
        """Request a review."""

    @transition(field=status, source=Status.values, target=Status.APPROVED)
    def approve(self) -> None:
        """Approve from any status: review is optional, and a rejected revision can be requeued."""

    @transition(field=status, source=[Status.IN_REVIEW, Status.APPROVED], target=Status.DRAFT)
    def reopen(self) -> None:
        """Return to draft: after a review, after an edit, or when the approval is withdrawn."""


class Revision(ArticleContent):
    """An immutable, numbered snapshot of an article. Only revisions are sent."""

    article = models.ForeignKey(Article, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField(_("number"))
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("author"), related_name="+"
    )
    created_at = models.DateTimeField(_("created"), db_default=Now())

    class Meta:
        verbose_name = _("revision")
        verbose_name_plural = _("revisions")
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["article", "number"], name="one_revision_per_number")
        ]
        triggers = [IntegrityTrigger(name="revision_is_immutable", operation=pgtrigger.Update)]

    def __str__(self) -> str:
        return f"{self.title} · {self.number}"
