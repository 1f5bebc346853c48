"""Remembers the days on which a series stood out, and works out from them what is special about a new one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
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
from analysis.metrics.occasions import Habits, Mark, Occasion
from analysis.metrics.regions import region_of

NOTABLE_Z = 2.5

_KEPT_DAYS, _KEPT_MARKS = 1130, 240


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
        strong = [mark for mark in self.days[:3] if mark and (period == "year" or mark.is_strong)]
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
        is_run_day = habits.is_whole_day and not event and any(is_due for _, is_due in patterns)
        if holiday and not (is_run_day and holiday.nearness is Nearness.BESIDE):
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
        self._since = min(max(calendar.first_day or day, day - _KEPT_DAYS), *promised, day)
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
        earlier = self._earlier(holiday.recurrence)
        telling = [day for day in earlier if not (habits.has_weekends and _is_weekend(day))]
        is_known = len(drops.hits) >= 2 or (len(telling) > habits.has_weekends and not marks)
        if is_known and holiday.nearness is Nearness.ON:
            return Occasion(name, marks, holiday=Nearness.BESIDE if marks else None, event=event)
        if is_known and not marks:
            return Occasion(name, event=event)
        # A business that closes on some holidays may close on this one. One such day may have been a fault.
        others = [
            mark for mark in self._marks if mark.expected > 0 and self._nearness(mark.day) is Nearness.ON
        ]
        others.sort(key=lambda mark: mark.value / mark.expected)
        lowest = [mark for mark in others if abs(mark.day - others[0].day) > 3][:1]
        precedent = lowest if holiday.nearness is Nearness.ON and None not in drops.days else []
        # The turn of the year is long, so it is allowed much only if the series may take holidays at all.
        keeps_none = (
            self._length == 1 and not others and (not habits.has_weekends or self._holidays_seen() >= 2)
        )
        nearness = (
            Nearness.BESIDE if holiday.nearness is Nearness.BETWEEN and keeps_none else holiday.nearness
        )
        return Occasion(name, marks, holiday=nearness, event=event, precedent=precedent)

    def _holidays_seen(self) -> int:
        """Counts the holidays that fell on a weekday in the last half year."""
        days = range(self._day - self._length, max(self._since, self._day - 183) - 1, -self._length)
        return sum(self._nearness(day) is Nearness.ON and not _is_weekend(day) for day in days)

    def _fewest_misses(self, record: _Record, mark: Mark, today: frozenset[Recurrence]) -> float:
        """Counts the misses of the best rival rule that picks the mark's day, but not today."""
        periods = ("month", record.recurrence.period) if record.recurrence.period != "year" else ("year",)
        others = (one for one in self._picking(mark.day) - today if one.period in periods)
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

    def _earlier(self, recurrence: Recurrence) -> list[int]:
        days = earlier_days(recurrence, self._day, self._first_year, self._region, self._length)
        return [day for day in days if day >= self._since]

    def _record(self, recurrence: Recurrence, is_rise: bool) -> _Record:
        days, marks = self._earlier(recurrence), self._by_side[is_rise]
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


def _is_weekend(day: int) -> bool:
    return date.fromordinal(day).weekday() >= 5
