"""Follows each restricted attribute to the serving models, by one walk from all the columns that hold it."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.models import family, known_inputs, training_tables
from analysis.catalog.serving import is_model, models_that_may_serve, serving
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import VALUE, Graph, Link
from analysis.graph.causes import CauseGraph
from analysis.graph.names import Names, Target
from analysis.graph.reach import BlindSpotReason, RawBlindSpot
from analysis.incidents.suspects import spelled
from analysis.policy import Exposure, ExposureRoute, Level, Pack, Restriction
from analysis.policy.flows import Flow, Way, flows
from analysis.policy.marks import Marker
from analysis.policy.scope import Policy


@dataclass(frozen=True, slots=True)
class ExposureReport:
    exposures: tuple[Exposure, ...]  # Worst first, with those that the model is known not to read.
    models: tuple[str, ...]  # The serving models that some pack applies to.
    blind_spots: tuple[str, ...]
    is_in_doubt: bool = False  # One of them may hide a prohibited attribute.

    @property
    def reaching(self) -> list[Exposure]:
        return [exposure for exposure in self.exposures if exposure.route is not ExposureRoute.UNREAD]

    @property
    def tier(self) -> Level | None:
        """Return the worst level of any attribute that reaches a model."""
        return min((exposure.level for exposure in self.reaching), key=lambda level: level.rank, default=None)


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
    causes, holding, prohibited = CauseGraph(graph), set[int](), set[int]()
    inlets = {model: _inlets(causes, model) for model in watched}
    marker, found = Marker(graph, policy.declared), list[Exposure]()
    for use, in_scope in covered:
        for restriction, marks in marker.marks(use.pack).items() if in_scope else ():
            for flow in flows(causes, marks, through):
                holding.update(decided := flow.nodes_decided())
                prohibited.update(decided if restriction.level is Level.PROHIBITED else ())
                for model in in_scope:
                    found += _exposures(causes, flow, model, inlets[model], use.pack, restriction)
    spots = [f"{use.pack.name} applies to no serving model" for use, in_scope in covered if not in_scope]
    spots += [f"`{text}`, in the settings, is no column in the catalog" for text in marker.unmatched]
    tables = _tables_above(graph, inlets)
    unseen = list(_unseen_inputs(graph, inlets, tables))
    spots += [*unseen, *_without_sql(graph, tables, holding)]
    prohibits = any(
        each.level is Level.PROHIBITED
        for use, in_scope in covered
        if in_scope
        for each in use.pack.restrictions
    )
    is_in_doubt = any(_without_sql(graph, tables, prohibited)) or bool(prohibits and unseen and not through)
    return ExposureReport(_distinct(found), tuple(inlets), tuple(spots), is_in_doubt)


def exposures_of(names: Names, policy: Policy, models: Sequence[str], above: Sequence[str]) -> list[Exposure]:
    """Find what `find_exposures` says reaches these models. `above` has every node upstream of them."""
    graph, found = names.graph, list[Exposure]()
    causes, marker = CauseGraph(graph), Marker(graph, policy.declared, names, above)
    inlets = {model: _inlets(causes, model) for model in models}
    for use in policy.uses:
        in_scope = [model for model in models if use.covers(graph.catalog, model)]
        for restriction, marks in marker.marks(use.pack).items() if in_scope else ():
            for flow in flows(causes, marks, None):
                for model in in_scope:
                    found += _exposures(causes, flow, model, inlets[model], use.pack, restriction)
    return ExposureReport(_distinct(found), tuple(models), ()).reaching


def _inlets(causes: CauseGraph, model: str) -> list[_Inlet]:
    graph, catalog = causes.graph, causes.graph.catalog
    read = ExposureRoute.READ if serving(catalog, model).serving else ExposureRoute.IN_TABLE
    inputs = {stop: causes.points(*stop) for stop in known_inputs(catalog, model)}
    inlets = {p: _Inlet(p, *causes.describe(p), read) for points in inputs.values() for p in points}
    for struct in list(inlets.values()):
        # To read a struct is to read its fields.
        inlets |= {p: replace(struct, point=p) for p in causes.fields(struct.point) if p not in inlets}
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
        inlets |= {
            point: _Inlet(point, table, "", ExposureRoute.SELECTS_ROWS) for point in causes.rows(table)
        }
    return list(inlets.values())


def _exposures(
    causes: CauseGraph, flow: Flow, model: str, inlets: Sequence[_Inlet], pack: Pack, restriction: Restriction
) -> Iterator[Exposure]:
    graph, catalog, seen = causes.graph, causes.graph.catalog, set()
    for inlet in inlets:
        way = flow.way_to(inlet.point, inlet.table)
        if way is None or (route := _route(causes, way, inlet)) is None:
            continue
        mark = way.trail[0]
        is_vague = way.is_blind or any(point == graph.all(inlet.table) for point in way.trail)
        if is_vague:
            # It then reaches every column of the table alike.
            if (inlet.table, route, mark) in seen:
                continue
            seen.add((inlet.table, route, mark))
        above = _single_source_chain(graph, mark) if mark < len(graph.owner) else []
        stops = list(dict.fromkeys(map(causes.describe, (*above, *way.trail))))
        stops = [stop for n, stop in enumerate(stops) if not n or stop.urn != stops[n - 1].urn]
        yield Exposure(
            *(catalog.ref(model), family(catalog, model), pack.name, restriction),
            is_generic=restriction in pack.watched,
            route=route,
            table=catalog.ref(inlet.table),
            column="" if is_vague else inlet.column,
            marked=spelled(graph, causes.describe(mark)),
            marked_by=way.marked_by,
            stops=tuple(stops),
            path=(*(spelled(graph, stop) for stop in stops), catalog.name(model)),
            how="" if way.route in (ExposureRoute.READ, ExposureRoute.BLIND) else causes.how(way.trail),
        )


def _route(causes: CauseGraph, way: Way, inlet: _Inlet) -> ExposureRoute | None:
    """Combines how an attribute gets to an inlet with how the inlet gets to the model."""
    if inlet.route is ExposureRoute.SELECTS_ROWS:
        return None if way.is_blind else inlet.route
    if way.route.is_proven:
        return way.route if inlet.route is ExposureRoute.READ else inlet.route
    # Any column of its table leads to a feature by a blind hop. The columns that it reads are inlets too.
    is_feature = urns.entity_type(causes.describe(inlet.point).urn) == AssetType.FEATURE
    return None if (is_feature and way.is_blind) or inlet.route is ExposureRoute.UNREAD else way.route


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
    # That an attribute picks the rows is worth telling only if it is not known to be in their values too.
    in_values = {(e.model.urn, e.attribute) for e in found if e.route.rank <= ExposureRoute.BLIND.rank}
    found = [e for e in found if not (e.selects_rows and (e.model.urn, e.attribute) in in_values)]
    for exposure in sorted(found, key=worst_first):
        key, place = (exposure.model.urn, exposure.key), (exposure.model.urn, exposure.table.urn)
        if first := kept.get(key):
            if exposure.pack != first.pack and exposure.pack not in dict(first.others):
                kept[key] = replace(
                    first, others=(*first.others, (exposure.pack, exposure.restriction.level))
                )
            continue
        # A named attribute says more of a column than a generic label, and a column more than its table.
        says_less = (*place, exposure.column) if exposure.column else (*place, "", exposure.attribute)
        is_covered = (exposure.is_generic or not exposure.column) and says_less in covered
        if is_covered and (exposure.is_generic or not exposure.selects_rows):
            continue
        kept[key] = exposure
        if exposure.route is not ExposureRoute.UNREAD:
            covered.add((*place, exposure.column))
            covered.update([] if exposure.is_generic else [(*place, "", exposure.attribute)])
    return tuple(kept.values())


def worst_first(exposure: Exposure) -> tuple[bool, int, int, int, bool, str, str, str]:
    is_unread, route = exposure.route is ExposureRoute.UNREAD, exposure.route.rank
    levels = exposure.severity.rank, route, exposure.restriction.level.rank  # The strictest pack comes first.
    return is_unread, *levels, exposure.is_generic, exposure.model.name, exposure.key, exposure.model.urn


def _tables_above(graph: Graph, inlets: dict[str, list[_Inlet]]) -> list[str]:
    every = (inlet for places in inlets.values() for inlet in places if inlet.point < len(graph.owner))
    starts = sorted({inlet.point for inlet in every if inlet.route is not ExposureRoute.UNREAD})
    walk = graph.walk(starts, VALUE | Link.TABLE, upstream=True)
    return [node for node in graph.nodes_touched(walk) if urns.entity_type(node) == AssetType.DATASET]


def _unseen_inputs(graph: Graph, models: Container[str], tables: Sequence[str]) -> Iterator[str]:
    catalog = graph.catalog
    for model in (model for model in graph.cut_off if model in models):
        yield RawBlindSpot(model, BlindSpotReason.NO_UPSTREAM).worded(catalog).summary
    for table in (table for table in tables if not catalog.members(table)):
        yield f"{catalog.name(table)} is named in lineage but was never ingested, so its tags are unknown"


def _without_sql(graph: Graph, tables: Sequence[str], holding: set[int]) -> Iterator[str]:
    """`holding` has the numbers of the tables whose values or rows a restricted attribute decides."""
    catalog, recorded = graph.catalog, set(graph.index.recorded.tolist())
    for node in filter(catalog.members, tables):
        if graph.number(node) in recorded and not (_has_sql(graph, node) or is_mlflow_input(node)):
            jobs = (job for job in catalog.upstreams(node, AssetType.JOB) if not _has_sql(graph, job))
            above = (
                each for reader in (node, *jobs) for each in catalog.upstreams(reader, AssetType.DATASET)
            )
            if source := next((each for each in above if graph.number(each) in holding), None):
                yield (
                    f"The catalog has no SQL for {catalog.name(node)}, so whether a restricted attribute "
                    f"decides its values through a filter or a join on {catalog.name(source)} is unknown"
                )


def _has_sql(graph: Graph, node: str) -> bool:
    return any(sql.language == "sql" for sql in graph.catalog.sql(node))
