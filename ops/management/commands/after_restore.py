"""`manage.py after_restore`: prevent duplicate sends from a restored database.

Work that is pending in the backup may have been sent since, so it is marked as unknown.
"""

from typing import Any

from django.core.management.base import BaseCommand, CommandError
from kafka.errors import KafkaError

from config.common.db import execute_prepared
from crm_ingest.models import Checkpoint
from crm_ingest.sources.kafka.offsets import consume_until_idle, rewind_consumer_group
from notifications.models import Notification
from notifications.services import mark_unknown_after_restore
from outbound.clients import kafka
from publishing.delivery.recovery import (
    mark_open_publications_unknown,
    mark_unpublished_articles_in_doubt,
    skip_lost_article_ids,
)

LOST_CHANGES_WARNING = """\
What people did after the backup was made is not in it. Tell them:
  - administrators, that closed accounts, old passwords and revoked tokens work again;
  - editors, to look at the destination before they write a lost article again;
  - operators, that a Resend or a replay of a dead letter may have been done already;
  - recipients, that changes to their settings, unsubscribing included, need making again."""
KAFKA_NOT_CONFIGURED_WARNING = (
    "This database was fed from Kafka, but KAFKA_BOOTSTRAP_SERVERS is not set. "
    "Set it and run this again before a consumer starts, or the events since the backup are lost."
)
_COUNT_OTHER_CONNECTIONS = """
SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()
"""


class Command(BaseCommand):
    help = "Run once after restoring a backup, before any process starts, so nothing is repeated."

    def handle(self, *args: Any, **options: Any) -> None:
        if connection_count := execute_prepared(_COUNT_OTHER_CONNECTIONS)[0][0]:
            raise CommandError(
                f"Vestnik has {connection_count} other connections to this database. "
                "Stop its processes."
            )
        # This comes first, so that the restored rows are not resent even if Kafka is unavailable.
        notification_count = mark_unknown_after_restore(Notification.objects.all())
        if kafka.is_configured():
            self.replay_kafka_events()
            notification_count += mark_unknown_after_restore(Notification.objects.all())
        elif Checkpoint.objects.exists():
            self.stderr.write(KAFKA_NOT_CONFIGURED_WARNING)
        self.stdout.write(f"Outside messages left to an operator's decision: {notification_count}")
        publication_count = mark_open_publications_unknown()
        self.stdout.write(f"Publications left to an editor's decision: {publication_count}")
        article_count = mark_unpublished_articles_in_doubt()
        self.stdout.write(
            f"Unpublished articles that only a senior editor can now send: {article_count}"
        )
        skip_lost_article_ids()
        self.stdout.write(LOST_CHANGES_WARNING)
        self.stdout.write(self.style.SUCCESS("The processes can be started."))

    def replay_kafka_events(self) -> None:
        """Rewind the consumer group to the restored checkpoints, and consume until idle."""
        try:
            rewound = rewind_consumer_group()
        except KafkaError as error:
            raise CommandError(
                f"The consumer group could not be rewound: {type(error).__name__}. Check that "
                "Kafka is up and that no consumer runs, and run this again. Start nothing yet."
            ) from None
        self.stdout.write(f"Records to read again: {rewound.unread_count}")
        if rewound.lost_count:
            self.stderr.write(
                f"Records that are lost, as Kafka has deleted them: {rewound.lost_count}"
            )
        for topic in rewound.missing_topics:
            self.stderr.write(
                f"{topic} is missing, unauthorized or recreated: its events may be lost."
            )
        consume_until_idle()
