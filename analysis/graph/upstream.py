"""Where an asset, a column or a metric comes from, by which paths, and where the catalog cannot tell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from itertools import count, groupby
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep, Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import may_serve
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import INDIRECT, VALUE, Graph, Link
from analysis.graph.metric_reads import MetricRead
from analysis.graph.names import Target
from analysis.graph.reach import BlindSpot, BlindSpotReason, RawBlindSpot, Via
from analysis.graph.unlinked import is_static, unlinked_summary
from analysis.wording import listed


class Route(NamedTuple):
    """How something upstream bears on the subject. The surest sorts first."""

    is_indirect: bool = False  # Only through a join, filter, grouping or the rows that are counted.
    is_unsure: bool = False  # A hop on the way has no column lineage.

    def then(self, hop: "Route") -> "Route":
        return Route(self.is_indirect or hop.is_indirect, self.is_unsure or hop.is_unsure)

    @property
    def via(self) -> Via:
        return Via.INDIRECT if self.is_indirect else Via.TABLE if self.is_unsure else Via.COLUMN


_SURE, _UNSURE = Route(), Route(is_unsure=True)


@dataclass(frozen=True, slots=True)
class Source:
    urn: str
    columns: tuple[str, ...]  # Empty if it is the whole asset, or which columns is not known.
    route: Route
    point: int  # Where its surest path begins, for `Ancestry.path`.


class _Visit(NamedTuple):
    route: Route
    reader: int | None  # The next point on the way to the subject.


class Ancestry:
    """Everything upstream of a subject.

    It follows columns while it can. Above a hop with no column lineage it follows whole assets, each
    of which stands as its point *some*.
    """

    def __init__(self, graph: Graph, starts: Iterable[tuple[int, Route]], subject: str = "") -> None:
        """`subject` is the node that the starts belong to. A metric has none: they are what it reads."""
        self.graph, self._subject, self._starts = graph, subject, list(starts)
        self._visits: dict[int, _Visit] = {}  # The surest first, and then the nearest.
        self._ends: list[int] = []
        self._blind_hops: dict[RawBlindSpot, None] = {}
        self.untraced: dict[PathStep, None] = {}  # The columns that their table's column lineage leaves out.
        order = count()
        waiting: list[tuple[Route, int, int, int, int | None]]
        waiting = sorted((route, 0, next(order), point, None) for point, route in self._starts)
        while waiting:
            route, hops, _, point, reader = heappop(waiting)
            if point not in self._visits:
                self._visits[point] = _Visit(route, reader)
                inputs = self._inputs(point)
                if not (inputs or graph.feeders(self._node(point))):
                    self._ends.append(point)
                for source, hop in inputs:
                    if source not in self._visits:
                        heappush(waiting, (route.then(hop), hops + 1, next(order), source, point))

    @cached_property
    def roots(self) -> tuple[Source, ...]:
        """The assets at which recorded lineage begins, the surest and nearest first."""
        return self._sources(self._ends)

    @cached_property
    def direct(self) -> tuple[Source, ...]:
        """The nearest tables, looking through the charts, jobs, features and runs in between."""
        found, waiting = dict[int, None](), [point for point, _ in self._starts]
        seen = set(waiting)
        for point in waiting:
            node = self._node(point)
            if node != self._subject and self._is_table(node):
                found[point] = None
            else:
                fresh = dict.fromkeys(source for source, _ in self._inputs(point) if source not in seen)
                seen.update(fresh)
                waiting += fresh
        return self._sources(point for point in self._visits if point in found)

    @cached_property
    def columns(self) -> list[PathStep]:
        """The columns that its values pass through, the nearest first, without those of root sources."""
        ends = set(self._ends)
        points = (point for point, visit in self._visits.items() if not visit.route.is_indirect)
        return [
            step
            for point in points
            if (step := PathStep(*self.graph.describe(point))).column
            and (point not in ends or self.graph.catalog.sql(step.urn))
        ]

    @cached_property
    def blind_spots(self) -> tuple[BlindSpot, ...]:
        catalog, unreadable = self.graph.catalog, self.graph.index.unreadable
        nodes = dict.fromkeys(map(self._node, self._visits))
        by_column = dict.fromkeys(self._node(point) for point in self._visits if not self._is_whole(point))
        deleted = (
            RawBlindSpot(urn, BlindSpotReason.DELETED, reader)
            for urn, readers in catalog.dangling.items()
            for reader in [each for each in readers if each in nodes][:1]
        )
        return (
            *filter(None, (gap(catalog, node) for node in nodes)),
            *(spot.worded(catalog) for spot in (*deleted, *self._blind_hops)),
            *(untraced_spot(catalog, step) for step in self.untraced),
            *(
                BlindSpot(
                    node,
                    BlindSpotReason.UNREADABLE_SQL,
                    f"{catalog.name(node)} may join or filter on more: its SQL {unreadable[node]}",
                )
                for node in by_column
                if node in unreadable
            ),
        )

    def ref(self, urn: str) -> Ref:
        """Names an asset, with its platform if another on the way has the same name, as copies often do."""
        ref = self.graph.catalog.ref(urn)
        is_shared = ref.platform and self._namesakes[ref.name.casefold()] > 1
        return replace(ref, name=f"{ref.platform}:{ref.name}") if is_shared else ref

    @cached_property
    def _namesakes(self) -> Counter[str]:
        nodes = (node for node in {*map(self._node, self._visits)} if not is_mlflow_input(node))
        return Counter(self.graph.catalog.name(node).casefold() for node in nodes)

    def path(self, source: Source) -> tuple[PathStep, ...]:
        """Returns the steps from a source down to the subject, or to the table that a metric reads."""
        return tuple(step for step, _ in self.stops(source))

    def stops(self, source: Source) -> list[tuple[PathStep, Route]]:
        """Returns the same steps, each with how it bears on the subject."""
        stops, point = [], source.point
        while True:
            route, reader = self._visits[point]
            stops.append((PathStep(*self.graph.describe(point)), route))
            if reader is None:
                return [next(same) for _, same in groupby(stops, key=lambda stop: stop[0])]
            point = reader

    def _inputs(self, point: int) -> list[tuple[int, Route]]:
        graph, node = self.graph, self._node(point)
        if self._is_whole(point):
            return self._whole_inputs(node)
        rows = graph.all(node)
        links = [*graph.links_into(rows), *(graph.links_into(point) if point != rows else ())]
        found = []
        for source, link in links:
            if link & (VALUE | INDIRECT | Link.TABLE):
                # An edge from a whole table says no more than a hop without column lineage.
                is_unsure = link is Link.TABLE or self._is_whole(source)
                found.append((source, Route(not link & (VALUE | Link.TABLE), is_unsure)))
                if self._is_whole(source):
                    spot = RawBlindSpot(node, BlindSpotReason.NO_COLUMN_LINEAGE, self._node(source))
                    self._blind_hops[spot] = None
        column = graph.describe(point)[1]
        if column and all(route.is_indirect for _, route in found):
            unexplained = [self._node(source) for source, link in links if link is Link.UNKNOWN_ROWS]
            if unexplained:
                self.untraced[PathStep(node, column)] = None
                found += [(graph.some(table), _UNSURE) for table in unexplained]
        return found

    def _whole_inputs(self, node: str) -> list[tuple[int, Route]]:
        graph, catalog = self.graph, self.graph.catalog
        feeders, kind = graph.feeders(node), urns.entity_type(node)
        if kind == AssetType.MODEL_GROUP:
            feeders.sort(key=lambda version: not may_serve(catalog, version))
        # A feature reads the column that is named like it, as `known_inputs` has it.
        name = catalog.name(node) if node == self._subject and kind == AssetType.FEATURE else ""
        return [
            (point, _SURE)
            for feeder in feeders
            for point in (name and graph.points(feeder, name)) or [graph.some(feeder)]
        ]

    def _sources(self, points: Iterable[int]) -> tuple[Source, ...]:
        """Merges each node's points into one source, with the columns that bear on it most surely."""
        by_node: dict[str, list[int]] = {}
        for point in points:
            by_node.setdefault(self._node(point), []).append(point)
        sources = []
        for node, found in by_node.items():
            route = self._visits[found[0]].route
            surest = [point for point in found if self._visits[point].route == route]
            named = [point for point in surest if self.graph.describe(point)[1]]
            if any(map(self._is_whole, surest)):
                named = []
            columns = tuple(self.graph.describe(point)[1] for point in named)
            if node != self._subject or self._visits[surest[0]].reader is not None:
                sources.append(Source(node, columns, route, (named or surest)[0]))
        return tuple(sources)

    def _is_table(self, node: str) -> bool:
        is_stand_in = is_mlflow_input(node) and bool(self.graph.feeders(node))
        return urns.entity_type(node) == AssetType.DATASET and not is_stand_in

    def _is_whole(self, point: int) -> bool:
        return point == 2 * int(self.graph.owner[point])

    def _node(self, point: int) -> str:
        return self.graph.nodes[int(self.graph.owner[point])]


def ancestry(graph: Graph, target: Target) -> Ancestry:
    """Walks up from a column, or from all of an asset."""
    urn = target.urn
    points = (graph.points(urn, target.column) or [graph.all(urn)]) if target.column else [graph.some(urn)]
    return Ancestry(graph, [(point, _SURE) for point in points], graph.catalog.node(urn))


def metric_ancestry(graph: Graph, reads: Sequence[MetricRead]) -> Ancestry:
    """Walks up from what a metric reads."""
    starts, by_column = [], {read.table for read in reads if read.columns}
    for read in reads:
        route, whole = Route(is_unsure=bool(read.doubt)), graph.some(read.table)
        points = [graph.points(read.table, column) for column in sorted(read.columns)]
        starts += [(point, route) for each in points for point in each]
        if read.table not in by_column:
            starts.append((whole, route))
        elif read.open_because or not all(points):
            starts.append((whole, _UNSURE))
    return Ancestry(graph, starts)


def gap(catalog: Catalog, node: str) -> BlindSpot | None:
    """Says why more may lie above a node than the catalog records. A plain source table is no gap."""
    if not catalog.members(node):
        return RawBlindSpot(node, BlindSpotReason.NOT_IN_CATALOG).worded(catalog)
    if catalog.upstreams(node):
        summary = unlinked_summary(catalog, node)
        return BlindSpot(node, BlindSpotReason.NOT_IN_CATALOG, summary) if summary else None
    if is_static(catalog, node):
        return None
    if is_mlflow_input(node):
        summary = f"Nothing records which table the MLflow input {catalog.name(node)} was read from"
    elif urns.entity_type(node) != AssetType.DATASET or is_derived(catalog, node):
        summary = f"Nothing records what {catalog.name(node)} reads"
    else:
        return None
    return BlindSpot(node, BlindSpotReason.NO_UPSTREAM, summary)


def is_derived(catalog: Catalog, table: str) -> bool:
    return bool(catalog.sql(table)) or catalog.property(table, "materialization") in ("view", "ephemeral")


def untraced_spot(catalog: Catalog, step: PathStep) -> BlindSpot:
    tables = listed([catalog.name(table) for table in catalog.upstreams(step.urn)])
    summary = f"Nothing records which columns of {tables} feed {Target(*step).label(catalog)}"
    return BlindSpot(step.urn, BlindSpotReason.NO_COLUMN_LINEAGE, summary)
