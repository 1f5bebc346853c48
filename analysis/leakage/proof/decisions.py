"""Which times are decision times, and which columns tell one decision from another."""

from collections.abc import Collection, Sequence

from sqlglot import exp

from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.guards import perhaps
from analysis.leakage.proof.relations import is_key
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import NULL, Op, Term, unpadded


def name_in(items: Sequence[exp.Expr], scope: ProofScope) -> None:
    """Notes the decision times that a select list names, as in `applied_at AS prediction_time`."""
    scope.checker.decisions |= scope.rows.decisions
    present = {source.name.lower() for source in scope.sources} | {""}
    for item in items:
        if not isinstance(item, exp.Alias) or item.alias.lower() not in scope.context.decision_columns:
            continue
        is_plain = not item.find(exp.Query, exp.AggFunc, exp.Window)
        if is_plain and all(each.table.lower() in present for each in item.find_all(exp.Column)):
            name(evaluate(item, scope), scope)


def name(term: Term, scope: ProofScope) -> None:
    """Notes a term as a decision time, unless it comes from one or from a post-outcome table."""
    checker, context = scope.checker, scope.context
    if term is NULL or term.faults or checker.mentions_decision(term):
        return
    if term.reads_late and not context.source_decides:
        return
    spelled = [
        scope.column_of(source.relation, each)
        for source in scope.sources
        for each in context.decision_columns
        if (source.name.lower(), each) in scope.spelled
    ]
    deciding = context.deciding | {read.table for each in spelled if each.decides for read in each.reads}
    if any(read.table in deciding for read in term.reads or scope.rows.reads if read.table):
        return
    # A constant may be replacing a decision column of a table whose schema is unknown.
    is_doubtful = not term.reads and bool(scope.rows.reads) and scope.rows.is_open
    if perhaps(term) not in checker.decisions:
        checker.decisions.add(perhaps(term) if is_doubtful else unpadded(term))


def goes_with(key: Term, fixed: Collection[Term]) -> bool:
    """Says whether a column is of a decision whose key is among the fixed terms."""
    return any(
        each.op is Op.COLUMN and each.reads == key.reads and not each.data[0].late and is_key(each.data[1])
        for each in fixed
    )
