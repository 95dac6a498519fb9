"""Tests how stored reasons are shown, and the migration that encoded them."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import translation

from config.common.reasons import REASON_MESSAGES, encode_reason, format_reason
from crm_ingest import reasons
from crm_ingest.models import DeadLetter, Receipt
from tests.support.crm_events import (
    build_member_change,
    build_raw_record,
    build_record,
    ingest_batch,
    set_template_status,
)

migration = import_module("crm_ingest.migrations.0002_reason_codes")

PARAMETERS = {
    "field": "Members[1].UserId",
    "line": 1,
    "column": 2,
    "kind": "DealCreated",
    "locale": "ru",
    "error": "UndefinedError",
    "reason": reasons.NO_VALUE,
}
STORED_CODES = [
    code
    for code in REASON_MESSAGES
    if code.startswith(("record.", "payload.", "template.")) and code != reasons.FIELD_CLEARED
]


def build_reason(code):
    with translation.override(None):
        names = re.findall(r"%\((\w+)\)s", str(REASON_MESSAGES[code]))
    return encode_reason(code, **{name: PARAMETERS[name] for name in names})


def get_stored_reasons():
    return (
        list(DeadLetter.objects.order_by("pk").values_list("reason", "cause")),
        list(Receipt.objects.order_by("pk").values_list("warnings", flat=True)),
    )


@pytest.mark.parametrize("code", STORED_CODES)
def test_reason_is_translated(code):
    with translation.override("ru"):
        assert re.search("[а-я]", format_reason(build_reason(code)))
    with translation.override("en"):
        assert format_reason(build_reason(code)).isascii()


def test_exception_text_is_unchanged():
    text = "KeyError in build_request: 100%"
    with translation.override("ru"):
        assert DeadLetter(reason=text).get_reason_display() == text


@pytest.mark.parametrize("code", migration.SENTENCES)
def test_migration_matches_application_encoding(code):
    reason = build_reason(code)
    with translation.override("en"):
        sentence = format_reason(reason)
    assert migration.encode_sentence(sentence) == reason
    assert migration.decode_sentence(reason) == sentence


@pytest.mark.parametrize(
    "text",
    [
        "",
        "KeyError in get_value (lookup.py): DealId is missing.",
        "An unknown sentence. It was left out.",
        "{field} %(field)s",
    ],
)
def test_migration_keeps_unknown_text(text):
    assert migration.encode_sentence(text) == migration.decode_sentence(text) == text


def test_migration_converts_rows_reversibly(db, monkeypatch):
    monkeypatch.setattr(migration, "BATCH_SIZE", 2)
    set_template_status("DealCompleted", "archived")
    ingest_batch(
        build_raw_record(b"{oops"),
        build_record(Members=[{}]),
        build_record("deal-completed"),
        build_raw_record(None),
        build_record(),
        build_record(Version=2, ExpiresAt="soon"),
        build_record(
            "deal-members-changed", ActiveMembers=[], Members=[build_member_change(1, "Promoted")]
        ),
    )
    DeadLetter.objects.filter(value=None).update(reason="KeyError: 'Id'", cause="KeyError")
    encoded = get_stored_reasons()
    (operation,) = migration.Migration.operations

    operation.reverse_code(apps, connection.schema_editor())
    assert get_stored_reasons() == (
        [
            ("The value is not JSON [line 1, column 2].", "The value is not JSON."),
            ("Members[0].UserId is missing.", "Members.UserId is missing."),
            ("There is no active DealCompleted template in ru.",) * 2,
            ("KeyError: 'Id'", "KeyError"),
        ],
        [
            "",
            "Version is not 1. The event was read as version 1.\n"
            "ExpiresAt is not an ISO 8601 date. It was left out.",
            "Members[0].ChangeType is not one that we know. It was skipped.",
        ],
    )

    operation.code(apps, connection.schema_editor())
    assert get_stored_reasons() == encoded
