"""A CTE or a model, kept for use. Each use reads its tables anew, and so needs guards of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from analysis.leakage.proof.folding import COMPARISONS
from analysis.leakage.proof.relations import MAX_FACTS, GuardSite, RowSet
from analysis.leakage.proof.terms import DECIDED, Op, Read, Term, column, opaque, rewriter, serials, within

MAX_SIZE = 300  # Nodes in a term.


class StoredRows:
    """Keeps rows for reuse. Reads from before `first_serial` are an outer query's, and shared by all uses."""

    def __init__(self, relation: RowSet, first_serial: int) -> None:
        self._first = first_serial
        kept = relation.marks

        def summary(term: Term) -> Term:
            if term.size <= MAX_SIZE or (term.size <= 10 * MAX_SIZE and not times.isdisjoint(within(term))):
                return term
            reads = (read for read in term.reads if read in kept or read.itself or read.serial < first_serial)
            # One post-outcome read is enough to tell that the value is a feature.
            late = sorted((read for read in term.reads if read.late), key=lambda read: read.serial)[:1]
            sources = [*map(column, (*reads, *late)), *([DECIDED] if term.decides else [])]
            return opaque(sources, term.faults, Op.UNKNOWN)

        times = {each.time for each in relation.pending}
        self._relation = replace(
            relation.with_values(summary),
            facts=tuple(fact for fact in relation.facts if fact.size <= MAX_SIZE and _may_matter(fact)),
            keys=tuple(key for key in relation.keys if all(term.size <= MAX_SIZE for term in key)),
            decisions=frozenset(sorted(relation.decisions, key=lambda term: term.age)[:MAX_FACTS]),
        )

    def use(self) -> RowSet:
        @cache
        def copy(read: Read) -> Read:
            return replace(read, serial=next(serials)) if read.serial >= self._first else read

        return with_reads(self._relation, copy)


def common(variants: list[RowSet]) -> RowSet | None:
    """Returns one set of rows for variants that differ only in filters, as an incremental model's do."""
    numbered: dict[tuple[int, str], Read] = {}

    def outline(relation: RowSet) -> RowSet:
        seen: dict[Read, Read] = {}

        def number(read: Read) -> Read:
            return seen.setdefault(read, numbered.setdefault((len(seen), read.table), read))

        # Columns come first, since their order is the only one that two variants are sure to share.
        with_reads(RowSet(relation.columns), number)
        pending = tuple(replace(each, site=GuardSite(each.site.table)) for each in relation.pending)
        bare = RowSet(relation.columns, pending, decisions=relation.decisions, reads=relation.reads)
        return with_reads(bare, number)

    if any(outline(each) != outline(variants[0]) for each in variants[1:]):
        return None
    selects = any(anchor.selects for each in variants for anchor in each.anchors)
    if len({tuple(sorted(anchor.pooled for anchor in each.anchors)) for each in variants}) > 1:
        return None
    anchors = frozenset(replace(anchor, selects=selects) for anchor in variants[0].anchors)
    # What one run shows of its own rows does not hold of the rows of all runs.
    return replace(
        variants[0], facts=(), keys=(), anchors=anchors, dependencies=frozenset(), filled=frozenset()
    )


def with_reads(relation: RowSet, other: Callable[[Read], Read]) -> RowSet:
    def leaf(term: Term) -> Term | None:
        if term.op is Op.COLUMN:
            return column(other(term.data[0]), term.data[1])
        return None if term.reads else term

    again = rewriter(leaf)
    reads = tuple(map(other, relation.reads))
    pending = tuple(
        replace(
            each,
            time=each.time and again(each.time),
            marks=frozenset(map(other, each.marks)),
            given=tuple((again(flag), holds) for flag, holds in each.given),
            pad=each.pad and again(each.pad),
            grain=each.grain and again(each.grain),
        )
        for each in relation.pending
    )
    return RowSet(
        relation.with_values(again).columns,
        pending,
        tuple(map(again, relation.facts)),
        tuple(frozenset(map(again, key)) for key in relation.keys),
        frozenset(map(again, relation.decisions)),
        reads,
        frozenset(replace(anchor, time=again(anchor.time)) for anchor in relation.anchors),
        frozenset(
            replace(each, key=frozenset(map(again, each.key)), time=again(each.time))
            for each in relation.dependencies
        ),
        frozenset(map(again, relation.filled)),
    )


def _may_matter(fact: Term) -> bool:
    """Says whether a fact can help to bound a time later on. A test against a constant cannot."""
    return any(
        each.op is Op.FLAG or (each.op in COMPARISONS and (each.decides or _relates(each)))
        for each in within(fact)
    )


def _relates(comparison: Term) -> bool:
    left, right = comparison.args
    return left is not right and (bool(left.reads and right.reads) or Op.GAP in (left.op, right.op))
