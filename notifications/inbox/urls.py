"""The routes of the recipient's pages and API."""

from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache
from rest_framework.views import APIView

from notifications.api import inbox, preferences, stream
from notifications.channels.telegram.views import TelegramView
from notifications.inbox.views import bell_view, inbox_view, settings_view, staff_inbox_view


def _build_api_path(route: str, view: type[APIView], name: str) -> URLPattern:
    return path(f"api/v1/inbox/{route}", never_cache(view.as_view()), name=name)


app_name = "recipient"
urlpatterns = [
    path("inbox/", inbox_view, name="inbox-page"),
    path("inbox/settings/", settings_view, name="settings-page"),
    path("inbox/bell/", bell_view, name="bell"),
    path("inbox/mine/", staff_inbox_view, name="own-inbox"),
    _build_api_path("", inbox.InboxView, "inbox"),
    _build_api_path("unread/", inbox.UnreadView, "unread"),
    _build_api_path("<int:pk>/read/", inbox.ReadView, "read"),
    _build_api_path("read_all/", inbox.ReadAllView, "read-all"),
    _build_api_path("stream/", stream.StreamView, "stream"),
    _build_api_path("settings/", preferences.SettingsView, "settings"),
    _build_api_path("telegram/", TelegramView, "telegram"),
    _build_api_path("link/", inbox.OwnLinkView, "link"),
    path("api/v1/inbox_links/", never_cache(inbox.LinkOnBehalfView.as_view()), name="links"),
]
