"""When a reading is final, when one is overdue, and which stored ones a source has restated."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from analysis.metrics import Reading

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_LONGEST_DEFAULT_DELAY = timedelta(hours=6)
_RECENT = 60


@dataclass(frozen=True)
class BucketTiming:
    buckets: bool = True  # A reading stamps the start of the period that it totals, not a moment.
    delay: timedelta | None = None  # For late rows. By default a quarter of a bucket, up to six hours.
    timezone: str = "UTC"
    source_timezone: str | None = None  # The zone whose midnight cuts the buckets, if it is another.

    def end(self, at: datetime, step: timedelta) -> datetime:
        """Return when a bucket ends. A day ends at the same local time, even if the clocks change."""
        if not self.buckets:
            return at
        if step < _DAY - _HOUR:
            return at + step
        days = round(step / _DAY)
        length = relativedelta(months=round(days / 30.44)) if days >= 28 else relativedelta(days=days)
        return (at.astimezone(ZoneInfo(self.source_timezone or self.timezone)) + length).astimezone(UTC)

    def closed(self, readings: Sequence[Reading], now: datetime, step: timedelta) -> Sequence[Reading]:
        """Return the readings whose bucket has ended and whose wait for late rows is over."""
        final = bisect_right(readings, now, key=lambda reading: reading.at)
        while final and self.end(readings[final - 1].at, step) + self._wait(step) > now:
            final -= 1
        return readings[:final]

    def next_due(self, last_closed: datetime, step: timedelta) -> datetime:
        """Return when the reading after this one will be final."""
        following = self.end(last_closed, step) if self.buckets else last_closed + step
        return self.end(following, step) + self._wait(step)

    def is_overdue(self, readings: Sequence[Reading], now: datetime) -> bool:
        """Tell whether a reading is late by the series' usual gaps, such as skipped weekends."""
        readings = begun(readings, now)
        gaps = _gaps(readings)
        if not gaps:
            return False
        step = median_low(gaps)
        # One long gap is an outage, not a habit.
        usual = sorted(gaps)[-2:][0] if len(gaps) > 10 else max(gaps)
        grace = self._wait(step) if self.buckets else step
        return now > self.end(readings[-1].at + usual, step) + grace + min(step, _HOUR)

    def _wait(self, step: timedelta) -> timedelta:
        if self.delay is not None:
            return self.delay
        return min(step / 4, _LONGEST_DEFAULT_DELAY) if self.buckets else timedelta()


@dataclass(frozen=True)
class ReadingChanges:
    fresh: list[Reading]  # New, late or restated, oldest first.
    gone: list[datetime]


def begun(readings: Sequence[Reading], now: datetime) -> Sequence[Reading]:
    """Return the readings without those dated in the future, which say nothing of how fresh a source is."""
    return readings[: bisect_right(readings, now, key=lambda reading: reading.at)]


def usual_step(readings: Sequence[Reading]) -> timedelta:
    return median_low(_gaps(readings) or [timedelta()])


def compare(stored: Sequence[Reading], read: Sequence[Reading]) -> ReadingChanges:
    """Find the new, restated and removed readings within the period that `read` covers."""
    if not read:
        return ReadingChanges([], [])
    known = dict(stored)
    # A query for "the last 30 days" cuts through its oldest bucket, which is no restatement.
    trusted = read[1:] if read[0].at in known and len(read) > 2 else read
    # A warehouse adds floats in any order, so their last digits move from one run to the next.
    fresh = [r for r in trusted if r.at not in known or not math.isclose(r.value, known[r.at], rel_tol=1e-9)]
    present = {reading.at for reading in read}
    return ReadingChanges(fresh, [at for at in known if read[0].at < at < read[-1].at and at not in present])


def _gaps(readings: Sequence[Reading]) -> list[timedelta]:
    return [later.at - earlier.at for earlier, later in pairwise(readings[-_RECENT:])]
