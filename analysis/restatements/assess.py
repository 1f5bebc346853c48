"""Measures a restatement, and makes a finding of it with its suspects."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import fmean

from analysis.catalog.assets import Ref
from analysis.findings import Severity
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Finding
from analysis.incidents.assess import place, suspect_window
from analysis.metrics.metric import Metric
from analysis.metrics.segments import adds_up
from analysis.restatements import Comparison, judge
from analysis.restatements.facts import ChartPoint, RestatedSegment, Restatement, RestatementFacts
from analysis.restatements.judge import Move

_MOST_SEGMENTS, _MOST_POINTS, _MARGIN_STEPS = 30, 120, 14
_DAY = timedelta(days=1)


def measure(net: Sequence[Comparison], metric: Metric) -> Restatement | None:
    """Sums up how the series differ from their earlier history. None if no period has moved."""
    found = judge.moves(net, metric.detector)
    if not found:
        return None
    found = judge.principal(found)
    levels: dict[str, float] = defaultdict(float)
    for move in found:
        levels[move.series.measure] += move.level
    weights = {move.series.name: move.gross / levels[move.series.measure] for move in found}
    found.sort(key=lambda move: -weights[move.series.name])
    # Columns may have different units, so the totals are those of the column that moved most.
    added = [move for move in found if move.series.measure == found[0].series.measure]
    times = sorted({one.at for move in added for one in move.moved})
    margin = max(_MARGIN_STEPS * found[0].series.step, (times[-1] - times[0]) / 4)
    start, end = times[0] - margin, times[-1] + margin
    earlier = [move.series.earlier(start, end) for move in added]
    values = [value for series in earlier for value in series.values()]
    is_rate = not adds_up(metric.name + found[0].series.measure, metric.unit, values)
    before = _total(earlier, is_rate)
    after = _total((move.series.now(start, end) for move in added), is_rate)
    is_split = [series.name for series in net] != [metric.name]
    total_weight = sum(weights.values())
    segments = (_segment(move, metric.name, weights[move.series.name] / total_weight) for move in found)
    return Restatement(
        len(times),
        times[0],
        times[-1],
        fmean(before.get(at, 0) for at in times),
        fmean(after.get(at, 0) for at in times),
        judge.size([one for move in added for one in move.moved]),
        vanished=sum(at not in after for at in times),
        zeroed=sum(after.get(at) == 0 for at in times),
        segments=tuple(segments)[:_MOST_SEGMENTS] if is_split else (),
        segments_restated=len(found) if is_split else 0,
        segments_total=len(net) if is_split else 0,
        chart=_chart(before, after, found[0].series.step),
    )


def assess_restatement(
    metric: Metric, step: timedelta, restatement: Restatement, context: AssessmentContext, number: int
) -> Finding[RestatementFacts]:
    """Makes a finding of a restatement that was just seen. `number` counts the metric's earlier ones."""
    now = context.precedent.now
    facts = RestatementFacts(
        metric=metric.name,
        declared_asset=metric.asset,
        unit=metric.unit,
        timezone=metric.timing.timezone,
        step=step,
        seen_at=now,
        restatement=restatement,
        window=suspect_window(now, now, context),
        asset=Ref("", metric.asset),
    )
    key = f"restatement:{number}:{metric.name}"
    return reassess_restatement(Finding(key, "", Severity.HIGH, now, facts), context)


def reassess_restatement(
    finding: Finding[RestatementFacts], context: AssessmentContext
) -> Finding[RestatementFacts]:
    facts = finding.facts
    title = f"{facts.metric}: {facts.summary}"
    description = f"{title}, for {facts.dates}. Seen at {facts.seen_at:%Y-%m-%d %H:%M} UTC."
    return place(replace(finding, title=title), facts.declared_asset, None, description, context)


def _segment(move: Move, metric: str, share: float) -> RestatedSegment:
    label = move.series.name.removeprefix(metric)
    name = label[2:-1] if label.startswith(" (") else label.removeprefix(": ") or metric
    before, after = fmean(one.before or 0 for one in move.moved), fmean(one.after or 0 for one in move.moved)
    return RestatedSegment(name, share, before, after)


def _total(series: Iterable[Mapping[datetime, float]], is_rate: bool) -> dict[datetime, float]:
    """Adds the segments up, or averages them if they are rates or averages."""
    sums: dict[datetime, float] = defaultdict(float)
    counts = Counter[datetime]()
    for values in series:
        counts.update(values.keys())
        for at, value in values.items():
            sums[at] += value
    return {at: total / counts[at] if is_rate else total for at, total in sums.items()}


def _chart(
    before: Mapping[datetime, float], after: Mapping[datetime, float], step: timedelta
) -> tuple[ChartPoint, ...]:
    """Lists both histories. Long ones are averaged, over whole days or weeks so that no season shows."""
    times = sorted(before.keys() | after.keys())
    width = math.ceil(len(times) / _MOST_POINTS)
    for cycle in (round(_DAY / step), round(7 * _DAY / step)):
        if width > max(1, cycle / 7) and cycle > 1:
            width = math.ceil(width / cycle) * cycle
    points = []
    for end in range(len(times), 0, -width):
        group = times[max(0, end - width) : end]
        was, now = ([values[at] for at in group if at in values] for values in (before, after))
        points.append(ChartPoint(group[0], fmean(was) if was else None, fmean(now) if now else None))
    return tuple(reversed(points))
