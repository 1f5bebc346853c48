"""The bounded stretch of past readings that a baseline is fitted to."""

from array import array
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from analysis.metrics.robust import Flags, Indices

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY

_LONGEST = 12 * WEEK
_FEWEST = 60
_MOST = 6144
_DAY_OF_1970, _FIRST_DAY, _LAST_DAY = (date(year, 1, 1).toordinal() for year in (1970, 5, 9998))


class Sample(NamedTuple):
    """A reading as numbers: seconds since 1970, its time zone's offset in minutes, and its value."""

    time: float
    offset: int
    value: float

    @property
    def wall(self) -> float:
        return self.time + 60 * self.offset

    @property
    def day(self) -> int:
        """Its local date, as `date.toordinal` numbers it, with room to look some years back and ahead."""
        return min(max(int(self.wall // DAY) + _DAY_OF_1970, _FIRST_DAY), _LAST_DAY)


@dataclass(slots=True)
class History:
    """Past readings as arrays. `unusual` marks those that were part of an episode."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    offsets: "array[int]" = field(default_factory=lambda: array("h"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    unusual: "array[int]" = field(default_factory=lambda: array("b"))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def duration(self) -> float:
        return self.times[-1] - self.times[0] if self.times else 0.0

    def append(self, sample: Sample, unusual: bool) -> None:
        self.times.append(sample.time)
        self.offsets.append(sample.offset)
        self.values.append(sample.value)
        self.unusual.append(unusual)

    def last_zeros(self) -> int:
        """Count the zeros at its end."""
        return next((count for count, value in enumerate(reversed(self.values)) if value), len(self))

    def flag_last(self, count: int) -> None:
        self.unusual[-count:] = array("b", [True] * min(count, len(self)))

    def value_at(self, time: float) -> float:
        return self.values[min(bisect_left(self.times, time), len(self) - 1)]

    def since(self, time: float) -> list[Sample]:
        first = bisect_left(self.times, time)
        return list(map(Sample, self.times[first:], self.offsets[first:], self.values[first:]))

    def without(self, start: float, end: float) -> "History":
        times = np.array(self.times)
        return self._select((times < start) | (times >= end))

    def trimmed(self) -> "History":
        """Keep at most twelve weeks, thinning older readings if three weeks would not otherwise fit."""
        times = np.array(self.times)
        keep = np.arange(
            max(0, min(bisect_left(self.times, times[-1] - _LONGEST), len(self) - _FEWEST)), len(self)
        )
        if len(keep) > _MOST and times[-1] - times[-_MOST] < 3 * WEEK:
            old, recent = keep[: -_MOST // 2], keep[-_MOST // 2 :]
            keep = np.append(old[np.diff(times[old] // 900, prepend=np.inf) != 0], recent)
        return self._select(keep[-_MOST:])

    def _select(self, which: Flags | Indices) -> "History":
        columns = (self.times, self.offsets, self.values, self.unusual)
        selected: list[array[Any]] = [array(old.typecode, np.array(old)[which].tobytes()) for old in columns]
        return History(*selected)
