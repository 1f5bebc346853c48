"""Puts the links of one region, worked out anew, in place of the old ones in a graph's index."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.layout import renumbering
from analysis.catalog.links import Adjacency, IntArray, spans
from analysis.graph import Graph
from analysis.graph.building import Linked, link
from analysis.graph.deciding import Scope, deciding_links
from analysis.graph.derived import Derivation, derive, readable
from analysis.graph.index import DecidingLinks, Index, pair


@dataclass(frozen=True)
class _Renumbering:
    """Takes the nodes and points of one index to those of the next. What is not carried over becomes -1."""

    nodes: IntArray
    points: IntArray
    takes_links: IntArray  # For each point, whether the links into it are carried over.

    @classmethod
    def of(cls, nodes: IntArray, is_taken: IntArray, first: IntArray, new_first: IntArray) -> "_Renumbering":
        sizes, ends = np.diff(first), np.stack([2 * nodes, 2 * nodes + 1], axis=1).reshape(-1)
        shift = 2 * (len(new_first) - 1) + new_first[nodes] - first[:-1]
        columns = np.arange(first[-1], dtype=np.int32) + shift.repeat(sizes)
        takes_links = np.concatenate([is_taken.repeat(2), is_taken.repeat(sizes)])
        return cls(nodes, np.concatenate([ends, columns]).astype(np.int32), takes_links)

    def links(self, rows: Adjacency | None) -> tuple[IntArray, IntArray, IntArray]:
        if rows is None:
            return np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint16)
        kept = self.takes_links[rows.targets]
        sources = self.points.repeat(np.diff(rows.starts))[kept]
        return sources, self.points[rows.targets[kept]], rows.kinds[kept]

    def hops(self, pairs: IntArray) -> IntArray:
        sources, targets = pairs >> 32, pairs & 0xFFFFFFFF
        kept = self.takes_links[2 * targets]
        return pair(self.nodes[sources[kept]], self.nodes[targets[kept]])

    def point_pairs(self, pairs: IntArray) -> IntArray:
        sources, targets = pairs >> 32, pairs & 0xFFFFFFFF
        kept = self.takes_links[targets]
        return pair(self.points[sources[kept]], self.points[targets[kept]])


def splice(before: Graph, catalog: Catalog, region: set[str]) -> tuple[Index | None, set[str]]:
    """Returns the index of the catalog, given a region that holds every change and all that is below it.

    An edge may name a column that no schema has. If such a column comes or goes on a node outside the region,
    there is no index, and those nodes are returned to be taken in.
    """
    old, live = before.index, sorted(node for node in region if node in catalog.numbers)
    jobs = {job for node in live for job in catalog.upstreams(node, AssetType.JOB)}
    derivation = derive(catalog, sorted({*live, *jobs}))
    holders = [asset for node in sorted({*live, *jobs}) for asset in catalog.members(node)]
    holders += [catalog.assets[urn] for urn in catalog.layout.third_parties]
    fresh = link(
        catalog,
        derivation,
        holders,
        live,
        lambda node: None if node in region or node not in before else before.column_names(node),
    )
    if unsettled := _unsettled(before, fresh, region):
        return None, unsettled

    moved = renumbering(before.nodes, catalog.numbers)
    local = renumbering(fresh.nodes, catalog.numbers)
    is_kept = np.ones(len(before.nodes), dtype=bool)
    is_kept[[before.number(node) for node in region if node in before.catalog.numbers]] = False
    is_kept &= moved >= 0
    is_new = np.array([node in region for node in fresh.nodes], dtype=bool)
    names, name_of, first = _columns(catalog, old, moved, is_kept, fresh.index, local, is_new)
    sides = (
        (old, _Renumbering.of(moved, is_kept, old.first_column, first)),
        (fresh.index, _Renumbering.of(local, is_new, fresh.index.first_column, first)),
    )
    size = 2 * len(catalog.nodes) + len(name_of)

    def joined(kind: str) -> Adjacency:
        parts = (numbers.links(getattr(index, kind)) for index, numbers in sides)
        return Adjacency.of(size, *map(np.concatenate, zip(*parts, strict=True)))

    def hops(kind: str) -> IntArray:
        return np.sort(np.concatenate([numbers.hops(getattr(index, kind)) for index, numbers in sides]))

    within = joined("within")
    recorded = [
        numbers.nodes[index.recorded[numbers.takes_links[2 * index.recorded]]] for index, numbers in sides
    ]
    unreadable = {node: why for node, why in old.unreadable.items() if node not in region}
    index = replace(
        old,
        names=names,
        name_of=name_of,
        first_column=first,
        across=joined("across"),
        within=within if within.targets.size else None,
        opaque=hops("opaque"),
        commented_out=hops("commented_out"),
        recorded=np.sort(np.concatenate(recorded)),
        unreadable=unreadable | derivation.unreadable,
    )
    implied = sides[1][1].point_pairs(fresh.implied)
    return replace(
        index, deciding=_deciding(catalog, derivation, index, old.deciding, sides[0][1], live, implied)
    ), set()


def _unsettled(before: Graph, fresh: Linked, region: set[str]) -> set[str]:
    """Finds the nodes outside the region that gain a column, or may lose one that only an edge named."""
    first, found = fresh.index.first_column, set()
    named: set[int] = set()
    for at, node in enumerate(fresh.nodes):
        if node not in region:
            if node not in before or len(before.column_points(node)) != first[at + 1] - first[at]:
                found.add(node)
                continue
            own = fresh.read - 2 * len(fresh.nodes) - first[at]
            named.update(
                (
                    before.column_points(node).start + own[(own >= 0) & (own < first[at + 1] - first[at])]
                ).tolist()
            )
    old, across = before.catalog, before.index.across
    was_in_region = [old.numbers[node] for node in region if node in old.numbers]
    for node in {each for inside in region for each in readable(old, inside)} - region:
        is_job = urns.entity_type(node) == AssetType.JOB
        undeclared = before.column_points(node)[0 if is_job else len(old.columns(node)) :]
        for point in set(undeclared) - named:
            if np.isin(before.owner[across.targets[across.row(point)]], was_in_region).any():
                found.add(node)
    return found


def _columns(
    catalog: Catalog,
    old: Index,
    moved: IntArray,
    is_kept: IntArray,
    fresh: Index,
    local: IntArray,
    is_new: IntArray,
) -> tuple[list[str], IntArray, IntArray]:
    """Returns the names, the name of each column, and the first column of each node."""
    numbers = dict(zip(old.names, count()))
    renamed = np.array([numbers.setdefault(name, len(numbers)) for name in fresh.names], dtype=np.int32)
    sides = ((old, moved, is_kept, old.name_of), (fresh, local, is_new, renamed[fresh.name_of]))
    first = np.zeros(len(catalog.nodes) + 1, dtype=np.int32)
    for index, nodes, is_taken, _ in sides:
        first[nodes[is_taken] + 1] = np.diff(index.first_column)[is_taken]
    np.cumsum(first, out=first)
    name_of = np.zeros(first[-1], dtype=np.int32)
    for index, nodes, is_taken, names in sides:
        name_of[spans(first, nodes[is_taken])[0]] = names[is_taken.repeat(np.diff(index.first_column))]
    return list(numbers), name_of, first


def _deciding(
    catalog: Catalog,
    derivation: Derivation,
    index: Index,
    old: DecidingLinks,
    numbers: _Renumbering,
    region: Iterable[str],
    implied: IntArray,
) -> DecidingLinks:
    size, is_kept = index.size, numbers.takes_links[2 * old.owners]
    extended = _Renumbering(
        numbers.nodes,
        np.concatenate([numbers.points, size - 1 + np.cumsum(is_kept, dtype=np.int32)]),
        np.concatenate([numbers.takes_links, is_kept]),
    )
    owners = map(catalog.nodes.__getitem__, numbers.nodes[old.owners[is_kept]].tolist())
    paths = (path for path, kept in zip(old.paths, is_kept.tolist(), strict=True) if kept)
    fresh = deciding_links(
        catalog, derivation, index, implied, Scope(set(region), list(zip(owners, paths, strict=True)))
    )
    links = old.links.reshape(-1, 3)
    links = links[extended.takes_links[links[:, 1]]]
    links[:, :2] = extended.points[links[:, :2]]
    replaced = numbers.points[old.replaced[numbers.takes_links[old.replaced]]]
    return replace(
        fresh,
        links=np.concatenate([links.reshape(-1), fresh.links]),
        replaced=np.sort(np.concatenate([replaced, fresh.replaced])),
        implied=np.sort(np.concatenate([numbers.point_pairs(old.implied), fresh.implied])),
    )
