"""Rows from several places in one relation: a flag says which place a row is from."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.leakage.proof.relations import STAR, Column, Relation, beside, one_of, only_where
from analysis.leakage.proof.terms import NULL, Op, Term, choice, flag, make


def united(branches: Sequence[Relation], by_name: bool = False) -> Relation:
    if len(branches) == 1:
        return branches[0]
    half = (len(branches) + 1) // 2
    left, right = united(branches[:half], by_name), united(branches[half:], by_name)
    first = flag()
    columns = tuple(
        replace(each, term=choice(first, each.term, other)) for each, other in paired(left, right, by_name)
    )
    rows = beside(only_where(left, first), only_where(right, first, holds=False))
    # Each branch has decisions of its own, so that neither is the other's rival.
    return replace(rows, columns=columns, keys=(), reads=(), anchors=frozenset())


def paired(left: Relation, right: Relation, by_name: bool) -> list[tuple[Column, Term]]:
    """Each column of the result as the left gives it, and what the right puts in it."""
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


def _names(relation: Relation) -> set[str]:
    """Stars are taken to line up by name, along with the columns that they are known to hold."""
    return {each.name.lower() for each in relation.listed if not _is_from_star(each, relation)}


def _is_from_star(column: Column, relation: Relation) -> bool:
    name = column.name.lower()
    return any(each.name == STAR and each.named(name) is column.term for each in relation.columns)


def _shape(relation: Relation) -> list[bool]:
    return [each.name == STAR for each in relation.listed]


def _by_name(left: Relation, right: Relation) -> list[tuple[Column, Term]]:
    def get(relation: Relation, name: str) -> Term:
        return one_of(relation.exactly(name) or relation.perhaps(name) or [NULL])

    both = left.listed + right.listed
    names = {each.name.lower(): each.name for each in reversed(both) if each.name != STAR}
    pairs = [
        (Column(spelled, get(left, name)), get(right, name)) for name, spelled in reversed(names.items())
    ]
    if left.is_open or right.is_open:
        ours, theirs = (one_of(side.exactly(STAR) or [NULL]) for side in (left, right))
        pairs.append((Column(STAR, ours, frozenset(names)), theirs))
    return pairs
