"""The recipient's pages. They contain no personal data: their scripts load it from the API."""

from typing import Any

from django.conf import settings
from django.contrib.admin.views.decorators import staff_member_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import translation
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from notifications.contacts.validators import get_time_zone_names
from notifications.inbox.authentication import build_page_links, create_link_identity
from notifications.kinds.registry import LOCALES, get_language_code
from notifications.models import Contact

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@require_safe
def inbox_view(request: HttpRequest) -> HttpResponse:
    """Render the inbox page."""
    return render_recipient_page(request, "recipient/inbox.html")


@require_safe
def settings_view(request: HttpRequest) -> HttpResponse:
    """Render the settings page. Its time zone choices are UTC and the geographic names."""
    names = (name for name in get_time_zone_names() if "/" in name and not name.startswith("Etc/"))
    return render_recipient_page(
        request,
        "recipient/settings.html",
        time_zones=["UTC", *sorted(names)],
        languages=settings.LANGUAGES,
    )


@require_safe
def bell_view(request: HttpRequest) -> HttpResponse:
    """Render the markup that the widget puts in its shadow root."""
    return render_recipient_page(request, "recipient/bell.html")


@never_cache
@staff_member_required
def staff_inbox_view(request: HttpRequest) -> HttpResponse:
    """Redirect a staff user, who has no platform JWT, to a signed link to their inbox."""
    contact = get_object_or_404(Contact, account=request.user.pk)
    return redirect(build_page_links(create_link_identity(contact.user_id)).inbox_url)


def render_recipient_page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """Render `template` in the language of the `lang` query parameter, with security headers."""
    requested_language = get_language_code(request.GET.get("lang", ""))
    language = requested_language if requested_language in LOCALES else request.LANGUAGE_CODE
    with translation.override(language):
        response = render(request, template, context)
    response["Content-Language"] = language
    response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    # A page needs `window.opener` to request a new link token from the bell that opened it.
    response["Cross-Origin-Opener-Policy"] = "unsafe-none"
    return response
