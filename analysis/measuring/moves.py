"""Turns a metric's episode or restated history into the periods that a proof is to explain, and back."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from statistics import fmean

from analysis.measuring import Cell, MetricMove
from analysis.metrics import Point, Reading
from analysis.metrics.facts import Move
from analysis.metrics.segments import adds_up
from analysis.restatements import AcceptedHistory
from analysis.restatements.facts import RestatementFacts
from analysis.restatements.judge import TOLERANCE, measure_of

MOST_PERIODS, EARLIER_PERIODS = 60, 28

Values = Mapping[tuple[str, datetime], float]


def of_episodes(moves: Sequence[Move], points: Mapping[str, Sequence[Point]]) -> MetricMove:
    """Takes the first periods of each series' episode. `points` has each series around that time."""
    cells, earlier = [], []
    for move in moves:
        name, episode = move.metric.name, move.episode
        before = [point for point in points[name] if point.at < move.onset][-EARLIER_PERIODS:]
        earlier += [Cell(name, p.at, p.value, p.value if p.expected is None else p.expected) for p in before]
        during = [
            p
            for p in points[name]
            if move.onset <= p.at and not (episode.ended_at and p.at >= episode.ended_at)
        ]
        for point in during[:MOST_PERIODS]:
            expected = episode.expected if point.expected is None else point.expected
            if point.value != expected and (point.value < expected) == move.fell:
                cells.append(Cell(name, point.at, point.value, expected, point.low, point.high))
    return MetricMove(tuple(cells), tuple(earlier))


def of_restatement(history: AcceptedHistory, readings: Mapping[str, Sequence[Reading]]) -> MetricMove:
    """Sets each restated period, as it is stored now, against what it was."""
    cells, earlier = [], []
    for name, was in history.values.items():
        now = dict(readings[name])
        pairs = ((at, now.get(at, 0), before or 0) for at, before in sorted(was.items()))
        moved = [Cell(name, at, a, b) for at, a, b in pairs if abs(a - b) > TOLERANCE * abs(b)]
        before = [reading for reading in readings[name] if moved and reading.at < moved[0].at]
        earlier += [Cell(name, at, value, value) for at, value in before[-EARLIER_PERIODS:]]
        cells += moved
    return MetricMove(tuple(cells), tuple(earlier), is_exact=True)


def episode_line(values: Values, series: Collection[str]) -> tuple[Reading, ...]:
    """Adds up these series, at the times when each has a value."""
    by_time = defaultdict(list)
    for (name, at), value in values.items():
        if name in series:
            by_time[at].append(value)
    return tuple(Reading(at, sum(each)) for at, each in sorted(by_time.items()) if len(each) == len(series))


def restated_line(values: Values, facts: RestatementFacts) -> tuple[Reading, ...]:
    """Totals the series and averages the periods, as the restatement's own chart does."""
    measures = {measure_of(name, facts.metric) for name, _ in values}
    if len(measures) != 1:
        return ()
    total = sum if adds_up(facts.metric + measures.pop(), facts.unit, list(values.values())) else fmean
    by_time, by_point = defaultdict(list), defaultdict(list)
    for (_, at), value in values.items():
        by_time[at].append(value)
    starts = [point.at for point in facts.restatement.chart]
    for at, each in by_time.items():
        if index := bisect_right(starts, at):
            by_point[starts[index - 1]].append(total(each))
    return tuple(Reading(at, fmean(each)) for at, each in sorted(by_point.items()))
