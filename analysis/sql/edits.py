"""The edits that one comparison has found, the pairs still to look at, and how an edit quotes its SQL."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from analysis.sql.rows import Rows
from analysis.sql.values import GraphNode, Named
from analysis.wording import listed

SNIPPET_LENGTH = 80
_LEAD_IN = 30
_LISTED = 3
_HOLDS_ROWS = (exp.Query, exp.From, exp.Join, exp.Lateral, exp.CTE, exp.Create, exp.Insert, exp.Pivot)

# The positions of the branches that two unions share, of those that are gone, and of those that are new.
BranchPairs = tuple[list[tuple[int, int]], list[int], list[int]]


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
    changes_tables: bool = False  # It replaces, adds or removes a table that is read.
    follows_tables: bool = False  # It gives an item its values from other tables.


@dataclass
class Search:
    dialect: str | None
    # For each union, the digests of the values that each of its branches selects.
    branch_contents: Mapping[Rows, Sequence[frozenset[str]]]
    branch_pairs: dict[tuple[Rows, Rows], BranchPairs] = field(default_factory=dict)
    edits: list[SqlEdit] = field(default_factory=list)
    rows: deque[tuple[Rows, Rows]] = field(default_factory=deque)
    items: deque[tuple[Named, Named]] = field(default_factory=deque)
    swapped_tables: set[tuple[str, str]] = field(default_factory=set)
    shaped: set[tuple[Rows, Rows]] = field(default_factory=set)
    # Unions that only one version has, with the position of the branch that is the whole of the other.
    lone_branches: dict[Rows, int] = field(default_factory=dict)
    rejoined: bool = False  # Whether joins differ, which explains why a value takes another route.
    _queued: set[tuple[GraphNode, GraphNode]] = field(default_factory=set)
    _texts: dict[int, str] = field(default_factory=dict)
    _in_subquery: dict[int, bool] = field(default_factory=dict)

    def compare_rows(self, old: Rows | None, new: Rows | None) -> None:
        if old and new and old.digest != new.digest and self._is_new(old, new):
            self.rows.append((old, new))

    def compare_items(self, old: Named, new: Named) -> None:
        if old.digest != new.digest and self._is_new(old, new):
            self.items.append((old, new))

    def text(self, tree: exp.Expr | None) -> str:
        if tree is not None and id(tree) not in self._texts:
            text = tree.sql(self.dialect, comments=False, unsupported_level=ErrorLevel.IGNORE)
            self._texts[id(tree)] = text.strip()
        return self._texts.get(id(tree), "")

    def is_in_subquery(self, item: Named) -> bool:
        """Says whether an item belongs to a subquery that stands for a value, and so is no column."""
        climbed, node = [], item.tree
        while node is not None and id(node) not in self._in_subquery:
            climbed.append(node)
            holds_rows = isinstance(node.parent, _HOLDS_ROWS) and node.arg_key not in ("expressions", "on")
            if isinstance(node, exp.Query) and node.parent and not holds_rows:
                self._in_subquery[id(node)] = True
            else:
                node = node.parent
        found = node is not None and self._in_subquery[id(node)]
        self._in_subquery.update(dict.fromkeys(map(id, climbed), found))
        return found

    def _is_new(self, old: GraphNode, new: GraphNode) -> bool:
        known = (old, new) in self._queued
        self._queued.add((old, new))
        return not known


def code(text: str, start: int = 0) -> str:
    """Puts text between backticks, and drops BigQuery's, which would end them early."""
    text = _flat(text)
    text = "…" + text[start:] if start else text
    return f"`{text if len(text) <= SNIPPET_LENGTH else text[: SNIPPET_LENGTH - 1].rstrip() + '…'}`"


def became(before: str, after: str) -> str:
    """Words a change of text. Long texts are clipped around the place where they first differ."""
    old, new = _flat(before), _flat(after)
    shorter = min(len(old), len(new))
    same = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    start = 0
    if max(len(old), len(new)) > SNIPPET_LENGTH and same > SNIPPET_LENGTH - _LEAD_IN:
        start = old.find(" ", same - _LEAD_IN, same) + 1 or same - _LEAD_IN
    return f"{code(old, start)} became {code(new, start)}"


def listing(names: Iterable[str]) -> str:
    shown = [code(name) for name in names]
    if len(shown) > _LISTED:
        shown = [*shown[: _LISTED - 1], f"{len(shown) - _LISTED + 1:,} more"]
    return listed(shown, _LISTED) or "no column"


def short_names(before: str, after: str) -> tuple[str, str]:
    """Shortens two tables' names to the last parts that tell them apart."""
    old, new = before.split("."), after.split(".")
    length = next((n for n in range(1, len(old) + 1) if old[-n:] != new[-n:]), len(new))
    return ".".join(old[-length:]), ".".join(new[-length:])


def _flat(text: str) -> str:
    return " ".join(text.replace("`", "").split())
