"""Tests the command `replay_dead_letters`."""

from datetime import timedelta

import pytest
from django.utils import timezone, translation

from crm_ingest import replay
from crm_ingest.models import DeadLetter
from notifications.models import Notification
from tests.support.crm_events import (
    build_members,
    build_record,
    get_dead_letter_statuses,
    get_notified_users,
    ingest_batch,
    run_command,
    set_template_status,
)

pytestmark = pytest.mark.django_db


def test_replay_notifies_once_and_resets_expiry(dead_letters, monkeypatch):
    monkeypatch.setattr(replay, "MAX_BATCH_ROWS", 3)
    output = run_command("replay_dead_letters")
    run_command("replay_dead_letters")

    assert "to 1 week, 3 days old" in output
    assert "enqueued: 3\n  failed: 1" in output
    assert get_notified_users() == [(number, "DealCreated") for number in (1, 2, 3)]
    assert get_dead_letter_statuses() == ["replayed"] * 3 + ["waiting"]
    assert Notification.objects.first().expires_at > timezone.now() + timedelta(hours=71)


def test_replay_skips_processed_event(dead_letters):
    ingest_batch(dead_letters[0].record)
    assert "skipped-duplicate: 1" in run_command("replay_dead_letters", dead_letters[0].pk)
    assert get_notified_users() == [(1, "DealCreated")]


def test_failed_replay_updates_reason(settings):
    ingest_batch(build_record(Members=None, Team=build_members(1)))
    settings.CRM_FIELD_NAMES = {"*": {"Team": "Members"}}
    set_template_status("DealCreated", "archived")
    run_command("replay_dead_letters")
    dead_letter = DeadLetter.objects.filter_waiting().get()
    assert dead_letter.code == "NTF_TEMPLATE_NOT_RESOLVED"
    assert dead_letter.get_reason_display() == "There is no active DealCreated template in ru."


def test_dismissed_replayed_only_by_id(dead_letters):
    run_command("replay_dead_letters", "--dry-run")
    run_command("replay_dead_letters", "--dismiss", "--code", "NTF_TEMPLATE_NOT_RESOLVED")
    assert "No dead letter matches" in run_command("replay_dead_letters", "--cause", "template")
    run_command("replay_dead_letters", dead_letters[1].pk)
    assert get_dead_letter_statuses() == ["dismissed", "replayed", "dismissed", "waiting"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amount IS missing", ["  1 NTF_INVALID_PAYLOAD: Amount is missing."]),
        (
            "no active DealCreated",
            ["  3 NTF_TEMPLATE_NOT_RESOLVED: There is no active DealCreated template in ru."],
        ),
        ("payload.missing", []),
    ],
)
def test_cause_matches_english_text(dead_letters, text, expected):
    with translation.override("ru"):
        output = run_command("replay_dead_letters", "--dry-run", "--cause", text)
    assert output.splitlines()[1:] == expected
