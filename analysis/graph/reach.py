"""What a table or a column reaches, by which route, and where the catalog cannot tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, reduce
from itertools import groupby, pairwise
from operator import or_
from typing import NamedTuple

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import IntArray
from analysis.catalog.models import known_inputs
from analysis.catalog.serving import serving
from analysis.catalog.twins import is_mlflow_input
from analysis.changes import Change
from analysis.graph import INDIRECT, Graph, Link, Walk
from analysis.graph.index import FROM_CHANGE, pair


class Via(StrEnum):
    """The kind of route by which an asset is reached, strongest first."""

    COLUMN = "column"
    TABLE = "table"
    INDIRECT = "indirect"


ROUTES = {
    Via.COLUMN: Link.COLUMN,
    Via.TABLE: Link.COLUMN | Link.TABLE,
    Via.INDIRECT: Link.COLUMN | Link.TABLE | INDIRECT,
}
NO_LINEAGE = "a hop on the way has no column lineage"
_NO_LINK = Link(0)
_HOW = {
    Link.JOIN: "a join key in {}",
    Link.FILTER: "a filter in {}",
    Link.GROUP: "a grouping key in {}",
    Link.PARTITION: "a window's key in {}",
    Link.ORDER: "a sort key in {}",
    Link.UNRECORDED: "the SQL of {}",
    Link.ROWS: "the rows that {} reads",
    Link.FAN_OUT: "a join that can repeat rows in {}",
    Link.UNKNOWN_ROWS: "the rows that {} reads",
    Link.UNIQUE_JOIN: "a join that could repeat rows in {}",
}


@dataclass(frozen=True, slots=True)
class Reached:
    urn: str
    via: Via
    hops: int
    columns: tuple[str, ...]
    path: tuple[PathStep, ...]
    serving: bool | None
    serving_rule: str
    how: str = ""  # For an indirect route: "a join key in customers".
    certain: bool = True  # False if every route has a hop on which no column is known.
    reads: tuple[PathStep, ...] = ()  # The reached columns that a model is known to read.
    inputs_known: bool = False  # The model's inputs are known, and the reached columns can be told from them.


class Arrival(NamedTuple):
    """How a reach comes to some points of one node."""

    via: Via
    path: tuple[PathStep, ...]
    columns: tuple[str, ...]  # Those among the points that it is known to come to.
    how: str
    certain: bool


class BlindSpotReason(StrEnum):
    NO_COLUMN_LINEAGE = "no_column_lineage"
    UNREADABLE_SQL = "unreadable_sql"
    NOT_IN_CATALOG = "not_in_catalog"
    DELETED = "deleted"
    NO_UPSTREAM = "no_upstream"
    NO_MODEL = "no_model"
    NO_LINEAGE_OR_SIGNAL = "no_lineage_or_signal"


@dataclass(frozen=True, slots=True)
class BlindSpot:
    urn: str
    reason: BlindSpotReason
    summary: str


class RawBlindSpot(NamedTuple):
    """A blind spot before it is put in words. Of thousands, a card shows a few."""

    urn: str
    reason: BlindSpotReason
    other: str = ""  # The table that it reads or its reader, or why its SQL is unreadable.
    more: int = 0  # How many other assets it stands for.

    def worded(self, catalog: Catalog) -> BlindSpot:
        urn, name = self.urn, catalog.name(self.urn)
        names = f"{name} and {self.more:,} more" if self.more else name
        match self.reason:
            case BlindSpotReason.NO_COLUMN_LINEAGE if is_mlflow_input(urn):
                summary = f"MLflow does not record which columns of {catalog.name(self.other)} each run reads"
            case BlindSpotReason.NO_COLUMN_LINEAGE:
                reader = f"{name} ({urns.platform(urn) or urns.entity_type(urn)})"
                summary = f"{reader} does not record which columns of {catalog.name(self.other)} it reads"
            case BlindSpotReason.UNREADABLE_SQL:
                summary = f"{name} may join or filter on it: its SQL {self.other}"
            case BlindSpotReason.NOT_IN_CATALOG:
                summary = f"{name} is named in lineage but was never ingested"
            case BlindSpotReason.DELETED:
                summary = f"{name} was deleted, though {catalog.name(self.other)} still reads it"
            case BlindSpotReason.NO_UPSTREAM:
                state = "is" if serving(catalog, urn).serving else "may be"
                summary = f"{name} {state} serving, but no table is recorded upstream"
            case BlindSpotReason.NO_MODEL:
                summary = f"No model lists the feature {names}, so which models are affected is not known"
            case BlindSpotReason.NO_LINEAGE_OR_SIGNAL:
                summary = f"Nothing records what the model {names} learned from, or which version is serving"
        return BlindSpot(urn, self.reason, summary)


class Spread(NamedTuple):
    """How a change spreads, beyond what a question about its columns reaches."""

    from_rows: bool = False
    links: Link = _NO_LINK
    spared: frozenset[str] = frozenset()  # The assets that it is proved not to enter.


_PLAIN = Spread()


class Reach:
    """Everything downstream of a source, held as arrays because a hub reaches too many to list."""

    def __init__(self, graph: Graph, source: str, columns: Sequence[str], spread: Spread = _PLAIN) -> None:
        self.graph, self.source, self.columns = graph, source, tuple(columns)
        # A column that nothing describes still reaches whatever reads the table blindly.
        named = [point for column in columns for point in graph.points(source, column)]
        points = (named or [graph.some(source)]) + [graph.all(source)] * spread.from_rows
        # A cycle back to the table must not turn a question about one column into one about all of them.
        starts, closed = (points, [graph.all(source)]) if columns else ([graph.all(source)], [])
        for urn in filter(graph.__contains__, spread.spared):
            closed += [graph.some(urn), graph.all(urn), *graph.column_points(urn)]
        self._starts, self._closed, self._walked = starts, closed, dict[Link, Walk]()
        self._links = ROUTES[Via.INDIRECT] | spread.links
        by_table = {Via.COLUMN: ROUTES[Via.TABLE] | Link.WHOLE}
        routes = ROUTES | {Via.INDIRECT: self._links} if columns else by_table
        self._walks = list(map(self._walk, routes.values()))
        self._sure = self._walk(self._links & ~(Link.TABLE | Link.UNKNOWN_ROWS))
        self._widest = self._walk(self._links)
        size = len(graph.nodes)
        self._via, self._hops = np.zeros(size, dtype=np.int8), np.zeros(size, dtype=np.int32)
        for via, walk in reversed(list(enumerate(self._walks))):
            if not via or walk is not self._walks[via - 1]:
                nodes = graph.reached_nodes(walk)
                self._via[nodes], self._hops[nodes] = via, walk.hops[2 * nodes]
        self._hops[graph.number(source)] = 0
        nodes = np.flatnonzero(self._hops)
        self.numbers = np.sort(pair(self._hops[nodes], nodes)) & 0xFFFFFFFF  # Nearest first.
        readers, inputs = graph.inputs
        self.reads, self.inputs_known = np.zeros(size, dtype=bool), np.zeros(size, dtype=bool)
        self.inputs_known[readers] = True
        for reading, read in (graph.inputs, graph.nested_inputs):
            self.inputs_known[reading[self._widest.hops[read] >= 0]] = False
        self.reads[readers[self._sure.hops[inputs] >= 0]] = True
        self.inputs_known |= self.reads
        self.certain = self.reads | (not columns)
        self.certain[graph.reached_nodes(self._sure)] = True

    @cached_property
    def reached(self) -> tuple[Reached, ...]:
        return tuple(map(self.item, self.numbers.tolist()))

    @cached_property
    def blind_spots(self) -> tuple[BlindSpot, ...]:
        return tuple(spot.worded(self.graph.catalog) for spot in self.unseen)

    @cached_property
    def unseen(self) -> list[RawBlindSpot]:
        unreached = (model for model in self.graph.cut_off if not self._has(model))
        cut_off = (RawBlindSpot(model, BlindSpotReason.NO_UPSTREAM) for model in unreached)
        return [*self._blind_hops(), *self._unknown_assets(), *self._unlinked(), *cut_off]

    @property
    def serving_models(self) -> list[int]:
        """Return the numbers of the reached models that are serving, or possibly serving."""
        states = self.graph.serving.items()
        return [number for number, serves in states if serves is not False and self._hops[number]]

    def item(self, number: int) -> Reached:
        graph, node, end = self.graph, self.graph.nodes[number], 2 * number
        via, walk = list(Via)[self._via[number]], self._walks[self._via[number]]
        points = graph.column_points(node)
        marked = np.flatnonzero(self._named[points.start : points.stop]) + points.start
        named = (graph.describe(point)[1] for point in marked.tolist())
        inputs = dict.fromkeys(known_inputs(graph.catalog, node)) if self.reads[number] else ()
        return Reached(
            *(node, via, int(self._hops[number]), tuple(sorted(filter(None, named))), path(graph, walk, end)),
            *serving(graph.catalog, node),
            how=how(graph, walk, end) if via is Via.INDIRECT else "",
            certain=bool(self.certain[number]),
            reads=tuple(stop for stop in inputs if (self._sure.hops[graph.points(*stop)] >= 0).any()),
            inputs_known=bool(self.inputs_known[number]),
        )

    def touches(self, urn: str) -> bool:
        """Say whether the asset is the source, or is reached."""
        return self._has(urn) or self.graph.catalog.node(urn) == self.graph.catalog.node(self.source)

    def arrival(self, points: Sequence[int]) -> Arrival | None:
        """Return the surest route to any of these points of one node, or None if there is none."""
        for via, walk, is_certain in self._routes:
            if found := [point for point in points if walk.hops[point] >= 0]:
                graph, end = self.graph, min(found, key=walk.hops.__getitem__)
                named = (graph.describe(point)[1] for point in points if self._sure.hops[point] >= 0)
                route = how(graph, walk, end) if via is Via.INDIRECT else ""
                return Arrival(via, path(graph, walk, end), tuple(filter(None, named)), route, is_certain)
        return None

    @cached_property
    def _routes(self) -> list[tuple[Via, Walk, bool]]:
        """List the walks that tell columns apart, surest first, each with whether it is certain."""
        routes = [
            (Via.COLUMN, self._walk(ROUTES[Via.COLUMN]), True),
            (Via.INDIRECT, self._sure, True),
            # All of a table flows through a hop without column lineage, whichever columns that reads.
            (Via.TABLE if self.columns else Via.COLUMN, self._walk(ROUTES[Via.TABLE]), not self.columns),
            (Via.INDIRECT, self._walk(self._links & ~Link.UNKNOWN_ROWS), not self.columns),
        ]
        widest = self._widest if self.columns else self._walk(self._links | FROM_CHANGE)
        return [*routes, (Via.INDIRECT, widest, False)]

    def _walk(self, links: Link) -> Walk:
        if (links := links & self.graph.link_kinds) not in self._walked:
            self._walked[links] = self.graph.walk(self._starts, links, self._closed)
        return self._walked[links]

    @cached_property
    def _named(self) -> IntArray:
        return self.graph.named_points(self._widest, self._links)

    def _has(self, urn: str) -> bool:
        return urn in self.graph and bool(self._hops[self.graph.number(urn)])

    def _blind_hops(self) -> Iterator[RawBlindSpot]:
        """Yield each path's first hop without column lineage, unless the models behind have known inputs."""
        graph, unsure = self.graph, self.numbers[~(self.certain | self.inputs_known)[self.numbers]]
        before = np.zeros(len(unsure), dtype=np.int64)
        for via, walk in enumerate(self._walks):
            on_route = self._via[unsure] == via
            before[on_route] = _nodes_before(graph, walk, unsure[on_route])
        is_first = (self.certain & ~self.reads)[before] | (before == graph.number(self.source))
        blind = is_first & np.isin(pair(before, unsure), graph.index.opaque)
        for number, table in zip(unsure[blind].tolist(), before[blind].tolist(), strict=True):
            if not (is_mlflow_input(urn := graph.nodes[number]) and number in self._explained):
                yield RawBlindSpot(urn, BlindSpotReason.NO_COLUMN_LINEAGE, graph.nodes[table])

    @cached_property
    def _explained(self) -> set[int]:
        """Return the nodes that lie on paths only to models whose inputs are known."""
        on_paths: tuple[set[int], set[int]] = set(), set()
        for model in filter(self._hops.__getitem__, self.graph.serving):
            trail = self._walks[self._via[model]].trail(2 * model)
            on_paths[bool(self.inputs_known[model])].update(self.graph.owner[trail].tolist())
        return on_paths[True] - on_paths[False]

    def _unlinked(self) -> Iterator[RawBlindSpot]:
        """Yield one spot for the reached features that no model lists, and one for models out of sight."""
        graph, features = self.graph, self.graph.unlisted_features
        if len(ends := features[(self._hops[features] > 0) | (features == graph.number(self.source))]):
            yield RawBlindSpot(graph.nodes[ends[0]], BlindSpotReason.NO_MODEL, more=len(ends) - 1)
        if models := [model for model in graph.unplaced_models if not self.touches(model)]:
            yield RawBlindSpot(models[0], BlindSpotReason.NO_LINEAGE_OR_SIGNAL, more=len(models) - 1)

    def _unknown_assets(self) -> Iterator[RawBlindSpot]:
        graph, catalog = self.graph, self.graph.catalog
        for node, reason in graph.index.unreadable.items() if self.columns else ():
            if any(map(self.touches, catalog.upstreams(node))):
                yield RawBlindSpot(node, BlindSpotReason.UNREADABLE_SQL, reason)
        for number in self.numbers[np.isin(self.numbers, graph.never_ingested)].tolist():
            if serving(catalog, graph.nodes[number]).serving is None:
                yield RawBlindSpot(graph.nodes[number], BlindSpotReason.NOT_IN_CATALOG)
        for urn, readers in catalog.dangling.items():
            if any(self.touches(edge.source) for edge in catalog.assets[urn].edges):
                yield RawBlindSpot(urn, BlindSpotReason.DELETED, readers[0])


def reach(graph: Graph, urn: str, columns: Sequence[str] = ()) -> Reach:
    """Walk down from the given columns of `urn`, or from all of it."""
    return Reach(graph, urn, columns)


def reach_of(graph: Graph, urn: str, changes: Sequence[Change]) -> Reach:
    """Walk down from the columns and rows that the changes affect, also through joins that can fan out."""
    is_narrow = all(change.affected for change in changes)
    names = (name for change in changes for name in change.affected) if is_narrow else ()
    # A field that only the SQL names is in the graph as its struct.
    columns = [
        name if graph.points(urn, name) or not graph.points(urn, struct := name.partition(".")[0]) else struct
        for name in names
    ]
    spared = frozenset(changes[0].spared).intersection(*(change.spared for change in changes))
    links = reduce(or_, map(links_from, changes))
    return Reach(graph, urn, columns, Spread(any(change.moves_rows for change in changes), links, spared))


def links_from(change: Change) -> Link:
    """Return the links by which a change spreads, beyond those of any question about its columns."""
    if change.kind.breaks:
        return _NO_LINK  # What reads a column that is gone fails, and repeats nothing.
    # A join to a table that has just become unique cannot fan out now, but may have done so before.
    return FROM_CHANGE | Link.UNIQUE_JOIN if change.gains_key else FROM_CHANGE


def path(graph: Graph, walk: Walk, end: int) -> tuple[PathStep, ...]:
    """Return the steps of the walk to a point, each asset by the column at which it was entered."""
    steps = (PathStep(*graph.describe(point)) for point in walk.trail(end))
    return tuple(next(of_asset) for _, of_asset in groupby(steps, key=lambda step: step.urn))


def how(graph: Graph, walk: Walk, end: int) -> str:
    """Describe the first step on the path that is no recorded column edge, such as a join key."""
    for source, point in pairwise(walk.trail(end)):
        if (link := walk.link_into(point)) is Link.ROWS:
            link = _clause_behind(graph, source, point)
        if link in _HOW:
            return _HOW[link].format(graph.catalog.name(graph.describe(point)[0]))
    return ""


def _clause_behind(graph: Graph, source: int, rows: int) -> Link:
    """Return the kind of clause by which a point decides a table's rows, as its links to the columns show."""
    across = graph.index.across
    row = across.row(source)
    kinds = across.kinds[row][graph.owner[across.targets[row]] == graph.owner[rows]]
    return Link(int(kinds[kinds >= Link.JOIN].min(initial=Link.ROWS)))


def _nodes_before(graph: Graph, walk: Walk, nodes: IntArray) -> IntArray:
    """Return the node from which the walk came to each."""
    places = walk.hops.place[2 * nodes]
    while (inside := (owners := graph.owner[walk.visited[places]]) == nodes).any():
        places[inside] = walk.parents[places[inside]]
    return np.asarray(owners)
