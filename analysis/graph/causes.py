"""The graph as an attribute travels through it: into values, what decides them, and tables' rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from analysis.catalog.assets import PathStep
from analysis.catalog.links import Adjacency, IntArray
from analysis.graph import Graph, Link, Walk
from analysis.graph.deciding import is_of_rows
from analysis.graph.index import Cause, pair
from analysis.graph.walks import DirectedLinks, walk
from analysis.graph.writers import structs_around
from analysis.sql.results import ROWS

_PICKS_ROWS = Cause.POPULATION | Cause.ROWS
DECIDES = Cause(Cause.AGGREGATE - 1) & ~Cause.TABLE
MAY_DECIDE = Cause.AGGREGATE | Cause.MATCH | Cause.UNREAD_SQL
_HOW = {
    Cause.ROWS: "a filter in {}",
    Cause.JOIN: "a join in {}",
    Cause.SUBQUERY: "a subquery in {}",
    Cause.UNION: "the branches of a union in {}",
    Cause.FILTER: "the rows that {} totals or updates",
    Cause.GROUP_OR_ORDER: "a grouping or sort key in {}",
    Cause.AGGREGATE: "the rows that {} aggregates or ranks",
    Cause.MATCH: "the way that {} matches rows",
    Cause.UNREAD_SQL: "SQL in {} that could not be read in full",
}


class CauseGraph:
    """The lineage graph's points, and after them the extra points that `deciding` describes."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._deciding, self._size = graph, graph.index.deciding, len(graph.owner)
        self._extra: dict[int, dict[str, int]] = defaultdict(dict)
        self._fields = cache(self._fields_of)
        owners = self._deciding.owners.tolist()
        for point, (number, path) in enumerate(zip(owners, self._deciding.paths, strict=True), self._size):
            self._extra[number][path] = point

    def walk(self, starts: Sequence[int], causes: Cause, closed: Iterable[int] = ()) -> Walk:
        return walk(self._ways, starts, Link(int(causes)), closed)

    def describe(self, point: int) -> PathStep:
        if point < self._size:
            return PathStep(*self.graph.describe(point))
        node, path = self._deciding.owners[point - self._size], self._deciding.paths[point - self._size]
        return PathStep(self.graph.nodes[node], "" if is_of_rows(path) else path)

    def nodes_reached(self, walked: Walk) -> list[int]:
        """Returns the numbers of the nodes whose columns or rows a walk reached."""
        extra = walked.points[walked.points >= self._size] - self._size
        owners = self._deciding.owners[extra[extra < len(self._deciding.paths)]]
        return [*self.graph.reached_nodes(walked).tolist(), *owners.tolist()]

    def rows(self, urn: str) -> list[int]:
        """Returns the point that stands for which rows a table has, if any SQL bears on that."""
        point = self._extra.get(self.graph.number(urn), {}).get(ROWS)
        return [] if point is None else [point]

    def points(self, urn: str, column: str) -> list[int]:
        """Returns the points of a column, or of a field that only the SQL shows."""
        field = self._extra.get(self.graph.number(urn), {}).get(column.lower())
        return self.graph.points(urn, column) or ([] if field is None else [field])

    def extra_points(self, urn: str) -> list[int]:
        return list(self._extra.get(self.graph.number(urn), {}).values())

    def fields(self, point: int) -> list[int]:
        """Returns the points of a struct's fields, whether or not a schema lists them."""
        node, column = self.describe(point)
        if not column or not self._has_fields:
            return []
        return self._fields(node).get(column.lower(), [])

    def _fields_of(self, node: str) -> dict[str, list[int]]:
        listed = zip(self.graph.column_names(node), self.graph.column_points(node), strict=True)
        found = defaultdict(list)
        for name, point in (*listed, *self._extra.get(self.graph.number(node), {}).items()):
            for struct in structs_around(name.lower()):
                found[struct].append(point)
        return dict(found)

    def population(self, urn: str) -> list[int]:
        """Returns the rows of each table upstream that every row of this one needs a row of."""
        ways = DirectedLinks(
            self._needs, None, self._ways.nodes, self._ways.owner, self._ways.first_column, 0
        )
        return [int(point) for point in walk(ways, self.rows(urn), Link(int(Cause.POPULATION)), ()).points]

    def steps(self, trail: Sequence[int]) -> Iterator[tuple[Cause, int]]:
        """Yields the cause of each step that hands no value on, with the point that it leads to."""
        across = self._ways.across
        for source, target in pairwise(trail):
            row = across.row(source)
            for kind in across.kinds[row][across.targets[row] == target].tolist():
                if kind > Cause.TABLE:
                    yield Cause(kind), target

    def how(self, trail: Sequence[int]) -> str:
        """Describes a way by its first step that hands no value on, and by its least sure one."""
        steps = [(cause, point) for cause, point in self.steps(trail) if cause in _HOW]
        if not steps:
            return ""
        weakest = max(steps, key=lambda step: (step[0] in MAY_DECIDE, step[0] not in _PICKS_ROWS))
        name = self.graph.catalog.name
        told = (_HOW[cause].format(name(self.describe(point).urn)) for cause, point in (steps[0], weakest))
        return ", then ".join(dict.fromkeys(told))

    @cached_property
    def _has_fields(self) -> bool:
        return any("." in name for names in (self.graph.index.names, self._deciding.paths) for name in names)

    @cached_property
    def _needs(self) -> Adjacency:
        sources, targets, kinds = self._deciding.links.reshape(-1, 3).T
        kept = kinds == Cause.POPULATION
        return Adjacency.of(
            len(self._ways.owner), targets[kept], sources[kept], kinds[kept].astype(np.uint16)
        )

    @cached_property
    def _ways(self) -> DirectedLinks:
        index = self.graph.index
        # A walk takes each column to its table. The extra points lead instead to one that has no links.
        nowhere = (self._size + len(self._deciding.paths)) // 2 + 1
        size = 2 * nowhere + 2
        owner = np.concatenate([self.graph.owner, np.full(size - self._size, nowhere, dtype=np.int32)])
        sources, targets, kinds = _values_of(index.across)
        kept = ~np.isin(targets, self._deciding.replaced) | (kinds == Cause.TABLE)
        kept &= ~np.isin(pair(sources, targets), self._deciding.implied)
        more = self._deciding.links.reshape(-1, 3).T
        links = zip((sources[kept], targets[kept], kinds[kept]), more, strict=True)
        sources, targets, kinds = map(np.concatenate, links)
        across = Adjacency.of(size, sources, targets, kinds.astype(np.uint16))
        within = index.within and Adjacency.of(size, *_values_of(index.within))
        return DirectedLinks(across, within, self.graph.catalog.flows, owner, index.first_column, 1)


def _values_of(links: Adjacency) -> tuple[IntArray, IntArray, IntArray]:
    """Returns the source, target and cause of each link that hands a value on, or may do so."""
    kept = links.kinds <= Link.UNRECORDED
    causes = np.where(links.kinds[kept] == Link.TABLE, Cause.TABLE, Cause.VALUE).astype(np.uint16)
    return links.sources[kept], links.targets[kept], causes
