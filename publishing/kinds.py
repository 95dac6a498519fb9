"""The notification kinds that publishing sends to subscribers and staff."""

from pathlib import Path
from zoneinfo import ZoneInfo

from django.utils import translation
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from config.common.reasons import format_reason
from notifications.services import Audience, NotificationKind, Variable, load_default_templates

TOPIC = "vestnik.publishing"

DEFAULT_TEMPLATES = load_default_templates(Path(__file__).with_name("default_templates.toml"))


def format_reason_in_locale(reason: str, locale: str, zone: ZoneInfo) -> str:
    """Return `reason` as a sentence in the recipient's `locale`."""
    with translation.override(locale):
        return format_reason(reason)


TITLE = Variable("title", _("The article's title"), "Новые квартиры у парка")
SUMMARY = Variable("summary", _("The article's summary"), "Что построят к весне.", True)
DESTINATION = Variable("destination", _("The destination's name"), "Сайт компании")
REASON = Variable(
    "reason", _("What went wrong"), "The service refused it.", True, format_reason_in_locale
)
MESSAGE = Variable("message", _("The service's own words"), "Title is too long", True)
ASKER = Variable("asker", _("The colleague who asks"), "Анна Соколова", True)
NOTE = Variable("note", _("Their note"), "Посмотрите, пожалуйста, до обеда.", True)


def build_kind(
    name: str, label: StrOrPromise, audience: Audience, *variables: Variable
) -> NotificationKind:
    """Return the kind `name`, whose templates can use the title and `variables`."""
    return NotificationKind(
        name=name,
        label=label,
        group=_("Articles"),
        audience=audience,
        variables=(TITLE, *variables),
        default_templates=DEFAULT_TEMPLATES[name],
    )


ARTICLE_PUBLISHED = build_kind("ArticlePublished", _("New article"), Audience.SUBSCRIBERS, SUMMARY)
REVIEW_REQUESTED = build_kind("ReviewRequested", _("Review requested"), Audience.STAFF, ASKER, NOTE)
PUBLICATION_REFUSED = build_kind(
    "PublicationRefused", _("Publication refused"), Audience.STAFF, DESTINATION, REASON, MESSAGE
)
DECISION_NEEDED = build_kind(
    "PublicationNeedsDecision",
    _("Publication needs a decision"),
    Audience.STAFF,
    DESTINATION,
    REASON,
    ASKER,
    NOTE,
)
EDITORIAL_KINDS = (ARTICLE_PUBLISHED, REVIEW_REQUESTED, PUBLICATION_REFUSED, DECISION_NEEDED)
