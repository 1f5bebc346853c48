"""A FROM clause as a scope: tables, subqueries, table functions, pivots, and the joins between them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

from sqlglot import exp

from analysis.sql.algorithms import remembering
from analysis.sql.expressions import conditions, value_of
from analysis.sql.keys import fixed_by, through_route
from analysis.sql.parsing import column_names, given
from analysis.sql.references import cte_number, table_name
from analysis.sql.relations import NamedValue, Relation, Rest, any_of
from analysis.sql.results import Role, UnreadableSqlError
from analysis.sql.rows import RowStep, after, joined, route_for, start
from analysis.sql.scopes import FromItem, QueryScope, ResolutionContext
from analysis.sql.structs import NO_FIELD, member, struct_of
from analysis.sql.values import (
    Clause,
    GraphNode,
    InputColumn,
    Named,
    Passage,
    Value,
    clause,
    computed,
    passed,
    plainly,
    routed,
)

_TABLE_MODIFIERS = ("sample", "version", "when", "system_time", "changes", "partition", "only", "pattern")
_FLATTEN_COLUMNS = ("seq", "key", "path", "index", "value", "this")


def scope_of(select: exp.Expr, context: ResolutionContext) -> QueryScope:
    nothing = QueryScope(context, Relation(start(RowStep.GENERATED, "one row")))
    first = select.args.get("from_")
    return _with_joins(_item(first.this, nothing) if first else nothing, select)


def _with_joins(scope: QueryScope, holder: exp.Expr) -> QueryScope:
    for join in holder.args.get("joins") or ():
        scope = _join(scope, join.this, join)
        for pivot in join.args.get("pivots") or ():
            scope = pivoted(scope, pivot)
    for lateral in holder.args.get("laterals") or ():
        scope = _join(scope, lateral, exp.Join())
    return scope


def _item(tree: exp.Expr, left: QueryScope) -> QueryScope:
    """Resolves one item of a FROM. `left` is what stands before it, which a lateral item may read."""
    context = left.context
    if isinstance(tree, exp.MatchRecognize):
        raise UnreadableSqlError("uses MATCH_RECOGNIZE, which cannot be followed")
    if isinstance(tree, exp.Subquery) and _is_bracketed_join(tree):
        scope = _item(tree.this, left)
        if tree.alias:
            scope = QueryScope(context, scope.merged, [FromItem((tree.alias.lower(),), scope.merged)])
    else:
        relation = _relation(tree, left)
        alias = tree.alias or (tree.this.alias if isinstance(tree, exp.Lateral) else "")
        name = alias or table_name(tree)
        qualified = tuple(name.lower().split(".")) if name else ()
        scope = QueryScope(context, relation, [FromItem(qualified, relation)])
    for key in _TABLE_MODIFIERS:
        if modifier := tree.args.get(key):
            scope = modified(scope, key, modifier)
    for pivot in tree.args.get("pivots") or ():
        scope = pivoted(scope, pivot)
    return _with_joins(scope, tree)


def modified(scope: QueryScope, key: str, modifier: object) -> QueryScope:
    """Applies a clause that no rule covers, which is taken to decide about every row."""
    items = modifier if isinstance(modifier, list) else [modifier]
    trees = [item if isinstance(item, exp.Expr) else exp.var(key.upper()) for item in items]
    clauses = [clause(value_of(tree, scope), tree, Role.FILTER) for tree in trees]
    return scope.with_rows(after(scope.merged.rows, RowStep.OTHER, key, clauses))


def _is_bracketed_join(tree: exp.Subquery) -> bool:
    inner = tree.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_bracketed_join(inner)
    return not isinstance(inner, exp.Query)


def _relation(tree: exp.Expr, left: QueryScope) -> Relation:
    context, names = left.context, tree.alias_column_names
    if name := table_name(tree):
        if number := cte_number(tree):
            return context.ctes[number].renamed(names)
        if "." in name and not context.tables.keys_for(name) and left.source(name.split(".")[:1]):
            # Redshift and BigQuery unnest an array that is named where a table belongs.
            array = left.column(name.split("."))
            expands = context.rules.unnest_expands_structs and struct_of(array)
            return _unnested_structs(tree, array) if expands else _generated(tree, array)
        return context.tables.scan(name).renamed(names)
    if isinstance(tree, exp.Lateral) and isinstance(tree.this, exp.Query):
        return left.subquery(tree.this).renamed(names or tree.this.alias_column_names)
    if isinstance(tree, exp.Query):
        lateral = context.rules.subqueries_are_lateral and left.sources
        return (left.subquery(tree) if lateral else context.resolve(tree, context)).renamed(names)
    if isinstance(tree, exp.Values):
        return literal_rows(tree, left).renamed(names)
    calls = tree.expressions if isinstance(tree, exp.Unnest) else tree.args.get("rows_from") or [tree.this]
    if isinstance(tree, exp.Lateral) and isinstance(tree.this, exp.Unnest):
        calls, tree = tree.this.expressions, tree if tree.args.get("alias") else tree.this
    arguments = computed("arguments", [value_of(call, left) for call in calls])
    if context.rules.unnest_expands_structs and isinstance(tree, exp.Unnest) and struct_of(arguments):
        return _unnested_structs(tree, arguments)
    relation = _generated(tree, arguments)
    is_plain = (
        isinstance(tree, exp.Unnest) or isinstance(tree.this, exp.Unnest) or type(tree.this) is exp.Explode
    )
    if context.marks_passages and is_plain and len(calls) == len(relation.fields) == 1:
        array = arguments.operands[0]
        return _elements(
            relation,
            array.operands[0]
            if isinstance(array.tree, exp.Explode) and not isinstance(array, Named)
            else array,
        )
    return relation


def _elements(unnested: Relation, array: Value) -> Relation:
    """Makes the one column of an UNNEST hand on the array's elements, whose fields then stay apart."""
    element = computed("unnested", [array])
    if struct := struct_of(array):
        unnested.rows.clauses[0].uses = [(struct.part(NO_FIELD), Role.JOIN)]
    return replace(unnested, fields=[NamedValue(unnested.fields[0].name, element)])


def literal_rows(tree: exp.Values, scope: QueryScope) -> Relation:
    table = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in tree.expressions]
    fields = []
    for i, cells in enumerate(zip(*table, strict=True), 1):
        values = [value_of(cell.unalias(), scope) for cell in cells]
        fields.append(NamedValue(f"column{i}", computed(f"values {i}", values, tree)))
    size = exp.Literal.number(len(table))
    rows = start(RowStep.GENERATED, "values", [clause(value_of(size, scope), size, Role.JOIN)])
    return Relation(rows, fields)


def _generated(tree: exp.Expr, arguments: Value) -> Relation:
    """Resolves UNNEST, FLATTEN or a table function: every column comes from all the arguments."""
    names = list(tree.alias_column_names)
    is_open = not names
    if not names and isinstance(tree, exp.TableFromRows) and isinstance(tree.this, exp.Explode):
        names, is_open = list(_FLATTEN_COLUMNS), False
    elif not names and tree.alias and isinstance(tree, exp.Unnest | exp.Table):
        names = [tree.alias]
    fields = [NamedValue(name, computed(f"element {i}", [arguments])) for i, name in enumerate(names)]
    if isinstance(offset := tree.args.get("offset"), exp.Expr):
        fields.append(NamedValue(offset.name, computed("offset", [arguments])))
    pick = cache(lambda name: computed(f"element {name.lower()}", [arguments]))
    rows = start(RowStep.GENERATED, "function", [clause(arguments, tree, Role.JOIN)])
    return Relation(rows, fields, Rest(pick, frozenset(), likely=True, open=is_open))


def _unnested_structs(tree: exp.Expr, array: Value) -> Relation:
    """Resolves BigQuery's UNNEST of an array of structs, whose fields become columns."""
    struct, plain = struct_of(array), _generated(tree, array)
    assert struct
    plain.rows.clauses[0].uses = [(struct.part(NO_FIELD), Role.JOIN)]
    element = computed("unnested", [array])
    fields = [NamedValue(name, member(element, [name])) for name in struct.names]
    for name, value, _ in plain.fields:
        value.uses = [(struct.part(NO_FIELD), Role.VALUE)]
        fields.append(NamedValue(name, value) if value.op == "offset" else NamedValue(name, element, True))
    pick = cache(lambda name: member(element, [name]))
    return Relation(plain.rows, fields, Rest(pick, frozenset(), likely=True, open=not struct.names))


def pivoted(scope: QueryScope, pivot: exp.Pivot) -> QueryScope:
    """Applies PIVOT or UNPIVOT. Each new column is taken to come from every column that the clause names."""
    source = scope.merged
    fields = pivot.args.get("fields") or []
    if pivot.args.get("unpivot"):
        read = [item for field in fields for item in field.expressions] or pivot.expressions
        made = [*(field.this for field in fields), *pivot.expressions] if fields else []
        names = [name.name for tree in made for name in tree.find_all(exp.Identifier)]
    else:
        read = [*pivot.expressions, *fields, *(pivot.args.get("using") or ())]
        names = [name.name for name in pivot.args.get("columns") or ()]
    options = [pivot.args.get(key) for key in ("include_nulls", "default_on_null", "into", "group")]
    op = f"pivot {[str(option) for option in options]}"
    cells = computed(op, [value_of(tree, scope) for tree in read], pivot, rows=source.rows)
    consumed = column_names(*read)
    if pivot.args.get("unpivot"):
        rows = after(source.rows, RowStep.OTHER, "unpivot", [clause(cells, pivot, Role.FILTER)])
    else:
        keys = [field for field in source.everything() if field.name.lower() not in consumed]
        clauses = [clause(value, exp.column(name), Role.GROUP) for name, value, _ in keys]
        rows = after(source.rows, RowStep.GROUP, "PIVOT", clauses)
    kept = [field for field in source.listed() if field.name.lower() not in consumed]
    kept += [NamedValue(name, computed(f"cell {i}", [cells])) for i, name in enumerate(names)]
    # Warehouses differ in how they name the new columns, and `IN (ANY)` leaves it to the data.
    unnamed = Rest(lambda name: computed(f"cell {name.lower()}", [cells]), frozenset(), True, not names)
    relation = Relation(rows, kept, any_of([source.rest, unnamed])).renamed(pivot.alias_column_names)
    titles = [(pivot.alias.lower(),)] if pivot.alias else [name for name, _ in scope.sources]
    return QueryScope(scope.context, relation, [FromItem(title, relation) for title in titles])


def _kind(join: exp.Expr, item: exp.Expr) -> str:
    words = [join.text(key).lower() for key in ("method", "side", "kind")]
    kind = " ".join(word for word in words if word not in ("", "natural", "inner", "outer", "cross"))
    keeps_all = item.args.get("outer") or item.args.get("cross_apply") is False
    return kind or ("left" if isinstance(item, exp.Lateral) and keeps_all else "inner")


def _join(left: QueryScope, item: exp.Expr, join: exp.Expr) -> QueryScope:
    right, kind, match = _item(item, left), _kind(join, item), GraphNode()
    left_rows, right_rows = left.merged.rows, right.merged.rows
    marks = left.context.marks_passages
    if route := route_for(left_rows, right_rows, kind):
        is_padded = kind != "right" and not (
            marks and kind.removeprefix("left ") in ("inner", "semi", "anti")
        )
        right = _through(right, route, match if is_padded else GraphNode())
    side = Passage(left=Passage(), keeps_left=kind == "left")
    if marks and side.left:
        if kind == "positional":
            orders = filter(None, [left.merged.order, right.merged.order])
            side.uses = side.left.uses = plainly(left_rows, right_rows, *orders)
        left, right = _passing(left, side.left), _passing(right, side)
    unpadded = left
    if "right" in kind or "full" in kind:
        left = _through(left, f"beside {route}", match)
    shared = _shared_names(left.merged, right.merged, join)
    merged = _side_by_side(left.merged, right.merged, shared, kind)
    scope = QueryScope(left.context, merged, [*left.sources, *right.sources])
    if observer := left.context.observer:
        for name, each in product(join.args.get("using") or (), (left, right)):
            observer.named(name, each.merged.get([name.name]))
    keys = [_equality(name, left.merged, right.merged) for name in shared]
    for condition in given(join, "on", "match_condition", "nearest"):
        keys += conditions(condition, scope, Role.JOIN)
    if join.text("method").upper() == "NATURAL" and (left.merged.is_open or right.merged.is_open):
        anything = computed("natural", [left.merged.whole_row(), right.merged.whole_row()])
        keys.append(clause(anything, exp.var("NATURAL"), Role.JOIN))
    title = item.name if isinstance(item, exp.Table) and item.name else item.alias or right_rows.origin
    fixed = _fixed(keys, left.merged) if right_rows.keys else set()
    side.clauses = keys
    side.is_unique = marks and any(key <= fixed for key in through_route(right_rows.keys, route))
    rows = joined(left_rows, right_rows, kind, keys, match, title, fixed)
    if "semi" in kind or "anti" in kind:
        scope = right if "right" in kind else unpadded
    left.context.spend(len(scope.merged.fields))
    return scope.with_rows(rows)


def _fixed(keys: Sequence[Clause], left: Relation) -> set[str]:
    """Returns the digests of the values that a join's condition equates to those of its left side."""
    listed, tables = {field.value.digest for field in left.fields}, left.rows.tables
    return fixed_by(
        keys, lambda each: each.digest in listed or (isinstance(each, InputColumn) and each.table in tables)
    )


def _through(scope: QueryScope, route: str, match: GraphNode) -> QueryScope:
    return _mapped(scope, remembering(lambda value: routed(route, value, match)))


def _passing(scope: QueryScope, side: Passage) -> QueryScope:
    return _mapped(scope, remembering(lambda value: passed(value, side)))


def _mapped(scope: QueryScope, change: Callable[[Value], Value]) -> QueryScope:
    sources = [FromItem(name, relation.mapped(change)) for name, relation in scope.sources]
    return QueryScope(scope.context, scope.merged.mapped(change), sources)


def _shared_names(left: Relation, right: Relation, join: exp.Expr) -> list[str]:
    if join.text("method").upper() == "NATURAL":
        return [field.name for field in left.listed() if right.find([field.name])]
    return [name.name for name in join.args.get("using") or ()]


def _equality(name: str, left: Relation, right: Relation) -> Clause:
    return clause(computed("eq", [left.get([name]), right.get([name])]), exp.column(name), Role.JOIN)


def _side_by_side(left: Relation, right: Relation, shared: Sequence[str], kind: str) -> Relation:
    fields = []
    for name in shared:
        sides = [left.get([name]), right.get([name])]
        value = computed("coalesce", sides) if "full" in kind else sides["right" in kind]
        fields.append(NamedValue(name, value))
    merged = {name.lower() for name in shared}
    fields += [field for field in (*left.fields, *right.fields) if field.name.lower() not in merged]
    return Relation(left.rows, fields, any_of([left.rest, right.rest]), left.order)
