"""Which columns each metric reads, in each of its tables."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import msgspec

from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.graph.metric_tables import MetricTables, NamedTable
from analysis.graph.names import Target
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed

DBT_METRICS = "dbt_metrics"  # The property in which `check` notes a model's metrics, with their columns.

_NO_COLUMNS = "nothing says which of the table's columns it reads"


@dataclass(frozen=True, slots=True)
class MetricRead:
    """What one metric reads in one table. It always depends on which rows the table has."""

    metric: str
    table: str  # A node.
    columns: frozenset[str] = frozenset()  # Those that can move it, in lower case.
    unused: frozenset[str] = frozenset()  # Those that its query names, though nothing comes of their values.
    doubt: str = ""  # Why it may not read these after all.
    open_because: str = ""  # Why it may read any other column too.


def reads_of(
    graph: Graph, placed: MetricTables, lost: Mapping[str, Collection[str]] | None = None
) -> list[MetricRead]:
    """Lists what a metric reads. With `lost`, it is as if each node still had those columns."""
    try:
        queried, unreadable = list(_queried(graph.catalog, placed, lost or {})), ""
    except UnreadableSqlError as error:
        unreadable = f"its query {error}"
        nodes = dict.fromkeys(node for table in placed.tables for node in table.nodes)
        queried = [_by_words(graph, placed, node, unreadable, lost or {}) for node in nodes]
    lacking = f"its query reads {listed(placed.missing)}, which the catalog lacks" if placed.missing else ""
    # A table that cannot be followed may be a view of the asset.
    behind = {a.urn for a in placed.assets if not a.column} - {read.table for read in queried}
    declared = (
        _by_words(graph, placed, asset.urn, why, lost or {})
        if (why := unreadable or lacking) and asset.urn in behind
        else _declared(graph, placed, asset)
        for asset in placed.assets
    )
    return [*queried, *declared]


def dbt_reads(catalog: Catalog, table: str) -> list[MetricRead]:
    """Lists the metrics that a dbt manifest defines on the table."""
    try:
        declared = msgspec.json.decode(catalog.property(table, DBT_METRICS), type=dict[str, list[str]])
    except msgspec.DecodeError:  # A team's own property may have that name.
        return []
    node = catalog.node(table)
    return [
        MetricRead(name, node, frozenset(map(str.casefold, read)), open_because="" if read else _NO_COLUMNS)
        for name, read in declared.items()
    ]


def _queried(
    catalog: Catalog, placed: MetricTables, lost: Mapping[str, Collection[str]]
) -> Iterator[MetricRead]:
    if placed.unreadable:
        raise UnreadableSqlError(placed.unreadable)
    if not placed.tables:
        return
    from analysis.sql.query_inputs import query_inputs

    schemas = tuple((table.name, _columns(catalog, table, lost)) for table in placed.tables)
    inputs = query_inputs(placed.metric.sql, placed.dialect, schemas)
    for table in placed.tables:
        used, named, is_complete = inputs[table.name]
        unsure = "" if is_complete else "not every name in its query could be resolved"
        for node in table.nodes:
            yield MetricRead(placed.metric.name, node, used, named - used, table.doubt, unsure)


def _columns(catalog: Catalog, table: NamedTable, lost: Mapping[str, Collection[str]]) -> tuple[str, ...]:
    known = [column.name.casefold() for node in table.nodes for column in catalog.columns(node)]
    gone = (name for node in table.nodes for name in sorted(lost.get(node, ())))
    return tuple(dict.fromkeys([*known, *gone])) if known else ()


def _by_words(
    graph: Graph, placed: MetricTables, node: str, why: str, lost: Mapping[str, Collection[str]]
) -> MetricRead:
    """Guesses that a query which cannot be followed reads the columns that it mentions, if not others."""
    columns = {*map(str.casefold, graph.column_names(node)), *lost.get(node, ())}
    return MetricRead(placed.metric.name, node, placed.metric.words & columns, doubt=why, open_because=why)


def _declared(graph: Graph, placed: MetricTables, asset: Target) -> MetricRead:
    """Returns what the settings tie the metric to. A whole table counts by its rows, if a query says more."""
    doubt = f"several assets are called {placed.metric.asset}" if placed.assets[1:] else ""
    read = MetricRead(placed.metric.name, asset.urn, doubt=doubt)
    if asset.column:
        nested = (graph.describe(point)[1] for point in graph.related_points(asset.urn, asset.column))
        return replace(read, columns=frozenset(map(str.casefold, [asset.column, *nested])))
    return read if placed.tables else replace(read, open_because=_NO_COLUMNS)
