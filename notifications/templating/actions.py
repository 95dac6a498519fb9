"""An operator's operations on templates.

Each `template` argument is the row as the operator last saw it. An operation that changes the row
raises `ConflictError` if the stored row has changed since.
"""

from dataclasses import asdict
from uuid import uuid4

import structlog
from babel import localedata
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from config.common.db import acquire_advisory_lock, get_database_time
from config.common.errors import ConflictError, require_permission
from notifications.channels.registry import get_available_channels
from notifications.delivery.transitions import TEST_TOPIC
from notifications.fanout.builder import (
    NotificationBuilder,
    NotificationRequest,
    NotificationTarget,
)
from notifications.fanout.queries import insert_notifications
from notifications.kinds.registry import KINDS, TemplateSource, get_language_code
from notifications.models import Channel, Contact, Priority, Template
from notifications.preferences.recipients import load_recipients
from notifications.templating.renderer import LINK, Renderer
from notifications.templating.resolver import get_initial_source
from notifications.templating.validation import validate_template

log = structlog.get_logger(__name__)

Status = Template.Status


def create_draft(
    user: User, kind: str, locale: str, source: TemplateSource | None = None
) -> Template:
    """Create a draft from `source`, or else from the current template for `kind` and `locale`."""
    require_permission(user, "notifications.add_template")
    locale = get_language_code(locale)
    if not (locale.isalpha() and localedata.exists(locale)) or locale == "root":
        raise ValidationError({"locale": _("This is not a language code, such as ru or en-US.")})
    source = source or get_initial_source(KINDS[kind], locale)
    return Template.objects.create(kind=kind, locale=locale, author=user, **asdict(source))


@transaction.atomic
def save_draft(user: User, template: Template, source: TemplateSource) -> Template:
    """Store `source` in the draft `template`. It is not validated until activation."""
    require_permission(user, "notifications.change_template")
    draft = _lock_template(template, Status.DRAFT)
    if draft.source != source:
        for part, text in asdict(source).items():
            setattr(draft, part, text)
        draft.author = user
        draft.save()
    return draft


@transaction.atomic
def discard_draft(user: User, template: Template) -> None:
    """Delete the draft `template`."""
    require_permission(user, "notifications.delete_template")
    _lock_template(template, Status.DRAFT).delete()


@transaction.atomic
def activate_template(user: User, template: Template) -> Template:
    """Validate and activate the draft `template`, and archive the template that it replaces."""
    require_permission(user, "notifications.activate_template")
    draft = _lock_template(template, Status.DRAFT)
    validate_template(KINDS[draft.kind], draft.locale, draft.source)
    for previous in Template.objects.filter(
        kind=draft.kind, locale=draft.locale, status=Status.ACTIVE
    ):
        previous.archive()
        previous.save()
    draft.activate()
    draft.save()
    log.info("template-activated", by=user.get_username(), id=draft.pk)
    return draft


@transaction.atomic
def archive_template(user: User, template: Template) -> None:
    """Archive the active `template` without activating a replacement."""
    require_permission(user, "notifications.activate_template")
    template = _lock_template(template, Status.ACTIVE)
    template.archive()
    template.save()
    log.info("template-archived", by=user.get_username(), id=template.pk)


@transaction.atomic
def send_test_notification(user: User, template: Template) -> list[Channel]:
    """Enqueue `template` with full sample data for `user` only, and return the channels used.

    The user's preferences and quiet hours are ignored.
    """
    require_permission(user, "notifications.change_template")
    kind, now = KINDS[template.kind], get_database_time()
    validate_template(kind, template.locale, template.source)
    renderer = Renderer(template.source)
    contact, _created = Contact.objects.get_or_create(account=user, defaults={"email": user.email})
    recipient = load_recipients([contact.pk])[contact.pk]
    channels = [
        Channel(channel)
        for channel in get_available_channels()
        if channel in renderer.parts
        and (channel == Channel.IN_APP or recipient.get_address(channel))
    ]
    if not channels:
        raise ValidationError(_("None of this template's channels can reach you."))

    target = NotificationTarget(kind.name, [recipient.id], kind.get_sample_payload())
    request = NotificationRequest(
        message_id=uuid4(),
        topic=TEST_TOPIC,
        targets=[target],
        occurred_at=now,
        deep_link=LINK.sample,
    )
    builder = NotificationBuilder(request, target, {}, now)
    rows = builder.build_notifications(recipient, channels, template.locale, renderer)
    insert_notifications(
        [row._replace(deliver_after=now, priority=Priority.NORMAL) for row in rows]
    )
    return channels


def _lock_template(template: Template, status: str) -> Template:
    """Return the stored row of `template` if it is unchanged and has `status`."""
    # A row lock cannot serialize the activation of two drafts: there may be no active row to lock.
    acquire_advisory_lock("notifications.templates")
    rows = Template.objects.filter(pk=template.pk, updated_at=template.updated_at, status=status)
    if stored_template := rows.first():
        return stored_template
    raise ConflictError(_("This template has changed since you opened it, so nothing was done."))
