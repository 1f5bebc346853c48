"""Which tier of the team's history speaks about a change, at what rate, and what that does to a severity."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from math import floor
from statistics import median

from analysis.changes import Kind
from analysis.evidence import Count, Evidence, EvidenceOptions, Observation, Tier
from analysis.evidence.deploys import Deploys, Group
from analysis.evidence.patterns import Pattern
from analysis.evidence.rates import Step, interval, kind_factors, odds, smooth, tally
from analysis.findings.severity import Severity

KEEPS_FROM = 0.25
LOW_UNDER = 0.15
# A record of fewer deploys is short. While a pattern's is, other patterns cannot vouch for it.
SHORT_UNDER = 3

_SCOPES = {
    Tier.SHARED_SOURCE: "changes on assets fed by the same source",
    Tier.SAME_AUTHOR: "changes by the same author",
    Tier.THIS_ASSET: "changes to this asset",
}


class History:
    """What was known at `now`, indexed for weighing many changes."""

    def __init__(self, observations: Sequence[Observation], now: datetime, options: EvidenceOptions) -> None:
        self.now = now
        self.options = options
        self._deploys = Deploys(observations, now, timedelta(days=options.waiting_days))
        self._patterns = list(self._deploys.everything.settled)
        self._assumed_odds = {p: odds(p.assumed_rate(options)) for p in self._patterns}
        self._factors: dict[int, dict[Kind, float]] = {}

    @cached_property
    def lags(self) -> list[timedelta]:
        """From each harmful deploy to its first incident."""
        return [
            min(map(_lag, causes)) for causes in self._deploys.causes(self._deploys.everything.all_harmful)
        ]

    def weigh(self, change: Observation) -> Evidence:
        pattern = Pattern.of(change)
        own = self._deploys.named(change.deploy)
        like = [other for other in self._patterns if pattern.is_like(other)]
        narrow = self._narrow(change)
        tier, group = self._label(narrow, like, own)
        assumed = pattern.assumed_rate(self.options)
        working = self._working(pattern, like, narrow, tier, own)
        rate = working[-1].rate if working else assumed
        low, high = interval(rate, working)
        evidence = Evidence(
            tier, rate=rate, low=low, high=high, assumed_rate=assumed, working=working, pattern=pattern.words
        )
        if change.incident_at:
            evidence = replace(evidence, tier=Tier.THIS_ASSET, is_cause=True)
            return _with_causes(evidence, [change], 1)
        causes = [
            min((c for c in deploy if _in_tier(tier, c, change, like)), key=lambda c: (_lag(c), c.id))
            for deploy in self._deploys.causes(group.all_harmful & ~own)
        ]
        return _with_causes(evidence, causes, (group.all_settled & ~own).bit_count())

    def _narrow(self, change: Observation) -> dict[Tier, Group]:
        groups = {Tier.SHARED_SOURCE: self._deploys.fed_by(change.sources)}
        if self.options.same_author:
            groups[Tier.SAME_AUTHOR] = self._deploys.by_author[change.author]
        return {**groups, Tier.THIS_ASSET: self._deploys.by_asset[change.asset]}

    def _label(self, narrow: dict[Tier, Group], like: list[Pattern], own: int) -> tuple[Tier, Group]:
        for tier, group in reversed(narrow.items()):
            counted = group if tier is Tier.SAME_AUTHOR else group.only(like)
            if counted.all_harmful & ~own:
                return tier, counted
        counted = self._deploys.everything.only(like)
        return Tier.ORGANISATION if counted.all_settled & ~own else Tier.BASELINE, counted

    def _working(
        self, pattern: Pattern, like: list[Pattern], narrow: dict[Tier, Group], label: Tier, own: int
    ) -> tuple[Count, ...]:
        """Narrow tiers count with or without an incident: picking those with one inflates every rate."""
        alike = self._deploys.everything.only(like)
        borrows = (alike.all_settled & ~own).bit_count() >= SHORT_UNDER
        steps = self._borrowed(pattern, like) if borrows else []
        steps.append(Step(Tier.ORGANISATION, "like changes", alike))
        worth = self._worth(pattern, like, own)
        for tier, group in narrow.items():
            if tier is label is Tier.SAME_AUTHOR or borrows:
                steps.append(Step(tier, _SCOPES[tier], group, worth, self._skips(tier, narrow)))
            else:
                steps.append(Step(tier, f"like {_SCOPES[tier]}", group.only(like)))
        # A short record that gives the label goes last, or a long quiet one after it would drown it.
        tallies = sorted(
            tally(steps, own),
            key=lambda row: label in narrow and row.step.tier is label and row.samples < SHORT_UNDER,
        )
        return smooth(pattern.assumed_rate(self.options), tallies)

    def _skips(self, tier: Tier, narrow: dict[Tier, Group]) -> int:
        """A young incident counts at once only where it is a precedent: its harmless peers are not in yet.

        The author's unlike changes to this asset are the author's record, as they are on the card.
        """
        if tier is Tier.SAME_AUTHOR:
            return 0
        by_author = narrow.get(Tier.SAME_AUTHOR)
        return self._deploys.young | (by_author.all_settled if by_author else 0)

    def _borrowed(self, pattern: Pattern, like: list[Pattern]) -> list[Step]:
        assumed = odds(pattern.assumed_rate(self.options))
        worth = {p: theirs / assumed for p, theirs in self._assumed_odds.items() if p not in like}
        scopes = {
            "other kinds of change": [p for p in worth if p.kind is not pattern.kind],
            "other changes of this kind": [p for p in worth if p.kind is pattern.kind],
        }
        return [
            Step(
                Tier.ORGANISATION, scope, self._deploys.everything.only(patterns), worth, self._deploys.young
            )
            for scope, patterns in scopes.items()
        ]

    def _worth(self, pattern: Pattern, like: list[Pattern], own: int) -> dict[Pattern, float]:
        """Without it, whoever makes mostly safe kinds of change would look safe making a risky one."""
        if own not in self._factors:
            left_out = own | self._deploys.young
            self._factors[own] = kind_factors(self._deploys.everything, self._assumed_odds, left_out)
        factors = self._factors[own]
        mine = factors[pattern.kind] * odds(pattern.assumed_rate(self.options))
        return {
            p: factors[p.kind] * theirs / mine for p, theirs in self._assumed_odds.items() if p not in like
        }


def resolve(provisional: Severity, evidence: Evidence) -> tuple[Severity, str]:
    """The severity that the evidence supports, and the reason if that is lower."""
    if evidence.tier in (Tier.PROVEN, Tier.MEASURED) or evidence.is_cause:
        return provisional, ""
    # A rate that is 15% by hand must not fall under it by a rounding error.
    rate = round(evidence.rate, 9)
    limit, ceiling = (LOW_UNDER, Severity.LOW) if rate < LOW_UNDER else (KEEPS_FROM, Severity.MEDIUM)
    if rate >= KEEPS_FROM or provisional.rank >= ceiling.rank:
        return provisional, ""
    percent = min(floor(rate * 100 + 0.5), round(limit * 100) - 1)
    if evidence.tier is Tier.BASELINE:
        share = f"an assumed {percent}%"
    else:
        share = f"about {percent}%" if percent else "fewer than 1%"
    return ceiling, f"{share} of like changes lead to an incident, under {limit:.0%}"


def _in_tier(tier: Tier, other: Observation, change: Observation, like: list[Pattern]) -> bool:
    if tier is Tier.SAME_AUTHOR:
        return other.author == change.author
    if tier is Tier.THIS_ASSET and other.asset != change.asset:
        return False
    if tier is Tier.SHARED_SOURCE and other.sources.isdisjoint(change.sources):
        return False
    return Pattern.of(other) in like


def _with_causes(evidence: Evidence, causes: list[Observation], samples: int) -> Evidence:
    latest_first = sorted(causes, key=lambda cause: (cause.at, cause.id), reverse=True)
    return replace(
        evidence,
        harmful=len(causes),
        samples=samples,
        lag=timedelta(seconds=median(_lag(cause).total_seconds() for cause in causes)) if causes else None,
        precedents=tuple(cause.id for cause in latest_first),
    )


def _lag(cause: Observation) -> timedelta:
    """A sweep can notice a change after its incident began."""
    return max((cause.incident_at or cause.at) - cause.at, timedelta())
