"""What a series may give on a special day: a holiday, a team's event, or a date that recurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from analysis.metrics import Event
from analysis.metrics.dates import Nearness

_STRONG_Z, _STRONG = 4.0, 0.3
_LAST_YEAR_Z, _MODERATE = 3.5, 0.35
# An effect may be this much larger or smaller than it has been.
_SLACK = 0.25
# How low and how high a holiday that has no past may go, as shares of the quietest and the busiest weekday.
_FIRST_TIME = {Nearness.ON: (0.15, 1.5), Nearness.BETWEEN: (0.4, 1.25), Nearness.BESIDE: (0.8, 1.1)}
_EVENT_SHARES = {None: (0.15, 10.0), "higher": (None, 10.0), "lower": (0.05, None), "zero": (0.0, None)}


class Ordinary(NamedTuple):
    """What an ordinary day would give now, and at this time of day on the week's quietest and busiest day."""

    expected: float
    quietest: float
    busiest: float

    @property
    def level(self) -> float:
        return (self.quietest + self.busiest) / 2


class Habits(NamedTuple):
    """What a series' own rhythm says about how the calendar bears on it."""

    may_keep_holidays: bool
    has_weekends: bool
    is_whole_day: bool  # Each reading covers at least a day.


@dataclass(slots=True)
class Mark:
    """A past day that stood out. `every` is the period with which a person has said that it comes back."""

    day: int
    z: float
    value: float
    expected: float
    level: float
    is_prolonged: bool  # An episode had been open for a week.
    every: str = ""

    @property
    def is_strong(self) -> bool:
        return abs(self.z) >= _STRONG_Z and abs(self.value - self.expected) >= _STRONG * abs(self.expected)

    @property
    def is_moderate(self) -> bool:
        return abs(self.z) >= _LAST_YEAR_Z and abs(self.value - self.expected) < _MODERATE * abs(
            self.expected
        )

    def repeated(self, now: Ordinary) -> tuple[float, float]:
        """Returns what the same move would give now: if it scales with the weekday, and if it does not."""
        if min(self.expected, self.level, now.expected) > 0 and self.value >= 0:
            return now.expected * self.value / self.expected, now.level * self.value / self.level
        return now.expected + self.value - self.expected, now.level + self.value - self.level


class Range(NamedTuple):
    """What an occasion may give, before noise. `least` is the lowest that is known or assumed to happen."""

    expected: float
    low: float
    high: float
    least: float


@dataclass(frozen=True, slots=True)
class Occasion:
    """A day that is not ordinary. If it `is_due`, an ordinary value on it is unusual."""

    name: str
    marks: Sequence[Mark] = ()  # Its earlier times.
    is_due: bool = False
    holiday: Nearness | None = None
    event: Event | None = None
    precedent: Sequence[Mark] = ()  # Other holidays, for one that has no past.

    @property
    def is_closure(self) -> bool:
        return self.event is not None and self.event.expect == "zero"

    def range(self, now: Ordinary) -> Range:
        repeats = [value for mark in self.marks for value in mark.repeated(now)]
        if self.is_due:  # Its earlier times show whether it scales with the weekday.
            repeats = min(repeats[::2], repeats[1::2], key=lambda values: max(values) - min(values))
        assumed = [value for mark in self.precedent for value in mark.repeated(now)]
        if self.holiday:
            quietest = (now.quietest + now.expected) / 2 if self.holiday is Nearness.BESIDE else now.quietest
            assumed += _shares(_FIRST_TIME[self.holiday], quietest, now.busiest)
        if self.event:
            assumed += _shares(_EVENT_SHARES[self.event.expect], now.quietest, now.busiest)
        stretched = [value + side * _SLACK * (value - now.expected) for value in repeats for side in (-1, 1)]
        if not self.is_due:
            assumed.append(now.expected)
        possible = [*stretched, *assumed]
        return Range(median(repeats or [now.expected]), min(possible), max(possible), min(repeats + assumed))


def _shares(shares: tuple[float | None, float | None], quietest: float, busiest: float) -> list[float]:
    """Scales the two values. A negative one moves the same way, by the same share of its size."""
    ends = zip(shares, (quietest, busiest), strict=True)
    return [value + (share - 1) * abs(value) for share, value in ends if share is not None]
