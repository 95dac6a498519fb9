"""The template editor: its form, its live preview and a handler for each of its buttons."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from config.common.admin import (
    Severity,
    get_admin_object,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_badge,
    render_confirmation_page,
    report_errors_as_messages,
)
from notifications.channels.base import Message, get_channel_labels
from notifications.channels.email import render_html
from notifications.channels.registry import CHANNELS
from notifications.channels.sms.segments import count_segments
from notifications.kinds.registry import DEFAULT_LOCALE, KINDS, TEMPLATE_PARTS, TemplateSource
from notifications.models import Channel, Template
from notifications.preferences.recipients import get_time_zone
from notifications.templating.actions import (
    activate_template,
    archive_template,
    create_draft,
    discard_draft,
    save_draft,
    send_test_notification,
)
from notifications.templating.renderer import LINK, build_sample_context, get_variables
from notifications.templating.validation import render_sample
from outbound.clients.smtp.mime import parse_mailbox

type ButtonHandler = Callable[[ModelAdmin[Template], HttpRequest, TemplateForm], HttpResponse]

STATUS_SEVERITIES: dict[str, Severity] = {
    Template.Status.DRAFT: "info",
    Template.Status.ACTIVE: "success",
    Template.Status.ARCHIVED: "neutral",
}


class TemplateForm(forms.ModelForm[Template]):
    """The parts of `template`, which are read-only unless `editable`.

    `seen` is the row's `updated_at` when the page was rendered. Validation copies it to the
    instance, so an operation on the instance fails if the row has changed since.
    """

    seen = forms.DateTimeField(widget=forms.HiddenInput)

    class Meta:
        model = Template
        fields = TEMPLATE_PARTS
        widgets = {
            name: forms.Textarea({"rows": spec.editor_row_count}) for name, spec in CHANNELS.items()
        }

    def __init__(self, data: Any, template: Template, *, editable: bool) -> None:
        super().__init__(data, instance=template, initial={"seen": template.updated_at.isoformat()})
        self.is_editable = editable
        for part in TEMPLATE_PARTS:
            self.fields[part].disabled = not editable
            self.fields[part].strip = editable  # type: ignore[attr-defined]

    def clean(self) -> None:
        for part in self.cleaned_data.keys() & TEMPLATE_PARTS:
            self.cleaned_data[part] = self.cleaned_data[part].replace("\r\n", "\n")
        self.instance.updated_at = self.cleaned_data.get("seen", self.instance.updated_at)

    @property
    def source(self) -> TemplateSource:
        """The text in the fields, whether or not it is valid."""
        texts = (self[part].value() or "" for part in TEMPLATE_PARTS)
        return TemplateSource(*(text.replace("\r\n", "\n") for text in texts))


def editor_view(
    model_admin: ModelAdmin[Template], request: HttpRequest, object_id: str
) -> HttpResponse:
    """Show the editor. On POST, run the handler of the button that the field `do` names."""
    form = _build_form(model_admin, request, object_id)
    if (handler := BUTTON_HANDLERS.get(request.POST.get("do", ""))) and form.is_valid():
        with report_errors_as_messages(request):
            return handler(model_admin, request, form)
    return render_editor(model_admin, request, form)


def preview_view(
    model_admin: ModelAdmin[Template], request: HttpRequest, object_id: int
) -> JsonResponse:
    """Return `{part: HTML}` for the posted text, without saving it."""
    form = _build_form(model_admin, request, str(object_id))
    required_only = request.POST.get("sample") == "bare"
    return JsonResponse(render_previews(form.instance, form.source, required_only=required_only))


def handle_save(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Save the draft."""
    draft = save_draft(get_staff_user(request), form.instance, form.instance.source)
    messages.success(request, _("The draft is saved. Nobody gets it until it is activated."))
    return redirect("admin:notifications_template_change", draft.pk)


def handle_activate(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Save any edits, and then activate the draft."""
    user, template = get_staff_user(request), form.instance
    if form.is_editable:
        template = save_draft(user, template, template.source)
    try:
        activate_template(user, template)
    except ValidationError as error:
        return _render_validation_error(model_admin, request, template, error)
    messages.success(request, _("The template is active. New notifications use it from now on."))
    return redirect("admin:notifications_template_change", template.pk)


def handle_test(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Save any edits, and then send a test notification to the operator."""
    user, template = get_staff_user(request), form.instance
    if form.is_editable:
        template = save_draft(user, template, template.source)
    try:
        channels = send_test_notification(user, template)
    except ValidationError as error:
        return _render_validation_error(model_admin, request, template, error)
    channel_labels = ", ".join(str(channel.label) for channel in channels)
    messages.success(request, _("A test is on its way to you: %s.") % channel_labels)
    return redirect("admin:notifications_template_change", template.pk)


def handle_copy(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Create a draft that has the same source, and redirect to it."""
    template = form.instance
    draft = create_draft(get_staff_user(request), template.kind, template.locale, template.source)
    messages.success(request, _("This is a draft. Nobody gets it until it is activated."))
    return redirect("admin:notifications_template_change", draft.pk)


def handle_archive(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Ask for confirmation, and then archive the active template."""
    template = form.instance
    if is_confirmed(request):
        archive_template(get_staff_user(request), template)
        messages.success(request, _("The template is archived."))
        return redirect("admin:notifications_template_change", template.pk)
    if template.locale == DEFAULT_LOCALE:
        warning = _(
            "Russian is what every other language falls back on. Until another Russian "
            "template is active, notifications of this kind cannot be made."
        )
    else:
        warning = _("Readers of this language will get the Russian text.")
    return _render_confirmation(model_admin, request, template, _("Archive"), warning)


def handle_discard(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Ask for confirmation, and then delete the draft."""
    if is_confirmed(request):
        discard_draft(get_staff_user(request), form.instance)
        messages.success(request, _("The draft is deleted."))
        return redirect("admin:notifications_template_changelist")
    warning = _("The draft cannot be brought back.")
    return _render_confirmation(model_admin, request, form.instance, _("Delete the draft"), warning)


BUTTON_HANDLERS: dict[str, ButtonHandler] = {
    "save": handle_save,
    "activate": handle_activate,
    "test": handle_test,
    "copy": handle_copy,
    "archive": handle_archive,
    "discard": handle_discard,
}


def render_editor(
    model_admin: ModelAdmin[Template], request: HttpRequest, form: TemplateForm
) -> HttpResponse:
    """Render the editor: the kind's variables, and each field of `form` beside its preview."""
    template = form.instance
    kind = KINDS[template.kind]
    samples = build_sample_context(kind, locale=template.locale, zone=get_time_zone(None))
    previews = render_previews(template, form.source)
    return render_admin_page(
        model_admin,
        request,
        "admin/notifications/template.html",
        title=str(template),
        row=template,
        status_badge=render_status_badge(template),
        form=form,
        parts=[(form[part], html) for part, html in previews.items()],
        variables=[(variable, samples[variable.name]) for variable in get_variables(kind)],
    )


def render_previews(
    template: Template, source: TemplateSource, *, required_only: bool = False
) -> dict[str, str]:
    """Return HTML that shows each part of `source`, with sample data, as its channel would."""
    kind, zone = KINDS[template.kind], get_time_zone(None)
    results = render_sample(kind, template.locale, source, zone=zone, required_only=required_only)
    email = Message(
        key=UUID(int=0),
        recipient_id=UUID(int=0),
        kind=template.kind,
        locale=template.locale,
        address="",
        recipient_name="",
        title=results["title"].text,
        body=results[Channel.EMAIL].text,
        deep_link="" if required_only else LINK.sample,
    )
    sender_name, _sender_address = parse_mailbox(settings.EMAIL_FROM)
    context = {
        "title": results["title"].text,
        "link_label": "" if required_only else get_channel_labels(template.locale).open_link,
        "email_html": render_html(email, "about:blank", sender_name),
        "segments": count_segments(results[Channel.SMS].text),
    }
    return {
        part: render_to_string(
            "admin/notifications/preview.html",
            context | {"part": part, "channel": CHANNELS.get(part), "result": result},
        )
        for part, result in results.items()
    }


def render_status_badge(template: Template) -> str:
    return render_badge(template.get_status_display(), STATUS_SEVERITIES[template.status])


def _build_form(
    model_admin: ModelAdmin[Template], request: HttpRequest, object_id: str
) -> TemplateForm:
    template = get_admin_object(model_admin, request, object_id)
    editable = _is_editable(model_admin, request, template)
    return TemplateForm(request.POST or None, template, editable=editable)


def _is_editable(
    model_admin: ModelAdmin[Template], request: HttpRequest, template: Template
) -> bool:
    return template.status == Template.Status.DRAFT and model_admin.has_change_permission(request)


def _render_validation_error(
    model_admin: ModelAdmin[Template],
    request: HttpRequest,
    template: Template,
    error: ValidationError,
) -> HttpResponse:
    """Render the editor of `template` with `error` on its fields."""
    # The draft was saved before it was validated, so the form needs its new `updated_at`.
    data = request.POST.copy()
    data["seen"] = template.updated_at.isoformat()
    form = TemplateForm(data, template, editable=_is_editable(model_admin, request, template))
    form.add_error(None, error)
    # Repeat the errors at the top of the page, since the invalid field may be scrolled out of view.
    field_errors = [f"{field.label}: {message}" for field in form for message in field.errors]
    summary = _("The template cannot be used until this is mended.")
    messages.error(request, " ".join([summary, *field_errors]))
    return render_editor(model_admin, request, form)


def _render_confirmation(
    model_admin: ModelAdmin[Template],
    request: HttpRequest,
    template: Template,
    action_label: str,
    warning: str,
) -> HttpResponse:
    return render_confirmation_page(
        model_admin,
        request,
        [template],
        title=action_label,
        button=action_label,
        warning=warning,
        danger=True,
        hidden={name: request.POST.get(name, "") for name in ("do", "seen", "title")},
    )
