"""Rows that are bounded by one decision's time must not pass as another decision's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.anchors import anchors_in, key_advice
from analysis.leakage.proof.bounds import Bounds, edges_of
from analysis.leakage.proof.folding import COMPARISONS
from analysis.leakage.proof.keys import (
    Classes,
    conditions_between,
    conditions_of,
    equal_terms,
    fixes,
    is_decision_key,
    join_flags,
    matched,
)
from analysis.leakage.proof.relations import STAR, Anchor, Attribute, Dependency, RowSet, is_key
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import (
    Faults,
    Op,
    Read,
    Term,
    branches,
    column,
    make,
    rewriter,
    unpadded,
    within,
)

_Problem = tuple[SqlVerdict, str]  # The text completes "Rows of the table are bounded ...".
_LATER = (SqlVerdict.LEAK, "by another decision's time, which may be later than this one's")
_UNLINKED = (
    SqlVerdict.UNCHECKED,
    "by a second read of the decisions, which no key ties to the first. Match the two on the decision time",
)
_ADRIFT = (
    SqlVerdict.UNCHECKED,
    "for each decision and joined to another table without it. Keep the decision time, and join on it too",
)


def checked(rows: RowSet, scope: ProofScope, grouped_by: Sequence[Term] = ()) -> RowSet:
    """Faults rows bounded for another decision, and leaves one read of each table with every anchor."""
    checker, anchors = scope.checker, anchors_in(rows, scope.checker)
    outer = [read for read in checker.outer.reads if any(read in fact.reads for fact in scope.rows.facts)]
    anchored = {read for anchor in anchors for read in anchor.time.reads}
    columns = [*rows.columns, *(Attribute("", key) for key in grouped_by)]
    subjects = _subjects([*outer, *scope.rows.reads], outer, anchored, columns, scope)
    named = [
        term for each in rows.columns for term in branches(each.term) if _is_shown_time(term, each, scope)
    ]
    if anchors and not named and not any(map(is_decision_key, map(unpadded, rows.terms))):
        # A table whose columns are not known may bring a decision time of its own.
        stars = (term for name in scope.context.decision_columns[:1] for term in rows.perhaps(name))
        times = [
            term
            for star in stars
            for term in branches(star)
            if term.op is Op.COLUMN and checker.is_time(term)
        ]
        own = {kind for anchor in anchors for kind in _kinds(anchor.time)}
        named = times if all(own.isdisjoint(_kinds(term)) for term in times) else []
    known = rows.dependencies | checker.outer.dependencies
    faults: Faults = frozenset()
    kept: dict[Term, Anchor] = {}
    for anchor in anchors:
        if anchor.pooled:
            if len(scope.sources) > 1 and (named or set(scope.rows.reads) - anchored or len(anchors) > 1):
                faults |= _faults(_pooled(anchor), anchor, scope)
            else:
                kept[anchor.time] = anchor
            continue
        theirs = _as_read(anchor.time, subjects)
        if named and theirs not in named and not (theirs.decides and theirs.reads == named[0].reads):
            theirs = anchor.time if anchor.time in named else named[0]
        is_fresh = all(each.time is not anchor.time for each in rows.anchors)
        if theirs is not anchor.time and (
            found := _compare(anchor.time, theirs, _ties(anchor, theirs, is_fresh, scope), known, is_fresh)
        ):
            faults |= _faults(found, anchor, scope)
        elif theirs is anchor.time and not is_fresh and _is_adrift(anchor, rows, anchored, scope):
            faults |= _faults(_ADRIFT, anchor, scope)
        other = kept.get(theirs, anchor)
        selects, repeats = anchor.selects or other.selects, anchor.repeats or other.repeats
        kept[theirs] = Anchor(theirs, selects=selects, repeats=repeats)
    reads = tuple(read for read in subjects.values() if read in scope.rows.reads)
    return replace(rows, anchors=frozenset(kept.values()), reads=reads).tainted(faults)


def borrowed(
    inner: RowSet, rows: RowSet, tests: Iterable[Term], scope: ProofScope
) -> tuple[frozenset[Anchor], Faults]:
    """Judges the bounded rows of a subquery or a semi join, which only `tests` tie to the rows at hand."""
    outer = scope.checker.outer
    reads = (*rows.reads, *outer.reads)
    subjects = {read.kind: read for read in reversed(reads)}
    conditions = conditions_of((*outer.facts, *rows.facts, *inner.facts, *tests)) if inner.anchors else []
    known = rows.dependencies | inner.dependencies | outer.dependencies
    anchors = set()
    faults: Faults = frozenset()
    for anchor in inner.anchors:
        theirs = anchor.time if anchor.time.reads <= set(reads) else _as_read(anchor.time, subjects)
        found = _pooled(anchor) if anchor.pooled else None
        if not found and theirs is not anchor.time:
            found = _compare(anchor.time, theirs, conditions, known, is_fresh=False)
        elif not found and not theirs.reads <= set(reads) and reads:
            equal = equal_terms(conditions)
            mine = {term for term in equal if term.reads & theirs.reads and len(equal[term]) > 1}
            found = None if theirs in mine or any(map(is_decision_key, mine)) else _UNLINKED
        faults |= _faults(found, anchor, scope) if found else frozenset()
        anchors |= set() if found else {Anchor(theirs)}
    return frozenset(anchors), faults


def _ties(anchor: Anchor, theirs: Term, is_fresh: bool, scope: ProofScope) -> list[Term]:
    """Returns the conditions that hold wherever a row has both the bounded rows and the other decision."""
    reads = anchor.time.reads | theirs.reads
    present: set[Term] = set()
    for source in scope.sources:
        if any(each.time is anchor.time for each in source.relation.anchors):
            present |= join_flags(source.relation.terms, lambda _: True)
        present |= join_flags(
            source.relation.terms, lambda term: bool(term.reads & reads) or (is_fresh and term.reads_late)
        )
    # The others tie nothing, but a mention of both times in one of them still shows a mistake.
    mentions = (make(Op.LIST, each) for each in conditions_of(scope.rows.facts))
    return [
        *conditions_of(scope.checker.outer.facts),
        *conditions_between(scope.rows.facts, present),
        *mentions,
    ]


def _is_adrift(anchor: Anchor, rows: RowSet, anchored: set[Read], scope: ProofScope) -> bool:
    """Says whether rows that no longer show their decision are put beside the columns of another table."""
    holders = [
        each.relation for each in scope.sources if any(a.time is anchor.time for a in each.relation.anchors)
    ]
    if len(scope.sources) < 2 or not holders or not anchor.time.reads.isdisjoint(scope.checker.outer.reads):
        return False
    for holder in holders:
        starred = (term for name in scope.context.decision_columns for term in holder.perhaps(name))
        if fixes([*holder.terms, *starred], anchor.time, holder.dependencies):
            return False
    others = {read for read in scope.rows.reads if read.table} - anchored.union(
        *(each.reads for each in holders)
    )
    return any(term.reads & others for term in rows.terms)


def _is_shown_time(term: Term, shown: Attribute, scope: ProofScope) -> bool:
    is_named = shown.name.lower() in scope.context.decision_columns
    return bool(term.reads) and (term.op is Op.COLUMN or is_named) and scope.checker.is_time(term)


def _subjects(
    reads: Sequence[Read],
    outer: Sequence[Read],
    anchored: set[Read],
    shown: Sequence[Attribute],
    scope: ProofScope,
) -> dict[str | int, Read]:
    """Picks, among the reads of each table, the one whose decision a row is about."""
    ranks = dict.fromkeys(outer, 0)
    for each in shown:
        term = unpadded(each.term)
        for read in term.reads if term.op is Op.COLUMN or term in scope.checker.decisions else ():
            name = term.data[1] if term.op is Op.COLUMN else ""
            is_telling = term.decides or name == STAR or is_key(name) or (name,) in read.keys
            is_own = each.name.lower() in scope.context.decision_columns or name == STAR or is_key(each.name)
            if is_telling or not name:
                ranks[read] = min(ranks.get(read, 2), 1 if is_own else 2)
    # Where nothing tells, a read by which no rows were bounded is the one at risk.
    ordered = sorted(reads, key=lambda read: ranks.get(read, 4 if read in anchored else 3))
    subjects: dict[str | int, Read] = {}
    for read in ordered:
        subjects.setdefault(read.kind, read)
    return subjects


def _compare(
    time: Term, theirs: Term, conditions: Sequence[Term], known: frozenset[Dependency], is_fresh: bool
) -> _Problem | None:
    """Returns why rows that are bounded by one time may not be bounded by another, or None if they are."""
    edges = [edge for each in conditions if each.op in COMPARISONS for edge in edges_of(each)]
    equal = equal_terms(conditions)
    if (
        theirs in equal.get(time, ())
        or Bounds(edges, lambda term: term is theirs).of(time).get(theirs, 1) <= 0
    ):
        return None
    pairs = _shared(time, theirs, equal)
    if _is_alike(time, theirs):
        origins = {each.origin for each in known if each.time is theirs}
        if fixes(pairs, time, [each for each in known if each.origin in origins]):
            return None
    elif time.reads.isdisjoint(theirs.reads):
        keys = (term for term in equal if is_decision_key(term) and term.reads <= time.reads)
        if any(
            is_decision_key(other) and other.reads <= theirs.reads for key in keys for other in equal[key]
        ):
            return None
    if any({time, theirs} <= set(within(each)) for each in conditions):
        return _LATER
    # A guard against the wrong one of two reads, which only the entity ties together, is a plain mistake.
    is_entity = all(any(other.reads_late for other in equal[term]) for term in pairs)
    if is_fresh and is_entity and _is_alike(time, theirs):
        return _LATER
    if not _is_alike(time, theirs) and is_fresh and _kinds(time) == _kinds(theirs):
        return _LATER
    if not pairs:
        return _UNLINKED
    names = sorted({each.data[1] for each in within(*pairs) if each.op is Op.COLUMN and each.data[1]})
    return (
        SqlVerdict.UNCHECKED,
        "for each decision and joined back by entity alone, which leaks if an entity has several decisions. "
        f"Join on the decision time too{key_advice(time, names)}",
    )


def _shared(time: Term, theirs: Term, equal: Classes) -> list[Term]:
    """Returns the terms of one decision that are equal to the same terms of the other."""
    return [
        term
        for term in equal
        if not term.reads_late and term.reads.isdisjoint(theirs.reads - time.reads)
        for other in equal[term]
        if other is not term
        and bool(other.reads & theirs.reads) == bool(term.reads & time.reads)
        and _is_alike(term, other)
    ]


def _kinds(term: Term) -> set[str | int]:
    return {read.kind for read in term.reads}


def _is_alike(one: Term, other: Term) -> bool:
    """Says whether two terms are the same but for which read of each table they come from."""
    common = {read.kind: read for read in one.reads | other.reads}
    return _as_read(one, common) is _as_read(other, common)


def _as_read(term: Term, reads: dict[str | int, Read]) -> Term:
    def moved(each: Term) -> Term | None:
        if each.op is not Op.COLUMN:
            return None
        return column(reads.get(each.data[0].kind, each.data[0]), each.data[1])

    return rewriter(moved)(matched(term))


def _pooled(anchor: Anchor) -> _Problem:
    return (
        SqlVerdict.UNCHECKED,
        "for each decision, mixed across decisions and joined back, so that a later one may move an earlier "
        f"one. Group and join by the decision time too{key_advice(anchor.time, anchor.grain)}",
    )


def _faults(found: _Problem, anchor: Anchor, scope: ProofScope) -> Faults:
    table = min(scope.context.seen.late, default="")
    reason = f"Rows of `{table}` are bounded {found[1]}."
    holders = [each for each in scope.sources if not anchor.time.reads.isdisjoint(each.relation.reads)]
    line = next((each.line for each in holders or scope.sources), None)
    return frozenset([Fault(found[0], reason, table, scope.context.within, line)])
