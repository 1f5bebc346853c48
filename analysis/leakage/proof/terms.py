"""Symbolic values: what a column holds, in terms of the reads of tables that it comes from."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from itertools import count
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

from analysis.leakage import Fault
from analysis.sql.algorithms import reachable

Faults = frozenset[Fault]
serials = count()


@dataclass(frozen=True, slots=True, eq=False)
class Read:
    """One appearance of a table in a FROM. Without a table, it only gives a term an identity."""

    table: str = ""
    late: bool = False  # The table is post-outcome.
    itself: bool = False  # The table is the one being defined.
    decision_columns: tuple[str, ...] = ()
    available: str = ""  # The availability column of a post-outcome table.
    serial: int = field(default_factory=serials.__next__)
    keys: tuple[tuple[str, ...], ...] = ()  # The table's declared keys.
    not_null: tuple[str, ...] = ()
    origin: int = field(default_factory=serials.__next__)  # Each use of a CTE copies it unchanged.

    @property
    def kind(self) -> str | int:
        """Returns what two reads of the same rows have in common."""
        return self.table or self.origin


@dataclass(frozen=True, slots=True)
class WholeRow:
    """Marks a table's name that is used as a value, and names the first arguments of its term."""

    names: tuple[str, ...]


class Op(IntEnum):
    CONSTANT = auto()
    COLUMN = auto()
    FLAG = auto()  # True or false: an outer join matched, or the row came from a union's first branch.
    VALUE = auto()  # Understood, and of no use as a guard. Its arguments are what it depends on.
    UNKNOWN = auto()  # Not understood, so that it may be a guard for all we know.
    STRICT = auto()  # As UNKNOWN, and null whenever an argument is.
    AND = auto()
    OR = auto()
    NOT = auto()
    IS_TRUE = auto()
    IS_NULL = auto()
    IF = auto()
    LT = auto()
    LE = auto()
    EQ = auto()
    SHIFT = auto()
    TRUNCATE = auto()
    EPOCH = auto()
    GAP = auto()
    LEAST = auto()
    GREATEST = auto()
    BELOW = auto()  # An aggregate that is no later than its first argument.
    EARLIEST = auto()  # The earliest of several decision times.
    ROW_NUMBER = auto()  # Its arguments are a value and, if it ascends, its partition and first key.
    LIST = auto()
    STRUCT = auto()  # Its data names its arguments.
    PACKED = auto()  # An array of rows that are not yet bounded. See `arrays`.
    CALL = auto()
    AGGREGATE = auto()  # This and WINDOW last only until their select has mixed its rows.
    WINDOW = auto()


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """A symbolic value. `make` builds each one, so that equal terms are one object."""

    op: Op
    args: tuple[Term, ...]
    data: Any
    reads: frozenset[Read]
    faults: Faults
    size: int
    unmixed: bool  # It holds an AGGREGATE or a WINDOW.
    decides: bool  # It is computed from a decision column.

    def __repr__(self) -> str:
        return f"{self.op.name}({self.data!r}, {self.args})"

    @property
    def reads_late(self) -> bool:
        return any(read.late for read in self.reads)

    @property
    def age(self) -> int:
        """Returns the serial of its first read, which orders terms alike in every run."""
        return min((read.serial for read in self.reads), default=0)

    @property
    def is_number(self) -> bool:
        return self.op is Op.CONSTANT and type(self.data) in (int, float)

    @property
    def conjuncts(self) -> tuple[Term, ...]:
        return self.args if self.op is Op.AND else (self,)

    @property
    def identity(self) -> frozenset[Read]:
        """Returns what marks a term from `opaque` or `flag`, apart from its sources."""
        return self.args[0].reads


_made: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def make(op: Op, *args: Term, data: Hashable = None) -> Term:
    key = (op, args, data, isinstance(data, bool))
    if (known := _made.get(key)) is not None:
        return known
    reads: frozenset[Read] = frozenset()
    faults: Faults = frozenset()
    size, decides, unmixed = 1, False, op in (Op.AGGREGATE, Op.WINDOW)
    for arg in args:
        reads = reads | arg.reads if reads else arg.reads
        faults = faults | arg.faults if faults else arg.faults
        size, decides, unmixed = size + arg.size, decides or arg.decides, unmixed or arg.unmixed
    if op is Op.COLUMN and isinstance(data, tuple):
        reads, decides = frozenset(data[:1]), data[1] in data[0].decision_columns
    elif isinstance(data, frozenset):
        faults |= data
    return _made.setdefault(key, Term(op, args, data, reads, faults, size, unmixed, decides))


def constant(value: float | str | bool | None) -> Term:
    return make(Op.CONSTANT, data=value)


NULL, TRUE, FALSE = constant(None), constant(True), constant(False)
# Stands in a summary for the decision time that went into it.
DECIDED = Term(Op.VALUE, (), "decided", frozenset(), frozenset(), 1, False, True)


def column(read: Read, name: str = "") -> Term:
    return make(Op.COLUMN, data=(read, name))


def opaque(sources: Iterable[Term] = (), faults: Faults = frozenset(), op: Op = Op.VALUE) -> Term:
    """Returns a new value that keeps only the dependencies and faults of its sources."""
    sources = tuple(sources)
    reads = {read for source in sources for read in source.reads}
    marks = [column(read) for read in sorted(reads, key=lambda read: read.serial)]
    marks += [DECIDED] if op is not Op.FLAG and any(source.decides for source in sources) else []
    return make(op, column(Read()), *marks, data=faults.union(*(source.faults for source in sources)))


def flag(sources: Iterable[Term] = (), faults: Faults = frozenset()) -> Term:
    return opaque(sources, faults, Op.FLAG)


def all_of(terms: Iterable[Term]) -> Term:
    return _connected(Op.AND, terms, TRUE, FALSE)


def any_of(terms: Iterable[Term]) -> Term:
    return _connected(Op.OR, terms, FALSE, TRUE)


def _connected(op: Op, terms: Iterable[Term], neutral: Term, deciding: Term) -> Term:
    flat = dict.fromkeys(part for term in terms for part in (term.args if term.op is op else (term,)))
    flat.pop(neutral, None)
    if deciding in flat:
        return deciding
    return make(op, *flat) if len(flat) > 1 else next(iter(flat), neutral)


def choice(condition: Term, then: Term, otherwise: Term = NULL) -> Term:
    return make(Op.IF, condition, then, otherwise)


def coalesce(first: Term, *others: Term) -> Term:
    return choice(make(Op.IS_NULL, first), coalesce(*others), first) if others else first


def is_coalesce(term: Term) -> bool:
    return term.op is Op.IF and term.args[0].op is Op.IS_NULL and term.args[0].args[0] is term.args[2]


def unpadded(term: Term) -> Term:
    """Returns the value that a column has where its outer joins matched."""
    while term.op is Op.IF and term.args[0].op is Op.FLAG and term.args[2] is NULL:
        term = term.args[1]
    return term


def within(*terms: Term) -> Iterator[Term]:
    return reachable(terms, attrgetter("args"))


def rewriter(replacement: Callable[[Term], Term | None]) -> Callable[[Term], Term]:
    """Rewrites from the top, and descends wherever `replacement` gives None."""
    done: dict[Term, Term] = {}

    def rewrite(term: Term) -> Term:
        if term not in done:
            new = replacement(term)
            if new is None:
                new = make(term.op, *map(rewrite, term.args), data=term.data) if term.args else term
            done[term] = new
        return done[term]

    return rewrite


def links(facts: Iterable[Term], present: Container[Term] | None = None) -> Iterator[Term]:
    """Returns the conditions by which rows were joined and filtered.

    Those of an outer join count if its flag is among the `present` ones, or if none are given.
    """
    stack = list(facts)
    while stack:
        fact = stack.pop()
        if fact.op in (Op.AND, Op.IS_TRUE):
            stack += fact.args
        elif fact.op is Op.IF and fact.args[0].op is Op.FLAG:
            is_skipped = present is not None and fact.args[2] is TRUE and fact.args[0] not in present
            stack += () if is_skipped else fact.args[1:]
        else:
            yield fact


def branches(term: Term) -> Iterator[Term]:
    """Yields the values that a column takes in each branch of a union, or on each side of a full join."""
    if term.op is Op.IF:
        test, then, otherwise = term.args
        if test.op is Op.FLAG or test is make(Op.IS_NULL, otherwise):
            yield from branches(then)
            yield from branches(otherwise)
            return
    if term is not NULL:
        yield term


def member(term: Term, path: tuple[str, ...]) -> Term:
    """Returns a field of a value, exactly if the value is known to be a struct."""
    if not path:
        return term
    if term.op is Op.STRUCT and path[0] in term.data:
        return member(term.args[term.data.index(path[0])], path[1:])
    if (
        term.op is Op.STRUCT
        and term.data.count("*") == 1
        and (star := term.args[term.data.index("*")]).op is Op.COLUMN
    ):
        return member(column(star.data[0], path[0]), path[1:])
    if unpadded(term) is not term and unpadded(term).op is Op.STRUCT:
        return choice(term.args[0], member(term.args[1], path))
    return make(Op.STRICT, term, data=path)
