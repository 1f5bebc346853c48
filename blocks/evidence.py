"""The evidence label of a finding, with the counts behind it and what they did to its severity."""

from analysis.evidence import Evidence, Tier
from analysis.evidence.money import AtRisk
from analysis.evidence.words import counts, percent, working
from analysis.findings.facts import ChangeFacts, EpisodeFacts
from analysis.wording import amount, count
from blocks import kit
from blocks.kit import Json, Part


def precedent(facts: ChangeFacts, max_items: int) -> list[Json]:
    evidence = facts.evidence
    cited = [
        [kit.link(f"{c.summary.partition(':')[0]}, {c.at.day} {c.at:%b}", c.url)]
        for c in facts.precedents[:max_items]
    ]
    lines = [_label(evidence.tier, counts(evidence), *([" See ", *kit.joined(cited), "."] if cited else []))]
    if facts.lowered:
        lines.append(kit.line(kit.bold(f"Lowered from {facts.provisional}: "), f"{facts.lowered}."))
    if facts.raised:
        lines.append(kit.line(kit.bold("Raised one level: "), *kit.worded(f"{facts.raised}.")))
    return [*map(kit.rich, lines), *money(facts.at_risk)]


def worked(evidence: Evidence) -> list[Json]:
    """Enough for a reader to recompute the rate."""
    if evidence.tier is Tier.PROVEN:
        return []
    result = (
        f"Estimate: {percent(evidence.rate)}, between {percent(evidence.low)} and {percent(evidence.high)}"
    )
    steps = [kit.line(text) for text in (*working(evidence), result)]
    return [kit.rich(kit.line(kit.bold("The working"), f" for this {evidence.pattern}"), kit.bullets(steps))]


def measured(facts: EpisodeFacts) -> list[Json]:
    episode, unit = facts.episode, facts.metric.unit
    slot = {"daily": " for this time of day", "weekly": " for this time of the week"}.get(episode.season, "")
    band = f"The normal band{slot} is {amount(episode.low, unit)} to {amount(episode.high, unit)}"
    said = f"z = {episode.z:.1f}. {band}, after {count(episode.history, 'reading')}."
    return [kit.rich(_label(Tier.MEASURED, said)), *money(facts.at_risk)]


def by_hand(facts: EpisodeFacts) -> Json:
    episode = facts.episode
    sums = f"({episode.value:.6g} − {episode.expected:.6g}) / {episode.spread:.4g} = {episode.z:.1f}"
    return kit.footnote(f"z = (value − expected) / spread = {sums}")


def money(at_risk: AtRisk | None) -> list[Json]:
    if at_risk is None or not at_risk.amount:
        return []
    whole = at_risk.baseline
    part, whole_amount = (amount(number, whole.currency) for number in (at_risk.amount, whole.amount))
    said = f"about {part} of {whole_amount} {whole.period} ({whole.source})"
    return [kit.rich(kit.line(kit.bold("At risk: "), said))]


def _label(tier: Tier, sentence: str, *more: Part) -> Json:
    return kit.line(kit.bold(f"Evidence: {tier}"), " · ", *kit.worded(sentence), *more)
