"""What one asset's changes reach, and what they are proven to break."""

from collections.abc import Sequence
from typing import NamedTuple

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs
from analysis.changes import Change, Kind
from analysis.changes.readers import Breakage, BrokenReader, breakage, really_gone
from analysis.changes.severity import Rating, Reliance, rate, rate_removal
from analysis.findings import Severity
from analysis.graph import Graph
from analysis.graph.impact import Audience, Impact, as_of, summarise
from analysis.graph.reach import Reach, reach, reach_of
from analysis.wording import listed


class Consequence(NamedTuple):
    rating: Rating
    changes: tuple[Change, ...]  # Worst first.
    impact: Impact
    proof: str = ""  # Why something is certain to break.
    breaks_model: bool = False  # That is a serving model.
    readers: tuple[BrokenReader, ...] = ()

    @property
    def severity(self) -> Severity:
        return self.rating.severity


def consequence(
    before: Graph, after: Graph, changes: Sequence[Change], reliance: Reliance, broken: Breakage | None = None
) -> Consequence:
    """Works out what the changes reach. Those that act alike are walked together; the worst group leads.

    `broken` is what their removals break, if that is known already.
    """
    alike: dict[object, list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.kind.rank):
        kind = change.kind
        apart = kind if kind in (Kind.QUERY_BROKEN, Kind.METRIC_CHANGED) else None
        acts = kind.breaks, kind.adds, kind.moves_data, kind.alters_values, apart
        alike.setdefault(acts, []).append(change)
    parts = [_of_group(before, after, group, reliance, broken) for group in alike.values()]
    parts.sort(key=lambda part: (not part[0].proof, part[0].severity.rank))
    catalog = after.catalog if after.catalog.members(changes[0].urn) else before.catalog
    ordered = tuple(change for part, _ in parts for change in part.changes)
    reaches = [reached for _, reached in parts if reached]
    unread = [change.summary for change in ordered if change.unreadable]
    worst = parts[0][0]
    return worst._replace(
        rating=worst.rating.joined(part.rating for part, _ in parts),
        changes=ordered,
        impact=summarise(catalog, *reaches, unread=unread) if parts[1:] or unread else worst.impact,
        readers=tuple(reader for part, _ in parts for reader in part.readers),
    )


def of_old_removal(
    changes: Sequence[Change], reached: Impact, graph: Graph, reliance: Reliance
) -> Consequence:
    """Reassesses a removal. It has no edges left, but its readers and the models it reached may change."""
    impact = as_of(reached, graph.catalog)
    removals = [change for change in changes if change.kind.breaks]
    found = _of_removals(removals, impact, graph, reliance, breakage(graph.catalog, removals))
    if others := [change for change in changes if not change.kind.breaks]:
        rest = consequence(graph, graph, others, reliance) if graph.catalog.members(others[0].urn) else found
        worst = min(found.rating, rest.rating, key=lambda rating: rating.severity.rank)
        found = found._replace(rating=worst.joined([found.rating, rest.rating]))
    return found._replace(changes=tuple(changes))


def _of_group(
    before: Graph, after: Graph, group: Sequence[Change], reliance: Reliance, broken: Breakage | None
) -> tuple[Consequence, Reach | None]:
    first = group[0]
    if first.kind is Kind.METRIC_CHANGED:  # The table itself is as it was.
        rating = Rating(Severity.HIGH, metrics=tuple(name for change in group for name in change.affected))
        return Consequence(rating, tuple(group), Impact()), None
    # What a removed column fed is recorded only in the catalog that still had it.
    graph = before if first.kind.breaks and first.urn in before else after
    quiet = not first.kind.moves_data or first.urn not in graph
    reached = None if quiet else reach_of(graph, first.urn, group)
    impact = summarise(graph.catalog, reached) if reached else Impact()
    if first.kind.breaks:
        broken = broken or breakage(after.catalog, group)
        return _of_removals(group, impact, after, reliance, broken, graph.catalog), reached
    rating, proof = rate(first, impact, graph.catalog, reliance, reached), ""
    if first.kind is Kind.QUERY_BROKEN:
        rating = rating._replace(severity=Severity.HIGH, reason="")
        proof = f"The SQL of {graph.catalog.name(first.urn)} does not fit the tables that it reads."
    return Consequence(rating, tuple(group), impact, proof), reached


def _of_removals(
    removals: Sequence[Change],
    impact: Impact,
    graph: Graph,
    reliance: Reliance,
    broken: Breakage,
    last_seen: Catalog | None = None,
) -> Consequence:
    rating = rate_removal(removals[0], impact, graph, last_seen or graph.catalog, reliance, broken)
    if proof := _proof(removals, impact, graph):
        rating = rating._replace(severity=Severity.CRITICAL, reason="")
    failing = list(dict.fromkeys(reader.asset.name for reader in broken.failing))
    by_reader = (
        f"{listed(failing)} still {'read' if failing[1:] else 'reads'} what is gone." if failing else ""
    )
    return Consequence(rating, tuple(removals), impact, proof or by_reader, bool(proof), broken.readers)


def _proof(removals: Sequence[Change], reached: Impact, graph: Graph) -> str:
    """Says how a serving model reads what is gone, or a column still made from it. Empty if none does.

    `reached` is what the removed things fed, and `graph` the catalog now: once every use is repaired,
    nothing is proven.
    """
    catalog, urn = graph.catalog, removals[0].urn
    readers = [hit for hit in reached.hits(Audience.SERVING) if hit.reads]
    if not all(change.affected for change in removals):
        still_read = urn in catalog.dangling or (urn not in catalog.assets and catalog.downstreams(urn))
        return _depends(readers[0].asset.name, readers[0].reads) if readers and still_read else ""
    gone = really_gone(catalog, urn, [name for change in removals for name in change.affected])
    for hit in readers:
        for table, column in known_inputs(catalog, hit.asset.urn):
            if catalog.node(table) == catalog.node(urn):
                is_gone = column.casefold() in gone
            else:
                is_gone = (
                    column in hit.reads and bool(catalog.columns(table)) and not catalog.locate(table, column)
                )
            if is_gone:
                return f"The serving model {hit.asset.name} reads `{column}`, which is gone."
    # A column that is gone has a point in the graph only while an edge still names it.
    named = sorted(name for name in gone if urn in graph and graph.points(urn, name))
    still = summarise(catalog, reach(graph, urn, named), kept=1).hits(Audience.SERVING) if named else []
    return _depends(still[0].asset.name, still[0].reads) if still and still[0].reads else ""


def _depends(model: str, columns: Sequence[str]) -> str:
    read = listed([f"`{column}`" for column in columns])
    return f"The serving model {model} reads {read}, which depends on what is gone."
