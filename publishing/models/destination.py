"""Destinations, and the pause that applies to all of them."""

from datetime import timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower, Now
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from outbound.worker.queues import LEASE_MARGIN
from publishing.destinations import get_adapter_classes
from publishing.destinations.base import Adapter

MAX_TIMEOUT_SECONDS = 300
UNIQUE_NAME_CONSTRAINT = "one_destination_per_name"


def get_kind_choices() -> list[tuple[str, StrOrPromise]]:
    """Return the installed adapters as choices. A callable keeps them out of migrations."""
    return [(kind, adapter.label) for kind, adapter in get_adapter_classes().items()]


class Destination(models.Model):
    """An external service that articles are published to, with its settings and capabilities."""

    class Pause(models.TextChoices):
        PERSON = "person", _("Paused by hand.")
        UNKNOWNS = "unknowns", _("Several sends in a row got no clear answer.")
        CREDENTIALS = "credentials", _("The credentials need to be renewed.")
        PRIVATE_ADDRESS = (
            "private_address",
            _("Its address is private: add its host to OUTBOUND_PRIVATE_HOSTS, then resume."),
        )

    name = models.CharField(_("name"), max_length=100)
    kind = models.CharField(_("kind"), max_length=32, choices=get_kind_choices)
    url = models.CharField(_("address"), max_length=2000, blank=True)
    # The adapter's other non-secret settings, keyed by the field names of its form.
    options = models.JSONField(default=dict, blank=True, editable=False)
    sealed_credentials = models.TextField(blank=True, editable=False)
    timeout_seconds = models.PositiveSmallIntegerField(
        _("deadline, in seconds"),
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_TIMEOUT_SECONDS)],
        help_text=_("With no answer by then, a person decides what happened."),
    )
    duplicate_window_seconds = models.PositiveIntegerField(
        _("drops duplicates for, in seconds"),
        default=0,
        help_text=_(
            "Leave 0 unless the service is known to ignore a repeated key for this long. "
            "Within that time, Vestnik repeats an unanswered send by itself."
        ),
    )
    link_from = models.ForeignKey(
        "self",
        models.PROTECT,
        verbose_name=_("link to the post on"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Sending here waits until the article is live there."),
    )
    is_active = models.BooleanField(
        _("in use"), default=True, help_text=_("Editors can choose only destinations in use.")
    )
    pause = models.CharField(_("paused"), max_length=20, choices=Pause, blank=True, editable=False)
    paused_at = models.DateTimeField(_("paused since"), null=True, editable=False)
    unknowns_in_a_row = models.PositiveIntegerField(default=0, editable=False)
    creation_key = models.CharField(max_length=250, blank=True, editable=False)

    class Meta:
        verbose_name = _("destination")
        verbose_name_plural = _("destinations")
        ordering = ["name", "pk"]
        permissions = [("pause_destination", _("Can pause and resume sending"))]
        constraints = [
            models.CheckConstraint(
                condition=Q(pause="", paused_at=None) | ~Q(pause="") & Q(paused_at__isnull=False),
                name="pause_has_a_reason_and_a_time",
            ),
            models.CheckConstraint(
                condition=Q(timeout_seconds__range=(1, MAX_TIMEOUT_SECONDS)),
                name="deadline_is_bounded",
            ),
            models.CheckConstraint(condition=~Q(link_from=F("id")), name="no_link_to_itself"),
            models.UniqueConstraint(
                fields=["creation_key"],
                condition=~Q(creation_key=""),
                name="one_destination_per_key",
            ),
            models.UniqueConstraint(Lower("name"), name=UNIQUE_NAME_CONSTRAINT),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def adapter(self) -> Adapter:
        return get_adapter_classes()[self.kind](
            self.url, self.timeout_seconds, self.options, self.sealed_credentials
        )

    @property
    def lease_duration(self) -> timedelta:
        """How long a claim lasts before the sweep marks the publication as unknown."""
        return timedelta(seconds=self.timeout_seconds) + LEASE_MARGIN


class SendingPause(models.Model):
    """The global pause: no publication is sent while this singleton row exists."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    paused_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    paused_at = models.DateTimeField(_("paused since"), db_default=Now())

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_sending_pause")]

    def __str__(self) -> str:
        return str(_("All publishing is paused."))
