"""Walks two versions of one expression side by side, to the places where they themselves differ.

A difference inside a column that the expression only reads is queued, to be told where it was made.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from analysis.sql.algorithms import paired, reachable
from analysis.sql.edits import Search
from analysis.sql.rows import Rows
from analysis.sql.values import UNORDERED, InputColumn, Named, Routed, Value, beneath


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
            within = (*pair.within, (was.core, now.core))
            pending += [Mismatch(a, b, within) for a, b in reversed(operands)]
    for each in found:
        follow_reads([each.old], [each.new], search)
    return found


def same_item(old: Sequence[Named], new: Sequence[Named], search: Search) -> tuple[Named, Named] | None:
    """Finds the innermost select item that both versions pass through, by its CTE if that kept its name."""
    was, now = ({(item.name.lower(), item.place): item for item in items} for items in (old, new))
    for key, item in reversed(was.items()):
        if key in now and search.text(item.tree) != search.text(now[key].tree):
            return item, now[key]
    by_name = {item.name.lower(): item for item in new}
    shared = [item for item in old if item.name.lower() in by_name]
    return (shared[-1], by_name[shared[-1].name.lower()]) if shared else None


def follow_reads(old: Iterable[Value], new: Iterable[Value], search: Search) -> None:
    """Compares the columns that two expressions read, where the expressions no longer line up."""
    read = _items_read(old), _items_read(new)
    pairs, _, _ = paired(*read, lambda item: item.digest, lambda item: (item.name.lower(), item.place))
    for was, now in pairs:
        if was.digest != now.digest and (items := same_item(peeled(was).items, peeled(now).items, search)):
            search.compare_items(*items)


def branch_pairs(old: Rows, new: Rows) -> tuple[list[tuple[int, int]], list[int], list[int]]:
    """Pairs the branches of two unions by position."""
    pairs, gone, added = paired(
        enumerate(old.others),
        enumerate(new.others),
        lambda branch: branch[1].digest,
        lambda branch: branch[1].origin,
        last_two=True,
    )
    return [(a[0], b[0]) for a, b in pairs], [i for i, _ in gone], [i for i, _ in added]


def _lone_branches(old: Value, new: Value, search: Search) -> list[Value | None]:
    """Returns, for a column of a union that one version lacks, its value in the branch that both have."""
    branches = [
        value.operands[search.lone_branches[value.rows]]
        if value.op == "union" and value.rows in search.lone_branches
        else None
        for value in (old, new)
    ]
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


def _items_read(values: Iterable[Value]) -> Iterator[Named]:
    below = reachable(values, lambda value: () if isinstance(value, Named) else value.operands)
    return (value for value in below if isinstance(value, Named))


def _operand_pairs(old: Value, new: Value, search: Search) -> list[tuple[Value, Value]] | None:
    """Pairs the operands of two values, or returns None if they are different operations."""
    if old.op != new.op:
        return None
    if isinstance(old, InputColumn) and isinstance(new, InputColumn):
        moved = (old.table, new.table) in search.swapped_tables
        return [] if moved and old.column.lower() == new.column.lower() else None
    if old.op == "union" and old.rows and new.rows:
        return [(old.operands[a], new.operands[b]) for a, b in branch_pairs(old.rows, new.rows)[0]]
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
