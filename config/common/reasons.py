"""Reasons explain why a send, an event or a notification ended as it did.

A reason is a string that holds a code and, if it has parameters, a JSON object:

    http.timeout
    payload.missing {"field": "DealId"}

Rows store that string, and `format_reason` turns it into a sentence for the reader. A code is
part of the stored format: renaming or removing one takes a data migration.
"""

import json
from functools import lru_cache

from django.utils import translation
from django_stubs_ext import StrOrPromise

REASON_MESSAGES: dict[str, StrOrPromise] = {}


def define_reason(code: str, message: StrOrPromise) -> str:
    """Register the lazily translated `message` under `code`, and return `code`.

    Call it at the top level of a module that `django.setup()` imports, so that every process
    can format the reason. `message` may have `%(name)s` placeholders.
    """
    if code in REASON_MESSAGES:
        raise ValueError(f"The reason code {code!r} is already defined.")
    REASON_MESSAGES[code] = message
    return code


def encode_reason(code: str, **parameters: object) -> str:
    """Return the reason `code` with `parameters`. A parameter named `reason` is a nested reason."""
    return f"{code} {json.dumps(parameters, ensure_ascii=False)}" if parameters else code


def decode_reason(reason: str) -> tuple[str, dict[str, object]]:
    """Return the code and the parameters of `reason`. Free text is returned whole, as the code."""
    code, _, parameters = reason.partition(" ")
    if code in REASON_MESSAGES and parameters.startswith("{"):
        return code, json.loads(parameters)
    return reason, {}


def format_reason(reason: str) -> str:
    """Return `reason` as a sentence in the active language.

    A third-party adapter may give an English sentence instead of a code. That is translated
    if the catalog has it.
    """
    code, parameters = decode_reason(reason)
    if code not in REASON_MESSAGES:
        return translation.gettext(reason)
    if "reason" in parameters:
        parameters["reason"] = format_reason(str(parameters["reason"]))
    message = str(REASON_MESSAGES[code])
    return message % parameters if parameters else message


@lru_cache(maxsize=1024)
def format_reason_in_english(reason: str) -> str:
    """Return `reason` as an English sentence, for logs, spans, commands and Kafka events."""
    with translation.override(None):
        return format_reason(reason)
