"""Which conditions choose between the rows that an entity could be given, and so decide its values.

In `people p join rates r on r.grp = p.race`, race decides every value of `r` and none of `p`. A condition on
one side alone, such as `p.race = 1`, only decides which rows there are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.results import Effect
from analysis.sql.rows import Rows, RowStep
from analysis.sql.set_returning import returns_set
from analysis.sql.values import Clause, GraphNode, InputColumn, Named, Passage, Routed, Value, beneath


class _Makeup(NamedTuple):
    """What a value is computed from. Sets of joins are bit masks."""

    lefts: int = 0  # The joins through whose left side some part of it came.
    rights: int = 0
    columns: frozenset[str] = frozenset()  # The digests of up to two of them.
    has_branch_label: bool = False  # Part of it tells apart the rows that a union or an UNNEST makes of one.
    is_correlated: bool = False


class Pairings:
    def __init__(self, nodes: Sequence[GraphNode]) -> None:
        """`nodes` are all those that a query's outputs and rows depend on."""
        passages = [node for node in nodes if isinstance(node, Passage)]
        self._joins = [each for each in passages if each.left]
        self._bits: dict[GraphNode | None, int] = {
            side: 1 << n for n, join in enumerate(self._joins) for side in (join, join.left)
        }
        self._makeups: dict[Value, _Makeup] = {}
        self.uses: dict[GraphNode, list[tuple[GraphNode, Effect]]] = defaultdict(list)
        self.pairs_rows = any(not join.is_unique for join in self._joins)
        conditions = [each.value for passage in passages for each in passage.clauses]
        conditions += [node.value for node in nodes if isinstance(node, Clause)]
        cells = [node for node in nodes if isinstance(node, Value) and node.op == "union"]
        for value in sorted(reachable([*conditions, *cells], lambda v: v.operands), key=lambda v: v.serial):
            self._makeups[value] = self._makeup(value)
        for passage in passages:
            self.uses[passage] += [(node, Effect.AGGREGATE) for node, _ in passage.uses]
            for condition in passage.clauses:
                self._add(passage, condition)

    def is_joined(self, value: Value) -> bool:
        """Says whether a union's column came through a join, which each branch may narrow differently."""
        makeup = self._makeups.get(value, _Makeup())
        return bool(makeup.lefts | makeup.rights)

    def _makeup(self, value: Value) -> _Makeup:
        lefts, rights, columns = 0, 0, set[str]()
        has_label, is_correlated = False, value.op.startswith("outer ")
        parts = [self._makeups.get(operand, _Makeup()) for operand in value.operands]
        for part in parts:
            lefts, rights = lefts | part.lefts, rights | part.rights
            columns |= part.columns
            has_label |= part.has_branch_label
            is_correlated |= part.is_correlated and value.op != "subquery"
        if value.op == "passed" and isinstance(side := value.uses[1][0], Passage):
            bit = self._bits.get(side, 0)
            lefts, rights = (lefts, rights | bit) if side.left else (lefts | bit, rights)
        if isinstance(value, InputColumn) or value.op == "union":
            columns = {value.digest}
            has_label |= any(not part.columns for part in parts)
        elif value.op.startswith("pivot ") or (
            value.tree and not isinstance(value, Named) and returns_set(value.tree)
        ):
            columns, has_label = {value.digest}, True
        return _Makeup(lefts, rights, frozenset(sorted(columns)[:2]), has_label, is_correlated)

    def _add(self, passage: Passage, condition: Clause) -> None:
        makeup = self._makeups[condition.value]
        spanned = makeup.lefts & makeup.rights
        if makeup.is_correlated:
            self.uses[passage].append((condition.value, Effect.SUBQUERY))
        elif len(makeup.columns) > 1 and not spanned:
            effect = Effect.MATCH if makeup.has_branch_label else Effect.IF_PAIRED
            self.uses[passage].append((condition, effect))
        self.uses[passage].append((condition, Effect.IF_RANKED))
        self.uses[passage] += [(each, Effect.MATCH) for each in self._correlations(condition)]
        while spanned:
            bit = spanned & -spanned
            spanned ^= bit
            self._pair(self._joins[bit.bit_length() - 1], bit, condition, passage)

    def _correlations(self, condition: Clause) -> Iterator[Value]:
        """Yields the conditions by which an EXISTS may pick among an entity's rows. One key alone cannot."""
        tests = reachable(
            [condition.value], lambda value: () if isinstance(value, Routed) else value.operands
        )
        for rows in (each.rows for each in tests if each.rows and each.op in ("exists", "subquery")):
            steps: Iterator[Rows] = reachable([rows], lambda step: filter(None, [step.source, *step.others]))
            clauses = (
                each.value for step in steps if step.step is not RowStep.GROUP for each in step.clauses
            )
            found = [each for each in clauses if self._makeups.get(each, _Makeup()).is_correlated]
            if len(found) > 1 or any(not _equates_columns(each) for each in found):
                yield from (each for each in found if len(self._makeups[each].columns) > 1)

    def _pair(self, join: Passage, bit: int, condition: Clause, passage: Passage) -> None:
        """Makes the values of each side of a join depend on what a condition compares them with."""
        if join.is_unique and passage is not join:
            return  # The partner is settled already, so a later condition can only drop the pair.
        is_lookup = passage is join or not join.clauses or isinstance(unwrapped(condition.value).tree, exp.EQ)
        for operand, side in self._compared(condition.value, bit):
            if side is not join:
                self.uses[join].append((operand, Effect.JOIN if is_lookup else Effect.MATCH))
            elif not join.is_unique:
                self.uses[join].append((operand, Effect.MATCH))
                # The entity may stand on the right, with the table that is looked up on the left.
                if join.left and not join.keeps_left:
                    self.uses[join.left].append((operand, Effect.MATCH))

    def _compared(self, condition: Value, bit: int) -> Iterator[tuple[Value, GraphNode]]:
        """Yields the values that a condition takes from a join, as they enter it, each with its side."""

        def is_behind_join(value: Value) -> bool:
            return bool((self._makeups[value].lefts | self._makeups[value].rights) & bit)

        for part in reachable([condition], lambda value: filter(is_behind_join, value.operands)):
            if part.op == "passed" and self._bits.get(side := part.uses[1][0]) == bit:
                yield part.operands[0], side


def _equates_columns(condition: Value) -> bool:
    return condition.op == "eq" and all(
        len({each.digest for each in beneath([side]) if isinstance(each, InputColumn)}) < 2
        for side in condition.operands
    )


def outer_values(node: GraphNode) -> list[Routed]:
    """Returns what a subquery, or a part of one, reads from the queries around it."""

    def is_outer(each: GraphNode) -> bool:
        return isinstance(each, Routed) and each.op.startswith("outer ")

    behind = reachable([node], lambda each: () if is_outer(each) else (used for used, _ in each.uses))
    return [each for each in behind if isinstance(each, Routed) and is_outer(each)]


def unwrapped(value: Value) -> Value:
    """Returns the value that names, joins and filters only hand on."""
    while isinstance(value, Named | Routed):
        value = value.operands[0]
    return value
