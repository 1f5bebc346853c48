"""The columns that a query reads in each of its tables, whichever of its outputs they bear on."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from sqlglot import Dialect

from analysis.sql.lineage import OutputFlow
from analysis.sql.missing import Resolution, meanings
from analysis.sql.parsing import reading
from analysis.sql.relations import STAR
from analysis.sql.values import InputColumn, Value

# Each table by its name in the query, with its columns. No columns means not known.
NamedTables = tuple[tuple[str, tuple[str, ...]], ...]


class TableInputs(NamedTuple):
    used: frozenset[str]  # The columns that can change the result, in lower case.
    named: frozenset[str]  # Those without which the query fails, even if it does nothing with them.
    is_complete: bool  # No other column can matter.


@lru_cache(maxsize=4096)
def query_inputs(sql: str, dialect: str | None, tables: NamedTables) -> dict[str, TableInputs]:
    """Returns what the query reads in each table. Raises UnreadableSqlError."""
    found = _inputs(sql, dialect, dict(tables))
    # A schema may be behind, or list only the documented columns. That leaves no doubt about those it lists.
    extended = {
        name: (*columns, *sorted(found[name].named - {*map(str.casefold, columns)})) if columns else ()
        for name, columns in tables
    }
    return found if extended == dict(tables) else _inputs(sql, dialect, extended)


def quotes_names_with(dialect: str | None, mark: str) -> bool:
    return mark in Dialect.get_or_raise(dialect).tokenizer_class.IDENTIFIERS


def _inputs(sql: str, dialect: str | None, schemas: dict[str, tuple[str, ...]]) -> dict[str, TableInputs]:
    with reading():
        resolved = Resolution(sql, dialect, schemas)
        flow = OutputFlow(resolved.model)
        bearing = [node for node in (*flow.reached, *flow.row_roles) if isinstance(node, Value)]
        spelt = [each for uses in resolved.names.values() for _, value in uses for each in meanings(value)]
    used, named = _by_table(bearing), _by_table(spelt)
    doubts = resolved.model.tables.ambiguous.union(*(value.doubts for value in bearing))
    return {
        name: TableInputs(
            frozenset(used[name] - {STAR}),
            frozenset(named[name] - {STAR}),
            name not in doubts and STAR not in used[name],
        )
        for name in schemas
    }


def _by_table(values: list[Value]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for value in values:
        if isinstance(value, InputColumn):
            found[value.table].add(value.column.casefold())
    return found
