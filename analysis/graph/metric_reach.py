"""The metrics that a table, a column or a change reaches."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from analysis.catalog import twins, urns
from analysis.catalog.assets import PathStep
from analysis.catalog.catalog import Catalog
from analysis.graph.metric_reads import DBT_METRICS, MetricRead, dbt_reads, reads_of
from analysis.graph.metric_tables import DeclaredMetric, MetricTables, metric_tables
from analysis.graph.names import Names
from analysis.graph.reach import NO_LINEAGE, Arrival, Reach, Via
from analysis.sql.names import same_table
from analysis.wording import listed

# Worked out once for each catalog, since finding them takes a look at every asset.
_IN_DBT: WeakKeyDictionary[Catalog, dict[str, list[MetricRead]]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class MetricHit:
    name: str
    path: tuple[PathStep, ...]  # From the source to the table in which the metric reads it.
    via: Via = Via.COLUMN
    columns: tuple[str, ...] = ()  # The reached columns that it reads there. With none, it may be the rows.
    doubt: str = ""  # Why it is only possibly reached.
    how: str = ""  # For an indirect route: "a join key in customers".
    is_likely: bool = True  # What it is thought to read is known to be reached.

    @property
    def table(self) -> str:
        return self.path[-1].urn

    @property
    def hops(self) -> int:
        """The steps to its table, and one more to the metric."""
        return len(self.path)

    @property
    def remark(self) -> str:
        parts = [self.doubt and f"possibly: {self.doubt}", self.how and f"through {self.how}"]
        return "; ".join(filter(None, parts))


@dataclass(frozen=True, slots=True)
class ReachedMetrics:
    """The metrics in an answer, as its reader may see them."""

    hits: tuple[MetricHit, ...] = ()
    hidden: int = 0  # How many more are reached.
    blind_spots: tuple[str, ...] = ()  # Sentences on those of which it cannot be told.

    @property
    def total(self) -> int:
        return len(self.hits) + self.hidden


class MetricIndex:
    """The metrics as they stand in one catalog. Nothing is parsed until something is asked."""

    def __init__(self, names: Names, metrics: Sequence[DeclaredMetric]) -> None:
        self._names, self._metrics, self._graph = names, metrics, names.graph
        self._reads: dict[DeclaredMetric, list[MetricRead]] = {}

    @cached_property
    def placed(self) -> list[MetricTables]:
        return [metric_tables(self._names, metric) for metric in self._metrics]

    @cached_property
    def tables(self) -> frozenset[str]:
        """The nodes that a declared metric reads."""
        return frozenset(node for placed in self.placed for node in placed.nodes)

    @property
    def is_empty(self) -> bool:
        return not (self._metrics or self._in_dbt)

    def reached(self, reach: Reach, with_unused: bool = False) -> list[MetricHit]:
        """Lists the metrics that it reaches, the surest first.

        `with_unused` also counts a column that a query names to no effect, and would fail without.
        """
        touched = set(filter(reach.touches, self.tables))
        reads = [
            *(
                read
                for placed in self.placed
                if not touched.isdisjoint(placed.nodes)
                for read in self._reads_of(placed)
                if read.table in touched
            ),
            *(read for table in filter(reach.touches, self._in_dbt) for read in self._in_dbt[table]),
        ]
        return surest(hit for read in reads for hit in _hits(reach, read, with_unused))

    def losing(self, lost: Mapping[str, Collection[str]], last_seen: Catalog) -> list[MetricHit]:
        """Lists the metrics that themselves read what each node has lost: those columns, or all of it."""
        affected = (placed for placed in self.placed if not lost.keys().isdisjoint(placed.nodes))
        reads = [
            *(read for placed in affected for read in reads_of(self._graph, placed, lost)),
            *(read for table in lost for read in dbt_reads(last_seen, table)),
        ]
        hits = [hit for read in reads if read.table in lost for hit in _losses(read, lost[read.table])]
        for table in (table for table, columns in lost.items() if not columns):
            orphans = (placed for placed in self.placed if _still_names(placed, table))
            hits += (MetricHit(placed.metric.name, (PathStep(table, ""),)) for placed in orphans)
        return surest(hits)

    def remains_of(self, deleted: str) -> list[str]:
        """Lists a deleted table and its twins that stay behind, as a dbt model's warehouse table does."""
        catalog = self._graph.catalog
        namesakes = self._names.tables_called(urns.qualified_name(deleted)) if self._metrics else ()
        return [catalog.node(deleted), *(node for node in namesakes if twins.same_table(deleted, node))]

    def blind_spots(self) -> dict[str, str]:
        """Maps each metric that anything might reach, for all that can be told, to a sentence on why."""
        reasons = ((placed.metric.name, why_unplaced(placed)) for placed in self.placed)
        return {
            name: f"What reaches the metric {name} is not fully known: {why}" for name, why in reasons if why
        }

    def _reads_of(self, placed: MetricTables) -> list[MetricRead]:
        if placed.metric not in self._reads:
            self._reads[placed.metric] = reads_of(self._graph, placed)
        return self._reads[placed.metric]

    @property
    def _in_dbt(self) -> dict[str, list[MetricRead]]:
        if (catalog := self._graph.catalog) not in _IN_DBT:
            noted = (a.urn for a in catalog.live() for key, _ in a.properties if key == DBT_METRICS)
            _IN_DBT[catalog] = {catalog.node(urn): dbt_reads(catalog, urn) for urn in noted}
        return _IN_DBT[catalog]


def surest(hits: Iterable[MetricHit]) -> list[MetricHit]:
    """Keeps each metric's surest and nearest hit, and sorts them likewise."""
    found: dict[str, MetricHit] = {}
    for hit in sorted(
        hits, key=lambda h: (bool(h.doubt), not h.is_likely, len(h.path), h.name, -len(h.columns))
    ):
        found.setdefault(hit.name, hit)
    return list(found.values())


def _hits(reach: Reach, read: MetricRead, with_unused: bool) -> Iterator[MetricHit]:
    graph, table = reach.graph, read.table
    wanted = read.columns | read.unused if with_unused else read.columns
    is_source = graph.number(table) == graph.number(reach.source)
    # The source's columns are matched by name, since the graph lacks those that nothing describes.
    if asked := [name for name in reach.columns if is_source and name.casefold() in wanted]:
        yield MetricHit(read.metric, (PathStep(table, asked[0]),), columns=tuple(asked), doubt=read.doubt)
        return
    points = {name: graph.points(table, name) for name in sorted(wanted)}
    if arrival := reach.arrival([*(point for each in points.values() for point in each), graph.all(table)]):
        yield _hit(read, arrival, read.doubt, arrival.certain)
    untraced = [name for name, each in points.items() if not (each or is_source)]
    why = read.open_because or (untraced and f"the catalog has no column {listed(untraced)} there")
    if why and (arrival := reach.arrival([graph.some(table)])):
        yield _hit(read, arrival, why, arrival.certain and len(untraced) == len(wanted))


def _hit(read: MetricRead, arrival: Arrival, doubt: str, is_likely: bool) -> MetricHit:
    doubt = doubt or ("" if arrival.certain else NO_LINEAGE)
    return MetricHit(read.metric, arrival.path, arrival.via, arrival.columns, doubt, arrival.how, is_likely)


def _losses(read: MetricRead, gone: Collection[str]) -> Iterator[MetricHit]:
    path, columns = (PathStep(read.table, ""),), tuple(sorted((read.columns | read.unused) & {*gone}))
    if columns or not gone:
        yield MetricHit(read.metric, path, columns=columns, doubt=read.doubt)
    elif read.open_because:
        yield MetricHit(read.metric, path, doubt=read.open_because, is_likely=False)


def _still_names(placed: MetricTables, deleted: str) -> bool:
    """Says whether a name in the metric that now means nothing meant the deleted table."""
    asset = "" if placed.assets else placed.metric.asset
    if urns.is_urn(asset):
        return deleted in asset  # It is the table's URN, or that of a column, which holds it.
    names = [table.name for table in placed.tables if not table.nodes]
    names += [asset, asset.rpartition(".")[0]]
    return any(same_table(name.rpartition(":")[2], urns.qualified_name(deleted)) for name in names if name)


def why_unplaced(placed: MetricTables) -> str:
    """Says why not all of a metric's tables are known. It is empty if they are."""
    if placed.unreadable:
        return f"its query {placed.unreadable}"
    if placed.missing:
        return f"the catalog lacks {listed(placed.missing)}, which its query reads"
    asset = placed.metric.asset
    return (
        "" if placed.nodes else f"nothing in the catalog is called {asset}" if asset else "it reads no table"
    )
