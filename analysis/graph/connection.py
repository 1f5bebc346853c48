"""Whether one asset or column reaches another: by which path, or what keeps the catalog from telling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving
from analysis.graph.names import Target
from analysis.graph.reach import NO_LINEAGE, BlindSpotReason, Reach
from analysis.graph.upstream import ancestry, gap, untraced_spot


class ConnectionVerdict(StrEnum):
    """Whether the source reaches the end, from the most connected to the least."""

    YES = "yes"
    POSSIBLY = "possibly"
    UNKNOWN = "unknown"
    NO = "no"

    @classmethod
    def of(cls, path: Sequence[PathStep], doubt: str, blind_spots: Sequence[str]) -> "ConnectionVerdict":
        if path:
            return cls.POSSIBLY if doubt else cls.YES
        return cls.UNKNOWN if blind_spots else cls.NO


@dataclass(frozen=True, slots=True)
class Connection:
    source: Target
    end: Target
    path: tuple[PathStep, ...] = ()  # Empty if the catalog records none.
    how: str = ""  # For an indirect route: "a join key in customers".
    doubt: str = ""  # Why it may not be reached, though there is a path.
    blind_spots: tuple[str, ...] = ()  # Why it may be reached, though there is none.

    @property
    def verdict(self) -> ConnectionVerdict:
        return ConnectionVerdict.of(self.path, self.doubt, self.blind_spots)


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
            doubt = "" if arrival.certain and arrival.columns else NO_LINEAGE
            return Connection(source, end, arrival.path, arrival.how, doubt)
    elif reach.touches(end.urn):
        item, doubt = reach.item(graph.number(end.urn)), ""
        if not item.certain:
            unused = "it reads the table, but is not known to use this column"
            doubt = unused if item.inputs_known else NO_LINEAGE
        return Connection(source, end, item.path, item.how, doubt)
    spots = (*_blind_spots(reach, end.urn), *_untraced(reach, end))
    return Connection(source, end, blind_spots=tuple(dict.fromkeys(spots)))


def _blind_spots(reach: Reach, end: str) -> Iterator[str]:
    """Yields each gap in what lies above `end`, behind which the source could be."""
    catalog = reach.graph.catalog
    above = [catalog.node(end), *catalog.ancestors(end, lambda _: True)]
    # What is reached by one route may be reached in other columns by a table that its lineage lacks.
    gaps = (gap(catalog, node) for node in above if node != catalog.node(reach.source))
    yield from (spot.summary for spot in gaps if spot)
    if len(above) == 1 and not (catalog.downstreams(end) or gap(catalog, above[0])):
        yield f"No lineage is recorded for {catalog.name(end)}"
    nodes = set(above)
    for spot in reach.unseen:
        is_above = spot.urn in nodes or (spot.reason is BlindSpotReason.DELETED and spot.other in nodes)
        is_loose_end = spot.reason is BlindSpotReason.NO_MODEL and urns.entity_type(end) == AssetType.MODEL
        if (is_above and spot.reason is not BlindSpotReason.NO_UPSTREAM) or is_loose_end:
            yield spot.worded(catalog).summary


def _untraced(reach: Reach, end: Target) -> Iterator[str]:
    """Yields each column above `end` that has no lineage, in a table that the source's table feeds."""
    graph = reach.graph
    if end.column and (columns := ancestry(graph, end).untraced):
        below = Reach(graph, reach.source, ())
        yield from (untraced_spot(graph.catalog, step).summary for step in columns if below.touches(step.urn))


def origins(catalog: Catalog, target: Target) -> list[Target]:
    """Returns what to walk down from. What a model group feeds, it feeds through its versions."""
    if urns.entity_type(target.urn) != AssetType.MODEL_GROUP:
        return [target]
    versions = catalog.upstreams(target.urn, AssetType.MODEL)
    return [target, *(Target(urn) for urn in versions if catalog.downstreams(urn) != [target.urn])]
