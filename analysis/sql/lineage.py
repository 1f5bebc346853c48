"""Every input column that can change each output column of a query, or its rows, and how."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from heapq import heappop, heappush

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.dependence import dependences
from analysis.sql.parsing import parse, reading
from analysis.sql.relations import STAR
from analysis.sql.results import (
    KEYS,
    ROWS,
    Dependences,
    Influence,
    Lineage,
    Role,
    RowInfluence,
    RowRole,
    Schemas,
    UniqueKeys,
)
from analysis.sql.rows import Rows, RowStep
from analysis.sql.side_writes import side_writes
from analysis.sql.statements import SqlModel, model_of
from analysis.sql.tables import Tables
from analysis.sql.values import GraphNode, InputColumn, Named, Routed, UniqueMatch, Value

_MOST_KEYS_LINKED = 100


def lineage(sql: str, dialect: str | None, schemas: Schemas, targets: Schemas | None = None) -> Lineage:
    """Traces each output column of a text to its inputs. Raises UnreadableSqlError, and nothing else."""
    with reading():
        resolve = partial(model_of, dialect=dialect, link_ephemerals=True, targets=targets, walked={})
        model = resolve(sql, schemas=schemas)
        flow = OutputFlow(model, trusts_keys=True)
        deciding = _deciding(resolve, sql, dialect, schemas, targets or {}, model.target)
    values = [node for node in (*flow.reached, *flow.row_roles) if isinstance(node, Value)]
    doubts = model.tables.ambiguous.union(*[value.doubts for value in values if value.doubts])
    inputs = [node for node in flow.reached if isinstance(node, InputColumn) and _is_input(node, model)]
    strongest: dict[tuple[str, str, str], Influence] = {}
    # Linking so many keys to every output would take their square. That they decide the rows says as much.
    grain = {each for each in inputs if flow.groups_all_rows(each)}
    implied = (
        grain if len(grain) > _MOST_KEYS_LINKED and not isinstance(model.statement, exp.Update) else set()
    )
    for role in Role:
        having = flow.having(role, inputs)
        for each in (each for each in having if each not in implied) if role is Role.GROUP else having:
            for output in flow.outputs(each, role):
                key = (each.table, each.column.lower(), output)
                strongest.setdefault(key, Influence(each.table, each.column, output, role))
    doubts |= {table for table, _, output in strongest if output == STAR}
    positions = {name: position for position, name in enumerate(model.outputs)}
    of_rows = () if isinstance(model.statement, exp.Update) else _row_influences(model, flow)
    choosing = {each.table for each in of_rows if not each.column and each.role is RowRole.CHOOSES}
    counts = {
        (table, output)
        for node in flow.reached
        if isinstance(node, Rows)
        for table in _scanned(node) - choosing
        for output in flow.outputs(node)
    }
    return Lineage(
        outputs=tuple(model.outputs),
        influences=tuple(sorted(strongest.values(), key=lambda each: (positions[each.output], each))),
        complete=tuple(table for table in model.tables.read if table not in doubts),
        target=model.target,
        row_influences=of_rows,
        row_counts=tuple(sorted(counts - {(table, output) for table, _, output in strongest})),
        unique=_unique(model),
        struct_copies=tuple(_struct_copies(model)),
        read=tuple(model.tables.read),
        unknown_tables=tuple(sorted(model.tables.unknown)),
        dependences=deciding,
    )


def _deciding(
    resolve: Callable[..., SqlModel],
    sql: str,
    dialect: str | None,
    schemas: Schemas,
    targets: Schemas,
    target: str | None,
) -> Dependences:
    """Works out a text's dependences, with those on the table that it writes, which the schemas lack."""
    written = None
    if target and not Tables(schemas).keys_for(target):
        keys = Tables(targets).keys_for(target)
        written = keys[0] if len(keys) == 1 else target
        schemas = {**schemas, written: targets.get(written, ())}

    def of(text: str) -> Dependences:
        return dependences(resolve(text, schemas=schemas, marks_passages=True), written)

    whole = of(sql)
    for statement in side_writes(parse(sql, dialect), target) if target else ():
        side = of(statement.sql(dialect))
        is_update = isinstance(statement, exp.Update)
        found = (
            each for each in side.found if is_update or each.output == ROWS or each.output.startswith(KEYS)
        )
        formulas = dict(side.formulas if is_update else ()) | dict(whole.formulas)
        whole = replace(whole, found=tuple(sorted({*whole.found, *found})), formulas=tuple(formulas.items()))
    return whole


def _is_input(node: GraphNode, model: SqlModel) -> bool:
    return isinstance(node, InputColumn) and node.table in model.tables.read and node.column != STAR


def _scanned(node: GraphNode) -> frozenset[str]:
    return node.tables if isinstance(node, Rows) and node.step is RowStep.TABLE else frozenset()


def _row_influences(model: SqlModel, flow: "OutputFlow") -> tuple[RowInfluence, ...]:
    found: dict[tuple[str, str], RowRole] = {}
    for node, role in flow.row_roles.items():
        for table in _scanned(node):
            found.setdefault((table, ""), role)
        if _is_input(node, model) and isinstance(node, InputColumn):
            found.setdefault((node.table, node.column), role)
    return tuple(sorted(RowInfluence(*place, role) for place, role in found.items()))


def _unique(model: SqlModel) -> UniqueKeys:
    """Returns the keys of the outputs. What only adds to a table, or edits it, proves none."""
    if not isinstance(model.statement, exp.Query | exp.Create):
        return ()
    names = {value.digest: name.lower() for name, value in reversed(model.outputs.items()) if name != STAR}
    return tuple(
        sorted(tuple(sorted(map(names.__getitem__, k))) for k in model.rows.keys if k <= names.keys())
    )


def _struct_copies(model: SqlModel) -> Iterator[tuple[str, str, str]]:
    for name, value in model.outputs.items():
        while isinstance(value, Named | Routed):
            value = value.operands[0]
        if isinstance(value, InputColumn) and value.struct:
            yield value.table, value.column, name


class OutputFlow:
    """Finds the outputs that each node can change. Its role is the nearest clause's, or VALUE with none."""

    def __init__(self, model: SqlModel, trusts_keys: bool = False) -> None:
        """With `trusts_keys`, a sum does not depend on a LEFT JOIN whose right side is unique on its key."""
        self._names, self._rows = list(model.outputs), model.rows
        # Sets of outputs are bit masks.
        self.reached: dict[GraphNode, dict[Role, int]] = {}
        self._parts: dict[GraphNode, list[GraphNode]] = {}  # Of each struct, those that are reached.
        self._pending: list[int] = []
        self._waiting: dict[int, GraphNode] = {}
        for position, value in enumerate(model.outputs.values()):
            self._add(value, Role.VALUE, 1 << position)
        self._add(model.rows, Role.VALUE, (1 << len(self._names)) - 1)
        # Newest first: a node is then met once, after all its users, unless a recursive CTE leads back.
        plain = Role.VALUE
        while self._pending:
            node = self._waiting.pop(-heappop(self._pending))
            masks = list(self.reached[node].items())
            for used, role in () if trusts_keys and isinstance(node, UniqueMatch) else node.uses:
                for inherited, mask in masks:
                    self._add(used, inherited if role is plain else role, mask)
        for node in (node for node in self.reached if isinstance(node, Value) and node.part_of):
            for whole in _wholes(node):
                self._parts.setdefault(whole, []).append(node)

    @cached_property
    def row_roles(self) -> dict[GraphNode, RowRole]:
        """Maps each node that can change the rows to how it does, strongest first."""
        roles: dict[GraphNode, RowRole] = {}

        def mark(starts: Iterable[GraphNode], role: RowRole) -> None:
            def uses(node: GraphNode) -> list[GraphNode]:
                stops = isinstance(node, UniqueMatch) and role is not RowRole.UNIQUE
                return [] if stops else [used for used, _ in node.uses if used not in roles]

            for node in reachable(starts, uses):
                roles.setdefault(node, role)

        mark([self._rows], RowRole.CHOOSES)
        mark([self._rows.repeats], RowRole.REPEATS)
        mark([node for node in (*roles, *self.reached) if isinstance(node, UniqueMatch)], RowRole.UNIQUE)
        return roles

    def groups_all_rows(self, node: GraphNode) -> bool:
        """Says whether it is a grouping key that decides the rows, and so every output."""
        is_key = self.reached[node].get(Role.GROUP) == (1 << len(self._names)) - 1
        return is_key and self.row_roles.get(node) is RowRole.CHOOSES

    def moves_rows(self, nodes: Iterable[GraphNode]) -> bool:
        """Says whether any of the nodes can change which rows there are, or how often one is repeated."""
        return not self._moving_rows.isdisjoint(nodes)

    @cached_property
    def _moving_rows(self) -> set[GraphNode]:
        moving = [node for node, role in self.row_roles.items() if role is not RowRole.UNIQUE]
        return {*moving, *(whole for node in moving for whole in _wholes(node))}

    def _add(self, node: GraphNode, role: Role, mask: int) -> None:
        masks = self.reached.setdefault(node, {})
        if mask & ~masks.get(role, 0):
            masks[role] = masks.get(role, 0) | mask
            if node.serial not in self._waiting:
                self._waiting[node.serial] = node
                heappush(self._pending, -node.serial)

    def having(self, role: Role, columns: Iterable[InputColumn]) -> list[InputColumn]:
        """Returns those of the reached columns that can have the role, themselves or by a field."""
        return [each for each in columns if role in self.reached[each] or each in self._parts]

    def outputs(self, node: GraphNode, role: Role | None = None) -> list[str]:
        mask = 0
        for part in (node, *self._parts.get(node, ())):
            for each, bits in self.reached.get(part, {}).items():
                if role in (None, each):
                    mask |= bits
        names = []
        while mask:
            lowest = mask & -mask
            names.append(self._names[lowest.bit_length() - 1])
            mask ^= lowest
        return names


def _wholes(node: GraphNode) -> Iterator[Value]:
    """Yields the structs of which a node is one field."""
    while isinstance(node, Value) and node.part_of:
        yield (node := node.part_of)
