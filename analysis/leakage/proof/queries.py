"""A query of any form: CTEs, set operations and brackets."""

from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof.joins import read_from, tested_by
from analysis.leakage.proof.relations import Attribute, RowSet, faults_in, renamed
from analysis.leakage.proof.scopes import ProofContext, ProofScope, TablesSeen
from analysis.leakage.proof.selects import distinct, limited, select
from analysis.leakage.proof.sources import doubt, reshaped, unknown
from analysis.leakage.proof.stored import StoredRows
from analysis.leakage.proof.terms import DECIDED, Op, all_of, flag, make, opaque, serials
from analysis.leakage.proof.unions import paired, stars_line_up, united
from analysis.sql.parsing import line_of
from analysis.sql.references import cte_number, recursive_parts

_OUTERMOST = {"with_", "order", "limit", "offset"}
_FOLLOWED = _OUTERMOST | {"this", "expression", "distinct", "by_name", "side", "kind"}


def query(node: exp.Expr, context: ProofContext) -> RowSet:
    context = with_ctes(node, context)
    if isinstance(node, exp.Select):
        return select(node, context)
    if isinstance(node, exp.Subquery):
        return limited(query(node.this, context), node, context)
    if isinstance(node, exp.SetOperation):
        rows = _set_operation(node, context)
        for key, value in node.args.items():
            if value and key not in _FOLLOWED:
                rows = reshaped(rows, value, context)
        return limited(rows, node, context)
    if isinstance(node, exp.Table | exp.Values):
        scope = ProofScope(context, context.checker())
        read_from(node, [], scope, [])
        return scope.rows
    if isinstance(node, exp.Pivot) and node.this:
        clause = node.copy()
        clause.set("this", None)
        clause.set("with_", None)
        return reshaped(query(node.this, context), clause, context)
    return unknown(node, context)


def with_ctes(node: exp.Expr, context: ProofContext) -> ProofContext:
    with_ = node.args.get("with_")
    if not with_:
        return context
    ctes = dict(context.ctes)
    context = replace(context, ctes=ctes)
    for cte in with_.expressions:
        first, seen = next(serials), TablesSeen()
        inner = replace(context, seen=seen)
        anchor, steps = recursive_parts(cte)
        if steps:
            rows = _recursive(cte, anchor, steps, inner)
        else:
            rows = renamed(query(cte.this, inner), cte.alias_column_names, context.decision_columns)
        ctes[cte_number(cte)] = (StoredRows(rows, first), seen)
    return context


def _set_operation(node: exp.SetOperation, context: ProofContext) -> RowSet:
    scope, by_name = ProofScope(context, context.checker()), bool(node.args.get("by_name"))
    if isinstance(node, exp.Union):
        branches = [query(each, context) for each in _branches(node)]
        rows = scope.checker.settle(united(branches, by_name))
        if not by_name and rows.pending and not stars_line_up(branches):
            what = (
                "lines up the stars of different tables by position, so a guard may test another column. "
                "List the columns"
            )
            rows = rows.tainted(doubt(node, what, context))
    else:
        left, right = query(node.this, context), query(node.expression, context)
        pairs = [(each.term, other) for each, other in paired(left, right, by_name)]
        # Nulls match one another here, but a time that is null is not in the future.
        times = {each.time for each in left.pending}
        equal = [make(Op.EQ, *pair) for pair in pairs if pair[0] in times]
        condition = all_of([flag(term for pair in pairs for term in pair), *equal])
        wants_match = isinstance(node, exp.Intersect)
        ties = [make(Op.EQ, *pair) for pair in pairs]
        rows = tested_by(left, right, condition, wants_match, scope, line_of(node.expression), ties)
        if not node.args.get("distinct"):
            return replace(rows, pending=distinct(rows, scope, line_of(node)).pending)
    return distinct(rows, scope, line_of(node)) if node.args.get("distinct") else rows


def _branches(node: exp.Union) -> list[exp.Expr]:
    """Lists the branches of a chain of like unions, in a loop to spare the stack."""
    branches = [node.expression]
    while isinstance(left := node.this, exp.Union) and _options(left) == _options(node) - _OUTERMOST:
        branches.append(left.expression)
        node = left
    return [node.this, *reversed(branches)]


def _options(node: exp.Expr) -> set[str]:
    return {key for key, value in node.args.items() if value}


def _recursive(cte: exp.CTE, anchor: exp.Expr, steps: list[exp.Expr], context: ProofContext) -> RowSet:
    """Evaluates a recursive CTE, which is harmless if no step brings in a future row."""
    context = with_ctes(cte.this.unnest(), context)
    start = renamed(query(anchor, context), cte.alias_column_names, context.decision_columns)
    previous = RowSet(tuple(replace(each, term=opaque()) for each in start.listed))
    stored = StoredRows(previous, first_serial=next(serials))
    inside = replace(context, ctes={**context.ctes, cte_number(cte): (stored, TablesSeen())})
    step = united([query(each, inside) for each in steps])
    columns, decisions = [], set(start.decisions)
    for each, (before, after) in zip(start.listed, paired(previous, step, False), strict=False):
        term = each.term
        if after is not before.term:
            term = opaque([DECIDED] if term.decides or after.decides else [], op=Op.UNKNOWN)
            if each.term in start.decisions and not after.decides:
                decisions.add(term)
        columns.append(Attribute(each.name, term, each.hidden))
    made = sorted({read for time in decisions for read in time.reads}, key=lambda read: read.serial)
    rows = RowSet(tuple(columns), decisions=frozenset(decisions), reads=tuple(made))
    if start.anchors or step.anchors:
        what = "is recursive, and may mix the rows of several decisions"
        return rows.tainted(doubt(cte.args["alias"].this, what, context))
    if start.pending or step.pending or faults_in(start.terms + step.terms):
        what = "is recursive, and is not followed over rows that are not yet bounded"
        return rows.tainted(doubt(cte.args["alias"].this, what, context))
    return rows
