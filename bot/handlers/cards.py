"""What "this" means in a card's thread."""

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.models import known_inputs
from analysis.changes.facts import ChangeFacts
from analysis.findings.finding import Case
from analysis.graph.names import Names, Target
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.facts import RestatementFacts


def subject_of(card: Case) -> str:
    """Returns the name of the card's metric, or else the URN of its asset."""
    facts = card.facts
    if isinstance(facts, EpisodeFacts):
        return facts.name
    if isinstance(facts, RestatementFacts):
        return facts.metric
    return card.finding.subject or facts.subject.name


def removal(card: Case) -> ChangeFacts | None:
    facts = card.facts
    return facts if isinstance(facts, ChangeFacts) and facts.changes[0].kind.breaks else None


def targets(names: Names, card: Case, wants_columns: bool) -> tuple[Target, ...]:
    """Returns the columns at issue if they are wanted and still there, and otherwise the card's subject."""
    subject = card.facts.subject.urn
    steps = (step for step in card.facts.columns_at_issue if wants_columns and step.urn in names.graph)
    found = tuple(dict.fromkeys(target for step in steps for target in _located(names, step)))
    return found or ((Target(subject),) if subject in names.graph else ())


def _located(names: Names, step: PathStep) -> list[Target]:
    if not step.column or urns.entity_type(step.urn) != AssetType.MODEL:
        return [Target(step.urn, step.column or None)]
    inputs = known_inputs(names.graph.catalog, step.urn)
    return [Target(*one) for one in inputs if one.column.casefold() == step.column.casefold()]
