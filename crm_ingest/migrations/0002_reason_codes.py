"""Converts the English sentences in dead letters and receipt warnings to encoded reasons.

The sentences and the encoding are frozen here, so that later changes to the application do not
change this migration. Any other text, such as the message of an exception, is left unchanged.
"""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from django.db import migrations

# The width of the id range that one statement reads and updates.
BATCH_SIZE = 10_000

COLUMNS_BY_TABLE = {
    "crm_ingest_deadletter": ("reason", "cause"),
    "crm_ingest_receipt": ("warnings",),
}

SENTENCES = {
    "record.unknown_topic": "The topic is not one that we read.",
    "record.corrupt_batch": "Kafka's batch is damaged, and its records cannot be unpacked.",
    "record.no_value": "The record has no value.",
    "record.too_large": "The value is larger than 1 MiB.",
    "record.too_deep": "The value is nested more than 32 levels deep.",
    "record.number_too_large": "The value holds a number that is too large to read.",
    "record.not_utf8": "The value is not JSON: it is not UTF-8 text.",
    "record.json_syntax_error": "The value is not JSON [line {line}, column {column}].",
    "record.not_json": "The value is not JSON.",
    "record.not_an_object": "The value is not a JSON object.",
    "payload.too_many_recipients": "The event has more than 10,000 recipients.",
    "payload.no_tenant": "TenantId or CompanyId is missing or empty.",
    "payload.missing": "{field} is missing.",
    "payload.empty": "{field} is empty.",
    "payload.not_a_list": "{field} is not a list.",
    "payload.not_an_object": "{field} is not an object.",
    "payload.not_a_guid": "{field} is not a Guid.",
    "payload.not_a_date": "{field} is not an ISO 8601 date.",
    "payload.not_text": "{field} is not text.",
    "payload.not_a_boolean": "{field} is not true or false.",
    "payload.not_a_number": "{field} is not a decimal number such as 1250.50.",
    "payload.not_a_currency": "{field} is not a currency code such as RUB.",
    "payload.not_a_traceparent": "{field} is not a W3C trace context.",
    "payload.no_id_or_name": "{field} has neither Id nor Name.",
    "payload.unmapped_enum": "{field} is an integer, and CRM_ENUM_NAMES does not map it to a name.",
    "payload.field_ignored": "{reason} It was left out.",
    "payload.unknown_change_type": "{field} is not one that we know. It was skipped.",
    "payload.unknown_version": "Version is not 1. The event was read as version 1.",
    "template.missing": "There is no active {kind} template in {locale}.",
    "template.no_text": "The active {kind} template in {locale} has no text for any of a recipient's channels.",
    "template.failed": "The active {kind} template in {locale} failed: {error}.",
}

# `field` has no spaces, so that an exception's text that ends in "is missing." does not match.
PARAMETER_PATTERNS = {
    "field": r"\S+",
    "line": r"\d+",
    "column": r"\d+",
    "kind": r"\S+",
    "locale": r"\S+",
    "error": r".+",
    "reason": r".+",
}


def compile_sentence(sentence: str) -> re.Pattern[str]:
    """Return a regular expression that matches `sentence`, with a group for each parameter."""
    pattern = re.escape(sentence)
    for name, parameter_pattern in PARAMETER_PATTERNS.items():
        pattern = pattern.replace(re.escape(f"{{{name}}}"), f"(?P<{name}>{parameter_pattern})")
    return re.compile(pattern)


SENTENCE_PATTERNS = {code: compile_sentence(sentence) for code, sentence in SENTENCES.items()}


@lru_cache(maxsize=4096)
def encode_sentence(text: str) -> str:
    """Return the sentence `text` as an encoded reason, or unchanged if it is unknown."""
    for code, pattern in SENTENCE_PATTERNS.items():
        if not (match := pattern.fullmatch(text)):
            continue
        parameters: dict[str, Any] = match.groupdict()
        for name in parameters.keys() & {"line", "column"}:
            parameters[name] = int(parameters[name])
        if "reason" in parameters:
            parameters["reason"] = encode_sentence(match["reason"])
            if parameters["reason"] == match["reason"]:
                return text
        return f"{code} {json.dumps(parameters, ensure_ascii=False)}" if parameters else code
    return text


def decode_sentence(reason: str) -> str:
    """Return the encoded `reason` as an English sentence, or unchanged if its code is unknown."""
    code, _, encoded_parameters = reason.partition(" ")
    if code not in SENTENCES:
        return reason
    parameters = json.loads(encoded_parameters or "{}")
    if "reason" in parameters:
        parameters["reason"] = decode_sentence(parameters["reason"])
    return SENTENCES[code].format(**parameters)


def convert_columns(convert_line: Callable[[str], str], apps: Any, schema_editor: Any) -> None:
    """Apply `convert_line` to each line of each value in COLUMNS_BY_TABLE.

    For each range of ids, only the distinct values are loaded, and one UPDATE writes the rows
    that change. Most receipts have no warnings, and are not written.
    """
    with schema_editor.connection.cursor() as cursor:
        for table, columns in COLUMNS_BY_TABLE.items():
            select_values = f"""
                SELECT DISTINCT unnest(ARRAY[{", ".join(columns)}]) FROM {table}
                WHERE id >= %s AND id < %s
            """
            assignments = ", ".join(
                f"{name} = coalesce(replacements ->> {name}, {name})" for name in columns
            )
            is_replaced = " OR ".join(f"replacements ? {name}" for name in columns)
            update_rows = f"""
                UPDATE {table} SET {assignments} FROM (SELECT %s::jsonb AS replacements) AS batch
                WHERE id >= %s AND id < %s AND ({is_replaced})
            """
            cursor.execute(f"SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM {table}")
            min_id, max_id = cursor.fetchone()
            for start_id in range(min_id, max_id + 1, BATCH_SIZE):
                id_range = [start_id, start_id + BATCH_SIZE]
                cursor.execute(select_values, id_range)
                replacements = {}
                for (value,) in cursor.fetchall():
                    converted = "\n".join(map(convert_line, value.split("\n")))
                    if converted != value:
                        replacements[value] = converted
                if replacements:
                    cursor.execute(update_rows, [json.dumps(replacements), *id_range])


class Migration(migrations.Migration):
    dependencies = [("crm_ingest", "0001_initial")]

    operations = [
        migrations.RunPython(
            partial(convert_columns, encode_sentence), partial(convert_columns, decode_sentence)
        ),
    ]
