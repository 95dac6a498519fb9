"""Finds the template for a kind and a locale, falling back to the default locale."""

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason, encode_reason, format_reason_in_english
from notifications.kinds.registry import (
    DEFAULT_LOCALE,
    TEMPLATE_PARTS,
    NotificationKind,
    TemplateSource,
)
from notifications.models import Template
from notifications.templating.renderer import Renderer, get_renderer


class TemplateNotResolved(Exception):
    """A request cannot be enqueued until an operator activates a usable template.

    `reason` is the encoded reason, and `str(error)` is the same as an English sentence.
    """

    MISSING = define_reason(
        "template.missing", _("There is no active %(kind)s template in %(locale)s.")
    )
    NO_TEXT = define_reason(
        "template.no_text",
        _(
            "The active %(kind)s template in %(locale)s has no text for any of a recipient's "
            "channels."
        ),
    )
    FAILED = define_reason(
        "template.failed", _("The active %(kind)s template in %(locale)s failed: %(error)s.")
    )

    def __init__(self, code: str, kind: NotificationKind, locale: str, error: str = "") -> None:
        details = {"error": error} if code == self.FAILED else {}
        self.reason = encode_reason(code, kind=kind.name, locale=locale, **details)
        super().__init__(format_reason_in_english(self.reason))


class TemplateResolver:
    """The active templates. `__init__` loads them with one query, and lookups do no I/O."""

    def __init__(self) -> None:
        active_templates = Template.objects.filter(status=Template.Status.ACTIVE)
        rows = active_templates.values_list("kind", "locale", *TEMPLATE_PARTS)
        self._renderers = {
            (kind, locale): get_renderer(TemplateSource(*parts)) for kind, locale, *parts in rows
        }

    def resolve_template(
        self, kind: NotificationKind, requested_locale: str
    ) -> tuple[str, Renderer]:
        """Return the locale and the renderer of the template to use for `kind`.

        Raise `TemplateNotResolved` if neither `requested_locale` nor `DEFAULT_LOCALE` has one.
        """
        for locale in (requested_locale, DEFAULT_LOCALE):
            if renderer := self._renderers.get((kind.name, locale)):
                return locale, renderer
        raise TemplateNotResolved(TemplateNotResolved.MISSING, kind, DEFAULT_LOCALE)


def get_initial_source(kind: NotificationKind, locale: str) -> TemplateSource:
    """Return the source that a new draft of `kind` in `locale` starts from.

    That is the active template or else the default one, in `locale` or else in `DEFAULT_LOCALE`.
    """
    active_templates = Template.objects.filter(kind=kind.name, status=Template.Status.ACTIVE)
    sources = dict(kind.default_templates)
    sources.update((template.locale, template.source) for template in active_templates)
    return sources.get(locale) or sources[DEFAULT_LOCALE]
