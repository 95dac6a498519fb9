from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from notifications.preferences.quiet_hours import QuietHours

MOSCOW = QuietHours(time(21), time(7), ZoneInfo("Europe/Moscow"))
BERLIN = QuietHours(time(22), time(8), ZoneInfo("Europe/Berlin"))
ENDS_DURING_DST_CHANGE = QuietHours(time(22), time(2, 30), ZoneInfo("Europe/Berlin"))
DAYTIME = QuietHours(time(13), time(15), ZoneInfo("Europe/Moscow"))


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("quiet_hours", "timestamp", "expected"),
    [
        (MOSCOW, "2027-02-01 17:59", "2027-02-01 17:59"),
        (MOSCOW, "2027-02-01 18:00", "2027-02-02 04:00"),
        (MOSCOW, "2027-02-01 20:59", "2027-02-02 04:00"),
        (MOSCOW, "2027-02-01 21:01", "2027-02-02 04:00"),
        (MOSCOW, "2027-02-02 03:59", "2027-02-02 04:00"),
        (MOSCOW, "2027-02-02 04:00", "2027-02-02 04:00"),
        (BERLIN, "2027-03-27 22:30", "2027-03-28 06:00"),
        (BERLIN, "2027-10-30 22:30", "2027-10-31 07:00"),
        (ENDS_DURING_DST_CHANGE, "2027-03-27 22:30", "2027-03-28 01:30"),
        (ENDS_DURING_DST_CHANGE, "2027-10-30 22:30", "2027-10-31 00:30"),
        (ENDS_DURING_DST_CHANGE, "2027-10-31 01:10", "2027-10-31 01:30"),
        (DAYTIME, "2027-02-01 10:30", "2027-02-01 12:00"),
        (DAYTIME, "2027-02-01 22:00", "2027-02-01 22:00"),
    ],
)
def test_end_follows_wall_clock(quiet_hours, timestamp, expected):
    assert quiet_hours.get_next_allowed_time(parse_utc(timestamp)) == parse_utc(expected)


@given(
    start=st.times(),
    end=st.times(),
    zone=st.sampled_from(["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"]),
    dst_change_date=st.sampled_from(
        ["2027-03-27", "2027-04-03", "2027-09-04", "2027-10-02", "2027-10-30"]
    ),
    offset=st.timedeltas(timedelta(0), timedelta(days=2)),
)
def test_allowed_time_is_outside_interval(start, end, zone, dst_change_date, offset):
    assume(start != end)
    quiet_hours, timestamp = (
        QuietHours(start, end, ZoneInfo(zone)),
        parse_utc(dst_change_date) + offset,
    )

    allowed_time = quiet_hours.get_next_allowed_time(timestamp)

    assert timestamp <= allowed_time < timestamp + timedelta(days=2, hours=1)
    assert not quiet_hours.is_active_at(allowed_time)
