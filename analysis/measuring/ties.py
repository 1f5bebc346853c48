"""Finds the results that depend on the order in which the warehouse happens to read rows.

`row_number() over (order by day)` is exact until two different rows share a day. So each such place that can
reach a result is looked up in the data. Where rows tie, there are two true ways to say what is arbitrary: the
number that each row gets, or the columns in which the rows that get those numbers differ. The second shows
that keeping one row for each customer gives exact customers, whichever of a customer's rows is kept.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from sqlglot import exp

from analysis.measuring import NotMeasuredError, WarehouseError
from analysis.measuring.comparison import as_text
from analysis.measuring.orderings import KEY, VALUE, Ordering, orderings
from analysis.measuring.replay import with_ctes
from analysis.measuring.warehouse import ResultColumn, ValueKind
from analysis.sql.lineage import lineage
from analysis.sql.results import UnreadableSqlError

_MARKER = "headwater_arbitrary"
_ROWS = "its rows depend on the order in which tied rows happen to be read"

# The columns of a place's rows, each with whether tied rows differ in it. Empty stands for its own result.
_Marks = Mapping[str, bool]


class Probe(Protocol):
    def described(self, statement: exp.Query) -> list[ResultColumn]: ...

    def row(self, statement: exp.Query) -> Sequence[object]: ...


def order_dependent_columns(
    statement: exp.Query, dialect: str, probe: Probe, only: Collection[str] = ()
) -> set[str]:
    """Returns those outputs, or those among `only`, in lower case.

    Raises NotMeasuredError if the rows themselves depend on the order.
    """
    places = list(orderings(statement, dialect))
    ctes = {cte.alias: cte for cte in statement.ctes}
    found: set[str] = set()

    def reached(number: int, marks: _Marks) -> set[str] | None:
        outputs = _reached(statement, dialect, number, marks)
        return outputs & set(only) if outputs and only else outputs

    for number, place in enumerate(places):
        if (outputs := reached(number, {})) is not None and outputs <= found:
            continue
        differing = _differing(place, ctes, dialect, probe)
        if differing is not None and not any(differing.values()):
            continue
        if differing and place.only_swaps:
            own = {name: differs for name, differs in differing.items() if not _is_added(name, VALUE)}
            swapped = reached(number, own) if sum(own.values()) == sum(differing.values()) else None
            if outputs is None or (swapped is not None and swapped < outputs):
                outputs = swapped
        if outputs is None:
            raise NotMeasuredError(_ROWS)
        found |= outputs
    return found


def _reached(statement: exp.Query, dialect: str, number: int, marks: _Marks) -> set[str] | None:
    """Returns the outputs that a place's arbitrary values reach, or None if they can decide the rows."""
    marked = statement.copy()
    place = list(orderings(marked, dialect))[number]
    marker = exp.select("x").from_(_MARKER).subquery()
    if marks and place.select:
        items = (
            exp.alias_(marker.copy() if differs else exp.column(name, quoted=True), name, quoted=True)
            for name, differs in marks.items()
        )
        swapped = exp.select(*items).from_(place.select.copy().subquery("swapped"))
        marked = swapped if place.select is marked else marked
        place.select.replace(swapped)
    elif isinstance(place.node, exp.Select):
        place.node.where(marker.eq(1), copy=False)
    elif isinstance(place.node, exp.Query):
        return None
    else:
        place.node.replace(marker)
    try:
        found = lineage(marked.sql(dialect), dialect, {_MARKER: ("x",)})
    except UnreadableSqlError:
        return None
    outputs = {each.output.casefold() for each in found.influences if each.table == _MARKER}
    decides_rows = any(each.table == _MARKER for each in found.row_influences)
    return None if "*" in outputs or decides_rows or _MARKER not in found.complete else outputs


def _differing(place: Ordering, ctes: Mapping[str, exp.CTE], dialect: str, probe: Probe) -> _Marks | None:
    """Says in which columns rows with the same keys differ. Returns None if that cannot be looked up."""
    if (rows := place.sorted_rows()) is None:
        return None

    def over_ties(items: Sequence[exp.Expr], totals: Sequence[str]) -> Sequence[object]:
        tied = exp.select(*items).from_(rows.subquery("unsorted")).having("COUNT(*) > 1")
        tied = tied.group_by(*(f"{KEY}{n}" for n in range(len(place.keys))), copy=False)
        return probe.row(_plainly_named(exp.select(*totals).from_(tied.subquery("tied", copy=False)), ctes))

    try:
        # Most keys never repeat, and this reads no other column.
        if not over_ties([exp.alias_("COUNT(*)", "n")], ["COUNT(*)"])[0]:
            return {}
        columns = [c for c in probe.described(_plainly_named(rows, ctes)) if not _is_added(c.name, KEY)]
        items = [exp.alias_(_varies(column, dialect), f"v{n}") for n, column in enumerate(columns)]
        flags = over_ties(items, [f"MAX(v{n})" for n in range(len(columns))])
    except WarehouseError:
        raise
    except NotMeasuredError:
        return None  # As for a subquery that cannot run apart from its outer row.
    return {column.name: bool(flag) for column, flag in zip(columns, flags, strict=True)}


def _varies(column: ResultColumn, dialect: str) -> exp.Expr:
    """Returns an aggregate that is 1 for a group with more than one value in the column, counting NULL."""
    is_sortable = column.kind not in (ValueKind.BOOLEAN, ValueKind.OTHER)
    value = exp.column(column.name, quoted=True) if is_sortable else as_text(column, dialect)
    has_two = exp.Min(this=value.copy()).neq(exp.Max(this=value.copy()))
    is_partly_null = exp.Count(this=value).between(1, exp.Count(this=exp.Star()) - 1)
    return exp.case().when(exp.or_(has_two, is_partly_null), "1").else_("0")


def _is_added(name: str, prefix: str) -> bool:
    return name.casefold().startswith(prefix)


def _plainly_named(query: exp.Query, ctes: Mapping[str, exp.CTE]) -> exp.Query:
    """Adds the CTEs under numbers, so that a check that the old and the new SQL share is the same text."""
    statement = with_ctes(query, ctes)
    names = {cte.alias: f"step_{n}" for n, cte in enumerate(statement.ctes)}
    for cte in statement.ctes:
        cte.args["alias"].set("this", exp.to_identifier(names[cte.alias]))
    for table in statement.find_all(exp.Table):
        if not table.db and table.name in names:
            table.set("this", exp.to_identifier(names[table.name]))
    return statement
