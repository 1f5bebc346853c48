"""The band in which the size of a table's load should lie."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from analysis.health import DAY, HOUR
from analysis.health.rhythm import holiday_region
from analysis.health.sizes import FEWEST_ROWS, LARGE, SHORT, SHORT_ON_A_HOLIDAY, STEADY
from analysis.metrics import DetectorOptions
from analysis.metrics.regions import holidays_in

SLOW = 3 * DAY  # Loads further apart than this are weekly or monthly.
_FEWEST_SLOW = 4


class Band(NamedTuple):
    expected: float
    low: float
    high: float


class Past(NamedTuple):
    """What a table did before the load that is judged."""

    counts: Sequence[int]
    is_total: bool  # It is scored on its count, and not on the rows that a load adds.
    step: int

    def sizes(self, most_counts: int) -> Sequence[int]:
        counts = self.counts[-most_counts:]
        return counts if self.is_total else [later - earlier for earlier, later in pairwise(counts)]


def by_range(past: Past) -> Band | None:
    """The detector would take over a year to learn a monthly load, so until then its range is the band."""
    sizes = sorted(past.sizes(7))
    if past.step <= SLOW or len(sizes) < _FEWEST_SLOW or sizes[0] <= 0:
        return None
    usual = sizes[len(sizes) // 2]
    return Band(usual, int(min(0.75 * sizes[0], SHORT * usual)), int(max(1.4 * sizes[-1], LARGE * usual)))


def fitted(detected: Band, past: Past, at: int, value: float, calendar: DetectorOptions) -> Band:
    """Fits the detector's band to what is known of loads."""
    expected, low, high = detected
    if past.is_total:
        recent = past.sizes(14)
        if recent and min(recent) > (1 - 2 * STEADY) * max(recent):
            # A count that no weekend moves is not halved by a holiday either.
            expected = min(max(expected, min(recent)), max(recent) / (1 - STEADY))
            low, high = max(low, SHORT * min(recent)), min(high, LARGE * max(recent))
    elif expected < FEWEST_ROWS:
        # A load of an ordinary size is no fault for coming at a time that is usually idle.
        high = max(high, LARGE * median([size for size in past.sizes(60) if size > 0] or [0]))
    elif value < low and past.step <= SLOW and _holds_a_holiday(at, past.step, calendar):
        low = min(low, SHORT_ON_A_HOLIDAY * expected)
    return Band(expected, low, max(high, LARGE * expected))


def _holds_a_holiday(at: int, step: int, calendar: DetectorOptions) -> bool:
    """Whether a third of a load is from a holiday. Its count may have been taken an hour after it."""
    zone, region = ZoneInfo(calendar.timezone), holiday_region(calendar)
    days = (datetime.fromtimestamp(time, zone).date() for time in (at - step // 3, at - 2 * step // 3 - HOUR))
    return any(day in holidays_in(region, day.year) for day in days)
