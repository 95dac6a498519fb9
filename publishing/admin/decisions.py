"""The confirmation pages for decisions, opened from an article's card or from the list."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from config.common.admin import (
    get_staff_user,
    is_confirmed,
    render_confirmation_page,
    report_errors_as_messages,
)
from publishing import actions
from publishing.actions.decisions import (
    DECISION_UNAVAILABLE,
    DECISIONS,
    Decision,
    get_available_decisions,
)
from publishing.actions.guards import MAX_NOTE_LENGTH
from publishing.admin.links import get_article_url
from publishing.destinations.fields import validate_link
from publishing.models import Article, Placement, Publication, PublishState

MAX_PUBLICATIONS_PER_DECISION = 100
DECISION_RECORDED = _("%(about)s: your decision is recorded.")
PUBLICATIONS = (
    Publication.objects.select_related("revision", "placement__destination")
    .defer("payload", "revision__body")
    .order_by("pk")
)

# The attempt number that the user saw for each publication. In a request it is "12:1,13:2".
type SeenAttempts = dict[Publication, int]


class PostUrlField(forms.CharField):
    """The URL of a post on its destination."""

    widget = forms.URLInput
    default_validators = [validate_link]

    def __init__(self, *, required: bool) -> None:
        super().__init__(
            label=_("Link to the post") if required else _("Link to the post (optional)"),
            help_text=_("Subscribers get this link, and later revisions update this post."),
            required=required,
        )


class DecisionForm(forms.Form):
    """One note and, if the decision takes a URL, a URL for each publication."""

    def __init__(self, data: Any, decision: Decision, publications: list[Publication]) -> None:
        super().__init__(data)
        if decision.url:
            for publication in publications:
                field = PostUrlField(required=decision.url == "required")
                if len(publications) > 1:
                    field.label = f"{field.label}: {publication}"
                self.fields[f"url_{publication.pk}"] = field
        self.fields["note"] = forms.CharField(
            label=_("What did you find?") if decision.requires_note else _("Note (optional)"),
            required=decision.requires_note,
            max_length=MAX_NOTE_LENGTH,
            widget=forms.Textarea({"rows": 3}),
        )


class AdoptionForm(forms.Form):
    """The URL of an untracked post, and the revision that the user saw."""

    url = PostUrlField(required=False)
    revision = forms.IntegerField(widget=forms.HiddenInput)


def decision_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, decision_name: str
) -> HttpResponse:
    """Confirm and apply `decision_name`, from a button on the card of article `pk`."""
    publications = PUBLICATIONS.filter(revision__article=pk)
    seen_attempts = parse_seen_attempts(request.GET.get("seen", ""), publications)
    decision = DECISIONS.get(decision_name)
    if decision is None or not seen_attempts:
        raise Http404
    if not is_confirmed(request) and not all(
        publication.attempt == attempt
        and decision in get_available_decisions(publication, get_staff_user(request))
        for publication, attempt in seen_attempts.items()
    ):
        messages.warning(request, DECISION_UNAVAILABLE)
        return redirect(get_article_url(pk))
    return process_decision_form(model_admin, request, decision, seen_attempts, get_article_url(pk))


def list_decision_view(
    model_admin: ModelAdmin[Article],
    request: HttpRequest,
    articles: QuerySet[Article],
    *,
    decision: Decision,
) -> HttpResponse:
    """Confirm and apply `decision` as a list action, for the unknown publications of `articles`.

    It is applied only to the publications and attempts that the confirmation page showed.
    """
    return_url = request.get_full_path()
    if is_confirmed(request):
        seen_attempts = parse_seen_attempts(request.POST.get("seen", ""), PUBLICATIONS)
    else:
        publications = PUBLICATIONS.filter(
            publish_state=PublishState.UNKNOWN, placement__article__in=articles.order_by()
        )[: MAX_PUBLICATIONS_PER_DECISION + 1]
        seen_attempts = {publication: publication.attempt for publication in publications}
    if not seen_attempts:
        messages.warning(request, _("None of the selected articles needs a decision."))
        return redirect(return_url)
    if len(seen_attempts) > MAX_PUBLICATIONS_PER_DECISION:
        message = _("Decide about at most %(limit)s publications at a time.")
        messages.warning(request, message % {"limit": MAX_PUBLICATIONS_PER_DECISION})
        return redirect(return_url)
    return process_decision_form(model_admin, request, decision, seen_attempts, return_url)


def adoption_view(
    model_admin: ModelAdmin[Article], request: HttpRequest, pk: int, placement_id: int
) -> HttpResponse:
    """Confirm and record a post that was published after the restored backup was made."""
    placement = get_object_or_404(Placement, pk=placement_id, article=pk)
    data = request.POST if is_confirmed(request) else None
    form = AdoptionForm(data, initial={"revision": placement.article.revision})
    if not form.is_valid():
        decision = DECISIONS["confirm_published"]
        return render_confirmation_page(
            model_admin,
            request,
            [placement],
            title=decision.confirmation_title,
            warning=_(
                "Confirm only what you saw yourself. Nothing will be sent, and the text here will "
                "count as live, though the post may be newer. The next revision will overwrite "
                "the post."
            ),
            button=decision.label,
            form=form,
            note=True,
            back=get_article_url(pk),
        )
    with report_errors_as_messages(request):
        note = request.POST.get("note", "")
        actions.adopt_post(get_staff_user(request), placement, note=note, **form.cleaned_data)
        messages.success(request, DECISION_RECORDED % {"about": placement})
    return redirect(get_article_url(pk))


def process_decision_form(
    model_admin: ModelAdmin[Article],
    request: HttpRequest,
    decision: Decision,
    seen_attempts: SeenAttempts,
    return_url: str,
) -> HttpResponse:
    """Render the confirmation page or, if its form is valid, apply `decision` and redirect."""
    publications = list(seen_attempts)
    form = DecisionForm(request.POST if is_confirmed(request) else None, decision, publications)
    if not form.is_valid():
        pairs = (f"{publication.pk}:{attempt}" for publication, attempt in seen_attempts.items())
        return render_confirmation_page(
            model_admin,
            request,
            publications,
            describe=lambda publication: render_to_string(
                "admin/publishing/includes/confirmation_item.html", {"publication": publication}
            ),
            title=decision.confirmation_title,
            warning=decision.confirmation_warning,
            danger=decision.is_dangerous,
            button=decision.confirmation_button or decision.label,
            form=form,
            hidden={"seen": ",".join(pairs)},
            back=return_url,
        )
    for publication, attempt in seen_attempts.items():
        subject = f"{publication.revision.title} → {publication.destination}"
        with report_errors_as_messages(request, subject):
            actions.apply_decision(
                get_staff_user(request),
                decision.name,
                publication,
                attempt=attempt,
                url=form.cleaned_data.get(f"url_{publication.pk}", ""),
                note=form.cleaned_data["note"],
            )
            messages.success(request, DECISION_RECORDED % {"about": subject})
    return redirect(return_url)


def parse_seen_attempts(text: str, publications: QuerySet[Publication]) -> SeenAttempts:
    """Parse the `id:attempt` pairs in `text`, ignoring ids that are not in `publications`."""
    pairs = re.findall(r"(\d{1,18}):(\d{1,9})", text)[: MAX_PUBLICATIONS_PER_DECISION + 1]
    attempts = {int(pk): int(attempt) for pk, attempt in pairs}
    return {
        publication: attempts[publication.pk]
        for publication in publications.filter(pk__in=attempts)
    }
