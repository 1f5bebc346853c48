"""What a table or a column reaches, by which route, and where the catalog cannot tell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from analysis import urns
from analysis.assets import AssetType, Edge
from analysis.catalog import Catalog
from analysis.graph import Graph, Route, Walk
from analysis.serving import serving, serving_models
from analysis.twins import is_stand_in


class Via(StrEnum):
    COLUMN = "column"
    TABLE = "table"


class Gap(StrEnum):
    NO_COLUMN_LINEAGE = "no_column_lineage"
    NOT_IN_CATALOG = "not_in_catalog"
    NO_UPSTREAM = "no_upstream"


class Stop(NamedTuple):
    urn: str
    column: str


@dataclass(frozen=True, slots=True)
class Reached:
    urn: str
    via: Via
    hops: int
    columns: tuple[str, ...]
    path: tuple[Stop, ...]
    serving: bool | None
    serving_rule: str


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
    walks, widest = _walks(graph, urn, columns)
    named: dict[str, list[str]] = defaultdict(list)
    for point in graph.named_columns(widest, Route.TABLE).tolist():
        node, column = graph.describe(point)
        if column:
            named[node].append(column)
    found: dict[str, Reached] = {}
    for via, walk in walks.items():
        for node in graph.reached_nodes(walk):
            if node not in found and node != catalog.node(urn):
                end = graph.some(node)
                path = _path(graph, walk, end)
                found[node] = Reached(
                    node, via, int(walk.hops[end]), tuple(sorted(named[node])), path, *serving(catalog, node)
                )
    reached = sorted(found.values(), key=lambda item: (item.hops, item.urn))
    blind = [
        *_gaps_on_the_way(graph, urn, reached),
        *(s for s in cut_off_models(catalog) if s.urn not in found),
    ]
    return Reach(urn, tuple(columns), tuple(reached), tuple(blind))


def cut_off_models(catalog: Catalog) -> list[BlindSpot]:
    """Serving models that no walk can reach, because nothing records which table they learned from."""
    return [
        BlindSpot(
            model, Gap.NO_UPSTREAM, f"{catalog.name(model)} is serving, but no table is recorded upstream"
        )
        for model in serving_models(catalog)
        if not _has_table_upstream(catalog, model)
    ]


def _walks(graph: Graph, urn: str, columns: Sequence[str]) -> tuple[dict[Via, Walk], Walk]:
    """One walk for each route, strongest first, and the widest walk that still follows columns."""
    if not columns:
        starts = [graph.all(urn)]
        return {Via.COLUMN: graph.walk(starts, Route.WHOLE)}, graph.walk(starts, Route.TABLE)
    # A column that nothing describes still reaches whatever reads the table blindly.
    starts = [point for column in columns for point in graph.points(urn, column)] or [graph.some(urn)]
    # A cycle back to the table must not turn a question about one column into one about all of them.
    closed = [graph.all(urn)]
    walks = {via: graph.walk(starts, Route[via.name], closed) for via in Via}
    return walks, walks[Via.TABLE]


def _path(graph: Graph, walk: Walk, end: int) -> tuple[Stop, ...]:
    stops: list[Stop] = []
    for point in walk.trail(end):
        stop = Stop(*graph.describe(point))
        if not stops or stops[-1].urn != stop.urn:
            stops.append(stop)
    return tuple(stops)


def _gaps_on_the_way(graph: Graph, source: str, reached: Sequence[Reached]) -> Iterator[BlindSpot]:
    catalog = graph.catalog
    certain = {catalog.node(source), *(item.urn for item in reached if item.via is Via.COLUMN)}
    for item in reached:
        name, before = catalog.name(item.urn), item.path[-2].urn
        if item.via is Via.TABLE and before in certain and Edge(before, item.urn) in graph.opaque:
            reader = f"{name} ({urns.platform(item.urn) or 'run'})"
            summary = f"{reader} does not record which columns of {catalog.name(before)} it reads"
            yield BlindSpot(item.urn, Gap.NO_COLUMN_LINEAGE, summary)
        if not catalog.members(item.urn) and item.serving is None:
            yield BlindSpot(
                item.urn, Gap.NOT_IN_CATALOG, f"{name} is named in lineage but was never ingested"
            )


def _has_table_upstream(catalog: Catalog, model: str) -> bool:
    seen, waiting = {model}, [model]
    while waiting:
        for node in catalog.upstreams(waiting.pop()):
            if urns.entity_type(node) == AssetType.DATASET and not is_stand_in(node):
                return True
            if node not in seen:
                seen.add(node)
                waiting.append(node)
    return False
