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
_NEAR_ENOUGH = 0.01  # A few late rows may make the control miss by this share of a period's change.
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
    changes = {p: abs(new.get(p, 0) - old.get(p, 0)) for p in closed if not agree(old, new, p)}

    def passes(period: Period) -> bool:
        error = min(abs(stored.get(period, 0) - values.get(period, 0)) for values in (old, new))
        is_exact = agree(stored, old, period) or agree(stored, new, period)
        return is_exact or error <= _NEAR_ENOUGH * changes.get(period, 0)

    # A period that neither SQL gives is one that the table has not caught up with. Such periods are left
    # out if they are few, and hold no more of the change than others do.
    late = {at for name, at in closed if not passes((name, at))}
    share_of_periods = sum(at in late for _, at in closed) / len(closed)
    left_out = fsum(change for (_, at), change in changes.items() if at in late)
    if share_of_periods > 0.5 or left_out > min(2 * share_of_periods + 0.05, 0.6) * fsum(changes.values()):
        raise NotMeasuredError(NOT_REPRODUCED)
    by_measure = defaultdict(list)
    for period in (period for period in closed if period[1] not in late):
        by_measure[measure_of(period[0], metric.name)].append(period)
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
