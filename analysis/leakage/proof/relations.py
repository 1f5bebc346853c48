"""What is known of a set of rows: its columns, the facts that hold, and which rows may be from the future."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from analysis.leakage.proof.terms import (
    NULL,
    TRUE,
    Faults,
    Op,
    Read,
    Term,
    all_of,
    choice,
    column,
    make,
    rewriter,
    within,
)
from analysis.sql.relations import check_width

STAR = "*"  # The columns of a table whose schema is unknown.
SPARE = "?"  # The columns that a known schema may have missed.
MAX_FACTS = 40
MAX_KEYS = 6
MAX_PENDING = 48
_DECISION_KEY = re.compile(
    r"((.*_)?(decision|prediction|application|scor|snapshot|spine|request)\w*_)?(id|key|sk)"
)


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str  # As spelled.
    term: Term
    hidden: frozenset[str] = frozenset()  # The names that a STAR no longer holds.

    @property
    def is_open(self) -> bool:
        return self.name in (STAR, SPARE)

    def named(self, name: str) -> Term:
        """Returns one of the columns for which a STAR stands."""

        def filled(term: Term) -> Term | None:
            return column(term.data[0], name) if term.op is Op.COLUMN and term.data[1] == STAR else None

        return rewriter(filled)(self.term)


@dataclass(frozen=True, slots=True)
class GuardSite:
    """Where a guard belongs, and how the two times are spelled there."""

    table: str
    within: str = ""
    line: int | None = None
    available: str = ""
    decision: str = ""
    place: str = ""
    meets_decision: bool = False
    settled: bool = False  # The decision time is certainly in reach there.
    ends_version: bool = False  # The time is the end of a version, which is filled in when the next arrives.


@dataclass(frozen=True, slots=True)
class Pending:
    """Stands for future rows that a set may hold and that no guard has yet excluded."""

    site: GuardSite
    time: Term | None  # Such a row's availability. None once that is lost, and `causes` says how.
    marks: frozenset[Read] = frozenset()  # A term that reads any of these depends on such a row.
    causes: Faults = frozenset()
    given: tuple[tuple[Term, bool], ...] = ()  # The flags as they stand in such a row.
    pad: Term | None = None  # Without such rows there is one of nulls, in which this flag is false.
    broken: bool = False  # That row of nulls may have no counterpart left.
    single: bool = False  # It has exactly one, so that only values can differ.
    undated: bool = False  # A row with no availability has seen them all, and must be excluded too.
    grain: Term | None = None  # All that grouping has left of the availability.


@dataclass(frozen=True, slots=True)
class Anchor:
    """A decision time by which rows were bounded."""

    time: Term
    pooled: bool = False  # The rows of decisions at several times have since been grouped together.
    grain: tuple[str, ...] = ()  # The columns by which they were, for the advice.
    selects: bool = False  # Post-outcome rows decide whether a decision has a row here.
    repeats: bool = False  # They decide how many it has.


@dataclass(frozen=True, slots=True)
class Dependency:
    """Says that in one CTE or model, rows that agree on a key agree on a time."""

    origin: int  # Tells that CTE or model from any other, as two of them may keep different rows.
    key: frozenset[Term]
    time: Term


@dataclass(frozen=True)
class RowSet:
    columns: tuple[Attribute, ...] = ()
    pending: tuple[Pending, ...] = ()
    facts: tuple[Term, ...] = ()
    keys: tuple[frozenset[Term], ...] = ()  # No two rows agree on all the terms of any of these.
    decisions: frozenset[Term] = frozenset()  # The terms that were given a decision column's name.
    reads: tuple[Read, ...] = ()  # Of tables that may hold decisions, from left to right.
    anchors: frozenset[Anchor] = frozenset()
    dependencies: frozenset[Dependency] = frozenset()
    filled: frozenset[Term] = frozenset()  # Terms that a test or a filter shows are never null.

    def __post_init__(self) -> None:
        check_width(len(self.columns))

    @property
    def is_open(self) -> bool:
        return any(each.name == STAR for each in self.columns)

    @property
    def listed(self) -> list[Attribute]:
        return [each for each in self.columns if each.name != SPARE]

    @property
    def terms(self) -> list[Term]:
        return [each.term for each in self.columns]

    @property
    def marks(self) -> frozenset[Read]:
        """Returns the reads by which a term can depend on a pending row."""
        return frozenset().union(*(each.marks for each in self.pending))

    def exactly(self, name: str) -> list[Term]:
        return [each.term for each in self.columns if each.name.lower() == name]

    def perhaps(self, name: str, kind: str = STAR) -> list[Term]:
        return [each.named(name) for each in self.columns if each.name == kind and name not in each.hidden]

    def with_values(self, change: Callable[[Term], Term]) -> RowSet:
        return replace(self, columns=tuple(replace(each, term=change(each.term)) for each in self.columns))

    def padded(self, matched: Term) -> RowSet:
        """Makes every value null where an outer join found no match."""
        return self.with_values(lambda term: choice(matched, term, NULL))

    def tainted(self, faults: Faults) -> RowSet:
        """Records that which rows there are depends on the future, for these faults."""
        if not faults or any(each.causes >= faults and not each.given for each in self.pending):
            return self
        return replace(self, pending=(*self.pending, lost(faults)))


def lost(faults: Faults) -> Pending:
    return Pending(GuardSite(min(fault.table for fault in faults)), None, causes=faults)


def one_of(terms: Sequence[Term]) -> Term:
    distinct = list(dict.fromkeys(terms))
    return distinct[0] if len(distinct) == 1 else make(Op.UNKNOWN, *distinct, data="one of")


def beside(left: RowSet, right: RowSet) -> RowSet:
    """Returns every pair of rows, as a cross join does."""
    return RowSet(
        left.columns + right.columns,
        left.pending + right.pending,
        (left.facts + right.facts)[-MAX_FACTS:],
        tuple(one | other for one in left.keys for other in right.keys)[-MAX_KEYS:],
        left.decisions | right.decisions,
        left.reads + right.reads,
        left.anchors | right.anchors,
        left.dependencies | right.dependencies,
        left.filled | right.filled,
    )


def only_where(relation: RowSet, flag: Term, holds: bool = True) -> RowSet:
    """Restricts what is known of some rows to those in which a flag is as given."""
    pending = tuple(replace(each, given=(*each.given, (flag, holds))) for each in relation.pending)
    known = all_of(relation.facts)
    fact = choice(flag, known, TRUE) if holds else choice(flag, TRUE, known)
    return replace(relation, pending=pending, facts=(fact,) if relation.facts else ())


def renamed(relation: RowSet, names: Sequence[str], decision_columns: Sequence[str] = ()) -> RowSet:
    """Applies a list of column aliases, which goes by position."""
    if not names:
        return relation
    if relation.is_open:
        anything = [make(Op.UNKNOWN, *relation.terms, data=("column", name)) for name in names]
        unsure = relation.with_values(lambda term: make(Op.UNKNOWN, term, data="renamed")).columns
        rest = tuple(each for each in unsure if each.name.lower() not in map(str.lower, names))
        return replace(relation, columns=(*map(Attribute, names, anything), *rest))
    listed = relation.listed
    columns = tuple(map(Attribute, names, (each.term for each in listed)))
    named = {
        each.term
        for each in columns
        if each.name.lower() in decision_columns
        and not (each.term.decides or each.term.faults or each.term.reads_late)
        and relation.decisions.isdisjoint(within(each.term))
    }
    return replace(relation, columns=(*columns, *listed[len(names) :]), decisions=relation.decisions | named)


def faults_in(terms: Iterable[Term]) -> Faults:
    return frozenset().union(*(term.faults for term in terms))


def is_key(column: str) -> bool:
    """Says whether a column is named like the key of a decision. That only helps to find its table."""
    return bool(_DECISION_KEY.fullmatch(column))
