"""Evidence in words, for cards and the command line."""

from analysis.evidence import Evidence, Tier
from analysis.evidence.tiers import KEEPS_FROM, LOW_UNDER
from analysis.wording import count, span

_COUNTED = {
    Tier.THIS_ASSET: "{} to this asset",
    Tier.SAME_AUTHOR: "{} from the same author",
    Tier.SHARED_SOURCE: "{} downstream of the same source",
    Tier.ORGANISATION: "{}",
}


def counts(evidence: Evidence) -> str:
    if evidence.tier is Tier.PROVEN:
        return evidence.proof
    if evidence.is_cause:
        return "This change is the confirmed cause of an incident."
    if evidence.tier is Tier.BASELINE:
        return f"No history yet. Assumed: {percent(evidence.rate)} of such changes lead to an incident."
    verb = "was" if 1 in (evidence.harmful, evidence.samples) else "were"
    lag = evidence.lag
    later = f", about {span(lag)} later" if lag and lag.total_seconds() >= 60 else ""
    noun = "change" if evidence.tier is Tier.SAME_AUTHOR else "similar change"
    tally = f"{evidence.harmful} of {_COUNTED[evidence.tier].format(count(evidence.samples, noun))}"
    estimate = f"{percent(evidence.rate)} ({percent(evidence.low)} to {percent(evidence.high)})"
    return f"{tally} {verb} followed by a confirmed incident{later}. Estimated rate: {estimate}."


def working(evidence: Evidence) -> list[str]:
    lines, rate = [f"Baseline: {evidence.assumed_rate:.1%}, an assumption"], evidence.assumed_rate
    for step in evidence.working:
        harmful, weight = step.harmful, f"{step.weight:.4g}"
        formula = f"({harmful} + {weight} × {rate:.1%}) / ({harmful} + {step.harmless:.4g} + {weight})"
        lines.append(f"{step.harmful} of {step.samples} {step.scope}: {formula} = {step.rate:.1%}")
        rate = step.rate
    return lines


def percent(share: float) -> str:
    """Format a share as a percentage, never rounding it up to a severity limit that it is under."""
    short_of = [round(limit * 100) - 1 for limit in (LOW_UNDER, KEEPS_FROM, 1) if round(share, 9) < limit]
    return "under 1%" if 0 < share < 0.005 else f"{min([int(round(share, 9) * 100 + 0.5), *short_of])}%"
