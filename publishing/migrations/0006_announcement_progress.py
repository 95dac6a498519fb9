from typing import Any

from django.db import migrations, models

# `notified_at` meant that the last batch was queued, which is now `expanded_at`.
CONVERT_TIMESTAMPS = """
UPDATE publishing_announcement SET
    started_at = CASE WHEN last_subscriber IS NOT NULL THEN created_at END,
    expanded_at = notified_at,
    (finished_at, notified_at) = (
        SELECT notified_at, notified_at WHERE NOT EXISTS (
            SELECT FROM notifications_notification
            WHERE source_message_id = message_id
              AND priority = 2 AND status IN ('pending', 'sending')
        )
    )
"""
# Without the new columns, only `notified_at` prevents a cancelled announcement from being sent.
REVERT_TIMESTAMPS = """
UPDATE publishing_announcement
SET notified_at = coalesce(expanded_at, CASE WHEN cancellation <> '' THEN now() END)
"""

PREPARE_UNFINISHED = """
UPDATE publishing_announcement SET count_due_at = now(), link = coalesce((
    SELECT deep_link FROM notifications_notification WHERE source_message_id = message_id
    ORDER BY recipient_id DESC LIMIT 1
), '')
WHERE finished_at IS NULL AND started_at IS NOT NULL
"""

# `recipients` counted the queued subscribers. If retention has deleted the messages of some, the
# remaining ones would give wrong counts, so none are stored.
COUNT_FINISHED_MESSAGES = """
UPDATE publishing_announcement SET
    message_counts = (
        SELECT jsonb_object_agg(channel, counts) FROM (
            SELECT channel, jsonb_object_agg(status, row_count) AS counts FROM (
                SELECT channel, status, count(*) AS row_count FROM notifications_notification
                WHERE source_message_id = message_id GROUP BY channel, status
            ) AS by_status GROUP BY channel
        ) AS by_channel
    ),
    recipients = (
        SELECT count(DISTINCT recipient_id) FROM notifications_notification
        WHERE source_message_id = message_id AND status = 'sent'
    )
WHERE finished_at IS NOT NULL AND greatest(recipients, 1) <= (
    SELECT count(DISTINCT recipient_id) FROM notifications_notification
    WHERE source_message_id = message_id
)
"""

CANCEL_IF_NOT_LIVE = """
WITH cancelled AS (
    UPDATE publishing_announcement AS announcement SET cancellation = 'not_live', version = 2
    WHERE NOT EXISTS (
        SELECT FROM publishing_placement
        WHERE article_id = announcement.article_id AND live_revision_id IS NOT NULL
    )
    RETURNING message_id
)
INSERT INTO notifications_cancelledmessage SELECT message_id FROM cancelled ON CONFLICT DO NOTHING
"""

HOLD_IF_PAUSED = """
INSERT INTO notifications_priorityhold (priority) SELECT 2 FROM publishing_sendingpause
ON CONFLICT DO NOTHING
"""

NEW_FIELDS: dict[str, models.Field[Any, Any]] = {
    "link": models.TextField(db_default="", default=""),
    "version": models.PositiveIntegerField(db_default=1, default=1),
    "cancellation": models.CharField(
        choices=[
            ("not_live", "The post was marked as not live."),
            ("declined", "An editor decided not to send it."),
            ("too_old", "It cannot continue: the record of who got it is no longer kept."),
        ],
        db_default="",
        default="",
        max_length=16,
    ),
    "is_template_missing": models.BooleanField(db_default=False, default=False),
    "started_at": models.DateTimeField(null=True),
    "expanded_at": models.DateTimeField(null=True),
    "finished_at": models.DateTimeField(null=True),
    "message_counts": models.JSONField(db_default={}, default=dict),
    "count_due_at": models.DateTimeField(null=True),
}


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0003_bulk_holds"),
        ("publishing", "0005_restore_doubt"),
    ]

    operations = [
        migrations.RemoveIndex(model_name="announcement", name="announcement_due"),
        *(migrations.AddField("announcement", name, field) for name, field in NEW_FIELDS.items()),
        migrations.AddIndex(
            model_name="announcement",
            index=models.Index(
                condition=models.Q(("finished_at", None)),
                fields=["due_at"],
                name="announcement_due",
            ),
        ),
        migrations.RunSQL(
            [
                CONVERT_TIMESTAMPS,
                PREPARE_UNFINISHED,
                COUNT_FINISHED_MESSAGES,
                CANCEL_IF_NOT_LIVE,
                HOLD_IF_PAUSED,
            ],
            reverse_sql=REVERT_TIMESTAMPS,
        ),
    ]
