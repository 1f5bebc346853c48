"""Which tier of the team's history speaks about a change, at what rate, and what that does to a severity."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from math import floor
from statistics import median

from analysis.changes import Kind
from analysis.evidence import Count, Evidence, EvidenceOptions, Observation, Tier
from analysis.evidence.deploys import Deploys, DeploySet
from analysis.evidence.rates import SmoothingStep, interval, kind_factors, odds, smooth, tally
from analysis.evidence.samples import Pattern, Samples
from analysis.findings import Severity

KEEPS_FROM = 0.25
LOW_UNDER = 0.15
# A record of fewer deploys is short. While a pattern's is, other patterns cannot vouch for it.
SHORT_UNDER = 3
_LEAST_LAGS = 5

_SCOPES = {
    Tier.SHARED_SOURCE: "changes on assets fed by the same source",
    Tier.SAME_AUTHOR: "changes by the same author",
    Tier.THIS_ASSET: "changes to this asset",
}


class ChangeHistory:
    """What was known at `now`, indexed for weighing many changes."""

    def __init__(
        self, observations: Sequence[Observation] | Samples, now: datetime, options: EvidenceOptions
    ) -> None:
        self.now = now
        self.options = options
        samples = observations if isinstance(observations, Samples) else Samples.of(observations)
        self._deploys = Deploys(samples, now, timedelta(days=options.waiting_days))
        self._patterns = list(self._deploys.everything.settled)
        self._assumed_odds = {p: odds(p.assumed_rate(options)) for p in self._patterns}
        self._factors: dict[int, dict[Kind, float]] = {}
        self._weighed: dict[Observation, Evidence] = {}

    @cached_property
    def half_life_days(self) -> float:
        """The days in which half of incidents show: the team's median lag, once it has a few."""
        waiting, lags = max(self.options.waiting_days, 1), self._deploys.causes(self._deploys.everything).lags
        if len(lags) < _LEAST_LAGS:
            return waiting / 2
        return min(max(round(median(lag / timedelta(days=1).total_seconds() for lag in lags), 1), 1), waiting)

    def weigh(self, change: Observation) -> Evidence:
        if change not in self._weighed:
            self._weighed[change] = self._weigh(change)
        return self._weighed[change]

    def _weigh(self, change: Observation) -> Evidence:
        pattern = Pattern.of(change)
        left_out = self._deploys.named(change.deploy)
        similar = [other for other in self._patterns if pattern.is_similar(other)]
        narrow = self._narrow_groups(change)
        tier, group = self._label_tier(narrow, similar, left_out)
        assumed = pattern.assumed_rate(self.options)
        working = self._smoothed(pattern, similar, narrow, tier, left_out)
        rate = working[-1].rate if working else assumed
        low, high = interval(rate, working)
        evidence = Evidence(
            tier, rate=rate, low=low, high=high, assumed_rate=assumed, working=working, pattern=pattern.words
        )
        if change.incident_at:
            evidence = replace(evidence, tier=Tier.THIS_ASSET, is_cause=True, precedents=(change.id,))
            return replace(
                evidence, harmful=1, samples=1, lag=max(change.incident_at - change.at, timedelta())
            )
        causes, samples = self._deploys.causes(group, left_out), (group.all_settled & ~left_out).bit_count()
        return replace(
            evidence, harmful=len(causes.ids), samples=samples, lag=causes.lag, precedents=causes.ids
        )

    def _narrow_groups(self, change: Observation) -> dict[Tier, DeploySet]:
        groups = {Tier.SHARED_SOURCE: self._deploys.fed_by(change.sources)}
        if self.options.same_author:
            groups[Tier.SAME_AUTHOR] = self._deploys.by_author(change.author)
        return {**groups, Tier.THIS_ASSET: self._deploys.on_asset(change.asset)}

    def _label_tier(
        self, narrow: dict[Tier, DeploySet], similar: list[Pattern], left_out: int
    ) -> tuple[Tier, DeploySet]:
        for tier, group in reversed(narrow.items()):
            counted = group if tier is Tier.SAME_AUTHOR else group.only(similar)
            if counted.all_harmful & ~left_out:
                return tier, counted
        counted = self._deploys.everything.only(similar)
        return Tier.ORGANISATION if counted.all_settled & ~left_out else Tier.BASELINE, counted

    def _smoothed(
        self,
        pattern: Pattern,
        similar: list[Pattern],
        narrow: dict[Tier, DeploySet],
        label: Tier,
        left_out: int,
    ) -> tuple[Count, ...]:
        """Smooth the rate through each tier, harmful or not: using only harmful tiers inflates it."""
        similar_changes = self._deploys.everything.only(similar)
        borrows = (similar_changes.all_settled & ~left_out).bit_count() >= SHORT_UNDER
        steps = self._borrowed_steps(pattern, similar) if borrows else []
        steps.append(SmoothingStep(Tier.ORGANISATION, "similar changes", similar_changes))
        worth = self._weights(pattern, similar, left_out)
        for tier, group in narrow.items():
            if tier is label is Tier.SAME_AUTHOR or borrows:
                skipped = self._skipped_deploys(tier, narrow)
                steps.append(SmoothingStep(tier, _SCOPES[tier], group, worth, skipped))
            else:
                steps.append(SmoothingStep(tier, f"similar {_SCOPES[tier]}", group.only(similar)))
        # A short record that gives the label goes last, or a long quiet one after it would drown it.
        tallies = sorted(
            tally(steps, left_out),
            key=lambda row: label in narrow and row.step.tier is label and row.samples < SHORT_UNDER,
        )
        return smooth(pattern.assumed_rate(self.options), tallies)

    def _skipped_deploys(self, tier: Tier, narrow: dict[Tier, DeploySet]) -> int:
        """Return the deploys whose dissimilar changes this tier leaves out.

        A recent incident counts at once only as a precedent, since its harmless peers have not settled.
        The author's dissimilar changes to this asset count in the author's tier, as on the card.
        """
        if tier is Tier.SAME_AUTHOR:
            return 0
        by_author = narrow.get(Tier.SAME_AUTHOR)
        return self._deploys.young | (by_author.all_settled if by_author else 0)

    def _borrowed_steps(self, pattern: Pattern, similar: list[Pattern]) -> list[SmoothingStep]:
        assumed = odds(pattern.assumed_rate(self.options))
        worth = {p: other_odds / assumed for p, other_odds in self._assumed_odds.items() if p not in similar}
        scopes = {
            "other kinds of change": [p for p in worth if p.kind is not pattern.kind],
            "other changes of this kind": [p for p in worth if p.kind is pattern.kind],
        }
        everything, young = self._deploys.everything, self._deploys.young
        return [
            SmoothingStep(Tier.ORGANISATION, scope, everything.only(patterns), worth, young)
            for scope, patterns in scopes.items()
        ]

    def _weights(self, pattern: Pattern, similar: list[Pattern], left_out: int) -> dict[Pattern, float]:
        """Weigh other patterns against this one, so that safe changes do not vouch for a risky one."""
        if left_out not in self._factors:
            excluded = left_out | self._deploys.young
            self._factors[left_out] = kind_factors(self._deploys.everything, self._assumed_odds, excluded)
        factors = self._factors[left_out]
        pattern_odds = factors[pattern.kind] * odds(pattern.assumed_rate(self.options))
        return {
            p: factors[p.kind] * other_odds / pattern_odds
            for p, other_odds in self._assumed_odds.items()
            if p not in similar
        }


def resolve(provisional: Severity, evidence: Evidence) -> tuple[Severity, str]:
    """Return the severity that the evidence supports, and the reason if that is lower."""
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
    return ceiling, f"{share} of similar changes lead to an incident, under {limit:.0%}"
