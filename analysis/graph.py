"""The lineage graph over columns and assets, as sparse matrices, and the walk through it.

Each node of the catalog has a point for every column and two more: *some* (at least one column is affected)
and *all* (any column may be). A hop with no column lineage leads from one's *some* to the next one's *all*.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from analysis import urns
from analysis.assets import AssetType, ColumnEdge, Edge
from analysis.catalog import Catalog
from analysis.derived import derive
from analysis.models import cut_off
from analysis.sql.results import Role

Points = NDArray[np.int32]
_UNSEEN, _CLOSED = -1, -2


class Link(IntFlag):
    """Why one point leads to another, strongest first."""

    COLUMN = auto()
    TABLE = auto()
    UNRECORDED = auto()  # The SQL computes one from the other, though the hop's recorded lineage omits it.
    PARTITION = auto()
    JOIN = auto()
    FILTER = auto()
    GROUP = auto()
    ORDER = auto()
    WHOLE = auto()  # Any edge between assets, for a question that names no column.


VALUE = Link.COLUMN | Link.UNRECORDED | Link.PARTITION  # As DataHub's own parser would record them.
INDIRECT = Link.JOIN | Link.FILTER | Link.GROUP | Link.ORDER | Link.UNRECORDED | Link.PARTITION


@dataclass(frozen=True)
class Walk:
    hops: Points  # Negative for a point that was not reached.
    parent: Points
    link: NDArray[np.uint16]  # The link by which each point was entered.

    def trail(self, point: int) -> list[int]:
        points = [point]
        while (point := int(self.parent[point])) >= 0:
            points.append(point)
        return points[::-1]


class Graph:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.nodes = catalog.nodes
        self.derivation = derive(catalog)
        self.opaque: set[Edge] = set()
        self._index = {node: number for number, node in enumerate(self.nodes)}
        self._owner = array("i", (number for number in range(len(self.nodes)) for _ in range(2)))
        self._labels = [""] * len(self._owner)
        self._columns: list[dict[str, list[int]]] = [{} for _ in self.nodes]
        self._links = {link: array("i") for link in Link}
        for node in self.nodes:
            self._link(self.all(node), self.some(node), Link.COLUMN)
            for column in catalog.columns(node):
                self._add_column(node, column.name)
        self._add_asset_edges(self._add_column_edges())
        self._within, self._across = self._matrices()
        del self._links

    def __contains__(self, urn: str) -> bool:
        return self.catalog.node(urn) in self._index

    def some(self, urn: str) -> int:
        return 2 * self._index[self.catalog.node(urn)]

    def all(self, urn: str) -> int:
        return self.some(urn) + 1

    def points(self, urn: str, name: str) -> list[int]:
        """The column of that exact name, or else those that differ from it only in case."""
        alike = self._columns[self.some(urn) // 2].get(name.casefold(), [])
        return [point for point in alike if self._labels[point] == name] or alike

    def column_names(self, urn: str) -> list[str]:
        """The columns that a schema or an edge names."""
        return [self._labels[point] for point in self.column_points(urn)]

    def column_points(self, urn: str) -> list[int]:
        return [point for alike in self._columns[self.some(urn) // 2].values() for point in alike]

    def sources(self, point: int, links: Link) -> list[int]:
        """The points of other assets that lead straight to it."""
        matrix = self._reversed[1]
        row = slice(*matrix.indptr[point : point + 2])
        return [int(source) for source in matrix.indices[row][matrix.data[row] & int(links) > 0]]

    def describe(self, point: int) -> tuple[str, str]:
        """The point's node, and its column if it is one of a dataset."""
        node = self.nodes[self._owner[point]]
        return node, self._labels[point] if urns.entity_type(node) == AssetType.DATASET else ""

    def reached_nodes(self, walk: Walk) -> list[str]:
        return [self.nodes[number] for number in np.flatnonzero(walk.hops[: 2 * len(self.nodes) : 2] >= 0)]

    def nodes_touched(self, walk: Walk) -> list[str]:
        """For a walk upstream, which passes through a node's columns without marking the node."""
        return [self.nodes[number] for number in np.unique(np.asarray(self._owner)[walk.hops >= 0])]

    def reached_columns(self, walk: Walk) -> Points:
        first = 2 * len(self.nodes)
        return np.asarray(first + np.flatnonzero(walk.hops[first:] >= 0), dtype=np.int32)

    def named_columns(self, walk: Walk) -> Points:
        """The columns that an edge from another asset names, as opposed to those behind a blind hop."""
        targets = self._across[np.flatnonzero(walk.hops >= 0)].indices
        return np.asarray(np.unique(targets[targets >= 2 * len(self.nodes)]), dtype=np.int32)

    def walk(
        self, starts: Sequence[int], links: Link, closed: Iterable[int] = (), upstream: bool = False
    ) -> Walk:
        """Breadth first along the given links, counting only steps from one asset to another as hops."""
        within, across = self._reversed if upstream else (self._within, self._across)
        unseen = np.full(len(self._owner), _UNSEEN, dtype=np.int32)
        walk = Walk(unseen, unseen.copy(), np.zeros(len(unseen), dtype=np.uint16))
        walk.hops[list(closed)] = _CLOSED
        frontier = np.array(starts, dtype=np.int32)
        walk.hops[frontier] = hop = 0
        while frontier.size:
            level = []
            while frontier.size:
                level.append(frontier)
                frontier = _step(within, frontier, links, walk, hop)
            hop += 1
            frontier = _step(across, np.concatenate(level), links, walk, hop)
        return walk

    @cached_property
    def cut_off(self) -> list[str]:
        return cut_off(self.catalog)

    @cached_property
    def _reversed(self) -> tuple[csr_array, csr_array]:
        return self._within.T.tocsr(), self._across.T.tocsr()

    def _link(self, source: int, target: int, link: Link) -> None:
        self._links[link].extend((source, target))

    def _add_column(self, urn: str, name: str) -> int:
        point, some = len(self._owner), self.some(urn)
        self._owner.append(some // 2)
        self._labels.append(name)
        self._columns[some // 2].setdefault(name.casefold(), []).append(point)
        self._link(point, some, Link.COLUMN)
        self._link(some + 1, point, Link.COLUMN)
        return point

    def _ensure(self, urn: str, name: str) -> list[int]:
        if not name:
            return [self.some(urn)]
        return self.points(urn, name) or [self._add_column(urn, name)]

    def _add_column_edges(self) -> set[Edge]:
        """Returns the hops whose columns are known, from recorded lineage or from SQL."""
        recorded: set[Edge] = set()
        for job, edge in self.catalog.column_edges():
            recorded.update(self._connect(job, edge, Link.COLUMN))
        for job, edge, role in self.derivation.edges:
            direct = edge.source in self.catalog.upstreams(job or edge.target)
            fills_gap = direct and Edge(edge.source, job or edge.target) not in recorded
            value = Link.COLUMN if fills_gap else Link.UNRECORDED
            self._connect(job, edge, value if role is Role.VALUE else Link[role.name])
        return recorded | self.derivation.complete

    def _connect(self, job: str, edge: ColumnEdge, link: Link) -> list[Edge]:
        node = self.catalog.node
        stops = [(node(edge.source), edge.source_column), (node(edge.target), edge.target_column)]
        if job:
            stops.insert(1, (job, f"{stops[1][0]} {edge.target_column}"))
        elif stops[0][0] == stops[1][0] and edge.source_column.casefold() == edge.target_column.casefold():
            return []  # A copy between twins, which may outlive its column.
        for (source, source_column), (target, target_column) in pairwise(stops):
            for start in self._ensure(source, source_column):
                for end in self._ensure(target, target_column):
                    self._link(start, end, link)
            link = Link.COLUMN
        return [Edge(source, target) for (source, _), (target, _) in pairwise(stops)]

    def _add_asset_edges(self, covered: set[Edge]) -> None:
        for edge in self.catalog.edges:
            source, target = edge
            self._link(self.some(source), self.all(target), Link.WHOLE)
            if (urns.entity_type(source), urns.entity_type(target)) == (AssetType.CHART, AssetType.DASHBOARD):
                self._link(self.some(source), self.some(target), Link.COLUMN)
            elif not self._is_covered(edge, covered):
                self._link(self.some(source), self.all(target), Link.TABLE)
                self.opaque.add(edge)

    def _is_covered(self, edge: Edge, covered: set[Edge]) -> bool:
        if edge in covered:
            return not any(asset.has_computed_fields for asset in self.catalog.members(edge.target))
        if urns.entity_type(edge.source) not in (AssetType.JOB, AssetType.RUN):
            return False
        # The orchestrator knows no columns, but the warehouse may know them for the very same step.
        inputs = [
            node for node in self.catalog.upstreams(edge.source) if urns.entity_type(node) != AssetType.JOB
        ]
        return bool(inputs) and all(Edge(node, edge.target) in covered for node in inputs)

    def _matrices(self) -> tuple[csr_array, csr_array]:
        """Links within one asset and links across, each holding the strongest of its kinds."""
        size = len(self._owner)
        pairs = np.concatenate([np.array(links, dtype=np.int64) for links in self._links.values()])
        routes = np.repeat(list(self._links), [len(links) // 2 for links in self._links.values()])
        keys, first = np.unique(pairs[::2] * size + pairs[1::2], return_index=True)
        sources, targets = (part.astype(np.int32) for part in np.divmod(keys, max(size, 1)))
        owner = np.array(self._owner, dtype=np.int32)
        within = owner[sources] == owner[targets]
        strongest = routes[first].astype(np.uint16)
        inner, outer = (
            csr_array((strongest[part], (sources[part], targets[part])), shape=(size, size))
            for part in (within, ~within)
        )
        return inner, outer


def _step(matrix: csr_array, frontier: Points, allowed: Link, walk: Walk, hop: int) -> Points:
    links = matrix[frontier].tocoo()
    fresh = np.flatnonzero((links.data & int(allowed) > 0) & (walk.hops[links.col] == _UNSEEN))
    points, first = np.unique(links.col[fresh], return_index=True)
    walk.hops[points] = hop
    walk.parent[points] = frontier[links.row[fresh[first]]]
    walk.link[points] = links.data[fresh[first]]
    return np.asarray(points, dtype=np.int32)
