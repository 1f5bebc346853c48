"""Expected values: a level, a trend and a seasonal shape, each the simplest that explains the history."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.metrics import robust
from analysis.metrics.history import DAY, HOUR, WEEK, History, Sample
from analysis.metrics.robust import Flags, Floats

PERIODS = {"daily": DAY, "weekly": WEEK}

_SLOT_WIDTHS = (300, 600, 900, 1800, *(hours * HOUR for hours in (1, 2, 3, 4, 6, 8, 12, 24)))
_WORTHWHILE = 0.85
# A reading in a slot that is nearly always empty says little about the level.
_FAINT = 0.1
_MOST_GROWTH = 20.0
# The memories and carries that are tried on a daily series.
_NIMBLE = ((7, 0.0), (7, 0.4), (7, 0.7), (7, 1.0))


@dataclass(slots=True)
class Model:
    """expected = (level with trend) × shape[slot], or + shape[slot] where values may be 0 or negative."""

    season: str
    width: int
    shape: "array[float]"
    multiplies: bool
    origin: float
    slope: float
    compounds: bool
    memory: int
    carry: float = 0.0

    def level_from(self, levels: Sequence[float]) -> float:
        """Return the median of the latest levels, moved `carry` of the way to the last one."""
        return (1 - self.carry) * median(levels) + self.carry * levels[-1]

    def expected(self, level: float, sample: Sample) -> float:
        drift = self.slope * (sample.time - self.origin)
        level = level * _growth(drift) if self.compounds else level + drift
        return level * self._shape_at(sample) if self.multiplies else level + self._shape_at(sample)

    def level_of(self, sample: Sample) -> float | None:
        """Return the level at which this reading would have been exactly as expected."""
        shape, drift = self._shape_at(sample), self.slope * (sample.time - self.origin)
        if self.multiplies and shape < _FAINT:
            return None
        adjusted = sample.value / shape if self.multiplies else sample.value - shape
        return adjusted / _growth(drift) if self.compounds else adjusted - drift

    def _shape_at(self, sample: Sample) -> float:
        return self.shape[int((sample.wall + self.width / 8) // self.width) % len(self.shape)]


class Hindcast(NamedTuple):
    """A model, what it expects of each past reading without that reading, and the levels they imply."""

    model: Model
    expected: Floats
    levels: Floats
    informative: Flags
    usual: Flags


class _Past(NamedTuple):
    ages: Floats
    walls: Floats
    values: Floats
    usual: Flags


def hindcast(history: History, step: float, season: str) -> Hindcast:
    times, values = np.array(history.times), np.array(history.values)
    usual = np.array(history.unusual) == 0
    past = _Past(times - times[-1], times + 60.0 * np.array(history.offsets), values, usual)
    multiplies = bool(values[usual].min() >= 0) and robust.median(values) > 0
    memory = min(max(round(3 * DAY / step), 21), 864)
    slope = _slope(past, values, usual, multiplies)
    flat = Model("", DAY, array("d", [multiplies]), multiplies, history.times[-1], slope, multiplies, memory)

    shape = np.full(len(values), float(multiplies))
    best = seasonless = _project(flat, past, shape)
    for name in _seasons(season, step, history.duration):
        model, rival_shape, counted = _with_season(flat, name, step, past)
        rival = _project(model, past, rival_shape)
        # Errors count in full up to the season's own swing, or a narrow peak would pass for outliers.
        swing = float(np.ptp(model.shape)) * (abs(robust.median(rival.levels)) if multiplies else 1)
        if season == name or _beats(rival, best, values, swing):
            best, shape = rival, rival_shape
            # What alerted before the season was known, and is explained by it, was usual after all.
            explained = 4 * np.abs(values - rival.expected) < np.abs(values - seasonless.expected)
            usual = past.usual | (counted & explained)
    if (usual != past.usual).any():
        past = past._replace(usual=usual)
        best = _project(best.model, past, shape)
    return _with_trend(best, past, shape, step)


def _seasons(declared: str, step: float, duration: float) -> list[str]:
    return [
        name
        for name, period in PERIODS.items()
        if declared in ("auto", name)
        and step <= min(period / 2, 1.5 * DAY)
        and duration + 1.5 * step >= 2 * period
    ]


def _with_season(flat: Model, name: str, step: float, past: _Past) -> tuple[Model, Floats, Flags]:
    """Fit each slot's median. Also return each reading's leave-one-out shape, and which count."""
    period = PERIODS[name]
    finest = max(0.9 * step, 900 if name == "weekly" else 0)
    width = next((width for width in _SLOT_WIDTHS if width >= finest), DAY)
    count = period // width
    # The head start keeps a reading that comes a little early in its own slot.
    slots = ((past.walls + width / 8) // width % count).astype(np.intp)
    values = _detrended(flat, past.values, past.ages)

    # Each cycle is measured against its own level, so that a busy week does not bend the shape.
    rough = robust.group_medians(values, slots, count)[0][slots]
    cycles = np.minimum(-past.ages // period, max(min(-past.ages[0] // period - 1, 999), 0)).astype(np.intp)
    informative = rough > _FAINT * rough.mean() if flat.multiplies else np.ones(len(rough), dtype=bool)
    against = values[informative] / rough[informative] if flat.multiplies else values - rough
    levels = robust.group_medians(against, cycles[informative], int(cycles[0]) + 1)[0][cycles]
    values = values / np.where(levels > 0, levels, 1) if flat.multiplies else values - levels

    # One fault must not echo a cycle later, but what comes back in the same slot is the season.
    counted = past.usual | (np.bincount(slots[~past.usual], minlength=count)[slots] > 1)
    table, others = robust.group_medians(values[counted], slots[counted], count)
    known = np.flatnonzero(~np.isnan(table))
    if len(known) < count:
        table = np.interp(np.arange(count), known, table[known], period=count)
    shape, typical = table[slots], float(table.mean())
    shape[counted] = np.where(np.isnan(others), typical, others)
    if flat.multiplies and typical <= 0:
        return flat, np.ones(len(shape)), counted
    relative = np.divide if flat.multiplies else np.subtract
    table, shape = relative(table, typical), relative(shape, typical)
    return replace(flat, season=name, width=width, shape=array("d", table.tobytes())), shape, counted


def _with_trend(found: Hindcast, past: _Past, shape: Floats, step: float) -> Hindcast:
    model = found.model
    best = level = _project(replace(model, slope=0.0, compounds=False), past, shape)
    straight = replace(model, slope=_slope(past, level.levels, level.informative, False), compounds=False)
    trends = [found, _project(straight, past, shape)]
    trend = min(trends, key=lambda rival: robust.spread(past.values - rival.expected))
    if _beats(trend, best, past.values):
        best = trend
    if step < DAY / 2:
        return best

    def missed_by(rival: Hindcast) -> float:
        return robust.spread((past.values - rival.expected)[past.usual])

    # Weather, a campaign or a balance carries over from one day to the next, and a level may never return.
    rivals = (replace(best.model, memory=memory, carry=carry) for memory, carry in _NIMBLE)
    return min([best, *(_project(rival, past, shape) for rival in rivals)], key=missed_by)


def _slope(past: _Past, values: Floats, usable: Flags, compounds: bool) -> float:
    """Find the median change per second between readings whole weeks (or, at first, days) apart."""
    if compounds:
        usable = usable & (values > 0)
    ages, values = past.ages[usable], np.log(values[usable]) if compounds else values[usable]
    if len(ages) < 2:
        return 0.0
    duration = float(ages[-1] - ages[0])
    cycle = WEEK if duration > 1.5 * WEEK else DAY
    lag = max(duration / 3 // cycle, 1) * cycle if duration > 1.5 * DAY else duration / 2
    later = np.searchsorted(ages, ages + lag * 0.9999)
    paired = later < len(ages)
    later = later[paired]
    return robust.median((values[later] - values[paired]) / np.maximum(ages[later] - ages[paired], 1e-6))


def _project(model: Model, past: _Past, shape: Floats) -> Hindcast:
    informative = past.usual & (shape >= _FAINT) if model.multiplies else past.usual
    if not informative.any():
        informative = past.usual
    adjusted = past.values / np.maximum(shape, _FAINT) if model.multiplies else past.values - shape
    levels = _detrended(model, adjusted, past.ages)
    trailing = robust.trailing_medians(levels, informative, model.memory)
    if model.carry:
        trailing += model.carry * (robust.trailing_medians(levels, informative, 1) - trailing)
    trailing = _detrended(model, trailing, -past.ages)
    return Hindcast(
        model, trailing * shape if model.multiplies else trailing + shape, levels, informative, past.usual
    )


def _detrended(model: Model, values: Floats, ages: Floats) -> Floats:
    if not model.slope:
        return values
    drift = model.slope * ages
    return values / np.exp(drift.clip(-_MOST_GROWTH, _MOST_GROWTH)) if model.compounds else values - drift


def _growth(drift: float) -> float:
    return math.exp(max(-_MOST_GROWTH, min(drift, _MOST_GROWTH)))


def _beats(rival: Hindcast, best: Hindcast, values: Floats, swing: float = 0.0) -> bool:
    errors = values - best.expected
    limit = max(3 * robust.spread(errors), swing)
    worthwhile = _WORTHWHILE * robust.clipped_rms(errors, limit)
    return robust.clipped_rms(values - rival.expected, limit) < worthwhile
