"""Follows the logged queries that write to a table, of which one ingestion may show only some.

DataHub's lineage names one query for each upstream: the last that ran. So two loaders of a table take turns,
with their edges, and that looks just like an edit and its revert. A loader that is only out of sight stays
in the table's `queries`, and its edges stay too.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Sql
from analysis.catalog.packed import PackedColumnEdges
from analysis.catalog.run_history import Loader
from analysis.changes.literals import split, table_stem, tokens
from analysis.changes.parameters import history_of

FindSql = Callable[[str], Sql | None]

_DAY = 86_400_000
_MOST_LOADERS = 24
_FEW_RUNS = 3  # Until a table's loaders have been seen to run this often, there may be more of them.
_ALIKE, _UNLIKE = 0.7, 0.25
_VERBS = ("insert", "merge", "update", "delete", "create", "copy")


@dataclass
class TableLoaders:
    """One table's loaders, as an ingestion finds and leaves them."""

    was: Asset
    sql_before: FindSql
    sql_now: FindSql  # For a query that DataHub no longer has, its last text.
    was_harmed: bool = False  # An edit to it has caused an incident.
    active: set[str] = field(init=False)
    loaders: dict[str, Loader] = field(init=False)
    predecessors: dict[str, str] = field(default_factory=dict)  # The query whose place each new one took.

    def __post_init__(self) -> None:
        self.loaders = {one.query: one for one in self.was.loaders if self.sql_before(one.query)}
        self.active = set(filter(self.sql_before, self.was.queries))
        for query in self.active - self.loaders.keys():
            self.loaders[query] = Loader(query, history_of(self._before(query)).since)

    def follow(self, now: Asset | None) -> Asset:
        """Returns the table with all its loaders. `now` is None if only its queries have run."""
        if now:
            self._relist(set(filter(self.sql_now, now.queries)))
        self._retire()
        ranked = sorted(self.loaders, key=lambda q: (q not in self.active, -self._now(q).ran_at, q))
        listed = {query for query in ranked if self.loaders[query].is_listed}
        self.active &= listed.union(ranked[:_MOST_LOADERS])
        remembered = self.active.union(ranked[:_MOST_LOADERS])
        table = now or self.was
        unseen = self.active - listed
        table = with_edges_read_by(table, self.was, map(self._now, unseen))
        dropped = (set(table.queries) & self.loaders.keys()) - self.active
        table = without_edges_read_by(table, map(self._now, dropped), map(self._now, self.active))
        queries = tuple(sorted(self.active | (set(table.queries) - dropped)))
        return replace(table, queries=queries, loaders=tuple(self.loaders[q] for q in sorted(remembered)))

    def _relist(self, listed: set[str]) -> None:
        absent = self.active - listed
        newcomers = sorted(filter(self._has_run_since_it_left(listed), listed - self.active))
        for query, loader in self.loaders.items():
            self.loaders[query] = replace(loader, is_listed=query in listed)
        # The fingerprint of a query changes with the name of a shard or of a temporary table.
        by_shape = {self._shape(query): query for query in sorted(self.loaders, key=self.active.__contains__)}
        for query in newcomers if self.loaders else ():
            same = query if query in self.loaders else by_shape.pop(self._shape(query), "")
            if same in self.loaders and same != query and (same in absent or same not in self.active):
                self.loaders[query] = replace(self.loaders.pop(same), query=query, is_listed=True)
                self.predecessors[query] = same
                if same in absent:
                    absent.remove(same)
                    self.active = self.active - {same} | {query}
        runs = sum(history_of(sql).runs for query in self.was.queries if (sql := self.sql_before(query)))
        may_have_more = bool(absent) and runs < _FEW_RUNS * len(self.was.queries)
        rivals = [*absent, *(self.active & listed & set(self.was.queries))]
        pairs = [(new, old) for new in newcomers if new not in self.active for old in rivals]
        for new, old in sorted(pairs, key=lambda pair: (-similarity(*map(self._now, pair)), pair)):
            if new not in self.active and old in self.active and self._is_edit(old, new, old in absent):
                self._replace(old, new)
        for query in (query for query in newcomers if query not in self.active):
            is_expected = may_have_more or query in self.loaders or self._ran_before(query)
            stint = self.loaders[query].stint if query in self.loaders else -1
            self.loaders[query] = Loader(query, self._now(query).ran_at, True, is_expected, True, stint)
            self.active.add(query)

    def _has_run_since_it_left(self, listed: set[str]) -> Callable[[str], bool]:
        """Lineage that is patched, or whose window holds an edit, names the old query beside the new."""

        def has_run(query: str) -> bool:
            left = self.loaders.get(query)
            return not (left and listed & self.active and self._now(query).ran_at <= left.left_at)

        return has_run

    def _is_edit(self, old: str, new: str, is_absent: bool) -> bool:
        """Whether the new query is a later version of the old one, and not another loader."""
        was, now = self._now(old), self._now(new)
        if not is_absent:
            # Both ran in this window. An old version is still named for what the new one no longer reads.
            is_older = was.ran_at <= now.ran_at and new not in self.loaders
            return is_older and _tables(now) <= _tables(was) and similarity(was, now) >= _ALIKE
        if are_separate(was, now):
            return False
        if new not in self.loaders:
            return not (self._ran_before(new) and was.ran_at > self._before(old).ran_at)
        # The first return is a revert. If the other has returned too, and as quickly, they take turns.
        leaving, returning = self.loaders[old], self.loaders[new]
        if returning.stint < 0:
            return False  # It had only stopped running.
        stint = max(now.ran_at - leaving.since, 0)
        is_brisk = max(stint, returning.stint) <= 8 * _DAY and min(stint, returning.stint) <= 2 * _DAY
        return self.was_harmed or not (is_brisk and 0 <= leaving.stint <= 2 * stint)

    def _ran_before(self, query: str) -> bool:
        """Whether it ran in the last window too, where lineage named another query in its place."""
        earlier = self.sql_before(query)
        latest = max((sql.ran_at for q in self.was.queries if (sql := self.sql_before(q))), default=0)
        return bool(earlier and latest - 2 * _DAY < earlier.ran_at < self._now(query).ran_at)

    def _replace(self, old: str, new: str) -> None:
        leaving, at = self.loaders[old], self._now(new).ran_at
        stint = self.loaders[new].stint if new in self.loaders else -1
        self.loaders[new] = Loader(new, at, stint=stint)
        self.loaders[old] = Loader(
            old, 0, False, stint=max(at - leaving.since, 0), left_at=self._now(old).ran_at
        )
        self.active = self.active - {old} | {new}
        self.predecessors[new] = old

    def _retire(self) -> None:
        """Drops the loaders that have not run for long while another has. One that ran once was a repair."""
        latest = max((self._now(query).ran_at for query in self.active), default=0)
        for query in sorted(self.active):
            loader, sql = self.loaders[query], self._now(query)
            gap = history_of(sql).longest_gap
            if not loader.is_listed and latest - sql.ran_at > (max(3 * gap, 4 * _DAY) if gap else 8 * _DAY):
                ran_once = loader.is_newcomer and history_of(sql).runs == 1
                self.loaders[query] = Loader(query, 0, False, ran_once, left_at=sql.ran_at)
                self.active.remove(query)

    def _shape(self, query: str) -> tuple[str, ...]:
        return split(self._now(query).text).shape

    def _before(self, query: str) -> Sql:
        return self.sql_before(query) or Sql("")

    def _now(self, query: str) -> Sql:
        return self.sql_now(query) or Sql("")


def similarity(one: Sql, other: Sql) -> float:
    """Returns the share of their pairs of neighbouring tokens that two statements have in common."""
    first, second = (Counter(pairwise(split(sql.text).shape)) for sql in (one, other))
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def are_separate(one: Sql, other: Sql) -> bool:
    """Whether two queries are plainly not versions of each other. Two that each refill the table may be."""
    verbs = {_verb(one), _verb(other)}
    if verbs == {"create"} or "" in verbs:
        return False
    alike, shares_a_source = similarity(one, other), bool(_tables(one) & _tables(other))
    if len(verbs) > 1 and verbs & {"update", "delete"}:
        return True
    # An INSERT that was rewritten as a MERGE has little left of its text.
    return (len(verbs) == 1 and alike < _UNLIKE) if shares_a_source else alike < _ALIKE


def with_edges_read_by(table: Asset, holder: Asset, statements: Iterable[Sql]) -> Asset:
    """Adds those of the holder's edges whose source the statements name."""
    readers = list(map(_names, statements))
    if not readers:
        return table
    edges = {*table.edges, *(edge for edge in holder.edges if _reads(readers, edge.source))}
    columns = {e for e in holder.column_edges if _reads(readers, e.source, e.source_column)}
    packed = PackedColumnEdges.of(sorted({*table.column_edges, *columns}))
    return replace(table, edges=tuple(sorted(edges)), column_edges=packed)


def without_edges_read_by(table: Asset, statements: Iterable[Sql], others: Iterable[Sql]) -> Asset:
    """Drops the edges whose source the statements name, and the others do not."""
    gone = list(map(_names, statements))
    if not gone:
        return table
    staying = list(map(_names, others))

    def stays(source: str, column: str = "") -> bool:
        return _reads(staying, source, column) or not _reads(gone, source, column)

    columns = [edge for edge in table.column_edges if stays(edge.source, edge.source_column)]
    edges = tuple(edge for edge in table.edges if stays(edge.source))
    return replace(table, edges=edges, column_edges=PackedColumnEdges.of(columns))


def _reads(readers: Iterable[Collection[str]], source: str, column: str = "") -> bool:
    table, name = (
        urns.qualified_name(source).rpartition(".")[2].casefold(),
        column.casefold().partition(".")[0],
    )
    return any(table in names and (not name or name in names or "*" in names) for names in readers)


def _names(sql: Sql) -> set[str]:
    """Lists the names in a statement. DataHub knows BigQuery's shards by their base name."""
    words = (word.strip('"`').casefold() for word in tokens(sql.text) if word[0] != "'")
    names = {part for word in words for part in word.split(".")}
    return names | {re.sub(r"_?[#*]$", "", table_stem(name)) for name in names}


def _tables(sql: Sql) -> set[str]:
    """Lists the tables that a statement reads, by the last part of their names."""
    shape, tables = split(sql.text).shape, set()
    for index, word in enumerate(shape[:-1]):
        if word in ("from", "join", "using") and shape[index - 1] != "delete":
            while shape[index + 2 : index + 3] == (".",) and index + 3 < len(shape):
                index += 2
            tables.add(shape[index + 1].strip('"`').casefold().rpartition(".")[2])
    return tables - {"("}


def _verb(sql: Sql) -> str:
    """Returns how the last statement of a script writes. An INSERT OVERWRITE refills, as a CREATE does."""
    shape = split(sql.text.rstrip("; \n")).shape
    start = max((index for index, word in enumerate(shape) if word == ";"), default=0)
    verb = next((word for word in shape[start:] if word in _VERBS), "")
    return "create" if "overwrite" in shape[start:] else verb
