"""What one asset's changes reach, and the provisional severity that follows."""

from collections.abc import Sequence
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving
from analysis.changes import Change, Kind
from analysis.changes.proof import proof
from analysis.findings.severity import Severity
from analysis.graph import Graph
from analysis.graph.impact import Audience, Impact, as_of, summarise
from analysis.graph.reach import Reach, reach


class Consequence(NamedTuple):
    severity: Severity
    changes: tuple[Change, ...]  # Worst first.
    impact: Impact
    proof: str


def consequence(before: Graph, after: Graph, changes: Sequence[Change]) -> Consequence:
    """Works out what the changes reach. Those that act alike are walked together; the worst group leads."""
    alike: dict[tuple[bool, bool, bool], list[Change]] = {}
    for change in sorted(changes, key=lambda change: list(Kind).index(change.kind)):
        alike.setdefault((change.kind.breaks, change.kind.adds, change.kind.moves_data), []).append(change)
    parts = sorted(
        (_of_group(before, after, group) for group in alike.values()), key=lambda p: p[0].severity.rank
    )
    catalog = after.catalog if after.catalog.members(changes[0].urn) else before.catalog
    ordered = tuple(change for part, _ in parts for change in part.changes)
    reaches = [reached for _, reached in parts if reached]
    unread = [change.summary for change in ordered if change.unreadable]
    worst = parts[0][0]
    impact = summarise(catalog, *reaches, unread=unread) if parts[1:] or unread else worst.impact
    return Consequence(worst.severity, ordered, impact, worst.proof)


def of_old_removal(changes: Sequence[Change], reached: Impact, graph: Graph) -> Consequence:
    """Reassesses a removal. It has no edges left, but the models it reached may start or stop serving."""
    impact = as_of(reached, graph.catalog)
    proven = proof([change for change in changes if change.kind.breaks], impact, graph)
    severity = Severity.CRITICAL if proven else _severity(changes[0], impact, graph.catalog)
    return Consequence(severity, tuple(changes), impact, proven)


def _of_group(before: Graph, after: Graph, group: Sequence[Change]) -> tuple[Consequence, Reach | None]:
    first = group[0]
    # What a removed column fed is recorded only in the catalog that still had it.
    graph = before if first.kind.breaks and first.urn in before else after
    columns = [name for change in group for name in change.affected] if all(c.affected for c in group) else []
    quiet = not first.kind.moves_data or first.urn not in graph
    reached = None if quiet else reach(graph, first.urn, columns)
    impact = summarise(graph.catalog, reached) if reached else Impact()
    proven = proof(group, impact, after) if first.kind.breaks else ""
    severity = Severity.CRITICAL if proven else _severity(first, impact, graph.catalog)
    return Consequence(severity, tuple(group), impact, proven), reached


def _severity(change: Change, impact: Impact, catalog: Catalog) -> Severity:
    if not change.kind.moves_data or urns.entity_type(change.urn) == AssetType.CHART:
        return Severity.LOW
    models = impact.hits(Audience.SERVING, Audience.MAYBE_SERVING)
    serves = serving(catalog, change.urn).serving
    if change.kind is Kind.SERVING_CHANGED or serves or models:
        spared = not serves and all(hit.inputs_known and not hit.reads for hit in models)
        return Severity.MEDIUM if change.kind.adds or spared else Severity.HIGH
    seen_by_people = impact.hits(Audience.DASHBOARD, Audience.CHART)
    return Severity.MEDIUM if seen_by_people and not change.kind.adds else Severity.LOW
