"""The Beta-binomial arithmetic: from an assumed rate, through ever narrower sets of deploys, to an estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from analysis.evidence import Count, Tier
from analysis.evidence.deploys import Group
from analysis.evidence.patterns import Pattern

# How many deploys the rate so far is worth when a step's own deploys are added to it.
WEIGHTS = {Tier.ORGANISATION: 12, Tier.SHARED_SOURCE: 20, Tier.SAME_AUTHOR: 12, Tier.THIS_ASSET: 12}
COVERAGE = 0.9
_EDGE = 1e-3


@dataclass(frozen=True, slots=True)
class Step:
    tier: Tier
    scope: str
    group: Group
    worth: Mapping[Pattern, float]  # A harmless change of each unlike pattern, in like changes.


@dataclass(frozen=True, slots=True)
class Tally:
    step: Step
    harmful: int
    samples: int
    harmless: float


def tally(steps: Sequence[Step], left_out: int) -> list[Tally]:
    """Give each deploy to one step: the last in which it was harmful, or else the last that holds it."""
    taken = left_out
    harmful = []
    for step in reversed(steps):
        harmful.append(step.group.all_harmful & ~taken)
        taken |= harmful[-1]
    tallies = []
    for step, causes in zip(reversed(steps), harmful, strict=True):
        free, quiet, like, harmless = ~taken, 0, 0, 0.0
        for pattern, deploys in step.group.settled.items():
            if deploys := deploys & free:
                quiet |= deploys
                if pattern in step.worth:
                    harmless += step.worth[pattern] * deploys.bit_count()
                else:
                    like |= deploys
        taken |= quiet
        if samples := (causes | quiet).bit_count():
            tallies.append(Tally(step, causes.bit_count(), samples, round(harmless + like.bit_count(), 1)))
    return tallies[::-1]


def smooth(rate: float, tallies: Sequence[Tally]) -> tuple[Count, ...]:
    working = []
    for row in tallies:
        weight = WEIGHTS[row.step.tier]
        rate = (row.harmful + weight * rate) / (row.harmful + row.harmless + weight)
        working.append(
            Count(row.step.tier, row.harmful, row.samples, rate, row.harmless, weight, row.step.scope)
        )
    return tuple(working)


def interval(rate: float, working: Sequence[Count]) -> tuple[float, float]:
    """Of the last step's Beta distribution."""
    from scipy.special import betaincinv

    size = WEIGHTS[Tier.ORGANISATION] + 0.0
    if working:
        size = working[-1].harmful + working[-1].harmless + working[-1].weight
    mean, tail = _inside(rate), (1 - COVERAGE) / 2
    low, high = betaincinv(mean * size, (1 - mean) * size, [tail, 1 - tail])
    return min(float(low), rate), max(float(high), rate)


def odds(rate: float) -> float:
    return _inside(rate) / (1 - _inside(rate))


def _inside(rate: float) -> float:
    """A team may assume a rate of 0 or 1, which has neither odds nor a Beta distribution."""
    return min(max(rate, _EDGE), 1 - _EDGE)
