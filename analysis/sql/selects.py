"""One SELECT as a relation: its list, then its clauses in the order in which they take effect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain

from sqlglot import exp

from analysis.sql.dialects import AliasPrecedence
from analysis.sql.expressions import conditions, is_aggregate, path_of, value_of
from analysis.sql.keys import as_picked, numbered, smallest
from analysis.sql.pairings import outer_values
from analysis.sql.parsing import bare, column_names, given, local_nodes
from analysis.sql.relations import STAR, NamedValue, Relation, Rest, any_of
from analysis.sql.results import Role
from analysis.sql.rows import Rows, RowStep, after, filtered
from analysis.sql.scopes import QueryScope, ResolutionContext, mentions
from analysis.sql.set_returning import returns_set
from analysis.sql.sources import modified, scope_of
from analysis.sql.structs import member, struct_of
from analysis.sql.values import (
    Clause,
    Named,
    Passage,
    Value,
    beneath,
    clause,
    computed,
    named,
    passed,
    plainly,
)

_FOLLOWED = frozenset(
    {"with_", "expressions", "from_", "joins", "laterals", "where", "prewhere", "group", "having", "windows"}
    | {"qualify", "distinct", "order", "limit", "offset", "exclude", "kind"}
)
_NO_EFFECT = frozenset({"hint", "into", "locks", "distribute", "sort", "cluster", "format", "options"})
_TABLE_HOLDERS = (exp.From, exp.Join, exp.CTE, exp.Create, exp.Insert, exp.Merge, type(None))


def selected(select: exp.Select, context: ResolutionContext) -> Relation:
    windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
    scope = scope_of(select, context)
    if windows or select.args.get("group"):
        scope = replace(scope, windows=windows, grouped=bool(select.args.get("group")))
    if context.rules.lateral_aliases is AliasPrecedence.EITHER:
        scope = replace(scope, precedence=AliasPrecedence.EITHER)
    for key in sorted(select.args.keys() - _FOLLOWED - _NO_EFFECT):
        if select.args[key]:
            scope = modified(scope, key, select.args[key])
    where = _where(select, scope)
    scope = scope.with_rows(filtered(scope.merged.rows, where))
    if context.marks_passages:
        # Its aggregates are known by their rows, which another SELECT may group by other keys.
        scope = scope.with_rows(replace(scope.merged.rows))
    # An aggregate ranges over the rows before grouping and a window over those after it. Giving a window
    # the later rows has to wait for the keys, which may name items of the list.
    result = _select_list(select, scope)
    rows = _grouped(select, scope, result)
    if scope.grouped:
        rows.keys = smallest([*rows.keys, *as_picked(rows.keys, (field.value for field in result.fields))])
    rows = filtered(rows, _late_filter(select, "having", scope))
    if rows is not scope.merged.rows:
        scope = replace(scope, window_rows=rows)
        if any(isinstance(node, exp.Window) for node in _calls(select.expressions, context)):
            scope = replace(scope, aliases={})
            result = _with_windows(result, _select_list(select, scope))
    qualify = _late_filter(select, "qualify", scope)
    values = [field.value for field in result.fields] + [v for each in qualify for v in each.value.operands]
    rows.keys = smallest([*rows.keys, *numbered(values, rows)])
    result = result.with_rows(_multiplied(filtered(rows, qualify), result, context))
    result = _distinct(select, ordered(select, result, scope), scope)
    picks = result.rows.clauses if select.args.get("distinct") and result.rows.detail == "DISTINCT ON" else ()
    if context.marks_passages and (where or qualify or picks):
        # DISTINCT ON picks one of an entity's rows, and Oracle's `(+)` pads those that find no partner.
        pads = any(node.args.get("join_mark") for each in where for node in local_nodes(each.tree))
        passage = Passage(
            clauses=[*where, *qualify], uses=plainly(result.rows, *picks) if picks or pads else []
        )
        result = result.mapped(lambda value: passed(value, passage))
    return _reshaped(select, limited(select, result, scope))


def _reshaped(select: exp.Select, result: Relation) -> Relation:
    """Applies BigQuery's AS STRUCT, which packs a subquery's row, or AS VALUE, which unpacks a table's."""
    if not (kind := select.text("kind").upper()):
        return result
    outermost: exp.Expr = select
    while isinstance(outermost.parent, exp.Subquery | exp.SetOperation):
        outermost = outermost.parent
    if not isinstance(outermost.parent, _TABLE_HOLDERS):
        packed = [NamedValue("_struct", result.whole_row())]
        return replace(result, fields=packed, rest=None) if kind == "STRUCT" else result
    if kind == "VALUE" and len(result.fields) == 1 and struct_of(result.fields[0].value):
        return replace(_unpacked(result.fields[0].value, result.rows), order=result.order)
    return result


def _with_windows(first: Relation, second: Relation) -> Relation:
    """Merges two readings of a list. Items without a window keep the first, to which grouping points."""
    pairs = zip(first.fields, second.fields, strict=True)
    fields = [old if old.value.digest == new.value.digest else new for old, new in pairs]
    return replace(second, fields=fields)


def _late_filter(select: exp.Select, key: str, scope: QueryScope) -> list[Clause]:
    """Resolves HAVING or QUALIFY, in which a name may mean an item of the list or a source's column."""
    if not (holder := select.args.get(key)):
        return []
    return conditions(holder.this, replace(scope, precedence=AliasPrecedence.EITHER), Role.FILTER)


def _calls(trees: Iterable[exp.Expr], context: ResolutionContext) -> Iterator[exp.Expr]:
    return chain.from_iterable(map(context.calls, trees))


def _where(select: exp.Select, scope: QueryScope) -> list[Clause]:
    trees = [holder.this for holder in given(select, "prewhere", "where") if holder.this]
    if not trees:
        return []
    used = column_names(*trees)
    aliased = [item for item in select.expressions if isinstance(item, exp.Alias)]
    if any(item.alias.lower() in used for item in aliased):
        # Several warehouses let WHERE name an item of the list.
        scope = replace(scope, aliases={})
        for item in aliased:
            if not any(isinstance(node, exp.AggFunc | exp.Window) for node in local_nodes(item)):
                scope.aliases[item.alias.lower()] = _item(item.alias, item.this, scope)
    return [each for tree in trees for each in conditions(tree, scope, Role.FILTER)]


def _item(name: str, tree: exp.Expr, scope: QueryScope) -> Named:
    return named(name, value_of(tree, scope), tree, scope.context.place)


def _select_list(select: exp.Select, scope: QueryScope) -> Relation:
    fields: list[NamedValue] = []
    rests: list[Rest | None] = []
    for position, item in enumerate(select.expressions):
        if not (calls := scope.context.calls(item)) and (name := item.output_name) not in ("", STAR):
            scope.aliases[name.lower()] = value = _item(name, item, scope)
            fields.append(NamedValue(name, value))
        elif isinstance(item, exp.Star) or (isinstance(item, exp.Column | exp.Dot) and item.is_star):
            expanded = _star(item, scope)
            fields += expanded.fields
            rests.append(expanded.rest)
        elif any(isinstance(node, exp.Columns) for node in calls):
            rests.append(_members_of(value_of(item, scope), scope.merged.rows.tables))
        elif isinstance(item, exp.Aliases):
            call = value_of(item.this, scope)
            for i, alias in enumerate(item.aliases):
                part = named(alias.name, computed(f"element {i}", [call]), item.this, scope.context.place)
                fields.append(NamedValue(alias.name, part))
        else:
            name = item.alias or bare(item).output_name
            name = name if name not in ("", STAR) else f"_col_{position}"
            scope.aliases[name.lower()] = value = _item(name, item.unalias(), scope)
            fields.append(NamedValue(name, value))
    if excluded := {column.name.lower() for column in select.args.get("exclude") or ()}:
        fields = [field for field in fields if field.name.lower() not in excluded]
    rest = any_of(rests)
    rest = rest.without(excluded) if rest and excluded else rest
    return Relation(scope.merged.rows, fields, rest, scope.merged.order)


def _members_of(value: Value, tables: frozenset[str] = frozenset()) -> Rest:
    return Rest(cache(lambda name: member(value, [name])), tables, likely=True, open=True)


def _unpacked(value: Value, rows: Rows) -> Relation:
    """Returns a struct's fields as columns."""
    names = struct.names if (struct := struct_of(value)) else ()
    fields = [NamedValue(name, member(value, [name])) for name in names]
    return Relation(rows, fields, replace(_members_of(value), likely=not names, open=not names))


def _star(item: exp.Expr, scope: QueryScope) -> Relation:
    star, source = item, scope.merged
    if not isinstance(item, exp.Star):
        star = item.this if isinstance(item, exp.Column) else item.expression
        path = (path_of(item) or [])[:-1]
        if not path or not (table := scope.source(path)):
            struct = scope.column(path) if path else _item(STAR, item.this, scope)
            table = _unpacked(struct, source.rows)
        source = table
    if observer := scope.context.observer:
        replaced = [each.args["alias"] for each in star.args.get("replace") or ()]
        renamed = [each.this for each in star.args.get("rename") or ()]
        for name in (*(star.args.get("except_") or ()), *replaced, *renamed):
            observer.named(name, source.get([name.name]))
    dropped = {column.name.lower() for column in star.args.get("except_") or ()}
    changes = {
        each.alias.lower(): NamedValue(each.alias, _item(each.alias, each.this, scope))
        for each in star.args.get("replace") or ()
    }
    for each in star.args.get("rename") or ():
        old = each.this.name.lower()
        changes[old] = NamedValue(each.alias, changes[old].value if old in changes else source.get([old]))
    if not (dropped or changes or star.args.get("ilike")):
        return source
    gone = dropped | changes.keys()
    fields = [
        changes.pop(field.name.lower(), field)
        for field in source.fields
        if field.name.lower() not in dropped
        and not (field.nested and field.name.lower().split(".")[0] in gone)
    ]
    if pattern := star.args.get("ilike"):
        fields = [field for field in fields if _is_like(field.name, pattern.name)]
        gone |= {pattern.name}
    rest = source.rest.without(gone) if source.rest else None
    return Relation(source.rows, [*fields, *changes.values()], rest)


def _is_like(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]").replace("%", "*").replace("_", "?"))


def _key(tree: exp.Expr, scope: QueryScope, result: Relation) -> tuple[Value, exp.Expr]:
    """Resolves a key of GROUP BY or ORDER BY to the item that it numbers, names or repeats, if any."""
    tree, listed = bare(tree), result.listed()
    if isinstance(tree, exp.Literal) and tree.is_int:
        if result.is_open or not 0 < int(tree.name) <= len(listed):
            return computed(f"column {tree.name}", [result.whole_row()]), tree
        name, value, _ = listed[int(tree.name) - 1]
        return value, exp.column(name)
    alias = scope.aliases.get(tree.name.lower()) if isinstance(tree, exp.Column) and not tree.table else None
    if alias and not scope.merged.find([tree.name]) and not mentions(alias, tree.name.lower()):
        return alias, tree
    value = value_of(tree, scope)
    return next((field.value for field in listed if field.value.digest == value.digest), value), tree


def _grouped(select: exp.Select, scope: QueryScope, result: Relation) -> Rows:
    rows, group = scope.merged.rows, select.args.get("group")
    if not group:
        calls = _calls([*select.expressions, *given(select, "having")], scope.context)
        return after(rows, RowStep.GROUP, "GROUP BY", []) if any(map(is_aggregate, calls)) else rows
    if scope.context.rules.groups_by_alias_first:
        scope = replace(scope, precedence=AliasPrecedence.FIRST)

    def key_of(tree: exp.Expr) -> tuple[Value, exp.Expr]:
        if isinstance(tree, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            return computed(tree.key, [key_of(each)[0] for each in tree.expressions], tree), tree
        return _key(tree, scope, result)

    sets = [tree for trees in given(group, "rollup", "cube", "grouping_sets") for tree in trees]
    keys = [key_of(tree) for tree in (*group.expressions, *sets)]
    if group.args.get("totals") or any(not tree.expressions for tree in sets):
        # In `a, b WITH ROLLUP` the order of the keys counts.
        keys.append((computed(f"totals {bool(sets)}", [value for value, _ in keys]), exp.var("WITH TOTALS")))
    implied = bool(group.args.get("all")) and not keys
    if implied:
        keys = [(value, exp.column(name)) for name, value, _ in result.everything() if _is_key(value, rows)]
    clauses = [clause(value, tree, Role.GROUP) for value, tree in keys]
    return after(rows, RowStep.GROUP, "GROUP BY ALL" if implied else "GROUP BY", clauses)


def _is_key(value: Value, rows: Rows) -> bool:
    return not any(each.rows is rows for each in beneath([value]))


def _multiplied(rows: Rows, result: Relation, context: ResolutionContext) -> Rows:
    """Applies each UNNEST in the list, which gives a row as often as its array is long."""
    items = [field.value for field in result.fields if field.value.serial > result.rows.serial]
    clauses = [
        clause(item, item.tree, Role.JOIN)
        for item in items
        if isinstance(item, Named) and item.tree and any(map(returns_set, context.calls(item.tree)))
    ]
    return after(rows, RowStep.OTHER, "unnest", clauses) if clauses else rows


def ordered(query: exp.Expr, result: Relation, scope: QueryScope) -> Relation:
    order = query.args.get("order")
    if not order:
        return result
    scope, keys = replace(scope, precedence=AliasPrecedence.FIRST), []
    for item in order.expressions:
        by_all = isinstance(item.this, exp.Var | exp.Column) and item.this.name.upper() == "ALL"
        value = result.whole_row() if by_all else _key(item.this, scope, result)[0]
        direction = [bool(item.args.get(key)) for key in ("desc", "nulls_first")]
        keys.append(computed(f"by {direction}", [value], item))
    return replace(result, order=clause(computed("order", keys, order), order, Role.ORDER))


def deduplicated(result: Relation, keyword: str) -> Relation:
    keys = [clause(value, exp.column(name), Role.GROUP) for name, value, _ in result.everything()]
    return replace(result, rows=after(result.rows, RowStep.GROUP, keyword, keys))


def _distinct(select: exp.Select, result: Relation, scope: QueryScope) -> Relation:
    distinct = select.args.get("distinct")
    if not distinct:
        return result
    if not (on := distinct.args.get("on")):
        return deduplicated(result, "DISTINCT")
    scope = replace(scope, precedence=AliasPrecedence.FIRST)
    trees: Sequence[exp.Expr] = on.expressions if isinstance(on, exp.Tuple) else [on]
    keys = [clause(*_key(tree, scope, result), Role.GROUP) for tree in trees]
    keys += [result.order] if result.order else []
    return replace(result, rows=after(result.rows, RowStep.GROUP, "DISTINCT ON", keys))


def limited(query: exp.Expr, result: Relation, scope: QueryScope) -> Relation:
    trees = given(query, "limit", "offset")
    if not trees:
        return result
    clauses = [result.order] if result.order else []
    clauses += [clause(value_of(tree, scope), tree, Role.ORDER) for tree in trees]
    result = replace(result, rows=after(result.rows, RowStep.LIMIT, "LIMIT", clauses))
    if scope.context.marks_passages and _picks_for_each(trees, result.rows):
        passage = Passage(uses=plainly(result.rows))
        result = result.mapped(lambda value: passed(value, passage))
    return result


def _picks_for_each(limits: Sequence[exp.Expr], rows: Rows) -> bool:
    """Says whether a limit picks a row for each entity: one for all, some by a key, or some in a lateral."""
    counts = (each.args.get("expression") or each.args.get("count") for each in limits)
    is_single = any(count and count.name == "1" for count in counts)
    return is_single or any(each.expressions for each in limits) or bool(outer_values(rows))
