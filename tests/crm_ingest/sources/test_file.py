import csv
import io
import json
import re
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from crm_ingest.models import DeadLetter, Receipt, ReceiptKey
from notifications.contacts.merge import clean_contact_update
from notifications.contacts.sync import apply_contact_updates
from notifications.models import Notification
from tests.support.crm_events import (
    build_event_body,
    build_payment_record,
    get_notified_users,
    get_topic_name,
    run_command,
)

pytestmark = pytest.mark.django_db

CASES_DIRECTORY = Path(__file__).parents[2] / "cases"
EVENTS_PATH = CASES_DIRECTORY / "crm-events.jsonl"


def build_line(**fields):
    return json.dumps(
        {"topic": get_topic_name("deal-created"), "payload": build_event_body(), **fields}
    ).encode()


@pytest.fixture
def consume_lines(tmp_path):
    """Return a function that runs `consume_crm` on a file of `lines` and returns the output."""

    def run_consumer(*lines, options=(), separator=b"\n"):
        (tmp_path / "events").write_bytes(separator.join(lines))
        return run_command("consume_crm", "--from-file", tmp_path / "events", *options)

    return run_consumer


def test_sample_cases_are_idempotent():
    apply_contact_updates(
        [
            clean_contact_update(row)
            for row in csv.DictReader((CASES_DIRECTORY / "contacts.csv").read_text().splitlines())
        ]
    )
    for _ in range(2):
        summary = run_command("consume_crm", "--from-file", EVENTS_PATH)
        for case in map(json.loads, EVENTS_PATH.read_text().splitlines()):
            expected = case["expect"]
            for channel in ("in_app", "email"):
                rows = Notification.objects.filter(
                    source_message_id=expected["message_id"], channel=channel
                )
                pairs = sorted([str(row.recipient_id), row.kind] for row in rows)
                assert pairs == expected.get("in_app", []), case["case"]
        assert [row.code for row in DeadLetter.objects.all()] == ["NTF_INVALID_PAYLOAD"] * 3
    assert summary.splitlines() == [
        "Read: 17",
        "  failed NTF_INVALID_PAYLOAD: 3",
        "  skipped-duplicate: 14",
        "Notifications: 0",
    ]


def test_dry_run_stores_nothing():
    output = run_command("consume_crm", "--from-file", EVENTS_PATH, "--dry-run")
    assert "line 1: enqueued notifications-crm:LeadCreated:0194f000" in output
    assert "LeadCreated to 00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa: in_app, email" in output
    assert "Новый лид № Д-1042" in output
    assert "not on any channel (own_action)" in output
    assert "warning: Version is not 1" in output
    assert "line 15: failed NTF_INVALID_PAYLOAD: DealId is empty." in output
    for model in (Notification, Receipt, ReceiptKey, DeadLetter):
        assert not model.objects.exists()


def test_dry_run_detects_cross_batch_duplicate(consume_lines, monkeypatch):
    monkeypatch.setattr("crm_ingest.sources.file.MAX_BATCH_BYTES", 1)
    assert "line 2: skipped-duplicate" in consume_lines(*[build_line()] * 2, options=["--dry-run"])


@pytest.mark.parametrize(
    ("invalid_line", "expected_message"),
    [
        (b"Events for March", "it is not a JSON object"),
        (build_line()[:-1], "it is not a JSON object (it is cut short)"),
        (b'{"payload": {', "it is not a JSON object (it is cut short)"),
        (
            b'{\n "ts": 1,\n "key": oops\n}',
            "it is not a JSON object (Expecting value: line 5",
        ),
        (build_line() + b" oops", "it is not a JSON object (Expecting '{': line 3"),
        (b'{"ts": ' + b"9" * 5000 + b"}", "it holds a number that is too large"),
        (build_line().decode().encode("utf-16-le"), "it is not UTF-8"),
        (b"{\n" + (b" " + b"x" * 2**20 + b"\n") * 9 + b"}", "it is longer than 8 MiB"),
        (b'{"payload": ' + b"[" * 100_000, "it is nested too deeply"),
        ('{"key": "Д"}'.encode("cp1251"), "it is not UTF-8"),
        (b"x" * (17 * 2**20), "it is longer than 8 MiB"),
        (build_line(topic="a\0b"), '"topic" is missing'),
        (b'{"topic": "a"}', '"payload" is missing'),
        (build_line(headers=["odd"]), '"headers" is neither'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_line_is_reported(consume_lines, invalid_line, expected_message):
    output = consume_lines(build_line(), b"", invalid_line, build_line())
    assert f"line 3: not a record: {expected_message}" in output
    assert "not a record: 1\n" in output
    assert len(get_notified_users()) == 4


def test_kcat_format_with_windows_encoding(consume_lines):
    fields = build_event_body()
    headers = ["MessageId", fields.pop("MessageId"), "Empty", None]
    kcat_line = build_line(
        payload=json.dumps(fields), headers=headers, ts=1_798_761_600_000, offset=4
    )
    consume_lines(b"\xef\xbb\xbf" + kcat_line, b"", separator=b"\r\n")
    assert Receipt.objects.get().occurred_at.isoformat() == "2027-01-01T00:00:00+00:00"


def dump_records(records, **options):
    return [json.dumps(record, ensure_ascii=False, **options) for record in records]


LAYOUTS = {
    "CR line ends": lambda records: "\r".join(dump_records(records)),
    "a comma after each line": lambda records: ",\n".join(dump_records(records)),
    "no line ends": lambda records: "".join(dump_records(records)),
    "files with a BOM, joined": lambda records: "\n\ufeff".join(dump_records(records)),
    "an array on one line": json.dumps,
    "an array, a record to a line": lambda records: (
        "[\n" + ",\n".join(dump_records(records)) + "\n]"
    ),
    "an indented array": lambda records: json.dumps(records, indent=2).replace("\n", "\r\n"),
    "an array with joined braces": lambda records: (
        f"[{', '.join(dump_records(records, indent=2))}]"
    ),
    "indented records": lambda records: "\n\n".join(dump_records(records, indent="\t")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_same_output(consume_lines, layout):
    def get_dry_run_output(content):
        return re.sub(r"line \d+", "", consume_lines(content, options=["--dry-run"]))

    records = [json.loads(text) for text in EVENTS_PATH.read_text().splitlines()]
    assert get_dry_run_output(LAYOUTS[layout](records).encode()) == get_dry_run_output(
        EVENTS_PATH.read_bytes()
    )


def test_indented_record_reports_first_line(consume_lines):
    array = json.dumps([{"topic": "a"}, {"key": "b"}], indent=2).encode()
    output = consume_lines(array, build_line())
    assert 'line 2: not a record: "payload"' in output
    assert 'line 5: not a record: "topic"' in output


def test_dry_run_on_ascii_terminal(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    call_command("consume_crm", "--from-file", EVENTS_PATH, "--dry-run")
    assert b"Read: 17" in terminal.buffer.getvalue()


def test_payload_amount_keeps_precision(monkeypatch):
    value = build_payment_record().value.replace(b'"1500.50"', b"12345678901234567.89")
    text = b'{"topic": "pin.crm.booking-paid.v1", "payload": %s}' % value
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    run_command("consume_crm", "--from-file", "-")
    assert Notification.objects.first().payload["amount"]["amount"] == "12345678901234567.89"


def test_fatal_errors_raise_command_error(consume_lines, settings, tmp_path):
    with pytest.raises(CommandError, match="No line is a record"):
        consume_lines(b"user_id,email")
    with pytest.raises(CommandError, match="No such file"):
        run_command("consume_crm", "--from-file", tmp_path / "missing")
    with pytest.raises(CommandError, match="KAFKA_BOOTSTRAP_SERVERS is not set"):
        run_command("consume_crm")
    settings.CRM_FIELD_NAMES = {"deal-craeted": {}}
    with pytest.raises(CommandError, match="there is no topic deal-craeted"):
        consume_lines(build_line())


def test_file_source_skips_kafka_import(processes):
    process = processes.run_command(
        "consume_crm", "--from-file", str(EVENTS_PATH), PYTHONPROFILEIMPORTTIME="1"
    )
    imported_modules = re.findall(r"^import time:.*\| +(\S+)$", process.output, re.MULTILINE)
    assert "crm_ingest.pipeline" in imported_modules
    assert "kafka" not in imported_modules
