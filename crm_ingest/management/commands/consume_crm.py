import signal
import sys
import threading
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from config.common.db import limit_idle_transactions
from crm_ingest.decoding.decoder import get_known_topics
from crm_ingest.dry_run import DryRun
from crm_ingest.outcomes import Failed, Processed
from crm_ingest.pipeline import ingest_records
from crm_ingest.sources.file import read_batches
from crm_ingest.sources.record import Record
from outbound.clients import kafka

NOT_A_RECORD = "not a record"


class Command(BaseCommand):
    help = "Turns CRM events into notifications, from Kafka or from a file."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--from-file", metavar="FILE", help="JSON Lines as `kcat -J` prints; - is stdin"
        )
        parser.add_argument(
            "--until-idle", action="store_true", help="exit at the current end offsets"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="print each outcome, and store nothing"
        )

    def handle(
        self, *args: Any, from_file: str | None, until_idle: bool, dry_run: bool, **options: Any
    ) -> None:
        try:
            get_known_topics()
        except ImproperlyConfigured as error:
            raise CommandError(error) from None
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        self._ingest_records = (
            DryRun(self.stdout.write).ingest_records if dry_run else ingest_records
        )
        self._outcome_counts: Counter[str] = Counter()
        self._notification_count = 0

        if from_file is None:
            self.consume_kafka(until_idle=until_idle, dry_run=dry_run)
        else:
            self.consume_file(from_file)

        self.stdout.write(f"Read: {self._outcome_counts.total()}")
        for name, count in sorted(self._outcome_counts.items()):
            self.stdout.write(f"  {name}: {count}")
        self.stdout.write(f"Notifications: {self._notification_count}")
        if dry_run:
            self.stdout.write("This was a dry run. Nothing was stored.")

    @limit_idle_transactions()
    def consume_kafka(self, *, until_idle: bool, dry_run: bool) -> None:
        """Run the consumer until SIGTERM or SIGINT or, with `until_idle`, until it catches up."""
        if not kafka.is_configured():
            raise CommandError("KAFKA_BOOTSTRAP_SERVERS is not set. Set it, or use --from-file.")
        # Imported here because the Kafka client is slow to load, and --from-file does not need it.
        from crm_ingest.sources.kafka.consumer import Consumer

        consumer = Consumer(self.store_records, until_idle=until_idle, dry_run=dry_run)
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for stop_signal in (signal.SIGTERM, signal.SIGINT):
                    previous_handler = signal.signal(stop_signal, lambda *_: consumer.stop())
                    stack.callback(signal.signal, stop_signal, previous_handler)
            consumer.run()

    def consume_file(self, path: str) -> None:
        """Ingest the records in the file `path`, or in standard input if it is "-"."""
        try:
            with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
                for records in read_batches(file, self.report_invalid_line):
                    self.store_records(records)
        except BrokenPipeError:
            sys.exit(1)
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
        except db.Error as error:
            raise CommandError(
                f"The database cannot be used: {str(error).splitlines()[0]}\n"
                "Run this again when it can. What is already stored will be skipped."
            ) from None
        if self._outcome_counts.keys() == {NOT_A_RECORD}:
            raise CommandError("No line is a record. Expected JSON Lines as `kcat -J` prints them.")

    def store_records(self, records: Sequence[Record]) -> None:
        """Ingest `records`, and count their outcomes for the summary."""
        for outcome in self._ingest_records(records):
            suffix = f" {outcome.code}" if isinstance(outcome, Failed) else ""
            self._outcome_counts[outcome.name + suffix] += 1
            if isinstance(outcome, Processed):
                self._notification_count += len(outcome.result.notifications)

    def report_invalid_line(self, line_number: int, message: str) -> None:
        self._outcome_counts[NOT_A_RECORD] += 1
        self.stderr.write(f"line {line_number}: {NOT_A_RECORD}: {message}")
