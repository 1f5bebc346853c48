"""Links from what decides a value to the value, kept apart from links to what only picks a table's rows.

They need points that the lineage graph lacks: each table's rows, how often it repeats them, and the fields of
structs that no schema lists. Those extra points are numbered after the graph's own.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Edge
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import IntArray
from analysis.catalog.models import known_inputs
from analysis.graph.derived import Derivation, Statement, is_rebuilt_whole
from analysis.graph.index import Cause, DecidingLinks
from analysis.sql.results import KEYS, REPEATS, ROWS, Dependence, Effect

Place = tuple[str, str]  # A node, and the path of a column in lower case.
ListColumns = Callable[[str], Iterable[tuple[str, int]]]  # Lists a node's columns, with their points.

_AS_VALUES = (Effect.COPY, Effect.VALUE)
_CAUSES = {
    **dict.fromkeys((*_AS_VALUES, Effect.PARTITION), Cause.VALUE),
    **{Effect.JOIN: Cause.JOIN, Effect.SUBQUERY: Cause.SUBQUERY, Effect.UNION: Cause.UNION},
    **{Effect.FILTER: Cause.FILTER, Effect.GROUP: Cause.GROUP_OR_ORDER, Effect.ORDER: Cause.GROUP_OR_ORDER},
    **dict.fromkeys((Effect.AGGREGATE, Effect.IF_RANKED, Effect.IF_SPLIT), Cause.AGGREGATE),
    **dict.fromkeys((Effect.MATCH, Effect.IF_PAIRED), Cause.MATCH),
}
_LONGEST_PATH = 12  # A table that wraps its own struct would otherwise have fields without end.


class _Writer:
    """One statement, with its dependences by output."""

    def __init__(self, statement: Statement) -> None:
        self.tables = {**statement.tables, "": statement.target}
        self.reading = statement.reading.dependences
        self.names_target = bool(statement.reading.target)
        self.formulas, self.opened = dict(self.reading.formulas), set(self.reading.opened)
        self.ranked, self.altered = set(self.reading.ranked), set(self.reading.altered)
        self.found: dict[str, list[Dependence]] = defaultdict(list)
        for each in self.reading.found:
            self.found[each.output].append(each)

    def output_for(self, path: str) -> str | None:
        """Returns the output or field that is the path, or else the nearest around it."""
        return next((each for each in (path, *structs_around(path)) if each in self.formulas), None)

    def copied(self, output: str, exactly: bool = True) -> Place | None:
        """Returns the column that an output copies. Unless `exactly`, it may pass a call such as COALESCE."""
        if exactly and output in self.altered:
            return None
        values = [each for each in self.found.get(output, ()) if each.effect in _AS_VALUES]
        is_copy = len(values) == 1 and values[0].effect is Effect.COPY
        return (self.tables[values[0].table], values[0].column) if is_copy else None


class _Builder:
    def __init__(self, catalog: Catalog, derivation: Derivation, size: int, columns: ListColumns) -> None:
        self._catalog, self._complete, self._size, self._listed = catalog, derivation.complete, size, columns
        self.writers: dict[str, list[_Writer]] = defaultdict(list)
        for statement in derivation.statements:
            self.writers[statement.target].append(_Writer(statement))
        self.extra: dict[Place, int] = {}
        self.links: list[tuple[int, int, int]] = []
        self.replaced: list[int] = []
        self.structs: list[int] = []  # Those whose listed fields are linked one by one.
        self._pending: list[tuple[Place, int]] = []
        self._roots: dict[bool, dict[Place, Place]] = {True: {}, False: {}}
        self._columns, self._fields = cache(self._columns_of), cache(self._fields_of)
        self.is_explained = cache(self._is_explained)
        self._paired = self._paired_tables()

    def build(self) -> None:
        for node, writers in list(self.writers.items()):
            for path, points in self._columns(node).items():
                opens = "." in path or any(path in writer.opened for writer in writers)
                is_made = any(writer.output_for(path) for writer in writers)
                is_replaced = opens and is_made and self.is_explained(node)
                self.replaced += points if is_replaced else []
                self.structs += points if path in self._fields(node) and self.is_explained(node) else []
                for point in points:
                    self._link_column((node, path), point, with_values=is_replaced)
            for writer in writers:
                self._link_rows(node, writer)
        for node, path in _dotted_inputs(self._catalog) if self.writers else ():
            if any(self._has_field(node, struct, path) for struct in structs_around(path)):
                self._points(node, path)
        while self._pending:
            self._link_column(*self._pending.pop(), with_values=True)

    def _has_field(self, node: str, struct: str, path: str) -> bool:
        """Says whether the SQL or the schema that a struct comes from has a field."""
        source, column = self._root((node, struct), exactly=False)
        field = column + path[len(struct) :]
        return field in self._columns(source) or any(
            field in each.formulas for each in self.writers.get(source, ())
        )

    def _columns_of(self, node: str) -> dict[str, list[int]]:
        found = defaultdict(list)
        for name, point in self._listed(node):
            found[name.lower()].append(point)
        return dict(found)

    def _fields_of(self, node: str) -> dict[str, list[int]]:
        """Maps each struct of a table to the points of its listed fields."""
        found: dict[str, list[int]] = defaultdict(list)
        for path, points in self._columns(node).items():
            for struct in structs_around(path):
                found[struct] += points
        return dict(found)

    def _is_explained(self, node: str) -> bool:
        """Says whether SQL that was read accounts for everything that enters the table."""
        upstreams = self._catalog.upstreams
        hops = [Edge(each, node) for each in upstreams(node)]
        jobs = upstreams(node, AssetType.JOB)
        hops += [Edge(table, job) for job in jobs for table in upstreams(job, AssetType.DATASET)]
        return node in self.writers and self._complete.issuperset(hops)

    def _paired_tables(self) -> set[str]:
        """Returns the tables in which a join or a union, there or upstream, may repeat an entity."""
        readers, found = defaultdict(set), set()
        for node, writers in self.writers.items():
            for writer in writers:
                found.update([node] if writer.reading.pairs_rows else [])
                for table in writer.tables.values():
                    readers[table].add(node)
        pending = list(found)
        while pending:
            fresh = readers[pending.pop()] - found
            found |= fresh
            pending += fresh
        return found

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
        is_made = self.is_explained(node) and any(each.output_for(path) for each in self.writers[node])
        if not is_made or path.count(".") > _LONGEST_PATH:
            return [*found, *(point for struct in structs_around(path) for point in columns.get(struct, ()))]
        return found if path in columns else [*found, self._point((node, path))]

    def _link(self, sources: Iterable[int], target: int, cause: Cause | None) -> None:
        self.links += [(source, target, cause) for source in sources if source != target] if cause else []

    def _link_column(self, place: Place, point: int, with_values: bool) -> None:
        """Links a column to what decides it. The lineage graph has the links from its values, unless told."""
        node, path = place
        outputs = [(writer, output) for writer in self.writers[node] if (output := writer.output_for(path))]
        for writer, output in outputs:
            for each in writer.found.get(output, ()):
                if with_values or not each.table or each.effect not in _AS_VALUES:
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

    def _link_rows(self, node: str, writer: _Writer) -> None:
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

    def _cause(self, writer: _Writer, each: Dependence) -> Cause | None:
        node = writer.tables[each.table]
        if each.effect is Effect.IF_RANKED and not self._is_ranked((node, each.column)):
            return None
        if each.effect is Effect.IF_PAIRED and node not in self._paired:
            return None
        if each.effect is Effect.IF_SPLIT:
            pooled = writer.tables.get(each.choices[0][0], "")
            return None if self._holds_key(pooled, {name for _, name in each.choices}) else Cause.AGGREGATE
        if each.choices and all(table in writer.tables for table, _ in each.choices):
            choices = [(writer.tables[table], name) for table, name in each.choices]
            # Copies of one column may still come from different rows of a table that was joined in.
            is_joined = any(table in self._paired for table, _ in choices)
            return self._choosing(list(map(self._root, choices))) or (Cause.MATCH if is_joined else None)
        return _CAUSES[each.effect]

    @cached_property
    def _recorded_keys(self) -> dict[str, list[tuple[str, ...]]]:
        """Maps each table to its schema's primary key, and the keys that assertions on it test."""
        keys: dict[str, list[tuple[str, ...]]] = {}
        for asset in (asset for asset in self._catalog.live() if asset.keys):
            keys.setdefault(self._catalog.node(asset.subject or asset.urn), []).extend(asset.keys)
        return keys

    def _holds_key(self, node: str, columns: set[str]) -> bool:
        """Says whether a table is unique on the columns, by its SQL or by a key that DataHub records."""
        seen = set()
        while node and node not in seen:
            seen.add(node)
            keys = (*self._catalog.unique_keys.get(node, ()), *self._recorded_keys.get(node, ()))
            if any(map(columns.issuperset, keys)):
                return True
            writers = self.writers.get(node, ())
            if len(writers) != 1 or not self.is_explained(node) or not is_rebuilt_whole(self._catalog, node):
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

    def _made(self, writer: _Writer, path: str) -> Place:
        if not (output := writer.output_for(path)):
            return ("", "")  # A column that an INSERT leaves out gets its default.
        return self._root(source) if (source := writer.copied(output)) else ("", writer.formulas[output])

    def _identity(self, root: Place) -> Place:
        """Returns a raw column as it is, and a computed one as its formula."""
        writers = self.writers.get(root[0], ())
        formulas = sorted({each.formulas[root[1]] for each in writers if root[1] in each.formulas})
        return ("", " ".join(formulas)) if formulas else root

    def _root(self, place: Place, exactly: bool = True) -> Place:
        """Follows a column upstream for as long as it is a plain copy."""
        chain, roots = {}, self._roots[exactly]
        while place not in roots and place not in chain:
            chain[place] = True
            sources = {writer.copied(place[1], exactly) for writer in self.writers.get(place[0], ())}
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
        return any(column in writer.ranked for writer in self.writers.get(node, ()))


def _dotted_inputs(catalog: Catalog) -> list[Place]:
    """Returns the inputs of models whose names may be those of fields."""
    models = (node for node in catalog.nodes if urns.entity_type(node) == AssetType.MODEL)
    inputs = (stop for model in models for stop in known_inputs(catalog, model))
    return sorted({(node, column.lower()) for node, column in inputs if "." in column})


def is_of_rows(path: str) -> bool:
    """Says whether an extra point stands for something about a table's rows, and not for a field."""
    return path in (ROWS, REPEATS) or path.startswith(KEYS)


def structs_around(path: str) -> Iterator[str]:
    """Yields the structs around a field, nearest first."""
    while path := path.rpartition(".")[0]:
        yield path


def deciding_links(
    catalog: Catalog, derivation: Derivation, size: int, columns: ListColumns, implied: IntArray
) -> DecidingLinks:
    """`size` is the number of the graph's own points. `implied` pairs structs with what their fields feed."""
    builder = _Builder(catalog, derivation, size, columns)
    builder.build()
    # Only rows that some SQL picks can be handed on, which spares a catalog without SQL any work.
    below = {node for node, path in builder.extra if path == ROWS} | derivation.unread
    pending, hops = sorted(below), list[Edge]()
    while pending:
        node = pending.pop()
        hops += [Edge(each, node) for each in catalog.upstreams(node)] if node in derivation.unread else []
        readers = catalog.downstreams(node)
        hops += [Edge(node, each) for each in readers]
        pending += [each for each in readers if each not in below]
        below.update(readers)
    known = derivation.complete | derivation.commented_out
    builder.link_unexplained((hop for hop in dict.fromkeys(hops) if hop not in known), derivation.unread)
    return DecidingLinks(
        links=np.array(builder.links, dtype=np.int32).reshape(-1),
        owners=np.array([catalog.numbers[node] for node, _ in builder.extra], dtype=np.int32),
        paths=[path for _, path in builder.extra],
        replaced=np.array(sorted(builder.replaced), dtype=np.int32),
        implied=implied[np.isin(implied >> 32, builder.structs)],
    )
