import json
from io import BytesIO

import pytest

from config.common.reasons import format_reason_in_english
from crm_ingest.models import DeadLetter
from crm_ingest.sources.file import read_batches
from notifications.models import Notification
from notifications.templating.defaults import install_default_templates
from tests.limits.resource_limits import limit_resources
from tests.support.crm_events import (
    build_event_body,
    build_members,
    build_raw_record,
    build_record,
    ingest_batch,
)

MIB = 2**20


@pytest.fixture(autouse=True)
def _install_templates(db):
    install_default_templates()


def build_record_with_size(size):
    """Return a record of `size` bytes, filled with empty objects, which use the most memory."""
    value = json.dumps(build_event_body(Extra=[{}] * (MIB // 3 - 200)), separators=(",", ":"))
    return build_raw_record(value.ljust(size).encode())


def build_record_with_depth(levels):
    nested = "[" * (levels - 1) + "]" * (levels - 1)
    return build_raw_record(json.dumps(build_event_body(Extra="?")).replace('"?"', nested).encode())


def build_record_with_recipients(count):
    return build_record(Members=build_members(*range(count)))


@pytest.mark.parametrize(
    ("build_input", "limit", "expected_count"),
    [
        (build_record_with_size, MIB, 2),
        (build_record_with_depth, 32, 2),
        (build_record_with_recipients, 10_000, 10_000),
    ],
)
@limit_resources(megabytes=128)
def test_event_at_limit_is_stored(build_input, limit, expected_count):
    assert ingest_batch(build_input(limit)) == ["enqueued"]
    assert Notification.objects.filter(channel="in_app").count() == expected_count


@pytest.mark.parametrize(
    ("build_input", "amount", "expected_message"),
    [
        (build_record_with_size, MIB + 1, "larger than 1 MiB"),
        (build_record_with_depth, 33, "32 levels"),
        (build_record_with_depth, 400_000, "32 levels"),
        (build_record_with_recipients, 10_001, "10,000 recipients"),
    ],
)
@limit_resources()
def test_event_over_limit_is_dead_letter(build_input, amount, expected_message):
    assert ingest_batch(build_input(amount), build_record()) == ["failed", "enqueued"]
    assert expected_message in format_reason_in_english(
        DeadLetter.objects.get().get_reason_display()
    )


def build_single_line_json(size):
    return b'{"topic": "t", "payload": "{}"}'.ljust(size - 1) + b"\n"


def build_indented_json(size):
    """Return a record of `size` bytes in short lines, so that only their sum exceeds the limit."""
    padding = b'  "note": "'.ljust(1021, b"x") + b'",\n'
    start = b'{\n  "topic": "t",\n' + padding * (size // len(padding) - 1)
    return (start + b'  "payload": "{}"').ljust(size - 3) + b"\n}\n"


@pytest.mark.parametrize("build_input", [build_single_line_json, build_indented_json])
@limit_resources(megabytes=96)
def test_file_record_size_limit(build_input):
    content_at_limit = build_input(8 * MIB)
    line_count, errors = content_at_limit.count(b"\n"), {}
    file = BytesIO(content_at_limit + build_input(8 * MIB + 1) + build_single_line_json(0))

    batches = list(read_batches(file, errors.__setitem__))

    assert [record.line for batch in batches for record in batch] == [1, 2 * line_count + 1]
    assert "longer than 8 MiB" in errors[line_count + 1]


@limit_resources()
def test_oversized_line_is_skipped(tmp_path):
    errors = {}
    with (tmp_path / "events").open("w+b") as file:
        file.truncate(128 * MIB)
        assert list(read_batches(file, errors.__setitem__)) == []
    assert "longer than 8 MiB" in errors[1]
