"""Which outputs of a model each node of its graph can change, in one pass for all of them."""

from heapq import heappop, heappush

from analysis.sql.results import Role
from analysis.sql.statements import SqlModel
from analysis.sql.values import GraphNode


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
