"""The Beta-binomial arithmetic: from an assumed rate, through ever narrower sets of deploys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.changes import Kind
from analysis.evidence import Count, Tier
from analysis.evidence.deploys import DeploySet, union
from analysis.evidence.samples import Pattern

# The rate so far weighs as much as a record with this many incidents would: 12 deploys at 30%, 36 at 10%.
PRIOR_INCIDENTS = 3.6
LEAST_WEIGHT = 12
COVERAGE = 0.9
_EDGE = 1e-3


@dataclass(frozen=True, slots=True)
class SmoothingStep:
    tier: Tier
    scope: str
    group: DeploySet
    # A harmless change of each dissimilar pattern, counted in similar changes.
    worth: Mapping[Pattern, float] = field(default_factory=dict)
    skips: int = 0  # Deploys whose dissimilar changes do not count here.

    def counted(self, by_pattern: Mapping[Pattern, int]) -> Iterator[tuple[Pattern, int]]:
        kept = ~self.skips
        for pattern, deploys in by_pattern.items():
            yield pattern, deploys & kept if pattern in self.worth else deploys


class Tally(NamedTuple):
    step: SmoothingStep
    harmful: int
    samples: int
    harmless: float


def tally(steps: Sequence[SmoothingStep], left_out: int) -> list[Tally]:
    """Give each deploy to one step: the last in which it was harmful, or else the last that holds it."""
    taken = left_out
    harmful = []
    for step in reversed(steps):
        harmful.append(union(deploys for _, deploys in step.counted(step.group.harmful)) & ~taken)
        taken |= harmful[-1]
    tallies = []
    for step, causes in zip(reversed(steps), harmful, strict=True):
        free, quiet, similar, harmless = ~taken, 0, 0, 0.0
        for pattern, deploys in step.counted(step.group.settled):
            if deploys := deploys & free:
                quiet |= deploys
                if pattern in step.worth:
                    harmless += step.worth[pattern] * deploys.bit_count()
                else:
                    similar |= deploys
        taken |= quiet
        if samples := (causes | quiet).bit_count():
            tallies.append(Tally(step, causes.bit_count(), samples, round(harmless + similar.bit_count(), 1)))
    return tallies[::-1]


def smooth(rate: float, tallies: Sequence[Tally]) -> tuple[Count, ...]:
    working = []
    for step, harmful, samples, harmless in tallies:
        weight = _weight(rate, samples)
        rate = (harmful + weight * rate) / (harmful + harmless + weight)
        working.append(Count(step.tier, harmful, samples, rate, harmless, weight, step.scope))
    return tuple(working)


def _weight(rate: float, samples: int) -> int:
    """Weigh the prior, capped for a short record so that a first incident still moves the rate."""
    return min(max(round(PRIOR_INCIDENTS / _clamped(rate)), LEAST_WEIGHT), LEAST_WEIGHT * samples)


def kind_factors(group: DeploySet, assumed_odds: Mapping[Pattern, float], left_out: int) -> dict[Kind, float]:
    """Estimate each kind's odds of harm as a multiple of the assumed, smoothed towards all kinds."""
    seen, expected = dict.fromkeys(Kind, 0), dict.fromkeys(Kind, 0.0)
    for pattern, deploys in group.settled.items():
        harmful = (group.harmful.get(pattern, 0) & ~left_out).bit_count()
        seen[pattern.kind] += harmful
        expected[pattern.kind] += assumed_odds[pattern] * ((deploys & ~left_out).bit_count() - harmful)
    overall = (sum(seen.values()) + PRIOR_INCIDENTS) / (sum(expected.values()) + PRIOR_INCIDENTS)
    return {k: (seen[k] + PRIOR_INCIDENTS) / (expected[k] + PRIOR_INCIDENTS / overall) for k in Kind}


def interval(rate: float, working: Sequence[Count]) -> tuple[float, float]:
    """Return the credible interval of the last step's Beta distribution."""
    from scipy.special import betaincinv

    size = working[-1].harmful + working[-1].harmless + working[-1].weight if working else LEAST_WEIGHT
    mean, tail = _clamped(rate), (1 - COVERAGE) / 2
    low, high = betaincinv(mean * size, (1 - mean) * size, [tail, 1 - tail])
    return min(float(low), rate), max(float(high), rate)


def odds(rate: float) -> float:
    return _clamped(rate) / (1 - _clamped(rate))


def _clamped(rate: float) -> float:
    """Keep a rate away from 0 and 1, which have neither odds nor a Beta distribution."""
    return min(max(rate, _EDGE), 1 - _EDGE)
