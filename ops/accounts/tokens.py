"""The page on which staff users create, replace and revoke their own API token."""

from django.contrib import admin
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from rest_framework.authtoken.models import Token

from config.common.admin import get_staff_user


def api_token_view(request: HttpRequest) -> TemplateResponse:
    """Show the user's token status, after creating or revoking the token if the POST requests it.

    A new key is shown only in the response that creates it.
    """
    user = get_staff_user(request)
    tokens = Token.objects.filter(user=user)
    new_key = ""
    if "make" in request.POST:
        with transaction.atomic():
            # The lock serializes the two requests of a double click.
            User.objects.select_for_update(no_key=True).get(pk=user.pk)
            tokens.delete()
            new_key = Token.objects.create(user=user).key
    elif "revoke" in request.POST:
        tokens.delete()
    context = {
        "title": _("API token"),
        "created_at": tokens.values_list("created", flat=True).first(),
        "new_key": new_key,
    }
    return TemplateResponse(
        request, "admin/accounts/token.html", admin.site.each_context(request) | context
    )
