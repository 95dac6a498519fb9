"""Rows that stop bulk notifications from being claimed, at a cost independent of their number."""

from django.db import models
from django.db.models.functions import Now

from notifications.models.notification import Priority


class PriorityHold(models.Model):
    """While this row exists, notifications of `priority` are neither claimed nor expired."""

    priority = models.SmallIntegerField(primary_key=True, choices=Priority)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.get_priority_display()


class CancelledMessage(models.Model):
    """While this row exists, a claim cancels the bulk notifications of `source_message_id`."""

    source_message_id = models.UUIDField(primary_key=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.source_message_id)
