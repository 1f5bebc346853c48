"""The lineage graph over columns and assets. `index` describes its points, and `walks` goes through them."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import compress

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import Adjacency, IntArray, spans
from analysis.catalog.models import known_inputs, serving_without_lineage, unlisted_features, unplaced_models
from analysis.catalog.recent import Recent
from analysis.catalog.serving import model_nodes, serving
from analysis.graph.building import build
from analysis.graph.index import INDIRECT, VALUE, Index, Link, pair
from analysis.graph.walks import DirectedLinks, Walk, walk

__all__ = ["INDIRECT", "VALUE", "Graph", "Link", "Walk"]

_OF_MODELS = ("cut_off", "unplaced_models", "unlisted_features", "serving", "inputs", "nested_inputs")


def _leaves_models_alone(urn: str) -> bool:
    """Whether no change to the asset, short of its links, can alter what serves or what a model reads."""
    return urns.entity_type(urn) in (AssetType.DATASET, AssetType.QUERY, AssetType.RUN)


class Graph:
    def __init__(self, catalog: Catalog, index: Index | None = None) -> None:
        """Build the graph. Pass `index` only if it was built for exactly this catalog."""
        self.catalog = catalog
        self.nodes = catalog.nodes
        self.index = index or build(catalog)
        self._first = 2 * len(self.nodes)
        self._points_by_name = Recent[dict[str, dict[str, int]]]()
        numbers = np.arange(len(self.nodes), dtype=np.int32)
        self.owner = np.concatenate([numbers.repeat(2), numbers.repeat(np.diff(self.index.first_column))])

    def for_same_links(self, catalog: Catalog, touched: Iterable[str]) -> "Graph":
        """Return the graph of a later catalog with this index, keeping what is known and still true."""
        graph = copy(self)
        graph.catalog, graph._points_by_name = catalog, Recent()
        if not all(map(_leaves_models_alone, touched)):
            for name in _OF_MODELS:
                vars(graph).pop(name, None)
        return graph

    def __contains__(self, urn: str) -> bool:
        return self.catalog.node(urn) in self.catalog.numbers

    def number(self, urn: str) -> int:
        return self.catalog.numbers[self.catalog.node(urn)]

    def some(self, urn: str) -> int:
        return 2 * self.number(urn)

    def all(self, urn: str) -> int:
        return self.some(urn) + 1

    def points(self, urn: str, name: str) -> list[int]:
        """Return the point of the exact column name, or else of those that differ only in case."""
        alike = self._points_by_name.get(urn, self._index_points).get(name.casefold(), {})
        return [alike[name]] if name in alike else list(alike.values())

    def _index_points(self, urn: str) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = {}
        for point, spelling in zip(self.column_points(urn), self.column_names(urn), strict=True):
            found.setdefault(spelling.casefold(), {}).setdefault(spelling, point)
        return found

    def column_names(self, urn: str) -> list[str]:
        """Return the columns that a schema or an edge names."""
        points, index = self.column_points(urn), self.index
        name_numbers = index.name_of[points.start - self._first : points.stop - self._first]
        return list(map(index.names.__getitem__, name_numbers.tolist()))

    def column_points(self, urn: str) -> range:
        number, first = self.number(urn), self.index.first_column
        return range(self._first + first[number], self._first + first[number + 1])

    def having_column(self, name: str) -> list[str]:
        folded = name.casefold()
        spellings = [at for at, known in enumerate(self.index.names) if known.casefold() == folded]
        return self._nodes_of(self._first + np.flatnonzero(np.isin(self.index.name_of, spellings)))

    def sources(self, point: int, links: Link) -> list[int]:
        """Return the points of other assets that lead straight to it."""
        back = self._upwards.across
        row = back.row(point)
        return [int(source) for source in back.targets[row][back.kinds[row] & int(links) > 0]]

    def links_into(self, point: int) -> list[tuple[int, Link]]:
        """Return each point that leads straight to it, in any asset, with the kind of link."""
        rows = ((back, back.row(point)) for back in (self._upwards.across, self._upwards.within) if back)
        return [
            (source, Link(kind))
            for back, row in rows
            for source, kind in zip(back.targets[row].tolist(), back.kinds[row].tolist(), strict=True)
        ]

    def feeders(self, urn: str) -> list[str]:
        """Return the nodes straight upstream, without those that only a comment names."""
        back = self._upwards.nodes
        return [self.nodes[number] for number in back.targets[back.row(self.number(urn))].tolist()]

    def describe(self, point: int) -> tuple[str, str]:
        """Return the point's node, and its column if it is one of a dataset."""
        node = self.nodes[self.owner[point]]
        is_column = point >= self._first and urns.entity_type(node) == AssetType.DATASET
        return node, self.index.names[self.index.name_of[point - self._first]] if is_column else ""

    def reached_nodes(self, walked: Walk) -> IntArray:
        """Return the numbers of the nodes that a downstream walk reached."""
        points = walked.points
        return np.asarray(points[(points < self._first) & (points & 1 == 0)] >> 1)

    def nodes_touched(self, walked: Walk) -> list[str]:
        """Return the nodes whose points a walk visited. An upstream walk marks columns, not nodes."""
        return self._nodes_of(walked.points)

    def reached_columns(self, walked: Walk) -> IntArray:
        return np.sort(walked.points[walked.points >= self._first])

    def named_points(self, walked: Walk, links: Link) -> IntArray:
        """Mark the points that an edge from another asset names, rather than a table-level hop covers."""
        named, across = np.zeros(len(self.owner), dtype=bool), self.index.across
        chosen = across.leaving(walked.points)[0]
        chosen = chosen[across.kinds[chosen] & int(links & ~Link.UNKNOWN_ROWS) > 0]
        named[across.targets[chosen]] = True
        of_rows = across.targets[chosen[across.kinds[chosen] >= Link.ROWS]]
        tables = np.unique(self.owner[of_rows[of_rows < self._first]])
        named[self._first + spans(self.index.first_column, tables)[0]] = True
        return named

    def related_points(self, urn: str, name: str) -> list[int]:
        """Return the points of a struct's fields, and of the structs around a field."""
        path = f"{name.casefold()}."
        paths = (f"{each.casefold()}." for each in self.column_names(urn))
        related = (each != path and (each.startswith(path) or path.startswith(each)) for each in paths)
        return list(compress(self.column_points(urn), related))

    def walk(
        self, starts: Sequence[int], links: Link, closed: Iterable[int] = (), upstream: bool = False
    ) -> Walk:
        return walk(self._upwards if upstream else self._downwards, starts, links, closed)

    @cached_property
    def link_kinds(self) -> Link:
        """Return the kinds of link in this graph. Walks that differ only in other kinds are the same."""
        present = [np.bitwise_or.reduce(row.kinds) for row in (self.index.across, self.index.within) if row]
        return Link(int(np.bitwise_or.reduce(present))) | Link.COLUMN | Link.WHOLE

    @cached_property
    def cut_off(self) -> list[str]:
        return serving_without_lineage(self.catalog)

    @cached_property
    def unplaced_models(self) -> list[str]:
        return unplaced_models(self.catalog)

    @cached_property
    def unlisted_features(self) -> IntArray:
        return np.array([self.number(urn) for urn in unlisted_features(self.catalog)], dtype=np.intp)

    @cached_property
    def serving(self) -> dict[int, bool | None]:
        """Map each model's number to whether it is serving."""
        models = model_nodes(self.catalog)
        return {self.number(model): serving(self.catalog, model).serving for model in models}

    @cached_property
    def inputs(self) -> tuple[IntArray, IntArray]:
        """Return the reader's number and the point of each column that a model or feature reads."""
        return self._inputs(self.points)

    @cached_property
    def nested_inputs(self) -> tuple[IntArray, IntArray]:
        """Return likewise the fields of each struct that is read, and the structs around each field."""
        has_structs = any("." in name for name in self.index.names)
        return self._inputs(self.related_points) if has_structs else (np.zeros(0, np.intp),) * 2

    def _inputs(self, points_of: Callable[[str, str], list[int]]) -> tuple[IntArray, IntArray]:
        pairs = [
            (self.number(reader), point)
            for kind in (AssetType.MODEL, AssetType.FEATURE)
            for reader in self.catalog.of_type(kind)
            for stop in known_inputs(self.catalog, reader)
            for point in points_of(*stop)
        ]
        readers, points = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        return readers, points

    @cached_property
    def never_ingested(self) -> list[int]:
        assets, members = self.catalog.assets, self.catalog.members
        return [number for number, node in enumerate(self.nodes) if node not in assets and not members(node)]

    @cached_property
    def _downwards(self) -> DirectedLinks:
        index, flows = self.index, self._read_flows
        return DirectedLinks(index.across, index.within, flows, self.owner, index.first_column, 1)

    @cached_property
    def _upwards(self) -> DirectedLinks:
        index = self.index
        across, within = index.across.reversed(), index.within and index.within.reversed()
        flows = self._read_flows.reversed() if index.commented_out.size else self.catalog.backflows
        return DirectedLinks(across, within, flows, self.owner, index.first_column, 0)

    @cached_property
    def _read_flows(self) -> Adjacency:
        flows = self.catalog.flows
        if not self.index.commented_out.size:
            return flows
        kept = ~np.isin(pair(flows.sources, flows.targets), self.index.commented_out)
        return Adjacency.of(len(self.nodes), flows.sources[kept], flows.targets[kept])

    def _nodes_of(self, points: IntArray) -> list[str]:
        return [self.nodes[number] for number in np.unique(self.owner[points]).tolist()]
