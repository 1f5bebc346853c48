"""An episode in the detector's own numbers, and the tests of whether it is over or has broken again."""

import math
from dataclasses import dataclass, field
from statistics import median

from analysis.metrics.bands import Score
from analysis.metrics.baseline import Baseline, Fit
from analysis.metrics.history import DAY

_LEVEL_READINGS = 5
# A second break must be this many bands away from the episode's level, and these shares of that level.
_BREAK_BANDS, _BREAK_DROP, _BREAK_RISE = 1.5, 0.4, 0.6
_COLLAPSE = 0.1
_SHAPE_READINGS = 6


@dataclass(slots=True)
class Alert:
    """An episode's opening score. `worst` is its largest error, in spreads of a single reading (`unit`)."""

    time: float
    span: int
    value: float
    expected: float
    spread: float
    below: float
    above: float
    history: int
    season: str
    calendar: str
    worst: float
    unit: float
    days: list[int]  # Its first and last, as the calendar numbers them.
    ended: float | None = None
    superseded: bool = False
    settled: bool = False
    verdicts: list[str] = field(default_factory=list)

    @property
    def side(self) -> int:
        return 1 if self.value > self.expected else -1


@dataclass(slots=True)
class OpenEpisode:
    """An open episode's progress. While it lasts the baseline stands still; `moved` follows the new level.

    `levels` are its latest readings, as ratios to the expected or, for values of any sign, as differences.
    """

    distance: float
    levels: list[float] = field(default_factory=list)
    age: int = 1
    evidence: float = 0.0
    moved: Baseline | None = None

    def is_back(self, alert: Alert, fit: Fit, score: Score) -> bool:
        """Weighs one more reading, and says whether the series is clearly nearer its old level again."""
        has_stopped = alert.value == 0 and bool(fit.noise.stop)
        if (has_stopped or alert.calendar) and alert.value == score.value == 0:
            return False
        spread, away = score.spread or alert.unit, self.distance
        if fit.model.season and fit.model.multiplies and alert.expected > 0:
            # Half of a quiet Sunday is hard to tell from all of it, so a Sunday proves little.
            away = min(away, self.distance * alert.unit / alert.expected * score.expected / spread)
        # The log-odds that the series is back rather than still away. The longer away, the more it takes.
        self.evidence = max(0.0, self.evidence + away * (away / 2 - alert.side * score.error / spread))
        is_inside = alert.side * score.error <= (score.above if alert.side > 0 else score.below)
        has_resumed = has_stopped and alert.span > 1
        return is_inside and (has_resumed or self.evidence > 1 + 2 * math.log(self.age))

    def follow(self, alert: Alert, fit: Fit, score: Score) -> None:
        z = alert.side * score.error / (score.spread or alert.unit)
        self.age += 1
        self.distance += (abs(z) - self.distance) / min(self.age + alert.span - 1, 16) if z > 0 else 0
        if alert.span == 1:
            alert.worst = max(alert.worst, z)
        self.note_level(fit, score)

    def note_level(self, fit: Fit, score: Score) -> None:
        if not fit.model.multiplies or score.expected > max(fit.noise.typical, 0) / 10:
            level = score.value / score.expected if fit.model.multiplies else score.error
            self.levels = [*self.levels[1 - _LEVEL_READINGS :], level]

    def breaks_again(self, alert: Alert, fit: Fit, score: Score) -> bool:
        """Whether a reading outside the old band is also far from the level that the episode has had.

        A dip is often made up by the next reading, and a fault can take some hours to reach its depth.
        """
        if not self.levels:
            return False
        level, multiplies = median(self.levels), fit.model.multiplies
        current = score.expected * level if multiplies else score.expected + level
        bands = _BREAK_BANDS * (max(level, 0.5) if multiplies else 1)
        has_taken_shape = self.age * fit.step >= DAY / 2
        has_vanished = score.value == 0 and (
            min(self.levels) > 0 if multiplies else current < score.expected < 0
        )
        if has_vanished and has_taken_shape:
            return True
        # A spike that fades is no break. A fall from a steady level is, even one that stays above the old.
        is_steady = len(self.levels) >= 2 and max(self.levels) - min(self.levels) < abs(level) / 4
        if score.error > 0 and not (is_steady and score.value < current):
            reach = max(bands * score.above, _BREAK_RISE * abs(current))
            return has_taken_shape and self.age >= 3 and score.value > current + reach
        if multiplies and level > 2 * _COLLAPSE and score.value < _COLLAPSE * min(current, score.expected):
            return has_taken_shape or alert.side > 0 or self.age >= _SHAPE_READINGS
        return has_taken_shape and score.value < current - max(
            bands * score.below, _BREAK_DROP * abs(current)
        )
