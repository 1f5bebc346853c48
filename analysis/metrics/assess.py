"""Makes a finding of a metric's episode, with its suspects and the money at risk."""

from dataclasses import replace

from analysis.catalog.assets import Ref
from analysis.evidence.money import at_risk, is_money
from analysis.findings import Severity
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Finding
from analysis.incidents.assess import place, suspect_window
from analysis.metrics import Episode
from analysis.metrics.buckets import BucketTiming
from analysis.metrics.facts import Breakdown, EpisodeFacts, Move

_DESCRIBED = 5


def assess_episode(
    first: Move, breakdown: Breakdown | None, timing: BucketTiming, context: AssessmentContext
) -> Finding[EpisodeFacts]:
    """Makes a finding of the move that came first, and of those that came with it."""
    now, began, lead = (
        context.precedent.now,
        first.episode.alerted_at,
        breakdown.moves[0] if breakdown else first,
    )
    facts = EpisodeFacts(
        metric=lead.metric,
        episode=lead.episode,
        breakdown=breakdown,
        window=suspect_window(began, timing.end(began, first.metric.step), context),
        asset=Ref("", lead.metric.asset),
    )
    key = f"episode:{began.isoformat()}:{now.isoformat()}:{first.metric.name}"
    return reassess_episode(Finding(key, "", Severity.HIGH, now, facts), context)


def reassess_episode(finding: Finding[EpisodeFacts], context: AssessmentContext) -> Finding[EpisodeFacts]:
    facts, title = finding.facts, finding.facts.movement()
    if facts.breakdown:
        largest = "; ".join(facts.breakdown.lines(_DESCRIBED))
        description = f"{title}, from the reading of {facts.started_at.isoformat()}. Largest: {largest}."
    else:
        description = (
            f"{title}, at the reading of {facts.started_at.isoformat()} (z = {facts.episode.z:.1f})."
        )
    finding = place(replace(finding, title=title), facts.metric.asset, None, description, context)
    share = _shortfall(facts) if finding.subject and is_money(facts.metric.unit) else 0
    baseline = context.baselines.find([finding.subject], context.graph.catalog) if share else None
    if share and not baseline:
        return finding
    money = at_risk(share * baseline.amount, baseline) if baseline else None
    return replace(finding, facts=replace(finding.facts, at_risk=money))


def _shortfall(facts: EpisodeFacts) -> float:
    """Returns the share of the whole metric that is missing. Only that is money at risk."""
    total = facts.breakdown.total if facts.breakdown else None
    if total and total.measure == facts.name and not total.left_out:
        value, expected = total.value, total.expected
    elif facts.metric.is_whole:
        value, expected = facts.episode.value, facts.episode.expected
    else:
        return 0
    return 1 - value / expected if expected > max(value, 0) else 0


def overlap(one: Episode, other: Episode) -> bool:
    """Whether two episodes are the same one, whose start a restated reading may have moved."""
    first, second = sorted((one, other), key=lambda episode: episode.alerted_at)
    return (
        first.ended_at is None or second.alerted_at < first.ended_at or second.alerted_at == first.alerted_at
    )
