"""What a table or a column reaches, by which route, and where the catalog cannot tell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from analysis import urns
from analysis.assets import AssetType, Edge, Stop
from analysis.graph import INDIRECT, Graph, Link, Walk
from analysis.models import known_inputs
from analysis.serving import serving
from analysis.twins import is_stand_in


class Via(StrEnum):
    """Strongest first."""

    COLUMN = "column"
    TABLE = "table"
    INDIRECT = "indirect"


ROUTES = {
    Via.COLUMN: Link.COLUMN,
    Via.TABLE: Link.COLUMN | Link.TABLE,
    Via.INDIRECT: Link.COLUMN | Link.TABLE | INDIRECT,
}
_HOW = {
    Link.JOIN: "a join key in {}",
    Link.FILTER: "a filter in {}",
    Link.GROUP: "a grouping key in {}",
    Link.PARTITION: "a window's key in {}",
    Link.ORDER: "a sort key in {}",
    Link.UNRECORDED: "the SQL of {}",
}


class Gap(StrEnum):
    NO_COLUMN_LINEAGE = "no_column_lineage"
    UNREADABLE_SQL = "unreadable_sql"
    NOT_IN_CATALOG = "not_in_catalog"
    DELETED = "deleted"
    NO_UPSTREAM = "no_upstream"


@dataclass(frozen=True, slots=True)
class Reached:
    urn: str
    via: Via
    hops: int
    columns: tuple[str, ...]
    path: tuple[Stop, ...]
    serving: bool | None
    serving_rule: str
    how: str = ""  # For an indirect route: "a join key in customers".
    certain: bool = True  # False if every route has a hop on which no column is known.
    reads: tuple[Stop, ...] = ()  # The reached columns that a model is known to read.
    inputs_known: bool = False  # The model's inputs are known, and the reached columns can be told from them.


@dataclass(frozen=True, slots=True)
class BlindSpot:
    urn: str
    reason: Gap
    summary: str


@dataclass(frozen=True, slots=True)
class Reach:
    source: str
    columns: tuple[str, ...]
    reached: tuple[Reached, ...]
    blind_spots: tuple[BlindSpot, ...]


def reach(graph: Graph, urn: str, columns: Sequence[str] = ()) -> Reach:
    """Walk down from the given columns of `urn`, or from all of it. Nearest first."""
    catalog = graph.catalog
    # A column that nothing describes still reaches whatever reads the table blindly.
    points = [point for column in columns for point in graph.points(urn, column)] or [graph.some(urn)]
    # A cycle back to the table must not turn a question about one column into one about all of them.
    starts, closed = (points, [graph.all(urn)]) if columns else ([graph.all(urn)], [])
    sure, widest = (
        graph.walk(starts, links, closed) for links in (Link.COLUMN | INDIRECT, ROUTES[Via.INDIRECT])
    )
    if columns:
        walks = {
            via: widest if via is Via.INDIRECT else graph.walk(starts, ROUTES[via], closed) for via in Via
        }
    else:
        walks = {Via.COLUMN: graph.walk(starts, ROUTES[Via.TABLE] | Link.WHOLE)}
    named: dict[str, list[str]] = defaultdict(list)
    for node, column in map(graph.describe, graph.named_columns(widest).tolist()):
        named[node] += [column] if column else []
    found: dict[str, Reached] = {}
    for via, walk in walks.items():
        for node in graph.reached_nodes(walk):
            if node not in found and node != catalog.node(urn):
                end = graph.some(node)
                reads, told_apart = _model_reads(graph, node, sure, widest)
                found[node] = Reached(
                    *(node, via, int(walk.hops[end]), tuple(sorted(named[node])), path(graph, walk, end)),
                    *serving(catalog, node),
                    how=how(graph, walk, end) if via is Via.INDIRECT else "",
                    certain=not columns or bool(reads) or bool(sure.hops[end] >= 0),
                    reads=reads,
                    inputs_known=told_apart,
                )
    reached = sorted(found.values(), key=lambda item: (item.hops, item.urn))
    blind = [*_blind_hops(graph, urn, reached), *_unknown_assets(graph, urn, reached, bool(columns))]
    blind += [spot for spot in cut_off_models(graph) if spot.urn not in found]
    return Reach(urn, tuple(columns), tuple(reached), tuple(blind))


def path(graph: Graph, walk: Walk, end: int) -> tuple[Stop, ...]:
    stops: list[Stop] = []
    for point in walk.trail(end):
        stop = Stop(*graph.describe(point))
        if not stops or stops[-1].urn != stop.urn:
            stops.append(stop)
    return tuple(stops)


def how(graph: Graph, walk: Walk, end: int) -> str:
    """The first step of a downstream walk's path that is not a recorded one."""
    for point in walk.trail(end):
        if (link := Link(int(walk.link[point]))) in _HOW:
            return _HOW[link].format(graph.catalog.name(graph.describe(point)[0]))
    return ""


def cut_off_models(graph: Graph) -> list[BlindSpot]:
    said = "is serving, but no table is recorded upstream"
    return [
        BlindSpot(model, Gap.NO_UPSTREAM, f"{graph.catalog.name(model)} {said}") for model in graph.cut_off
    ]


def _model_reads(graph: Graph, node: str, sure: Walk, widest: Walk) -> tuple[tuple[Stop, ...], bool]:
    if urns.entity_type(node) not in (AssetType.MODEL, AssetType.FEATURE):
        return (), False
    inputs = {stop: graph.points(*stop) for stop in known_inputs(graph.catalog, node)}
    reads = tuple(stop for stop, points in inputs.items() if any(sure.hops[point] >= 0 for point in points))
    placed = [point for points in inputs.values() for point in points]
    return reads, bool(reads) or (bool(placed) and all(widest.hops[point] < 0 for point in placed))


def _blind_hops(graph: Graph, source: str, reached: Sequence[Reached]) -> Iterator[BlindSpot]:
    """Only the first such hop on a path, and none behind which every model's inputs are known."""
    catalog = graph.catalog
    certain = {catalog.node(source), *(item.urn for item in reached if item.certain and not item.reads)}
    models = [item for item in reached if urns.entity_type(item.urn) == AssetType.MODEL]
    explained = {stop.urn for item in models if item.inputs_known for stop in item.path}
    explained -= {stop.urn for item in models if not item.inputs_known for stop in item.path}
    for item in reached:
        before = item.path[-2].urn
        if (
            not (item.certain or item.inputs_known)
            and before in certain
            and Edge(before, item.urn) in graph.opaque
        ):
            table = catalog.name(before)
            if not is_stand_in(item.urn):
                reader = f"{catalog.name(item.urn)} ({urns.platform(item.urn) or urns.entity_type(item.urn)})"
                yield BlindSpot(
                    item.urn,
                    Gap.NO_COLUMN_LINEAGE,
                    f"{reader} does not record which columns of {table} it reads",
                )
            elif item.urn not in explained:
                yield BlindSpot(
                    item.urn,
                    Gap.NO_COLUMN_LINEAGE,
                    f"MLflow does not record which columns of {table} each run reads",
                )


def _unknown_assets(
    graph: Graph, source: str, reached: Sequence[Reached], by_column: bool
) -> Iterator[BlindSpot]:
    catalog = graph.catalog
    touched = {catalog.node(source), *(item.urn for item in reached)}
    for node, reason in graph.derivation.unreadable.items():
        if by_column and not touched.isdisjoint(catalog.upstreams(node)):
            yield BlindSpot(
                node, Gap.UNREADABLE_SQL, f"{catalog.name(node)} may join or filter on it: its SQL {reason}"
            )
    for item in reached:
        if not catalog.members(item.urn) and item.serving is None:
            yield BlindSpot(
                item.urn,
                Gap.NOT_IN_CATALOG,
                f"{catalog.name(item.urn)} is named in lineage but was never ingested",
            )
    for urn, readers in catalog.dangling.items():
        if any(catalog.node(edge.source) in touched for edge in catalog.assets[urn].edges):
            summary = f"{catalog.name(urn)} was deleted, though {catalog.name(readers[0])} still reads it"
            yield BlindSpot(urn, Gap.DELETED, summary)
