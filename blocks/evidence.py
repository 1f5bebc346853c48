"""The evidence label of a finding, and the money that it puts at risk."""

from analysis.evidence.money import AtRisk
from analysis.wording import amount
from blocks import kit
from blocks.kit import Json, Part


def money(at_risk: AtRisk | None) -> list[Json]:
    if at_risk is None or not at_risk.amount:
        return []
    whole = at_risk.baseline
    part, whole_amount = (amount(number, whole.currency) for number in (at_risk.amount, whole.amount))
    said = f"about {part} of {whole_amount} {whole.period} ({whole.source})"
    return [kit.rich(kit.line(kit.bold("At risk: "), said))]


def label(tier: str, sentence: str, *more: Part) -> Json:
    return kit.line(kit.bold(f"Evidence: {tier}"), " · ", *kit.worded(sentence), *more)
