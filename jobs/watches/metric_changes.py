"""Finds how one read of a metric differs from what is stored, loading only the rows that may differ."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import median

from sqlalchemy import Connection

from analysis.metrics import Feedback, Reading, Series, Verdict
from analysis.metrics.buckets import begun, compare, usual_step
from analysis.metrics.digests import Digests, digests_of, within
from analysis.metrics.metric import Metric
from analysis.restatements import Comparison, Correction, Extent, judge
from ledger.features import episodes
from ledger.features import metrics as readings
from ledger.features.metrics import LastRead, Position, SeriesMemory

_FEWEST_CORRECTIONS = 3


@dataclass(frozen=True)
class SeriesRead:
    """One series as it was just read, beside what is stored of it."""

    name: str
    metric: Metric  # In the series' own time zone.
    step: timedelta
    begun: Sequence[Reading]
    closed: Sequence[Reading]  # Without what has been pruned. Empty for a segment that has gone.
    digests: Digests | None
    position: Position | None
    memory: SeriesMemory
    feedback: Sequence[Feedback]
    pruned_until: datetime | None
    fresh: Sequence[Reading] = ()  # New, late or corrected.
    corrections: Sequence[Correction] = ()
    gone: Sequence[datetime] = ()  # From between its first and last reading.
    # Gone from before or after them. These stay stored, unless they are part of a restatement.
    cut_off: Sequence[datetime] = ()
    # The stored readings from before the source's window, moved as its oldest ones have moved.
    rescaled: Sequence[Reading] = ()
    has_new_level: bool = False  # Even its oldest readings have moved.

    @property
    def comparison(self) -> Comparison:
        corrected, usual = {one.at for one in self.corrections}, self.memory.corrected_days
        vouched = (given.given_after for given in self.feedback if given.verdict is Verdict.NEW_NORMAL)
        return Comparison(
            self.name,
            judge.measure_of(self.name, self.metric.name),
            self.step,
            self.closed,
            self.corrections,
            frozenset(reading.at for reading in self.fresh) - corrected,
            median(usual) if len(usual) >= _FEWEST_CORRECTIONS else 0,
            max(vouched, default=None),
            self.pruned_until,
        )


@dataclass(frozen=True)
class MetricRead:
    metric: Metric
    series: Sequence[SeriesRead]
    last: LastRead
    extent: Extent | None  # None until a period has closed.

    @property
    def is_redefined(self) -> bool:
        return self.last.definition != self.metric.definition


def compare_with_stored(
    connection: Connection, metric: Metric, found: Sequence[Series], now: datetime
) -> MetricRead:
    # Outside UTC, readings that were stored with no definition may have been cut into days by another zone.
    unknown = LastRead(metric.definition if metric.timing.timezone == "UTC" else "")
    last = readings.last_read(connection, metric.name) or unknown
    present = [replace(series, readings=tuple(begun(series.readings, now))) for series in found]
    if not (present := [series for series in present if series.readings]):
        return MetricRead(metric, [], last, last.extent)
    names = {series.name for series in present}
    present += [Series(name, ()) for name in last.series if name not in names]
    series = list(_beside_stored(connection, metric, present, last, now))
    closed = [one.closed for one in series if one.closed]
    if closed:
        extent = Extent(min(one[0].at for one in closed), max(one[-1].at for one in closed))
    elif last.extent:
        extent = Extent(min(one.begun[0].at for one in series if one.begun), last.extent.end)
    else:
        return MetricRead(metric, series, last, None)
    read = MetricRead(metric, series, last, extent)
    return replace(read, series=[_compared(connection, one, read, extent) for one in series])


def after(start: datetime | None, ordered: Sequence[Reading]) -> Sequence[Reading]:
    return ordered[bisect_right(ordered, start, key=lambda reading: reading.at) :] if start else ordered


def _beside_stored(
    connection: Connection, metric: Metric, found: Sequence[Series], last: LastRead, now: datetime
) -> Iterator[SeriesRead]:
    names = [series.name for series in found]
    positions = readings.positions(connection, [metric.name])
    feedback, pruned = episodes.feedback_for(connection, names), readings.pruned_until(connection, names)
    for series in found:
        name, local = series.name, metric.local_to(series)
        recent = series.readings if len(series.readings) > 2 else readings.load(connection, name)
        step = usual_step(recent if len(recent) > 1 else series.readings)
        # The source may still hold what was pruned, which would pass for late readings at every poll.
        closed = after(pruned.get(name), local.timing.closed(series.readings, now, step))
        digests, memory = digests_of(closed, step), last.series.get(name, SeriesMemory())
        stored = (positions.get(name), memory, feedback[name], pruned.get(name))
        yield SeriesRead(name, local, step, series.readings, closed, digests, *stored)


def _compared(connection: Connection, series: SeriesRead, read: MetricRead, extent: Extent) -> SeriesRead:
    closed, name = series.closed, series.name
    if series.position is None:
        return replace(series, fresh=closed)
    spans = series.digests.differences(series.memory.digests) if series.digests else None
    if spans == []:
        return series
    if spans and len(part := within(closed, spans)) > 2:
        stored = [reading for span in spans for reading in readings.load(connection, name, *span)]
    else:
        part, stored = list(closed), readings.load(connection, name, closed[0].at) if closed else []
    changes, known = compare(stored, part), dict(stored)
    cut_off = _cut_off(connection, replace(series, fresh=changes.fresh, gone=changes.gone), read, extent)
    corrections = [Correction(at, known[at], value) for at, value in changes.fresh if at in known]
    corrections += [Correction(at, known[at], None) for at in changes.gone]
    corrections += [Correction(at, value, None) for at, value in cut_off]
    series = replace(
        series,
        fresh=changes.fresh,
        corrections=sorted(corrections, key=lambda one: one.at),
        gone=changes.gone,
        cut_off=[reading.at for reading in cut_off],
    )
    return _with_oldest(connection, series, known) if len(closed) > 3 else series


def _cut_off(connection: Connection, series: SeriesRead, read: MetricRead, extent: Extent) -> list[Reading]:
    """Loads the readings that the source has lost at either end, other than by a rolling window."""
    closed, was = series.closed, read.last.extent
    has_rolled = was is None or extent.start > was.start
    start: datetime | None = extent.start + timedelta(microseconds=has_rolled)
    if read.is_redefined and closed and len(series.fresh) == len(closed) and series.gone:
        start = None  # Its periods are stamped otherwise now, as in another time zone.
    elif was and not read.is_redefined and judge.has_lost_its_start(was, extent, series.step):
        start = was.start
    end = closed[0].at if closed else None
    lost = readings.load(connection, series.name, start, end) if not (start and end and start >= end) else []
    if closed and series.position and series.position.last_at > closed[-1].at:
        lost += readings.load(connection, series.name, closed[-1].at + timedelta(microseconds=1))
    still_filling = {reading.at for reading in after(closed[-1].at if closed else None, series.begun)}
    return [reading for reading in after(series.pruned_until, lost) if reading.at not in still_filling]


def _with_oldest(connection: Connection, series: SeriesRead, known: Mapping[datetime, float]) -> SeriesRead:
    """Carries a move of the source's oldest readings over to the very oldest, and to those stored before it.

    Otherwise a query for "the last 30 days" would leave a step where its window begins.
    """
    oldest, following = series.closed[0], {reading.at for reading in series.closed[1:4]}
    if sum(reading.at in following for reading in series.fresh[:4]) < 2:
        return series
    factor = judge.factor_at_start(series.comparison)
    moved = [one for one in series.corrections if one.at in following and one.share > judge.TOLERANCE]
    if factor is None and len(moved) < 2:
        return series
    cut_off = set(series.cut_off)
    stored = after(series.pruned_until, readings.load(connection, series.name, None, oldest.at))
    older = [reading for reading in stored if reading.at not in cut_off]
    if (before := known.get(oldest.at, oldest.value)) != oldest.value:
        if older and factor and abs(oldest.value - before * factor) > abs(before * factor) / 4:
            older.append(Reading(oldest.at, before))  # The window cuts through it.
        else:
            corrections = [Correction(oldest.at, before, oldest.value), *series.corrections]
            corrections.sort(key=lambda one: one.at)
            series = replace(series, fresh=[oldest, *series.fresh], corrections=corrections)
    if factor is None or factor <= 0:
        return series
    return replace(series, rescaled=[Reading(at, value * factor) for at, value in older], has_new_level=True)
