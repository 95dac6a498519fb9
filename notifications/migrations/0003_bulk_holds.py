from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("notifications", "0002_reason_codes")]

    operations = [
        migrations.CreateModel(
            name="CancelledMessage",
            fields=[("source_message_id", models.UUIDField(primary_key=True, serialize=False))],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="PriorityHold",
            fields=[
                (
                    "priority",
                    models.SmallIntegerField(
                        choices=[(0, "Critical"), (1, "Normal"), (2, "Bulk")],
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=Now())),
            ],
            options={"default_permissions": ()},
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("priority", 2), ("status__in", ["pending", "sending"])),
                fields=["source_message_id", "status"],
                name="notification_unfinished_bulk",
            ),
        ),
    ]
