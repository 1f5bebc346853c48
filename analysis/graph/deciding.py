"""Links from what decides a value to the value, kept apart from links to what only picks a table's rows.

They need points that the lineage graph lacks: each table's rows, how often it repeats them, and the fields of
structs that no schema lists. Those extra points are numbered after the graph's own.
"""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Edge
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import IntArray
from analysis.catalog.models import known_inputs
from analysis.graph.derived import Derivation, is_rebuilt_whole
from analysis.graph.index import Cause, DecidingLinks, Index
from analysis.graph.writers import AS_VALUES, Place, Writer, Writers, structs_around
from analysis.sql.results import KEYS, REPEATS, ROWS, Dependence, Effect

_CAUSES = {
    **dict.fromkeys((*AS_VALUES, Effect.PARTITION), Cause.VALUE),
    **{Effect.JOIN: Cause.JOIN, Effect.SUBQUERY: Cause.SUBQUERY, Effect.UNION: Cause.UNION},
    **{Effect.FILTER: Cause.FILTER, Effect.GROUP: Cause.GROUP_OR_ORDER, Effect.ORDER: Cause.GROUP_OR_ORDER},
    **dict.fromkeys((Effect.AGGREGATE, Effect.IF_RANKED, Effect.IF_SPLIT), Cause.AGGREGATE),
    **dict.fromkeys((Effect.MATCH, Effect.IF_PAIRED), Cause.MATCH),
}
_LONGEST_PATH = 12  # A table that wraps its own struct would otherwise have fields without end.


class Scope(NamedTuple):
    """The nodes to link, which include all that is below them, and the extra points that the others have."""

    nodes: Collection[str]
    extra: Sequence[Place] = ()


class _Builder:
    def __init__(self, catalog: Catalog, derivation: Derivation, index: Index, scope: Scope) -> None:
        self._catalog, self._index, self._size, self._nodes = catalog, index, index.size, scope.nodes
        self.writers = Writers(catalog, derivation, scope.nodes)
        self.extra: dict[Place, int] = dict(zip(scope.extra, count(index.size)))
        self.links = array("i")
        self.replaced: list[int] = []
        self._pending: list[tuple[Place, int]] = []
        self._roots: dict[bool, dict[Place, Place]] = {True: {}, False: {}}
        self._columns, self._fields = cache(self._columns_of), cache(self._fields_of)

    def build(self) -> None:
        for node in self.writers.written:
            writers = self.writers[node]
            for path, points in self._columns(node).items():
                opens = "." in path or any(path in writer.opened for writer in writers)
                is_made = any(writer.output_for(path) for writer in writers)
                is_replaced = opens and is_made and self.writers.is_explained(node)
                self.replaced += points if is_replaced else []
                for point in points:
                    self._link_column((node, path), point, with_values=is_replaced)
            for writer in writers:
                self._link_rows(node, writer)
        for node, path in _dotted_inputs(self._catalog, self._nodes):
            if any(self._has_field(node, struct, path) for struct in structs_around(path)):
                self._points(node, path)
        while self._pending:
            self._link_column(*self._pending.pop(), with_values=True)

    def is_opened_struct(self, point: int) -> bool:
        """Says whether it is a struct whose listed fields are linked one by one."""
        column = point - 2 * len(self._catalog.nodes)
        node = self._catalog.nodes[int(np.searchsorted(self._index.first_column, column, side="right")) - 1]
        path = self._index.names[self._index.name_of[column]].lower()
        return path in self._fields(node) and self.writers.is_explained(node)

    def _has_field(self, node: str, struct: str, path: str) -> bool:
        """Says whether the SQL or the schema that a struct comes from has a field."""
        source, column = self._root((node, struct), exactly=False)
        field = column + path[len(struct) :]
        return field in self._columns(source) or any(field in each.formulas for each in self.writers[source])

    def _columns_of(self, node: str) -> dict[str, list[int]]:
        found = defaultdict(list)
        index, number = self._index, self._catalog.numbers[node]
        start, stop = index.first_column[number : number + 2].tolist()
        for point, name in enumerate(
            index.name_of[start:stop].tolist(), 2 * len(self._catalog.nodes) + start
        ):
            found[index.names[name].lower()].append(point)
        return dict(found)

    def _fields_of(self, node: str) -> dict[str, list[int]]:
        """Maps each struct of a table to the points of its listed fields."""
        found: dict[str, list[int]] = defaultdict(list)
        for path, points in self._columns(node).items():
            for struct in structs_around(path):
                found[struct] += points
        return dict(found)

    def _point(self, place: Place) -> int:
        if place not in self.extra:
            self.extra[place] = self._size + len(self.extra)
            self._pending += [] if is_of_rows(place[1]) else [(place, self.extra[place])]
        return self.extra[place]

    def _points(self, node: str, path: str) -> list[int]:
        """Returns the points that are read by reading a column or a field."""
        if is_of_rows(path):
            return [self._point((node, path))]
        columns = self._columns(node)
        found = [*columns.get(path, ()), *self._fields(node).get(path, ())]
        if "." not in path:
            return found
        is_made = self.writers.is_explained(node) and any(
            each.output_for(path) for each in self.writers[node]
        )
        if not is_made or path.count(".") > _LONGEST_PATH:
            return [*found, *(point for struct in structs_around(path) for point in columns.get(struct, ()))]
        return found if path in columns else [*found, self._point((node, path))]

    def _link(self, sources: Iterable[int], target: int, cause: Cause | None) -> None:
        for source in sources if cause else ():
            self.links.extend((source, target, cause or 0) if source != target else ())

    def _link_column(self, place: Place, point: int, with_values: bool) -> None:
        """Links a column to what decides it. The lineage graph has the links from its values, unless told."""
        node, path = place
        outputs = [(writer, output) for writer in self.writers[node] if (output := writer.output_for(path))]
        for writer, output in outputs:
            for each in writer.found.get(output, ()):
                if with_values or not each.table or each.effect not in AS_VALUES:
                    column = each.column + (path[len(output) :] if each.effect is Effect.COPY else "")
                    self._link(
                        self._points(writer.tables[each.table], column), point, self._cause(writer, each)
                    )
        # Statements that each fill part of a table are the branches of a union.
        loads = [each for each in self.writers[node] if each.names_target and each.reading.adds_rows]
        if len(loads) > 1 and (cause := self._choosing([self._made(each, path) for each in loads])):
            for writer in loads:
                for each in writer.found.get(ROWS, ()):
                    sources = self._points(writer.tables[each.table], each.column)
                    self._link(sources, point, (own := self._cause(writer, each)) and max(own, cause))

    def _link_rows(self, node: str, writer: Writer) -> None:
        for output in filter(is_of_rows, list(writer.found)):
            for each in writer.found.get(output, ()):
                cause = self._cause(writer, each)
                if cause and cause < Cause.AGGREGATE:
                    is_needed = output == each.column == ROWS and each.table in writer.reading.population
                    cause = Cause.POPULATION if is_needed else Cause.ROWS
                sources = self._points(writer.tables[each.table], each.column)
                self._link(sources, self._point((node, output)), cause)

    def link_unexplained(self, hops: Iterable[Edge], unread: set[str]) -> None:
        """Hands rows on where no SQL says otherwise. SQL that was not understood may filter on any column."""
        numbers = self._catalog.numbers
        for source, target in hops:
            self._link([self._point((source, ROWS))], self._point((target, ROWS)), Cause.POPULATION)
            if target in unread:
                sources = [2 * numbers[source], self._point((source, ROWS))]
                self._link(sources, 2 * numbers[target] + 1, Cause.UNREAD_SQL)

    def _cause(self, writer: Writer, each: Dependence) -> Cause | None:
        node = writer.tables[each.table]
        if each.effect is Effect.IF_RANKED and not self._is_ranked((node, each.column)):
            return None
        if each.effect is Effect.IF_PAIRED and not self.writers.is_paired(node):
            return None
        if each.effect is Effect.IF_SPLIT:
            pooled = writer.tables.get(each.choices[0][0], "")
            return None if self._holds_key(pooled, {name for _, name in each.choices}) else Cause.AGGREGATE
        if each.choices and all(table in writer.tables for table, _ in each.choices):
            choices = [(writer.tables[table], name) for table, name in each.choices]
            # Copies of one column may still come from different rows of a table that was joined in.
            is_joined = any(self.writers.is_paired(table) for table, _ in choices)
            return self._choosing(list(map(self._root, choices))) or (Cause.MATCH if is_joined else None)
        return _CAUSES[each.effect]

    def _holds_key(self, node: str, columns: set[str]) -> bool:
        """Says whether a table is unique on the columns, by its SQL or by a key that DataHub records."""
        seen = set()
        while node and node not in seen:
            seen.add(node)
            keys = (*self._catalog.unique_keys.get(node, ()), *self._catalog.recorded_keys.get(node, ()))
            if any(map(columns.issuperset, keys)):
                return True
            writers = self.writers[node]
            if (
                len(writers) != 1
                or not self.writers.is_explained(node)
                or not is_rebuilt_whole(self._catalog, node)
            ):
                break
            [writer] = writers
            if writer.reading.pairs_rows or len(writer.reading.population) != 1:
                break
            node = writer.tables[writer.reading.population[0]]
            columns = {copy[1] for copy in map(writer.copied, columns) if copy and copy[0] == node}
        return False

    def _choosing(self, choices: Sequence[Place]) -> Cause | None:
        """Says what a choice between values decides. Separate raw tables may hold other people."""
        roots = {self._identity(each) for each in choices}
        if len(roots) == 1:
            return None
        tables = {node for node, _ in roots}
        return Cause.MATCH if "" not in tables and len(tables) == len(roots) else Cause.UNION

    def _made(self, writer: Writer, path: str) -> Place:
        if not (output := writer.output_for(path)):
            return ("", "")  # A column that an INSERT leaves out gets its default.
        return self._root(source) if (source := writer.copied(output)) else ("", writer.formulas[output])

    def _identity(self, root: Place) -> Place:
        """Returns a raw column as it is, and a computed one as its formula."""
        writers = self.writers[root[0]]
        formulas = sorted({each.formulas[root[1]] for each in writers if root[1] in each.formulas})
        return ("", " ".join(formulas)) if formulas else root

    def _root(self, place: Place, exactly: bool = True) -> Place:
        """Follows a column upstream for as long as it is a plain copy."""
        chain, roots = {}, self._roots[exactly]
        while place not in roots and place not in chain:
            chain[place] = True
            sources = {writer.copied(place[1], exactly) for writer in self.writers[place[0]]}
            if len(sources) != 1 or not (source := sources.pop()):
                break
            if any(place[1] in writer.ranked for writer in self.writers[place[0]]):
                break
            place = source
        root = roots.get(place, place)
        roots.update(dict.fromkeys(chain, root))
        return root

    def _is_ranked(self, place: Place) -> bool:
        node, column = self._root(place, exactly=False)
        return any(column in writer.ranked for writer in self.writers[node])


def _dotted_inputs(catalog: Catalog, nodes: Iterable[str]) -> list[Place]:
    """Returns the inputs of models whose names may be those of fields."""
    models = (node for node in nodes if urns.entity_type(node) == AssetType.MODEL)
    inputs = (stop for model in models for stop in known_inputs(catalog, model))
    return sorted({(node, column.lower()) for node, column in inputs if "." in column})


def is_of_rows(path: str) -> bool:
    """Says whether an extra point stands for something about a table's rows, and not for a field."""
    return path in (ROWS, REPEATS) or path.startswith(KEYS)


def deciding_links(
    catalog: Catalog, derivation: Derivation, index: Index, implied: IntArray, scope: Scope | None = None
) -> DecidingLinks:
    """Links all nodes, or those in the scope. `implied` pairs structs with what their fields feed."""
    scope = scope or Scope(catalog.numbers)
    builder, inside = _Builder(catalog, derivation, index, scope), scope.nodes
    builder.build()
    # Only rows that some SQL picks can be handed on, which spares a catalog without SQL any work.
    near = {*inside, *(each for node in inside for each in catalog.upstreams(node))} if scope.extra else None
    below = {
        node for node, path in builder.extra if path == ROWS and (near is None or node in near)
    } | derivation.unread
    pending, hops = sorted(below), list[Edge]()
    while pending:
        node = pending.pop()
        hops += [Edge(each, node) for each in catalog.upstreams(node)] if node in derivation.unread else []
        readers = [each for each in catalog.downstreams(node) if each in inside]
        hops += [Edge(node, each) for each in readers]
        pending += [each for each in readers if each not in below]
        below.update(readers)
    known = derivation.complete | derivation.commented_out
    unexplained = (hop for hop in dict.fromkeys(hops) if hop not in known and hop.target in inside)
    builder.link_unexplained(unexplained, derivation.unread)
    structs = list(filter(builder.is_opened_struct, np.unique(implied >> 32).tolist()))
    return DecidingLinks(
        links=np.asarray(builder.links, dtype=np.int32),
        owners=np.array([catalog.numbers[node] for node, _ in builder.extra], dtype=np.int32),
        paths=[path for _, path in builder.extra],
        replaced=np.array(sorted(builder.replaced), dtype=np.int32),
        implied=implied[np.isin(implied >> 32, structs)],
    )
