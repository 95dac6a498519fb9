"""The password reset views and the login lockout page."""

from typing import Any
from urllib.parse import urlsplit

from axes.utils import reset as reset_failed_logins
from django.conf import settings
from django.contrib.auth import views
from django.contrib.auth.forms import PasswordResetForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from config.common.api.policies import consume_rate_limit

MAX_RESET_EMAILS_PER_HOUR = 3


class RateLimitedPasswordResetForm(PasswordResetForm):
    """Limits the reset emails per address, and builds their links from SITE_URL."""

    def send_mail(self, *args: Any, **kwargs: Any) -> None:
        """Send the email, or silently skip it above the rate limit.

        The response is the same in both cases, so it does not reveal whether an account exists.
        """
        address = self.cleaned_data["email"].casefold()
        if not consume_rate_limit(f"reset:{address}", MAX_RESET_EMAILS_PER_HOUR, period=3600):
            super().send_mail(*args, **kwargs)

    def save(self, *args: Any, **options: Any) -> None:
        site_url = urlsplit(settings.SITE_URL)
        options |= {"domain_override": site_url.netloc, "use_https": site_url.scheme == "https"}
        super().save(*args, **options)


class PasswordResetView(views.PasswordResetView):
    """Shows the reset form or, if EMAIL_URL is not set, a page that says so."""

    form_class = RateLimitedPasswordResetForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if settings.EMAIL_URL:
            return super().dispatch(request, *args, **kwargs)
        return render(request, "admin/accounts/no_email.html", {"title": self.title})


class PasswordResetConfirmView(views.PasswordResetConfirmView):
    """Sets the new password, and clears the user's login lockout."""

    def form_valid(self, form: Any) -> HttpResponse:
        reset_failed_logins(username=form.user.get_username())
        return super().form_valid(form)


def lockout_view(request: HttpRequest, *args: Any) -> HttpResponse:
    """Render the lockout page with status 429. This is the AXES_LOCKOUT_CALLABLE."""
    context = {
        "title": _("Too many failed logins"),
        "minutes": settings.AXES_COOLOFF_TIME.seconds // 60,
    }
    return render(request, "admin/accounts/locked_out.html", context, status=429)
