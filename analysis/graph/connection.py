"""Whether one asset or column reaches another: by which path, or what keeps the catalog from telling."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving
from analysis.graph.names import Target
from analysis.graph.reach import NO_LINEAGE, BlindSpotReason, Reach


@dataclass(frozen=True, slots=True)
class Connection:
    source: Target
    end: Target
    path: tuple[PathStep, ...] = ()  # Empty if the catalog records none.
    how: str = ""  # For an indirect route: "a join key in customers".
    doubt: str = ""  # Why it may not be reached, though there is a path.
    blind_spots: tuple[str, ...] = ()  # Why it may be reached, though there is none.


def connection(reach: Reach, source: Target, end: Target) -> Connection:
    """Looks for `end` in the reach of `source`."""
    graph = reach.graph
    if urns.entity_type(end.urn) == AssetType.MODEL_GROUP:
        versions = filter(reach.touches, graph.catalog.upstreams(end.urn, AssetType.MODEL))
        if found := [connection(reach, source, Target(urn)) for urn in versions if urn != source.urn]:
            return min(
                found, key=lambda one: (bool(one.doubt), not serving(graph.catalog, one.end.urn).serving)
            )
    if end.column:
        # What reaches the table by a hop with no column lineage may reach any of its columns.
        points = graph.points(end.urn, end.column) or [graph.some(end.urn)]
        if arrival := reach.arrival([*points, graph.all(end.urn)]):
            doubt = "" if arrival.certain else NO_LINEAGE
            return Connection(source, end, arrival.path, arrival.how, doubt)
    elif reach.touches(end.urn):
        item, doubt = reach.item(graph.number(end.urn)), ""
        if not item.certain:
            unused = "it reads the table, but is not known to use this column"
            doubt = unused if item.inputs_known else NO_LINEAGE
        return Connection(source, end, item.path, item.how, doubt)
    return Connection(source, end, blind_spots=tuple(dict.fromkeys(_blind_spots(reach, end.urn))))


def _blind_spots(reach: Reach, end: str) -> Iterator[str]:
    """Yields each gap in what lies above `end`, behind which the source could be."""
    catalog = reach.graph.catalog
    above = [catalog.node(end), *catalog.ancestors(end, lambda _: True)]
    yield from filter(None, (_gap(catalog, node) for node in above if not reach.touches(node)))
    nodes = set(above)
    for spot in reach.unseen:
        is_above = spot.urn in nodes or (spot.reason is BlindSpotReason.DELETED and spot.other in nodes)
        is_loose_end = spot.reason is BlindSpotReason.NO_MODEL and urns.entity_type(end) == AssetType.MODEL
        if (is_above and spot.reason is not BlindSpotReason.NO_UPSTREAM) or is_loose_end:
            yield spot.worded(catalog).summary


def _gap(catalog: Catalog, node: str) -> str:
    name = catalog.name(node)
    if not catalog.members(node):
        return f"{name} is named in lineage but was never ingested"
    is_source_table = urns.entity_type(node) == AssetType.DATASET and not catalog.sql(node)
    return "" if is_source_table or catalog.upstreams(node) else f"Nothing records what {name} reads"
