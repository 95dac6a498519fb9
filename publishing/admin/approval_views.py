"""Approval in the admin, with a confirmation page for an approval that has a risk."""

from django import forms
from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from config.common.admin import (
    get_staff_user,
    is_confirmed,
    render_confirmation_page,
    report_errors_as_messages,
)
from publishing import actions
from publishing.actions.approval import format_doubt_message
from publishing.actions.approval_plan import ApprovalPlan, build_approval_plan
from publishing.actions.guards import ARTICLE_CHANGED, MAX_NOTE_LENGTH
from publishing.admin.article_form import APPROVE_LABELS, get_timing
from publishing.admin.links import get_article_url
from publishing.models import Article, Destination, PublishState

# The session key of a note that was typed for an article, and that no action has recorded yet.
NOTE_SESSION_KEY = "note:{pk}"


class ApprovalForm(forms.Form):
    """The note on the confirmation page."""

    note = forms.CharField(
        label=_("Comment"),
        required=False,
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 3}),
    )


def approve_or_request_confirmation(
    request: HttpRequest, article: Article, note: str
) -> HttpResponse:
    """Approve the saved `article`, or redirect to the confirmation page if that has a risk."""
    if build_approval_plan(get_staff_user(request), article).risk_token:
        request.session[NOTE_SESSION_KEY.format(pk=article.pk)] = note
        return redirect("admin:publishing_article_approve", article.pk, article.version)
    approve_and_report(request, article, note, risk_token="")
    return redirect(get_article_url(article.pk))


def approval_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, version: int
) -> HttpResponse:
    """Confirm and approve `version` of the article `pk`. Any other version is refused."""
    article = get_object_or_404(Article, pk=pk)
    if article.version != version:
        messages.warning(request, f"{ARTICLE_CHANGED} {_('Nothing was approved.')}")
        return redirect(get_article_url(pk))
    note_key = NOTE_SESSION_KEY.format(pk=pk)
    data = request.POST if is_confirmed(request) else None
    form = ApprovalForm(data, initial={"note": request.session.get(note_key, "")})
    if form.is_valid():
        request.session[note_key] = note = form.cleaned_data["note"]
        with report_errors_as_messages(request):
            approve_and_report(request, article, note, request.POST.get("risk_token", ""))
            del request.session[note_key]
    elif (plan := build_approval_plan(get_staff_user(request), article)).risk_token:
        return render_approval_confirmation(model_admin, request, article, plan, form)
    return redirect(get_article_url(pk))


def approve_and_report(request: HttpRequest, article: Article, note: str, risk_token: str) -> None:
    """Approve `article` as it was loaded, and add messages that name each skipped destination."""
    user = get_staff_user(request)
    skipped = build_approval_plan(user, article).skipped
    queued = actions.approve_article(
        user,
        article,
        revision=article.revision,
        version=article.version,
        note=note,
        risk_token=risk_token,
    )
    messages.success(
        request, _("Approved.") if queued else _("Approved. There is nothing new to send.")
    )
    for destination in skipped:
        messages.warning(request, format_skip_message(article, destination))


def format_skip_message(article: Article, destination: Destination) -> str:
    """Return why `destination` was skipped, and whether an earlier approval is queued for it."""
    sentences = [
        _("This approval skips “%(destination)s”.") % {"destination": destination},
        format_doubt_message(destination),
    ]
    if article.placements.filter(
        destination=destination, publications__publish_state=PublishState.APPROVED
    ).exists():
        sentences.append(
            str(_("The version approved earlier will still go out there, at its time."))
        )
    return " ".join(sentences)


def render_approval_confirmation(
    model_admin: ModelAdmin[Article],
    request: HttpRequest,
    article: Article,
    plan: ApprovalPlan,
    form: ApprovalForm,
) -> HttpResponse:
    """Render the page that states the risks of `plan` and lists its destinations."""
    warnings = []
    if plan.attempts_in_doubt:
        message = _(
            "The article may already be live on: %(destinations)s. Approving makes a new post "
            "there, so readers may see it twice. Check the destination first."
        )
        warnings.append(message % {"destinations": ", ".join(map(str, plan.attempts_in_doubt))})
    if plan.sends_empty_body:
        warnings.append(str(_("The article is saved, but its text is empty.")))
    placements = article.placements.filter(destination__in=plan.attempts_in_doubt)
    placements_in_doubt = {placement.destination: placement for placement in placements}
    timing = get_timing(article)
    return render_confirmation_page(
        model_admin,
        request,
        plan.destinations,
        describe=lambda destination: render_to_string(
            "admin/publishing/includes/approval_item.html",
            {
                "article": article,
                "destination": destination,
                "placement_in_doubt": placements_in_doubt.get(destination),
                "timing": timing,
                "time_zone": timezone.get_current_timezone_name(),
            },
        ),
        title=_("Send it again?") if plan.attempts_in_doubt else _("Publish without a text?"),
        warning=" ".join(warnings),
        danger=bool(plan.attempts_in_doubt),
        button=APPROVE_LABELS[timing],
        form=form,
        hidden={"risk_token": plan.risk_token},
        back=get_article_url(article.pk),
    )
