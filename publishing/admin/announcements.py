"""The admin's actions on an article's announcement to subscribers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from django import forms
from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from config.common.admin.pages import (
    build_admin_path,
    get_staff_user,
    is_confirmed,
    render_confirmation_page,
    report_errors_as_messages,
)
from publishing import actions
from publishing.actions.announcements import ANNOUNCEMENT_PERMISSION
from publishing.admin.links import get_article_url
from publishing.models import Article


@dataclass(frozen=True)
class AnnouncementAction:
    """An operation on an announcement, and the text of its confirmation page."""

    operation: Callable[..., None]
    title: StrOrPromise
    warning: StrOrPromise
    button: StrOrPromise
    success_message: StrOrPromise


ANNOUNCEMENT_ACTIONS = {
    "send": AnnouncementAction(
        actions.send_announcement,
        title=_("Send the announcement now?"),
        warning=_(
            "Subscribers get the messages that they have not had yet. "
            "A sent message cannot be recalled."
        ),
        button=_("Send now"),
        success_message=_("The announcement is queued."),
    ),
    "cancel": AnnouncementAction(
        actions.cancel_announcement,
        title=_("Cancel the announcement?"),
        warning=_(
            "Every message that has not left is cancelled, and publishing the article again "
            "will not send it. The posts do not change."
        ),
        button=_("Do not send"),
        success_message=_("The messages that had not left are cancelled."),
    ),
}


def announcement_action_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, action: AnnouncementAction
) -> HttpResponse:
    """Apply `action` to the announcement of the article `pk`, after a confirmation page."""
    article = get_object_or_404(Article.objects.defer("body"), pk=pk)
    if not is_confirmed(request):
        return render_confirmation_page(
            model_admin,
            request,
            [article],
            title=action.title,
            warning=action.warning,
            button=action.button,
            note=True,
            back=get_article_url(pk),
        )
    with report_errors_as_messages(request):
        version, note = parse_version(request), request.POST.get("note", "")
        action.operation(get_staff_user(request), article, version=version, note=note)
        messages.success(request, action.success_message)
    return redirect(get_article_url(pk))


def parse_version(request: HttpRequest) -> int:
    """Return the query parameter `version`, or raise a ValidationError that names it."""
    try:
        return int(forms.IntegerField().clean(request.GET.get("version")))
    except ValidationError:
        raise ValidationError(
            _("The link has no valid “version”. Use the buttons on the article's card.")
        ) from None


def get_announcement_urls(model_admin: ModelAdmin[Article]) -> list[URLPattern]:
    """Return a URL pattern for each of ANNOUNCEMENT_ACTIONS."""
    return [
        build_admin_path(
            model_admin,
            f"<int:pk>/announcement/{name}/",
            partial(announcement_action_view, action=action),
            f"{name}_announcement",
            permission=ANNOUNCEMENT_PERMISSION,
        )
        for name, action in ANNOUNCEMENT_ACTIONS.items()
    ]
