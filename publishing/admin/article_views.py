"""The admin views that edit, preview and delete an article."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from config.common.admin import (
    OPERATION_ERRORS,
    format_operation_error,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_confirmation_page,
    report_errors_as_messages,
    report_errors_on_form,
)
from config.common.errors import ConflictError, require_permission
from config.common.reasons import format_reason
from publishing import actions
from publishing.admin.approval_views import NOTE_SESSION_KEY, approve_or_request_confirmation
from publishing.admin.article_form import (
    APPROVE_LABELS,
    EDITOR_LABELS,
    NEW_ARTICLE_VERSION,
    ArticleForm,
)
from publishing.admin.card import build_card_context
from publishing.admin.history import get_changes_since, list_schedule_differences
from publishing.admin.links import get_article_list_url, get_article_url
from publishing.content.html import list_content_losses
from publishing.content.validation import build_slug, clean_changes
from publishing.delivery.payloads import render_preview
from publishing.destinations.base import Unfit
from publishing.models import Article, Destination, Revision
from publishing.models.article import TEXT_FIELDS

CREATION_KEY_PATTERN = re.compile(r"[0-9a-f]{32}")
# The session key of the list of browser backups whose input has been saved.
SAVED_BACKUPS_SESSION_KEY = "saved_backups"


def change_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int | None = None
) -> HttpResponse:
    """Edit the article `pk` or, if `pk` is None, the one that the `key` query parameter creates.

    Every button saves the content before it runs its action, so a failed action loses no input.
    """
    user, key = get_staff_user(request), get_creation_key(request)
    is_submitted = request.method == "POST"
    if pk is None or is_submitted:
        require_permission(user, f"publishing.{'add' if pk is None else 'change'}_article")
    lookup = {"author": user, "creation_key": key} if pk is None else {"pk": pk}
    article = Article.objects.filter(**lookup).first()
    if not is_submitted and pk is None and article:
        messages.info(request, _("The form that you returned to has already created this article."))
        return redirect(get_article_url(article.pk))
    if not is_submitted and pk is not None and not article:
        raise Http404
    form = ArticleForm(request.POST if is_submitted else None, article=article)
    if (article or pk is None) and form.is_valid():
        with report_errors_on_form(form):
            article = save_article_form(request, form, key)
            return run_review_action(request, article, form)
    if is_submitted and (article or pk is not None):
        article = reload_or_report_deleted(article, form)
    form.initial["note"] = request.session.pop(NOTE_SESSION_KEY.format(pk=pk), "")
    context = build_change_context(user, article, form, key)
    context["saved_backups"] = request.session.pop(SAVED_BACKUPS_SESSION_KEY, [])
    return render_admin_page(model_admin, request, "admin/publishing/article.html", **context)


def get_creation_key(request: HttpRequest) -> str:
    """Return the `key` query parameter, or a new idempotency key if it is absent or malformed.

    The key is in the URL, so that the browser's history entry keeps it.
    """
    key = request.GET.get("key", "")
    return key if CREATION_KEY_PATTERN.fullmatch(key) else uuid4().hex


def get_creation_url(key: str) -> str:
    return reverse("admin:publishing_article_add", query={"key": key})


def save_article_form(request: HttpRequest, form: ArticleForm, key: str) -> Article:
    """Create or edit the article from the valid `form`, and update the form's hidden fields."""
    user = get_staff_user(request)
    if form.article:
        expected_version = form.cleaned_data["replaces"] or form.cleaned_data["version"]
        try:
            article = actions.edit_article(
                user, form.article, form.changes, version=expected_version
            )
        except ConflictError:
            if expected_version != NEW_ARTICLE_VERSION:
                raise
            message = _("This form has already created “%(title)s”, with other content.")
            raise ConflictError(message % {"title": form.article.title}) from None
    else:
        article = actions.create_article(user, form.changes, key=key)
    form.update_hidden_fields(version=article.version, revision=article.revision)
    form.saved = True
    for loss in list_content_losses(form.cleaned_data["body"]):
        messages.warning(request, loss)
    if backup_key := form.cleaned_data["backup_key"]:
        saved_backups = request.session.get(SAVED_BACKUPS_SESSION_KEY, [])
        request.session[SAVED_BACKUPS_SESSION_KEY] = [*saved_backups, backup_key]
    return article


def run_review_action(request: HttpRequest, article: Article, form: ArticleForm) -> HttpResponse:
    """Run the action of the button that submitted `form`, and redirect to the next page."""
    user, note = get_staff_user(request), form.cleaned_data["note"]
    match form.data.get("intent"):
        case "approve":
            return approve_or_request_confirmation(request, article, note)
        case "submit":
            actions.submit_for_review(user, article, revision=article.revision, note=note)
            messages.success(request, _("Sent for review."))
        case "return":
            actions.return_to_author(user, article, revision=article.revision, note=note)
            messages.success(request, _("Returned to the author."))
        case _:
            # A plain save does not record the note, so the next page prefills it.
            request.session[NOTE_SESSION_KEY.format(pk=article.pk)] = note
            messages.success(request, _("Saved."))
    return redirect(get_article_url(article.pk))


def reload_or_report_deleted(article: Article | None, form: ArticleForm) -> Article | None:
    """Return `article` reloaded. If it is deleted, make `form` a new article's and return None."""
    if article and (reloaded := Article.objects.filter(pk=article.pk).first()):
        return reloaded
    form.add_error(None, _("This draft has been deleted. Save your text as a new article."))
    form.update_hidden_fields(version=NEW_ARTICLE_VERSION, revision="")
    form.saved = False
    return None


def build_change_context(
    user: User, article: Article | None, form: ArticleForm, key: str
) -> dict[str, Any]:
    """Return the context of article.html. `key` is the creation key, used if `article` is None."""
    context: dict[str, Any] = {
        "form": form,
        "editor_labels": EDITOR_LABELS,
        "approve_labels": APPROVE_LABELS,
        "form_url": get_article_url(article.pk) if article else get_creation_url(key),
    }
    if article is None:
        return context | {
            "title": _("New article"),
            "can_edit": True,
            "can_approve": user.has_perm("publishing.approve_article"),
        }
    context |= build_card_context(article, user)
    context |= {"title": article.title, "can_edit": user.has_perm("publishing.change_article")}
    if form.is_bound and str(form["version"].value()) != str(article.version):
        context |= build_conflict_context(article, form)
    return context


def build_conflict_context(article: Article, form: ArticleForm) -> dict[str, Any]:
    """Return what saving the stale `form` would overwrite in `article`."""
    is_creation_form = form.cleaned_data.get("version") == NEW_ARTICLE_VERSION
    return {
        "conflict": True,
        "changes": get_changes_since(article, form.cleaned_data.get("revision")),
        "schedule_differences": list_schedule_differences(article, form.cleaned_data),
        "new_article_url": get_creation_url(uuid4().hex) if is_creation_form else "",
    }


def card_view(model_admin: ModelAdmin[Article], request: HttpRequest, pk: int) -> HttpResponse:
    """Render the status fragments of the article `pk`, which status.js polls."""
    article = get_object_or_404(Article.objects.defer("body"), pk=pk)
    context = build_card_context(article, get_staff_user(request))
    return render(request, "admin/publishing/includes/live.html", context)


def upload_view(model_admin: ModelAdmin[Article], request: HttpRequest) -> HttpResponse:
    """Store the uploaded `image`, and respond with JSON: `{id, url}` or `{error}`."""
    try:
        if "image" not in request.FILES:
            raise ValidationError(_("Choose an image file."))
        image = actions.upload_image(get_staff_user(request), request.FILES["image"])  # type: ignore[arg-type]
    except OPERATION_ERRORS as error:
        return JsonResponse({"error": format_operation_error(error)}, status=400)
    return JsonResponse({"id": image.pk, "url": image.get_absolute_url()}, status=201)


def delete_view(model_admin: ModelAdmin[Article], request: HttpRequest, pk: int) -> HttpResponse:
    """Delete the article `pk` after a confirmation page."""
    article = get_object_or_404(Article, pk=pk)
    if not is_confirmed(request):
        return render_confirmation_page(
            model_admin,
            request,
            [article],
            title=_("Delete the draft?"),
            warning=_("Its revisions and its journal are deleted too. This cannot be undone."),
            button=_("Delete"),
            danger=True,
            back=get_article_url(pk),
        )
    with report_errors_as_messages(request):
        actions.delete_article(get_staff_user(request), article)
        messages.success(request, _("The draft was deleted."))
        return redirect(get_article_list_url())
    return redirect(get_article_url(pk))


@dataclass(frozen=True)
class DestinationPreview:
    """The `text` that `destination` would receive, or the `error` if it cannot accept it."""

    destination: Destination
    text: str = ""
    error: str = ""


def preview_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int | None = None
) -> HttpResponse:
    """Preview the stored article `pk` or, on a POST, the submitted form. Nothing is saved."""
    article = None if pk is None else Article.objects.filter(pk=pk).first()
    if pk is not None and not article and request.method != "POST":
        raise Http404
    context: dict[str, Any] = {"title": _("Preview"), "original": article}
    if article and request.method != "POST":
        context |= build_preview_context(article.latest_revision, article.destinations.all())
    else:
        context["form"] = form = ArticleForm(request.POST, article=article)
        if form.is_valid():
            with report_errors_on_form(form):
                revision = build_unsaved_revision(form)
                context |= build_preview_context(revision, form.changes["destinations"])
                context["losses"] = list_content_losses(form.cleaned_data["body"])
    return render_admin_page(model_admin, request, "admin/publishing/preview.html", **context)


def build_unsaved_revision(form: ArticleForm) -> Revision:
    """Return the revision that saving `form` would result in, or raise ValidationError."""
    values = clean_changes(form.changes)
    values["slug"] = values["slug"] or build_slug(values["title"])
    content = {name: values[name] for name in TEXT_FIELDS}
    if article := form.article:
        number = article.revision if content == article.text else article.revision + 1
        return Revision(article=article, number=number, **content)
    return Revision(article=Article(pk=0, created_at=timezone.now()), number=1, **content)


def build_preview_context(
    revision: Revision, destinations: Iterable[Destination]
) -> dict[str, Any]:
    """Return the context of preview.html, with `revision` rendered for each of `destinations`."""
    previews = []
    for destination in destinations:
        try:
            preview = DestinationPreview(destination, text=render_preview(revision, destination))
        except Unfit as error:
            message = f"{format_reason(error.reason)} {error.detail}"
            preview = DestinationPreview(destination, error=message)
        previews.append(preview)
    return {"revision": revision, "previews": previews}
