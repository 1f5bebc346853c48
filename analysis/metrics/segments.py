"""Breaks a metric's move down: which series are segments of one measure, their ranking, and their total."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

from analysis.evidence.money import is_money
from analysis.metrics import Point
from analysis.metrics.facts import Breakdown, Move, Total
from analysis.wording import plain_words

_ROLLUPS = ("total", "totals", "grand total", "all", "overall")
_RATIOS = re.compile(
    r"\b(rate|ratio|percent|percentage|percentile|pct|share|avg|average|mean|median|p\d\d+|per|min|max|minimum"
    r"|maximum|peak|latency|duration|time|speed|score|rating|index|rank|price|margin|conversion|retention"
    r"|utili[sz]ation|uptime|availability|accuracy|temperature|age|basket|order value|size|aov|arpu|arppu|ltv"
    r"|cac|cpa|cpc|cpm|ctr|cvr|roas|roi|nps|csat|ms|milliseconds|seconds|sec|bps)\b"
)
_SUMS = re.compile(
    r"\b(total|sum|count|revenue|sales|gmv|spend|orders|sign ?ups|sessions|visits|views|clicks|rows|units)\b"
)


def break_down(
    metric: str, moves: Sequence[Move], names: Collection[str], at: datetime, points: Mapping[str, Point]
) -> Breakdown:
    """Ranks the moves, and totals each measure that adds up.

    `names` are all of the metric's series, and `points` has their readings at `at`.
    """
    measure_of = measures(metric, names)
    moved: dict[str, list[Move]] = defaultdict(list)
    for move in moves:
        measure = measure_of[move.metric.name]
        moved[measure].append(replace(move, measure=measure))
    scored: dict[str, list[Point]] = defaultdict(list)
    for name, point in points.items():
        if point.expected is not None:
            scored[measure_of[name]].append(point)
    sizes, unit = Counter(measure_of.values()), moves[0].metric.unit
    order = sorted(moved, key=lambda measure: (-_relative_size(moved[measure]), measure))
    totals = (
        Total(
            measure,
            at,
            math.fsum(point.value for point in found),
            math.fsum(point.expected or 0 for point in found),
            len(found),
            sizes[measure] - len(found),
        )
        for measure in order
        if len(found := scored[measure]) > 1 and adds_up(measure, unit, [point.value for point in found])
    )
    ranked = (sorted(moved[measure], key=lambda move: (-move.size, move.metric.name)) for measure in order)
    return Breakdown(metric, tuple(move for same in ranked for move in same), tuple(totals))


def main_moment(moves: Sequence[Move]) -> datetime:
    """Returns the reading by which most of the move had begun."""
    in_order = sorted(moves, key=lambda move: move.episode.alerted_at)
    begun = list(accumulate(move.size for move in in_order))
    return in_order[bisect_left(begun, begun[-1] / 2)].episode.alerted_at


def measures(metric: str, names: Collection[str]) -> dict[str, str]:
    """Maps each series to what it measures: "Sales (EU)" to "Sales", and "Sales: net (EU)" to "Sales: net".

    A value column, or a segment that is the total of the others, is a measure by itself.
    """
    found = {name: _without_segment(metric, name) for name in names}
    columns = {name: measure for name, measure in found.items() if name.startswith(f"{metric}: ")}
    # Columns are named only if there are several, and then every series has a segment or none has.
    if len(set(columns.values())) == 1 or any(name == measure for name, measure in columns.items()):
        found |= {name: name for name in columns}
    return {
        name: name if plain_words(name.removeprefix(measure)) in _ROLLUPS else measure
        for name, measure in found.items()
    }


def adds_up(measure: str, unit: str, values: Sequence[float]) -> bool:
    """Whether the sum of a measure's segments means something. In doubt it does not."""
    written = f"{measure} {unit}"
    words = plain_words(written)
    if "%" in written or "/" in written or "°" in unit or unit == "s" or _RATIOS.search(words):
        return False
    # Counts are whole and takings are in cents, which an average seldom is.
    digits = 2 if is_money(unit) else 0
    return bool(_SUMS.search(words)) or all(abs(value - round(value, digits)) < 1e-6 for value in values)


def _without_segment(metric: str, name: str) -> str:
    """Cuts off the last pair of brackets, which may hold further pairs."""
    if not name.endswith(")"):
        return name
    depth = 0
    for position in range(len(name) - 1, len(metric), -1):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if depth == 0 and name[position - 1] == " ":
            return name[: position - 1]
    return metric + name.removeprefix(metric).partition(" (")[0]


def _relative_size(moves: Sequence[Move]) -> float:
    expected = sum(abs(move.episode.expected) for move in moves)
    return sum(move.size for move in moves) / expected if expected else math.inf
