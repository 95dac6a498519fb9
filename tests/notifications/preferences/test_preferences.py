from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import time
from threading import Barrier, BrokenBarrierError
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from notifications.models import RecipientSettings
from notifications.preferences.actions import update_settings


@pytest.mark.parametrize("row_exists", [True, False])
def test_concurrent_updates_are_merged(transactional_db, monkeypatch, row_exists):
    user_id = uuid4()
    if row_exists:
        update_settings(user_id)
    kinds = ["DealCreated", "LeadCreated", "LeadExpired", "DealCompleted"]
    start_barrier, read_barrier = Barrier(len(kinds)), Barrier(len(kinds))

    def wait_for_other_readers(row):
        # This runs between the read and the write. Without the row lock, every thread arrives
        # with the same stale row. With it, the first arrives alone and the barrier times out.
        with suppress(BrokenBarrierError):
            read_barrier.wait(timeout=1)

    monkeypatch.setattr(RecipientSettings, "validate_constraints", wait_for_other_readers)

    def opt_out(kind):
        with connection.temporary_connection():
            start_barrier.wait(timeout=30)
            update_settings(user_id, choices={kind: {"email": False}})

    with ThreadPoolExecutor(len(kinds)) as pool:
        list(pool.map(opt_out, kinds))

    assert RecipientSettings.objects.get().choices == {kind: {"email": False} for kind in kinds}


def test_none_restores_default(db):
    user_id = uuid4()
    update_settings(user_id, choices={"DealCreated": {"email": False}})

    assert update_settings(user_id, choices={"DealCreated": {"email": None}}).choices == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"choices": {"BookingPaid": {"in_app": False}}}, "cannot be turned off"),
        ({"choices": {"UnknownKind": {"email": True}}}, "UnknownKind"),
        ({"choices": {"DealCreated": {"unknown_channel": True}}}, "unknown_channel"),
        ({"quiet_start": time(22)}, "a different end"),
        ({"quiet_start": time(22), "quiet_end": time(22)}, "a different end"),
        ({"time_zone": "Mars/Olympus"}, "Europe/Moscow"),
        ({"locale": "xx"}, "ru or en"),
    ],
)
def test_invalid_setting_is_rejected(db, changes, message):
    with pytest.raises(ValidationError, match=message):
        update_settings(uuid4(), **changes)

    assert not RecipientSettings.objects.exists()
