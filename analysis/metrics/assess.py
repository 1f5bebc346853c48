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
from analysis.metrics.facts import EpisodeFacts, WatchedSeries


def assess_episode(
    metric: WatchedSeries, episode: Episode, timing: BucketTiming, context: AssessmentContext
) -> Finding[EpisodeFacts]:
    now = context.precedent.now
    window = suspect_window(episode.alerted_at, timing.end(episode.alerted_at, metric.step), context)
    facts = EpisodeFacts(metric=metric, episode=episode, window=window, asset=Ref("", metric.asset))
    key = f"episode:{episode.alerted_at.isoformat()}:{now.isoformat()}:{metric.name}"
    return reassess_episode(Finding(key, "", Severity.HIGH, now, facts), context)


def reassess_episode(finding: Finding[EpisodeFacts], context: AssessmentContext) -> Finding[EpisodeFacts]:
    metric, episode = finding.facts.metric, finding.facts.episode
    title = finding.facts.movement(metric.name)
    description = f"{title}, at the reading of {episode.alerted_at.isoformat()} (z = {episode.z:.1f})."
    finding = place(replace(finding, title=title), metric.asset, None, description, context)
    is_takings = finding.subject and metric.is_whole and is_money(metric.unit)
    if not (is_takings and (baseline := context.baselines.find([finding.subject], context.graph.catalog))):
        return finding
    # Only a shortfall is money at risk, and only as the same share of the baseline.
    share = 1 - episode.value / episode.expected if episode.expected > max(episode.value, 0) else 0
    money = at_risk(share * baseline.amount, baseline) if share else None
    return replace(finding, facts=replace(finding.facts, at_risk=money))


def overlap(one: Episode, other: Episode) -> bool:
    """Whether two episodes are the same one, whose start a restated reading may have moved."""
    first, second = sorted((one, other), key=lambda episode: episode.alerted_at)
    return (
        first.ended_at is None or second.alerted_at < first.ended_at or second.alerted_at == first.alerted_at
    )
