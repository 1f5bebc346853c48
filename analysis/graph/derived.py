"""Column lineage worked out from the catalog's SQL: joins, filters, grouping, and what is not recorded."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, ColumnEdge, Edge
from analysis.catalog.catalog import Catalog
from analysis.findings.plans import fingerprint
from analysis.sql.dialects import dialect_for
from analysis.sql.names import same_table
from analysis.sql.results import Lineage, Role, Schemas, UnreadableSqlError

# Part of the key of each stored reading. Raise it, and INDEX_VERSION, when SQL would read differently.
_ANALYSIS_VERSION = 3


class SqlContext(NamedTuple):
    dialect: str | None
    schemas: Schemas
    tables: dict[str, str]  # The node behind each name in `schemas`.


class DerivedEdge(NamedTuple):
    job: str  # Empty where the SQL is the table's own.
    edge: ColumnEdge
    role: Role


@dataclass
class Derivation:
    edges: list[DerivedEdge] = field(default_factory=list)
    complete: set[Edge] = field(default_factory=set)  # Hops of which the SQL tells everything.
    unreadable: dict[str, str] = field(default_factory=dict)
    keys: set[str] = field(default_factory=set)  # The readings that it stands on.


def derive(catalog: Catalog) -> Derivation:
    """Works out the column edges of every asset that has SQL, parsing only texts that are new."""
    found = Derivation()
    for node in sorted({catalog.node(asset.urn) for asset in catalog.live() if asset.sql or asset.queries}):
        statements = [sql.text for sql in catalog.sql(node) if sql.language == "sql"]
        if statements and (context := sql_context(catalog, node)).tables:
            keys = [_read(catalog, text, context) for text in statements]
            found.keys.update(keys)
            _add(found, catalog, node, context, [catalog.sql_readings[key] for key in keys])
    return found


def selected_columns(catalog: Catalog, urn: str) -> set[str]:
    """Returns the columns that a table's SQL selects, in lower case, as far as it can be read."""
    texts = [sql.text for sql in catalog.sql(urn) if sql.written and sql.language == "sql"]
    readings = [catalog.sql_readings[_read(catalog, text, sql_context(catalog, urn))] for text in texts]
    return {name.casefold() for found in readings if isinstance(found, Lineage) for name in found.outputs}


def sql_context(catalog: Catalog, urn: str) -> SqlContext:
    """Returns the dialect of an asset's SQL, and the tables that it can read with their columns."""
    # The SQL of an ephemeral dbt model is part of its readers', so they read its tables too.
    above = catalog.ancestors(urn, lambda node: catalog.property(node, "materialization") == "ephemeral")
    inputs = [node for node in above if urns.entity_type(node) == AssetType.DATASET]
    names = [urns.qualified_name(catalog.twins(table)[-1]) for table in inputs]
    repeats = Counter(name.casefold() for name in names)
    tables = {name: table for name, table in zip(names, inputs, strict=True) if repeats[name.casefold()] == 1}
    schemas = {
        name: tuple(column.name for column in catalog.columns(table)) for name, table in tables.items()
    }
    # SQL in a BI tool or an orchestrator is in the dialect of the warehouse that it reads.
    twins = [] if urns.entity_type(urn) == AssetType.JOB else catalog.twins(urn)
    near = map(urns.platform, chain(twins, *map(catalog.twins, inputs)))
    dialects = map(dialect_for, (catalog.property(urn, "manifest_adapter"), *near))
    return SqlContext(next(filter(None, dialects), None), schemas, tables)


def _read(catalog: Catalog, text: str, context: SqlContext) -> str:
    """Returns the key under which the catalog now holds this text's lineage, or why it has none."""
    key = fingerprint([_ANALYSIS_VERSION, text, context.dialect, context.schemas])
    if key not in catalog.sql_readings:
        from analysis.sql.lineage import lineage

        try:
            catalog.sql_readings[key] = lineage(text, context.dialect, context.schemas)
        except UnreadableSqlError as error:
            catalog.sql_readings[key] = str(error)
    return key


def _add(
    found: Derivation, catalog: Catalog, node: str, context: SqlContext, readings: list[Lineage | str]
) -> None:
    job = node if urns.entity_type(node) == AssetType.JOB else ""
    whole: set[str] = set()
    partial: set[str] = set()
    targets: set[str] = set()
    for reading in readings:
        if isinstance(reading, str):
            found.unreadable[node] = reading
        target = None if isinstance(reading, str) else _written_table(catalog, job, reading) if job else node
        if isinstance(reading, str) or target is None:
            partial.update(context.tables)
            continue
        targets.add(target)
        # An INSERT may fill columns by position, and then the SQL's names for them mean nothing.
        held = {column.name.casefold().partition(".")[0] for column in catalog.columns(target)}
        unplaced = {name for name in reading.outputs if name == "*" or (held and name.casefold() not in held)}
        whole.update(reading.complete)
        # A bare count(*) names no column, yet whatever changes the table's rows changes it.
        partial.update(set(reading.complete) - {influence.table for influence in reading.influences})
        for table, column, output, role in reading.influences:
            if output in unplaced or table not in reading.complete:
                partial.add(table)
            if output not in unplaced:
                edge = ColumnEdge(context.tables[table], column, target, output)
                found.edges.append(DerivedEdge(job, edge, role))
    if job and not targets.issuperset(catalog.downstreams(job, AssetType.DATASET)):
        partial.update(context.tables)  # The job also writes a table of which its SQL says nothing.
    sources = {context.tables[table] for table in whole - partial}
    found.complete.update(Edge(source, node) for source in sources)
    if job and not partial:
        found.complete.update(Edge(job, target) for target in targets)


def _written_table(catalog: Catalog, job: str, reading: Lineage) -> str | None:
    outputs = catalog.downstreams(job, AssetType.DATASET)
    if reading.target:
        outputs = [node for node in outputs if same_table(reading.target, urns.qualified_name(node))]
    return outputs[0] if len(outputs) == 1 else None
