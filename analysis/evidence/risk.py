"""Ranks the serving models by the chance that the recent changes upstream lead to an incident."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from math import prod

from analysis.catalog.assets import Ref
from analysis.catalog.models import known_inputs
from analysis.catalog.serving import models_that_may_serve
from analysis.changes import Change
from analysis.changes.facts import ChangeFacts
from analysis.changes.index import ChangeIndex
from analysis.changes.net import continues, row_of
from analysis.evidence import Evidence, EvidenceOptions, Observation, Tier
from analysis.evidence.precedent import PastChange, Precedent
from analysis.evidence.tiers import ChangeHistory
from analysis.findings import Severity, State
from analysis.findings.concerns import Concern, concerns, lists_some_models
from analysis.findings.finding import Case, of_kind
from analysis.graph import Graph
from analysis.graph.impact import Audience
from analysis.graph.reach import reach, reach_of

_DAY = timedelta(days=1)
_WAITS_IN_HORIZON = 4

DAYS = 30


@dataclass(frozen=True, slots=True)
class RiskContribution:
    change: Observation
    evidence: Evidence
    chance: float


@dataclass(frozen=True, slots=True)
class Risk:
    chance: float
    parts: tuple[RiskContribution, ...]  # Worst first, one for each deploy.
    half_life_days: float


def horizon(options: EvidenceOptions) -> timedelta:
    """Return how far back a change can still add to a chance."""
    return _WAITS_IN_HORIZON * max(options.waiting_days, 1) * _DAY


def chance(history: ChangeHistory, changes: Sequence[Observation], days: int = 30) -> Risk:
    """Combine the changes that reach a model into one chance. Each deploy counts by its riskiest."""
    now, half_life = history.now, history.half_life_days
    already_blamed = {c.deploy for c in changes if c.incident_at and c.incident_at <= now}
    parts = []
    for change in changes:
        if change.deploy in already_blamed or not timedelta() <= now - change.at < horizon(history.options):
            continue
        # An incident dated after `now` is not known yet.
        evidence = history.weigh(replace(change, incident_at=None) if change.incident_at else change)
        to_come = evidence.rate * 0.5 ** ((now - change.at) / _DAY / half_life)
        given_quiet = to_come / (1 - evidence.rate + to_come)
        parts.append(RiskContribution(change, evidence, given_quiet * (1 - 0.5 ** (days / half_life))))
    worst: dict[str, RiskContribution] = {}
    for part in sorted(parts, key=lambda part: (-part.chance, part.change.id)):
        worst.setdefault(part.change.deploy, part)
    all_quiet = prod((1 - part.chance for part in worst.values()), start=1.0)
    return Risk(1 - all_quiet, tuple(worst.values()), half_life)


@dataclass(frozen=True, slots=True)
class Behind:
    past: PastChange
    evidence: Evidence
    chance: float


@dataclass(frozen=True, slots=True)
class Ranked:
    model: Ref
    chance: float | None  # None where no lineage leads to the model, so that no change can be seen to.
    behind: tuple[Behind, ...]
    incidents: tuple[Case, ...] = ()  # Confirmed, not resolved, and on the model or upstream of it.
    concerns: tuple[Concern, ...] = ()  # Its other findings that wait or stand, such as a leak or a recall.

    @property
    def is_of_concern(self) -> bool:
        return bool(self.behind or self.incidents or self.concerns)

    @property
    def severity(self) -> Severity:
        """That of its worst finding. A model that is proved broken is critical."""
        found = [*(case.severity for case in self.incidents), *(one.severity for one in self.concerns)]
        worst = min(found, key=lambda severity: severity.rank, default=Severity.LOW)
        return Severity.CRITICAL if self.chance == 1 else worst


def rank_models(graph: Graph, precedent: Precedent, undismissed: Sequence[Case]) -> list[Ranked]:
    """Rank the serving models by risk. One that an `undismissed` finding proves broken is at 100%."""
    catalog, proven, ongoing = graph.catalog, _proven(graph, undismissed, precedent), _ongoing(undismissed)
    reaching: dict[str, list[Observation]] = defaultdict(list)
    by_id: dict[int, PastChange] = {}
    cleared = {case.id for case in of_kind(undismissed, ChangeFacts) if moves_no_row(case)}
    for past in _still_in_force(precedent):
        if past.is_sample and past.finding_id not in cleared and past.id not in precedent.repairs:
            by_id[past.id], observed = past, precedent.observe(past)
            for node in _reached(graph, past):
                reaching[node].append(observed)
    ranked, doubts = [], concerns(graph, filter(_is_concern, undismissed))
    for model in models_that_may_serve(catalog):
        risk = chance(precedent.history, reaching[model], DAYS)
        behind = tuple(Behind(by_id[part.change.id], part.evidence, part.chance) for part in risk.parts)
        figure = None if model in graph.cut_off and not behind else risk.chance
        if certain := proven[model]:
            told = {part.past.id for part in certain}
            figure, behind = 1, (*certain, *(part for part in behind if part.past.id not in told))
        listed = {*(part.past.finding_id for part in behind), *(case.id for case in ongoing[model])}
        others = tuple(one for one in doubts[model] if one.finding_id not in listed)
        ranked.append(Ranked(catalog.ref(model), figure, behind, tuple(ongoing[model]), others))
    return sorted(ranked, key=_order_of_concern)


def _still_in_force(precedent: Precedent) -> Iterator[PastChange]:
    """Yield the recent changes that no later one has taken back or gone on from."""
    since = precedent.now - horizon(precedent.options)
    on_asset: dict[str, list[PastChange]] = defaultdict(list)
    for past in precedent.changes.between(since):
        if past.change.kind.moves_data:
            on_asset[past.change.urn].append(past)
    for rows in on_asset.values():
        index = ChangeIndex(past.change for past in rows)
        for past in (past for past in rows if not past.is_withdrawn):
            near = map(rows.__getitem__, index.positions_near(past.change))
            if not any(one.seen_at > past.seen_at and continues(one.change, past.change) for one in near):
                yield past


def _order_of_concern(item: Ranked) -> tuple[object, ...]:
    chance = -(item.chance or 0)
    return item.severity.rank, chance, not item.is_of_concern, item.chance is None, item.model.name


def _is_concern(case: Case) -> bool:
    """A change that has been approved, or that moves no row, counts only by its chance."""
    return not any(one.state is not State.OPEN or moves_no_row(one) for one in of_kind([case], ChangeFacts))


def moves_no_row(case: Case[ChangeFacts]) -> bool:
    measured = case.facts.measured
    return measured is not None and measured.is_harmless and case.finding.severity is Severity.LOW


def _ongoing(cases: Sequence[Case]) -> dict[str, list[Case]]:
    ongoing: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        if case.state is State.CONFIRMED and case.is_ongoing:
            models = (hit.asset.urn for hit in case.facts.reached.hits(Audience.SERVING))
            for urn in {case.finding.subject, *models}:
                ongoing[urn].append(case)
    return ongoing


def _proven(graph: Graph, cases: Sequence[Case], precedent: Precedent) -> dict[str, list[Behind]]:
    proven: dict[str, list[Behind]] = defaultdict(list)
    for case in (case for case in of_kind(cases, ChangeFacts) if case.facts.tier is Tier.PROVEN):
        on_asset = precedent.changes.on([case.finding.subject])
        lead = row_of(case.facts.changes[0], [past for past in on_asset if past.finding_id == case.id])
        if not any(past.change.undoes(lead.change) for past in on_asset if past.seen_at > lead.seen_at):
            broken = {hit.asset.urn for hit in case.facts.impact.hits(Audience.SERVING) if hit.reads}
            if lists_some_models(case) and (breaking := [c for c in case.facts.changes if c.kind.breaks]):
                broken.update(_readers(graph, breaking))
            for model in broken:
                proven[model].append(Behind(lead, case.facts.evidence, 1))
    return proven


def _readers(graph: Graph, changes: Sequence[Change]) -> list[str]:
    """List the serving models that are known to read what one asset's changes took away."""
    urn = changes[0].urn
    if urn not in graph:
        return []
    walk, lost = reach_of(graph, urn, changes), {name.casefold() for c in changes for name in c.affected}

    def reads(number: int) -> bool:
        # A column that is gone may have left the graph, though a model's inputs still name it.
        inputs = known_inputs(graph.catalog, graph.nodes[number])
        return bool(walk.reads[number]) or any(u == urn and name.casefold() in lost for u, name in inputs)

    return [graph.nodes[number] for number, serves in graph.serving.items() if serves and reads(number)]


def _reached(graph: Graph, past: PastChange) -> set[str]:
    change = past.change
    starts = [change.urn] if change.urn in graph else graph.catalog.dangling.get(change.urn, [])
    walks = (reach_of(graph, urn, [change]) if urn == change.urn else reach(graph, urn) for urn in starts)
    models = (number for walk in walks for number in walk.serving_models)
    return {*starts, *(graph.nodes[number] for number in models)}
