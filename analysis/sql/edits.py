"""The state of one comparison: the edits found so far, and the pairs still to look at."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from analysis.sql.rows import Rows
from analysis.sql.snippets import text_of
from analysis.sql.values import Clause, GraphNode, Named


@dataclass(frozen=True)
class SqlEdit:
    kind: str
    before: str | None
    after: str | None
    summary: str
    old: Sequence[GraphNode] = ()  # Where it sits in each version; what these nodes reach is affected.
    new: Sequence[GraphNode] = ()
    column: str | None = None
    of_item: bool = False  # It changes an item of a select list, whose name goes before the summary.


@dataclass
class Search:
    dialect: str | None
    edits: list[SqlEdit] = field(default_factory=list)
    rows: deque[tuple[Rows, Rows]] = field(default_factory=deque)
    items: deque[tuple[Named, Named]] = field(default_factory=deque)
    swapped_tables: set[tuple[str, str]] = field(default_factory=set)
    shaped: set[tuple[Rows, Rows]] = field(default_factory=set)
    # Unions that only one version has, with the position of the branch that is the whole of the other.
    lone_branches: dict[Rows, int] = field(default_factory=dict)
    rejoined: bool = False  # Whether joins differ, which explains why a value takes another route.
    # The keys of a DISTINCT follow the list: a column that comes or goes is one edit, not two.
    column_keys: dict[str, list[Clause]] = field(default_factory=dict)
    _queued: set[tuple[GraphNode, GraphNode]] = field(default_factory=set)
    _texts: dict[int, str] = field(default_factory=dict)

    def compare_rows(self, old: Rows | None, new: Rows | None) -> None:
        if old and new and old.digest != new.digest and self._is_new(old, new):
            self.rows.append((old, new))

    def compare_items(self, old: Named, new: Named) -> None:
        if old.digest != new.digest and self._is_new(old, new):
            self.items.append((old, new))

    def text(self, tree: exp.Expr | None) -> str:
        if id(tree) not in self._texts:
            self._texts[id(tree)] = text_of(tree, self.dialect)
        return self._texts[id(tree)]

    def _is_new(self, old: GraphNode, new: GraphNode) -> bool:
        known = (old, new) in self._queued
        self._queued.add((old, new))
        return not known
