"""The project's `admin.site`.

The pages are imported inside the methods, because they import other apps' admin modules, which
register their models on this site.
"""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path
from django.utils.translation import gettext_lazy as _

from config.common.admin import get_staff_user

# The most used apps come first in the menu. Unlisted apps follow in alphabetical order.
MENU_APP_ORDER = ("publishing", "notifications", "crm_ingest", "ops", "outbound", "auth")
# These models are listed first within their app.
PRIMARY_MODELS = ("Article", "Notification")


class VestnikAdminSite(admin.AdminSite):
    """An admin site with a home page of pending work, an ordered menu and the explanation page."""

    site_header = site_title = _("Vestnik")
    site_url = None
    enable_nav_sidebar = False
    index_title = _("What needs me now")
    index_template = "admin/home.html"

    def index(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> TemplateResponse:
        from ops.admin.home import build_home_panels

        return super().index(request, {"panels": build_home_panels(get_staff_user(request))})

    def get_urls(self) -> list[URLResolver | URLPattern]:
        from ops.admin.explain import explain_view

        explain_path = path("explain/", self.admin_view(explain_view), name="explain")
        return [explain_path, *super().get_urls()]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        ranks = {label: index for index, label in enumerate(MENU_APP_ORDER)}
        apps = super().get_app_list(request, app_label)
        for app in apps:
            app["models"].sort(key=lambda model: model["object_name"] not in PRIMARY_MODELS)
        return sorted(apps, key=lambda app: ranks.get(app["app_label"], len(ranks)))
