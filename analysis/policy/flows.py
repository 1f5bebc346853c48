"""The ways from the columns that hold one attribute to every point that it reaches, surest first."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.models import known_inputs
from analysis.graph import Walk
from analysis.graph.causes import DECIDES, MAY_DECIDE, CauseGraph
from analysis.graph.index import Cause
from analysis.graph.names import Target
from analysis.policy import ExposureRoute

# Each walk, with the route of what it is the first to reach.
_WALKS = (
    (ExposureRoute.READ, Cause.VALUE),
    (ExposureRoute.DECIDES, DECIDES),
    (ExposureRoute.BLIND, DECIDES | Cause.TABLE),
    (ExposureRoute.MAY_DECIDE, DECIDES | MAY_DECIDE),
    (ExposureRoute.MAY_DECIDE, DECIDES | MAY_DECIDE | Cause.TABLE),
)


class Way(NamedTuple):
    route: ExposureRoute
    trail: list[int]  # The points from the marked column on.
    marked_by: str
    is_blind: bool  # It crosses a hop on which no column is known, and so reaches every column alike.


class Flow:
    """Walks from some starts, each of which has a lead: the points from a marked column to it."""

    def __init__(
        self, causes: CauseGraph, marks: dict[int, str], leads: dict[int, list[int]], least: int = 0
    ) -> None:
        """`least` is the place in `_WALKS` of the walk that found the leads."""
        self._causes, self._marks, self._leads = causes, marks, leads
        self.walks = {at: causes.walk(list(leads), _WALKS[at][1]) for at in range(least, len(_WALKS))}
        self._beside_population = cache(self._walk_beside_population)

    def way_to(self, point: int, table: str = "") -> Way | None:
        """Finds the surest way to a point. `table` is the one whose rows a model learns from."""
        at = next((at for at, walk in self.walks.items() if walk.hops[point] >= 0), None)
        if at is None:
            return None
        route, allowed = _WALKS[at]
        trail = self.walks[at].trail(point)
        trail = [*self._leads[trail[0]], *trail[1:]]
        if route is ExposureRoute.DECIDES and table and self._beside_population(table).hops[point] < 0:
            # Every row of the table has passed that filter, so joining its rows back may flag nothing.
            route = ExposureRoute.MAY_DECIDE
        elif route is ExposureRoute.MAY_DECIDE:
            doubts = {cause for cause, _ in self._causes.steps(trail) if cause in MAY_DECIDE}
            route = ExposureRoute.JOINED if doubts == {Cause.MATCH} else route
        return Way(route, trail, self._marks[trail[0]], Cause.TABLE in allowed)

    def nodes_decided(self) -> list[int]:
        """Returns the numbers of the nodes whose values or rows the attribute is known to decide."""
        walks = (walk for at, walk in self.walks.items() if _WALKS[at][0] is ExposureRoute.DECIDES)
        return [node for walk in walks for node in self._causes.nodes_reached(walk)]

    def _walk_beside_population(self, table: str) -> Walk:
        return self._causes.walk(list(self._marks), DECIDES, self._causes.population(table))


def flows(causes: CauseGraph, marks: dict[int, str], through: Target | None) -> Iterator[Flow]:
    """Yields the flow from all the marked columns, or those flows that pass `through`."""
    # What marks a struct marks each of its fields.
    marks = {field: by for point, by in marks.items() for field in causes.fields(point)} | marks
    whole = Flow(causes, marks, {point: [point] for point in marks})
    if through is None:
        yield whole
        return
    asked = _points(causes, through)
    below = causes.walk(asked, Cause.VALUE)
    yield Flow(causes, marks, {point: [point] for point in marks if below.hops[point] >= 0})
    for at, walk in whole.walks.items():
        yield Flow(causes, marks, {point: walk.trail(point) for point in asked if walk.hops[point] >= 0}, at)
        asked = [point for point in asked if walk.hops[point] < 0]


def _points(causes: CauseGraph, target: Target) -> list[int]:
    graph = causes.graph
    if urns.entity_type(target.urn) == AssetType.FEATURE:
        stops = known_inputs(graph.catalog, target.urn)
        return [graph.some(target.urn), *(point for stop in stops for point in causes.points(*stop))]
    if named := graph.points(target.urn, target.column) if target.column else []:
        return [*named, *(field for point in named for field in causes.fields(point))]
    return [graph.all(target.urn), *graph.column_points(target.urn), *causes.extra_points(target.urn)]
