"""What a query computes, as a graph without CTE names or table aliases.

Two values with one digest are computed alike. `uses` says what can change a node, and in which role.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import count
from typing import TYPE_CHECKING, Literal, NamedTuple

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.results import Role

if TYPE_CHECKING:
    from analysis.sql.rows import Rows

# Operators whose operands may stand in any order.
UNORDERED = frozenset({"and", "or", "eq", "neq", "nullsafeeq", "nullsafeneq", "set", "either"})

Uses = list[tuple["GraphNode", Role]]
_serials = count()
_VALUE = Role.VALUE  # Python 3.11 is slow to look up an enum's member.


def digest_of(*parts: str) -> str:
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class GraphNode:
    uses: Uses = field(default_factory=list)
    serial: int = field(default_factory=_serials.__next__)


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class UniqueMatch(GraphNode):
    """What would make a join repeat rows, were its right side not unique on the join's key."""


class Struct(NamedTuple):
    names: tuple[str, ...]  # Empty unless all its fields are known.
    part: Callable[[str], Value]  # What a field depends on, by its name in lower case.


def plainly(*nodes: GraphNode) -> Uses:
    """Returns uses that pass on whatever role their user has."""
    return [(node, _VALUE) for node in nodes]


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Value(GraphNode):
    op: str
    digest: str
    operands: tuple[Value, ...] = ()
    tree: exp.Expr | None = None
    rows: Rows | None = None  # What an aggregate, a window, a subquery or a union ranges over.
    doubts: frozenset[str] = frozenset()  # The tables about which this value is a guess.
    struct: Struct | Literal[False] | None = None  # None until `struct_of` has looked.
    part_of: Value | None = None  # The struct, if this is what one of its fields depends on.


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class InputColumn(Value):
    table: str
    column: str


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Named(Value):
    """An item of a select list. It computes nothing, but is where an author makes an edit."""

    name: str
    place: str  # The CTE that holds it.


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Routed(Value):
    """A value seen through a join or from a subquery; `op` tells the two sides of a self-join apart."""


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Clause(GraphNode):
    """One condition or key that decides about rows."""

    value: Value
    tree: exp.Expr


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Passage(GraphNode):
    """A SELECT or one side of a join, with the conditions that its rows pass. See `pairings`."""

    clauses: Sequence[Clause] = ()
    left: Passage | None = None  # On the right side of a join, the other side.
    is_unique: bool = False  # The join finds at most one row of this side for each of the other.
    keeps_left: bool = False  # The join keeps every row of the other side.


def computed(
    op: str,
    operands: Sequence[Value] = (),
    tree: exp.Expr | None = None,
    *,
    roles: Sequence[Role] = (),
    rows: Rows | None = None,
) -> Value:
    digests = [operand.digest for operand in operands]
    uses: Uses = list(zip(operands, roles, strict=True)) if roles else plainly(*operands)
    if rows:
        uses += plainly(rows, rows.repeats)
    digest = digest_of(op, rows.digest if rows else "", *(sorted(digests) if op in UNORDERED else digests))
    return Value(op=op, digest=digest, operands=tuple(operands), tree=tree, rows=rows, uses=uses)


def either(candidates: Sequence[Value], doubts: frozenset[str] = frozenset()) -> Value:
    """Returns the value of a name that may mean any of several, and so depends on all of them."""
    if len(candidates) == 1:
        return candidates[0]
    value = computed("either", candidates)
    value.doubts = doubts
    return value


def named(name: str, value: Value, tree: exp.Expr | None, place: str) -> Named:
    return Named(
        op="named",
        digest=value.digest,
        operands=(value,),
        tree=tree,
        uses=[(value, _VALUE)],
        name=name,
        place=place,
    )


def routed(route: str, value: Value, *through: GraphNode) -> Routed:
    digest = digest_of(route, value.digest)
    return Routed(op=route, digest=digest, operands=(value,), uses=plainly(value, *through))


def passed(value: Value, passage: Passage) -> Routed:
    return Routed(
        op="passed", digest=value.digest, operands=(value,), uses=[(value, _VALUE), (passage, _VALUE)]
    )


def clause(value: Value, tree: exp.Expr, role: Role) -> Clause:
    return Clause(value=value, tree=tree, uses=[(value, role)])


def beneath(values: Iterable[Value]) -> Iterator[Value]:
    """Yields the values and all their operands."""
    return reachable(values, lambda value: value.operands)
