"""A rolling Z-score that uses no later reading, and gives the same episodes however readings are batched."""

import math
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median
from zoneinfo import ZoneInfo

from analysis.metrics import DetectorOptions, DetectorProgress, Episode, Feedback, Point, Reading
from analysis.metrics.alerts import Alert
from analysis.metrics.history import DAY, Sample
from analysis.metrics.occasions import Habits, Occasion
from analysis.metrics.state import DetectorState, restore, save
from analysis.metrics.tracker import Tracker

_LARGEST = sys.float_info.max
_MINUTE = timedelta(minutes=1)
_STEP_READINGS = 16


def detect(readings: Sequence[Reading], options: DetectorOptions) -> list[Episode]:
    return list(advance(None, readings, options).episodes)


def advance(
    state: bytes | None,
    readings: Sequence[Reading],
    options: DetectorOptions,
    feedback: Sequence[Feedback] = (),
) -> DetectorProgress:
    """Score the readings that follow those `state` has seen. `feedback` is always the complete list."""
    memory = DetectorState() if state is None else restore(state, options)
    tracker, zone = memory.tracker, ZoneInfo(options.timezone)
    waiting = deque(sorted(feedback, key=lambda given: (given.given_after, given.alerted_at, given.verdict)))
    touched = {alert.time: alert for alert in tracker.alerts[-1:] if alert.ended is None}
    unrecovered = [alert for alert in tracker.alerts if alert.time == tracker.unrecovered]
    points, occasions = [], _Occasions(tracker, options)
    for at, value in readings:
        time = at.timestamp()
        if memory.times and time < memory.times[-1]:
            raise ValueError(f"The reading at {at.isoformat()} is earlier than one already scored.")
        while waiting and waiting[0].given_after < at:
            _apply(memory, waiting.popleft(), options)
            occasions = _Occasions(tracker, options)
        memory.times.append(time)
        del memory.times[:-_STEP_READINGS]
        offset = (at.astimezone(zone).utcoffset() or timedelta()) // _MINUTE
        sample = Sample(time, offset, _tracked(memory, value))
        score = tracker.observe(sample, occasions.of(sample), _in_units(options, memory.unit))
        if tracker.episode:
            touched[tracker.alerts[-1].time] = tracker.alerts[-1]
        band = _band(score.expected, score.below, score.above, memory.unit) if score else (None, None, None)
        points.append(Point(at, value, *band))
    while waiting and memory.times and waiting[0].given_after.timestamp() <= memory.times[-1]:
        _apply(memory, waiting.popleft(), options)

    changed = [*(alert for alert in unrecovered if not alert.superseded), *touched.values()]
    gaps = [later - earlier for earlier, later in pairwise(memory.times)]
    return DetectorProgress(
        save(memory, options),
        tuple(_episode(alert, memory.unit) for alert in changed),
        tuple(points),
        tracker.baseline.fit is None,
        timedelta(seconds=median(gaps) if gaps else 0),
    )


@dataclass
class _Occasions:
    """Asks the calendar once for all the readings of a day."""

    tracker: Tracker
    options: DetectorOptions
    _asked: tuple[int, int, Habits] | None = None
    _answer: Occasion | None = None

    def of(self, sample: Sample) -> Occasion | None:
        if (fit := self.tracker.baseline.fit) is None:
            return None
        question = (sample.day, min(max(round(fit.step / DAY), 1), 31), fit.habits)
        if question != self._asked:
            self._asked, self._answer = question, self.tracker.calendar.occasion(*question, self.options)
        return self._answer


def _apply(memory: DetectorState, given: Feedback, options: DetectorOptions) -> None:
    opened, after = given.alerted_at.timestamp(), given.given_after.timestamp()
    for alert in memory.tracker.alerts:
        if alert.time == opened <= after and given.verdict not in alert.verdicts:
            memory.tracker.apply(alert, given.verdict, after, options)


def _tracked(memory: DetectorState, value: float) -> float:
    """Scale a value so that its squares and ratios stay finite. Ordinary magnitudes are unchanged."""
    if value and not memory.unit:
        memory.unit = 1.0 if 1e-30 < abs(value) < 1e30 else math.ldexp(0.5, math.frexp(value)[1])
    value /= memory.unit or 1.0
    return max(-1e60, min(value, 1e60)) if abs(value) > 1e-60 else 0.0


def _in_units(options: DetectorOptions, unit: float) -> DetectorOptions:
    return options if unit in (0, 1) else replace(options, min_effect=min(options.min_effect / unit, 1e100))


def _reported(value: float, unit: float) -> float:
    return max(-_LARGEST, min(value * (unit or 1.0), _LARGEST))


def _band(expected: float, below: float, above: float, unit: float) -> tuple[float, float, float]:
    return _reported(expected, unit), _reported(expected - below, unit), _reported(expected + above, unit)


def _episode(alert: Alert, unit: float) -> Episode:
    return Episode(
        datetime.fromtimestamp(alert.time, UTC),
        _reported(alert.value, unit),
        *_band(alert.expected, alert.below, alert.above, unit),
        z=(alert.value - alert.expected) / alert.spread,
        history=alert.history,
        ended_at=None if alert.ended is None else datetime.fromtimestamp(alert.ended, UTC),
        span=alert.span,
        season=alert.season,
        spread=_reported(alert.spread, unit),
        superseded=alert.superseded,
        settled=alert.settled,
        calendar=alert.calendar,
    )
