"""When a table's next load is due, by the loads that it has had.

The method is to look at the same moment of earlier weeks. After a Friday's load, the next one came on
Monday in each of the last four, so it is due on Monday. That covers hourly, office-hour, daily, weekday
and weekly schedules alike. Slower ones go by their place in the month.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import sqrt
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from analysis.health import DAY, HOUR, MINUTE, WEEK, moment
from analysis.metrics import DetectorOptions
from analysis.metrics.dates import covers, recurrences
from analysis.metrics.regions import holidays_in, region_of

_CYCLES = 4
_SLOW = 10 * DAY
_SOONEST = 30 * MINUTE  # No table is expected to load again sooner than this.
_SPREADS = 5  # The tolerance, in multiples of the error that seven in ten past loads stayed within.
_IRREGULAR_GAPS = 3
_SATURDAY, _SUNDAY, _MONDAY = 5, 6, 0


class Due(NamedTuple):
    at: int
    deadline: int
    step: int  # The usual time between loads.
    longest: int  # The longest time between loads that is a habit, such as a weekend.
    is_regular: bool = True


def next_due(times: Sequence[int], calendar: DetectorOptions) -> Due | None:
    """Says when the load after these is due. None while they are too few to tell."""
    loads = _without_bursts(times)
    if len(loads) < 3:
        return None
    gaps = np.sort(np.diff(loads))
    step, span = int(gaps[len(gaps) // 2]), loads[-1] - loads[0]
    longest = int(gaps[-2 if len(gaps) > 10 else -1])
    if step > _SLOW:
        return _by_the_month(loads, step, longest, calendar)
    cycle = WEEK if span >= WEEK - min(step, DAY) // 2 else DAY
    if len(loads) < 4 or (cycle == DAY and (span < 2 * DAY or step > DAY // 3)):
        return None
    cycles = _Cycles(loads, cycle, step, calendar)
    spread, habit = cycles.errors()
    if spread > max(step / 4, _SOONEST / 2):
        deadline = times[-1] + max(_IRREGULAR_GAPS * int(gaps[-1]), 4 * DAY * (cycle == DAY))
        return Due(times[-1] + longest, deadline, step, longest, False) if len(loads) > 10 else None
    due = cycles.following(loads[-1])
    # A write by hand, long before a load is due, does not take the place of that load.
    for earlier in loads[-3:-1] if step > 2 * least_tolerance(step) else ():
        if (awaited := cycles.following(earlier)) - loads[-1] > 2 * least_tolerance(step):
            due = min(due, awaited)
    while due < loads[-1] + 3 * WEEK and cycles.is_day_off(due):
        due = cycles.following(due)
    # Two long gaps in a row are a new schedule, which the earlier weeks know nothing of.
    if (slower := min(loads[-1] - loads[-2], loads[-2] - loads[-3])) > 1.5 * step:
        due = max(due, loads[-1] + slower)
    tolerance = max(least_tolerance(due - loads[-1]), _SPREADS * spread, 1.25 * habit)
    return Due(due, due + int(tolerance), step, longest)


def least_tolerance(gap: float) -> float:
    """Gives 40 minutes to an hourly load, three and a quarter hours to a daily one, and 18 to a monthly."""
    return max(40 * MINUTE * sqrt(max(gap, 0) / HOUR), _SOONEST)


def _without_bursts(times: Sequence[int]) -> Sequence[int]:
    """Counts the statements of one load as one. Loads through a working day are too long to be a burst."""
    if len(times) < 3:
        return times
    gaps = np.diff(times)
    ordered = np.sort(gaps)
    # The gap in which a moment picked at random is likely to lie, were no gap longer than the third longest.
    weights = np.minimum(ordered, ordered[-min(3, len(ordered))]).cumsum()
    pause = ordered[np.searchsorted(weights, weights[-1] / 2)]
    if ordered[0] >= pause / 8:
        return times
    starts = np.flatnonzero(np.concatenate([[True], gaps >= pause / 8]))
    every = np.array(times)
    lengths = every[np.append(starts[1:] - 1, len(times) - 1)] - every[starts]
    return times if np.median(lengths) > pause / 6 else list(map(int, every[starts]))


class _Cycles:
    """The earlier weeks of a table's loads, or its earlier days while it has had no whole week."""

    def __init__(self, loads: Sequence[int], cycle: int, step: int, calendar: DetectorOptions) -> None:
        self._loads, self._cycle, self._step, self._events = loads, cycle, step, calendar.events
        self._zone, self._region = ZoneInfo(calendar.timezone), holiday_region(calendar)
        # 1 January 1970 was a Thursday.
        weekdays = ((np.array(loads) + _offset(loads[-1], self._zone)) // DAY + 3) % 7
        by_weekday = np.bincount(weekdays, minlength=7).tolist()
        self._idle = {day for day, number in enumerate(by_weekday) if 3 * number <= max(by_weekday)}

    def errors(self) -> tuple[float, float]:
        """Returns how well one cycle foretells the next, and the longest delay that has happened twice."""
        loads, cycle, step = np.array(self._loads), self._cycle, self._step
        before, actual = loads[:-1], loads[1:]
        known = before - cycle >= loads[0] - step / 2
        if known.sum() < 4:
            return float(np.quantile(abs(actual - before - step), 0.6)), 0.0
        before, actual = before[known], actual[known]
        nearest = np.searchsorted((loads[1:] + loads[:-1]) / 2, before - cycle)
        by_clock = actual - loads[nearest + 1] - cycle
        by_interval = actual - before - (loads[nearest + 1] - loads[nearest])
        counts = np.ones(len(actual), dtype=bool)
        for place in np.flatnonzero(abs(by_clock) > DAY / 2).tolist() if self._idle else ():
            start, end = int(before[place]), int(actual[place])
            counts[place] = not any(self._has_day_off(start - back, end - back) for back in (0, cycle))
        if counts.any():
            by_clock, by_interval = by_clock[counts], by_interval[counts]
        spread = min(np.sort(abs(errors))[7 * (len(errors) - 1) // 10] for errors in (by_clock, by_interval))
        delays = np.minimum(by_clock, by_interval)
        delays = np.sort(delays[delays < 0.6 * step])
        return float(spread), float(delays[-2]) if len(delays) > 1 else 0.0

    def following(self, last: int) -> int:
        """Finds when the load after one at `last` came in earlier cycles, and takes the later middle one."""
        found, disturbed = list[int](), list[int]()
        first = max((last - self._loads[-1]) // self._cycle, 0) + 1
        offset = _offset(last, self._zone)
        for back in range(first * self._cycle, (first + _CYCLES) * self._cycle, self._cycle):
            # A schedule keeps either to UTC or to the wall clock, which differ after the clocks change.
            shifts = {back, back + _offset(last - back, self._zone) - offset}
            if dues := [due for shift in shifts if (due := self._as_then(last, shift))]:
                is_disturbed = self._idle and self._has_day_off(last - back, max(dues) - back)
                (disturbed if is_disturbed else found).append(max(dues))
        if found:
            return sorted(found)[len(found) // 2]
        return min(disturbed, default=last + self._step)

    def is_day_off(self, at: int) -> bool:
        """Only a table that rests on some day of the week is taken to rest on holidays."""
        day = datetime.fromtimestamp(at, self._zone).date()
        if any(event.expect == "zero" and covers(event, day) for event in self._events):
            return True
        if self._cycle == DAY and day.weekday() in self._idle & {_SATURDAY, _SUNDAY}:
            return True  # It has not yet been seen at a weekend.
        # A table that loads from Tuesday to Saturday holds the working day before.
        lag = timedelta(days={_SUNDAY, _MONDAY} <= self._idle and _SATURDAY not in self._idle)
        days = (day, day - lag, moment(at).date()) if self._idle else ()
        return any(one in holidays_in(self._region, one.year) for one in days)

    def _has_day_off(self, start: int, end: int) -> bool:
        return any(map(self.is_day_off, range(start, end + DAY // 2, DAY)))

    def _as_then(self, last: int, shift: int) -> int | None:
        loads, then = self._loads, last - shift
        if then < loads[0] - min(self._step, DAY) // 2:
            return None
        after = bisect_left(loads, then)
        is_earlier_nearer = after == len(loads) or (after and then - loads[after - 1] < loads[after] - then)
        nearest = after - 1 if is_earlier_nearer else after
        following = max(nearest + 1, bisect_right(loads, then + _SOONEST))
        if following >= len(loads):
            return None
        # A load that came much later than it used to may have been moved, and the next one with it.
        # One that came soon after another is only an extra one.
        moved = (then - loads[nearest]) * (last == loads[-1] > loads[-2] + 0.8 * self._step)
        is_moved = least_tolerance(loads[following] - loads[nearest]) < 2 * moved <= 1.2 * self._step
        return loads[following] + shift + moved * is_moved


def _by_the_month(loads: Sequence[int], step: int, longest: int, calendar: DetectorOptions) -> Due:
    """Goes by the rules that pick its days, such as the first working day. Of several, by the latest."""
    zones, region = (ZoneInfo(calendar.timezone), ZoneInfo("UTC")), holiday_region(calendar)
    fitting, due = max(_by_rule(loads[-7:], step, zone, region) for zone in zones)
    if not fitting:
        return Due(
            loads[-1] + longest, loads[-1] + longest + max(longest // 4, 4 * DAY), step, longest, False
        )
    return Due(due, due + int(least_tolerance(step)), step, longest)


def _by_rule(loads: Sequence[int], step: int, zone: ZoneInfo, region: str) -> tuple[int, int]:
    """Returns how many of the loads the best rules pick, and when they put the next. Zeros if none fits."""
    days = [datetime.fromtimestamp(at, zone).date() for at in loads]
    picking = Counter(rule for day in days for rule in recurrences(day, region, 1) if rule.period != "year")
    most = max(picking.values())
    rules = {rule for rule, number in picking.items() if number == most >= max(3, len(days) - 2)}
    # A rule of the month picks too many days for a quarterly table, so only about one step on is searched.
    ahead = range(step // 2 // DAY, 3 * step // 2 // DAY)
    picked = [n for n in ahead if rules & recurrences(days[-1] + timedelta(n), region, 1)]
    if not picked:
        return 0, 0
    hours = sorted((at + _offset(at, zone)) % DAY for at in loads)
    midnight = loads[-1] - (loads[-1] + _offset(loads[-1], zone)) % DAY
    return most, midnight + picked[-1] * DAY + hours[len(hours) // 2]


def holiday_region(calendar: DetectorOptions) -> str:
    return region_of(calendar.timezone) if calendar.holidays == "auto" else calendar.holidays


def _offset(at: int, zone: ZoneInfo) -> int:
    return int((datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds())
