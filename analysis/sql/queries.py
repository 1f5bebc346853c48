"""Queries made of queries: CTEs, recursion, set operations and brackets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sqlglot import exp

from analysis.sql.parsing import given
from analysis.sql.references import cte_number, recursive_parts
from analysis.sql.relations import STAR, NamedValue, Relation, Rest
from analysis.sql.results import Role, UnreadableSqlError
from analysis.sql.rows import RowStep, filtered, stacked, start
from analysis.sql.scopes import FromItem, QueryScope, ResolutionContext
from analysis.sql.selects import deduplicated, limited, ordered, selected
from analysis.sql.sources import literal_rows, pivoted, scope_of
from analysis.sql.values import Passage, Value, clause, computed, passed, plainly

_OUTERMOST = ("with_", "order", "limit", "offset")
_UNFOLLOWED_MATCHING = ("side", "kind", "on")


def resolve(query: exp.Expr, context: ResolutionContext) -> Relation:
    context = with_ctes(query, context)
    if isinstance(query, exp.Select):
        result = selected(query, context)
    elif isinstance(query, exp.SetOperation):
        result = _finished(query, _combined(query, context), context)
    elif isinstance(query, exp.Subquery):
        result = _finished(query, resolve(query.this, context), context)
    elif isinstance(query, exp.Values):
        result = literal_rows(query, scope_of(exp.Select(), context))
    elif isinstance(query, exp.Table):
        result = scope_of(exp.Select(from_=exp.From(this=query.copy())), context).merged
    elif isinstance(query, exp.Pivot):
        source = scope_of(exp.Select(from_=exp.From(this=query.this.copy())), context)
        result = pivoted(source, query).merged
    else:
        raise UnreadableSqlError("is not a query")
    context.spend(len(result.fields) + 10)
    return result


def with_ctes(query: exp.Expr, context: ResolutionContext) -> ResolutionContext:
    clause_ = query.args.get("with_")
    if not clause_:
        return context
    ctes = dict(context.ctes)
    context = replace(context, ctes=ctes)
    for cte in clause_.expressions:
        name = cte.alias.lower()
        inside = replace(context, place=name)
        anchor, steps = recursive_parts(cte)
        relation = _recursive(cte, anchor, inside) if steps else resolve(cte.this, inside)
        relation = relation.renamed(cte.alias_column_names)
        if context.link_ephemerals:
            relation = context.tables.with_ephemeral(name, relation)
        ctes[cte_number(cte)] = relation
    return context


def _recursive(cte: exp.CTE, anchor: exp.Expr, context: ResolutionContext) -> Relation:
    """Resolves a recursive CTE over stand-ins for its columns, which are then pointed at the result."""
    shape = resolve(anchor, with_ctes(cte.this.unnest(), context)).renamed(cte.alias_column_names)
    fields = [NamedValue(field.name, computed(f"recursion {i}")) for i, field in enumerate(shape.listed())]
    unlisted = computed("recursion")
    rest = shape.rest.mapped(lambda value: computed("recursion", [value, unlisted])) if shape.rest else None
    earlier = Relation(start(RowStep.GENERATED, "recursion"), fields, rest)
    result = resolve(cte.this, replace(context, ctes={**context.ctes, cte_number(cte): earlier}))
    for stand_in, field in zip(fields, result.renamed(cte.alias_column_names).listed(), strict=False):
        stand_in.value.uses += plainly(field.value)
    if result.is_open:
        unlisted.uses += plainly(result.whole_row())
    earlier.rows.uses += plainly(result.rows)
    earlier.rows.repeats.uses += plainly(result.rows.repeats)
    return result


def _finished(query: exp.Expr, result: Relation, context: ResolutionContext) -> Relation:
    scope = QueryScope(context, result, [FromItem((), result)])
    return limited(query, ordered(query, result, scope), scope)


def _combined(query: exp.SetOperation, context: ResolutionContext) -> Relation:
    # Hundreds of branches lean left, and are taken in a loop to spare the stack.
    operations = [query]
    while isinstance(left := operations[-1].this, exp.SetOperation) and not given(left, *_OUTERMOST):
        operations.append(left)
    operations.reverse()
    branches = [resolve(operations[0].this, context)]
    for operation, following in zip(operations, [*operations[1:], None], strict=True):
        branches.append(resolve(operation.expression, context))
        if context.observer:
            context.observer.combined(operation, *branches[-2:])
        if isinstance(operation, exp.Union) and following and _form(following) == _form(operation):
            continue
        if given(operation, *_UNFOLLOWED_MATCHING):
            raise UnreadableSqlError(
                "matches the columns of a set operation in a way that cannot be followed"
            )
        if isinstance(operation, exp.Union):
            result = _union(branches, bool(operation.args.get("by_name")))
        else:
            result = _sifted(operation, branches[0], branches[1], context)
        branches = [deduplicated(result, operation.key.upper()) if operation.args.get("distinct") else result]
    return branches[0]


def _form(operation: exp.SetOperation) -> tuple[object, ...]:
    options = ("distinct", "by_name", *_UNFOLLOWED_MATCHING)
    return operation.key, *(operation.args.get(key) or None for key in options)


def _sifted(
    operation: exp.SetOperation, left: Relation, right: Relation, context: ResolutionContext
) -> Relation:
    """Resolves EXCEPT or INTERSECT, which filter the left side by every column of both."""
    sides = [computed("side", [f.value for f in side.everything()], rows=side.rows) for side in (left, right)]
    keyword = operation.key.upper() + ("" if operation.args.get("distinct") else " ALL")
    tree = exp.Anonymous(this=keyword, expressions=[operation.expression.copy()])
    test = computed(f"{keyword} {bool(operation.args.get('by_name'))}", sides, tree)
    passage = Passage(clauses=[clause(test, tree, Role.FILTER)])
    result = Relation(filtered(left.rows, passage.clauses), left.listed(), left.rest)
    return result.mapped(lambda value: passed(value, passage)) if context.marks_passages else result


def _union(branches: Sequence[Relation], by_name: bool) -> Relation:
    first = branches[0]
    spellings = {f.name.lower(): f.name for branch in reversed(branches) for f in branch.listed()}
    names = [field.name for field in first.listed()]
    if by_name:
        names = list(dict.fromkeys(spellings[f.name.lower()] for branch in branches for f in branch.listed()))
    # The first branch names the columns; beyond that, the order of branches means nothing.
    columns = {id(branch): branch.listed() for branch in branches}
    branches = sorted(branches, key=lambda branch: branch.rows.origin)
    rows = stacked([branch.rows for branch in branches])

    def cell(branch: Relation, name: str, position: int | None) -> Value:
        if name == STAR:
            return branch.whole_row()
        if by_name or (branch is first and position is None):
            return branch.find([name]) or (
                branch.get([name]) if branch.is_open or not by_name else computed("null")
            )
        listed = columns[id(branch)]
        if branch is first or not (first.is_open or branch.is_open or len(listed) != len(names)):
            return branch.get([name]) if position is None else listed[position].value
        # Positions cannot be counted, so any column may land here, and likeliest the one of this name.
        namesake = [branch.get([name])] if branch.is_open else []
        return computed(f"column {position}", [*namesake, branch.whole_row()])

    def column(name: str, position: int | None = None) -> Value:
        value = computed("union", [cell(branch, name, position) for branch in branches])
        value.rows = rows
        return value

    is_open = any(branch.is_open for branch in branches) if by_name else first.is_open
    rest = Rest(cache(column), rows.tables, is_open, is_open) if is_open or first.rest else None
    return Relation(rows, [NamedValue(name, column(name, i)) for i, name in enumerate(names)], rest)
