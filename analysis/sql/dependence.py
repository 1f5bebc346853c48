"""What decides the value that a row has in each output, apart from what decides that the row is there.

`where sex = 'F'` only picks rows. Left-join those rows back, and sex decides whether the joined columns are
null. So rows bear on a value only through an outer join, a subquery, an aggregate or a union.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.grain import deciding_keys
from analysis.sql.pairings import Pairings, unwrapped
from analysis.sql.population import population_of
from analysis.sql.relations import STAR
from analysis.sql.results import KEYS, REPEATS, ROWS, Dependence, Dependences, Effect, Role
from analysis.sql.rows import Rows, RowStep
from analysis.sql.statements import SqlModel, picks_rows
from analysis.sql.structs import field_read, member, picked_from, struct_of
from analysis.sql.values import (
    Clause,
    GraphNode,
    InputColumn,
    Named,
    Passage,
    Routed,
    UniqueMatch,
    Value,
    beneath,
)
from analysis.sql.whole_groups import Proviso, whole_parts

_DEEPEST_FIELD = 6  # A field below this depth depends on all that the struct around it does.
_MOST_KEYS_LINKED = 8  # To link more keys to each aggregate would take their square.
_PLAIN = (Effect.COPY, Effect.VALUE, Effect.PARTITION)
_POSSIBLE = (Effect.AGGREGATE, Effect.MATCH, Effect.IF_SPLIT)
_CONDITIONAL = (Effect.IF_RANKED, Effect.IF_PAIRED)
_UNSURE = (*_POSSIBLE, *_CONDITIONAL)
_VALUE_OF_PARTITION = (Effect.PARTITION, Effect.VALUE)
_BY_ROLE = {Role.PARTITION: Effect.PARTITION, Role.ORDER: Effect.ORDER, Role.FILTER: Effect.SUBQUERY}


class _Need(NamedTuple):
    """How an output depends on a node."""

    effect: Effect
    path: tuple[str, ...] = ()  # The field of the node that it needs, if not all.
    choices: tuple[tuple[str, str], ...] = ()
    pool: GraphNode | None = None  # The grouping or window whose rows the node is part of.

    def through(self, effect: Effect, pool: GraphNode | None = None) -> "_Need":
        """Adds a step. The weakest step says how sure the way is, and of equals the first names it."""
        if effect in _CONDITIONAL or (effect in _POSSIBLE and self.effect not in _POSSIBLE):
            return _Need(effect, (), (), pool)
        keeps = self.effect not in _PLAIN or (self.effect, effect) == _VALUE_OF_PARTITION
        return _Need(self.effect, (), self.choices, pool) if keeps else _Need(effect, (), (), pool)


def dependences(model: SqlModel, written: str | None = None) -> Dependences:
    """Works out the dependences of a model that was resolved with `marks_passages`.

    `written` is the key in its schemas of the table that it writes, if it also reads that table.
    """
    # Oldest first, so that no value has to look far back to learn whether it is a struct.
    for value in sorted(beneath(model.outputs.values()), key=lambda value: value.serial):
        struct_of(value)
    outputs = dict(
        each for name, value in model.outputs.items() for each in _with_fields(name.lower(), value)
    )
    outputs.pop(STAR, None)
    flow = _Flow(model, outputs)
    return Dependences(
        found=tuple(sorted(set(flow.found(written)))),
        formulas=tuple((name, value.digest[:12]) for name, value in outputs.items()),
        opened=tuple(flow.names_in(flow.opened)),
        ranked=tuple(flow.names_in(flow.ranked)),
        altered=tuple(name for name, value in outputs.items() if unwrapped(value).tree),
        population=tuple(sorted({each for each in flow.population if isinstance(each, str)})),
        pairs_rows=flow.pairs_rows,
        adds_rows=_adds_rows(model.statement),
    )


def _adds_rows(statement: exp.Expr | None) -> bool:
    return (
        bool(statement.find(exp.Insert))
        if isinstance(statement, exp.Merge)
        else not isinstance(statement, exp.Update)
    )


def _with_fields(path: str, value: Value) -> Iterator[tuple[str, Value]]:
    yield path, value
    if path.count(".") < _DEEPEST_FIELD and not isinstance(unwrapped(value), InputColumn):
        for name in struct.names if (struct := struct_of(value)) else ():
            yield from _with_fields(f"{path}.{name.lower()}", member(value, [name]))


class _Flow:
    """Walks from the outputs to the inputs. Sets of outputs are bit masks."""

    def __init__(self, model: SqlModel, outputs: dict[str, Value]) -> None:
        self._model, self._names = model, [*outputs, ROWS, REPEATS]
        starts = [*outputs.values(), model.rows, model.rows.repeats]
        nodes = list(reachable(starts, _everything_behind))
        steps = [node for node in nodes if isinstance(node, Rows)]
        self._pairings = Pairings(nodes)
        self.pairs_rows = self._pairings.pairs_rows or any(map(_multiplies, steps))
        self._scans = {each.repeats: each for each in steps if each.step is RowStep.TABLE}
        self._keys: dict[GraphNode, list[GraphNode]] = defaultdict(list)  # By the rows that they group.
        self._repeating: dict[GraphNode, Sequence[Clause]] = {}
        for each in steps:
            if each.step is RowStep.GROUP and each.source:
                self._repeating[each.repeats] = deciding = deciding_keys(each.source, each.clauses)
                self._keys[each.source] += [] if each.detail.startswith(("DISTINCT", "UNION")) else deciding
        self._groupings = {
            each.source: each
            for each in steps
            if each.step is RowStep.GROUP
            and self._keys.get(each.source or each)
            and not each.detail.startswith(("DISTINCT", "UNION"))
        }
        self._wholes: dict[GraphNode, dict[GraphNode, Proviso]] = {}  # By grouping or window.
        self.population = population_of(model.rows)
        self.opened = self.ranked = 0
        self._of_values = (1 << len(outputs)) - 1
        self._reached: dict[GraphNode, dict[_Need, int]] = {}
        self._waiting: dict[GraphNode, dict[_Need, int]] = {}
        self._pending: list[tuple[int, int, GraphNode]] = []
        self._fields: dict[Value, Value | None] = {}
        for position, node in enumerate(starts):
            self._add(node, _Need(Effect.COPY if isinstance(node, Value) else Effect.FILTER), 1 << position)
        self._key_sets: dict[GraphNode, str] = {}
        for rows, keys in self._keys.items():
            if len(keys) > _MOST_KEYS_LINKED:
                for key in keys:
                    self._add(key, _Need(Effect.AGGREGATE), 1 << len(self._names))
                self._names.append(f"{KEYS}{len(self._key_sets)}")
                self._keys[rows] = [GraphNode()]
                self._key_sets[self._keys[rows][0]] = self._names[-1]
        if isinstance(model.statement, exp.Update | exp.Merge):
            # The rows that it leaves alone keep other values.
            self.population = set()
            if isinstance(model.statement, exp.Merge) and any(
                map(picks_rows, model.statement.args["whens"].expressions)
            ):
                self.opened = self._of_values
            is_update = isinstance(model.statement, exp.Update)
            self._add(model.rows, _Need(Effect.FILTER if is_update else Effect.MATCH), self._of_values)
        # Newest first, so that a node is met once, after all its users.
        while self._pending:
            node = heappop(self._pending)[2]
            visit = self._hand_on if _only_hands_on(node) else self._visit
            for need, mask in self._waiting.pop(node).items():
                visit(node, need, mask)

    def found(self, written: str | None) -> Iterator[Dependence]:
        keeps_rows = isinstance(self._model.statement, exp.Update)
        edits = isinstance(self._model.statement, exp.Update | exp.Merge)
        of_rows = 0b11 << self._names.index(ROWS)
        for node, needs in self._reached.items():
            for table, column in self._inputs(node):
                for need, mask in needs.items() if not table or table in self._model.tables.read else ():
                    is_own = table == written
                    if is_own and edits and column == ROWS and need.effect in (Effect.FILTER, Effect.MATCH):
                        continue  # A row has to be there to be edited, which says nothing of its value.
                    choices = tuple(("" if each == written else each, name) for each, name in need.choices)
                    path = ".".join((column, *need.path))
                    for name in self.names_in(mask & ~of_rows if keeps_rows else mask):
                        yield Dependence(name, "" if is_own else table, path, need.effect, choices)

    def names_in(self, mask: int) -> Iterator[str]:
        while mask:
            lowest = mask & -mask
            yield self._names[lowest.bit_length() - 1]
            mask ^= lowest

    def _inputs(self, node: GraphNode) -> list[tuple[str, str]]:
        if node in self._key_sets:
            return [("", self._key_sets[node])]
        if isinstance(node, InputColumn):
            return [(node.table, node.column.lower())]
        if isinstance(node, Rows) and node.step is RowStep.TABLE:
            return [(table, ROWS) for table in node.tables]
        return [(table, REPEATS) for table in self._scans[node].tables] if node in self._scans else []

    def _add(self, node: GraphNode, need: _Need, mask: int) -> None:
        if need.pool and (proviso := self._wholes[need.pool].get(node)) is not None:
            if not proviso:
                return
            need = _Need(Effect.IF_SPLIT, choices=proviso)
        elif need.pool and not _is_joining(node):
            need = need._replace(pool=None)
        if node in self.population and need.effect not in _UNSURE:
            # Every row of the result has passed this filter, so the entity's own row is not kept out by it.
            self._note(node, _Need(Effect.AGGREGATE), mask & self._of_values)
            mask &= ~self._of_values
        self._note(node, need, mask)

    def _note(self, node: GraphNode, need: _Need, mask: int) -> None:
        if mask and node not in self._reached:
            self._reached[node], self._waiting[node] = {need: mask}, {need: mask}
            heappush(self._pending, (-node.serial, id(node), node))
        elif fresh := mask & ~(needs := self._reached.setdefault(node, {})).get(need, 0):
            needs[need] = needs.get(need, 0) | fresh
            if node not in self._waiting:
                heappush(self._pending, (-node.serial, id(node), node))
            waiting = self._waiting.setdefault(node, {})
            waiting[need] = waiting.get(need, 0) | fresh

    def _hand_on(self, node: GraphNode, need: _Need, mask: int) -> None:
        """Does what `_visit` does, for the names and passages that make up most of a query."""
        if need.effect in _CONDITIONAL:
            self._add(node.uses[0][0], _Need(need.effect), mask)
            return
        self._add(node.uses[0][0], need, mask)
        if len(node.uses) > 1:
            self._add(node.uses[1][0], need._replace(path=()) if need.path else need, mask)

    def _visit(self, node: GraphNode, need: _Need, mask: int) -> None:
        if isinstance(node, Value) and need.effect in _PLAIN:
            is_field = "." in node.column if isinstance(node, InputColumn) else node.op.startswith("member ")
            self.opened |= mask * is_field
            self.ranked |= mask * isinstance(node.tree if node.rows else None, exp.Window)
        for used, further in self._uses(node, need):
            self._add(used, further, mask)

    def _uses(self, node: GraphNode, need: _Need) -> Iterator[tuple[GraphNode, _Need]]:
        if isinstance(node, (InputColumn, UniqueMatch)) or node in self._scans:
            return
        if isinstance(node, Value):
            yield from self._uses_of_value(node, need)
        elif isinstance(node, Passage):
            yield from ((used, need.through(effect)) for used, effect in self._pairings.uses.get(node, ()))
        elif isinstance(node, Rows) and node.step is RowStep.GROUP and node.source:
            # Keys decide how many rows an entity has, and not whether it has any. Without keys there is one.
            yield from [(node.source, need)] if node.clauses else []
        else:
            behind = [*(used for used, _ in node.uses), *self._repeating.get(node, ())]
            further = need.through(Effect.VALUE, need.pool)
            yield from ((used, further) for used in behind)

    def _uses_of_value(self, value: Value, need: _Need) -> Iterator[tuple[GraphNode, _Need]]:
        if value not in self._fields:
            self._fields[value] = field_read(value)
        if field := self._fields[value]:
            yield field, need
            return
        if value.op.startswith("member ") and value.uses[0][0] is value.operands[0]:
            path = (value.op.removeprefix("member "), *need.path)[:_DEEPEST_FIELD]
            yield value.operands[0], need._replace(path=path)
            return
        if need.effect in _CONDITIONAL:
            if value.rows and isinstance(value.tree, exp.Window):
                yield value, _Need(Effect.AGGREGATE)
            elif value.op != "subquery":
                yield from ((used, _Need(need.effect)) for used, _ in value.uses[: len(value.operands)])
            return
        # The branches of a union match their fields by position, so a name holds only if they are alike.
        is_mixed = value.op == "union" and len({each.digest for each in value.operands}) > 1
        handed_on = () if is_mixed else picked_from(value)
        for place, (used, role) in enumerate(() if value.op == "no field" else value.uses):
            if place in handed_on or (value.part_of and is_mixed):
                yield used, need
            elif isinstance(used, Value):
                yield used, need.through(_BY_ROLE.get(role, Effect.VALUE))
            elif isinstance(used, Passage):
                yield used, need._replace(path=()) if need.path else need
            else:
                pool = self._pool(value)
                yield used, need.through(self._effect_of_rows(value), pool)
                keys = self._keys.get(used, ()) if _is_aggregate(value) else ()
                effect = (
                    Effect.GROUP if len(keys) == 1 and keys[0] not in self._key_sets else Effect.AGGREGATE
                )
                yield from ((key, need.through(effect, pool)) for key in keys)
        if value.op == "union" and value.rows:
            if is_mixed:
                chosen = need.through(Effect.UNION)
                is_first = need.effect in _PLAIN
                yield value.rows, chosen._replace(choices=_choices(value)) if is_first else chosen
            elif self._pairings.is_joined(value):
                yield value.rows, need.through(Effect.MATCH)

    def _pool(self, value: Value) -> GraphNode | None:
        """Returns the grouping or the window that a value is computed over, if it has keys."""
        if not value.rows or isinstance(value, Routed) or value.op == "union":
            return None
        if isinstance(value.tree, exp.Window):
            if value not in self._wholes:
                sets = (
                    used for used, role in value.uses if role is Role.PARTITION and isinstance(used, Value)
                )
                keys = [key for each in sets for key in each.operands]
                self._wholes[value] = whole_parts(value.rows, keys, ()) if keys else {}
            return value if self._wholes[value] else None
        grouping = self._groupings.get(value.rows) if _is_aggregate(value) else None
        if grouping and grouping not in self._wholes:
            splitting = grouping.clauses if len(grouping.clauses) <= _MOST_KEYS_LINKED else ()
            self._wholes[grouping] = whole_parts(
                value.rows, [each.value for each in grouping.clauses], splitting
            )
        return grouping if grouping and self._wholes[grouping] else None

    def _effect_of_rows(self, value: Value) -> Effect:
        if isinstance(value, Routed):
            return Effect.JOIN
        if value.op in ("exists", "subquery", "side"):
            return Effect.SUBQUERY
        if not _is_aggregate(value) or not value.rows or self._keys.get(value.rows):
            return Effect.AGGREGATE
        return Effect.FILTER  # It pools all the rows, whichever entity they belong to.


def _only_hands_on(node: GraphNode) -> bool:
    """Says whether a node uses one value as it is, and perhaps a passage."""
    if type(node) is Named:
        return len(node.uses) == 1
    return type(node) is Routed and len(node.uses) == 2 and type(node.uses[1][0]) is Passage


def _is_joining(node: GraphNode) -> bool:
    """Says whether a node is a filter or a join, or tells which rows of one match or repeat."""
    if isinstance(node, Rows):
        return node.step in (RowStep.FILTER, RowStep.JOIN)
    return not isinstance(node, Value | Clause | Passage)


def _multiplies(step: Rows) -> bool:
    return step.step is RowStep.UNION or (step.step is RowStep.OTHER and step.detail in ("unnest", "unpivot"))


def _is_aggregate(value: Value) -> bool:
    return value.op not in ("exists", "subquery", "side") and not isinstance(value.tree, exp.Window)


def _choices(union: Value) -> tuple[tuple[str, str], ...]:
    """Returns the columns that the branches hand on, or none if a branch computes its own."""
    cells = [unwrapped(each) for each in union.operands]
    columns = [(each.table, each.column.lower()) for each in cells if isinstance(each, InputColumn)]
    return tuple(sorted(set(columns))) if len(columns) == len(cells) else ()


def _everything_behind(node: GraphNode) -> list[GraphNode]:
    behind = [used for used, _ in node.uses]
    if isinstance(node, Value):
        behind += node.operands
        return [*behind, node.rows] if node.rows else behind
    if isinstance(node, Passage):
        behind += node.clauses
    return [*behind, node.repeats] if isinstance(node, Rows) else behind
