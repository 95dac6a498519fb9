"""The query parameters of the list endpoints."""

from datetime import UTC, datetime

from django import forms
from django.core.exceptions import ValidationError
from django_filters import rest_framework as filters

from publishing.models import Article, Destination, Publication, PublishState
from publishing.models.article import ArticleQuerySet


class IdFilter(filters.NumberFilter):  # type: ignore[misc]
    """Filters by an integer primary key of any size."""

    field_class = forms.IntegerField

    def get_max_validator(self) -> None:
        """Disable the maximum. The ORM returns no rows for a value outside the column's range."""


class ArticleFilter(filters.FilterSet):  # type: ignore[misc]
    status = filters.ChoiceFilter(choices=Article.Status.choices)
    publish_state = filters.ChoiceFilter(choices=PublishState.choices)
    destination = IdFilter("destinations__id")
    author = IdFilter("author__id")
    changed_since = filters.IsoDateTimeFilter(method="filter_changed_since")
    tag = filters.CharFilter(method="filter_by_tag")
    search = filters.CharFilter(method="filter_by_search")

    def filter_changed_since(
        self, articles: ArticleQuerySet, name: str, since: datetime
    ) -> ArticleQuerySet:
        try:
            # Convert to UTC, because PostgreSQL rejects offsets of 16 hours or more.
            return articles.filter(updated_at__gte=since.astimezone(UTC))
        except OverflowError:
            raise ValidationError({name: forms.DateTimeField().error_messages["invalid"]}) from None

    def filter_by_tag(self, articles: ArticleQuerySet, name: str, tag: str) -> ArticleQuerySet:
        return articles.filter_by_tag(tag)

    def filter_by_search(self, articles: ArticleQuerySet, name: str, text: str) -> ArticleQuerySet:
        return articles.search(text)

    class Meta:
        model = Article
        fields = ()


class PublicationFilter(filters.FilterSet):  # type: ignore[misc]
    publish_state = filters.ChoiceFilter(choices=PublishState.choices)
    article = IdFilter("placement__article__id")
    destination = IdFilter("placement__destination__id")

    class Meta:
        model = Publication
        fields = ("publish_key",)


class DestinationFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = Destination
        fields = ("kind", "is_active", "pause")
