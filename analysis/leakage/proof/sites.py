"""Where a missing guard belongs, and how to write it in the names that are used there."""

from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof.relations import Attribute, Pending, RowSet
from analysis.leakage.proof.scopes import ProofScope, ProofSource
from analysis.leakage.proof.terms import Term, unpadded, within
from analysis.sql.parsing import given

_JOIN_FIRST = "in a join to the decisions, before the rows are combined"


def placed(rows: RowSet, scope: ProofScope, join: exp.Join | None) -> RowSet:
    """Moves each site here, unless it already stands where rows first meet a decision."""
    if all(each.time is None or each.site.settled for each in rows.pending):
        return rows
    decision, settled = _decision(scope)
    pending = tuple(_placed(each, scope, join, decision, settled) for each in rows.pending)
    return replace(rows, pending=pending)


def _placed(
    pending: Pending, scope: ProofScope, join: exp.Join | None, decision: str, settled: bool
) -> Pending:
    site = pending.site
    if pending.time is None or site.settled or not (found := _holder(pending.time, scope)):
        return pending
    source, column = found
    available = f"{source.name}.{column.name}" if source.name else column.name
    moved = replace(site, within=scope.context.within, line=source.line, available=available)
    if moved == site and not join and site.meets_decision:
        return replace(pending, site=replace(site, decision=decision or site.decision, settled=settled))
    if decision:
        moved = replace(moved, place=_clause(join, source), decision=decision)
        return replace(pending, site=replace(moved, meets_decision=True, settled=settled))
    return pending if site.meets_decision else replace(pending, site=replace(moved, place=_JOIN_FIRST))


def _clause(join: exp.Join | None, source: ProofSource) -> str:
    """Words the clause in which a guard on the source belongs."""
    if join and join.args.get("match_condition"):
        return "as the MATCH_CONDITION"
    if join and given(join, "on", "using") and join.side not in ("RIGHT", "FULL"):
        return f"in the ON of the join to `{source.name}`"
    return "in the WHERE"


def _holder(time: Term, scope: ProofScope) -> tuple[ProofSource, Attribute] | None:
    columns = [
        (source, each) for source in scope.sources for each in source.relation.columns if not each.is_open
    ]
    exact = (pair for pair in columns if unpadded(pair[1].term) is time)
    derived = (pair for pair in columns if time in within(pair[1].term))
    return next(exact, None) or next(derived, None)


def _decision(scope: ProofScope | None) -> tuple[str, bool]:
    """Returns a decision time's spelling, and whether it is certainly there."""
    guess = ""
    while scope is not None:
        for source in scope.sources:
            prefix = f"{source.name}." if source.name else ""
            for each in source.relation.columns:
                term = unpadded(each.term)
                decides = scope.checker.is_decision(term) or term in source.relation.decisions
                if decides and not each.is_open:
                    return prefix + each.name, True
            for name in scope.context.decision_columns:
                for term in map(unpadded, source.relation.perhaps(name)):
                    if not scope.checker.is_decision(term):
                        continue
                    is_known = any(read.table in scope.context.deciding for read in term.reads)
                    if is_known or (source.name.lower(), name) in scope.spelled:
                        return prefix + name, True
                    guess = guess or prefix + name
            for name in sorted(name for alias, name in scope.spelled if alias == source.name.lower()):
                if scope.column_of(source.relation, name) in scope.checker.decisions:
                    return prefix + name, True
        scope = scope.context.outer
    return guess, False
