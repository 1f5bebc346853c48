"""Days on which a series is not expected to be ordinary: holidays, a team's events, and dates that recur."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median
from typing import NamedTuple

from analysis.metrics import DetectorOptions, Event
from analysis.metrics.dates import (
    Holiday,
    Nearness,
    Recurrence,
    covers,
    earlier_days,
    holiday_near,
    recurrences,
)
from analysis.metrics.regions import region_of

NOTABLE_Z = 2.5

_KEPT_DAYS, _KEPT_MARKS = 1130, 240
_STRONG_Z = 4.0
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

    def range(self, now: Ordinary) -> Range:
        repeats = [value for mark in self.marks for value in mark.repeated(now)]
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


class _Record(NamedTuple):
    """The latest days that a recurrence picked, newest first, each with its mark if it stood out."""

    recurrence: Recurrence
    days: list[Mark | None]

    @property
    def hits(self) -> list[Mark]:
        return [mark for mark in self.days if mark]

    @property
    def misses(self) -> int:
        """Counts the days on which it did not show. Those before a promise do not speak against that."""
        promised = [at for at, mark in enumerate(self.days) if mark and mark.every]
        return self.days[: max(promised, default=None)].count(None)

    @property
    def is_pattern(self) -> bool:
        """Whether it was promised, or showed two of the last three times, or faintly three of four."""
        period, hits = self.recurrence.period, self.hits
        if any(mark.every == period for mark in hits):
            return True
        # A moderate move is allowed for after one year. A fault is seldom repeated to the day.
        if period == "year" and (last := self.days[0] if self.days else None) and last.is_moderate:
            return True
        strong = [mark for mark in self.days[:3] if mark and (period == "year" or abs(mark.z) >= _STRONG_Z)]
        return len(strong) >= 2 or sum(map(bool, self.days[:4])) >= 3

    @property
    def plainness(self) -> tuple[bool, int, str]:
        """Sorts first the rule that is the plainest to name on a card."""
        return self.recurrence.period != "month", len(self.recurrence.name), self.recurrence.name

    @property
    def is_dependable(self) -> bool:
        latest = self.days[:6]
        return self.recurrence.period != "year" and sum(map(bool, latest)) >= max(3, len(latest) - 1)


@dataclass(slots=True)
class Calendar:
    """The days that stood out in the last three years. Days are numbered as `date.toordinal` does."""

    first_day: int = 0  # The first that was scored.
    marks: list[Mark] = field(default_factory=list)

    def note(self, mark: Mark) -> None:
        """Keeps a day's furthest reading on each side."""
        for at, other in list(enumerate(self.marks))[-2:]:
            if other.day == mark.day and other.z * mark.z > 0:
                self.marks[at] = max(other, mark, key=lambda one: (bool(one.every), abs(one.z)))
                return
        if not self.marks or self.marks[-1].day != mark.day:
            recent = [one for one in self.marks if one.every or one.day > mark.day - _KEPT_DAYS]
            if len(recent) >= _KEPT_MARKS:
                recent.remove(min(recent, key=lambda one: (bool(one.every), abs(one.z))))
            self.marks = recent
        self.marks.append(mark)

    def promise(self, first: int, last: int, every: str) -> None:
        """Notes that what stood out on these days comes back every month or year."""
        for mark in self.marks:
            mark.every = every if first <= mark.day <= last else mark.every

    def forget(self, first: int, last: int) -> None:
        self.marks = [mark for mark in self.marks if not first <= mark.day <= last]

    def occasion(self, day: int, length: int, habits: Habits, options: DetectorOptions) -> Occasion | None:
        """Says what is special about a day, or about the bucket of `length` days that starts on it."""
        region = region_of(options.timezone) if options.holidays == "auto" else options.holidays
        past = _Past(self, day, region, length)
        days = map(date.fromordinal, range(day, day + length if options.events else day))
        event = next((event for one in days for event in options.events if covers(event, one)), None)
        holiday = holiday_near(date.fromordinal(day), region, length) if habits.may_keep_holidays else None
        patterns = list(past.patterns())
        marks = [mark for record, _ in patterns for mark in record.hits[:6]]
        if holiday:
            return past.holiday(holiday, marks, event, habits)
        if event:
            return Occasion(event.name, marks, event=event)
        if not patterns:
            return None
        record, is_due = min(patterns, key=lambda one: (not one[1], one[0].plainness))
        name = record.recurrence.name + " in earlier years" * (record.recurrence.period == "year")
        is_due = is_due and habits.is_whole_day
        return Occasion(name, record.hits[:6] if is_due else marks, is_due)


class _Past:
    """Looks back from one day through the calendar's marks."""

    def __init__(self, calendar: Calendar, day: int, region: str, length: int) -> None:
        self._day, self._region, self._length = day, region, length
        self._marks = [mark for mark in calendar.marks if mark.day < day]
        self._by_side = {up: {m.day: m for m in self._marks if (m.z > 0) == up} for up in (False, True)}
        promised = (mark.day for mark in self._marks if mark.every)
        self._since = min(max(calendar.first_day, day - _KEPT_DAYS), *promised, day)
        self._first_year = date.fromordinal(self._since).year

    def patterns(self) -> Iterable[tuple[_Record, bool]]:
        """Yields each recurrence of today that the past bears out, and whether it is sure to show today.

        A billing run on the 1st was mostly on the first working day too. So a recurrence gives way if rivals
        explain each of its days better, and is not sure while they explain each as well.
        """
        today = self._picking(self._day)
        for record in self._promising(today):
            rival_misses = max(self._fewest_misses(record, mark, today) for mark in record.hits)
            if record.misses <= rival_misses:
                yield record, record.is_dependable and record.misses < rival_misses

    def holiday(self, holiday: Holiday, marks: list[Mark], event: Event | None, habits: Habits) -> Occasion:
        """Goes by a holiday's own past once it has enough of one, and until then allows for much."""
        rises, drops = (self._record(holiday.recurrence, is_rise) for is_rise in (True, False))
        name, marks = event.name if event else holiday.recurrence.name, [*marks, *rises.hits, *drops.hits]
        # With a weekly season, a holiday that fell on a weekend has shown little.
        is_known = len(drops.hits) >= 2 if habits.has_weekends else bool(drops.days) and not marks
        if is_known and holiday.nearness is Nearness.ON:
            return Occasion(name, marks, holiday=Nearness.BESIDE if marks else None, event=event)
        if is_known and not marks:
            return Occasion(name, event=event)
        # A business that closes on some holidays may close on this one. One such day may have been a fault.
        others = [
            mark for mark in self._marks if mark.expected > 0 and self._nearness(mark.day) is Nearness.ON
        ]
        lowest = sorted(others, key=lambda mark: mark.value / mark.expected)[1:2]
        precedent = lowest if holiday.nearness is Nearness.ON else []
        # The turn of the year is long, so it is allowed much only if the series may take holidays at all.
        keeps_none = not others and (not habits.has_weekends or self._holidays_seen() >= 2)
        nearness = (
            Nearness.BESIDE if holiday.nearness is Nearness.BETWEEN and keeps_none else holiday.nearness
        )
        return Occasion(name, marks, holiday=nearness, event=event, precedent=precedent)

    def _holidays_seen(self) -> int:
        """Counts the holidays that fell on a weekday in the last half year."""
        days = range(self._day - self._length, max(self._since, self._day - 183) - 1, -self._length)
        return sum(self._nearness(day) is Nearness.ON and date.fromordinal(day).weekday() < 5 for day in days)

    def _fewest_misses(self, record: _Record, mark: Mark, today: frozenset[Recurrence]) -> float:
        """Counts the misses of the best rival rule that picks the mark's day, but not today."""
        is_yearly = record.recurrence.period == "year"
        others = (one for one in self._picking(mark.day) - today if (one.period == "year") == is_yearly)
        rivals = (self._record(other, mark.z > 0) for other in others)
        return min((one.misses for one in rivals if len(one.hits) >= len(record.hits[:2])), default=math.inf)

    def _promising(self, today: frozenset[Recurrence]) -> Iterable[_Record]:
        for recurrence in sorted(today):
            days = earlier_days(recurrence, self._day, self._first_year, self._region, self._length)
            for is_rise, marks in self._by_side.items():
                shared = marks.keys() & days
                is_worth_a_look = len(shared) >= 2 or (
                    shared and (recurrence.period == "year" or marks[min(shared)].every)
                )
                if is_worth_a_look and (record := self._record(recurrence, is_rise)).is_pattern:
                    yield record

    def _record(self, recurrence: Recurrence, is_rise: bool) -> _Record:
        days = earlier_days(recurrence, self._day, self._first_year, self._region, self._length)
        marks = self._by_side[is_rise]
        days = [day for day in days if day >= self._since]
        if recurrence.period != "year":
            days = [day for day in days if self._counts_towards_a_cycle(day, marks.get(day))]
        return _Record(recurrence, list(map(marks.get, days)))

    def _counts_towards_a_cycle(self, day: int, mark: Mark | None) -> bool:
        """Holidays on first Mondays make no monthly cycle, nor does an episode that covers the 1st twice."""
        return bool(mark and mark.every) or not (self._nearness(day) or (mark and mark.is_prolonged))

    def _picking(self, day: int) -> frozenset[Recurrence]:
        return recurrences(date.fromordinal(day), self._region, self._length)

    def _nearness(self, day: int) -> Nearness | None:
        holiday = holiday_near(date.fromordinal(day), self._region, self._length)
        return holiday.nearness if holiday else None


def _shares(shares: tuple[float | None, float | None], quietest: float, busiest: float) -> list[float]:
    """Scales the two values. A negative one moves the same way, by the same share of its size."""
    ends = zip(shares, (quietest, busiest), strict=True)
    return [value + (share - 1) * abs(value) for share, value in ends if share is not None]
