"""Rows that are bounded by one decision's time must not pass as another decision's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.bounds import Bounds, edges_of
from analysis.leakage.proof.folding import COMPARISONS
from analysis.leakage.proof.guards import GuardChecker
from analysis.leakage.proof.relations import STAR, Anchor, RowSet, is_key
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import Faults, Op, Read, Term, column, links, rewriter, unpadded, within

_Problem = tuple[SqlVerdict, str]  # The text completes "Rows of the table are bounded ...".
_ANY_KEY = re.compile(r"(.*_)?(id|key|uuid|sk|pk|no|number|ref)")
_LATER = (SqlVerdict.LEAK, "by another decision's time, which may be later than this one's")
_BY_ENTITY = (
    SqlVerdict.UNCHECKED,
    "for each decision and joined back by entity alone, which leaks if an entity has several decisions",
)
_UNLINKED = (SqlVerdict.UNCHECKED, "by a second read of the decisions, which no key ties to the first")
_POOLED = (
    SqlVerdict.UNCHECKED,
    "for each decision, mixed across decisions and joined back, so that a later one may move an earlier one",
)


def shows_decision(terms: Sequence[Term], rows: RowSet, checker: GuardChecker) -> bool:
    """Says whether there is a decision's key or time among some terms, if only behind a star."""
    times = {anchor.time for anchor in rows.anchors} | checker.used
    stars = {column(read, STAR) for time in times for read in time.reads}
    return any(checker.tells_apart(term) or unpadded(term) in stars for term in terms)


def regrained(rows: RowSet, keys: Sequence[Term], checker: GuardChecker) -> RowSet:
    """Notes what grouping leaves of each decision. Rows grouped by nothing of one may mix many."""
    columns = [key.data for key in map(unpadded, keys) if key.op is Op.COLUMN]
    apart = any(map(checker.tells_apart, keys))
    is_mixing = not apart and any(map(_may_be_feature, rows.terms))
    anchors = set()
    for anchor in rows.anchors:
        if not anchor.time.reads.isdisjoint(checker.outer.reads):
            anchors.add(anchor)
            continue
        grain = frozenset(name for read, name in columns if read in anchor.time.reads)
        pooled = anchor.pooled or anchor.time in checker.pooled or (anchor.apart and is_mixing)
        if grain or pooled:
            anchors.add(Anchor(anchor.time, grain, apart, pooled))
    return replace(rows, anchors=frozenset(anchors))


def _may_be_feature(term: Term) -> bool:
    """Says whether a term comes from a post-outcome table or, like a count of rows, from no table."""
    tables = [read for read in term.reads if read.table]
    return any(read.late for read in tables) or (bool(term.reads) and not tables)


def marked(rows: RowSet, checker: GuardChecker) -> RowSet:
    """Records what a select has done to the rows of each decision."""
    anchors = set()
    for each in rows.anchors:
        pooled = each.pooled or each.time in checker.pooled
        anchors.add(replace(each, apart=each.apart or checker.shows_decision, pooled=pooled))
    return replace(rows, anchors=frozenset(anchors))


def lent(inner: RowSet, scope: ProofScope) -> Faults:
    """Returns the faults of a subquery that gives each decision a value that was mixed across decisions."""
    tables = {read.table for read in (*scope.rows.reads, *scope.checker.outer.reads)}
    for anchor in inner.anchors:
        if anchor.pooled and any(read.table in tables for read in anchor.time.reads):
            return _faults(_POOLED, anchor, scope)
    return frozenset()


def _faults(found: _Problem, anchor: Anchor, scope: ProofScope) -> Faults:
    table = min(scope.context.seen.late, default="")
    reason = f"Rows of `{table}` are bounded {found[1]}."
    return frozenset([Fault(found[0], reason, table, scope.context.within, _line(anchor, scope))])


def _meets_decisions(anchor: Anchor, rows: RowSet, shown: Sequence[Term], scope: ProofScope) -> bool:
    """Says whether pooled rows are joined to decisions that their own may be later than."""
    pooled = {read for each in rows.anchors if each.pooled for read in each.time.reads}
    tables = {read.table for read in anchor.time.reads}
    others = [read for read in scope.rows.reads if read not in pooled and read.table in tables]
    others += [
        term.data[0]
        for term in shown
        if term.data[0] not in pooled and term.data[1] != "id" and scope.checker.tells_apart(term)
    ]
    anchored = _read_of(anchor.time)
    times = (_as_read(anchor.time, anchored, other) for other in others) if anchored else ()
    return any(not _is_no_later(anchor.time, theirs, _conditions(scope)) for theirs in times)


def _conditions(scope: ProofScope) -> list[Term]:
    return [*map(_present, links((*scope.checker.outer.facts, *scope.rows.facts)))]


def _is_no_later(time: Term, theirs: Term, conditions: Sequence[Term]) -> bool:
    edges = [edge for each in conditions if each.op in COMPARISONS for edge in edges_of(each)]
    return Bounds(edges, lambda term: term is theirs).of(time).get(theirs, 1) <= 0


def checked(rows: RowSet, outputs: Sequence[Term], scope: ProofScope) -> RowSet:
    """Faults rows bounded for another decision, and leaves one read of each table with every anchor."""
    checker = scope.checker
    fresh = {time for time in checker.used if time.op is not Op.EARLIEST} - {a.time for a in rows.anchors}
    shown = [term for term in map(unpadded, outputs) if term.op is Op.COLUMN]
    outer = [read for read in checker.outer.reads if any(read in fact.reads for fact in scope.rows.facts)]
    candidates = [*outer, *scope.rows.reads]
    subjects = {read.table: _subject(read.table, candidates, shown, outer) for read in candidates}
    named = list(filter(checker.is_decision, shown))
    faults: Faults = frozenset()
    kept: dict[Term, Anchor] = {}
    for anchor in (*map(Anchor, fresh), *rows.anchors):
        if anchor.pooled and _meets_decisions(anchor, rows, shown, scope):
            faults |= _faults(_POOLED, anchor, scope)
            continue
        read = _read_of(anchor.time)
        theirs = _as_read(anchor.time, read, subjects.get(read.table, read)) if read else anchor.time
        if anchor.time in fresh and named and theirs not in named and anchor.time not in named:
            is_sibling = theirs.decides and named[0].decides and theirs.reads == named[0].reads
            theirs = theirs if is_sibling else named[0]
        if theirs is anchor.time:
            kept[theirs] = anchor
            continue
        kept.setdefault(theirs, Anchor(theirs, apart=anchor.apart, pooled=anchor.pooled and not named))
        if found := _compare(anchor, theirs, scope, anchor.time in fresh):
            faults |= _faults(found, anchor, scope)
    reads = tuple(read for read in subjects.values() if read in scope.rows.reads)
    return replace(rows, anchors=frozenset(kept.values()), reads=reads).tainted(faults)


def _subject(table: str, candidates: Sequence[Read], shown: Sequence[Term], outer: Sequence[Read]) -> Read:
    """Returns the read whose decision a row is about: the first that it shows a key or a time of."""
    reads = [read for read in candidates if read.table == table]
    telling = {each.data[0] for each in shown if each.decides or is_key(each.data[1])}
    return next((read for read in reads if read in telling or read in outer), reads[0])


def _compare(anchor: Anchor, theirs: Term, scope: ProofScope, is_fresh: bool) -> _Problem | None:
    conditions = _conditions(scope)
    if _is_no_later(anchor.time, theirs, conditions):
        return None
    read, subject = _read_of(anchor.time), _read_of(theirs)
    if not read or not subject or _as_read(anchor.time, read, subject) is not theirs:
        return _LATER if not read or not subject or read.table == subject.table else _UNLINKED
    equal = _classes(each.args for each in conditions if each.op is Op.EQ)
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
        if term.op is Op.COLUMN and any(other.reads_late for other in equal[term])
    }
    if is_fresh:
        return _UNLINKED if any(map(_ANY_KEY.fullmatch, names - entities)) else _LATER
    if not shared:
        return _UNLINKED
    finer = any(is_key(each) or column(read, each) is anchor.time for each in anchor.grain or ())
    if not names or not names <= entities:
        return None
    if finer or anchor.apart:
        return _BY_ENTITY
    scope.context.seen.by_entity = True
    return None


def _holds(term: Term, *parts: Term) -> bool:
    return set(parts) <= set(within(term))


def _read_of(time: Term) -> Read | None:
    return min((read for read in time.reads if read.table), key=lambda read: read.serial, default=None)


def _line(anchor: Anchor, scope: ProofScope) -> int | None:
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
