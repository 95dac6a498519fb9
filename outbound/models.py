from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

HEARTBEAT_TIMEOUT = timedelta(seconds=90)


class HeartbeatQuerySet(models.QuerySet["Heartbeat"]):
    def filter_alive(self) -> HeartbeatQuerySet:
        return self.filter(seen_at__gt=Now() - HEARTBEAT_TIMEOUT)


class Heartbeat(models.Model):
    """The time at which one running process last reported that it is alive."""

    class Process(models.TextChoices):
        WEB = "web", _("Web server")
        CONSUMER = "consume_crm", _("CRM consumer")
        DISPATCHER = "dispatch", _("Dispatcher")
        PERIODIC = "celery", _("Periodic work")

    process = models.CharField(max_length=20, choices=Process)
    instance = models.TextField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField()
    detail = models.JSONField(default=dict)

    objects = HeartbeatQuerySet.as_manager()

    class Meta:
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["process", "instance"], name="one_heartbeat_each")
        ]

    def __str__(self) -> str:
        return f"{self.process} on {self.instance}"


class Tally(models.Model):
    """A counter bucket: the amount by which one series of a counter grew in one hour."""

    pk = models.CompositePrimaryKey("hour", "name", "labels")
    hour = models.DateTimeField()
    name = models.TextField()
    labels = ArrayField(models.TextField())
    value = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.name}{self.labels}"


class OutboxEvent(models.Model):
    """A Kafka record, inserted with the change that it reports and deleted once acknowledged."""

    topic = models.TextField()
    key = models.TextField()
    message_id = models.UUIDField()
    value = models.TextField()
    created_at = models.DateTimeField(db_default=Now())
    due_at = models.DateTimeField(db_default=Now(), db_index=True)
    claim_token = models.UUIDField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.topic} {self.message_id}"
