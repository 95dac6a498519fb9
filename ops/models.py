"""The monitoring models."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from outbound.models import Heartbeat


class Incident(models.Model):
    """One continuous period in which an alert is active, stored so that it is emailed once."""

    alert = models.CharField(max_length=32)
    subject = models.TextField(blank=True)
    opened_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now())
    is_open = models.BooleanField(default=True)
    # A process claims the email by advancing this time, which also schedules the retry.
    mail_due_at = models.DateTimeField()
    mailed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["alert", "subject"], condition=Q(is_open=True), name="one_open_incident"
            )
        ]

    def __str__(self) -> str:
        return f"{self.alert} {self.subject}".strip()


class Operations(Heartbeat):
    """A proxy model that gives the operations page a URL and an item in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("operations")
