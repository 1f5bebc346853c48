"""The findings that put an asset in doubt now, so that no answer about it leaves out an open card."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.findings import Severity, State, redaction
from analysis.findings.finding import Case
from analysis.graph import Graph
from analysis.graph.impact import BEFORE_METRICS
from analysis.graph.reach import Reach, reach, reach_of

STANDING = (State.OPEN, State.ENDORSED, State.APPROVED, State.CONFIRMED)
UPHELD = (State.APPROVED, State.CONFIRMED)


@dataclass(frozen=True, slots=True)
class Concern:
    finding_id: int
    severity: Severity
    state: State
    summary: str
    url: str | None


def concerns(graph: Graph, cases: Iterable[Case]) -> dict[str, list[Concern]]:
    """Maps each node to the findings that are undecided, or upheld and not resolved, worst first."""
    found: dict[str, list[Concern]] = defaultdict(list)
    for case in sorted(filter(stands, cases), key=lambda case: (case.severity.rank, -case.id)):
        doubted = [urn for urn in case.facts.puts_in_doubt(case.state in UPHELD) if urn]
        if doubted and lists_some_models(case):
            doubted += (graph.nodes[number] for walk in walks(graph, case) for number in walk.serving_models)
        concern = Concern(case.id, case.severity, case.state, summary_of(case), case.url)
        for node in set(map(graph.catalog.node, doubted)):
            found[node].append(concern)
    return found


def stands(case: Case) -> bool:
    """A recall holds its models until it is released, whatever becomes of its incident."""
    is_over = case.state in UPHELD and case.facts.can_be_undone and not case.is_ongoing
    return case.state in STANDING and not is_over


def is_veiled(case: Case) -> bool:
    """Whether a viewer has hidden it from the reader."""
    return case.finding.title == redaction.FINDING


def summary_of(case: Case) -> str:
    title = case.finding.title
    return title if is_veiled(case) else case.facts.concern(title, case.state in UPHELD)


def lists_some_models(case: Case) -> bool:
    """Whether it reaches more serving models than its card keeps."""
    groups = (group for group in case.facts.reached.groups if group.audience in BEFORE_METRICS)
    return any(group.total > len(group.hits) for group in groups)


def walks(graph: Graph, case: Case) -> list[Reach]:
    """Walks down from what a finding is about, or from the readers of an asset that has been deleted."""
    urn, hints = case.finding.subject, case.facts.hints
    if urn not in graph:
        return [reach(graph, reader) for reader in graph.catalog.dangling.get(urn, ())]
    if hints.changes:
        moving = [change for change in hints.changes if change.kind.moves_data]
        return [reach_of(graph, urn, moving)] if moving else []
    return [reach(graph, urn, hints.columns)]
