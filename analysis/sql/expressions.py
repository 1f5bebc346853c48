"""An expression's syntax tree as a value, in which spelling, brackets and operand order no longer show."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlglot import exp

from analysis.sql.dialects import AliasPrecedence
from analysis.sql.parsing import bare
from analysis.sql.relations import Relation
from analysis.sql.results import Role
from analysis.sql.scopes import QueryScope
from analysis.sql.structs import member
from analysis.sql.values import UNORDERED, Clause, Value, clause, computed, plainly

_MIRRORED = {"gt": "lt", "gte": "lte"}
_ROLES = {
    ("window", "partition_by"): Role.PARTITION,
    ("window", "order"): Role.ORDER,
    ("order", "expressions"): Role.ORDER,
    ("in", "query"): Role.FILTER,
}
_ORDER_SENSITIVE = (exp.ArrayAgg, exp.GroupConcat, exp.First, exp.Last, exp.AnyValue, exp.Anonymous)
_NO_PLAIN_CALL = (
    *(exp.Column, exp.Dot, exp.And, exp.Or, exp.Exists, exp.Query, exp.Columns, exp.Star, exp.Window),
    *(exp.AggFunc, exp.Anonymous),
)
_IGNORE_CASE = (exp.Identifier, exp.Var, exp.Anonymous, exp.WindowSpec, exp.Window)
_OPERANDS = (exp.Expr, Value)
# Arguments that record how a thing was written, not what it does.
_SPELLING = frozenset({"quoted", "big_int", "variant_extract", "requires_json"})


def value_of(tree: exp.Expr, scope: QueryScope) -> Value:
    if type(tree) is exp.Column and type(tree.args.get("this")) is exp.Identifier:
        return _column(tree, _parts(tree), scope)
    # A long `a || b || c` leans left, and is climbed in a loop to spare the stack.
    spine = []
    tree = bare(tree)
    while isinstance(tree, exp.Binary) and not isinstance(tree, exp.Connector | exp.Dot | exp.Func):
        spine.append(tree)
        tree = bare(tree.this)
    value = _operand(tree, scope)
    for parent in reversed(spine):
        value = _call(parent, {**parent.args, "this": value}, scope)
    return value


def conditions(tree: exp.Expr | None, scope: QueryScope, role: Role) -> list[Clause]:
    """Returns a condition's AND-ed parts, without the `true` and `1 = 1` that templates leave behind."""
    parts = _connected(tree, exp.And) if tree else ()
    return [clause(value_of(part, scope), part, role) for part in parts if not _is_always_true(part)]


def path_of(tree: exp.Expr) -> list[str] | None:
    """Returns the parts of a dotted name, if the tree is one."""
    if isinstance(tree, exp.Column) and isinstance(tree.this, exp.Identifier | exp.Star):
        return _parts(tree)
    if isinstance(tree, exp.Dot) and isinstance(tree.expression, exp.Identifier | exp.Star):
        start = path_of(bare(tree.this))
        return [*start, tree.expression.name] if start else None
    return None


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) and not _is_windowed(node)


def _is_windowed(function: exp.Expr) -> bool:
    wrappers = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
    while isinstance(function.parent, wrappers) and function.arg_key == "this":
        function = function.parent
    return isinstance(function.parent, exp.Window) and function.arg_key == "this"


def _is_always_true(tree: exp.Expr) -> bool:
    if isinstance(tree, exp.EQ):
        return isinstance(tree.this, exp.Literal) and tree.this == tree.expression
    return isinstance(tree, exp.Boolean) and bool(tree.this)


def _connected(tree: exp.Expr, connector: type[exp.Expr]) -> Iterator[exp.Expr]:
    pending = [tree]
    while pending:
        part = bare(pending.pop())
        if isinstance(part, connector):
            pending += [part.expression, part.this]
        else:
            yield part


def _parts(column: exp.Column) -> list[str]:
    return [column.this.name] if len(column.args) == 1 else [part.name for part in column.parts]


def _column(tree: exp.Expr, path: list[str], scope: QueryScope) -> Value:
    value = scope.column(path)
    if observer := scope.context.observer:
        observer.named(tree, value)
    return computed("(+)", [value], tree) if tree.args.get("join_mark") else value


def _operand(tree: exp.Expr, scope: QueryScope) -> Value:
    if not isinstance(tree, _NO_PLAIN_CALL):
        return _call(tree, tree.args, scope)
    if (path := path_of(tree)) and not tree.is_star:
        return _column(tree, path, scope)
    if isinstance(tree, exp.Dot) and isinstance(tree.expression, exp.Identifier):
        value = member(value_of(tree.this, scope), [tree.name])
        if observer := scope.context.observer:
            observer.named(tree.expression, value)
        return value
    if isinstance(tree, exp.And | exp.Or):
        return computed(tree.key, [value_of(part, scope) for part in _connected(tree, type(tree))], tree)
    if isinstance(tree, exp.Exists) and isinstance(tree.this, exp.Query):
        rows = scope.subquery(tree.this).rows
        value = computed("exists", (), tree, rows=rows)
        value.uses = plainly(rows)
        return value
    if isinstance(tree, exp.Query):
        return _subquery(tree, scope.subquery(tree))
    if isinstance(tree, exp.Columns) or (path and tree.is_star) or isinstance(tree, exp.Star):
        return _many_columns(tree, path, scope)
    if isinstance(tree, exp.Window):
        return _window(tree, scope)
    if isinstance(tree, exp.AggFunc) and not _is_windowed(tree):
        inside = replace(scope, precedence=AliasPrecedence.LAST)
        return _over_rows(_call(tree, tree.args, inside), scope, isinstance(tree, _ORDER_SENSITIVE))
    value = _call(tree, tree.args, scope)
    if scope.grouped and isinstance(tree, exp.Anonymous):
        # It may be an aggregate that sqlglot does not know.
        value.uses += plainly(scope.merged.rows.repeats)
        if scope.context.marks_passages:
            value.uses += plainly(scope.merged.rows)
    return value


def _subquery(tree: exp.Expr, relation: Relation) -> Value:
    operands = [field.value for field in relation.everything()]
    roles = [Role.VALUE] * len(operands)
    if relation.order and isinstance(tree.parent, exp.Array):
        operands.append(relation.order.value)
        roles.append(Role.ORDER)
    return computed("subquery", operands, tree, roles=roles, rows=relation.rows)


def _many_columns(tree: exp.Expr, path: list[str] | None, scope: QueryScope) -> Value:
    if isinstance(tree, exp.Star) and isinstance(tree.parent, exp.Count):
        return computed("star", (), tree)
    if not path:
        return _call(tree, {**tree.args, "row": scope.merged.whole_row()}, scope)
    relation = scope.source(path[:-1])
    row = relation.whole_row() if relation else scope.column(path[:-1])
    star = tree.this if isinstance(tree, exp.Column) else tree.expression
    return _call(star, {**star.args, "row": row}, scope)


def _window(tree: exp.Window, scope: QueryScope) -> Value:
    arguments = {key: each for key, each in tree.args.items() if each}
    for _ in scope.windows:
        name = arguments.get("alias")
        if not name or name.name.lower() not in scope.windows:
            break
        del arguments["alias"]
        shared = scope.windows[name.name.lower()].args
        arguments = {key: each for key, each in shared.items() if each and key != "this"} | arguments
    if keys := arguments.get("partition_by"):
        arguments["partition_by"] = computed("set", [value_of(key, scope) for key in keys])
    return _over_rows(_call(tree, arguments, scope), scope, "order" not in arguments)


def _over_rows(call: Value, scope: QueryScope, follows_order: bool) -> Value:
    operands, roles = list(call.operands), [role for _, role in call.uses]
    if follows_order and scope.merged.order:
        operands.append(scope.merged.order.value)
        roles.append(Role.ORDER)
    rows = scope.window_rows if isinstance(call.tree, exp.Window) else None
    return computed(call.op, operands, call.tree, roles=roles, rows=rows or scope.merged.rows)


@lru_cache(maxsize=4096)
def _in_order(kind: str, *keys: str) -> list[tuple[str, Role]]:
    """Returns the arguments that count of a kind of node, `this` first, each with its role."""
    ordered = sorted({*keys} - _SPELLING, key=lambda key: (key != "this", key))
    return [(key, _ROLES.get((kind, key), Role.VALUE)) for key in ordered]


def _call(tree: exp.Expr, arguments: Mapping[str, Any], scope: QueryScope) -> Value:
    """Evaluates any node: its plain arguments go into the operator, and its subtrees are the operands."""
    if isinstance(tree, exp.In) and tree.expressions:
        members = computed("set", [value_of(each, scope) for each in tree.expressions])
        arguments = {**arguments, "expressions": members}
    shape: list[str] = []
    operands: list[Value] = []
    roles: list[Role] = []
    for key, role in _in_order(tree.key, *arguments):
        argument = arguments[key]
        for item in argument if isinstance(argument, list) else [argument]:
            if isinstance(item, _OPERANDS):
                shape.append(key)
                operands.append(item if isinstance(item, Value) else value_of(item, scope))
                roles.append(role)
            elif item is not None and item is not False:
                shape.append(f"{key}={str(item).lower() if isinstance(tree, _IGNORE_CASE) else item!r}")
    op = tree.key
    if op in _MIRRORED:
        op, operands = _MIRRORED[op], operands[::-1]
    if op not in UNORDERED or shape != ["this", "expression"]:
        op = f"{op}({', '.join(shape)})"
    return computed(op, operands, tree, roles=roles)
