"""Which rows a query has: a start, then filters, joins, groupings and limits. Select lists leave no trace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count

from analysis.sql.grain import deciding_keys
from analysis.sql.keys import Keys, after_filter, after_grouping, smallest, through_route
from analysis.sql.values import Clause, GraphNode, UniqueMatch, digest_of, plainly


class RowStep(StrEnum):
    TABLE = "table"
    GENERATED = "generated"
    UNION = "union"
    FILTER = "filter"
    JOIN = "join"
    GROUP = "group"
    LIMIT = "limit"
    OTHER = "other"


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Rows(GraphNode):
    """One step in choosing rows. As a node it stands for which are present, and `repeats` for how often."""

    step: RowStep
    detail: str  # A table's name, a join's type, a grouping's keyword.
    digest: str
    origin: str  # The table that the rows start from.
    origins: frozenset[str]  # Those of everything joined to them, too.
    tables: frozenset[str] = frozenset()  # The keys of the schemas beneath.
    routes: frozenset[str] = frozenset()  # The names already given to sides of joins.
    source: Rows | None = None
    others: tuple[Rows, ...] = ()  # A join's right side, or a union's branches.
    clauses: tuple[Clause, ...] = ()
    repeats: GraphNode = field(default_factory=GraphNode)
    match: GraphNode = field(default_factory=GraphNode)  # For a join: which rows find a partner.
    written: Rows | None = None  # For a join: the right side with its filters, if they were lifted out.
    title: str = ""  # For a join: the right side, as the author calls it.
    route: str = ""  # For a join: the name of its right side, where values need one.
    keys: Keys = ()  # What the rows are provably unique on.


def start(step: RowStep, detail: str, clauses: Sequence[Clause] = (), tables: Sequence[str] = ()) -> Rows:
    rows = Rows(
        step=step,
        detail=detail,
        digest=digest_of(step, detail, *_digests(clauses)),
        origin=detail,
        origins=frozenset({detail}),
        tables=frozenset(tables),
        clauses=tuple(clauses),
        uses=plainly(*clauses),
    )
    if step is RowStep.TABLE:
        rows.repeats.uses = plainly(rows)
    return rows


def after(source: Rows, step: RowStep, detail: str, clauses: Sequence[Clause]) -> Rows:
    deciding = deciding_keys(source, clauses) if step is RowStep.GROUP else clauses
    rows = Rows(
        step=step,
        detail=detail,
        digest=digest_of(step, "" if step is RowStep.GROUP else detail, source.digest, *_digests(deciding)),
        origin=source.origin,
        origins=source.origins,
        tables=source.tables,
        routes=source.routes,
        source=source,
        clauses=tuple(clauses),
        uses=plainly(source, *clauses),
    )
    if step is not RowStep.GROUP:
        rows.repeats = source.repeats
    if step in (RowStep.LIMIT, RowStep.OTHER):
        rows.uses += plainly(source.repeats)
    if step is RowStep.GROUP:
        rows.keys = after_grouping(source.keys, clauses)
    elif step is RowStep.LIMIT:
        rows.keys = source.keys
    return rows


def filtered(source: Rows, conditions: Sequence[Clause]) -> Rows:
    if not conditions:
        return source
    unfiltered, earlier = _unfiltered(source)
    rows = after(unfiltered, RowStep.FILTER, "", [*earlier, *conditions])
    rows.keys = after_filter(source.keys, conditions)
    return rows


def route_for(left: Rows, right: Rows, kind: str) -> str:
    """Names the right side of a join, unless its values mean the same after the join as before it."""
    if kind == "inner" and left.origins.isdisjoint(right.origins):
        return ""
    return next(name for n in count() if (name := f"{right.origin}#{n}") not in left.routes)


def joined(
    left: Rows, right: Rows, kind: str, keys: Sequence[Clause], match: GraphNode, title: str, fixed: set[str]
) -> Rows:
    """Joins two sets of rows. Filters that may follow the join do, so it is no matter which CTE has them.

    `fixed` holds the digests of the values that the join's condition settles for each row on the left.
    """
    route = route_for(left, right, kind)
    free = [key - fixed for key in through_route(right.keys, route)]
    unique = smallest(a | b for a in left.keys for b in free) if kind in ("inner", "left") else ()
    fans_out = UniqueMatch if kind == "left" and not all(free) else GraphNode
    left, from_left = _unfiltered(left) if kind in ("inner", "left") else (left, ())
    written = right
    right, from_right = (right, ()) if route else _unfiltered(right)
    kept = {"left": [left], "right": [right]}.get(kind, [left, right, match])
    match.uses += plainly(*keys, *(side for side in (left, right) if [side] != kept))
    sides = [left.digest, right.digest]
    rows = Rows(
        step=RowStep.JOIN,
        detail=kind,
        digest=digest_of(RowStep.JOIN, kind, *(sides if route else sorted(sides)), *_digests(keys)),
        origin=left.origin,
        origins=left.origins | right.origins,
        tables=left.tables | right.tables,
        routes=left.routes | ({route} if route else right.routes),
        source=left,
        others=(right,),
        clauses=tuple(keys),
        repeats=GraphNode(uses=plainly(left.repeats, fans_out(uses=plainly(right.repeats, match)))),
        match=match,
        written=written if from_right else None,
        title=title,
        route=route,
        uses=plainly(*kept),
    )
    rows = filtered(rows, [*from_left, *from_right])
    rows.keys = unique
    return rows


def stacked(branches: Sequence[Rows]) -> Rows:
    return Rows(
        step=RowStep.UNION,
        detail="",
        digest=digest_of(RowStep.UNION, *(branch.digest for branch in branches)),
        origin=branches[0].origin,
        origins=frozenset().union(*(branch.origins for branch in branches)),
        tables=frozenset().union(*(branch.tables for branch in branches)),
        others=tuple(branches),
        repeats=GraphNode(uses=plainly(*(branch.repeats for branch in branches))),
        uses=plainly(*branches),
    )


def _unfiltered(rows: Rows) -> tuple[Rows, tuple[Clause, ...]]:
    return (rows.source, rows.clauses) if rows.source and rows.step is RowStep.FILTER else (rows, ())


def _digests(clauses: Sequence[Clause]) -> list[str]:
    return sorted({each.value.digest for each in clauses})
