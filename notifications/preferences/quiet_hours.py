"""Computes when a recipient's quiet hours end, including across daylight saving changes."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class QuietHours:
    """A daily interval of wall-clock time in `zone`. It includes `start` and excludes `end`."""

    start: time
    end: time
    zone: ZoneInfo

    def is_active_at(self, timestamp: datetime) -> bool:
        local_time = timestamp.astimezone(self.zone).time()
        if self.start < self.end:
            return self.start <= local_time < self.end
        return local_time >= self.start or local_time < self.end

    def get_next_allowed_time(self, timestamp: datetime) -> datetime:
        """Return `timestamp` if it is outside the interval, and otherwise the interval's end."""
        if not self.is_active_at(timestamp):
            return timestamp
        today = timestamp.astimezone(self.zone).date()
        # At a daylight saving change, `end` can occur twice or not at all, so try both folds.
        local_ends = (
            datetime.combine(today + timedelta(days), self.end.replace(fold=fold), self.zone)
            for days in (0, 1, 2)
            for fold in (0, 1)
        )
        utc_ends = (end.astimezone(UTC) for end in local_ends)
        return min(end for end in utc_ends if end > timestamp and not self.is_active_at(end))
