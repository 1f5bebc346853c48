"""The ways in which a date comes back, such as "the 1st of the month", and how near it is to a holiday."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from dateutil.easter import easter

from analysis.metrics import Event
from analysis.metrics.regions import holidays_in

Period = Literal["month", "quarter", "year"]

_DAY = timedelta(days=1)
_NTH = ("first", "second", "third", "fourth", "fifth")
_BRIDGED_DAYS = 7
_COMPARED = {"month": 12, "quarter": 6, "year": 3}


class Recurrence(NamedTuple):
    """A rule that picks one day of each period, in words. `phase` tells apart rules of one name."""

    period: Period
    name: str
    phase: int = 0


class Nearness(IntEnum):
    BESIDE = 1  # The day before or after a holiday, or its long weekend.
    BETWEEN = 2  # Between two holidays, as from Christmas to New Year.
    ON = 3


class Holiday(NamedTuple):
    nearness: Nearness
    recurrence: Recurrence


@lru_cache(maxsize=32_768)
def earlier_days(recurrence: Recurrence, day: int, first_year: int, region: str, length: int) -> list[int]:
    """Returns the last few days before `day` that a rule picks, newest first. Days are ordinals."""
    stride = length if length <= 7 else 1
    years = range(date.fromordinal(day).year, first_year - 1, -1)
    picked = (one for year in years for one in _picked_in(year, region, length).get(recurrence, ()))
    earlier = (one for one in picked if one < day and (day - one) % stride == 0)
    return list(islice(earlier, _COMPARED[recurrence.period]))


@lru_cache(maxsize=256)
def _picked_in(year: int, region: str, length: int) -> dict[Recurrence, list[int]]:
    picked = defaultdict(list)
    for day in range(date(year, 12, 31).toordinal(), date(year, 1, 1).toordinal() - 1, -1):
        for recurrence in recurrences(date.fromordinal(day), region, length):
            picked[recurrence].append(day)
    return picked


@lru_cache(maxsize=16_384)
def recurrences(day: date, region: str, length: int) -> frozenset[Recurrence]:
    """Returns every rule that picks this day, or the bucket of `length` days that starts on it."""
    if length > 7:
        return frozenset([Recurrence("year", f"{day:%B}")] if day.day == 1 else [])
    if length > 1:
        week = [day + n * _DAY for n in range(length)]
        found = [Recurrence("year", f"week {week[length // 2].isocalendar().week}")]
        found += [Recurrence("year", f"the week of {name}") for one in week if (name := _named(one, region))]
        found += [Recurrence("month", "the week of the 1st") for one in week if one.day == 1]
        return frozenset(found)
    monthly = list(_in_month(day, region))
    return frozenset(
        [
            Recurrence("month", f"every other {day:%A}", day.toordinal() % 14),
            *(Recurrence("month", name) for name in monthly),
            *(Recurrence("quarter", f"{name}, once a quarter", day.month % 3) for name in monthly),
            *(Recurrence("year", name) for name in _in_year(day, region)),
        ]
    )


@lru_cache(maxsize=16_384)
def holiday_near(day: date, region: str, length: int) -> Holiday | None:
    """Finds the holiday that bears on this day, or on the week that starts on it."""
    if length > 1:
        names = [
            name for n in range(length if length <= 7 else 0) if (name := _named(day + n * _DAY, region))
        ]
        nearness = Nearness.BETWEEN if len(names) > 1 else Nearness.BESIDE
        return Holiday(nearness, Recurrence("year", f"the week of {names[0]}")) if names else None
    near = {
        n: name for n in range(-_BRIDGED_DAYS, _BRIDGED_DAYS + 1) if (name := _named(day - n * _DAY, region))
    }
    if not near:
        return None
    after = min(near, key=abs)
    recurrence = Recurrence("year", _relative(after, near[after]))
    since, until = (min((abs(n) for n in near if n * side > 0), default=99) for side in (1, -1))
    if after == 0:
        return Holiday(Nearness.ON, recurrence)
    if _named(date(day.year, 12, 25), region) and not (1, 6) < (day.month, day.day) < (12, 20):
        is_closed = not (1, 2) < (day.month, day.day) < (12, 23)
        return Holiday(Nearness.BETWEEN if is_closed else Nearness.BESIDE, recurrence)
    # A holiday joins the weekend over at most one working day.
    between = [day - n * _DAY for n in range(min(after, 0), max(after, 0) + 1) if n != after]
    working = sum(one.weekday() < 5 for one in between)
    is_beside = (working <= 1 and abs(after) <= 3) or since + until <= _BRIDGED_DAYS
    return Holiday(Nearness.BESIDE, recurrence) if is_beside else None


def covers(event: Event, day: date) -> bool:
    """Whether the event falls on this day. In a shorter month, the 31st is its last day."""
    if event.every is None:
        return event.start <= day <= event.end
    months = 12 if event.every == "year" else 1
    latest = day.year * 12 + day.month - 1 - (day.month - event.start.month) % months
    for year, month in (divmod(latest, 12), divmod(latest - months, 12)):
        start = date(year, month + 1, min(event.start.day, monthrange(year, month + 1)[1]))
        if start <= day <= start + (event.end - event.start):
            return True
    return False


def _in_month(day: date, region: str) -> Iterator[str]:
    """Yields the day's places in its month. What falls due on a day off moves to a working day beside it."""
    yield f"{_date_in_month(day)} of the month"
    if (left := _days_left(day)) <= 6:
        yield _relative(-left, "the last day of the month")
    yield from (f"{name} of the month" for name in _weekday_in_month(day))
    for step, words in ((-_DAY, "the first working day from"), (_DAY, "the last working day up to")):
        due = day
        while _is_working(day, region) and (due == day or not _is_working(due, region)):
            yield f"{words} {_date_in_month(due)} of the month"
            if not _days_left(due):
                yield f"{words} the month's end"
            due += step


def _in_year(day: date, region: str) -> Iterator[str]:
    yield f"{day.day} {day:%B}"
    yield from (f"{name} of {day:%B}" for name in _weekday_in_month(day))
    if -50 <= (after := (day - easter(day.year)).days) <= 61:  # From Carnival to Corpus Christi.
        yield _relative(after, "Easter")
    for after in range(-_BRIDGED_DAYS, _BRIDGED_DAYS + 1):
        if name := _named(day - after * _DAY, region):
            yield _relative(after, name)


def _weekday_in_month(day: date) -> list[str]:
    return [f"the {nth} {day:%A}" for nth in (_NTH[(day.day - 1) // 7], *["last"] * (_days_left(day) < 7))]


def _date_in_month(day: date) -> str:
    ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(day.day, "th")
    return f"the {day.day}{ending}"


def _relative(after: int, name: str) -> str:
    distance = "the day" if abs(after) == 1 else f"{abs(after)} days"
    return f"{distance} {'after' if after > 0 else 'before'} {name}" if after else name


def _days_left(day: date) -> int:
    return monthrange(day.year, day.month)[1] - day.day


def _named(day: date, region: str) -> str:
    return holidays_in(region, day.year).get(day, "")


def _is_working(day: date, region: str) -> bool:
    return day.weekday() < 5 and not _named(day, region)
