"""Episodes: when one opens, when it has recovered, and what a person's verdict changes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.metrics import DetectorOptions, Verdict
from analysis.metrics.alerts import Alert, OpenEpisode
from analysis.metrics.bands import Bands, Score
from analysis.metrics.baseline import Baseline, Fit
from analysis.metrics.calendars import NOTABLE_Z, Calendar
from analysis.metrics.history import DAY, HOUR, WEEK, Sample
from analysis.metrics.occasions import Mark, Occasion
from analysis.metrics.warm_up import may_be_a_peak, may_be_a_weekend

_REMEMBERED = 32
_HOLD_READINGS = 48
_HOLD_TIME = 12 * HOUR
_MUCH_WORSE = 3
_SETTLES_AFTER, _SETTLING_READINGS = 6 * WEEK, 5
_FORMER_LASTS, _LONGEST_EPISODE = 12 * WEEK, 60 * DAY
_ORDINARY_Z = 2
_PERIODS = {Verdict.EVERY_MONTH: "month", Verdict.EVERY_YEAR: "year"}


class _Reading(NamedTuple):
    """A sample with all that it is scored under."""

    sample: Sample
    occasion: Occasion | None
    bands: Bands

    @property
    def season(self) -> str:
        return self.bands.options.season

    def against(self, fit: Fit) -> tuple[Score, Score]:
        """Returns its score as on an ordinary day, and its score on this one."""
        ordinary = self.bands.ordinary(fit, self.sample)
        return ordinary, self.bands.on_occasion(fit, self.sample, ordinary, self.occasion)

    def is_ordinary(self, ordinary: Score) -> bool:
        """Whether the baseline may learn from it. A day that the calendar explains teaches nothing."""
        return self.occasion is None or (abs(ordinary.z) <= _ORDINARY_Z and not self.occasion.is_closure)


@dataclass(slots=True)
class Tracker:
    """Scores a series. `former` is the baseline from before `unrecovered`, an episode that was superseded."""

    baseline: Baseline = field(default_factory=Baseline)
    calendar: Calendar = field(default_factory=Calendar)
    alerts: list[Alert] = field(default_factory=list)
    episode: OpenEpisode | None = None
    former: Baseline | None = None
    unrecovered: float | None = None
    seen: int = 0
    quiet_until: float | None = None
    held: bool = False
    tolerated: list[list[float]] = field(default_factory=lambda: [[0.0, 0.0], [0.0, 0.0]])

    def observe(self, sample: Sample, occasion: Occasion | None, options: DetectorOptions) -> Score | None:
        """Take the next reading, and return the band that it alone was held against."""
        self.seen += 1
        fit, reading = self.baseline.fit, _Reading(sample, occasion, Bands(options, self.tolerated))
        if fit is None:
            self.baseline.learn(sample, options.season)
            return None
        self.calendar.first_day = self.calendar.first_day or sample.day
        ordinary, score = reading.against(fit)
        if self.former and (returned := self._returns(self.former, reading, score)):
            return returned
        if self.episode:
            return self._follow(self.episode, fit, reading, ordinary, score)
        self._mark(fit, sample, ordinary)
        is_ordinary = reading.is_ordinary(ordinary)
        means = reading.bands.means(self.baseline, fit, ordinary) if is_ordinary else []
        # On an occasion, a mean would count what the day's own band allows for. Zeros are another matter.
        breach = reading.bands.breach([score, *(mean for mean in means if not (occasion and mean.value))])
        is_warming_up, history = options.season == "auto", self.baseline.history
        if is_warming_up and may_be_a_weekend(history, fit, sample, score):
            history.append(sample, unusual=True)
            self.baseline.clear_errors()
            self.baseline.due -= 1
        elif is_warming_up and may_be_a_peak(history, fit, sample, score):
            self.baseline.clear_errors()
            self.baseline.learn(sample, options.season)
        elif breach and not self._holds_off(fit, sample, breach):
            self._open(fit, reading, breach, score)
        elif is_ordinary:
            if self.held and not breach:
                self.quiet_until = sample.time + _hold(fit)
            self.held = breach is not None
            self.baseline.learn(sample, options.season)
        else:
            self.baseline.skip()
        return score

    def apply(self, alert: Alert, verdict: Verdict, time: float, options: DetectorOptions) -> None:
        alert.verdicts.append(verdict)
        episode = self.episode if alert.ended is None else None
        if verdict is Verdict.ONCE or verdict in _PERIODS:
            self._teach_calendar(alert)
            if alert.ended is not None and not alert.superseded:
                self.baseline.history = self.baseline.history.without(alert.time, alert.ended)
                if not self.episode:
                    self.baseline.refit(options.season)
            return
        if verdict is Verdict.FALSE_ALARM:
            error = alert.unit * max(1.25 * alert.worst, alert.worst + 3 / math.sqrt(alert.span))
            self.tolerated[alert.side > 0] = max(self.tolerated[alert.side > 0], [error, alert.expected])
        if alert.time == self.unrecovered:
            self.former = self.unrecovered = None
        if episode:
            if episode.moved or verdict is Verdict.NEW_NORMAL:
                self.baseline = episode.moved or self.baseline.moved_to(alert.time, options.season)
            self.baseline.clear_errors()
            self._end(alert, time)

    def _holds_off(self, fit: Fit, sample: Sample, breach: Score) -> bool:
        """Tell whether to stay quiet about a breach just after a recovery, unless it is much worse."""
        if self.quiet_until is None or sample.time > self.quiet_until:
            return False
        last = self.alerts[-1]
        if sample.value < fit.noise.floor(breach.expected) < last.value:
            return False
        return abs(breach.error) < _MUCH_WORSE * last.worst * last.unit

    def _open(self, fit: Fit, reading: _Reading, breach: Score, single: Score) -> None:
        sample, unit = reading.sample, single.spread or breach.spread
        distance = abs(breach.error) / unit
        occasion = reading.occasion.name if reading.occasion and breach.span == 1 else ""
        facts = (self.seen - 1, fit.model.season, occasion, distance, unit, [sample.day, sample.day])
        self.alerts = [*self.alerts[1 - _REMEMBERED :], Alert(sample.time, *breach, *facts)]
        self.episode, self.held = OpenEpisode(distance), False
        self.episode.note_level(fit, single)
        self.baseline.history.append(sample, unusual=True)
        if breach.value == 0 and breach.span > 1 and fit.noise.stop:
            self.baseline.history.flag_last(breach.span)
        fit.missed += 1

    def _follow(
        self, episode: OpenEpisode, fit: Fit, reading: _Reading, ordinary: Score, score: Score
    ) -> Score:
        alert, sample = self.alerts[-1], reading.sample
        is_ordinary, breach = reading.is_ordinary(ordinary), reading.bands.breach([score])
        if (is_ordinary or alert.calendar) and episode.is_back(alert, fit, score) and not breach:
            self._mark(fit, sample, ordinary)
            self._end(alert, sample.time)
            self._resume(alert, fit, reading, is_ordinary)
            return score
        moved, patience = episode.moved, min(max(round(3 * DAY / fit.step), 7), 864)
        if breach and episode.breaks_again(alert, fit, score):
            return self._supersede(
                alert, moved or self.baseline.moved_to(alert.time, reading.season), fit, reading
            )
        alert.days[1] = sample.day
        self._mark(fit, sample, ordinary, is_prolonged=sample.time - alert.time >= WEEK)
        if moved and moved.fit:
            on_new_level, single = reading.against(moved.fit)
            # Only a sharp break counts as news here: the slower scales are still settling on the new level.
            is_news = reading.bands.breach([single]) and not sample.value == on_new_level.expected == 0
            if episode.age >= patience + min(patience, _HOLD_READINGS) and is_news:
                return self._supersede(alert, moved, fit, reading)
            is_ordinary = reading.is_ordinary(on_new_level)
        else:
            is_ordinary = reading.occasion is None
        fit.missed += 1
        if is_ordinary:
            episode.follow(alert, fit, ordinary)
            if episode.age <= 2 * patience:
                self.baseline.history.append(sample, unusual=True)
            if moved:
                moved.learn(sample, reading.season)
        is_settled = sample.time - alert.time >= _SETTLES_AFTER and episode.age >= _SETTLING_READINGS
        if moved is None and (episode.age >= patience or is_settled):
            episode.moved = self.baseline.moved_to(alert.time, reading.season)
        if episode.moved and is_settled:
            alert.settled = True
            self._adopt(alert, episode.moved, sample.time)
        return score

    def _supersede(self, alert: Alert, moved: Baseline, fit: Fit, reading: _Reading) -> Score:
        """Opens a new episode against the level of the last one, or against the old one if that has none."""
        if moved.fit and reading.bands.breach([reading.against(moved.fit)[1]]):
            self._adopt(alert, moved, reading.sample.time)
            fit = moved.fit
        else:
            alert.superseded = True
            self._end(alert, reading.sample.time)
        ordinary, score = reading.against(fit)
        self._mark(fit, reading.sample, ordinary)
        self._open(fit, reading, score, score)
        return score

    def _adopt(self, alert: Alert, moved: Baseline, time: float) -> None:
        # To fall back from a level that has held for weeks is news, not a recovery.
        is_news = alert.settled and alert.side > 0
        if not is_news and (self.unrecovered is None or time - self.unrecovered > _SETTLES_AFTER):
            self.former, self.unrecovered = self.baseline, alert.time
        alert.superseded, self.baseline = True, moved
        self._end(alert, time)

    def _returns(self, former: Baseline, reading: _Reading, score: Score) -> Score | None:
        """Goes back to the level from before a superseded episode if it has returned, and scores on that."""
        alert, time = (
            next((one for one in self.alerts if one.time == self.unrecovered), None),
            reading.sample.time,
        )
        if not (alert and former.fit) or time - (alert.ended or 0) > _FORMER_LASTS:
            self.former = self.unrecovered = None
            return None
        old = reading.bands.ordinary(former.fit, reading.sample)
        if score.is_inside:  # A daily level follows its readings, and may have come back by small steps.
            is_back = (
                former.fit.step >= DAY / 2
                and abs(old.z) < _ORDINARY_Z / 2
                and abs(old.error) < abs(score.error)
            )
        else:
            is_back = old.is_inside and abs(old.z) < max(_ORDINARY_Z, abs(score.z) / 2)
        if reading.occasion or not is_back or alert.value == old.value == 0:
            return None
        if self.episode:
            self._end(self.alerts[-1], time)
        self.baseline, self.former, self.unrecovered = former, None, None
        if time - alert.time <= _LONGEST_EPISODE:
            alert.superseded = alert.settled = False
            self._end(alert, time)
        self._resume(alert, former.fit, reading, True)
        return old

    def _resume(self, alert: Alert, fit: Fit, reading: _Reading, is_ordinary: bool) -> None:
        """Takes up the baseline from before an episode again."""
        sample = reading.sample
        if {Verdict.ONCE, *_PERIODS} & set(alert.verdicts):
            self.baseline.history = self.baseline.history.without(alert.time, sample.time)
        self.quiet_until = sample.time + _hold(fit)
        self.baseline.clear_errors()
        if is_ordinary:
            self.baseline.history.append(sample, unusual=False)
        self.baseline.refit(reading.season)

    def _end(self, alert: Alert, time: float) -> None:
        alert.ended, self.episode = time, None
        self._teach_calendar(alert)

    def _teach_calendar(self, alert: Alert) -> None:
        for verdict in alert.verdicts:
            if verdict == Verdict.ONCE:
                self.calendar.forget(*alert.days)
            elif verdict in _PERIODS:
                self.calendar.promise(alert.days[0], alert.days[1], _PERIODS[Verdict(verdict)])

    def _mark(self, fit: Fit, sample: Sample, ordinary: Score, is_prolonged: bool = False) -> None:
        """Notes a day that stands out. Of many readings a day, some always stray a little."""
        is_notable = abs(ordinary.z) >= NOTABLE_Z or (
            ordinary.expected == 0 and not fit.noise.stop and sample.value
        )
        if not ordinary.is_inside or (fit.step >= DAY / 2 and is_notable):
            level = fit.ordinary(sample).level
            self.calendar.note(
                Mark(sample.day, ordinary.z, sample.value, ordinary.expected, level, is_prolonged)
            )


def _hold(fit: Fit) -> float:
    return min(_HOLD_READINGS * fit.step, _HOLD_TIME)
