"""A metric as the settings declare it, and the tables of the catalog that it reads."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import PathStep
from analysis.catalog.catalog import Catalog
from analysis.graph.names import Names, Target
from analysis.sql.dialects import dialect_for
from analysis.sql.names import NameIndex
from analysis.sql.results import UnreadableSqlError

# Tried after the warehouse's own dialect. Between them they know each way to quote a name.
_OTHER_DIALECTS = (None, "duckdb", "snowflake", "bigquery", "databricks", "tsql")
_QUOTED_TABLE = re.compile(r'\b(?:from|join)\s+"', re.IGNORECASE)
_MAYBE_TABLE = re.compile(r"(?:\b(?:from|join)\s+|,\s*|\bref\s*\(\s*)([\w.$-]+)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class DeclaredMetric:
    name: str
    asset: str  # The name or URN of a table, or of one of its columns.
    words: frozenset[str] = frozenset()  # Those of its query, in lower case.
    tables: tuple[str, ...] = ()  # What its query names after FROM or JOIN.
    sql: str = ""

    @classmethod
    def of_query(cls, name: str, asset: str, sql: str) -> "DeclaredMetric":
        tables = re.findall(r"\b(?:from|join)\s+([\w.$-]+)", re.sub(r'["`\[\]]', "", sql), re.IGNORECASE)
        words = frozenset(re.findall(r"\w+", sql.casefold()))
        return cls(name, asset, words, tuple(dict.fromkeys(tables)), sql)

    def inputs(self, names: Names, asset: str) -> tuple[PathStep, ...]:
        """Lists the columns that its query may read, going by its words alone."""
        found = (names.find(table).matches for table in self.tables)
        joined = (each[0].urn for each in found if len(each) == 1 and not each[0].column)
        catalog = names.graph.catalog
        return tuple(
            PathStep(table, column.name)
            for table in dict.fromkeys(map(catalog.node, (asset, *joined)))
            for column in catalog.columns(table)
            if column.name.casefold() in self.words
        )


class NamedTable(NamedTuple):
    """A table's name in a query, and the nodes that it can mean."""

    name: str
    nodes: tuple[str, ...]  # None of them, if the catalog lacks it.
    doubt: str = ""  # Why it may mean another table.


@dataclass(frozen=True, slots=True)
class MetricTables:
    metric: DeclaredMetric
    assets: tuple[Target, ...]  # What its `asset` can mean, by node.
    tables: tuple[NamedTable, ...] = ()
    dialect: str | None = None
    unreadable: str = ""  # Why its query could not be parsed, in which case its tables are a guess.

    @property
    def nodes(self) -> tuple[str, ...]:
        queried = (node for table in self.tables for node in table.nodes)
        return tuple(dict.fromkeys([*(asset.urn for asset in self.assets), *queried]))

    @property
    def missing(self) -> list[str]:
        """The tables that it is known to read, and the catalog lacks."""
        return [table.name for table in self.tables if not (table.nodes or self.unreadable)]


def tables_by_metric(names: Names, metrics: Iterable[DeclaredMetric]) -> dict[str, tuple[str, ...]]:
    """Maps each metric's name to all the nodes that it reads or may read, its asset first.

    It follows no column, and parses each query once in a process.
    """
    return {metric.name: metric_tables(names, metric).nodes for metric in metrics}


def metric_tables(names: Names, metric: DeclaredMetric) -> MetricTables:
    catalog = names.graph.catalog
    matches = names.find(metric.asset).matches if metric.asset else ()
    assets = tuple(Target(catalog.node(match.urn), match.column) for match in matches)
    if not metric.sql:
        return MetricTables(metric, assets)
    homes = [asset.urn for asset in assets]
    near = [*homes, *(node for name in metric.tables for node in names.tables_called(name))]
    dialect, read, unreadable = _parsed(metric.sql, _dialect_of(catalog, near))
    tables = tuple(_placed(names, name, homes if len(homes) == 1 else ()) for name in read)
    queried = {node for table in tables for node in table.nodes}
    # The query settles which of several tables of one name the asset is.
    settled = tuple(asset for asset in assets if asset.urn in queried)
    return MetricTables(metric, settled or assets, tables, dialect, unreadable)


def _dialect_of(catalog: Catalog, nodes: Sequence[str]) -> str | None:
    platforms = (
        platform
        for node in nodes
        for platform in (catalog.property(node, "manifest_adapter"), *map(urns.platform, catalog.twins(node)))
    )
    return next(filter(None, map(dialect_for, platforms)), None)


@lru_cache(maxsize=4096)
def _parsed(sql: str, likeliest: str | None) -> tuple[str | None, tuple[str, ...], str]:
    """Returns the first dialect that parses the query and its tables, or else a guess at them and why."""
    from analysis.sql.parsing import tables_read
    from analysis.sql.query_inputs import quotes_names_with

    reasons = []
    for dialect in dict.fromkeys([likeliest, *_OTHER_DIALECTS]):
        # MySQL's grammar would take each quoted column for a string, and find that none is read.
        if quotes_names_with(dialect, '"') or not _QUOTED_TABLE.search(sql):
            try:
                return dialect, tables_read(sql, dialect), ""
            except UnreadableSqlError as error:
                reasons.append(str(error))
    guessed = _MAYBE_TABLE.findall(re.sub(r"""["'`\[\]]""", "", sql))
    return None, tuple(dict.fromkeys(guessed)), reasons[0]


def _placed(names: Names, name: str, homes: Sequence[str]) -> NamedTable:
    """Finds the nodes that a name means. Of several, the metric's asset wins, and then its neighbours."""
    catalog, namesakes = names.graph.catalog, names.tables_called(name)
    spellings = [(urns.qualified_name(twin), node) for node in namesakes for twin in catalog.twins(node)]
    closest = NameIndex(spelling for spelling, _ in spellings).closest(name)
    fitting = list(dict.fromkeys(node for spelling, node in spellings if spelling in closest))
    # A query that was compiled for another target names another database or schema than the catalog does.
    found = fitting or namesakes
    if at_home := tuple(node for node in found if node in homes):
        return NamedTable(name, at_home)
    if homes:
        beside = [node for node in found if _places(catalog, node) & _places(catalog, homes[0])]
        found = beside or found
    if len(found) > 1:
        return NamedTable(name, tuple(found), f"several tables are called {name}")
    return NamedTable(name, tuple(found), "" if fitting else f"its query calls the table {name}")


def _places(catalog: Catalog, node: str) -> set[tuple[str, str]]:
    return {(urns.platform(twin), urns.environment(twin)) for twin in catalog.twins(node)}
