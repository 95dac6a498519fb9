"""Serializers for articles, their revisions, journal and images."""

from datetime import datetime
from typing import Any

from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request

from config.common.api.serializers import BoundedListField, StrictSerializer
from publishing.api.base import NoteSerializer
from publishing.api.serializers.publications import PublicationSerializer
from publishing.content.html import list_content_losses
from publishing.models import Article, Destination, Image, JournalEntry, Revision
from publishing.models.article import TEXT_FIELDS


class AwareDateTimeField(serializers.DateTimeField):
    """Requires a UTC offset, because assuming the wrong time zone could publish hours early."""

    def to_internal_value(self, value: Any) -> datetime:
        timestamp = super().to_internal_value(value)
        if (parsed := parse_datetime(value)) is None or parsed.tzinfo is None:
            raise serializers.ValidationError(
                _("Give the time with its offset from UTC, as in 2027-03-01T09:00:00+03:00.")
            )
        return timestamp


@extend_schema_field(OpenApiTypes.BINARY)
class BinaryFileField(serializers.FileField):
    """A FileField that the OpenAPI schema describes as binary content."""


class ArticleSerializer(serializers.ModelSerializer[Article]):
    publications = serializers.SerializerMethodField()
    # Omits the model's regex from the schema, where clients would read it as ASCII-only.
    slug = serializers.CharField()

    class Meta:
        model = Article
        fields = (
            *("id", "revision", "version", "status", "publish_state", *TEXT_FIELDS),
            *("destinations", "publish_at", "author", "created_at", "updated_at", "publications"),
        )

    @extend_schema_field(PublicationSerializer(many=True))
    def get_publications(self, article: Article) -> Any:
        publications = [
            publication
            for placement in article.placements.all()
            for publication in placement.publications.all()
        ]
        publications.sort(key=lambda publication: publication.pk)
        return PublicationSerializer(publications, many=True, context=self.context).data


class NewArticleSerializer(StrictSerializer):
    """The fields of a new article."""

    title = serializers.CharField()
    summary = serializers.CharField(required=False, allow_blank=True)
    body = serializers.CharField(required=False, allow_blank=True, help_text="HTML.")
    slug = serializers.CharField(required=False, allow_blank=True)
    tags = BoundedListField(
        child=serializers.CharField(allow_blank=True), max_length=100, required=False
    )
    cover = serializers.PrimaryKeyRelatedField(
        queryset=Image.objects.all(),
        pk_field=serializers.UUIDField(),
        required=False,
        allow_null=True,
    )
    destinations = BoundedListField(
        child=serializers.IntegerField(max_value=2**63 - 1, min_value=1),
        max_length=100,
        required=False,
    )
    publish_at = AwareDateTimeField(required=False, allow_null=True)

    def validate_body(self, body: str) -> str:
        if losses := list_content_losses(body):
            raise serializers.ValidationError(losses)
        return body

    def validate_destinations(self, ids: list[int]) -> list[Destination]:
        destinations = Destination.objects.in_bulk(ids)
        if missing_ids := sorted(set(ids) - destinations.keys()):
            message = _("There is no destination with the id %(id)s.")
            raise serializers.ValidationError([message % {"id": pk} for pk in missing_ids])
        return list(destinations.values())


class ArticleChangesSerializer(NewArticleSerializer):
    """The fields to change. Read-only fields are ignored."""

    revision = serializers.IntegerField(help_text="Refuse if the text has changed since this one.")
    version = serializers.IntegerField(help_text="Refuse if anything has changed since this one.")

    # A client may send back the whole body of a GET response.
    ignored_fields = frozenset(ArticleSerializer.Meta.fields)

    @classmethod
    def parse_request(cls, request: Request, *, partial: bool = False) -> Any:
        """Ignore a `body` that equals the stored one, which may predate a validation rule."""
        data = request.data
        if isinstance(data, dict) and "body" in data:
            article = (request.parser_context or {})["view"].get_object()
            data = {k: v for k, v in data.items() if (k, v) != ("body", article.body)}
        serializer = cls(data=data, partial=partial)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


@extend_schema_serializer(component_name="AboutRevision")
class ReviewActionSerializer(NoteSerializer):
    """An action that applies only if `revision` is still the latest."""

    revision = serializers.IntegerField(help_text="The newest revision that you have seen.")


@extend_schema_serializer(component_name="Returning")
class ReturnToAuthorSerializer(ReviewActionSerializer):
    """A request for changes. The note is required."""

    note = serializers.CharField(help_text="What the author should change.")


@extend_schema_serializer(component_name="Restoring")
class RestoreRevisionSerializer(StrictSerializer):
    """A request to restore revision `number`, if `revision` is still the latest."""

    number = serializers.IntegerField(help_text="The revision to restore.")
    revision = serializers.IntegerField(help_text="The newest revision that you have seen.")


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    slug = serializers.CharField()

    class Meta:
        model = Revision
        fields = ("number", *TEXT_FIELDS, "author", "created_at")


class JournalEntrySerializer(serializers.ModelSerializer[JournalEntry]):
    text = serializers.CharField()
    who = serializers.CharField()

    class Meta:
        model = JournalEntry
        fields = ("id", "event", "text", "note", "who", "actor", "publication", "created_at")


@extend_schema_serializer(component_name="Upload")
class ImageUploadSerializer(StrictSerializer):
    """A JPEG, PNG, WebP, GIF, AVIF or HEIC file."""

    file = BinaryFileField()


class ImageSerializer(serializers.ModelSerializer[Image]):
    url = serializers.URLField()

    class Meta:
        model = Image
        fields = ("id", "url", "width", "height")
