"""What a series normally does: refitted now and then, with a level that follows every reading."""

from array import array
from dataclasses import dataclass, field

import numpy as np

from analysis.metrics import robust
from analysis.metrics.forecast import PERIODS, Model, hindcast
from analysis.metrics.history import DAY, HOUR, History, Sample
from analysis.metrics.noise import SPANS, Noise, measure
from analysis.metrics.occasions import Habits, Ordinary

_WARM_UP = 14
_LONGEST_WARM_UP = 28
_LONGEST_REFIT = 144
_LONG_HISTORY = 3000
_ENOUGH_TO_JUDGE = 5
_STEADY = 0.005


@dataclass(slots=True)
class Fit:
    """A fitted model and its noise. `level` comes from the latest usual readings' `levels`."""

    model: Model
    noise: Noise
    step: float
    level: float
    levels: "array[float]"
    missed: int = 0  # Readings since the last one that it learned from.

    @property
    def staleness(self) -> float:
        """Return how much the spread has grown, for a series that starts each day from the day before."""
        carry = self.model.carry
        return min(sum(carry ** (2 * n) for n in range(min(self.missed, 4) + 1)), 4) ** 0.5 if carry else 1.0

    @property
    def habits(self) -> Habits:
        # What hardly moves, such as a table's row count, or has no rhythm by the hour, is not people's doing.
        is_whole_day, season = self.step >= DAY - HOUR, self.model.season
        is_lively = self.noise.at(self.noise.typical) > _STEADY * abs(self.noise.typical)
        return Habits(bool(season) or (is_whole_day and is_lively), season == "weekly", is_whole_day)

    def ordinary(self, sample: Sample) -> Ordinary:
        days = range(-3, 4) if self.model.season == "weekly" else [0]
        week = [self.expect(sample._replace(time=sample.time + n * DAY))[0] for n in days]
        return Ordinary(week[len(week) // 2], min(week), max(week))

    def expect(self, sample: Sample) -> tuple[float, float]:
        expected = self.model.expected(self.level, sample)
        if self.model.multiplies:
            expected = max(expected, 0.0)
        return expected, self.noise.at(expected)


@dataclass(slots=True)
class Baseline:
    """A series' history, fit and latest errors. Its level ignores readings before `restarted`."""

    history: History = field(default_factory=History)
    fit: Fit | None = None
    due: int = 0
    restarted: float | None = None
    errors: "array[float]" = field(default_factory=lambda: array("d"))
    variances: "array[float]" = field(default_factory=lambda: array("d"))

    def note(self, error: float, spread: float) -> None:
        self.errors.append(error)
        self.variances.append(spread * spread)
        del self.errors[: -SPANS[-1]], self.variances[: -SPANS[-1]]

    def clear_errors(self) -> None:
        """Forget the latest errors, so that reported readings do not alert again as part of a mean."""
        del self.errors[:], self.variances[:]

    def learn(self, sample: Sample, season: str) -> None:
        self.history.append(sample, unusual=False)
        self.due -= 1
        if self.due <= 0:
            self.refit(season)
        elif (fit := self.fit) and (level := fit.model.level_of(sample)) is not None:
            fit.levels.append(level)
            del fit.levels[: -fit.model.memory]
            if self.due % (1 + len(fit.levels) // 32) == 0:
                fit.level, fit.missed = fit.model.level_from(fit.levels), 0

    def skip(self) -> None:
        """Pass over a reading that says nothing about ordinary days."""
        self.clear_errors()
        if self.fit:
            self.fit.missed += 1

    def refit(self, season: str) -> None:
        previous, self.fit, self.due = self.fit, None, 0
        if len(self.history) < _WARM_UP:
            return
        history = self.history = self.history.trimmed()
        times, usual = np.array(history.times), np.array(history.unusual) == 0
        step = max(robust.median(np.diff(times[-64:])), 1e-6)
        self.due = min(len(history) // 7, max(round(DAY / step), 7), _LONGEST_REFIT)
        # A refit costs in proportion to the history, so the longest histories are refitted less often.
        self.due = max(self.due, (len(history) - _LONG_HISTORY) // 4)
        if usual.sum() < _WARM_UP or not _is_warm(history, step, season):
            self.due = 0
            self.clear_errors()
            return
        model, expected, levels, informative, usual = hindcast(history, step, season)
        history.unusual = array("b", (~usual).tobytes())
        if previous and previous.model.season != model.season:
            self.clear_errors()
        noise = measure(np.array(history.values), expected, usual, step, model)
        if self.restarted is not None and (since := informative & (times >= self.restarted)).any():
            informative = since
        latest = array("d", levels[informative][-model.memory :].tobytes())
        self.fit = Fit(model, noise, step, model.level_from(latest), latest)

    def moved_to(self, start: float, season: str) -> "Baseline":
        """Build a baseline at the level since `start`, with the earlier readings carried over to it."""
        samples = self.history.since(start)
        carried = self._carried(start, samples, season) if samples else self.history
        for sample in samples:
            carried.append(sample, unusual=False)
        moved = Baseline(carried, restarted=start)
        moved.refit(season)
        return moved

    def _carried(self, start: float, samples: list[Sample], season: str) -> History:
        """Return the history before `start`, carried to the new level; empty if the pattern broke too."""
        earlier = self.history.without(start, np.inf)
        values = np.array([sample.value for sample in samples])
        has_stopped = len(samples) >= _ENOUGH_TO_JUDGE and not values.any()
        if self.fit is None or earlier.unusual.count(0) < _WARM_UP or has_stopped:
            return History()
        expected, spreads = np.array([self.fit.expect(sample) for sample in samples]).T
        offset = robust.median(values - expected)
        ratio = (
            robust.median(values[expected > 0] / expected[expected > 0]) if self.fit.model.multiplies else 0.0
        )
        shifted, scaled = robust.spread(values - expected - offset), robust.spread(values - expected * ratio)
        judged = len(samples) >= _ENOUGH_TO_JUDGE
        # Only readings from both busy and quiet slots can tell an offset from a ratio.
        is_offset = judged and np.ptp(expected) > 0.2 * expected.mean() and shifted < 0.7 * scaled
        scales = 0 < ratio < 1e9 and not is_offset

        # Until the new level shows its own noise, assume the larger of the old and the proportional one.
        noise_scale = max(ratio, 1.0) if scales else 1.0
        if judged and (usual := float(spreads.mean())):
            observed_scale = (scaled if scales else shifted) / usual
            if observed_scale > 3 * noise_scale:
                return History()
            noise_scale = min(noise_scale, max(1.5 * observed_scale, min(ratio, 1.0) if scales else 1.0))
        elif self.fit.model.season and self.fit.model.multiplies and ratio < 0.02:
            return History()
        fitted = hindcast(earlier, self.fit.step, season).expected
        errors = np.array(earlier.values) - fitted
        carried = (fitted * ratio if scales else fitted + offset) + noise_scale * errors
        if self.fit.model.multiplies and values.min() >= 0:
            carried = np.maximum(carried, 0)
        earlier.values = array("d", carried.clip(-1e60, 1e60).tobytes())
        return earlier


def _is_warm(history: History, step: float, season: str) -> bool:
    period = PERIODS.get(season, 0)
    if step <= min(period / 2, 1.5 * DAY):
        return history.duration + 1.5 * step >= 2 * period
    return len(history) >= _LONGEST_WARM_UP or history.duration + step >= DAY
