"""A query that stands in an expression: no guard outside it can reach its rows."""

from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof import rivals
from analysis.leakage.proof.guards import LATE
from analysis.leakage.proof.relations import RowSet, faults_in
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import FALSE, NULL, Op, Term, all_of, choice, flag, make, opaque
from analysis.sql.trees import line_of

_MIXES = f"A subquery reads {LATE}"


def correlated(query: exp.Expr, scope: ProofScope) -> tuple[RowSet, list[Term]]:
    """Returns a query's rows, and what it took from the scopes around it."""
    start = len(scope.captured)
    relation = scope.context.query(query, replace(scope.context, outer=scope))
    scope.checker.decisions |= relation.decisions
    outer = {*scope.rows.reads, *scope.checker.outer.reads}
    scope.checker.used |= {anchor.time for anchor in relation.anchors if anchor.time.reads & outer}
    return relation, scope.captured[start:]


def value_of(node: exp.Expr, scope: ProofScope) -> Term:
    is_test = isinstance(node, exp.Exists)
    found, terms = _run(node.this if is_test else node, scope)
    if is_test:
        return make(Op.IS_TRUE, found)
    is_scalar = isinstance(node, exp.Subquery) and not isinstance(node.parent, exp.Any | exp.All | exp.Array)
    if is_scalar and len(terms) == 1:
        return choice(found, terms[0], NULL)
    return opaque([found, *terms], op=Op.UNKNOWN)


def membership(value: Term, query: exp.Expr, scope: ProofScope) -> Term:
    found, terms = _run(query, scope)
    values = value.args if value.op is Op.LIST else (value,)
    matched = flag([found, value, *terms])
    pairs = zip(values, terms, strict=True) if len(values) == len(terms) else ()
    equal = [make(Op.EQ, *pair) for pair in pairs]
    return choice(matched, all_of([found, *equal]), choice(flag([matched]), NULL, FALSE))


def _run(query: exp.Expr, scope: ProofScope) -> tuple[Term, list[Term]]:
    """Returns the condition under which a subquery gives a row, and that row."""
    relation, captured = correlated(query, scope)
    table = query.find(exp.Table)
    relation, faults = scope.checker.closed(relation, _MIXES, line_of(table or query))
    faults |= rivals.lent(relation, scope)
    terms = [each.term for each in relation.listed]
    if relation.is_open:
        terms = [opaque(terms, op=Op.UNKNOWN)] * 2
    facts = [fact for fact in relation.facts if not fact.faults and not fact.unmixed]
    # An aggregate of the outer select belongs to that select, which must still find it.
    unmixed = [make(Op.UNKNOWN, term, data="outer") for term in captured if term.unmixed]
    return all_of([flag(captured, faults | faults_in(captured)), *facts, *unmixed]), terms
