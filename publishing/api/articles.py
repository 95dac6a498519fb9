"""The article and image endpoints. View docstrings are published in the OpenAPI schema."""

from django.core.exceptions import ValidationError
from django.db.models import Prefetch
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, permissions, status, views
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from publishing import actions
from publishing.actions.guards import attach_errors_to_field
from publishing.api.base import (
    IDEMPOTENCY_KEY_HEADER,
    NoteSerializer,
    OperationViewSet,
    get_idempotency_key,
    get_request_user,
)
from publishing.api.filters import ArticleFilter
from publishing.api.publications import PUBLICATIONS_WITHOUT_TEXT
from publishing.api.serializers.announcements import (
    AnnouncementActionSerializer,
    AnnouncementSerializer,
)
from publishing.api.serializers.articles import (
    ArticleChangesSerializer,
    ArticleSerializer,
    ImageSerializer,
    ImageUploadSerializer,
    JournalEntrySerializer,
    NewArticleSerializer,
    RestoreRevisionSerializer,
    ReturnToAuthorSerializer,
    ReviewActionSerializer,
    RevisionSerializer,
)
from publishing.models import Announcement, Article
from publishing.notify.status import build_announcement_status


@extend_schema(tags=["articles"])
class ArticleViewSet(OperationViewSet[Article]):
    """Articles, each with its publications."""

    queryset = Article.objects.prefetch_related(
        "destinations", Prefetch("placements__publications", PUBLICATIONS_WITHOUT_TEXT)
    )
    serializer_class = ArticleSerializer
    filterset_class = ArticleFilter

    @extend_schema(request=NewArticleSerializer, parameters=[IDEMPOTENCY_KEY_HEADER])
    def create(self, request: Request) -> Response:
        """Create a draft."""
        changes = NewArticleSerializer.parse_request(request)
        article = actions.create_article(self.user, changes, key=get_idempotency_key(request))
        return self.build_response(article, status.HTTP_201_CREATED)

    @extend_schema(request=ArticleChangesSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Edit the working copy. Live and scheduled revisions do not change."""
        changes = ArticleChangesSerializer.parse_request(request, partial=True)
        preconditions = {name: changes.pop(name, None) for name in ("revision", "version")}
        article = actions.edit_article(self.user, self.get_object(), changes, **preconditions)
        return self.build_response(article)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete an article that was never approved."""
        actions.delete_article(self.user, self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=ReviewActionSerializer)
    @action(["post"], detail=True, url_path="submit")
    def submit_for_review(self, request: Request, pk: str) -> Response:
        """Submit the article for review."""
        article = self.get_object()
        arguments = ReviewActionSerializer.parse_request(request)
        actions.submit_for_review(self.user, article, **arguments)
        return self.build_response(article)

    @extend_schema(request=ReturnToAuthorSerializer)
    @action(["post"], detail=True, url_path="return")
    def return_to_author(self, request: Request, pk: str) -> Response:
        """Return the article to its author, with a note that says what to change."""
        article = self.get_object()
        arguments = ReturnToAuthorSerializer.parse_request(request)
        actions.return_to_author(self.user, article, **arguments)
        return self.build_response(article)

    @extend_schema(request=ReviewActionSerializer)
    @action(["post"], detail=True, url_path="approve")
    def approve_article(self, request: Request, pk: str) -> Response:
        """Queue the revision for each destination where it is not yet live or pending."""
        article = self.get_object()
        arguments = ReviewActionSerializer.parse_request(request)
        actions.approve_article(self.user, article, **arguments)
        return self.build_response(article)

    @extend_schema(request=NoteSerializer)
    @action(["post"], detail=True, url_path="cancel")
    def cancel_publications(self, request: Request, pk: str) -> Response:
        """Cancel all pending publications of the article."""
        article = self.get_object()
        arguments = NoteSerializer.parse_request(request)
        actions.cancel_pending_publications(self.user, article, **arguments)
        return self.build_response(article)

    @extend_schema(request=RestoreRevisionSerializer)
    @action(["post"], detail=True, url_path="restore")
    def restore_revision(self, request: Request, pk: str) -> Response:
        """Copy the content of an earlier revision to a new revision."""
        arguments = RestoreRevisionSerializer.parse_request(request)
        if not (source := self.get_object().revisions.filter(number=arguments["number"]).first()):
            raise ValidationError({"number": _("The article has no such revision.")})
        article = actions.restore_revision(self.user, source, revision=arguments["revision"])
        return self.build_response(article)

    @extend_schema(responses=RevisionSerializer(many=True), filters=False)
    @action(detail=True, url_path="revisions")
    def list_revisions(self, request: Request, pk: str) -> Response:
        """List the article's revisions."""
        return self.build_page_response(self.get_object().revisions.all(), RevisionSerializer)

    @extend_schema(responses=JournalEntrySerializer(many=True), filters=False)
    @action(detail=True, url_path="journal")
    def list_journal_entries(self, request: Request, pk: str) -> Response:
        """List the article's journal: each event with its actor, time and note."""
        entries = self.get_object().journal.select_related("actor")
        return self.build_page_response(entries, JournalEntrySerializer)

    @extend_schema(responses=AnnouncementSerializer)
    @action(detail=True, url_path="announcement")
    def retrieve_announcement(self, request: Request, pk: str) -> Response:
        """Get the progress of the announcement to subscribers. It exists once a post is live."""
        return build_announcement_response(self.get_object())

    @extend_schema(request=AnnouncementActionSerializer, responses=AnnouncementSerializer)
    @action(["post"], detail=True, url_path="announcement/send")
    def send_announcement(self, request: Request, pk: str) -> Response:
        """Send the announcement without its delay, or continue it after a cancellation."""
        article = self.get_object()
        arguments = AnnouncementActionSerializer.parse_request(request)
        actions.send_announcement(self.user, article, **arguments)
        return build_announcement_response(article)

    @extend_schema(request=AnnouncementActionSerializer, responses=AnnouncementSerializer)
    @action(["post"], detail=True, url_path="announcement/cancel")
    def cancel_announcement(self, request: Request, pk: str) -> Response:
        """Cancel every message of the announcement that has not left."""
        article = self.get_object()
        arguments = AnnouncementActionSerializer.parse_request(request)
        actions.cancel_announcement(self.user, article, **arguments)
        return build_announcement_response(article)


def build_announcement_response(article: Article) -> Response:
    """Return the status of the announcement of `article`, or raise NotFound if it has none."""
    if not (announcement := Announcement.objects.filter(article=article).first()):
        raise NotFound(_("The article has not been published, so it has no announcement."))
    return Response(AnnouncementSerializer(build_announcement_status(announcement)).data)


class ImageUploadView(views.APIView):
    permission_classes = [permissions.IsAuthenticated]
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(
        tags=["articles"], request=ImageUploadSerializer, responses={201: ImageSerializer}
    )
    def post(self, request: Request) -> Response:
        """Upload an image. Use its `id` as an article's `cover`, or its `url` in the `body`."""
        upload = ImageUploadSerializer.parse_request(request)["file"]
        with attach_errors_to_field("file"):
            image = actions.upload_image(get_request_user(request), upload)
        return Response(ImageSerializer(image).data, status.HTTP_201_CREATED)
