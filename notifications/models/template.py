"""Notification templates and their states."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from config.common.db import build_choices_constraint
from config.common.fsm import StateField, StatefulModel, transition
from notifications.kinds.registry import TEMPLATE_PARTS, TemplateSource, get_kind_choices


class TemplateStatus(models.TextChoices):
    DRAFT = "draft", pgettext_lazy("template", "Draft")
    ACTIVE = "active", pgettext_lazy("template", "Active")
    ARCHIVED = "archived", pgettext_lazy("template", "Archived")


class Template(StatefulModel):
    """One version of the title and the channel bodies for one kind and locale."""

    Status = TemplateStatus

    kind = models.CharField(_("kind"), max_length=64, choices=get_kind_choices)
    locale = models.CharField(_("language"), max_length=16)
    status = StateField(_("status"), choices=Status, default=Status.DRAFT, editable=False)
    title = models.CharField(_("title"), max_length=500)
    in_app = models.TextField(_("in-app text"), max_length=5000, blank=True)
    email = models.TextField(_("email text"), max_length=20000, blank=True)
    sms = models.TextField(_("SMS text"), max_length=2000, blank=True)
    telegram = models.TextField(_("Telegram text"), max_length=5000, blank=True)
    # True for an unmodified default template. An upgrade replaces only these.
    shipped = models.BooleanField(_("shipped with Vestnik"), default=False, editable=False)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="+",
        verbose_name=_("author"),
    )
    updated_at = models.DateTimeField(_("changed"), auto_now=True)
    activated_at = models.DateTimeField(_("activated"), null=True, editable=False)

    class Meta:
        verbose_name = _("template")
        verbose_name_plural = _("templates")
        permissions = [("activate_template", _("Can activate and archive templates"))]
        constraints = [
            build_choices_constraint("status", TemplateStatus, name="template_status_is_known"),
            models.UniqueConstraint(
                fields=["kind", "locale"], condition=Q(status="active"), name="one_active_template"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} ({self.locale})"

    @property
    def source(self) -> TemplateSource:
        return TemplateSource(*(getattr(self, part) for part in TEMPLATE_PARTS))

    @transition(field=status, source=Status.DRAFT, target=Status.ACTIVE)
    def activate(self) -> None:
        self.activated_at = timezone.now()

    @transition(field=status, source=Status.ACTIVE, target=Status.ARCHIVED)
    def archive(self) -> None:
        pass
