from django.urls import path
from rest_framework.routers import SimpleRouter

from publishing.api.articles import ArticleViewSet, ImageUploadView
from publishing.api.destinations import DestinationViewSet, GlobalPauseViewSet
from publishing.api.publications import PublicationViewSet

router = SimpleRouter()
router.register("articles", ArticleViewSet)
router.register("publications", PublicationViewSet)
router.register("destinations", DestinationViewSet)

urlpatterns = [
    *router.urls,
    path("images/", ImageUploadView.as_view()),
    path("sending/", GlobalPauseViewSet.as_view({"get": "retrieve"})),
    path("sending/pause/", GlobalPauseViewSet.as_view({"post": "pause_all"})),
    path("sending/resume/", GlobalPauseViewSet.as_view({"post": "resume_all"})),
]
