"""Walks two versions of one expression side by side, to the places where they themselves differ.

A difference inside a column that the expression only reads is queued, to be told where it was made.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from analysis.sql.algorithms import paired, reachable
from analysis.sql.edits import BranchPairs, Search
from analysis.sql.rows import Rows
from analysis.sql.statements import SqlModel
from analysis.sql.values import UNORDERED, GraphNode, InputColumn, Named, Routed, Value, beneath


class Mismatch(NamedTuple):
    old: Value
    new: Value
    within: tuple[tuple[Value, Value], ...]  # The pairs around it, outermost first.


class Peeled(NamedTuple):
    core: Value
    items: list[Named]  # The select items that hand it on, outermost first.
    routes: list[str]


def peeled(value: Value) -> Peeled:
    items, routes = [], []
    while isinstance(value, Named | Routed):
        if isinstance(value, Named):
            items.append(value)
        else:
            routes.append(value.op)
        value = value.operands[0]
    return Peeled(value, items, routes)


def inputs_of(values: Iterable[Value]) -> frozenset[tuple[str, str]]:
    return frozenset((each.table, each.column) for each in beneath(values) if isinstance(each, InputColumn))


def mismatches(old: Value, new: Value, search: Search) -> list[Mismatch]:
    found = []
    pending = [Mismatch(old, new, ())]
    seen = set()
    while pending:
        pair = pending.pop()
        if pair.old.digest == pair.new.digest or pair[:2] in seen:
            continue
        seen.add(pair[:2])
        was, now = peeled(pair.old), peeled(pair.new)
        if was.routes != now.routes and not (search.rejoined or search.swapped_tables):
            if items := same_item(*_before_the_fork(pair.old, pair.new), search):
                search.compare_items(*items)
            else:
                found.append(pair)
        elif was.core.digest == now.core.digest:
            continue
        elif was.core.op != now.core.op and (branches := _lone_branches(was.core, now.core, search)):
            pending.append(Mismatch(branches[0] or pair.old, branches[1] or pair.new, pair.within))
        elif items := same_item(was.items, now.items, search):
            search.compare_items(*items)
        elif (operands := _operand_pairs(was.core, now.core, search)) is None:
            found.append(pair)
        else:
            search.compare_rows(was.core.rows, now.core.rows)
            if was.core.op == "subquery" and was.core.rows and now.core.rows:
                _note_swap(was.core.rows, now.core.rows, search)
            within = (*pair.within, (was.core, now.core))
            pending += [Mismatch(a, b, within) for a, b in reversed(operands)]
    for each in found:
        follow_reads([each.old], [each.new], search)
    return found


def _note_swap(old: Rows, new: Rows, search: Search) -> None:
    """Notes that a subquery reads another table, before its columns are compared."""
    if old.origin != new.origin and len(old.origins) == len(new.origins) == 1:
        search.swapped_tables |= {
            (a, b) for a in old.tables or old.origins for b in new.tables or new.origins
        }


def same_item(old: Sequence[Named], new: Sequence[Named], search: Search) -> tuple[Named, Named] | None:
    """Finds the innermost select item that both versions pass through, by its CTE if that kept its name."""
    old, new = ([item for item in items if not search.is_in_subquery(item)] for items in (old, new))
    was, now = ({(item.name.lower(), item.place): item for item in items} for items in (old, new))
    for key, item in reversed(was.items()):
        if key in now and search.text(item.tree) != search.text(now[key].tree):
            return item, now[key]
    by_name = {item.name.lower(): item for item in new}
    shared = [item for item in old if item.name.lower() in by_name]
    return (shared[-1], by_name[shared[-1].name.lower()]) if shared else None


def follow_reads(old: Iterable[Value], new: Iterable[Value], search: Search) -> None:
    """Compares the columns that two expressions read, where the expressions no longer line up."""
    read = _items_read(old, search), _items_read(new, search)
    pairs, _, _ = paired(*read, lambda item: item.digest, lambda item: (item.name.lower(), item.place))
    for was, now in pairs:
        if was.digest != now.digest and (items := same_item(peeled(was).items, peeled(now).items, search)):
            search.compare_items(*items)


def branch_contents(*models: SqlModel) -> dict[Rows, list[frozenset[str]]]:
    """Finds, for each union in the models, the digests of the values that each of its branches selects."""
    starts: list[GraphNode] = [node for model in models for node in (model.rows, *model.outputs.values())]
    columns: dict[Rows, list[list[str]]] = {}
    for node in reachable(starts, lambda node: (used for used, _ in node.uses)):
        if isinstance(node, Value) and node.op == "union" and node.rows:
            columns.setdefault(node.rows, []).append([cell.digest for cell in node.operands])
    return {union: list(map(frozenset, zip(*cells, strict=True))) for union, cells in columns.items()}


def branch_pairs(old: Rows, new: Rows, search: Search) -> BranchPairs:
    """Pairs the branches of two unions by their rows and what they select, and failing that in order."""

    def branches(union: Rows) -> Iterator[tuple[int, Rows, frozenset[str]]]:
        contents = search.branch_contents.get(union)
        return ((i, rows, contents[i] if contents else frozenset()) for i, rows in enumerate(union.others))

    if (old, new) not in search.branch_pairs:
        was, now = list(branches(old)), list(branches(new))
        # If an edit touched most branches, one that still reads like another does so by chance.
        alike = paired(was, now, lambda branch: (branch[1].digest, branch[2]))
        in_order = [a[1].digest for a in was] == [b[1].digest for b in now] and len(alike[1]) > 1
        pairs, gone, added = ([], was, now) if in_order else alike
        more, gone, added = paired(
            gone, added, lambda branch: branch[1].digest, lambda branch: branch[1].origin, last_two=True
        )
        positions = sorted((a[0], b[0]) for a, b in (*pairs, *more))
        search.branch_pairs[old, new] = positions, [each[0] for each in gone], [each[0] for each in added]
    return search.branch_pairs[old, new]


def _lone_branches(old: Value, new: Value, search: Search) -> list[Value | None]:
    """Returns, for a column of a union that one version lacks, its value in the branch that both have."""

    def branch(value: Value, other: Value) -> Value | None:
        if value.op != "union" or value.rows not in search.lone_branches:
            return None
        same = (cell for cell in value.operands if cell.digest == other.digest)
        return next(same, value.operands[search.lone_branches[value.rows]])

    branches = [branch(old, new), branch(new, old)]
    return branches if any(branches) else []


def _before_the_fork(old: Value, new: Value) -> tuple[list[Named], list[Named]]:
    """Returns the select items that two values pass through before they take different sides of a join."""
    passed: tuple[list[Named], list[Named]] = ([], [])
    values = [old, new]
    while True:
        for side, items in enumerate(passed):
            while isinstance(item := values[side], Named):
                items.append(item)
                values[side] = item.operands[0]
        if not isinstance(values[0], Routed) or values[0].op != values[1].op:
            return passed
        values = [value.operands[0] for value in values]


def _items_read(values: Iterable[Value], search: Search) -> Iterator[Named]:
    def is_column(value: Value) -> bool:
        return isinstance(value, Named) and not search.is_in_subquery(value)

    below = reachable(values, lambda value: () if is_column(value) else value.operands)
    return (value for value in below if isinstance(value, Named) and is_column(value))


def _operand_pairs(old: Value, new: Value, search: Search) -> list[tuple[Value, Value]] | None:
    """Pairs the operands of two values, or returns None if they are different operations."""
    if old.op != new.op:
        return None
    if isinstance(old, InputColumn) and isinstance(new, InputColumn):
        moved = (old.table, new.table) in search.swapped_tables
        return [] if moved and old.column.lower() == new.column.lower() else None
    if old.op == "union" and old.rows and new.rows:
        return [(old.operands[a], new.operands[b]) for a, b in branch_pairs(old.rows, new.rows, search)[0]]
    if len(old.operands) != len(new.operands):
        return None
    if old.op not in UNORDERED:
        return list(zip(old.operands, new.operands, strict=True))
    pairs, gone, added = paired(
        old.operands,
        new.operands,
        lambda each: each.digest,
        lambda each: inputs_of([each]),
        lambda each: peeled(each).core.op,
    )
    return [*pairs, *zip(gone, added, strict=True)]
