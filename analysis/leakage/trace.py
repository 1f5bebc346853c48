"""Follows a training table back to the post-outcome tables, and gathers the catalog's SQL on the way."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.graph.derived import sql_context
from analysis.leakage import Definition
from analysis.sql.algorithms import reachable
from analysis.sql.results import UnreadableSqlError

# A dbt template, and its dialect, to every form that it can take. Raises UnreadableSqlError.
Render = Callable[[str, str | None], tuple[str, ...]]


@dataclass(frozen=True)
class Trace:
    tables: tuple[str, ...]  # The training table and all above it, nearest first.
    paths: dict[str, tuple[str, ...]]  # From each post-outcome table among them down to it.
    between: frozenset[str]  # The tables that post-outcome rows can flow into.


def trace(catalog: Catalog, table: str, sources: Collection[str]) -> Trace:
    below, order = {table: ""}, [table]
    for node in order:
        fresh = [] if node in sources else [up for up in catalog.upstreams(node) if up not in below]
        below |= dict.fromkeys(fresh, node)
        order += fresh
    paths, fed = {}, [node for node in order if node in sources]
    for source in fed:
        path = [source]
        while below[path[-1]]:
            path.append(below[path[-1]])
        paths[source] = tuple(path)
    reached = frozenset(reachable(fed, lambda node: below.keys() & catalog.downstreams(node)))
    tables = tuple(node for node in order if urns.entity_type(node) == AssetType.DATASET)
    return Trace(tables, paths, reached.intersection(tables).difference(sources))


def sql_name(catalog: Catalog, table: str) -> str:
    """Return the table's name as SQL spells it, without DataHub's platform instance."""
    return ".".join(urns.qualified_name(catalog.twins(table)[-1]).split(".")[-3:])


def definition(catalog: Catalog, table: str, render: Render) -> Definition:
    holder, statements = _statements(catalog, table)
    dialect = sql_context(catalog, holder).dialect if statements else None
    if any(sql.language != "sql" for sql in statements):
        return Definition((), dialect)
    template = catalog.property(table, "incremental_template")
    forms = (_variants(sql.text, template or sql.written, dialect, render) for sql in statements)
    return Definition(tuple(dict.fromkeys(text for texts in forms for text in texts)), dialect)


def _statements(catalog: Catalog, table: str) -> tuple[str, tuple[Sql, ...]]:
    """Return the table's SQL, or else that of the one job that writes only this table."""
    if statements := catalog.sql(table):
        return table, statements
    jobs = [node for node in catalog.upstreams(table) if urns.entity_type(node) == AssetType.JOB]
    if len(jobs) == 1:
        outputs = [urn for urn in catalog.downstreams(jobs[0]) if urns.entity_type(urn) == AssetType.DATASET]
        return jobs[0], catalog.sql(jobs[0]) if outputs == [table] else ()
    return table, ()


def _variants(compiled: str, template: str, dialect: str | None, render: Render) -> tuple[str, ...]:
    """Return each form of the SQL, such as both branches of an incremental model."""
    is_template = "{{" in compiled or "{%" in compiled
    if not is_template and "is_incremental" not in template:
        return (compiled,)
    try:
        rendered = render(template or compiled, dialect)
    except UnreadableSqlError:
        rendered = (template or compiled,)
    return rendered if is_template else (compiled, *rendered)
