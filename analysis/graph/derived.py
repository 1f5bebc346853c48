"""Column lineage worked out from the catalog's SQL: joins, filters, grouping, and what is not recorded."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, ColumnEdge, Edge
from analysis.catalog.catalog import Catalog
from analysis.findings.plans import fingerprint
from analysis.graph.comments import may_branch, may_comment_out, only_in_comments
from analysis.graph.index import ALL_COLUMNS, Link
from analysis.progress import tracked
from analysis.sql.dialects import dialect_for
from analysis.sql.names import same_table
from analysis.sql.results import KeyedColumns, Lineage, Role, RowRole, Schemas, UniqueKeys, UnreadableSqlError

# Part of the key of each stored reading. Raise it, and INDEX_VERSION, when SQL would read differently.
_ANALYSIS_VERSION = 7
_FILLS_A_TABLE = re.compile(r"\b(?:insert|merge|update)\b", re.IGNORECASE)

# Any other materialization keeps rows of earlier runs, so one run's SQL proves nothing of the whole table.
_REBUILT_WHOLE = ("", "table", "view", "ephemeral", "materialized_view", "dynamic_table")
_ADDS_ROWS = re.compile(r"incremental|\b(?:insert|merge)\s+into\b", re.IGNORECASE)
_ROW_LINKS = {RowRole.CHOOSES: Link.ROWS, RowRole.REPEATS: Link.FAN_OUT, RowRole.UNIQUE: Link.UNIQUE_JOIN}


class SqlContext(NamedTuple):
    dialect: str | None
    schemas: Schemas
    tables: dict[str, str]  # The node behind each name in `schemas`.


class SqlText(NamedTuple):
    """A statement with all that its reading depends on."""

    key: str
    text: str
    dialect: str | None
    schemas: Schemas
    targets: Schemas

    def parse(self) -> Lineage | str:
        from analysis.sql.lineage import lineage

        try:
            return lineage(self.text, self.dialect, self.schemas, self.targets)
        except UnreadableSqlError as error:
            return str(error)


class DerivedEdge(NamedTuple):
    job: str  # Empty where the SQL is the table's own.
    edge: ColumnEdge
    link: Link  # COLUMN for a value, whether or not it is recorded.


class Statement(NamedTuple):
    target: str
    tables: dict[str, str]  # The node behind each table's name in the reading.
    reading: Lineage


@dataclass
class Derivation:
    statements: list[Statement] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # The nodes with SQL that is not understood in full.
    edges: list[DerivedEdge] = field(default_factory=list)
    complete: set[Edge] = field(default_factory=set)  # Hops of which the SQL tells everything.
    commented_out: set[Edge] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)
    keys: set[str] = field(default_factory=set)  # The readings that it stands on.


def derive(catalog: Catalog, nodes: Iterable[str] | None = None) -> Derivation:
    """Works out the column edges of these nodes, or of all that have SQL, parsing only texts that are new."""
    found = Derivation()
    for node in (
        tracked(nodes_with_sql(catalog), "Linking the columns of tables with SQL") if nodes is None else nodes
    ):
        statements = [sql.text for sql in catalog.sql(node) if sql.language == "sql"]
        if statements and (context := keyed_context(catalog, node)).tables:
            keys = [_read(catalog, node, text, context) for text in statements]
            readings = [catalog.sql_readings[key] for key in keys]
            catalog.unique_keys.setdefault(node, _lasting_keys(catalog, node, readings[0]))
            found.keys.update(keys)
            _add(found, catalog, node, context, readings)
            if not isinstance(readings[0], str) and {*context.tables} - {*readings[0].read}:
                found.commented_out.update(Edge(table, node) for table in commented_out(catalog, node))
    return found


def nodes_with_sql(catalog: Catalog) -> list[str]:
    return sorted({catalog.node(asset.urn) for asset in catalog.live() if asset.sql or asset.queries})


def commented_out(catalog: Catalog, urn: str) -> set[str]:
    """Returns the upstreams that a dbt model names only in a comment."""
    if not may_comment_out(catalog, urn):
        return set()
    context = keyed_context(catalog, urn)
    found = catalog.sql_readings[_read(catalog, urn, catalog.sql(urn)[0].text, context)]
    return (
        set()
        if isinstance(found, str)
        else only_in_comments(catalog, urn, context.dialect, context.tables, found)
    )


def keys_given(catalog: Catalog, urn: str, text: str) -> UniqueKeys:
    """Returns the sets of columns on which a version of an asset's SQL proves its result unique."""
    reading = catalog.sql_readings[_read(catalog, urn, text, keyed_context(catalog, urn))]
    return () if isinstance(reading, str) else reading.unique


def keyed_context(catalog: Catalog, urn: str) -> SqlContext:
    """Returns an asset's `sql_context`, in which each table's columns also say what it is unique on."""
    known, context = catalog.unique_keys, sql_context(catalog, urn)
    # Upstream first, in a loop to spare the stack. A table that a cycle leads back to has no keys there.
    path, entered = [(urn, context, iter(context.tables.values()))], {catalog.node(urn)}
    while path:
        node, reads, above = path[-1]
        if table := next((each for each in above if each not in known and each not in entered), ""):
            entered.add(table)
            if _is_one_statement(catalog, table) and (inner := sql_context(catalog, table)).tables:
                path.append((table, inner, iter(inner.tables.values())))
            else:
                known[table] = ()
            continue
        path.pop()
        if path:
            key = _read(catalog, node, catalog.sql(node)[0].text, _with_keys(catalog, reads))
            known[node] = _lasting_keys(catalog, node, catalog.sql_readings[key])
    return _with_keys(catalog, context)


def _is_one_statement(catalog: Catalog, node: str) -> bool:
    return [sql.language for sql in catalog.sql(node)] == ["sql"]


def _with_keys(catalog: Catalog, context: SqlContext) -> SqlContext:
    schemas = dict(context.schemas)
    for name, table in context.tables.items():
        if keys := catalog.unique_keys.get(table):
            schemas[name] = columns = KeyedColumns(schemas[name])
            columns.unique = keys
    return context._replace(schemas=schemas)


def _lasting_keys(catalog: Catalog, node: str, reading: Lineage | str) -> UniqueKeys:
    """Returns the keys of a reading if the table holds nothing but that one run's rows."""
    if isinstance(reading, str) or not reading.unique or not _is_one_statement(catalog, node):
        return ()
    return reading.unique if is_rebuilt_whole(catalog, node) else ()


def is_rebuilt_whole(catalog: Catalog, node: str) -> bool:
    """Says whether a table keeps no rows of earlier runs."""
    templates = (catalog.property(node, name) for name in ("template", "incremental_template", "post_hook"))
    return not (
        catalog.property(node, "materialization") not in _REBUILT_WHOLE
        or catalog.property(node, "node_type") == "snapshot"
        or _ADDS_ROWS.search(" ".join([*templates, *(each.written for each in catalog.sql(node))]))
    )


def selected_columns(catalog: Catalog, urn: str) -> set[str]:
    """Returns the columns that a table's SQL selects, in lower case, as far as it can be read."""
    texts = [sql.text for sql in catalog.sql(urn) if sql.written and sql.language == "sql"]
    readings = [
        catalog.sql_readings[_read(catalog, urn, text, keyed_context(catalog, urn))] for text in texts
    ]
    return {name.casefold() for found in readings if isinstance(found, Lineage) for name in found.outputs}


def readable(catalog: Catalog, urn: str) -> Iterator[str]:
    """Yields an asset's upstreams. Those of an ephemeral dbt model are its readers' too."""
    return catalog.ancestors(urn, lambda node: catalog.property(node, "materialization") == "ephemeral")


def sql_context(catalog: Catalog, urn: str) -> SqlContext:
    """Returns the dialect of an asset's SQL, and the tables that it can read with their columns."""
    inputs = [node for node in readable(catalog, urn) if urns.entity_type(node) == AssetType.DATASET]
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


def written_tables(catalog: Catalog, urn: str) -> Schemas:
    """Returns the tables that an asset's SQL may write, with their columns in the warehouse's order."""
    is_job = urns.entity_type(urn) == AssetType.JOB
    found = {}
    for table in catalog.downstreams(urn, AssetType.DATASET) if is_job else [urn]:
        # A dbt source lists the columns that somebody documented, in any order.
        stored = (a for a in catalog.members(table) if a.columns and (a.sql or urns.platform(a.urn) != "dbt"))
        for asset in stored:
            found[urns.qualified_name(catalog.twins(table)[-1])] = tuple(c.name for c in asset.columns)
    return found


def sql_text(catalog: Catalog, urn: str, text: str, context: SqlContext) -> SqlText:
    targets = written_tables(catalog, urn) if _FILLS_A_TABLE.search(text) else {}
    unique = {name: each.unique for name, each in context.schemas.items() if isinstance(each, KeyedColumns)}
    key = fingerprint([_ANALYSIS_VERSION, text, context.dialect, context.schemas, unique, *targets.items()])
    return SqlText(key, text, context.dialect, context.schemas, targets)


def _read(catalog: Catalog, urn: str, text: str, context: SqlContext) -> str:
    """Returns the key under which the catalog now holds this text's lineage, or why it has none."""
    wanted = sql_text(catalog, urn, text, context)
    if wanted.key not in catalog.sql_readings:
        catalog.sql_readings[wanted.key] = wanted.parse()
    return wanted.key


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
        found.statements.append(Statement(target, context.tables, reading))
        # An INSERT may fill columns by position, and then the SQL's names for them mean nothing.
        paths = {column.name.casefold() for column in catalog.columns(target)}
        held = {path.partition(".")[0] for path in paths}
        unplaced = {name for name in reading.outputs if name == "*" or (held and name.casefold() not in held)}
        whole.update(reading.complete)
        links = list(_links(reading, paths))
        # A table in an unused CTE may be used by a branch that this compilation left out.
        if (unused := {*reading.complete} - {table for table, *_ in links}) and may_branch(catalog, node):
            partial |= unused
        for table, column, output, link in links:
            if output in unplaced or table not in reading.complete:
                partial.add(table)
            if output not in unplaced:
                edge = ColumnEdge(context.tables[table], column, target, output)
                found.edges.append(DerivedEdge(job, edge, link))
    if job and not targets.issuperset(catalog.downstreams(job, AssetType.DATASET)):
        partial.update(context.tables)  # The job also writes a table of which its SQL says nothing.
    found.unread.update([node] if partial else [])
    sources = {context.tables[table] for table in whole - partial}
    found.complete.update(Edge(source, node) for source in sources)
    if job and not partial:
        found.complete.update(Edge(job, target) for target in targets)


def _links(reading: Lineage, target_columns: set[str]) -> Iterator[tuple[str, str, str, Link]]:
    """Yields each table, its column, the output that this can change, and how."""
    copies = {(table, output): f"{struct}.".lower() for table, struct, output in reading.struct_copies}
    for table, column, output, role in reading.influences:
        # A struct that is handed on whole keeps each field apart, if the target lists the fields.
        struct = copies.get((table, output)) if role is Role.VALUE else None
        if struct and column.lower().startswith(struct):
            nested = f"{output}.{column[len(struct) :]}"
            output = nested if nested.casefold() in target_columns else output
        yield table, column, output, Link.COLUMN if role is Role.VALUE else Link[role.name]
    yield from ((table, ALL_COLUMNS, output, Link.ROWS) for table, output in reading.row_counts)
    feeding = {(table, column) for table, column, _, _ in reading.influences}
    for table, column, effect in reading.row_influences:
        yield table, column or ALL_COLUMNS, ALL_COLUMNS, _ROW_LINKS[effect]
        if column and (table, column) not in feeding:
            yield table, column, "", Link.JOIN  # The key of a join from which nothing is selected.


def _written_table(catalog: Catalog, job: str, reading: Lineage) -> str | None:
    outputs = catalog.downstreams(job, AssetType.DATASET)
    if reading.target:
        outputs = [node for node in outputs if same_table(reading.target, urns.qualified_name(node))]
    return outputs[0] if len(outputs) == 1 else None
