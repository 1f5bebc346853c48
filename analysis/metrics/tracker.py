"""Episodes: when one opens, when it has recovered, and what a person's verdict changes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.metrics import DetectorOptions, Verdict
from analysis.metrics.baseline import Baseline, Fit
from analysis.metrics.history import DAY, HOUR, WEEK, Sample
from analysis.metrics.noise import SPANS

_SENSITIVITY = {"low": 1.4, "normal": 1.0, "high": 0.75}
_REMEMBERED = 32
_HOLD_READINGS = 48
_HOLD_TIME = 12 * HOUR
_MUCH_WORSE = 3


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


@dataclass(slots=True)
class Alert:
    """An episode in the tracker's numbers. `worst` is its largest error, in spreads of a single reading."""

    time: float
    span: int
    value: float
    expected: float
    spread: float
    below: float
    above: float
    history: int
    season: str
    worst: float
    unit: float
    ended: float | None = None
    superseded: bool = False
    verdicts: list[str] = field(default_factory=list)

    @property
    def side(self) -> int:
        return 1 if self.value > self.expected else -1


@dataclass(slots=True)
class Watch:
    """An open episode's progress. While it lasts the baseline stands still; `moved` follows the new level."""

    distance: float
    age: int = 1
    evidence: float = 0.0
    moved: Baseline | None = None


@dataclass(slots=True)
class Tracker:
    """Scores a series. `tolerated` is the [error, expected] of a false alarm, for drops and rises."""

    baseline: Baseline = field(default_factory=Baseline)
    alerts: list[Alert] = field(default_factory=list)
    watch: Watch | None = None
    seen: int = 0
    quiet_until: float | None = None
    held: bool = False
    tolerated: list[list[float]] = field(default_factory=lambda: [[0.0, 0.0], [0.0, 0.0]])

    def observe(self, sample: Sample, options: DetectorOptions) -> Score | None:
        """Take the next reading, and return the band that it alone was held against."""
        self.seen += 1
        fit = self.baseline.fit
        if fit is None:
            self.baseline.learn(sample, options.season)
            return None
        scores = self._score(self.baseline, fit, sample, options)
        if self.watch:
            return self._follow(self.watch, fit, sample, scores[0], options)
        breach = _breach(scores, options)
        if self._may_be_a_weekend(fit, sample, scores[0], options):
            self.baseline.history.append(sample, unusual=True)
            self.baseline.clear_errors()
            self.baseline.due -= 1
        elif self._may_be_a_daily_peak(fit, sample, scores[0], options):
            self.baseline.clear_errors()
            self.baseline.learn(sample, options.season)
        elif breach and not self._holds_off(sample, breach):
            self._open(fit, sample, breach, scores[0])
        else:
            if self.held and not breach:
                self.quiet_until = sample.time + _hold(fit)
            self.held = breach is not None
            self.baseline.learn(sample, options.season)
        return scores[0]

    def apply(self, alert: Alert, verdict: Verdict, time: float, options: DetectorOptions) -> None:
        alert.verdicts.append(verdict)
        watch = self.watch if alert.ended is None else None
        if verdict is Verdict.ONCE:
            if alert.ended is not None:
                self.baseline.history = self.baseline.history.without(alert.time, alert.ended)
                if not self.watch:
                    self.baseline.refit(options.season)
            return
        if verdict is Verdict.FALSE_ALARM:
            error = alert.unit * max(1.25 * alert.worst, alert.worst + 3 / math.sqrt(alert.span))
            self.tolerated[alert.side > 0] = max(self.tolerated[alert.side > 0], [error, alert.expected])
        if watch:
            if watch.moved or verdict is Verdict.NEW_NORMAL:
                self.baseline = watch.moved or self.baseline.moved_to(alert.time, options.season)
            self.baseline.clear_errors()
            alert.ended, self.watch = time, None

    def _score(self, baseline: Baseline, fit: Fit, sample: Sample, options: DetectorOptions) -> list[Score]:
        expected, single = fit.expect(sample)
        value, error = sample.value, sample.value - expected
        # A history of nothing but zeros has no spread, so whatever breaks it scores 100.
        single = single or abs(error) / 100
        baseline.note(error, single)
        factor = _SENSITIVITY[options.sensitivity]
        drop, rise = (
            size and size * single / (fit.noise.at(then) or single or 1) for size, then in self.tolerated
        )
        scores: list[Score] = []
        for span, (scale, down, up) in zip(SPANS, fit.noise.scales, strict=False):
            spread = single
            if span > 1:
                # A mean says little against a level that rests on hardly more readings than it does.
                if len(baseline.errors) < span or len(fit.levels) < span:
                    break
                value = (sum(baseline.history.values[1 - span :]) + sample.value) / span
                expected = value - sum(baseline.errors[-span:]) / span
                spread = scale * math.sqrt(sum(baseline.variances[-span:]) / span)
            least = max(options.min_effect, abs(expected) * options.min_effect_percent / 100)
            below, above = max(factor * down * spread, least, drop), max(factor * up * spread, least, rise)
            scores.append(Score(span, value, expected, spread, below, above))
        return scores

    def _holds_off(self, sample: Sample, breach: Score) -> bool:
        """Tell whether to stay quiet about a breach just after a recovery, unless it is much worse."""
        if self.quiet_until is None or sample.time > self.quiet_until:
            return False
        return abs(breach.error) < _MUCH_WORSE * self.alerts[-1].worst * self.alerts[-1].unit

    def _open(self, fit: Fit, sample: Sample, breach: Score, single: Score) -> None:
        unit = single.spread or breach.spread
        distance = abs(breach.error) / unit
        alert = Alert(sample.time, *breach, self.seen - 1, fit.model.season, distance, unit)
        self.alerts = [*self.alerts[1 - _REMEMBERED :], alert]
        self.watch, self.held = Watch(distance), False
        self.baseline.history.append(sample, unusual=True)

    def _follow(
        self, watch: Watch, fit: Fit, sample: Sample, score: Score, options: DetectorOptions
    ) -> Score:
        alert = self.alerts[-1]
        z = alert.side * score.error / (score.spread or alert.unit)
        away = watch.distance
        if fit.model.season and fit.model.multiplies and alert.expected > 0:
            # Half of a quiet Sunday is hard to tell from all of it, so a Sunday proves little.
            share = watch.distance * alert.unit / alert.expected
            away = min(away, share * score.expected / (score.spread or alert.unit))
        # The log-odds that the series is back rather than still away. The longer away, the more it takes.
        watch.evidence = max(0.0, watch.evidence + away * (away / 2 - z))
        inside = alert.side * score.error <= (score.above if alert.side > 0 else score.below)
        overshot = not -score.below <= score.error <= score.above and inside
        is_back = inside and watch.evidence > 1 + 2 * math.log(watch.age)
        if is_back and not (overshot and _breach([score], options)):
            self._recover(alert, fit, sample, options)
            return score

        watch.age += 1
        watch.distance += (abs(z) - watch.distance) / min(watch.age + alert.span - 1, 16) if z > 0 else 0
        if alert.span == 1:
            alert.worst = max(alert.worst, z)
        patience = min(max(round(3 * DAY / fit.step), 7), 864)
        if watch.age <= 2 * patience:
            self.baseline.history.append(sample, unusual=True)
        if watch.moved is None:
            if watch.age >= patience:
                watch.moved = self.baseline.moved_to(alert.time, options.season)
            return score
        moved = watch.moved
        scores = self._score(moved, moved.fit, sample, options) if moved.fit else []
        # Only a sharp break counts as news here: the slower scales are still settling on the new level.
        has_settled = watch.age > patience + min(patience, _HOLD_READINGS)
        if moved.fit and has_settled and (breach := _breach(scores[:1], options)):
            alert.ended, alert.superseded, self.baseline = sample.time, True, moved
            self._open(moved.fit, sample, breach, breach)
            return breach
        moved.learn(sample, options.season)
        return score

    def _recover(self, alert: Alert, fit: Fit, sample: Sample, options: DetectorOptions) -> None:
        alert.ended, self.watch = sample.time, None
        if Verdict.ONCE in alert.verdicts:
            self.baseline.history = self.baseline.history.without(alert.time, sample.time)
        self.quiet_until = sample.time + _hold(fit)
        self.baseline.clear_errors()
        self.baseline.history.append(sample, unusual=False)
        self.baseline.refit(options.season)

    def _may_be_a_weekend(self, fit: Fit, sample: Sample, score: Score, options: DetectorOptions) -> bool:
        """Tell whether a dip may be a weekend, in the two weeks before a weekly season can be found."""
        history = self.baseline.history
        if options.season != "auto" or fit.model.season == "weekly" or fit.step >= DAY / 2:
            return False
        if score.error >= -2 * score.spread or not DAY <= history.duration + fit.step < 2 * WEEK + DAY:
            return False
        # 1 January 1970 was a Thursday.
        if (sample.wall // DAY + 3) % 7 < 5:
            return False
        if history.duration < WEEK:
            return sample.value != 0
        return _repeats(score, history.value_at(sample.time - WEEK))

    def _may_be_a_daily_peak(self, fit: Fit, sample: Sample, score: Score, options: DetectorOptions) -> bool:
        """Tell whether a reading repeats yesterday's, in the days before a daily season can be found."""
        history = self.baseline.history
        if options.season != "auto" or fit.model.season or not DAY <= history.duration + fit.step < 3 * DAY:
            return False
        return abs(score.error) > 3 * score.spread and _repeats(score, history.value_at(sample.time - DAY))


def _repeats(score: Score, earlier: float) -> bool:
    return abs(score.value - earlier) < abs(score.error) / 5


def _hold(fit: Fit) -> float:
    return min(_HOLD_READINGS * fit.step, _HOLD_TIME)


def _breach(scores: list[Score], options: DetectorOptions) -> Score | None:
    for score in scores:
        if score.value < score.expected - score.below and options.direction != "up":
            return score
        if score.value > score.expected + score.above and options.direction != "down":
            return score
    return None
