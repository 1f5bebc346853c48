"""Whether a removal is proven to break a serving model."""

from collections.abc import Sequence

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs
from analysis.changes import Change
from analysis.graph import Graph
from analysis.graph.impact import Audience, Impact, summarise
from analysis.graph.reach import reach
from analysis.wording import listed


def proof(removals: Sequence[Change], reached: Impact, graph: Graph) -> str:
    """Says how a serving model reads what is gone, or a column still made from it. Empty if none does.

    `reached` is what the removed things fed, and `graph` the catalog now: once every use is repaired,
    nothing is proven.
    """
    catalog, urn = graph.catalog, removals[0].urn
    readers = [hit for hit in reached.hits(Audience.SERVING) if hit.reads]
    if not all(change.affected for change in removals):
        still_read = urn in catalog.dangling or (urn not in catalog.assets and catalog.downstreams(urn))
        return _depends(readers[0].asset.name, readers[0].reads) if readers and still_read else ""
    removed = (name for change in removals for name in change.affected)
    gone = {name.casefold() for name in removed if not _survives(catalog, urn, name)}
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


def _survives(catalog: Catalog, urn: str, name: str) -> bool:
    """Tells whether the warehouse still has a column that its dbt source has stopped listing."""
    real = (asset for asset in catalog.members(urn) if urns.platform(asset.urn) != "dbt")
    return not catalog.sql(urn) and any(c.name.casefold() == name.casefold() for a in real for c in a.columns)


def _depends(model: str, columns: Sequence[str]) -> str:
    read = listed([f"`{column}`" for column in columns])
    return f"The serving model {model} reads {read}, which depends on what is gone."
