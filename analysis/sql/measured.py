"""Finds the table, and the column if there is just one, that a metric's query measures.

`select day, sum(o.amount) from orders o join customers c using (id) group by 1` measures `orders.amount`.
No schema is at hand, so a column is placed only where the query itself says which table has it.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope

from analysis.errors import HeadwaterError
from analysis.sql.dialects import MAIN_DIALECTS
from analysis.sql.parsing import parse, reading
from analysis.sql.references import table_name
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed, plain_words

_DIALECTS = (*MAIN_DIALECTS, "mysql", "clickhouse", "databricks", "trino", "tsql")
_PREDICATES = (exp.Predicate, exp.Where, exp.Order)


class _Input(NamedTuple):
    table: str  # Empty for a function, such as one that reads a file.
    column: str = ""  # Empty where only the table is known, or its rows are counted.
    is_certain: bool = True  # False if another table of a join may be the one.


class _Trace(NamedTuple):
    inputs: frozenset[_Input] = frozenset()
    is_aggregate: bool = False

    def merged(self, other: "_Trace") -> "_Trace":
        return _Trace(self.inputs | other.inputs, self.is_aggregate or other.is_aggregate)


def measured_asset(
    sql: str, value: str | None = None, time: str | None = None, segment: str | None = None
) -> str:
    """Returns `table.column` or `table`. The other arguments name the result's columns, where they are set.

    Raises HeadwaterError with a clause that begins with "its query".
    """
    try:
        query = _parsed(sql)
        with reading():
            scope = build_scope(query)
            inputs = _measured(scope, value, time, segment) if scope else frozenset()
    except UnreadableSqlError as error:
        raise HeadwaterError(f"its query {error}") from None
    inputs = frozenset(each for each in inputs if each.table)
    tables = sorted({each.table.casefold(): each.table for each in sorted(inputs)}.values())
    if not tables:
        raise HeadwaterError("its query measures no table")
    if len(tables) > 1:
        verb = "measures" if all(each.is_certain for each in inputs) else "could measure any of"
        raise HeadwaterError(f"its query {verb} {listed(tables)}")
    columns = {each.column.casefold(): each.column for each in sorted(inputs) if each.column}
    return ".".join([*tables, *columns.values()]) if len(columns) == 1 else tables[0]


def value_columns(value: exp.Expr) -> Iterator[exp.Column]:
    """Yields the columns that a value is made of. Those that only choose or order its rows are left out."""

    def is_beside(node: exp.Expr) -> bool:
        parent, key = node.parent, node.arg_key
        is_condition = key == "this" and isinstance(parent, exp.If | exp.Case)
        is_window = isinstance(parent, exp.Window) and key != "this"
        is_sorted_value = isinstance(parent, exp.WithinGroup)
        is_choice = isinstance(node, _PREDICATES) and not is_sorted_value
        return node is not value and (is_choice or is_condition or is_window or isinstance(node, exp.Query))

    nodes = value.walk(prune=is_beside)
    return (
        node for node in nodes if isinstance(node, exp.Column) and not is_beside(node) and not node.is_star
    )


def _parsed(sql: str) -> exp.Expr:
    """Parses the query in the first dialect that can, since the warehouse's URL may not be at hand."""
    failures = []
    for dialect in _DIALECTS:
        try:
            statements = parse(sql, dialect)
        except UnreadableSqlError as error:
            failures.append(error)
            continue
        if len(statements) != 1 or not isinstance(statements[0], exp.Query):
            raise UnreadableSqlError("is not one SELECT")
        return statements[0].unnest().copy()
    raise failures[0]


def _measured(scope: Scope, value: str | None, time: str | None, segment: str | None) -> frozenset[_Input]:
    if not isinstance(scope.expression, exp.Query):
        return frozenset()
    names = [item.alias_or_name for item in scope.expression.selects]
    if "*" in names:
        sources = [source for _, source in scope.selected_sources.values()]
        if len(names) == len(sources) == 1 and isinstance(sources[0], Scope):
            return _measured(sources[0], value, time, segment)
        return _output(scope, value).inputs if value and value.isidentifier() else _rows(scope)
    traces = [_output(scope, place) for place in range(len(names))]
    if value and (place := _place(value, names)) is not None:
        return traces[place].inputs
    if aggregates := [trace for trace in traces if trace.is_aggregate]:
        return frozenset().union(*(trace.inputs for trace in aggregates))
    # A table of totals is read as it is. Without `time_column`, any of its columns may be the time.
    keys = {_place(name, names) for name in (time, segment) if name}
    inputs = frozenset().union(*(trace.inputs for at, trace in enumerate(traces) if at not in keys))
    return inputs if time else frozenset(each._replace(column="") for each in inputs)


def _place(name: str, names: list[str]) -> int | None:
    """Finds a column of the result as the settings name it: by its words, or as `column 2`."""
    wanted = plain_words(name)
    named = (at for at, each in enumerate(names) if wanted in (plain_words(each), f"column {at + 1}"))
    return next(named, None)


def _output(scope: Scope, which: str | int) -> _Trace:
    """Traces a column of a query's result, given by its name or its place."""
    query = scope.expression
    if not isinstance(query, exp.Query):
        return _Trace(frozenset({_Input("")}))
    names = [name.casefold() for name in scope.outer_columns or (s.alias_or_name for s in query.selects)]
    if isinstance(which, str) and which.casefold() in names and not query.is_star:
        which = names.index(which.casefold())
    if branches := _branches(scope):
        return _merged(_output(branch, which) for branch in branches)
    if isinstance(which, int):
        is_placed = which < len(query.selects) and not query.is_star
        return _value(scope, query.selects[which]) if is_placed else _Trace(_rows(scope))
    item = next((s for s in query.selects if s.alias_or_name.casefold() == which.casefold()), None)
    stars = [s for s in query.selects if s.is_star]
    table = stars[0].table if len(stars) == 1 and isinstance(stars[0], exp.Column) else ""
    return _value(scope, item) if item else _column(scope, which, table)


def _value(scope: Scope, item: exp.Expr) -> _Trace:
    earlier = {each.alias.casefold(): each for each in _items_before(item) if each.alias}
    traces = []
    for column in value_columns(item):
        reused = (
            None if column.table or column.find_ancestor(exp.AggFunc) else earlier.get(column.name.casefold())
        )
        traces.append(_value(scope, reused) if reused else _column(scope, column.name, column.table))
    inner = (s for s in scope.subquery_scopes if _is_selected_in(s.expression, item))
    found = _merged([*traces, *(_output(each, 0) for each in inner)])
    if not item.find(exp.AggFunc) or found.inputs:
        return _Trace(found.inputs, found.is_aggregate or bool(item.find(exp.AggFunc)))
    # It counts rows. If it counts those that meet a condition, the condition's table is the one.
    conditions = _merged(_column(scope, c.name, c.table) for c in item.find_all(exp.Column) if not c.is_star)
    return _Trace(frozenset(each._replace(column="") for each in conditions.inputs) or _rows(scope), True)


def _column(scope: Scope, name: str, table: str) -> _Trace:
    sources = {alias.casefold(): source for alias, (_, source) in scope.selected_sources.items()}
    if table and table.casefold() not in sources:  # A struct's field, as in payment.amount.
        name, table = table, ""
    possible = [sources[table.casefold()]] if table else list(sources.values())
    naming = [
        source for source in possible if isinstance(source, Scope) and name.casefold() in _names(source)
    ]
    possible = [*naming] or [s for s in possible if not isinstance(s, Scope) or "*" in _names(s)]
    found = _merged(
        _output(source, name)
        if isinstance(source, Scope)
        else _Trace(frozenset({_Input(table_name(source), name)}))
        for source in possible
    )
    return found if len(possible) == 1 else found._replace(inputs=_uncertain(found.inputs))


def _rows(scope: Scope) -> frozenset[_Input]:
    """Returns the tables whose rows a query gives. A left join adds none of its own."""
    if branches := _branches(scope):
        return frozenset().union(*map(_rows, branches))
    found = [
        _rows(source) if isinstance(source, Scope) else frozenset({_Input(table_name(source))})
        for node, source in scope.selected_sources.values()
        if not _only_looks_up(node, scope)
    ]
    return found[0] if len(found) == 1 else _uncertain(frozenset().union(*found))


def _only_looks_up(source: exp.Expr, scope: Scope) -> bool:
    join = source.find_ancestor(exp.Join)
    return bool(
        join and join.parent is scope.expression and (join.side == "LEFT" or join.kind in ("SEMI", "ANTI"))
    )


def _branches(scope: Scope) -> list[Scope]:
    """Returns the queries whose rows a set operation gives."""
    if isinstance(scope.expression, exp.Except):
        return scope.set_operation_scopes[:1]
    return scope.set_operation_scopes


def _names(scope: Scope) -> set[str]:
    selects = scope.expression.selects if isinstance(scope.expression, exp.Query) else ()
    return {name.casefold() for name in scope.outer_columns or (item.alias_or_name for item in selects)}


def _items_before(item: exp.Expr) -> list[exp.Expr]:
    return list(item.parent.expressions[: item.index]) if item.parent else []


def _is_selected_in(query: exp.Expr, item: exp.Expr) -> bool:
    return any(node is query for node in item.walk(prune=lambda node: isinstance(node, _PREDICATES)))


def _uncertain(inputs: frozenset[_Input]) -> frozenset[_Input]:
    return frozenset(each._replace(is_certain=False) for each in inputs)


def _merged(traces: Iterable[_Trace]) -> _Trace:
    return reduce(_Trace.merged, traces, _Trace())
