"""Tells a restatement from the late corrections that a metric always has.

A period has moved if it changed by over 3%. A series is restated if periods on three days or more have moved,
and their changes add up to a whole day's value and stand out from its noise. So a 40% cut of three days
counts, while a recent day that grows by half, scattered refunds and one backfilled day do not.
Fewer days count if they were wiped out, unless an episode can tell of that.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import fmean, median

from analysis.metrics import DetectorOptions
from analysis.metrics.matching import LONGEST_DRIFT, is_recent
from analysis.restatements import Comparison, Correction, Extent

TOLERANCE = 0.03
DRIFT = 0.1  # What small corrections of the whole history may add up to.
_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_FEWEST_DAYS, _NOISE_FACTOR, _USUAL_FACTOR = 3, 1.5, 3
_SCATTER = 0.1  # Changes that go both ways, as a sampled source's do, must be this large on average.
_SMALL_SEGMENT = 0.25  # A segment is judged as if it were at least this share of the average one.
_LONGEST_MENDED = timedelta(days=45)
_COLLAPSE = 0.6  # A period has collapsed if at most this share of it is left.
# A small or sparse count may lose a day's rows to ordinary corrections. Five days a week are dense.
_WIPED_NOISE, _DENSE = 4, 2 / 3
_EDGE = 7
_LAGGING = timedelta(days=5)  # A source that has lost less from its end is behind, and lacks data.


@dataclass(frozen=True, eq=False)
class Move:
    """The periods of one series that have moved, and the earlier history around them."""

    series: Comparison
    moved: Sequence[Correction]
    around: dict[datetime, float]
    level: float  # The mean size of a period there.

    @property
    def gross(self) -> float:
        return sum(abs(one.change) for one in self.moved)

    @property
    def days(self) -> float:
        """How many days' worth the changes add up to, or for longer periods how many periods' worth."""
        periods_a_day = max(1, min(_DAY / self.series.step, len(self.around) / _FEWEST_DAYS))
        return self.gross / self.level / periods_a_day


def moves(comparisons: Sequence[Comparison], options: DetectorOptions) -> list[Move]:
    """Finds the series in which any period has moved."""
    tolerance, found = max(TOLERANCE, options.min_effect_percent / 100), []
    for series in comparisons:
        changed = (one for one in series.corrections if abs(one.change) >= options.min_effect)
        if series.step and (moved := [one for one in changed if one.share > tolerance]):
            margin = max(4 * _WEEK, 4 * series.step)
            around = series.earlier(moved[0].at - margin, moved[-1].at + margin)
            level = _mean_size(list(around.values())) or _mean_size([one.change for one in moved])
            found.append(Move(series, moved, around, level))
    return found


def restated(found: Sequence[Move], comparisons: Sequence[Comparison]) -> list[Move]:
    """Selects the moves that are too large to be late corrections. `comparisons` has all the series."""
    if not (large := [move for move in found if _is_large(move)]):
        return []
    levels = defaultdict(list)
    known = {move.series.name: move.level for move in found}
    for series in comparisons:
        recent = [value for _, value in series.readings[-28:]]
        levels[series.measure].append(known.get(series.name) or _mean_size(recent))
    floors = {measure: _SMALL_SEGMENT * fmean(sizes) for measure, sizes in levels.items()}
    return [move for move in large if move.days * move.level >= _least(move) * floors[move.series.measure]]


def principal(found: Sequence[Move]) -> list[Move]:
    """Leaves out the late corrections that came with a restatement, in other segments or well after it."""
    large = [move for move in found if move.days >= 0.5 and len(move.moved) > 1]
    return [replace(move, moved=_without_stragglers(move)) for move in large or found]


def collapses(found: Sequence[Move]) -> dict[str, set[datetime]]:
    """Returns, by series, the periods that have fallen far more than the restatement accounts for."""
    factors = {}
    for move in principal(found):
        ratios = [(after or 0) / before for _, before, after in move.moved if before]
        factors[move.series.name] = min(median(ratios or [1]), 1)
    return {
        move.series.name: {at for at, before, after in move.moved if before and (after or 0) / before < limit}
        for move in found
        if (limit := _COLLAPSE * factors.get(move.series.name, 1)) > 0
    }


def mends(move: Move, alerts: Sequence[datetime] = ()) -> bool:
    """Whether recent periods that were off have come into line with the same weekdays before them.

    That is a load catching up, or the fix of a fault that the detector could see, and is no news.
    The periods may be of any age if they begin with one of `alerts`, the times of faults that have a card.
    """
    series, moved = move.series, move.moved
    start = next((one.at for one in moved if one.share > DRIFT), moved[0].at)
    is_vouched = series.vouched_until is not None and start <= series.vouched_until
    if is_vouched or not series.readings:
        return False
    has_card = any(abs(at - start) <= max(LONGEST_DRIFT, series.step) for at in alerts)
    if series.readings[-1].at - start > _LONGEST_MENDED and not has_card:
        return False
    usual = defaultdict(list)
    for at, value in move.around.items():
        if at < start:
            usual[_slot(at, series.step)].append(value)
    was = now = 0.0
    for at, before, after in (one for one in moved if one.at >= start):
        if after is None or not (values := usual.get(_slot(at, series.step))):
            return False
        was, now = was + (before or 0) - median(values), now + after - median(values)
    # Rows arrive late far more often than they are taken back.
    return abs(now) < abs(was) * (0.5 if was < 0 else 0.25)


def has_lost_its_start(was: Extent, now: Extent, step: timedelta) -> bool:
    """Whether a source's oldest periods have gone faster than a rolling window would drop them."""
    slack = max(_WEEK, 2 * step) if step >= _DAY / 2 else 2 * _DAY
    # A window such as "this year" drops many at once when a month begins. A day either way covers any zone.
    is_by_months = all((extent.start + _DAY).day <= 2 for extent in (was, now))
    is_new_month = is_by_months and (was.end - _DAY).month != (now.end + step + 2 * _DAY).month
    return now.start - was.start > max(now.end - was.end, timedelta()) + slack and not is_new_month


def factor_at_start(series: Comparison) -> float | None:
    """Returns the factor by which the oldest periods have all moved, which older ones presumably share."""
    if len(series.readings) < 4:
        return None
    # The very oldest may be cut by a rolling window.
    span = min(max(_EDGE, _DAY // series.step if series.step else 0), len(series.readings) - 1)
    start, end = series.readings[1].at, series.readings[span].at
    before, after = series.earlier(start, end), series.now(start, end)
    ratios = [after[at] / value for at, value in before.items() if value and at in after]
    if len(ratios) < min(3, span):
        return None
    factor = median(ratios)
    agreeing = sum(abs(ratio - 1) > TOLERANCE and (ratio > 1) == (factor > 1) for ratio in ratios)
    return factor if agreeing >= 0.7 * len(ratios) and math.isfinite(factor) else None


def drifting(series: Comparison) -> list[Correction]:
    """Returns a read's small corrections if they reach even the oldest periods, which late rows do not."""
    if len(series.readings) < 3 * _EDGE:
        return []
    third = len(series.readings) // 3
    if sum(one.at <= series.readings[third].at for one in series.corrections) < third / 2:
        return []
    settled = series.readings[-1].at - _WEEK
    return [one for one in series.corrections if one.at <= settled and one.share <= DRIFT]


def size(corrections: Sequence[Correction]) -> float:
    """Returns the changes' total size, whichever way they go, as a share of the values before."""
    before = sum(abs(one.before or 0) for one in corrections)
    return sum(abs(one.change) for one in corrections) / before if before else float(bool(corrections))


def measure_of(series: str, metric: str) -> str:
    """Returns the column in a series' name, such as ": net" in "Sales: net (EU)"."""
    return series.removeprefix(metric).partition(" (")[0]


def _without_stragglers(move: Move) -> Sequence[Correction]:
    if not move.series.readings:
        return move.moved
    end, week = move.series.readings[-1].at, max(_WEEK, move.series.step)
    older = [one for one in move.moved if one.at < end - week]
    recent = replace(move, moved=move.moved[len(older) :])
    return older if older and older[-1].at < end - 2 * week and recent.days < 1 else move.moved


def _is_large(move: Move) -> bool:
    moved, step = move.moved, move.series.step
    last = move.series.readings[-1].at if move.series.readings else None
    if last and moved[0].at > last and moved[-1].at - last < _LAGGING:
        return False
    is_nearly_all = len(moved) >= max(10, 0.8 * len(move.around))
    days = len({one.at.date() for one in moved}) if moved[-1].at - moved[0].at >= 1.9 * _DAY else 1
    is_wide = len(moved) >= 2 if step >= _FEWEST_DAYS * _DAY else days >= _FEWEST_DAYS or is_nearly_all
    if not is_wide or move.days < max(_least(move), _USUAL_FACTOR * move.series.usual_days):
        return _is_wiped(move)
        return False
    if abs(sum(one.change for one in moved)) < move.gross / 2 and size(moved) < _SCATTER:
        return False
    spanned = min((moved[-1].at - moved[0].at) / step + 1, 10 * len(moved))
    return move.gross >= _NOISE_FACTOR * _noise(list(move.around.values()), step) * math.sqrt(spanned)


def _is_wiped(move: Move) -> bool:
    """Whether periods have lost their rows, or read 0 and are too old to get an episode's card."""
    readings, step, times = move.series.readings, move.series.step, list(move.around)
    is_sparse = not times or sum(map(bool, move.around.values())) < _DENSE * (times[-1] - times[0]) / step
    if is_sparse or not readings:
        return False
    first, last = readings[0].at, readings[-1].at
    inner = (one for one in move.moved if first < one.at < last and not one.after)
    wiped = [one for one in inner if one.after is None or not is_recent(one.at, last, step)]
    lost, noise = replace(move, moved=wiped), _noise(list(move.around.values()), step)
    return lost.days >= _least(move) / 2 and lost.gross >= _WIPED_NOISE * noise * math.sqrt(len(wiped)) > 0


def _least(move: Move) -> float:
    return 0.5 if move.series.step >= _FEWEST_DAYS * _DAY else 1


def _noise(values: Sequence[float], step: timedelta) -> float:
    """Returns the usual difference from the period before, or from a day or a week before if that is less."""
    lags = {lag for lag in (1, round(_DAY / step), round(_WEEK / step)) if 0 < lag < len(values)}
    return min(
        (median(abs(b - a) for a, b in zip(values, values[lag:], strict=False)) for lag in lags), default=0
    )


def _slot(at: datetime, step: timedelta) -> tuple[int, ...]:
    if step >= _FEWEST_DAYS * _DAY:
        return ()
    # The shift keeps a local midnight on one weekday when the clocks change.
    return ((at + _DAY / 2).weekday(),) if step > _DAY / 2 else (at.weekday(), at.hour)


def _mean_size(values: Sequence[float]) -> float:
    return sum(abs(value) / len(values) for value in values)
