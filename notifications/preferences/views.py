"""The page that an unsubscribe link opens."""

from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import translation
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notifications.kinds.registry import KINDS
from notifications.preferences.actions import unsubscribe_recipient
from notifications.preferences.unsubscribe import UnsubscribeLink


@csrf_exempt  # A mail client's one-click POST has no cookie. The token authenticates it.
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe_view(request: HttpRequest) -> HttpResponse:
    """Ask for confirmation on GET and unsubscribe on POST, since mail scanners follow links."""
    try:
        link = UnsubscribeLink.from_token(request.GET.get("token", ""))
        kind = KINDS[link.kind]
    except BadSignature, KeyError:
        return render(request, "recipient/broken_link.html", status=404)
    if is_confirmed := request.method == "POST":
        unsubscribe_recipient(link.user_id, kind.name)
    context = {"kind": kind, "done": is_confirmed}
    with translation.override(link.language):
        response = render(request, "recipient/unsubscribe.html", context)
    response["Content-Language"] = link.language
    return response
