"""Renders a template source with sample data, for the preview and for activation. No I/O."""

from dataclasses import asdict, dataclass
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.utils.translation import gettext as _
from minijinja import TemplateError

from notifications.kinds.registry import NotificationKind, TemplateSource
from notifications.models import Template
from notifications.preferences.recipients import get_time_zone
from notifications.templating.renderer import Renderer, build_sample_context

MAX_SOURCE_LENGTHS = {
    field.name: field.max_length for field in Template._meta.fields if field.max_length
}


@dataclass(frozen=True)
class RenderResult:
    """One rendered part of a template, or a translated error message."""

    text: str = ""
    error_message: str = ""


def validate_template(kind: NotificationKind, locale: str, source: TemplateSource) -> None:
    """Raise ValidationError, keyed by part, unless `source` renders both samples of `kind`.

    One sample has only the required variables, and the other has all of them.
    """
    errors: dict[str, str] = {}
    zone = get_time_zone(None)
    for required_only in (True, False):
        results = render_sample(kind, locale, source, zone=zone, required_only=required_only)
        errors |= {
            part: result.error_message for part, result in results.items() if result.error_message
        }
    if not (source.in_app.strip() or source.email.strip()):
        errors["in_app"] = _("Write the in-app or the email text, or most people get nothing.")
    if errors:
        raise ValidationError(errors)


def render_sample(
    kind: NotificationKind,
    locale: str,
    source: TemplateSource,
    *,
    zone: ZoneInfo,
    required_only: bool = False,
) -> dict[str, RenderResult]:
    """Render each part of `source` with the sample data of `kind`.

    Parts are compiled separately, so that an error in one does not hide the others.
    """
    context = build_sample_context(kind, locale=locale, zone=zone, required_only=required_only)
    return {part: _render_part(part, text, context) for part, text in asdict(source).items()}


def _render_part(part: str, part_source: str, context: dict[str, str]) -> RenderResult:
    if not part_source.strip():
        return RenderResult(error_message=_("Write a title.") if part == "title" else "")
    try:
        # The preview passes unvalidated text, and the fuel limit does not apply to compiling.
        MaxLengthValidator(MAX_SOURCE_LENGTHS[part])(part_source)
        renderer = Renderer(TemplateSource(**{"title": "", part: part_source}))
        # Rendering alone would miss a variable in a branch that neither sample takes.
        if unknown_names := sorted(renderer.get_variable_names(part) - context.keys()):
            return RenderResult(
                error_message=_("Unknown variables: %s.") % ", ".join(unknown_names)
            )
        text = renderer.render(part, context)
    except ValidationError as error:
        return RenderResult(error_message=error.messages[0])
    except TemplateError as error:
        if error.kind == "OutOfFuel":
            message = _("The template does too much work, or makes too much text.")
        else:
            details = {"line": error.line or 1, "cause": error.detail or error.kind}
            message = _("There is a mistake in line %(line)d: %(cause)s") % details
        return RenderResult(error_message=message)
    if not text:
        return RenderResult(
            error_message=_("The text comes out empty when optional data is missing.")
        )
    return RenderResult(text)
