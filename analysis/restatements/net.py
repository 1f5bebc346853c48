"""Compares a metric with its last accepted history, so that a card tells the net change and sees a repair."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from analysis.metrics import DetectorOptions, Episode
from analysis.restatements import AcceptedHistory, Comparison, Correction, Extent, judge
from analysis.restatements.facts import Restatement

# How long before a restatement a period may have been still filling, or still getting refunds.
_FILLING, _REFUNDS = timedelta(days=14), timedelta(days=35)
_REMAINDER_DAYS = 0.25


class Level(NamedTuple):
    """The range that a series' newest restated periods had, and the factor by which they moved."""

    low: float
    high: float
    factor: float
    is_step: bool  # Older periods were left as they were.

    def has_returned(self, episode: Episode) -> bool:
        """Whether an episode is only a new period that is right again, after a history that is not yet."""
        return (
            self.low <= episode.value <= self.high
            and episode.low <= episode.value * self.factor <= episode.high
        )

    def is_continued(self, episode: Episode) -> bool:
        """Whether an episode is only the restatement's step, which the detector has noticed late.

        A fall must also keep to the restated periods' range, so that no further fall passes for the step.
        """
        if not (self.is_step and self.factor):
            return False
        value, is_rise = episode.value / self.factor, self.factor > 1 and episode.value > episode.expected
        return episode.low <= value <= episode.high and (is_rise or self.low <= value <= self.high)


def begun(found: Sequence[judge.Move], read: Sequence[Comparison], previous: Extent) -> AcceptedHistory:
    """Returns what a restatement has overwritten."""
    history = extended(AcceptedHistory(previous), found, previous)
    # A segment that arrives with a past, as a renamed one does, is part of it.
    arrived = (series for series in read if len(series.added) == len(series.readings))
    absent = {
        series.name: dict.fromkeys(at for at in series.added if at <= previous.end) for series in arrived
    }
    return replace(history, values={name: held for name, held in absent.items() if held} | history.values)


def extended(history: AcceptedHistory, found: Sequence[judge.Move], previous: Extent) -> AcceptedHistory:
    """Adds what a read has overwritten, for the periods that have no accepted value yet."""
    values, until, reaches_the_end = dict(history.values), history.trusted_until, False
    for move in judge.principal(found):
        name, last = move.series.name, move.moved[-1].at
        earlier = {at: before for at, before, _ in move.series.corrections if at <= min(last, until or last)}
        values[name] = earlier | values.get(name, {})
        reaches_the_end |= last >= previous.end - 2 * move.series.step
    return AcceptedHistory(history.extent, values, until or (previous.end if reaches_the_end else None))


def with_drift(
    earlier: AcceptedHistory | None, read: Sequence[Comparison], extent: Extent
) -> AcceptedHistory:
    """Adds a read's small corrections to those before it. A period's one large correction is accepted."""
    values = {}
    for series in read:
        held = {at: before for at, before, _ in judge.drifting(series)}
        held |= earlier.values.get(series.name, {}) if earlier else {}
        large = {one.at for one in series.corrections if one.share > judge.DRIFT}
        values[series.name] = {at: was for at, was in held.items() if at >= extent.start and at not in large}
    return AcceptedHistory(extent, values, max((at for held in values.values() for at in held), default=None))


def has_drifted(net: Sequence[Comparison], options: DetectorOptions) -> bool:
    return any(
        judge.size(move.moved) >= judge.DRIFT for move in judge.restated(judge.moves(net, options), net)
    )


def merged(histories: Sequence[AcceptedHistory]) -> AcceptedHistory:
    """Joins histories, oldest first. The oldest value of each period is the accepted one."""
    values: dict[str, dict[datetime, float | None]] = {}
    for history in histories:
        for name, held in history.values.items():
            values[name] = held | values.get(name, {})
    return replace(histories[0], values=values)


def against(
    history: AcceptedHistory, read: Sequence[Comparison], extent: Extent, *, as_last_read: bool = False
) -> list[Comparison]:
    """Compares each series with the accepted history, without what a rolling window has dropped since."""
    net = []
    for series in read:
        is_cut = judge.has_lost_its_start(history.extent, extent, series.step)
        start, differing = history.extent.start if is_cut else extent.start, []
        if series.pruned_until:
            start = max(start, series.pruned_until + timedelta(microseconds=1))
        held = sorted(item for item in history.values.get(series.name, {}).items() if item[0] >= start)
        if held and not is_cut and held[0][0] == extent.start > history.extent.start:
            del held[0]  # The window may cut through it.
        if held:
            values = (series.earlier if as_last_read else series.now)(held[0][0], held[-1][0])
            differing = [Correction(at, was, values.get(at)) for at, was in held if was != values.get(at)]
        net.append(replace(series, corrections=differing, added=frozenset(), usual_days=0))
    return net


def is_repaired(
    history: AcceptedHistory,
    told: Restatement,
    read: Sequence[Comparison],
    extent: Extent,
    options: DetectorOptions,
) -> bool:
    """Whether this read has brought the accepted history back, apart from late corrections made meanwhile."""
    net = against(history, read, extent)
    was = judge.moves(against(history, read, extent, as_last_read=True), options)
    left = judge.moves(net, options)
    if not (was or left) and told.last <= extent.start:
        # A rolling window has dropped every restated period, so only the later ones can show a repair.
        return undoes(told, judge.restated(judge.moves(read, options), read))
    if sum(move.gross for move in left) > sum(move.gross for move in was) / 2:
        return False
    end = history.extent.end
    net = [replace(series, corrections=_without_refunds(series, told, end)) for series in net]
    if not all(map(judge.mends, judge.restated(judge.moves(net, options), net))):
        return False
    pairs = zip(net, read, strict=True)
    net = [
        replace(series, corrections=_never_put_back(series, latest, told, end)) for series, latest in pairs
    ]
    return all(move.days < _REMAINDER_DAYS for move in judge.moves(net, options))


def undoes(told: Restatement, found: Sequence[judge.Move]) -> bool:
    """Whether these periods have moved by the inverse of the restatement's factor."""
    before = sum(one.before or 0 for move in found for one in move.moved)
    after = sum(one.after or 0 for move in found for one in move.moved)
    if not after or told.factor is None:
        return False
    return abs(before / after - told.factor) < abs(1 - told.factor) / 4


def gone_series(
    history: AcceptedHistory, read: Sequence[Comparison], metric: str, step: timedelta
) -> list[Comparison]:
    """Lists the series of the accepted history that the source no longer gives."""
    names = sorted(history.values.keys() - {series.name for series in read})
    return [Comparison(name, judge.measure_of(name, metric), step, ()) for name in names]


def dropped_since(history: AcceptedHistory, extent: Extent) -> dict[str, dict[datetime, float]]:
    """Returns the accepted values of the periods that a rolling window has dropped or now cuts through."""
    if extent.start <= history.extent.start:
        return {}
    return {
        name: {at: value for at, value in held.items() if at <= extent.start and value is not None}
        for name, held in history.values.items()
    }


def accepted_levels(history: AcceptedHistory, read: Sequence[Comparison]) -> dict[str, Level]:
    """Returns each series' accepted level, if the restatement reached its newest periods."""
    levels, until = {}, history.trusted_until
    for series in read if until else ():
        held = sorted((at, was) for at, was in history.values.get(series.name, {}).items() if was is not None)
        recent = {at: was for at, was in held if at > held[-1][0] - max(_FILLING, 3 * series.step)}
        if total := sum(recent.values()):
            low, high, now = min(recent.values()), max(recent.values()), series.now(min(recent), max(recent))
            factor = sum(now.get(at, 0) for at in recent) / total
            is_step = held[0][0] > history.extent.start + 2 * series.step
            levels[series.name] = Level(low - abs(low) / 10, high + abs(high) / 10, factor, is_step)
    return levels


def lacks_its_newest(history: AcceptedHistory, read: Sequence[Comparison]) -> bool:
    """Whether the restatement took away a series' newest periods, and none has come since."""
    newest = ((series, max(history.values.get(series.name, {}), default=None)) for series in read)
    return any(at and series.readings and at > series.readings[-1].at for series, at in newest)


def _without_refunds(net: Comparison, told: Restatement, end: datetime) -> list[Correction]:
    """Leaves out the small differences that recent periods would have come to have anyway."""
    small = min(judge.DRIFT, told.size / 2)
    return [one for one in net.corrections if one.at <= end - _REFUNDS or one.share >= small]


def _never_put_back(net: Comparison, read: Comparison, told: Restatement, end: datetime) -> list[Correction]:
    """Selects what is left of the restatement, as against the growth of a period that was still filling."""
    rewritten = {one.at for one in read.corrections if one.share > judge.TOLERANCE} | read.added
    oldest = net.readings[0].at if net.readings else None  # A rolling window may cut through it.

    def is_explained(one: Correction) -> bool:
        is_young = one.at > end - _FILLING
        if one.at in rewritten and one.after:
            return is_young or one.share < told.size / 2 or one.at == oldest
        return is_young and one.change > 0 and told.after < told.before

    return [one for one in net.corrections if not is_explained(one)]
