"""Follows each restricted attribute to the serving models, by one walk from all the columns that hold it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.models import family, known_inputs, training_tables
from analysis.catalog.serving import is_model, models_that_may_serve, serving
from analysis.graph import VALUE, Graph, Link, Walk
from analysis.graph.names import Target
from analysis.graph.reach import BlindSpotReason, RawBlindSpot, how, path
from analysis.incidents.suspects import spelled
from analysis.policy import Exposure, ExposureRoute, Level, Pack, Restriction
from analysis.policy.marks import Marker
from analysis.policy.scope import Policy

# A filter, a sort or a grouping picks rows, and does not put the attribute into their values.
_WALKS = {
    ExposureRoute.READ: VALUE,
    ExposureRoute.BLIND: VALUE | Link.TABLE,
    ExposureRoute.JOINED: VALUE | Link.TABLE | Link.JOIN,
}


@dataclass(frozen=True, slots=True)
class ExposureReport:
    exposures: tuple[Exposure, ...]  # Worst first, with those that the model is known not to read.
    models: tuple[str, ...]  # The serving models that some pack applies to.
    blind_spots: tuple[str, ...]

    @property
    def reaching(self) -> list[Exposure]:
        return [exposure for exposure in self.exposures if exposure.route is not ExposureRoute.UNREAD]

    @property
    def tier(self) -> Level | None:
        """Return the worst level of any attribute that reaches a model."""
        return next((exposure.level for exposure in self.reaching), None)


@dataclass(frozen=True, slots=True)
class _Inlet:
    """A place at which data can enter a model."""

    point: int
    table: str
    column: str
    route: ExposureRoute


def find_exposures(graph: Graph, policy: Policy, through: Target | None = None) -> ExposureReport:
    """Find restricted attributes in serving models, or only those that flow via `through`."""
    catalog = graph.catalog
    models = models_that_may_serve(catalog)
    if through and (is_model(catalog, through.urn) or urns.entity_type(through.urn) == AssetType.MODEL_GROUP):
        models = [model for model in models if through.urn in (model, family(catalog, model))]
        through = None
    covered = [(use, [model for model in models if use.covers(catalog, model)]) for use in policy.uses]
    watched = sorted({model for _, in_scope in covered for model in in_scope})
    inlets = {model: _inlets(graph, model) for model in watched}
    marker, found = Marker(graph, policy.declared), list[Exposure]()
    for use, in_scope in covered:
        for restriction, marks in marker.marks(use.pack).items() if in_scope else ():
            for flow in _flows(graph, marks, through):
                for model in in_scope:
                    found += _exposures(graph, flow, model, inlets[model], use.pack, restriction)
    spots = [f"{use.pack.name} applies to no serving model" for use, in_scope in covered if not in_scope]
    spots += [f"`{text}`, in the settings, is no column in the catalog" for text in marker.unmatched]
    spots += _blind_spots(graph, inlets)
    return ExposureReport(_distinct(found), tuple(inlets), tuple(spots))


def _inlets(graph: Graph, model: str) -> list[_Inlet]:
    catalog = graph.catalog
    read = ExposureRoute.READ if serving(catalog, model).serving else ExposureRoute.IN_TABLE
    inputs = {stop: graph.points(*stop) for stop in known_inputs(catalog, model)}
    inlets = {p: _Inlet(p, *graph.describe(p), read) for points in inputs.values() for p in points}
    for feature in catalog.upstreams(model, AssetType.FEATURE):
        table = next(iter(catalog.upstreams(feature)), feature)
        inlets[graph.some(feature)] = _Inlet(graph.some(feature), table, catalog.name(feature), read)
    # An input that is no column was computed, possibly from any of them.
    computed = {stop.urn for stop, points in inputs.items() if not points}
    for table in training_tables(catalog, model):
        inputs_known = table not in computed and any(stop.urn == table for stop in inputs)
        rest = ExposureRoute.UNREAD if inputs_known else ExposureRoute.IN_TABLE
        for point in (graph.all(table), *graph.column_points(table)):
            inlets.setdefault(point, _Inlet(point, *graph.describe(point), rest))
    return list(inlets.values())


@dataclass(frozen=True)
class _Flow:
    """Walks from some starts, with the way from a marked column to each start."""

    walks: dict[ExposureRoute, Walk]
    leads: dict[int, tuple[list[int], str]]  # The points from the mark to the start, and what marks it.


def _flows(graph: Graph, marks: dict[int, str], through: Target | None) -> Iterator[_Flow]:
    def flow(leads: dict[int, tuple[list[int], str]], least: ExposureRoute = ExposureRoute.READ) -> _Flow:
        routes = [route for route in _WALKS if route.rank >= least.rank]
        return _Flow({route: graph.walk(list(leads), _WALKS[route]) for route in routes}, leads)

    whole = flow({point: ([point], by) for point, by in marks.items()})
    if through is None:
        yield whole
        return
    asked = _points(graph, through)
    below = graph.walk(asked, VALUE)
    yield flow({point: ([point], by) for point, by in marks.items() if below.hops[point] >= 0})
    for route, walk in whole.walks.items():
        trails = (walk.trail(point) for point in asked if walk.hops[point] >= 0)
        yield flow({trail[-1]: (trail, marks[trail[0]]) for trail in trails}, route)
        asked = [point for point in asked if walk.hops[point] < 0]


def _points(graph: Graph, target: Target) -> list[int]:
    if urns.entity_type(target.urn) == AssetType.FEATURE:
        stops = known_inputs(graph.catalog, target.urn)
        return [graph.some(target.urn), *(point for stop in stops for point in graph.points(*stop))]
    named = graph.points(target.urn, target.column) if target.column else []
    return named or [graph.all(target.urn), *graph.column_points(target.urn)]


def _exposures(
    graph: Graph, flow: _Flow, model: str, inlets: Sequence[_Inlet], pack: Pack, restriction: Restriction
) -> Iterator[Exposure]:
    catalog, seen = graph.catalog, set()
    for inlet in inlets:
        route = next((route for route, walk in flow.walks.items() if walk.hops[inlet.point] >= 0), None)
        if route is None:
            continue
        walk = flow.walks[route]
        trail = walk.trail(inlet.point)
        is_feature = urns.entity_type(graph.describe(inlet.point)[0]) == AssetType.FEATURE
        lead, by = flow.leads[trail[0]]
        if route is not ExposureRoute.READ:
            # It then reaches every column of the table alike.
            if is_feature or inlet.route is ExposureRoute.UNREAD or (inlet.table, route, lead[0]) in seen:
                continue
            seen.add((inlet.table, route, lead[0]))
        stops = [PathStep(*graph.describe(point)) for point in (*_single_source_chain(graph, lead[0]), *lead)]
        way = list(dict.fromkeys([*stops, *path(graph, walk, inlet.point)]))
        way = [stop for n, stop in enumerate(way) if not n or stop.urn != way[n - 1].urn]
        yield Exposure(
            *(catalog.ref(model), family(catalog, model), pack.name, restriction),
            is_generic=restriction in pack.watched,
            route=inlet.route if route is ExposureRoute.READ else route,
            table=catalog.ref(inlet.table),
            column=inlet.column if route is ExposureRoute.READ else "",
            marked=spelled(graph, PathStep(*graph.describe(lead[0]))),
            marked_by=by,
            stops=tuple(way),
            path=(*(spelled(graph, stop) for stop in way), catalog.name(model)),
            how=how(graph, walk, inlet.point) if route is ExposureRoute.JOINED else "",
        )


def _single_source_chain(graph: Graph, point: int) -> list[int]:
    """Follow a column upstream for as long as it has just one source, and list the furthest first."""
    chain = [point]
    while len(sources := graph.sources(chain[-1], Link.COLUMN)) == 1 and sources[0] not in chain:
        if not graph.describe(sources[0])[1]:
            break
        chain += sources
    return chain[:0:-1]


def _distinct(found: Sequence[Exposure]) -> tuple[Exposure, ...]:
    """Keep one exposure for each model, attribute and column, under its strictest pack."""
    kept: dict[tuple[str, str], Exposure] = {}
    covered: set[tuple[str, ...]] = set()
    for exposure in sorted(found, key=_worst_first):
        key, place = (exposure.model.urn, exposure.key), (exposure.model.urn, exposure.table.urn)
        if first := kept.get(key):
            if exposure.pack != first.pack and exposure.pack not in dict(first.others):
                kept[key] = replace(first, others=(*first.others, (exposure.pack, exposure.level)))
            continue
        # A named attribute says more of a column than a generic label, and a column more than its table.
        says_less = (*place, exposure.column) if exposure.column else (*place, "", exposure.attribute)
        if (exposure.is_generic or not exposure.column) and says_less in covered:
            continue
        kept[key] = exposure
        if exposure.route is not ExposureRoute.UNREAD:
            covered.add((*place, exposure.column))
            covered.update([] if exposure.is_generic else [(*place, "", exposure.attribute)])
    return tuple(kept.values())


def _worst_first(exposure: Exposure) -> tuple[bool, int, int, bool, str, str]:
    is_unread, route = exposure.route is ExposureRoute.UNREAD, exposure.route.rank
    return is_unread, exposure.level.rank, route, exposure.is_generic, exposure.model.name, exposure.key


def _blind_spots(graph: Graph, inlets: dict[str, list[_Inlet]]) -> Iterator[str]:
    catalog = graph.catalog
    for model in (model for model in graph.cut_off if model in inlets):
        yield RawBlindSpot(model, BlindSpotReason.NO_UPSTREAM).worded(catalog).summary
    every = (inlet for places in inlets.values() for inlet in places)
    starts = sorted({inlet.point for inlet in every if inlet.route is not ExposureRoute.UNREAD})
    walk = graph.walk(starts, _WALKS[ExposureRoute.BLIND], upstream=True)
    for node in graph.nodes_touched(walk):
        if urns.entity_type(node) == AssetType.DATASET and not catalog.members(node):
            yield f"{catalog.name(node)} is named in lineage but was never ingested, so its tags are unknown"
