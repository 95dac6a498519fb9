"""Parses a record's JSON within the limits, and reads its fields and metadata by name."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from config.common.reasons import encode_reason, format_reason_in_english
from crm_ingest import reasons
from crm_ingest.decoding.parsers import parse_guid, parse_label, parse_timestamp, parse_traceparent
from crm_ingest.sources.record import Record

MAX_VALUE_BYTES = 1024 * 1024
MAX_NESTING_DEPTH = 32
MAX_WARNING_COUNT = 10

type Parser[T] = Callable[[Any], T | None]

_LIST_INDEX = re.compile(r"\[\d+\]")


class InvalidPayload(Exception):
    """The record violates the event contract.

    `reason` is an encoded reason. `cause` is the same without the position in this record, so
    that similar failures are grouped. It defaults to `reason`.
    """

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.cause = cause or reason

    def __str__(self) -> str:
        return format_reason_in_english(self.reason)


class Metadata(NamedTuple):
    """The fields that every event has, in its headers or at the top level of its value."""

    message_id: UUID
    occurred_at: datetime | None
    correlation_id: str
    traceparent: str


@dataclass(frozen=True)
class FieldMapping:
    """CRM_FIELD_NAMES and CRM_ENUM_NAMES for one topic. All field names are normalized."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    """The producer's field name -> the field name in the contract."""
    enum_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Field name -> the producer's value -> enum name."""

    def apply_aliases(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return `values` with each aliased field also under its name in the contract.

        The producer's name is kept: `Id` may mean DealId at the top level and still be the Id
        of a Stage.
        """
        if not self.aliases:
            return values
        return values | {
            self.aliases[name]: value for name, value in values.items() if name in self.aliases
        }


@dataclass(slots=True)
class PayloadReader:
    """Reads the fields of one JSON object by name, whatever naming style the producer uses."""

    values: dict[str, Any]
    """The fields, by normalized name."""
    mapping: FieldMapping
    warnings: list[str]
    """Encoded reasons. All readers of one record share this list."""
    path: str = ""
    """The prefix of field names in reasons, such as `Members[0].`."""

    def get_raw(self, name: str) -> Any:
        """Return the unparsed field `name`, or None if it is absent, null or an empty string."""
        value = self.values.get(name.lower())
        return None if value == "" else value

    def get_required[T](self, name: str, parse: Parser[T]) -> T:
        """Return the field `name`, parsed. Raise InvalidPayload if it is invalid or not set."""
        value = self.get_optional(name, parse)
        if value is None:
            code = reasons.MISSING if self.get_raw(name) is None else reasons.EMPTY
            raise self.build_error(name, code)
        return value

    def get_optional[T](self, name: str, parse: Parser[T]) -> T | None:
        """Return the field `name`, parsed, or None. Raise InvalidPayload if it is invalid."""
        value = self.get_raw(name)
        if value is None:
            return None
        if enum_names := self.mapping.enum_names.get(name.lower()):
            value = enum_names.get(str(value), value)
        try:
            return parse(value)
        except ValueError as error:
            raise self.build_error(name, str(error)) from None

    def get_or_warn[T](self, name: str, parse: Parser[T]) -> T | None:
        """Return the field `name`, parsed, or None. Add a warning if it is invalid.

        Use it for a field without which the recipients should still be notified.
        """
        try:
            return self.get_optional(name, parse)
        except InvalidPayload as error:
            self.add_warning(reasons.FIELD_IGNORED, reason=error.reason)
            return None

    def get_object(self, name: str) -> PayloadReader:
        """Return a reader of the required object `name`."""
        return self._create_nested_reader(name, self.get_raw(name))

    def get_objects(self, name: str) -> list[PayloadReader]:
        """Return a reader of each object in the required list `name`."""
        items = self.get_raw(name)
        if not isinstance(items, list):
            raise self.build_error(name, reasons.MISSING if items is None else reasons.NOT_A_LIST)
        return [
            self._create_nested_reader(f"{name}[{index}]", item) for index, item in enumerate(items)
        ]

    def build_error(self, name: str, code: str) -> InvalidPayload:
        """Return the error `code` for the field `name`. Its cause has no list indexes."""
        path = self.path + name
        return InvalidPayload(
            encode_reason(code, field=path),
            cause=encode_reason(code, field=_LIST_INDEX.sub("", path)),
        )

    def add_warning(self, code: str, **parameters: object) -> None:
        """Add the reason `code` to `warnings`, unless it already has MAX_WARNING_COUNT."""
        if len(self.warnings) < MAX_WARNING_COUNT:
            self.warnings.append(encode_reason(code, **parameters))

    def _create_nested_reader(self, name: str, value: Any) -> PayloadReader:
        if not isinstance(value, dict):
            code = reasons.MISSING if value is None else reasons.NOT_AN_OBJECT
            raise self.build_error(name, code)
        values = self.mapping.apply_aliases(value)
        return PayloadReader(values, self.mapping, self.warnings, f"{self.path}{name}.")


def normalize_key(name: str) -> str:
    """Return `name` in lower case and without separators: `deal_id` and `DealId` are `dealid`."""
    return name.replace("_", "").replace("-", "").lower()


def normalize_keys[T](pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Return `pairs` as a dict with normalized keys."""
    return {normalize_key(name): value for name, value in pairs}


_CLOUD_EVENTS_MAPPING = FieldMapping(aliases={"ceid": "messageid", "cetime": "createdat"})
_JSON_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=normalize_keys)


def parse_record(record: Record, mapping: FieldMapping) -> tuple[PayloadReader, PayloadReader]:
    """Return readers of the envelope and of the body of `record`, or raise InvalidPayload.

    Both have the top-level fields of the value. Headers override those in the envelope, and the
    non-null fields of `Payload` override them in the body.
    """
    top_level = mapping.apply_aliases(parse_json_object(record.value))
    payload = top_level.get("payload")
    if isinstance(payload, str):
        # A producer's outbox often stores the payload as a JSON string.
        with suppress(InvalidPayload):
            payload = parse_json_object(payload.encode(errors="surrogatepass"))
    overrides = {}
    if isinstance(payload, dict):
        overrides = {
            name: value
            for name, value in payload.items()
            if value is not None or name not in top_level
        }
    warnings: list[str] = []
    return (
        PayloadReader(top_level | read_headers(record, mapping), mapping, warnings),
        PayloadReader(top_level | mapping.apply_aliases(overrides), mapping, warnings),
    )


def read_headers(record: Record, mapping: FieldMapping) -> dict[str, Any]:
    """Return the headers of `record` by normalized name. The last non-empty value wins."""
    headers = {
        normalize_key(name): value.decode(errors="replace")
        for name, value in record.headers
        if value
    }
    return mapping.apply_aliases(_CLOUD_EVENTS_MAPPING.apply_aliases(headers) | headers)


def read_metadata(envelope: PayloadReader, record: Record) -> Metadata:
    """Return the metadata in `envelope`. The event time defaults to the timestamp of `record`."""
    if envelope.get_or_warn("Version", parse_label) not in (None, "1", "1.0"):
        envelope.add_warning(reasons.UNKNOWN_VERSION)
    return Metadata(
        message_id=envelope.get_required("MessageId", parse_guid),
        occurred_at=envelope.get_or_warn("CreatedAt", parse_timestamp) or record.timestamp,
        correlation_id=envelope.get_or_warn("CorrelationId", parse_label) or "",
        traceparent=envelope.get_or_warn("traceparent", parse_traceparent) or "",
    )


def parse_json_object(value: bytes | None) -> dict[str, Any]:
    """Return the JSON object in `value`, with normalized keys and with Decimal for floats."""
    if not value:
        raise InvalidPayload(reasons.NO_VALUE)
    if len(value) > MAX_VALUE_BYTES:
        raise InvalidPayload(reasons.TOO_LARGE)
    try:
        document = _JSON_DECODER.decode(value.decode("utf-8-sig", "surrogatepass"))
    except UnicodeError:
        raise InvalidPayload(reasons.NOT_UTF8) from None
    except json.JSONDecodeError as error:
        reason = encode_reason(reasons.JSON_SYNTAX_ERROR, line=error.lineno, column=error.colno)
        raise InvalidPayload(reason, cause=reasons.NOT_JSON) from None
    except ValueError, ArithmeticError:
        raise InvalidPayload(reasons.NUMBER_TOO_LARGE) from None
    except RecursionError:
        raise InvalidPayload(reasons.TOO_DEEP) from None
    if not isinstance(document, dict):
        raise InvalidPayload(reasons.NOT_A_JSON_OBJECT)
    # The bracket count is a cheap upper bound on the depth.
    if value.count(b"{") + value.count(b"[") > MAX_NESTING_DEPTH:
        _check_nesting_depth(document)
    return document


def _check_nesting_depth(document: dict[str, Any]) -> None:
    containers: list[Any] = [document]
    for _ in range(MAX_NESTING_DEPTH):
        containers = [
            child
            for parent in containers
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not containers:
            return
    raise InvalidPayload(reasons.TOO_DEEP)
