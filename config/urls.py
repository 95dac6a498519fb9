"""The root URL configuration."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.decorators.cache import cache_page
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from config.common.api.errors import bad_request_view, not_found_view, server_error_view
from ops.admin.errors import page_not_found_view, permission_denied_view

api_urlpatterns: list[URLPattern | URLResolver] = [
    path("v1/", include("publishing.api.urls")),
    path("v1/", include("notifications.api.urls")),
    path("schema/", cache_page(600)(SpectacularJSONAPIView.as_view()), name="api-schema"),
    path("docs/", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
    re_path(r"^(?:docs)?$", RedirectView.as_view(pattern_name="api-docs")),
    re_path(r"", not_found_view),
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", include("ops.accounts.urls")),
    path("admin/", admin.site.urls),
    path("i18n/", include("django.conf.urls.i18n")),
    path("", include("ops.monitoring.health")),
    path("", include("publishing.urls")),
    path("", include("notifications.urls")),
    path("", include("notifications.inbox.urls")),
    path("api/", include(api_urlpatterns)),
]

handler400 = bad_request_view
handler403 = permission_denied_view
handler404 = page_not_found_view
handler500 = server_error_view
