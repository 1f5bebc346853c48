"""Holds a reading against its band: alone, as part of a mean, and as the end of a run of zeros."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from analysis.metrics import DetectorOptions
from analysis.metrics.baseline import Baseline, Fit
from analysis.metrics.history import Sample
from analysis.metrics.noise import SPANS, STOP_Z
from analysis.metrics.occasions import Occasion

_SENSITIVITY = {"low": 1.4, "normal": 1.0, "high": 0.75}


class Score(NamedTuple):
    """The mean of the last `span` readings against a band that reaches `below` and `above` the expected."""

    span: int
    value: float
    expected: float
    spread: float
    below: float
    above: float

    @property
    def error(self) -> float:
        return self.value - self.expected

    @property
    def z(self) -> float:
        return self.error / self.spread if self.spread else 0.0

    @property
    def is_inside(self) -> bool:
        return self.expected - self.below <= self.value <= self.expected + self.above


class Bands(NamedTuple):
    """Draws bands. `tolerated` is the [error, expected] of a false alarm, for drops and for rises."""

    options: DetectorOptions
    tolerated: Sequence[Sequence[float]]

    def ordinary(self, fit: Fit, sample: Sample) -> Score:
        """Scores the reading alone, as if the day were an ordinary one."""
        expected, spread = fit.expect(sample)
        floor = fit.noise.floor(expected)
        # A history of nothing but zeros has no spread, so whatever breaks it scores 100.
        spread = spread * fit.staleness or abs(sample.value - expected) / 100
        _, down, up = fit.noise.scales[0]
        factor = _SENSITIVITY[self.options.sensitivity]
        below = min(factor * down * spread, expected - floor)
        return self._widened(
            fit, Score(1, sample.value, expected, spread, below, factor * up * spread), spread
        )

    def on_occasion(self, fit: Fit, sample: Sample, ordinary: Score, occasion: Occasion | None) -> Score:
        """Stretches the band over all that the occasion may give. It takes in zero only if that may come."""
        if occasion is None:
            return ordinary
        possible, usual = occasion.range(fit.ordinary(sample)), fit.noise.at(ordinary.expected)

        def scale(value: float) -> float:
            return fit.noise.at(value) / usual if usual else 1.0

        below, above = scale(possible.low), scale(possible.high)
        if not occasion.is_due:  # The band must still hold an ordinary day's.
            below, above = min(below, 1), max(above, 1)
        low, high = possible.low - ordinary.below * below, possible.high + ordinary.above * above
        if possible.least > 0 and ordinary.expected > ordinary.below:
            low = max(low, min(possible.least / 2, ordinary.expected - ordinary.below))
        if occasion.is_due and possible.least > 4 * abs(ordinary.expected):
            low = max(low, possible.least / 2)  # What comes only on this day is no part of the noise.
        expected = possible.expected
        spread = ordinary.spread * scale(expected) or abs(sample.value - expected) / 100
        score = Score(1, sample.value, expected, spread, expected - low, high - expected)
        return self._widened(fit, score, score.spread)

    def means(self, baseline: Baseline, fit: Fit, single: Score) -> list[Score]:
        """Scores the means of the last 4, 16 and 64 readings, and a run of zeros that is long enough."""
        baseline.note(single.error, single.spread)
        factor, scores = _SENSITIVITY[self.options.sensitivity], []
        for span, (scale, down, up) in zip(SPANS[1:], fit.noise.scales[1:], strict=False):
            # A mean says little against a level that rests on hardly more readings than it does.
            if len(baseline.errors) < span or len(fit.levels) < span:
                break
            value = (sum(baseline.history.values[1 - span :]) + single.value) / span
            expected = value - sum(baseline.errors[-span:]) / span
            spread = scale * math.sqrt(sum(baseline.variances[-span:]) / span)
            score = Score(span, value, expected, spread, factor * down * spread, factor * up * spread)
            scores.append(self._widened(fit, score, single.spread))
        if (
            single.value == 0
            and fit.noise.stop
            and (span := baseline.history.last_zeros() + 1) >= fit.noise.stop[0]
        ):
            _, mean, deviation = fit.noise.stop
            reach = factor * STOP_Z * (spread := deviation / math.sqrt(span))
            scores.append(self._widened(fit, Score(span, 0.0, mean, spread, reach, reach), single.spread))
        return scores

    def breach(self, scores: Sequence[Score]) -> Score | None:
        for score in scores:
            if not score.is_inside and self.options.direction != ("down" if score.error > 0 else "up"):
                return score
        return None

    def _widened(self, fit: Fit, score: Score, single_spread: float) -> Score:
        """Takes in the least effect that the options ask for, and what people have called a false alarm."""
        least = max(self.options.min_effect, abs(score.expected) * self.options.min_effect_percent / 100)
        drop, rise = (
            size and size * single_spread / (fit.noise.at(then) or single_spread or 1)
            for size, then in self.tolerated
        )
        if not (least or drop or rise):
            return score
        return score._replace(below=max(score.below, least, drop), above=max(score.above, least, rise))
