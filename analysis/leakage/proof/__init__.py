"""Proves that SQL uses no post-outcome row that became available after the decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock

from sqlglot import exp

from analysis.leakage import Fault, Proof, ProofQuestion, SqlVerdict
from analysis.leakage.proof.anchors import key_advice
from analysis.leakage.proof.catalog import TableResolver
from analysis.leakage.proof.relations import Pending, RowSet, faults_in
from analysis.leakage.proof.scopes import ProofContext
from analysis.leakage.proof.spans import Span
from analysis.leakage.proof.statements import Output
from analysis.leakage.proof.terms import Op, make, opaque, within
from analysis.leakage.proof.times import shifted
from analysis.leakage.proof.worlds import World
from analysis.sql.parsing import parse, reading
from analysis.sql.results import UnreadableSqlError

KEPT_RESOLVERS = 4
_resolvers: list[TableResolver] = []
_lock = Lock()


def prove(sql: str, dialect: str | None, question: ProofQuestion) -> Proof:
    """Proves one text free of leakage, or finds its faults. What cannot be read is unchecked."""
    try:
        statements = parse(sql, dialect)
        if not statements:
            raise UnreadableSqlError("holds no query")
        with reading():
            resolver = _resolver(question)
            outputs, context = resolver.follow(sql, dialect)
            names = {each.name.lower() for tree in statements for each in tree.find_all(exp.Identifier)}
            return _verdict(outputs, context, question.labels, names)
    except UnreadableSqlError as error:
        reason = f"The SQL {error}."
        return Proof(SqlVerdict.UNCHECKED, reason, (Fault(SqlVerdict.UNCHECKED, reason),))


def _resolver(question: ProofQuestion) -> TableResolver:
    """Returns the resolver for a question, kept so that a project's definitions are followed only once."""
    with _lock:
        found = next((each for each in _resolvers if each.answers(question)), None)
        if found is None:
            found = TableResolver(question)
            _resolvers[:] = [found, *_resolvers[: KEPT_RESOLVERS - 1]]
        return found


def _verdict(
    outputs: Sequence[Output], context: ProofContext, labels: Sequence[str], names: set[str]
) -> Proof:
    reads = tuple(sorted(context.seen.late))
    listed = ", ".join(f"`{table}`" for table in reads)
    faults: list[Fault] = []
    passes_on = True
    for output in outputs:
        found = list(_faults(output.rows, context, {label.lower() for label in labels}))
        can_wait = bool(found) and _passes_on(output.rows, labels)
        if not (output.is_read and (output.temporary or can_wait)):
            faults += found
            passes_on &= can_wait or not found
    if not faults and not reads:
        if context.seen.shadows:
            return Proof(SqlVerdict.SAFE, "A CTE hides the post-outcome table, so that no row of it is read.")
        return Proof(SqlVerdict.NOT_APPLICABLE, "It reads no post-outcome table.")
    if not faults:
        reason = f"No row of {listed} that is later than the decision can move a feature."
        return Proof(SqlVerdict.SAFE, reason, (), reads)
    if passes_on and names.isdisjoint(context.decision_columns) and not context.seen.decisions:
        reason = f"It hands on rows of {listed} with their availability, for whatever reads it to bound."
        return Proof(SqlVerdict.NOT_APPLICABLE, reason, (), reads, passes_on=True)
    merged = _merged(faults)
    return Proof(merged[0].verdict, merged[0].reason, merged, reads, passes_on)


def _faults(rows: RowSet, context: ProofContext, labels: set[str]) -> Iterator[Fault]:
    closed, of_rows = context.checker().closed(rows, "", None)
    for each in closed.listed:
        if each.name.lower() not in labels:
            columns = None if each.is_open else (each.name,)
            yield from (replace(fault, columns=columns) for fault in _in_order(each.term.faults))
    yield from _in_order(of_rows)
    # Whatever joins such groups to the decisions, in SQL or not, gives an early one a later one's rows.
    for anchor in sorted(rows.anchors, key=lambda each: each.time.age):
        if anchor.pooled and anchor.grain:
            table = min(context.seen.late, default="")
            reason = (
                f"Rows of `{table}` are bounded for each decision and then grouped across decisions, so that "
                f"a group can hold rows from after its first. Group by the decision time too"
                f"{key_advice(anchor.time, anchor.grain)}."
            )
            yield Fault(SqlVerdict.UNCHECKED, reason, table)


def _in_order(faults: frozenset[Fault]) -> list[Fault]:
    return sorted(faults, key=lambda fault: (fault.within, fault.line or 0, fault.reason, fault.guard))


def _merged(faults: Sequence[Fault]) -> tuple[Fault, ...]:
    """Merges the faults that one guard would mend."""
    merged: dict[object, Fault] = {}
    # A reason that opens with the code at fault says the most.
    for fault in sorted(faults, key=lambda fault: not fault.reason.startswith("`")):
        key = (fault.verdict, fault.table, fault.within, fault.guard or fault.reason, fault.line)
        first = merged.setdefault(key, fault)
        both = None if first.columns is None or fault.columns is None else first.columns + fault.columns
        merged[key] = replace(first, columns=both and tuple(dict.fromkeys(both)))
    return tuple(sorted(merged.values(), key=lambda fault: list(SqlVerdict).index(fault.verdict)))


def _passes_on(rows: RowSet, labels: Sequence[str]) -> bool:
    rows = rows.with_values(lambda term: term.args[0] if term.op is Op.PACKED else term)
    features = (each.term for each in rows.columns if each.name.lower() not in map(str.lower, labels))
    if faults_in(features) or any(anchor.pooled for anchor in rows.anchors):
        return False
    return all(_can_be_bounded(each, rows) for each in rows.pending)


def _can_be_bounded(pending: Pending, rows: RowSet) -> bool:
    if pending.time is None:
        return False
    decision = opaque()
    long_before = shifted(decision, Span(months=-24))
    guards = (make(Op.LT, term, long_before) for term in rows.terms if pending.time in within(term))
    flags, time = dict(pending.given), pending.time
    return any(World(flags, time, [guard], lambda each: each is decision).is_impossible() for guard in guards)
