"""The password reset and API token URLs, included under /admin/."""

from django.contrib import admin
from django.contrib.auth.views import PasswordResetCompleteView, PasswordResetDoneView
from django.urls import path

from ops.accounts.passwords import PasswordResetConfirmView, PasswordResetView
from ops.accounts.tokens import api_token_view

# Django's login and password reset pages reverse these URL names.
urlpatterns = [
    path("password_reset/", PasswordResetView.as_view(), name="admin_password_reset"),
    path("password_reset/done/", PasswordResetDoneView.as_view(), name="password_reset_done"),
    path(
        "reset/<uidb64>/<token>/", PasswordResetConfirmView.as_view(), name="password_reset_confirm"
    ),
    path("reset/done/", PasswordResetCompleteView.as_view(), name="password_reset_complete"),
    path("api_token/", admin.site.admin_view(api_token_view), name="api-token"),
]
