"""Rows that are bounded by one decision's time must not pass as another decision's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.bounds import Bounds, edges_of
from analysis.leakage.proof.folding import COMPARISONS
from analysis.leakage.proof.names import is_key
from analysis.leakage.proof.relations import Anchor, Relation
from analysis.leakage.proof.scopes import Scope
from analysis.leakage.proof.terms import (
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

_ANY_KEY = re.compile(r"(.*_)?(id|key|uuid|sk|pk|no|number|ref)")
_LATER = (SqlVerdict.LEAK, "by another decision's time, which may be later than this one's")
_BY_ENTITY = (
    SqlVerdict.UNCHECKED,
    "for each decision and joined back by entity alone, which leaks if an entity has several decisions",
)
_UNLINKED = (SqlVerdict.UNCHECKED, "by a second read of the decisions, which no key ties to the first")


def regrained(rows: Relation, keys: Sequence[Term], outer: Relation) -> Relation:
    """Once rows are grouped by nothing of a decision's, they belong to no decision."""
    columns = [key.data for key in map(unpadded, keys) if key.op is Op.COLUMN]
    anchors = set()
    for anchor in rows.anchors:
        if not anchor.time.reads.isdisjoint(outer.reads):
            anchors.add(anchor)
        elif grain := frozenset(name for read, name in columns if read in anchor.time.reads):
            anchors.add(replace(anchor, grain=grain))
    return replace(rows, anchors=frozenset(anchors))


def checked(rows: Relation, outputs: Sequence[Term], scope: Scope) -> Relation:
    """Afterwards one read of each table is left, and every anchor is on that one."""
    judge = scope.judge
    fresh = {time for time in judge.used if time.op is not Op.EARLIEST} - {a.time for a in rows.anchors}
    shown = [term for term in map(unpadded, outputs) if term.op is Op.COLUMN]
    outer = [read for read in judge.outer.reads if any(read in fact.reads for fact in scope.rows.facts)]
    candidates = [*outer, *scope.rows.reads]
    subjects = {read.table: _subject(read.table, candidates, shown, outer) for read in candidates}
    named = list(filter(judge.is_decision, shown))
    faults: Faults = frozenset()
    kept: dict[Term, Anchor] = {}
    for anchor in (*map(Anchor, fresh), *rows.anchors):
        read = _read_of(anchor.time)
        theirs = _as_read(anchor.time, read, subjects.get(read.table, read)) if read else anchor.time
        if anchor.time in fresh and named and theirs not in named and anchor.time not in named:
            is_sibling = theirs.decides and named[0].decides and theirs.reads == named[0].reads
            theirs = theirs if is_sibling else named[0]
        if theirs is anchor.time:
            kept[theirs] = anchor
            continue
        kept.setdefault(theirs, Anchor(theirs))
        if found := _compare(anchor, theirs, scope, anchor.time in fresh):
            table = min(scope.context.seen.late, default="")
            reason, line = f"Rows of `{table}` are bounded {found[1]}.", _line(anchor, scope)
            faults |= {Fault(found[0], reason, table, scope.context.within, line)}
    reads = tuple(read for read in subjects.values() if read in scope.rows.reads)
    return replace(rows, anchors=frozenset(kept.values()), reads=reads).tainted(faults)


def _subject(table: str, candidates: Sequence[Read], shown: Sequence[Term], outer: Sequence[Read]) -> Read:
    """The read whose decision a row is about: the first that it shows a key or a time of."""
    reads = [read for read in candidates if read.table == table]
    telling = {each.data[0] for each in shown if each.decides or is_key(each.data[1])}
    return next((read for read in reads if read in telling or read in outer), reads[0])


def _compare(anchor: Anchor, theirs: Term, scope: Scope, is_fresh: bool) -> tuple[SqlVerdict, str] | None:
    conditions = [*map(_present, links((*scope.judge.outer.facts, *scope.rows.facts)))]
    comparisons = [each for each in conditions if each.op in COMPARISONS]
    edges = [edge for each in comparisons for edge in edges_of(each)]
    if Bounds(edges, lambda term: term is theirs).of(anchor.time).get(theirs, 1) <= 0:
        return None
    read, subject = _read_of(anchor.time), _read_of(theirs)
    if not read or not subject or _as_read(anchor.time, read, subject) is not theirs:
        return _LATER if not read or not subject or read.table == subject.table else _UNLINKED
    equal = _classes(each.args for each in comparisons if each.op is Op.EQ)
    shared = [term for term in equal if read in term.reads and _as_read(term, read, subject) in equal[term]]
    names = {term.data[1] for term in shared if term.op is Op.COLUMN}
    # A hash of several columns is a surrogate key.
    if any(map(is_key, names)) or any(term.op is Op.UNKNOWN and _holds(term, anchor.time) for term in shared):
        return None
    if any(_holds(each, anchor.time, theirs) for each in conditions):
        return _LATER
    entities = {
        term.data[1]
        for term in equal
        if term.op is Op.COLUMN and any(each.late for other in equal[term] for each in other.reads)
    }
    if is_fresh:
        return _UNLINKED if any(map(_ANY_KEY.fullmatch, names - entities)) else _LATER
    if not shared:
        return _UNLINKED
    finer = any(is_key(each) or column(read, each) is anchor.time for each in anchor.grain or ())
    return _BY_ENTITY if finer and names and names <= entities else None


def _holds(term: Term, *parts: Term) -> bool:
    return set(parts) <= set(within(term))


def _read_of(time: Term) -> Read | None:
    return min((read for read in time.reads if read.table), key=lambda read: read.serial, default=None)


def _line(anchor: Anchor, scope: Scope) -> int | None:
    holders = [each for each in scope.sources if not anchor.time.reads.isdisjoint(each.relation.reads)]
    return next((each.line for each in holders or scope.sources), None)


def _classes(pairs: Iterable[tuple[Term, ...]]) -> dict[Term, set[Term]]:
    equal: dict[Term, set[Term]] = {}
    for pair in pairs:
        merged = set().union(*(equal.get(term, {term}) for side in pair for term in _branches(side)))
        equal.update(dict.fromkeys(merged, merged))
    return equal


def _branches(term: Term) -> Iterator[Term]:
    if term.op is Op.IF:
        for branch in term.args[1:]:
            yield from _branches(branch)
    elif term.reads:
        yield term


def _as_read(term: Term, read: Read, other: Read) -> Term:
    return rewriter(
        lambda each: column(other, each.data[1]) if each.op is Op.COLUMN and each.data[0] is read else None
    )(term)


def _present(term: Term) -> Term:
    return rewriter(lambda each: None if unpadded(each) is each else _present(unpadded(each)))(term)
