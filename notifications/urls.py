"""The URL of the unsubscribe page."""

from django.urls import path

from notifications.preferences.unsubscribe import UNSUBSCRIBE_PATH
from notifications.preferences.views import unsubscribe_view

urlpatterns = [path(UNSUBSCRIBE_PATH, unsubscribe_view, name="unsubscribe")]
