"""Rows from several places in one relation: a flag says which place a row is from."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.leakage.proof.relations import STAR, Attribute, RowSet, beside, one_of, only_where
from analysis.leakage.proof.stored import with_reads
from analysis.leakage.proof.terms import NULL, Op, Term, choice, flag, make, opaque
from analysis.sql.names import bare_name


def united(branches: Sequence[RowSet], by_name: bool = False) -> RowSet:
    if len(branches) == 1:
        return branches[0]
    half = (len(branches) + 1) // 2
    left, right = united(branches[:half], by_name), united(branches[half:], by_name)
    right, first = _with_same_decisions(left, right), flag()
    pairs = paired(left, right, by_name)
    reads = tuple(dict.fromkeys(left.reads + right.reads))
    rows = beside(only_where(left, first), only_where(right, first, holds=False))
    columns = []
    for each, other in pairs:
        term = each.term if each.term is other and other.reads else choice(first, each.term, other)
        if _is_calendar(each, other, rows):
            term = opaque()
            rows, reads = replace(rows, decisions=rows.decisions | {term}), (*reads, *term.identity)
        columns.append(replace(each, term=term))
    filled = {term for term in rows.filled if term.reads_late} | (left.filled & right.filled)
    shared = left.dependencies & right.dependencies
    return replace(
        rows, columns=tuple(columns), keys=(), reads=reads, dependencies=shared, filled=frozenset(filled)
    )


def _with_same_decisions(left: RowSet, right: RowSet) -> RowSet:
    """Gives both branches one read of each table of decisions, since a row comes from only one branch."""
    ours = {read.kind: read for read in left.reads}
    same = {read: ours[read.kind] for read in right.reads if read.kind in ours}
    is_clear = len(set(same.values())) == len(same)
    return with_reads(right, lambda read: same.get(read, read)) if same and is_clear else right


def _is_calendar(ours: Attribute, theirs: Term, rows: RowSet) -> bool:
    """Says whether a union lists decision times as constants, which then need a read to tell them apart."""
    is_listed = all(not any(read.table for read in term.reads) for term in (ours.term, theirs))
    is_time = (
        ours.term in rows.decisions and ours.term is not theirs and not (ours.term.faults or theirs.faults)
    )
    return is_listed and is_time and not (rows.pending or rows.anchors or theirs.decides or ours.term.decides)


def stars_line_up(branches: Sequence[RowSet]) -> bool:
    """Says whether the unknown columns of every branch are those of the same tables, in the same order."""

    def tables(rows: RowSet) -> tuple[frozenset[str], ...]:
        stars = (each.term for each in rows.columns if each.name == STAR)
        return tuple(frozenset(bare_name(read.table) for read in star.reads if read.table) for star in stars)

    return len({tables(each) for each in branches if each.is_open}) <= 1


def paired(left: RowSet, right: RowSet, by_name: bool) -> list[tuple[Attribute, Term]]:
    """Pairs each column of the result, as the left gives it, with what the right puts in it."""
    ours, theirs = left.listed, right.listed
    if not by_name and not left.is_open and not right.is_open and len(ours) == len(theirs):
        return [(each, other.term) for each, other in zip(ours, theirs, strict=True)]
    if by_name or (left.is_open and right.is_open and _names(left) == _names(right)):
        return _by_name(left, right)
    if left.is_open and right.is_open and _shape(left) == _shape(right):
        stars = [other.term for other in theirs if other.name == STAR]
        named = [(a, b.term) for a, b in zip(ours, theirs, strict=True) if a.name != STAR]
        return [*named, *((each, one_of(stars)) for each in ours if each.name == STAR)]
    anything = make(Op.UNKNOWN, *right.terms, data="by position")
    return [(each, anything) for each in ours]


def _names(relation: RowSet) -> set[str]:
    """Returns the names of the columns that do not come from a star. Stars line up by name."""
    return {each.name.lower() for each in relation.listed if not _is_from_star(each, relation)}


def _is_from_star(column: Attribute, relation: RowSet) -> bool:
    name = column.name.lower()
    return any(each.name == STAR and each.named(name) is column.term for each in relation.columns)


def _shape(relation: RowSet) -> list[bool]:
    return [each.name == STAR for each in relation.listed]


def _by_name(left: RowSet, right: RowSet) -> list[tuple[Attribute, Term]]:
    def get(relation: RowSet, name: str) -> Term:
        return one_of(relation.exactly(name) or relation.perhaps(name) or [NULL])

    both = left.listed + right.listed
    names = {each.name.lower(): each.name for each in reversed(both) if each.name != STAR}
    pairs = [
        (Attribute(spelled, get(left, name)), get(right, name)) for name, spelled in reversed(names.items())
    ]
    if left.is_open or right.is_open:
        ours, theirs = (one_of(side.exactly(STAR) or [NULL]) for side in (left, right))
        pairs.append((Attribute(STAR, ours, frozenset(names)), theirs))
    return pairs
