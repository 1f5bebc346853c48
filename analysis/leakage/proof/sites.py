"""Where a missing guard belongs, and how to write it in the names that are used there."""

from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof.relations import Pending, RowSet
from analysis.leakage.proof.scopes import ProofScope, ProofSource
from analysis.leakage.proof.terms import Term, unpadded, within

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
    if pending.time is None or site.settled:
        return pending
    found = _holder(pending.time, scope)
    if found is None:
        return pending
    source, name = found
    available = f"{source.name}.{name}" if source.name else name
    if (site.available, site.line, site.within) == (available, source.line, scope.context.within) and (
        not join and site.meets_decision
    ):
        return replace(pending, site=replace(site, decision=decision or site.decision, settled=settled))
    if not decision and site.meets_decision:
        return pending
    if not decision:
        return _moved(pending, scope, source, available, _JOIN_FIRST)
    has_on = join is not None and bool(join.args.get("on") or join.args.get("using"))
    place = "in the WHERE"
    if join and join.args.get("match_condition"):
        place = "as the MATCH_CONDITION"
    elif join and has_on and join.side not in ("RIGHT", "FULL"):
        place = f"in the ON of the join to `{source.name}`"
    moved = _moved(pending, scope, source, available, place)
    return replace(moved, site=replace(moved.site, decision=decision, meets_decision=True, settled=settled))


def _moved(pending: Pending, scope: ProofScope, source: ProofSource, available: str, place: str) -> Pending:
    site = replace(
        pending.site, within=scope.context.within, line=source.line, available=available, place=place
    )
    return replace(pending, site=site)


def _holder(time: Term, scope: ProofScope) -> tuple[ProofSource, str] | None:
    columns = [
        (source, each) for source in scope.sources for each in source.relation.columns if not each.is_open
    ]
    exact = (pair for pair in columns if unpadded(pair[1].term) is time)
    derived = (pair for pair in columns if time in within(pair[1].term))
    source, found = next(exact, None) or next(derived, (None, None))
    return (source, found.name) if source and found else None


def _decision(scope: ProofScope | None) -> tuple[str, bool]:
    """Returns a decision time's spelling, and whether it is certainly there."""
    guess = ""
    while scope is not None:
        for source in scope.sources:
            prefix = f"{source.name}." if source.name else ""
            for each in source.relation.columns:
                term = unpadded(each.term)
                if not each.is_open and (
                    scope.checker.is_decision(term) or term in source.relation.decisions
                ):
                    return prefix + each.name, True
            for name in scope.context.decision_columns:
                for term in map(unpadded, source.relation.perhaps(name)):
                    if not scope.checker.is_decision(term):
                        continue
                    is_known = any(read.table in scope.context.deciding for read in term.reads)
                    if is_known or (source.name.lower(), name) in scope.spelled:
                        return prefix + name, True
                    guess = guess or prefix + name
            for alias, name in sorted(scope.spelled):
                if (
                    alias == source.name.lower()
                    and scope.column_of(source.relation, name) in scope.checker.decisions
                ):
                    return prefix + name, True
        scope = scope.context.outer
    return guess, False
