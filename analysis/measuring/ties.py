"""Finds the results that depend on the order in which the warehouse happens to read rows.

`row_number() over (order by day)` is exact until two different rows share a day. So each such place is looked
up in the data, and only one that has ties is followed to the columns that it reaches.
"""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from analysis.measuring import NotMeasuredError, WarehouseError
from analysis.measuring.project import Project
from analysis.measuring.replay import with_ctes
from analysis.sql.lineage import lineage
from analysis.sql.parsing import bare
from analysis.sql.results import UnreadableSqlError

# By sqlglot's key for the function, or by its name without underscores where sqlglot does not know it.
_BY_POSITION = frozenset({"rownumber", "ntile", "lag", "lead", "firstvalue", "lastvalue", "nthvalue"})
_IN_SEQUENCE = frozenset(
    {"anyvalue", "arbitrary", "first", "last", "arrayagg", "list", "listagg", "groupconcat", "stringagg"}
    | {"arrayuniqueagg", "arrayconcatagg", "arrayunionagg", "jsonarrayagg", "jsonagg", "jsonbagg"}
    | {"jsongrouparray", "jsongroupobject", "jsonobjectagg", "collectlist", "collectset", "mapagg"}
)
_ARBITRARY = frozenset(
    {
        "argmax",
        "argmin",
        "argmaxnull",
        "argminnull",
        "mode",
        "approxquantile",
        "approxquantiles",
        "approxtopk",
    }
    | {"approxpercentile", "percentileapprox", "reservoirquantile", "maxby", "minby"}
)
_MARKER = "headwater_arbitrary"
_ROWS = "its rows depend on the order in which tied rows happen to be read"

Counter = Callable[[exp.Query], int]


def order_dependent_columns(project: Project, statement: exp.Query, counted: Counter) -> set[str]:
    """Returns those outputs, in lower case. Raises NotMeasuredError if the rows themselves depend on it.

    `counted` runs a query for one number.
    """
    statement = statement.copy()
    ctes = {cte.alias: cte for cte in statement.ctes}

    def has_ties(check: exp.Query | None) -> bool:
        try:
            return check is None or counted(with_ctes(check, ctes)) > 0
        except WarehouseError:
            raise
        except NotMeasuredError:
            return True  # As for a subquery that cannot run apart from its outer row.

    tied = [place for place, check in _places(statement) if has_ties(check)]
    if not tied:
        return set()
    for place in tied:
        marker = exp.select("x").from_(_MARKER).subquery()
        if isinstance(place, exp.Select):
            place.where(marker.eq(1), copy=False)
        elif isinstance(place, exp.Query):
            raise NotMeasuredError(_ROWS)
        else:
            place.replace(marker)
    try:
        found = lineage(
            statement.sql(project.warehouse.dialect), project.warehouse.dialect, {_MARKER: ("x",)}
        )
    except UnreadableSqlError:
        raise NotMeasuredError(_ROWS) from None
    outputs = {each.output.casefold() for each in found.influences if each.table == _MARKER}
    if (
        "*" in outputs
        or _MARKER not in found.complete
        or any(r.table == _MARKER for r in found.row_influences)
    ):
        raise NotMeasuredError(_ROWS)
    return outputs


def _places(statement: exp.Query) -> Iterator[tuple[exp.Expr, exp.Query | None]]:
    """Yields what depends on order, with a query that counts its ties, or None if they cannot be counted."""
    for node in list(statement.walk()):
        if isinstance(node, exp.Window) and _reads_in_order(node) and (select := node.parent_select):
            yield node, _tie_count(select, _window_keys(node, select), _arguments(node))
        elif isinstance(node, exp.Func) and not _is_windowed(node):
            if _name(node) in _ARBITRARY or (_name(node) in _IN_SEQUENCE and not _sorts_its_values(node)):
                yield _with_modifiers(node), None
        elif isinstance(node, exp.Query) and not isinstance(node.parent, exp.Exists):
            yield from _cuts(node)


def _cuts(query: exp.Query) -> Iterator[tuple[exp.Expr, exp.Query | None]]:
    """Yields a query that keeps only its first rows, by LIMIT or by DISTINCT ON."""
    distinct = query.args.get("distinct")
    on = distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None
    is_limited = query.args.get("limit") or query.args.get("offset")
    if not (on or is_limited):
        return
    if not isinstance(query, exp.Select):
        yield query, None
        return
    order = _order_keys(query)
    if on:
        yield query, _tie_count(query, [_spelt_out(key, query) for key in (*on.expressions, *order)], ())
    if is_limited:
        yield query, _tie_count(query, [_spelt_out(key, query) for key in order], ())


def _tie_count(select: exp.Select, keys: Sequence[exp.Expr], more: Sequence[exp.Expr]) -> exp.Query:
    """Counts the keys that different rows share. Rows that are equal may come in any order."""
    rows = select.copy()
    if qualify := rows.args.get("qualify"):
        more = [*more, exp.case().when(qualify.this, "1")]
    for clause in ("with_", "qualify", "order", "limit", "offset"):
        rows.set(clause, None)
    rows.set("distinct", exp.Distinct())
    names = [f"tie_key_{n}" for n in range(len(keys))]
    rows.select(*(exp.alias_(key, name) for key, name in zip(keys, names, strict=True)), copy=False)
    rows.select(*(exp.alias_(each, f"tie_value_{n}") for n, each in enumerate(more)), copy=False)
    for window in [each for item in rows.selects for each in item.find_all(exp.Window)]:
        if window.parent_select is rows and _reads_in_order(window):
            window.replace(next(iter(_arguments(window)), exp.Literal.number(1)).copy())
    tied = exp.select("COUNT(*) AS n").from_(rows.subquery("different", copy=False)).group_by(*names)
    return exp.select("COUNT(*)").from_(tied.having("COUNT(*) > 1").subquery("tied", copy=False))


def _reads_in_order(window: exp.Window) -> bool:
    if isinstance(window.this, exp.Identifier):  # It only defines a named window.
        return False
    function = window.this.find(exp.Func)
    if function and _name(function) in _BY_POSITION | _IN_SEQUENCE | _ARBITRARY:
        return True
    frames = (each.args.get("spec") for each in _definitions(window, window.parent_select))
    return any(
        str(frame.args.get("kind")).upper() == "ROWS"
        and not str(frame.args.get("start")).upper() == str(frame.args.get("end")).upper() == "UNBOUNDED"
        for frame in filter(None, frames)
    )


def _definitions(window: exp.Window, select: exp.Select | None) -> Iterator[exp.Window]:
    """Yields a window, and the named ones that it builds on."""
    named = {each.name.casefold(): each for each in (select.args.get("windows") if select else None) or ()}
    yield window
    while (base := named.pop(window.alias.casefold(), None)) is not None:
        yield (window := base)


def _window_keys(window: exp.Window, select: exp.Select) -> list[exp.Expr]:
    parts = list(_definitions(window, select))
    return [key for each in parts for key in (*(each.args.get("partition_by") or ()), *_order_keys(each))]


def _order_keys(node: exp.Expr) -> list[exp.Expr]:
    order = node.args.get("order")
    return [item.this for item in order.expressions] if order else []


def _arguments(window: exp.Window) -> list[exp.Expr]:
    function = window.this.find(exp.Func)
    given = function.iter_expressions() if function else ()
    return [each for each in given if not isinstance(each, exp.Star | exp.Literal | exp.Identifier)]


def _spelt_out(key: exp.Expr, select: exp.Select) -> exp.Expr:
    """Replaces a position or an alias in ORDER BY with the item that it stands for."""
    items = select.selects
    if key.is_int and not select.is_star and 0 < int(key.name) <= len(items):
        return items[int(key.name) - 1].unalias()
    is_bare = isinstance(key, exp.Column) and not key.table
    return next(
        (item.unalias() for item in items if is_bare and item.alias.casefold() == key.name.casefold()), key
    )


def _sorts_its_values(call: exp.Func) -> bool:
    """Says whether an aggregate orders by its own argument, so that tied rows give it the same value."""
    whole = _with_modifiers(call)
    if not (order := whole.find(exp.Order)):
        return False
    value = order.this or call.this
    value = value.expressions[0] if isinstance(value, exp.Distinct) else value
    return value is not None and any(bare(item.this) == bare(value) for item in order.expressions)


def _with_modifiers(call: exp.Expr) -> exp.Expr:
    modifiers = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
    while isinstance(call.parent, modifiers) and call.arg_key == "this":
        call = call.parent
    return call


def _is_windowed(call: exp.Expr) -> bool:
    whole = _with_modifiers(call)
    return isinstance(whole.parent, exp.Window) and whole.arg_key == "this"


def _name(call: exp.Func) -> str:
    return call.name.lower().replace("_", "") if isinstance(call, exp.Anonymous) else call.key
