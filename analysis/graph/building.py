"""Works out a catalog's index. Column edges are handled as arrays, since there can be millions."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, count, pairwise

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, ColumnEdge, Edge
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import Adjacency, IntArray, spans
from analysis.catalog.packed import PackedColumnEdges, PackedColumns
from analysis.graph.deciding import deciding_links
from analysis.graph.derived import Derivation, derive
from analysis.graph.index import ALL_COLUMNS, DecidingLinks, Index, Link, pair

# Gives the columns of a node if they are known already, and otherwise None.
SettledColumns = Callable[[str], list[str] | None]


class _Edges:
    """Column edges by the numbers of their nodes and names. The names 0 and 1 mean *some* and *all*."""

    def __init__(self, catalog: Catalog, numbers: Mapping[str, int]) -> None:
        self.catalog, self.numbers = catalog, numbers
        self.names: dict[str, int] = defaultdict(count().__next__)
        self.names[""], self.names[ALL_COLUMNS]
        self.sources, self.targets, self.read, self.made = (array("i") for _ in range(4))
        self.kinds = array("H")
        self.recorded: set[Edge] = set()
        self.fed: set[str] = set()

    def add_recorded(self, holders: Iterable[Asset]) -> None:
        catalog, name = self.catalog, self.names.__getitem__
        for asset in holders:
            if not asset.column_edges:
                continue
            ends, sources, targets, read, made = PackedColumnEdges.of(asset.column_edges).parts()
            nodes = list(map(catalog.node, ends))
            job = asset.urn if urns.entity_type(asset.urn) == AssetType.JOB else ""
            if (
                job
                or len(set(nodes)) < len(nodes)
                or any(map(catalog.is_removed, ends))
                or not {*sources}.isdisjoint(targets)
            ):
                self._add_each(job, asset.column_edges)
                continue
            number = [self.numbers[node] for node in nodes].__getitem__
            self.sources.extend(map(number, sources))
            self.targets.extend(map(number, targets))
            self.read.extend(map(name, read))
            self.made.extend(map(name, made))
            self.kinds.extend(array("H", [Link.COLUMN]) * len(sources))
            self.recorded.update(Edge(nodes[a], nodes[b]) for a, b in set(zip(sources, targets, strict=True)))
            self.fed.update(nodes[at] for at in set(targets))

    def add_derived(self, derivation: Derivation) -> None:
        upstreams = cache(self.catalog.upstreams)
        for job, edge, link in derivation.edges:
            hop = Edge(edge.source, job or edge.target)
            if link is Link.COLUMN and (hop in self.recorded or hop.source not in upstreams(hop.target)):
                link = Link.UNRECORDED
            self._connect(job, edge, link)

    def _add_each(self, job: str, edges: Iterable[ColumnEdge]) -> None:
        node = self.catalog.node
        for edge in edges:
            if not (self.catalog.is_removed(edge.source) or self.catalog.is_removed(edge.target)):
                self.recorded.update(self._connect(job, edge, Link.COLUMN))
                self.fed.update({node(edge.target)} - {node(edge.source)})

    def _connect(self, job: str, edge: ColumnEdge, link: Link) -> list[Edge]:
        node, number = self.catalog.node, self.numbers
        stops = [(node(edge.source), edge.source_column), (node(edge.target), edge.target_column)]
        if job:
            stops.insert(1, (job, f"{stops[1][0]} {edge.target_column}"))
        elif stops[0][0] == stops[1][0] and edge.source_column.casefold() == edge.target_column.casefold():
            return []  # A copy between twins, which may outlive its column.
        for (source, read), (target, made) in pairwise(stops):
            self.sources.append(number[source])
            self.targets.append(number[target])
            self.read.append(self.names[read])
            self.made.append(self.names[made])
            self.kinds.append(link)
            link = Link.ROWS if edge.target_column == ALL_COLUMNS else Link.COLUMN
        return [Edge(source, target) for (source, _), (target, _) in pairwise(stops)]


class _Points:
    """Gives a point to each column that a schema or an edge names."""

    def __init__(self, edges: _Edges, settled: SettledColumns) -> None:
        catalog, counts, declared = edges.catalog, array("i"), array("i")
        for node in edges.numbers:
            names = settled(node)
            names = _declared(catalog, node) if names is None else names
            counts.append(len(names))
            declared.extend(map(edges.names.__getitem__, names))
        folded: dict[str, int] = defaultdict(count().__next__)
        self._fold = np.array([folded[name.casefold()] for name in edges.names], dtype=np.int32)
        self._size = len(edges.numbers)
        self.owner = np.repeat(np.arange(self._size, dtype=np.int32), np.asarray(counts, dtype=np.int32))
        self.name_of = np.asarray(declared, dtype=np.int32)
        self._sort()
        for nodes, names_read in ((edges.sources, edges.read), (edges.targets, edges.made)):
            self._add_missing(np.asarray(nodes, dtype=np.int32), np.asarray(names_read, dtype=np.int32))

    @property
    def first_column(self) -> IntArray:
        return np.searchsorted(self.owner, np.arange(self._size + 1, dtype=np.int32)).astype(np.int32)

    def find(self, nodes: IntArray, names: IntArray) -> tuple[IntArray, IntArray]:
        """Resolve (node, name) pairs to points, each with the index of the pair that named it.

        A name finds its exact column, or else all that differ only in case.
        """
        unnamed, named = np.flatnonzero(names < 2), np.flatnonzero(names >= 2)
        groups = np.searchsorted(self._keys, pair(nodes[named], self._fold[names[named]]))
        alike, places = spans(self._groups, groups)
        columns, places = self._order[alike], named[places]
        if len(places) > len(named):
            is_exact = self.name_of[columns] == names[places]
            kept = is_exact | ~np.isin(places, places[is_exact])
            columns, places = columns[kept], places[kept]
        points = np.concatenate([columns + 2 * self._size, 2 * nodes[unnamed] + names[unnamed]]).astype(
            np.int32
        )
        return points, np.concatenate([places, unnamed]).astype(np.int32)

    def nesting(self, names: list[str]) -> tuple[IntArray, IntArray]:
        """Pair the point of each field with that of each struct around it, as `a.b.c` with `a.b` and `a`."""
        numbers = {name.casefold(): number for number, name in enumerate(names) if number >= 2}
        around = [
            (number, numbers[outer])
            for number, name in enumerate(names)
            if "." in name
            for outer in accumulate(name.casefold().split(".")[:-1], "{}.{}".format)
            if outer in numbers
        ]
        outers = Adjacency.of(len(names), *np.array(around, dtype=np.int32).reshape(-1, 2).T)
        chosen, fields = outers.leaving(self.name_of[: len(self.name_of) if around else 0])
        nodes, outer_names = self.owner[fields], outers.targets[chosen]
        exists = np.isin(pair(nodes, self._fold[outer_names]), self._keys)
        structs, places = self.find(nodes[exists], outer_names[exists])
        return fields[exists][places] + 2 * self._size, structs

    def _sort(self) -> None:
        keys = pair(self.owner, self._fold[self.name_of])
        self._order = np.argsort(keys, kind="stable").astype(np.int32)
        keys = keys[self._order]
        self._groups = np.append(np.flatnonzero(np.diff(keys, prepend=-1)), len(keys)).astype(np.int32)
        self._keys = keys[self._groups[:-1]]

    def _add_missing(self, nodes: IntArray, names: IntArray) -> None:
        keys = pair(nodes, self._fold[names])
        is_new = np.append(self._keys, -1)[np.searchsorted(self._keys, keys)] != keys
        missing = np.flatnonzero((names >= 2) & is_new)
        if missing.size:
            fresh = missing[np.sort(np.unique(keys[missing], return_index=True)[1])]
            owner, name_of = np.append(self.owner, nodes[fresh]), np.append(self.name_of, names[fresh])
            order = np.argsort(owner, kind="stable")
            self.owner, self.name_of = owner[order], name_of[order]
            self._sort()


def _declared(catalog: Catalog, node: str) -> list[str]:
    members = catalog.members(node)
    names = PackedColumns.of(members[0].columns).names if len(members) == 1 else []
    if len(members) > 1 or len(set(names)) < len(names):
        return [column.name for column in catalog.columns(node)]
    return names


@dataclass(frozen=True)
class Linked:
    """The links into some nodes, in an index of only the nodes that they join, and without `deciding`."""

    nodes: list[str]
    index: Index
    implied: IntArray  # The links from a struct that only a link from one field implies, as pairs.
    read: IntArray  # The points that an edge names as its source.


def build(catalog: Catalog) -> Index:
    derivation = derive(catalog)
    whole = link(catalog, derivation, catalog.live(), catalog.nodes, lambda _: None)
    return replace(whole.index, deciding=deciding_links(catalog, derivation, whole.index, whole.implied))


def link(
    catalog: Catalog,
    derivation: Derivation,
    holders: Iterable[Asset],
    nodes: list[str],
    settled: SettledColumns,
) -> Linked:
    """Links these nodes by the holders' column edges and the derived ones. Others are numbered as met."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    for node in nodes:
        numbers[node]
    edges = _Edges(catalog, numbers)
    edges.add_recorded(holders)
    recorded_count = len(edges.kinds)
    edges.add_derived(derivation)
    commented_out = derivation.commented_out - edges.recorded
    covered = edges.recorded | derivation.complete | commented_out
    bare = _hops_without_columns(catalog, nodes, covered)
    hops = np.array(
        [(numbers[source], numbers[target], kind) for (source, target), kind in bare], dtype=np.int32
    )
    # Where only recorded lineage tells of a hop, nothing says which fields or rows the reader depends on.
    unexplained, unread = (
        _numbered(numbers, edges.recorded - derivation.complete),
        _numbered(numbers, commented_out),
    )
    points = _Points(edges, settled)
    size = 2 * len(numbers) + len(points.owner)
    source_nodes, target_nodes, read, made = (
        np.asarray(ids, dtype=np.int32) for ids in (edges.sources, edges.targets, edges.read, edges.made)
    )
    sources, places = points.find(source_nodes, read)
    targets, chosen = points.find(target_nodes[places], made[places])
    sources, places = sources[chosen], places[chosen]
    kinds, inside = np.asarray(edges.kinds, dtype=np.uint16)[places], (source_nodes == target_nodes)[places]
    within = Adjacency.of(size, sources[inside], targets[inside], kinds[inside]) if inside.any() else None
    hop_sources, hop_targets, hop_kinds = hops.reshape(-1, 3).T
    is_opaque = hop_kinds == Link.TABLE
    links = [
        (sources[~inside], targets[~inside], kinds[~inside]),
        (2 * hop_sources, 2 * hop_targets + is_opaque, hop_kinds.astype(np.uint16)),
        (2 * unexplained[0] + 1, 2 * unexplained[1] + 1, _kinds(unexplained[0], Link.UNKNOWN_ROWS)),
    ]
    implied = np.zeros(0, dtype=np.int64)
    if (nesting := points.nesting(list(edges.names)))[0].size:
        is_vague = np.isin(pair(source_nodes, target_nodes)[places], pair(*unexplained))
        is_vague &= places < recorded_count
        links += _through_structs(size, *nesting, sources[is_vague], targets[is_vague])
        implied = np.setdiff1d(pair(*links[-2][:2]), pair(sources, targets))
    across = Adjacency.of(size, *map(np.concatenate, zip(*links, strict=True)))
    none = np.zeros(0, dtype=np.int32)
    index = Index(
        *(list(edges.names), points.name_of, points.first_column, across, within),
        commented_out=np.sort(pair(*unread)),
        opaque=np.sort(pair(hop_sources[is_opaque], hop_targets[is_opaque])),
        recorded=np.array(sorted(numbers[node] for node in edges.fed), dtype=np.int32),
        unreadable=derivation.unreadable,
        readings=sorted(derivation.keys),
        deciding=DecidingLinks(none, none, [], none, none),
    )
    return Linked(list(numbers), index, implied, sources)


def _numbered(numbers: Mapping[str, int], hops: Iterable[Edge]) -> tuple[IntArray, IntArray]:
    ends = np.fromiter((numbers[node] for hop in hops if hop[0] != hop[1] for node in hop), np.int32)
    return ends[::2], ends[1::2]


def _kinds(sources: IntArray, link: Link) -> IntArray:
    return np.full(len(sources), link, dtype=np.uint16)


def _through_structs(
    size: int, fields: IntArray, structs: IntArray, sources: IntArray, targets: IntArray
) -> Iterable[tuple[IntArray, IntArray, IntArray]]:
    """Yield links from a struct to what its fields feed, and possible ones from a field to what it feeds."""
    for named, implied, link in ((fields, structs, Link.COLUMN), (structs, fields, Link.TABLE)):
        related = Adjacency.of(size, named, implied)
        chosen, places = related.leaving(sources)
        yield related.targets[chosen], targets[places], _kinds(chosen, link)


def _hops_without_columns(
    catalog: Catalog, nodes: list[str], covered: set[Edge]
) -> Iterable[tuple[Edge, Link]]:
    """Yield the edges without column lineage. Only one into the dashboard that holds it is certain."""
    for edge in (Edge(source, node) for node in nodes for source in catalog.upstreams(node)):
        if edge in covered and not any(asset.has_computed_fields for asset in catalog.members(edge.target)):
            continue
        types = urns.entity_type(edge.source), urns.entity_type(edge.target)
        if types in ((AssetType.CHART, AssetType.DASHBOARD), (AssetType.DASHBOARD, AssetType.DASHBOARD)):
            yield edge, Link.COLUMN
        elif edge in covered or not _has_parallel_column_lineage(catalog, edge, covered):
            yield edge, Link.TABLE


def _has_parallel_column_lineage(catalog: Catalog, edge: Edge, covered: set[Edge]) -> bool:
    """Tell whether the warehouse records column lineage for the same step as this job's edge."""
    if urns.entity_type(edge.source) not in (AssetType.JOB, AssetType.RUN):
        return False
    inputs = [node for node in catalog.upstreams(edge.source) if urns.entity_type(node) != AssetType.JOB]
    return bool(inputs) and all(Edge(node, edge.target) in covered for node in inputs)
