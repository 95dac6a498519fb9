"""Streams contact updates from CSV files, in the dialects that spreadsheets save."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TextIO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from notifications.contacts.merge import FIELDS, ContactUpdate, clean_contact_update

MAX_HEADER_LINE_NUMBER = 20
MAX_LINE_LENGTH = 100_000
DELIMITERS = ",;\t|"

_COLUMN_ALIASES = {
    "full_name": ("name", "фио", "имя"),
    "email": ("emailaddress", "почта", "электроннаяпочта", "элпочта"),
    "phone": ("phonenumber", "телефон"),
    "locale": ("language", "язык"),
    "time_zone": ("часовойпояс",),
    "subscribed": ("подписка",),
    "deleted": ("isdeleted",),
}
_FIELDS_BY_COLUMN = {
    column: field
    for field in FIELDS
    for column in (field.replace("_", ""), *_COLUMN_ALIASES.get(field, ()))
}
_MAILING_LIST_FIELDS = {"email", "full_name", "locale", "time_zone"}


class InvalidRow(NamedTuple):
    """A skipped row: the line on which it starts, and a translated error message."""

    line_number: int
    message: str

    def __str__(self) -> str:
        return _("Line %(line)d: %(cause)s") % {"line": self.line_number, "cause": self.message}


class ContactCsvReader:
    """Iterates over `file`, yielding a ContactUpdate or an InvalidRow for each data row.

    An error that affects the whole file raises ValidationError. A file with neither a `user_id`
    nor a `subscribed` column is a mailing list: each of its emails is subscribed.
    """

    def __init__(self, file: TextIO) -> None:
        lines = read_lines(file)
        first_lines = list(islice(lines, MAX_HEADER_LINE_NUMBER))
        self._header_line_number, delimiter = find_header(first_lines)
        self._header = split_header(first_lines[self._header_line_number - 1], delimiter)
        self._fields = map_columns_to_fields(self._header)
        self._reader = csv.reader(
            chain(first_lines[self._header_line_number :], lines),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        self.ignored_columns = [
            column.strip()
            for column, field in zip(self._header, self._fields, strict=True)
            if column.strip() and not field
        ]
        self.is_mailing_list = not {"user_id", "subscribed"}.intersection(self._fields)

        for field in FIELDS:
            if self._fields.count(field) > 1:
                raise ValidationError(_("The header has two columns for %s.") % field)
        # A misspelled `user_id` column must not subscribe every user to articles.
        other_fields = set(filter(None, self._fields)) - _MAILING_LIST_FIELDS
        if self.is_mailing_list and (self.ignored_columns or other_fields):
            raise ValidationError(
                _("Add the column user_id or, if these are subscribers, the column subscribed.")
            )

    def __iter__(self) -> Iterator[ContactUpdate | InvalidRow]:
        while True:
            line_number = self.last_line_number + 1
            try:
                cells = next(self._reader)
            except StopIteration:
                return
            except csv.Error:
                message = _(
                    "A quotation mark is out of place. Skipped up to and including line %d."
                )
                yield InvalidRow(line_number, message % self.last_line_number)
                continue
            if "".join(cells).strip() and cells != self._header:
                yield self._parse_row(cells, line_number)

    @property
    def last_line_number(self) -> int:
        """The number of the last line that was parsed, counted from the start of the file."""
        return self._header_line_number + self._reader.line_num

    def _parse_row(self, cells: Sequence[str], line_number: int) -> ContactUpdate | InvalidRow:
        if "".join(cells[len(self._fields) :]).strip():
            return InvalidRow(
                line_number,
                _("There are more cells than columns. Quote any value that holds the separator."),
            )
        values: dict[str, object] = {
            field: cell for field, cell in zip(self._fields, cells, strict=False) if field
        }
        if self.is_mailing_list:
            values["subscribed"] = True
        try:
            return clean_contact_update(values)
        except ValidationError as error:
            field_errors = [
                f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items()
            ]
            return InvalidRow(line_number, " ".join(field_errors))


def read_lines(file: TextIO) -> Iterator[str]:
    """Yield the lines of `file`. Raises ValidationError for one longer than MAX_LINE_LENGTH."""
    while line := file.readline(MAX_LINE_LENGTH + 1):
        if len(line) > MAX_LINE_LENGTH:
            raise ValidationError(_("A line is longer than %d characters.") % MAX_LINE_LENGTH)
        yield line


def find_header(lines: Sequence[str]) -> tuple[int, str]:
    """Return the line number (from 1) and the delimiter of the header among `lines`.

    The header is the first line with the most known columns, including `user_id` or `email`.
    """
    best_match, max_field_count = None, 0
    for line_number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            fields = set(filter(None, map_columns_to_fields(split_header(line, delimiter))))
            if fields & {"user_id", "email"} and len(fields) > max_field_count:
                best_match, max_field_count = (line_number, delimiter), len(fields)
    if best_match is None:
        raise ValidationError(
            _(
                "No header with the column user_id or email is in the first %d lines. "
                "Check that the file is CSV, and its encoding."
            )
            % MAX_HEADER_LINE_NUMBER
        )
    return best_match


def split_header(line: str, delimiter: str) -> list[str]:
    """Split `line` into column names at `delimiter`, ignoring a byte order mark."""
    return next(csv.reader([line.lstrip("\ufeff")], delimiter=delimiter, skipinitialspace=True))


def map_columns_to_fields(columns: Sequence[str]) -> list[str | None]:
    """Return the key in FIELDS for each of `columns`, or None for an unknown column."""
    return [_FIELDS_BY_COLUMN.get(re.sub(r"[\s_.\-]", "", column).casefold()) for column in columns]
