"""Breadth first through the graph, a level at a time. Counts only steps from one node to another as hops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.catalog.links import Adjacency, IntArray, spans
from analysis.graph.index import Link

# The first two places of a walk stand for the points that it has not reached, and those that it may not.
_CLOSED, _FIRST = 1, 2


@dataclass(frozen=True)
class DirectedLinks:
    """The links in one direction. Those between a node's *all*, its columns and its *some* are implied."""

    across: Adjacency
    within: Adjacency | None
    nodes: Adjacency
    owner: IntArray  # The node of each point.
    first_column: IntArray
    entry: int  # 1 if the way leads from *all* through the columns to *some*, 0 if back.


@dataclass(frozen=True)
class Hops:
    """The number of hops to each point, or to an array of points. Negative if it was not reached."""

    place: IntArray
    levels: IntArray

    def __getitem__(self, points: Any) -> Any:
        return self.levels[self.place[points]]


@dataclass(frozen=True)
class Walk:
    hops: Hops
    visited: IntArray  # By place, as are the next two.
    parents: IntArray  # The place from which each was entered; 0 for a start.
    links: IntArray

    @property
    def points(self) -> IntArray:
        return self.visited[_FIRST:]

    def trail(self, point: int) -> list[int]:
        points, place = [point], self.hops.place[point]
        while place := self.parents[place]:
            points.append(int(self.visited[place]))
        return points[::-1]

    def link_into(self, point: int) -> Link:
        return Link(int(self.links[self.hops.place[point]]))


class _Walker:
    def __init__(self, ways: DirectedLinks, allowed: Link) -> None:
        self.ways, self.allowed = ways, int(allowed)
        self.first = 2 * (len(ways.first_column) - 1)
        self.place = np.zeros(len(ways.owner), dtype=np.int32)
        self.size = _FIRST
        nothing = np.zeros(_FIRST, dtype=np.intp)
        self.batches: list[tuple[IntArray, IntArray, IntArray]] = [
            (nothing, nothing, nothing.astype(np.uint16))
        ]

    def enter(self, points: IntArray, parents: IntArray, links: IntArray | None = None) -> IntArray:
        """Add the unvisited points to the walk, each by its first link, and return them."""
        place = self.place
        fresh = (place.take(points) == 0).nonzero()[0]
        new: IntArray = points.take(fresh).astype(np.intp, copy=False)
        numbers = np.arange(self.size, self.size + len(new), dtype=np.int32)
        place[new[::-1]] = numbers[::-1]
        kept = (place.take(new) == numbers).nonzero()[0]
        if len(kept) < len(new):
            new, fresh = new.take(kept), fresh.take(kept)
            place[new] = numbers[: len(kept)]
        entered_by = np.ones(len(new), dtype=np.uint16) if links is None else links.take(fresh)
        self.batches.append((new, parents.take(fresh), entered_by))
        self.size += len(new)
        return new

    def follow(self, links: Adjacency, points: IntArray, start: int) -> IntArray:
        """Follow the allowed links from the points, which lie in the walk from index `start` on."""
        chosen, parents = links.leaving(points)
        kinds = links.kinds.take(chosen)
        if not (usable := kinds & self.allowed).all():
            kept = usable.nonzero()[0]
            chosen, parents, kinds = chosen.take(kept), parents.take(kept), kinds.take(kept)
        return self.enter(links.targets.take(chosen), parents + start, kinds)

    def fill_nodes(self, points: IntArray, start: int) -> None:
        """Takes the steps that stay within a node."""
        ways = self.ways
        while len(points):
            batch, size = len(self.batches), self.size
            if self.allowed & Link.COLUMN:
                owners = ways.owner.take(points)
                self.enter(2 * owners + (1 - ways.entry), np.arange(start, start + len(points)))
                if (wide := (points == 2 * owners + ways.entry).nonzero()[0]).size:
                    columns, parents = spans(ways.first_column, owners.take(wide))
                    self.enter(columns + self.first, wide.take(parents) + start)
            if ways.within is None:
                return
            self.follow(ways.within, points, start)
            points, start = self.since(batch), size

    def cross(self, points: IntArray, start: int) -> None:
        ways = self.ways
        self.follow(ways.across, points, start)
        if self.allowed & Link.WHOLE:
            leaving = ((points < self.first) & (points & 1 != ways.entry)).nonzero()[0]
            chosen, parents = ways.nodes.leaving(points.take(leaving) >> 1)
            self.enter(2 * ways.nodes.targets.take(chosen) + ways.entry, leaving.take(parents) + start)

    def since(self, batch: int) -> IntArray:
        return np.concatenate([points for points, _, _ in self.batches[batch:]])


def walk(ways: DirectedLinks, starts: Sequence[int], allowed: Link, closed: Iterable[int]) -> Walk:
    walker, points = _Walker(ways, allowed), np.array(starts, dtype=np.intp)
    walker.place[list(closed)] = _CLOSED
    walker.place[points] = 0
    walker.enter(points, np.zeros(len(points), dtype=np.intp))
    batch, ends = 1, [1, _FIRST]
    while walker.size > ends[-1]:
        walker.fill_nodes(walker.since(batch), ends[-1])
        level, batch = walker.since(batch), len(walker.batches)
        ends.append(walker.size)
        walker.cross(level, ends[-2])
    levels = np.array([-1, -2, *range(len(ends) - 2)], dtype=np.int32).repeat(np.diff(ends, prepend=0))
    visited, parents, links = map(np.concatenate, zip(*walker.batches, strict=True))
    return Walk(Hops(walker.place, levels), visited, parents, links)
