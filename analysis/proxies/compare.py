"""When a difference in AUC counts. It needs only recorded numbers, and no learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from statistics import NormalDist

from analysis.proxies import Measurement, ProtectedGroup, Proxy, Recording

LEAST_RISE = 0.02
STRONG = 0.80
CONFIDENCE = 0.99


@dataclass(frozen=True, slots=True)
class Interval:
    value: float
    low: float
    high: float

    def shows_rise(self, least: float = LEAST_RISE) -> bool:
        return self.value >= least and self.low > 0


def interval(value: float, spread: float, among: int) -> Interval:
    """Return a confidence interval that holds for all `among` groups at once (Bonferroni)."""
    margin = spread * NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / 2 / among)
    return Interval(value, value - margin, value + margin)


def beats_chance(auc: float) -> bool:
    """Tell whether an AUC is clearly above chance. A rise back towards 0.5 reveals nothing."""
    return auc >= 0.5 + LEAST_RISE


def recorded_change(before: Measurement, after: Measurement, among: int) -> Interval:
    return interval(after.auc - before.auc, hypot(before.spread, after.spread), among)


def baselines(group: ProtectedGroup, earlier: Sequence[Recording]) -> list[tuple[Recording, Measurement]]:
    """Choose what to compare with: the last measurement, and the first, last reported or lowest."""
    history = [(past, each) for past in earlier for each in past.measurements if each.group == group]
    if not history:
        return []
    anchor = next((pair for pair in reversed(history) if pair[1].reported), history[0])
    lowest = min(history[history.index(anchor) :], key=lambda pair: pair[1].auc)
    if anchor[1].reported and anchor[1].auc - lowest[1].auc >= LEAST_RISE:
        anchor = lowest
    return [anchor] if anchor is history[-1] else [history[-1], anchor]


def strong(now: Measurement, among: int) -> Proxy | None:
    bounds = interval(now.auc, now.spread, among)
    if bounds.low < STRONG:
        return None
    return Proxy(now.group, now.auc, None, None, bounds.low, min(bounds.high, 1.0), paired=False)


def risen(before: Measurement, since: str, now: Measurement, among: int) -> Proxy | None:
    change = recorded_change(before, now, among)
    if not change.shows_rise() or not beats_chance(now.auc):
        return None
    return Proxy(now.group, now.auc, since, before.auc, change.low, change.high, paired=False)


def worst_first(proxies: Sequence[Proxy]) -> tuple[Proxy, ...]:
    """Sort the rises by size, followed by what was strong from the start."""
    return tuple(sorted(proxies, key=lambda p: (p.auc_before is None, (p.auc_before or 0) - p.auc)))
