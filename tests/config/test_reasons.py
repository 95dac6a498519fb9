import json

import pytest
from django.conf import settings
from django.utils import translation

from config.common import reasons
from config.common.reasons import (
    decode_reason,
    define_reason,
    encode_reason,
    format_reason,
    format_reason_in_english,
)
from outbound import http

SOURCE_PACKAGES = ("config", "crm_ingest", "notifications", "ops", "outbound", "publishing")
# Prints the codes registered by django.setup(), and those after importing the modules in argv.
PRINT_REGISTERED_CODES = """
import django, importlib, json, sys
from config.common.reasons import REASON_MESSAGES
django.setup()
setup_codes = sorted(REASON_MESSAGES)
for name in sys.argv[1:]:
    importlib.import_module(name)
print(json.dumps([setup_codes, sorted(REASON_MESSAGES)]))
"""
TIMEOUT_MESSAGE = "The service did not answer in time."


@pytest.fixture(autouse=True)
def _define_test_reasons(monkeypatch):
    monkeypatch.setattr(reasons, "REASON_MESSAGES", dict(reasons.REASON_MESSAGES))
    define_reason("test.plain", "The disk is 100% full.")
    define_reason("test.field", "%(field)s has %(count)d errors.")
    define_reason("test.nested", "Row %(row)s: %(reason)s")
    yield
    format_reason_in_english.cache_clear()


def find_reason_modules():
    """Return the name of every source module that calls `define_reason`."""
    return [
        ".".join(path.relative_to(settings.BASE_DIR).with_suffix("").parts).removesuffix(
            ".__init__"
        )
        for package in SOURCE_PACKAGES
        for path in (settings.BASE_DIR / package).rglob("*.py")
        if "define_reason(" in path.read_text("utf-8")
    ]


def test_reason_without_parameters():
    reason = encode_reason("test.plain")

    assert reason == "test.plain"
    assert decode_reason(reason) == ("test.plain", {})
    assert format_reason(reason) == "The disk is 100% full."


def test_stored_format():
    assert encode_reason("test.field", field="Имя") == 'test.field {"field": "Имя"}'


@pytest.mark.parametrize("field", ["DealId", "Имя клиента", '{"a": "\\"}\n', "100% %(count)s", ""])
def test_parameters_round_trip(field):
    reason = encode_reason("test.field", field=field, count=2)

    assert decode_reason(reason) == ("test.field", {"field": field, "count": 2})
    assert format_reason(reason) == f"{field} has 2 errors."


def test_nested_reasons():
    inner = encode_reason("test.field", field="50%", count=2)
    middle = encode_reason("test.nested", row=2, reason=inner)
    outer = encode_reason("test.nested", row=1, reason=middle)

    assert format_reason(outer) == "Row 1: Row 2: 50% has 2 errors."


@pytest.mark.parametrize(
    "text", ["", "100% of %s and %(name)s", 'test.undefined {"a": 1}', "test.plain and more"]
)
def test_free_text_is_unchanged(text):
    assert decode_reason(text) == (text, {})
    assert format_reason(text) == text
    assert format_reason(encode_reason("test.nested", row=1, reason=text)) == f"Row 1: {text}"


def test_reason_follows_active_language():
    with translation.override("ru"):
        expected = translation.gettext(TIMEOUT_MESSAGE)

        assert expected != TIMEOUT_MESSAGE
        assert format_reason(http.TIMEOUT) == expected
        assert format_reason(TIMEOUT_MESSAGE) == expected


def test_english_ignores_active_language(settings):
    settings.LANGUAGE_CODE = "ru"
    format_reason_in_english.cache_clear()

    with translation.override("ru"):
        assert format_reason_in_english(http.TIMEOUT) == TIMEOUT_MESSAGE


def test_duplicate_code_is_rejected():
    with pytest.raises(ValueError, match=r"'test\.plain' is already defined"):
        define_reason("test.plain", "Another message.")


def test_setup_registers_every_code(processes):
    """Otherwise the web process would show the bare code of a reason that a worker stored."""
    modules = find_reason_modules()
    assert "outbound.http" in modules

    process = processes.start_python("-c", PRINT_REGISTERED_CODES, *modules)

    assert process.wait() == 0
    setup_codes, all_codes = json.loads(process.output)
    assert set(all_codes) - set(setup_codes) == set()
