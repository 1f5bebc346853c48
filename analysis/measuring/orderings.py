"""Finds the places in a query that read rows in an order, and the rows that each of them sorts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from analysis.sql.parsing import bare

# By sqlglot's key for the function, or by its name without underscores where sqlglot does not know it.
_BY_POSITION = frozenset({"rownumber", "ntile", "lag", "lead", "firstvalue", "lastvalue", "nthvalue"})
_IN_SEQUENCE = frozenset(
    {"anyvalue", "arbitrary", "first", "last", "arrayagg", "list", "listagg", "groupconcat", "stringagg"}
    | {"arrayuniqueagg", "arrayconcatagg", "arrayunionagg", "jsonarrayagg", "jsonagg", "jsonbagg"}
    | {"jsongrouparray", "jsongroupobject", "jsonobjectagg", "collectlist", "collectset", "mapagg"}
)
_ARBITRARY = frozenset(
    {"argmax", "argmin", "argmaxnull", "argminnull", "maxby", "minby", "mode", "approxtopk"}
    | {"approxquantile", "approxquantiles", "approxpercentile", "percentileapprox", "reservoirquantile"}
)
KEY, VALUE = "tie_key_", "tie_value_"  # These begin the names of the columns that `sorted_rows` adds.


@dataclass(frozen=True)
class Ordering:
    """A window, an aggregate such as `any_value`, or a query that keeps only its first rows."""

    node: exp.Expr
    select: exp.Select | None = None  # Whose rows it sorts. None if its ties cannot be looked up.
    keys: Sequence[exp.Expr] = ()
    # It only numbers or picks rows, so that a tie does no more than let the tied rows swap places.
    only_swaps: bool = False

    def sorted_rows(self) -> exp.Select | None:
        """Returns a query for the rows before they are sorted, with the keys and all else that counts."""
        if self.select is None:
            return None
        rows = self.select.copy()
        windows = _ordered_windows(rows)
        values = [each for window in windows for each in _arguments(window)] + _combined_with(windows, rows)
        added = [exp.alias_(key, f"{KEY}{n}") for n, key in enumerate(self.keys)]
        added += [exp.alias_(value, f"{VALUE}{n}") for n, value in enumerate(values)]
        for clause in ("with_", "distinct", "qualify", "order", "limit", "offset"):
            rows.set(clause, None)
        rows.select(*added, copy=False)
        for window in _ordered_windows(rows):
            window.replace(next(iter(_arguments(window)), exp.Literal.number(1)).copy())
        return rows


def orderings(statement: exp.Query, dialect: str) -> Iterator[Ordering]:
    """Yields them in an order that is the same for any copy of the statement, each before those within it."""
    for node in list(statement.walk()):
        if isinstance(node, exp.Window) and _reads_in_order(node) and (select := node.parent_select):
            keys = _window_keys(node, select)
            if dialect == "bigquery":  # Its QUALIFY may name an alias, and its select list may not.
                keys = [key if key.is_int else _spelt_out(key, select) for key in keys]
            is_alone = len(_ordered_windows(select)) == 1 and not _drops_rows(select)
            yield Ordering(node, select, keys, is_alone and isinstance(node.this, exp.RowNumber))
        elif isinstance(node, exp.Func) and not _is_windowed(node):
            if _name(node) in _ARBITRARY or (_name(node) in _IN_SEQUENCE and not _sorts_its_values(node)):
                yield Ordering(_with_modifiers(node))
        elif isinstance(node, exp.Query) and not isinstance(node.parent, exp.Exists):
            yield from _cuts(node)


def _cuts(query: exp.Query) -> Iterator[Ordering]:
    """Yields a query that keeps only its first rows, by LIMIT or by DISTINCT ON."""
    distinct = query.args.get("distinct")
    on = distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None
    is_limited = query.args.get("limit") or query.args.get("offset")
    if not (on or is_limited):
        return
    if not isinstance(query, exp.Select):
        yield Ordering(query)
        return
    order = [_spelt_out(key, query) for key in _order_keys(query)]
    if on:
        keys = [*(_spelt_out(key, query) for key in on.expressions), *order]
        yield Ordering(query, query, keys, not (is_limited or _ordered_windows(query)))
    if is_limited:
        yield Ordering(query, query, order)


def _drops_rows(select: exp.Select) -> bool:
    return any(select.args.get(clause) for clause in ("distinct", "limit", "offset"))


def _ordered_windows(select: exp.Select) -> list[exp.Window]:
    windows = select.find_all(exp.Window)
    return [window for window in windows if window.parent_select is select and _reads_in_order(window)]


def _combined_with(windows: Sequence[exp.Window], select: exp.Select) -> list[exp.Expr]:
    """Lists the columns that meet a window's result, as `amount` does in `if(rn = 2, amount, 0)`."""
    aliases: set[str] = set()
    found: list[exp.Expr] = []
    for item in filter(None, (*select.selects, select.args.get("qualify"))):
        parts = list(item.walk(prune=lambda node: isinstance(node, exp.Window | exp.AggFunc | exp.Query)))
        is_result = [
            any(part is window for window in windows)
            or (isinstance(part, exp.Column) and not part.table and part.name.casefold() in aliases)
            for part in parts
        ]
        if any(is_result):
            aliases.add(item.alias.casefold())
            others = (part for part, is_one in zip(parts, is_result, strict=True) if not is_one)
            found += [p for p in others if isinstance(p, exp.Column | exp.Window | exp.AggFunc | exp.Query)]
    return found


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
