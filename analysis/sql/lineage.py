"""Every input column that can change each output column of a query, and how."""

from heapq import heappop, heappush

from analysis.sql.parsing import reading
from analysis.sql.relations import STAR
from analysis.sql.results import Influence, Lineage, Role, Schemas
from analysis.sql.statements import SqlModel, model_of
from analysis.sql.values import GraphNode, InputColumn, Value


def lineage(sql: str, dialect: str | None, schemas: Schemas, targets: Schemas | None = None) -> Lineage:
    """Traces each output column of a text to its inputs. Raises UnreadableSqlError, and nothing else."""
    with reading():
        model = model_of(sql, dialect, schemas, link_ephemerals=True, targets=targets)
        flow = OutputFlow(model)
    values = [node for node in flow.reached if isinstance(node, Value)]
    doubts = model.tables.ambiguous.union(*(value.doubts for value in values))
    columns = (value for value in values if isinstance(value, InputColumn))
    inputs = [each for each in columns if each.table in model.tables.read and each.column != STAR]
    strongest: dict[tuple[str, str, str], Influence] = {}
    for role in Role:
        for each in inputs:
            for output in flow.outputs(each, role):
                key = (each.table, each.column.lower(), output)
                strongest.setdefault(key, Influence(each.table, each.column, output, role))
    doubts |= {table for table, _, output in strongest if output == STAR}
    positions = {name: position for position, name in enumerate(model.outputs)}
    return Lineage(
        outputs=tuple(model.outputs),
        influences=tuple(sorted(strongest.values(), key=lambda each: (positions[each.output], each))),
        complete=tuple(table for table in model.tables.read if table not in doubts),
        target=model.target,
    )


class OutputFlow:
    """Finds the outputs that each node can change. Its role is the nearest clause's, or VALUE with none."""

    def __init__(self, model: SqlModel) -> None:
        self._names = list(model.outputs)
        # Sets of outputs are bit masks.
        self.reached: dict[GraphNode, dict[Role, int]] = {}
        self._pending: list[int] = []
        self._waiting: dict[int, GraphNode] = {}
        for position, value in enumerate(model.outputs.values()):
            self._add(value, Role.VALUE, 1 << position)
        self._add(model.rows, Role.VALUE, (1 << len(self._names)) - 1)
        # Newest first: a node is then met once, after all its users, unless a recursive CTE leads back.
        while self._pending:
            node = self._waiting.pop(-heappop(self._pending))
            masks = list(self.reached[node].items())
            for used, role in node.uses:
                for inherited, mask in masks:
                    self._add(used, inherited if role is Role.VALUE else role, mask)

    def _add(self, node: GraphNode, role: Role, mask: int) -> None:
        masks = self.reached.setdefault(node, {})
        if mask & ~masks.get(role, 0):
            masks[role] = masks.get(role, 0) | mask
            if node.serial not in self._waiting:
                self._waiting[node.serial] = node
                heappush(self._pending, -node.serial)

    def outputs(self, node: GraphNode, role: Role | None = None) -> list[str]:
        mask = 0
        for each, bits in self.reached.get(node, {}).items():
            if role in (None, each):
                mask |= bits
        names = []
        while mask:
            lowest = mask & -mask
            names.append(self._names[lowest.bit_length() - 1])
            mask ^= lowest
        return names
