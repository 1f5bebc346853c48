"""Which time is a row's decision time: one that is named so, and not another decision's."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.bounds import Bounds, edges_of
from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.folding import COMPARISONS
from analysis.leakage.proof.relations import Anchor, Relation
from analysis.leakage.proof.scopes import Scope
from analysis.leakage.proof.terms import (
    NULL,
    Faults,
    Op,
    Read,
    Term,
    column,
    links,
    rewriter,
    unpadded,
    within,
)

_KEY = re.compile(r"(.*_)?(id|key|uuid|sk|pk|no|number|ref)")
_DECISION_KEY = re.compile(
    r"((.*_)?(decision|prediction|application|scor|snapshot|spine|request)\w*_)?(id|key|sk)"
)


def name_in(items: Sequence[exp.Expr], scope: Scope) -> None:
    """`applied_at AS prediction_time` makes `applied_at` a decision time throughout its select."""
    scope.judge.decisions |= scope.rows.decisions
    present = {source.name.lower() for source in scope.sources} | {""}
    for item in items:
        if not isinstance(item, exp.Alias) or item.alias.lower() not in scope.context.decision_columns:
            continue
        is_plain = not item.find(exp.Query, exp.AggFunc, exp.Window)
        if is_plain and all(each.table.lower() in present for each in item.find_all(exp.Column)):
            name(evaluate(item, scope), scope)


def name(term: Term, scope: Scope) -> None:
    """What is computed from a decision time, or from a post-outcome table, does not become one by name."""
    judge, context = scope.judge, scope.context
    if term is NULL or term.faults or judge.mentions_decision(term):
        return
    if any(read.late for read in term.reads) and not context.own_decisions:
        return
    spelled = [
        scope.column_of(source.relation, each)
        for source in scope.sources
        for each in context.decision_columns
        if (source.name.lower(), each) in scope.spelled
    ]
    deciding = context.deciding | {read.table for each in spelled if each.decides for read in each.reads}
    if not any(read.table in deciding for read in term.reads or scope.rows.reads if read.table):
        judge.decisions.add(unpadded(term))


def goes_with(key: Term, fixed: Collection[Term]) -> bool:
    """Whether a column is of a decision whose key is among the fixed terms."""
    return any(
        each.op is Op.COLUMN and each.reads == key.reads and not each.data[0].late and is_key(each.data[1])
        for each in fixed
    )


def is_key(name: str) -> bool:
    return bool(_DECISION_KEY.fullmatch(name))


def regrouped(anchors: Iterable[Anchor], keys: Sequence[Term]) -> frozenset[Anchor]:
    """Once rows are grouped by nothing of a decision's, they belong to no decision."""
    columns = [key.data for key in map(unpadded, keys) if key.op is Op.COLUMN]
    grains = (
        (each, frozenset(name for read, name in columns if read in each.time.reads)) for each in anchors
    )
    return frozenset(replace(anchor, grain=grain) for anchor, grain in grains if grain)


def check(rows: Relation, outputs: Sequence[Term], scope: Scope) -> Relation:
    """Rows bounded by one read of the decisions must not pass as another read's."""
    fresh = {time for time in scope.judge.used if time.op is not Op.EARLIEST}
    anchors = [*map(Anchor, fresh), *rows.anchors]
    shown = [term for term in map(unpadded, outputs) if term.op is Op.COLUMN]
    conditions = list(map(_present, links((*scope.judge.outer.facts, *scope.rows.facts))))
    outer = [read for read in scope.judge.outer.reads if any(read in each.reads for each in conditions)]
    candidates = [*outer, *scope.rows.reads]
    subjects = {read.table: _subject(read.table, candidates, shown, outer) for read in candidates}
    named = [term for term in shown if scope.judge.is_decision(term) and term.decides]
    faults: Faults = frozenset()
    kept: dict[Term, Anchor] = {}
    for anchor in anchors:
        read = next((read for read in anchor.time.reads if read.table), None)
        subject = subjects.get(read.table) if read else None
        theirs = _as_read(anchor.time, read, subject) if read and subject else anchor.time
        if anchor.time in fresh and named and theirs not in named and theirs is anchor.time:
            theirs, subject = named[0], named[0].data[0]
        if subject and theirs is not anchor.time:
            verdict = _compare(anchor, theirs, subject, conditions, anchor.time in fresh)
            faults |= _fault(verdict, scope) if verdict else frozenset()
        if theirs not in kept or theirs is anchor.time:
            kept[theirs] = replace(anchor, time=theirs, grain=anchor.grain if theirs is anchor.time else None)
    reads = tuple(read for read in dict.fromkeys(subjects.values()) if read in scope.rows.reads)
    return replace(rows, anchors=frozenset(kept.values()), reads=reads).tainted(faults)


def _subject(table: str, candidates: Sequence[Read], shown: Sequence[Term], outer: Sequence[Read]) -> Read:
    """The read whose decision a row is about: the first that it shows a key or a time of."""
    reads = [read for read in candidates if read.table == table]
    telling = {each.data[0] for each in shown if each.decides or is_key(each.data[1])}
    return next((read for read in reads if read in telling or read in outer), reads[0])


def _compare(
    anchor: Anchor, theirs: Term, subject: Read, conditions: Sequence[Term], is_fresh: bool
) -> SqlVerdict | None:
    comparisons = [each for each in conditions if each.op in COMPARISONS]
    edges = [edge for each in comparisons for edge in edges_of(each)]
    if Bounds(edges, lambda term: term is theirs).of(anchor.time).get(theirs, 1) <= 0:
        return None
    equal = _classes(each.args for each in comparisons if each.op is Op.EQ)
    read = next((read for read in anchor.time.reads if read.table), subject)
    shared = [term for term in equal if read in term.reads and _as_read(term, read, subject) in equal[term]]
    names = {term.data[1] for term in shared if term.op is Op.COLUMN}
    entities = {
        term.data[1]
        for term in equal
        if term.op is Op.COLUMN and any(each.late for other in equal[term] for each in other.reads)
    }
    if any(map(is_key, names)) or len(names) < len(shared) or any(map(_KEY.fullmatch, names - entities)):
        return None
    if is_fresh or any({anchor.time, theirs} <= set(within(each)) for each in conditions):
        return SqlVerdict.LEAK
    finer = any(is_key(each) or column(read, each) is anchor.time for each in anchor.grain or ())
    return SqlVerdict.UNCHECKED if finer and names and names <= entities else None


def _fault(verdict: SqlVerdict, scope: Scope) -> Faults:
    table = min(scope.context.seen.late, default="")
    reason = f"Rows of `{table}` are bounded by another decision's time, which may be later than this one's."
    if verdict is SqlVerdict.UNCHECKED:
        reason = (
            f"Rows of `{table}` are bounded for each decision and joined back by entity alone, "
            "which leaks if an entity has several decisions."
        )
    line = scope.sources[-1].line if scope.sources else None
    return frozenset([Fault(verdict, reason, table, scope.context.within, line)])


def _classes(pairs: Iterable[tuple[Term, ...]]) -> dict[Term, set[Term]]:
    equal: dict[Term, set[Term]] = {}
    for one, other in pairs:
        merged = equal.get(one, {one}) | equal.get(other, {other})
        equal.update(dict.fromkeys(merged, merged))
    return equal


def _as_read(term: Term, read: Read, other: Read) -> Term:
    return rewriter(
        lambda each: column(other, each.data[1]) if each.op is Op.COLUMN and each.data[0] is read else None
    )(term)


def _present(term: Term) -> Term:
    return rewriter(lambda each: None if unpadded(each) is each else _present(unpadded(each)))(term)
