"""Imports contacts from a CSV file. Importing the same file again changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from io import TextIOWrapper
from itertools import islice
from typing import IO

from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.translation import gettext as _

from notifications.contacts.csv_reader import ContactCsvReader, InvalidRow
from notifications.contacts.merge import ContactUpdate, UpdateResult
from notifications.contacts.sync import apply_contact_updates

BATCH_SIZE = 2000


@dataclass
class ImportReport:
    """The outcome of an import. Its messages are translated."""

    result_counts: Counter[UpdateResult] = field(default_factory=Counter)
    invalid_row_count: int = 0
    notes: list[str] = field(default_factory=list)
    error: str = ""
    """The error that stopped the import. The counted rows were committed before it."""

    @property
    def totals(self) -> list[tuple[str, int]]:
        """A label and a count for each result that occurred, and for the invalid rows."""
        totals = [
            (str(result.label), self.result_counts[result])
            for result in UpdateResult
            if self.result_counts[result]
        ]
        return [*totals, (_("Bad rows"), self.invalid_row_count)]


def import_contacts(
    file: IO[bytes], *, encoding: str, on_invalid_row: Callable[[InvalidRow], object]
) -> ImportReport:
    """Import `file` with one transaction per batch, calling `on_invalid_row` for skipped rows.

    An error that affects the whole file, such as a wrong `encoding`, is returned in the report.
    """
    report = ImportReport()
    try:
        with TextIOWrapper(file, encoding, newline="") as text, ThreadPoolExecutor(1) as executor:
            reader = ContactCsvReader(text)
            if reader.ignored_columns:
                columns = ", ".join(reader.ignored_columns)
                report.notes.append(_("Columns that were ignored: %s.") % columns)
            if reader.is_mailing_list:
                note = _("The file has no user ids, so it was read as a list of subscribers.")
                report.notes.append(note)

            # The next batch is parsed in a thread while PostgreSQL stores the current one.
            rows, language = iter(reader), translation.get_language()
            next_batch = executor.submit(_read_batch, rows, language)
            while batch := next_batch.result():
                next_batch = executor.submit(_read_batch, rows, language)
                updates = [row for row in batch if isinstance(row, ContactUpdate)]
                report.result_counts.update(apply_contact_updates(updates))
                for row in batch:
                    if isinstance(row, InvalidRow):
                        report.invalid_row_count += 1
                        on_invalid_row(row)
    except ValidationError as error:
        report.error = error.messages[0]
    except UnicodeError:
        message = _("The file is not %s text. Save it as CSV UTF-8, or name its encoding.")
        report.error = message % encoding
    return report


def _read_batch(
    rows: Iterator[ContactUpdate | InvalidRow], language: str | None
) -> list[ContactUpdate | InvalidRow]:
    """Return the next batch of `rows`. A new thread does not inherit the active `language`."""
    with translation.override(language):
        return list(islice(rows, BATCH_SIZE))
