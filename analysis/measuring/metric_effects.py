"""Sets a metric's values under the old SQL beside those under the new."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from math import fsum
from statistics import fmean

from analysis.measuring import MetricEffect, NotMeasuredError
from analysis.measuring.runs import Period, Values, agree
from analysis.measuring.warehouse import MetricQuery
from analysis.metrics import Reading
from analysis.metrics.buckets import usual_step
from analysis.metrics.segments import adds_up
from analysis.restatements.judge import measure_of

RECENT_PERIODS = 28
_DILUTED = 1.5  # The latest periods are told apart if they move this many times as much as all.
NOT_REPRODUCED = "the catalog’s SQL does not give the values that the warehouse holds"


def closed_periods(
    metric: MetricQuery, runs: Iterable[Values], now: datetime
) -> tuple[list[Period], timedelta]:
    """Returns the periods of any of the runs that have ended, oldest first, and their length."""
    periods = {period for values in runs for period in values}
    readings = [Reading(at, 0) for at in sorted({at for _, at in periods})]
    step = usual_step(readings)
    closed = {reading.at for reading in metric.timing.closed(readings, now, step)}
    return sorted((period for period in periods if period[1] in closed), key=lambda p: p[::-1]), step


def within_reach(stored: Values, *replays: Values) -> Values:
    """Leaves out the periods before any that a replay gives, as for a model that loads only the last days."""
    start = min((at for values in replays for _, at in values), default=None)
    return {period: value for period, value in stored.items() if start is None or period[1] >= start}


def metric_effects(
    metric: MetricQuery, stored: Values, old: Values, new: Values, now: datetime
) -> list[MetricEffect]:
    """Returns an effect for each of the metric's columns, over the closed periods that pass the control.

    A period passes if either SQL gives what is stored, since the edit may have been built or not.
    """
    closed, step = closed_periods(metric, (stored, old, new), now)
    if not closed:
        raise NotMeasuredError("it has no closed period")
    failed = {p for p in closed if not (agree(stored, old, p) or agree(stored, new, p))}
    moved = {period for period in closed if not agree(old, new, period)}
    # A period that neither SQL gives is one that the table has not caught up with, if such are few.
    if 2 * len(failed) > len(closed) or (moved and moved <= failed):
        raise NotMeasuredError(NOT_REPRODUCED)
    by_measure, late = defaultdict(list), {at for _, at in failed}
    for period in (period for period in closed if period[1] not in late):
        by_measure[measure_of(period[0], metric.name)].append(period)
    if not by_measure or (moved and all(at in late for _, at in moved)):
        raise NotMeasuredError(NOT_REPRODUCED)
    return [
        replace(_whole_or_recent(metric, measure, periods, old, new), step=step)
        for measure, periods in by_measure.items()
    ]


def _whole_or_recent(
    metric: MetricQuery, measure: str, periods: Sequence[Period], old: Values, new: Values
) -> MetricEffect:
    start = sorted({at for _, at in periods})[-RECENT_PERIODS:][0]
    whole = _effect(metric, measure, periods, old, new)
    recent = _effect(metric, measure, [period for period in periods if period[1] >= start], old, new)
    return replace(recent, is_recent=True) if recent.size > _DILUTED * whole.size else whole


def _effect(
    metric: MetricQuery, measure: str, periods: Sequence[Period], old: Values, new: Values
) -> MetricEffect:
    def held(values: Values) -> Iterator[float]:
        return (values[period] for period in periods if period in values)

    times = len({at for _, at in periods})
    is_sum = adds_up(metric.name + measure, metric.unit, [*held(old), *held(new)])
    before, after = (fsum(held(v)) / times if is_sum else fmean([*held(v)] or [0]) for v in (old, new))
    changes = fsum(abs(new.get(p, 0) - old.get(p, 0)) for p in periods if not agree(old, new, p))
    size = changes / (fsum(map(abs, held(old))) or changes or 1)
    return MetricEffect(
        metric.name, "", measure, metric.unit, before, after if changes else before, size, times
    )
