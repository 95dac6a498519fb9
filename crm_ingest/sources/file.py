"""Reads records from a file in the format of `kcat -J`.

The JSON objects may be one per line, indented, or in an array. The file is split into chunks of
whole lines, and each chunk is parsed alone. So only one is in memory at a time, and invalid text
does not affect the records after it.
"""

import json
import re
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from typing import IO, Any

from crm_ingest.sources.record import Record, parse_kafka_timestamp, split_into_batches

MAX_BATCH_BYTES = 1024 * 1024
# Added to the size of each record's value, so that a batch of tiny records is also bounded.
RECORD_OVERHEAD_BYTES = 500
# Characters. Enough for a value of the maximum size with every character escaped.
MAX_CHUNK_LENGTH = 8 * 1024 * 1024

type ErrorHandler = Callable[[int, str], None]

_TOPIC_NAME = re.compile(r"[\w.-]{1,249}", re.ASCII)
_OBJECT_SEPARATOR = re.compile(r"[\s,\[\]\ufeff]*")
_FIELD_NAME = re.compile(r'\s*"((?:[^"\\]|\\.)*+)"\s*:\s*')
_FIELD_TERMINATOR = re.compile(r"\s*([,}])")
# Bytes that could not be decoded, or the NULs of UTF-16.
_NOT_UTF8 = re.compile(r"[\udc80-\udcff]|^.?\0")
_JSON_DECODER = json.JSONDecoder(strict=False)


class InvalidRecordError(Exception):
    """A part of the file is not a record. The message is shown to the user."""


def read_batches(file: IO[bytes], on_error: ErrorHandler) -> Iterator[list[Record]]:
    """Yield the records of `read_records` in batches of up to MAX_BATCH_BYTES."""
    return split_into_batches(
        read_records(file, on_error),
        lambda record: RECORD_OVERHEAD_BYTES + len(record.value or b""),
        MAX_BATCH_BYTES,
    )


def read_records(file: IO[bytes], on_error: ErrorHandler) -> Iterator[Record]:
    """Yield the records in `file`. For other text, call `on_error(line_number, message)`."""
    with TextIOWrapper(file, encoding="utf-8", errors="surrogateescape") as text_file:
        for first_line_number, chunk in group_lines(read_bounded_lines(text_file)):
            try:
                objects = parse_chunk(chunk, first_line_number)
            except InvalidRecordError as error:
                on_error(first_line_number, str(error))
                continue
            for line_number, fields in objects:
                try:
                    yield build_record(fields, line_number)
                except InvalidRecordError as error:
                    on_error(line_number, str(error))


def read_bounded_lines(file: IO[str]) -> Iterator[str]:
    """Yield the lines of `file`, truncated to one character more than MAX_CHUNK_LENGTH."""
    while line := file.readline(MAX_CHUNK_LENGTH + 1):
        remainder = line
        while len(remainder) > MAX_CHUNK_LENGTH and not remainder.endswith("\n"):
            remainder = file.readline(MAX_CHUNK_LENGTH + 1)
        yield line


def group_lines(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Yield each chunk of `lines` with the number of its first line.

    A chunk is one line. If that ends with `{`, the chunk also includes the lines indented under
    it and the closing `}`.
    """
    first_line_number, chunk_indent, chunk_length = 0, 0, 0
    chunk: list[str] = []
    for line_number, line in enumerate(lines, 1):
        indent = len(line) - len(line.lstrip())
        is_nested = indent > chunk_indent or line.isspace()
        if chunk and not is_nested and not line.startswith("}", indent):
            yield first_line_number, "".join(chunk)
            chunk = []
        if not chunk:
            first_line_number, chunk_indent, chunk_length, is_nested = line_number, indent, 0, False
        if chunk_length <= MAX_CHUNK_LENGTH:
            chunk.append(line)
            chunk_length += len(line)
        if not is_nested and not line.rstrip().endswith("{"):
            yield first_line_number, "".join(chunk)
            chunk = []
    if chunk:
        yield first_line_number, "".join(chunk)


def parse_chunk(text: str, first_line_number: int) -> list[tuple[int, dict[str, Any]]]:
    """Return each JSON object in `text` with its line number, or raise InvalidRecordError."""
    if len(text) > MAX_CHUNK_LENGTH:
        raise InvalidRecordError("it is longer than 8 MiB; put each record on a line of its own")
    if _NOT_UTF8.search(text):
        raise InvalidRecordError("it is not UTF-8 text; save the file as UTF-8")
    objects = []
    line_number, previous_start, end = first_line_number, 0, 0
    try:
        while (start := require_match(_OBJECT_SEPARATOR, text, end, "an object").end()) < len(text):
            line_number += text.count("\n", previous_start, start)
            previous_start = start
            fields, end = parse_object(text, start)
            objects.append((line_number, fields))
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()):
            detail = "it is cut short"
        else:
            error_line_number = first_line_number + error.lineno - 1
            detail = f"{error.msg}: line {error_line_number}, column {error.colno}"
        raise InvalidRecordError(f"it is not a JSON object ({detail})") from None
    except ValueError:
        raise InvalidRecordError("it holds a number that is too large to read") from None
    except RecursionError:
        raise InvalidRecordError("it is nested too deeply") from None
    return objects


def parse_object(text: str, start: int) -> tuple[dict[str, Any], int]:
    """Return the fields, by lower-case name, of the object at `text[start]`, and its end index.

    `payload` is returned as its source text, so that no amount is converted to a float.
    """
    if text[start] != "{":
        raise json.JSONDecodeError("Expecting '{'", text, start)
    fields, end = {}, start + 1
    while True:
        name_match = require_match(_FIELD_NAME, text, end, "a name in double quotes")
        name = name_match[1].lower()
        value, end = _JSON_DECODER.raw_decode(text, name_match.end())
        is_verbatim = name == "payload" and not isinstance(value, str | None)
        fields[name] = text[name_match.end() : end] if is_verbatim else value
        terminator = require_match(_FIELD_TERMINATOR, text, end, "',' or '}'")
        end = terminator.end()
        if terminator[1] == "}":
            return fields, end


def require_match(pattern: re.Pattern[str], text: str, index: int, expected: str) -> re.Match[str]:
    """Return the match of `pattern` at `text[index]`, or raise an error that names `expected`."""
    if match := pattern.match(text, index):
        return match
    raise json.JSONDecodeError(f"Expecting {expected}", text, index)


def build_record(fields: dict[str, Any], line_number: int) -> Record:
    """Return the record that the kcat object `fields` describes, or raise InvalidRecordError."""
    topic = fields.get("topic")
    if not isinstance(topic, str) or not _TOPIC_NAME.fullmatch(topic):
        raise InvalidRecordError('"topic" is missing, or is not the name of a topic')
    if "payload" not in fields:
        raise InvalidRecordError('"payload" is missing')
    return Record(
        topic=topic,
        value=_encode_value(fields["payload"]),
        key=_encode_value(fields.get("key")),
        headers=_parse_headers(fields.get("headers") or {}),
        timestamp=parse_kafka_timestamp(_parse_unsigned_integer(fields.get("ts"), bits=63)),
        partition=_parse_unsigned_integer(fields.get("partition"), bits=31),
        offset=_parse_unsigned_integer(fields.get("offset"), bits=63),
        line=line_number,
    )


def _parse_headers(headers: Any) -> list[tuple[str, bytes | None]]:
    if isinstance(headers, dict):
        return [(name, _encode_value(value)) for name, value in headers.items()]
    if isinstance(headers, list) and len(headers) % 2 == 0:
        names, values = headers[::2], headers[1::2]
        if all(isinstance(name, str) for name in names):
            return list(zip(names, map(_encode_value, values), strict=True))
    raise InvalidRecordError('"headers" is neither an object nor a list of names and values')


def _encode_value(value: Any) -> bytes | None:
    if value is None:
        return None
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="surrogatepass")


def _parse_unsigned_integer(value: Any, *, bits: int) -> int | None:
    return value if type(value) is int and 0 <= value < 2**bits else None
