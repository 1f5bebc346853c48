"""The evidence label of a finding, with the counts behind it."""

from analysis.findings import EpisodeFacts
from analysis.precedent import Evidence, Tier
from analysis.wording import amount, count, span
from blocks import kit
from blocks.kit import Json


def label(tier: Tier, sentence: str) -> Json:
    return kit.rich(kit.line(kit.bold(f"Evidence: {tier}"), " · ", *kit.worded(sentence)))


def precedent(evidence: Evidence) -> Json:
    if evidence.tier is Tier.PROVEN:
        return label(evidence.tier, evidence.proof)
    if evidence.tier is Tier.BASELINE:
        assumed = f"Assumed: {evidence.assumed_rate or 0:.0%} of such changes lead to an incident."
        return label(evidence.tier, f"No history yet. {assumed}")
    counts = f"{evidence.harmful} of {count(evidence.samples, 'like change')}"
    verb = "was" if 1 in (evidence.harmful, evidence.samples) else "were"
    later = (
        f", about {span(evidence.lag)} later" if evidence.lag and evidence.lag.total_seconds() >= 60 else ""
    )
    return label(evidence.tier, f"{counts} {verb} followed by a confirmed incident{later}.")


def measured(facts: EpisodeFacts) -> Json:
    episode, unit = facts.episode, facts.metric.unit
    slot = {"daily": " for this time of day", "weekly": " for this time of the week"}.get(episode.season, "")
    band = f"The normal band{slot} is {amount(episode.low, unit)} to {amount(episode.high, unit)}"
    return label(Tier.MEASURED, f"z = {episode.z:.1f}. {band}, after {count(episode.history, 'reading')}.")
