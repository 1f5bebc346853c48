"""Rewrites a metric's own SQL so that it also groups by some of its tables' columns.

`select day, sum(amount) from orders group by 1` becomes, with `country`, a query that gives the metric's own
columns, the country, the sum and the number of rows. What is added within a CTE is carried up to the top.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from sqlglot import exp

from analysis.measuring import NotMeasuredError
from analysis.measuring.guard import checked_query, runnable
from analysis.measuring.project import NODE, about, stored_tables
from analysis.measuring.slice_measures import Measure, as_number, split_measure
from analysis.measuring.tables import Tables
from analysis.measuring.warehouse import MetricQuery, ResultColumn, ValueKind, Warehouse
from analysis.sql.references import cte_number

_MOST_INLINED = 40


@dataclass(frozen=True)
class Field:
    """A value that one of the query's SELECTs can compute."""

    select: int  # Its place among them.
    value: exp.Expr


@dataclass(frozen=True)
class Dimension:
    name: str
    field: Field
    kind: ValueKind
    origins: tuple[tuple[str, str], ...] = ()  # The nodes and columns that its value may come from.
    table: str = ""  # As the query calls it. Empty for a column that the query computes.


class MetricSql:
    """A metric's checked query, with its CTEs written in place. Raises NotMeasuredError."""

    def __init__(self, warehouse: Warehouse, tables: Tables, metric: MetricQuery) -> None:
        self._warehouse = warehouse
        with about("its query"):
            tree = checked_query(metric.sql, warehouse.dialect, warehouse.permissions)
            for table in stored_tables(tree):
                table.meta[NODE] = tables.resolve(table)
                tables.qualify(table, table.meta[NODE])
        if not isinstance(tree, exp.Select):
            raise NotMeasuredError("its query is a union of several")
        self.outputs = warehouse.columns(self.text(tree.limit(0)))
        # These only choose and order the periods, and would do the same to slices.
        for clause in ("order", "limit", "offset", "having"):
            tree.set(clause, None)
        _inline_ctes(tree)
        self._tree, self._selects = tree, list(tree.find_all(exp.Select))

    def text(self, query: exp.Query) -> str:
        with about("its query"):
            return runnable(query, self._warehouse.dialect, self._warehouse.permissions)

    def output(self, position: int) -> Field:
        """Returns one of the metric's own columns."""
        if self._tree.is_star:
            return Field(0, exp.column(self.outputs[position].name, quoted=True))
        return Field(0, self._tree.selects[position].unalias())

    def measure(self, position: int) -> tuple[int, Measure]:
        """Follows a column down to the SELECT that aggregates it, and returns that one's place."""
        select, value = self._tree, self.output(position).value.copy()
        while not _is_grouped(select) and (below := _one_level_down(select, value)):
            select, value = below
        place = self._place(select)
        if group := select.args.get("group"):
            if group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
                raise NotMeasuredError("its query has subtotals of its own")
            return place, split_measure(_without_aliases(select, value))
        if value.find(exp.Window, exp.Query, exp.AggFunc):
            raise NotMeasuredError("its value is computed from several periods or queries")
        return place, Measure(as_number(value))

    def dimensions(self, place: int) -> list[Dimension]:
        """Lists the columns that the SELECT at this place could group by: its tables', then computed ones."""
        stored, computed = [], []
        for select, source in _sources_within(self._selects[place]):
            at, alias = self._place(select), _alias(source)
            if inner := _derived(source):
                named = (item for item in inner.selects if isinstance(item, exp.Alias))
                for item in (each for each in named if not each.find(exp.AggFunc, exp.Star, exp.Query)):
                    field = Field(at, exp.column(item.args["alias"], alias))
                    computed.append(Dimension(item.alias, field, ValueKind.TEXT, self.origins(item.alias)))
            elif NODE in source.meta:
                for name, _, kind in self._columns_of(source):
                    field = Field(at, exp.column(exp.to_identifier(name, quoted=True), alias))
                    stored.append(Dimension(name, field, kind, ((source.meta[NODE], name),), alias.name))
        return stored + computed

    def with_fields(self, keys: dict[str, Field], values: dict[str, Field]) -> exp.Select:
        """Returns a query of just these fields, under these names, with the metric split by the keys."""
        tree = self._tree.copy()
        selects, items = list(tree.find_all(exp.Select)), []
        for number, item in enumerate(list(tree.selects)):
            if not isinstance(item, exp.Alias | exp.Column | exp.Star):
                item.replace(exp.alias_(item, f"hw_unnamed_{number}"))
        for name, field in (keys | values).items():
            select, value = selects[field.select], field.value.copy()
            if select is tree and (shown := _shown_as(tree, field.value)):
                items.append(exp.alias_(exp.column(shown), name))
                continue
            for level in count():
                select.append("expressions", exp.alias_(value, alias := f"{name}_{level}"))
                if name in keys and (group := select.args.get("group")) and not group.args.get("all"):
                    group.append("expressions", value.copy())
                if select is tree:
                    break
                source = select.find_ancestor(exp.Subquery)
                assert source and source.parent_select
                select, value = source.parent_select, exp.column(alias, _alias(source))
            items.append(exp.alias_(exp.column(alias), name))
        return exp.select(*items).from_(tree.subquery("hw_metric", copy=False), copy=False)

    def row_count(self, place: int) -> Field:
        is_grouped = _is_grouped(self._selects[place])
        return Field(place, exp.Count(this=exp.Star()) if is_grouped else exp.Literal.number(1))

    def _place(self, select: exp.Select) -> int:
        return next(place for place, each in enumerate(self._selects) if each is select)

    def _columns_of(self, table: exp.Expr) -> Sequence[ResultColumn]:
        return self._warehouse.columns(self.text(exp.select("*").from_(table.copy()).limit(0)))

    def origins(self, name: str) -> tuple[tuple[str, str], ...]:
        """Pairs every name that a computed column may come from with every table, which errs towards more."""
        names, aliases, known = {name.casefold()}, list(self._tree.find_all(exp.Alias)), 0
        while known < len(names):
            known = len(names)
            defining = [alias for alias in aliases if alias.alias.casefold() in names]
            names |= {column.name.casefold() for alias in defining for column in alias.find_all(exp.Column)}
        nodes = {table.meta[NODE] for table in self._tree.find_all(exp.Table) if NODE in table.meta}
        return tuple((node, name) for node in sorted(nodes) for name in sorted(names))


def _inline_ctes(tree: exp.Select) -> None:
    """Gives each reference its own copy of a CTE, so that a column added for one reader reaches no other."""
    bodies = {cte_number(cte): cte.this for cte in tree.find_all(exp.CTE) if not cte.alias_column_names}
    waiting, inlined = [tree], 0
    while waiting:
        for number, source in enumerate(_sources(waiting.pop(0))):
            body = bodies.get(cte_number(source)) if isinstance(source, exp.Table) else None
            if isinstance(body, exp.Select) and inlined < _MOST_INLINED:
                inlined += 1
                source = source.replace(body.subquery(_alias(source)))
            if inner := _derived(source):
                if not source.alias:
                    source.set("alias", exp.TableAlias(this=exp.to_identifier(f"hw_source_{number}")))
                waiting.append(inner)


def _sources(select: exp.Select) -> list[exp.Expr]:
    """Lists what a SELECT reads, but for what renames its columns or only filters rows."""
    joins = (join for join in select.args.get("joins") or () if join.kind not in ("SEMI", "ANTI"))
    found = (clause.this for clause in (select.args.get("from_"), *joins) if clause)
    return [source for source in found if not (source.alias_column_names or source.args.get("pivots"))]


def _sources_within(select: exp.Select) -> Iterator[tuple[exp.Select, exp.Expr]]:
    """Yields a SELECT's sources, and theirs. To split a joined aggregate would repeat the rows it joins."""
    for source in _sources(select):
        yield select, source
        inner = _derived(source)
        if inner and (
            isinstance(source.parent, exp.From) or not (_is_grouped(inner) or inner.args.get("distinct"))
        ):
            yield from _sources_within(inner)


def _derived(source: exp.Expr) -> exp.Select | None:
    return source.this if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Select) else None


def _alias(source: exp.Expr) -> exp.Identifier:
    name = source.args["alias"].this if source.alias else source.this
    return name.copy() if isinstance(name, exp.Identifier) else exp.to_identifier(source.alias_or_name)


def _is_grouped(select: exp.Select) -> bool:
    return bool(select.args.get("group"))


def _shown_as(select: exp.Select, value: exp.Expr) -> exp.Identifier | None:
    """Returns the name of a value that is one of the metric's own columns, which are grouped already."""
    if value.parent is None:
        return None
    item = select.selects[(value.parent if isinstance(value.parent, exp.Alias) else value).index or 0]
    name: exp.Identifier = item.args.get("alias") or item.this
    return name.copy()


def _definition(select: exp.Select, name: str) -> exp.Expr | None:
    named = (item for item in select.selects if item.alias_or_name.casefold() == name.casefold())
    return next((item.unalias().copy() for item in named), None)


def _one_level_down(select: exp.Select, value: exp.Expr) -> tuple[exp.Select, exp.Expr] | None:
    """Writes a value in the terms of the subquery that all its columns come from, if one does."""
    sources, columns = _sources(select), list(value.find_all(exp.Column))
    for source in sources if columns else ():
        inner, own_names = _derived(source), ("", source.alias.casefold())
        if inner is None or any(column.table.casefold() not in own_names for column in columns):
            continue
        is_passed_on = inner.is_star and (len(sources) == 1 or all(column.table for column in columns))
        if is_passed_on or all(_definition(inner, column.name) for column in columns):
            return inner, _substituted(value, columns, inner)
    return None


def _without_aliases(select: exp.Select, value: exp.Expr) -> exp.Expr:
    """Writes out the earlier aliases that a value uses, as in `sum(x) as total, total / count(*)`."""
    outside = (each for each in value.find_all(exp.Column) if not each.find_ancestor(exp.AggFunc, exp.Filter))
    aggregated = [c for c in outside if (found := _definition(select, c.name)) and found.find(exp.AggFunc)]
    return _substituted(value, aggregated, select)


def _substituted(value: exp.Expr, columns: Sequence[exp.Column], select: exp.Select) -> exp.Expr:
    """Replaces these columns, which are nodes of `value`, by what the SELECT defines them as."""
    holder = exp.Paren(this=value)
    for column in columns:
        column.replace(exp.paren(_definition(select, column.name) or exp.column(column.this)))
    return holder
