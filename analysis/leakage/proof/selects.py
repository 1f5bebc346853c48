"""One SELECT, clause by clause in the order in which they take effect."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof import rivals
from analysis.leakage.proof.anchors import anchors_in, column_names, regrouped
from analysis.leakage.proof.calls import first_rows
from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.grouping import Grouping, grouped
from analysis.leakage.proof.joins import joins_on, read_from
from analysis.leakage.proof.keys import with_dependencies, with_named_keys
from analysis.leakage.proof.nulls import shown_filled
from analysis.leakage.proof.projections import columns_of, declare_aliases, note_decision
from analysis.leakage.proof.relations import SPARE, STAR, Attribute, RowSet
from analysis.leakage.proof.scopes import ProofContext, ProofScope
from analysis.leakage.proof.sources import reshaped
from analysis.leakage.proof.spans import number
from analysis.leakage.proof.terms import TRUE, Op, Term, constant, flag, make, opaque, within
from analysis.leakage.proof.windows import windowed
from analysis.sql.dialects import AliasPrecedence
from analysis.sql.parsing import given, line_of, local_nodes

_FOLLOWED = re.compile(
    "with_|expressions|distinct|into|from_|laterals|joins|where|group|having|qualify|windows|order|limit|"
    "offset|kind|hint|locks|distribute|sort|cluster|settings|format|options|operation_modifiers"
)
_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)


def select(node: exp.Select, context: ProofContext) -> RowSet:
    scope = _sourced(node, context)
    checker, columns = scope.checker, columns_of(node.expressions, scope)
    named = with_named_keys(replace(scope.rows, columns=tuple(columns)), checker.used)
    rows = replace(scope.rows, dependencies=named.dependencies)
    by = _grouping(node, columns, scope)
    alias_first = context.rules.groups_by_alias_first
    scope.precedence = AliasPrecedence.FIRST if alias_first else AliasPrecedence.EITHER
    late_filters = map(node.args.get, ("having", "qualify"))
    having, qualify = (evaluate(each, scope) if each else TRUE for each in late_filters)
    picks = _picks(node, columns, scope)
    terms = [having, qualify, *picks, *(each.term for each in columns)]
    if by is None and any(each.op is Op.AGGREGATE for each in within(*(t for t in terms if t.unmixed))):
        by = Grouping([], line_of(node))
    if by is not None:
        rows, terms = _grouped_by_decision(replace(rows, columns=tuple(columns)), by, terms, scope)
    if terms[0] is not TRUE:
        rows, (having,) = windowed(rows, terms[:1], checker)
        rows = checker.filter(rows, having)
    rows, (qualify, *terms) = _windows_but_picks(rows, terms[1:], len(picks), scope)
    rows = checker.filter(rows, qualify) if qualify is not TRUE else rows
    picks, terms = terms[: len(picks)], terms[len(picks) :]
    rows = replace(rows, columns=tuple(replace(each, term=t) for each, t in zip(columns, terms, strict=True)))
    rows = _multiplied(rows, node, scope)
    rows = rivals.checked(rows, scope) if by is None or checker.used else _with_anchors(rows, scope)
    if (distinct_ := node.args.get("distinct")) and not distinct_.args.get("on"):
        rows = distinct(rows, scope, line_of(node))
    for pick in picks:
        rows = _picked(rows, pick, node, scope)
    for each in rows.columns:
        if each.name.lower() in context.decision_columns:
            note_decision(each.term, scope)
    return _summed_up(replace(rows, decisions=frozenset(checker.decisions)))


def _grouped_by_decision(
    rows: RowSet, by: Grouping, terms: list[Term], scope: ProofScope
) -> tuple[RowSet, list[Term]]:
    """Groups the rows, and settles whose decision each group is about before any window sees it."""
    checker = scope.checker
    groups, values = grouped(rows, by, terms, checker)
    judged = rivals.checked(replace(rows, pending=groups.pending), scope, by.keys)
    groups = replace(groups, pending=judged.pending, anchors=judged.anchors, reads=judged.reads)
    groups = regrouped(rows, groups, by.common if by.partial else by.keys, terms, checker)
    if by.partial:
        names = column_names(by.keys)
        groups = replace(groups, anchors=frozenset(replace(each, grain=names) for each in groups.anchors))
    # The conditions of the joins have had their say, and a filter on the groups is still to come.
    checker.used, checker.repeats = set(), False
    return groups, values


def _with_anchors(rows: RowSet, scope: ProofScope) -> RowSet:
    return replace(rows, anchors=frozenset(anchors_in(rows, scope.checker)))


def _summed_up(rows: RowSet) -> RowSet:
    """Keeps what a reader needs to know of the columns, and forgets the ends of versions that none shows."""
    reads = frozenset().union(*(term.reads for term in rows.terms))
    pending = (
        each for each in rows.pending if not (each.site.ends_version and each.single) or each.marks & reads
    )
    filled = shown_filled(rows.facts, rows.filled).intersection(within(*rows.terms))
    rows = replace(rows, pending=tuple(pending), filled=frozenset(filled))
    return with_dependencies(rows, () if rows.pending or rows.anchors else rows.keys)


def _sourced(node: exp.Select, context: ProofContext) -> ProofScope:
    """Builds a select's scope from its FROM and WHERE."""
    scope = ProofScope(context, context.checker(), RowSet(keys=(frozenset(),)))
    nodes = node.walk(prune=lambda each: isinstance(each, exp.With))
    columns = (each for each in nodes if isinstance(each, exp.Column))
    scope.spelled = {(each.table.lower(), each.name.lower()) for each in columns}
    scope.windows = {each.name.lower(): each for each in node.args.get("windows") or ()}
    declare_aliases(node.expressions, scope)
    if from_ := node.args.get("from_"):
        read_from(from_.this, joins_on(node), scope, node.expressions)
    for key, clause in node.args.items():
        if clause and not _FOLLOWED.fullmatch(key):
            rows = reshaped(_with_anchors(scope.rows, scope), clause, context)
            scope.rows = replace(scope.rows, pending=rows.pending, keys=())
    scope.precedence = context.rules.lateral_aliases
    if where := node.args.get("where"):
        condition = evaluate(where, scope)
        if condition.unmixed or any(each.args.get("join_mark") for each in where.find_all(exp.Column)):
            scope.rows = replace(scope.rows, pending=reshaped(scope.rows, where, context).pending)
            condition = opaque([condition])
        scope.rows = scope.checker.filter(scope.rows, condition)
    else:
        scope.rows = scope.checker.settle(scope.rows)
    return scope


def _grouping(node: exp.Select, columns: Sequence[Attribute], scope: ProofScope) -> Grouping | None:
    group = node.args.get("group")
    if group is None:
        return None
    if group.args.get("all") and not group.expressions:
        # A function that is not known may be an aggregate.
        unknown = [each for each in node.expressions if each.find(exp.Anonymous)]
        unsure = {evaluate(each, scope) for each in unknown} if scope.rows.pending else set()
        keys = [each.term for each in columns if not each.term.unmixed and each.term not in unsure]
        stars = RowSet(tuple(columns))
        times = (term for name in scope.context.decision_columns for term in stars.perhaps(name))
        return Grouping([*keys, *(term for term in times if not term.reads_late)], line_of(node))
    alias_first = scope.context.rules.groups_by_alias_first
    scope.precedence = AliasPrecedence.FIRST if alias_first else AliasPrecedence.LAST
    keys, stack = [], list(group.iter_expressions())
    partial = bool(group.find(*_SETS) or group.args.get("totals"))
    while stack:
        each = stack.pop()
        if isinstance(each, (*_SETS, exp.Tuple, exp.Paren)):
            stack += each.iter_expressions()
        else:
            keys.append(_by_position(each, columns) or evaluate(each, scope))
    plain = [each for each in group.expressions if not each.find(*_SETS, exp.Tuple)] if partial else []
    is_suffixed = any(not each.expressions for each in group.find_all(*_SETS)) or group.args.get("totals")
    common = [] if is_suffixed else [_by_position(each, columns) or evaluate(each, scope) for each in plain]
    return Grouping(keys, line_of(group), partial, common)


def _by_position(node: exp.Expr, columns: Sequence[Attribute]) -> Term | None:
    if not isinstance(node, exp.Literal) or not node.is_int:
        return None
    listed = [each for each in columns if each.name != SPARE]
    position = int(node.name)
    if not 0 < position <= len(listed) or any(each.name == STAR for each in listed[:position]):
        return make(Op.UNKNOWN, *(each.term for each in listed if not each.term.unmixed), data=position)
    return listed[position - 1].term


def _picks(node: exp.Expr, columns: Sequence[Attribute], scope: ProofScope) -> list[Term]:
    """Returns the row numbers by which DISTINCT ON and LIMIT keep rows."""
    on = node.args["distinct"].args.get("on") if isinstance(node.args.get("distinct"), exp.Distinct) else None
    limit = node.args.get("limit") or node.args.get("offset")
    if not on and not limit:
        return []
    scope.precedence = AliasPrecedence.FIRST

    def key(each: exp.Expr) -> Term:
        if isinstance(each, exp.Var):
            return opaque([c.term for c in columns if not c.term.unmixed])
        name = each.sql().lower() if isinstance(each, exp.Column) else None
        named = [c.term for c in columns if c.name.lower() == name]
        return _by_position(each, columns) or (named[0] if named else evaluate(each, scope))

    ordered = node.args["order"].expressions if node.args.get("order") else []
    order = [key(each.this) for each in ordered]
    picks = []
    if on:
        partition = [key(each) for each in (on.expressions if isinstance(on, exp.Tuple) else [on])]
        picks.append(first_rows("DISTINCT ON", line_of(on), partition, order, ordered))
    if limit:
        counts = given(node, "limit", "offset")
        is_fixed = not any(each.find(exp.Query) or "PERCENT" in each.sql().upper() for each in counts)
        amounts = [evaluate(query, scope) for each in counts for query in each.find_all(exp.Subquery)]
        picks.append(first_rows("LIMIT", line_of(limit), [], *((order, ordered) if is_fixed else ([], []))))
        picks += [first_rows("LIMIT", line_of(limit), amounts, [], [])] if amounts else []
    return picks


def _windows_but_picks(
    rows: RowSet, terms: list[Term], picks: int, scope: ProofScope
) -> tuple[RowSet, list[Term]]:
    """Evaluates the windows, but for the row numbers of LIMIT and DISTINCT ON, which apply later."""
    waiting = terms[1 : 1 + picks]
    inner = [make(Op.LIST, *each.args) for each in waiting]
    rows, values = windowed(rows, [terms[0], *inner, *terms[1 + picks :]], scope.checker)
    for at, pick in enumerate(waiting, 1):
        values[at] = make(Op.WINDOW, *values[at].args, data=pick.data)
    return rows, values


def _picked(rows: RowSet, pick: Term, node: exp.Expr, scope: ProofScope) -> RowSet:
    rows, (position,) = windowed(rows, [pick], scope.checker)
    limit = node.args.get("limit")
    count = number(limit.expression or limit.args.get("count")) if limit else None
    has_ties = limit is not None and "TIES" in limit.sql().upper()
    is_first = pick.args[0].data.snippet != "LIMIT" or (count == 1 and not has_ties)
    return scope.checker.filter(rows, make(Op.EQ, position, constant(1)) if is_first else flag([position]))


def _multiplied(rows: RowSet, node: exp.Select, scope: ProofScope) -> RowSet:
    """Applies the functions in a select list that can give several rows for one, or none."""
    expanding = (exp.Explode, exp.Unnest, exp.GenerateSeries, exp.Inline)
    names = {
        item.output_name
        for item in node.expressions
        if any(isinstance(each, expanding) for each in local_nodes(item))
    }
    if not names:
        return rows
    terms = [each.term for each in rows.columns if each.name in names or "" in names]
    return replace(scope.checker.filter(rows, flag(terms)), keys=())


def distinct(rows: RowSet, scope: ProofScope, line: int | None) -> RowSet:
    keys = [each.term for each in rows.listed]
    groups, _ = grouped(rows, Grouping(keys, line), [], scope.checker)
    return replace(groups, keys=()) if rows.is_open else groups


def limited(rows: RowSet, node: exp.Expr, context: ProofContext) -> RowSet:
    """Applies the LIMIT of a set operation, or of a query in brackets."""
    scope = ProofScope(context, context.checker(), rows)
    for pick in _picks(node, rows.columns, scope):
        rows = _picked(rows, pick, node, scope)
    return rows
