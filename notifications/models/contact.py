"""Recipients: their contact details, their own settings and their link codes."""

from typing import ClassVar
from uuid import uuid4

from django.conf import settings
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _


class Contact(models.Model):
    """The local copy of the details of a CRM user, a staff user or a subscriber."""

    user_id = models.UUIDField(_("user id"), primary_key=True, default=uuid4)
    tenant_id = models.UUIDField(_("tenant id"), null=True, blank=True)
    full_name = models.CharField(_("full name"), max_length=200, blank=True, db_default="")
    email = models.EmailField(_("email"), blank=True, db_default="")
    phone = models.CharField(_("phone"), max_length=16, blank=True, db_default="")
    telegram_chat_id = models.CharField(max_length=32, blank=True, db_default="", editable=False)
    locale = models.CharField(_("language"), max_length=16, blank=True, db_default="")
    time_zone = models.CharField(_("time zone"), max_length=64, blank=True, db_default="")
    updated_at = models.DateTimeField(_("changed at the source"), null=True, blank=True)
    deleted = models.BooleanField(_("deleted"), db_default=False, default=False)
    # The suppression list: {channel: address} for each address that a provider rejected
    # permanently. It stops applying when the contact's address changes.
    gone_addresses = models.JSONField(db_default={}, default=dict, editable=False)
    account = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="contact",
    )

    class Meta:
        verbose_name = _("contact")
        verbose_name_plural = _("contacts")
        permissions = [("import_contacts", _("Can import contacts"))]
        indexes = [
            models.Index(Lower("email"), name="contact_by_email"),
            models.Index(fields=["phone"], name="contact_by_phone"),
            models.Index(
                fields=["telegram_chat_id"],
                condition=~Q(telegram_chat_id=""),
                name="contact_by_chat",
            ),
            GinIndex(SearchVector("full_name", config="simple"), name="contact_by_name"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(deleted=False)
                | Q(full_name="", email="", phone="", telegram_chat_id="", gone_addresses={}),
                name="deleted_contact_is_erased",
            )
        ]

    def __str__(self) -> str:
        return self.full_name or str(self.user_id)


class RecipientSettings(models.Model):
    """A recipient's own settings. There is no foreign key, as the contact may be synced later."""

    user_id = models.UUIDField(_("user id"), primary_key=True)
    muted = models.BooleanField(_("muted"), db_default=False, default=False)
    # Null until set. An import can change null to true, but cannot override false.
    subscribed = models.BooleanField(_("subscribed to articles"), null=True, blank=True)
    # {kind: {channel: enabled}}, with only the explicit choices.
    choices = models.JSONField(_("channels"), db_default={}, default=dict, blank=True)
    quiet_start = models.TimeField(_("quiet from"), null=True, blank=True)
    quiet_end = models.TimeField(_("quiet until"), null=True, blank=True)
    # These two override the contact's values, which every contact update overwrites.
    locale = models.CharField(_("language"), max_length=16, blank=True, db_default="")
    time_zone = models.CharField(_("time zone"), max_length=64, blank=True, db_default="")

    class Meta:
        verbose_name = _("recipient's settings")
        verbose_name_plural = _("recipients' settings")
        default_permissions = ("view", "change")
        indexes = [
            models.Index(fields=["user_id"], condition=Q(subscribed=True), name="subscribers")
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(quiet_start=None, quiet_end=None)
                | Q(quiet_start__isnull=False, quiet_end__isnull=False)
                & ~Q(quiet_start=F("quiet_end")),
                name="quiet_hours_have_two_ends",
                violation_error_message=_("Quiet hours need a start and a different end."),
            )
        ]

    def __str__(self) -> str:
        return str(self.user_id)


class SubscriberManager(models.Manager["Subscriber"]):
    def get_queryset(self) -> models.QuerySet[Subscriber]:
        subscriber_ids = RecipientSettings.objects.filter(subscribed=True).values("pk")
        return super().get_queryset().filter(pk__in=subscriber_ids, deleted=False)


class Subscriber(Contact):
    """A contact that is subscribed to articles. The proxy has its own list in the admin."""

    objects: ClassVar[SubscriberManager] = SubscriberManager()

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("subscriber")
        verbose_name_plural = _("subscribers")


class TelegramCode(models.Model):
    """The hashed code of a start link. A recipient has at most one, and using it deletes it."""

    user_id = models.UUIDField(primary_key=True)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.user_id)
