"""The `import_contacts` command."""

from argparse import ArgumentParser, ArgumentTypeError
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from config.common.progress import create_progress_bar
from notifications.contacts.importer import import_contacts


class Command(BaseCommand):
    help = "Import contacts or subscribers from a CSV file. Invalid rows are reported and skipped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--encoding",
            type=validate_encoding,
            default="utf-8",
            help="such as cp1251 (default: utf-8)",
        )

    def handle(self, *args: Any, file: Path, encoding: str, **options: Any) -> None:
        try:
            with (
                create_progress_bar() as progress_bar,
                progress_bar.open(file, "rb", description="Importing") as stream,
            ):
                report = import_contacts(
                    stream,
                    encoding=encoding,
                    on_invalid_row=lambda row: self.stderr.write(str(row)),
                )
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None

        for note in report.notes:
            self.stdout.write(note)
        for label, count in report.totals:
            self.stdout.write(f"{label}: {count}")
        if report.error:
            raise CommandError(report.error)
        if count := report.invalid_row_count:
            raise CommandError(
                f"Skipped {count} invalid {'row' if count == 1 else 'rows'} in {file}. "
                "Fix the file and rerun import_contacts."
            )


def validate_encoding(name: str) -> str:
    """Return `name`, or raise ArgumentTypeError if it is not a text encoding."""
    try:
        return TextIOWrapper(BytesIO(), name).encoding
    except LookupError:
        raise ArgumentTypeError(f"there is no text encoding called {name}") from None
