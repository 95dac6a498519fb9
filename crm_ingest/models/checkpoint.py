from django.db import models


class Checkpoint(models.Model):
    """An offset in a partition. Every earlier record, and perhaps later ones, is stored.

    The consumer reads from the offsets committed to Kafka. Checkpoints are used only to rewind
    the consumer group after a backup is restored.
    """

    pk = models.CompositePrimaryKey("topic", "partition")
    topic = models.TextField()
    partition = models.IntegerField()
    offset = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]@{self.offset}"
