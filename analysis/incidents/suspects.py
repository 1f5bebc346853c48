"""Walks upstream from what moved, and ranks the changes that could have moved it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from analysis.catalog.assets import PathStep, Ref
from analysis.changes import Change
from analysis.evidence import Evidence
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import Precedent
from analysis.graph import Graph, Link, Walk
from analysis.graph.reach import ROUTES, Via, links_from, path
from analysis.measuring import Revert

# The catalog learns of a change at its next ingestion, which is often nightly.
CATALOG_LAG = timedelta(days=1)

_BY_ROUTE = {Via.COLUMN: 1.0, Via.INDIRECT: 0.8, Via.TABLE: 0.5}
_PER_HOP, _HALF_LIFE, _SEEN_LATE, _ONLY_ADDS = 0.85, timedelta(days=3), 0.6, 0.3


@dataclass(frozen=True, slots=True)
class SuspectWindow:
    """What moved did so by `moved_at`, and was still right at `since`."""

    since: datetime
    moved_at: datetime


@dataclass(frozen=True, slots=True)
class Suspect:
    change_id: int | None  # None for what was worked out from two model versions, not seen in a sweep.
    change: Change
    seen_at: datetime | None
    hops: int
    via: Via
    enters: str  # The table and column where it starts, by their names there.
    arrives: str  # The last table and column before what moved.
    origin: Origin | None = None
    score: float = 0
    asset: Ref | None = None  # None if it is no longer in the catalog.
    evidence: Evidence | None = None
    revert: Revert | None = None  # What the metric does without it, once that has been tried.


class Upstream:
    """Everything that can move the given columns, or any of an asset given with no column."""

    def __init__(self, graph: Graph, ends: Sequence[PathStep]) -> None:
        self._graph = graph
        self._nodes = {graph.catalog.node(end.urn) for end in ends}
        self._ends = {PathStep(graph.catalog.node(urn), column.casefold()) for urn, column in ends}
        starts = [
            point
            for urn, column in ends
            for point in (graph.points(urn, column) or [graph.all(urn)] if column else [graph.some(urn)])
        ]
        self._walk = cache(lambda links: graph.walk(starts, links, upstream=True))

    def trace(self, change: Change) -> tuple[Via, tuple[PathStep, ...]] | None:
        """Finds the strongest route from the change to what moved, if there is one."""
        graph, catalog, more = self._graph, self._graph.catalog, links_from(change)
        if change.urn not in graph:
            for reader in catalog.dangling.get(change.urn, ()):
                if found := self._from([graph.all(reader)], more):
                    return found[0], (PathStep(change.urn, ""), *found[1])
            return None
        if not change.affected:
            return self._from([graph.all(change.urn)], more)
        if points := [point for column in change.affected for point in graph.points(change.urn, column)]:
            return self._from([*points, *[graph.all(change.urn)] * change.moves_rows], more)
        # The column is gone, and so are its edges.
        for column in change.affected:
            if PathStep(catalog.node(change.urn), column.casefold()) in self._ends:
                return Via.COLUMN, (PathStep(change.urn, column),)
        found = None if catalog.node(change.urn) in self._nodes else self._from([graph.all(change.urn)], more)
        return found and (Via.TABLE, (PathStep(change.urn, change.affected[0]), *found[1][1:]))

    def hops_from(self, table: str) -> int | None:
        """Counts the tables between the rows of this one and what moved. None if they do not reach it."""
        if table in self._nodes:
            return 0
        graph = self._graph
        found = self._from([graph.all(table), *graph.column_points(table)], Link(0))
        return len({stop.urn for stop in found[1]}) - 1 if found else None

    def _from(self, points: Sequence[int], more: Link) -> tuple[Via, tuple[PathStep, ...]] | None:
        for via, links in ROUTES.items():
            walk = self._walk(links | more if via is Via.INDIRECT else links)
            if reached := [point for point in points if walk.hops[point] >= 0]:
                return via, _downstream_path(self._graph, walk, min(reached, key=walk.hops.__getitem__))
        return None


def rank(
    graph: Graph, ends: Sequence[PathStep], precedent: Precedent, window: SuspectWindow
) -> list[Suspect]:
    """Ranks the suspects, likeliest first, by route, distance, timing and what similar changes did."""
    upstream, suspects, catalog = Upstream(graph, ends), [], graph.catalog
    for past in precedent.changes.between(window.since, window.moved_at + CATALOG_LAG):
        change, at = past.change, past.seen_at
        if past.is_pending or not change.kind.moves_data:
            continue
        if past.origin and past.origin.commit and past.origin.commit.at > window.moved_at:
            continue  # It was written after the effect.
        if found := upstream.trace(change):
            via, stops = found
            evidence = precedent.weigh(past)
            timing = _SEEN_LATE if at > window.moved_at else 0.5 ** ((window.moved_at - at) / _HALF_LIFE)
            hops = len(stops) - 1
            score = _BY_ROUTE[via] * _PER_HOP**hops * (0.25 + 0.75 * timing) * (0.5 + evidence.rate)
            score = round(score * (_ONLY_ADDS if change.kind.adds else 1), 4)
            names = _names(graph, stops)
            asset = next((catalog.ref(held.urn) for held in catalog.members(change.urn)), None)
            suspect = Suspect(past.id, change, at, hops, via, *names, past.origin, score, asset, evidence)
            suspects.append(suspect)
    return sorted(suspects, key=lambda suspect: -suspect.score)


def headwaters(graph: Graph, end: PathStep) -> tuple[PathStep, ...]:
    """Finds the longest path of recorded or derived column edges that leads to the column."""
    points = graph.points(*end)
    if not points:
        return (end,)
    walk = graph.walk(points, Link.COLUMN, upstream=True)
    columns = graph.reached_columns(walk)
    return _downstream_path(graph, walk, int(columns[walk.hops[columns].argmax()]))


def spelled(graph: Graph, stop: PathStep) -> str:
    name = graph.catalog.name(stop.urn)
    return f"{name}.{stop.column}" if stop.column else name


def _downstream_path(graph: Graph, walk: Walk, start: int) -> tuple[PathStep, ...]:
    stops = path(graph, walk, start)[::-1]
    node, column = graph.describe(start)
    return (PathStep(node, column or stops[0].column), *stops[1:])


def _names(graph: Graph, stops: Sequence[PathStep]) -> tuple[str, str]:
    with_columns = [stop for stop in stops if stop.column]
    return spelled(graph, stops[0]), spelled(graph, with_columns[-1] if with_columns else stops[-1])
