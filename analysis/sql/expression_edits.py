"""What happened to the expressions of a query: the items of its select lists, and its conditions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.algorithms import paired
from analysis.sql.alignment import Mismatch, follow_reads, inputs_of, mismatches, peeled
from analysis.sql.edits import Search, SqlEdit, became, code, listing
from analysis.sql.names import is_unnamed
from analysis.sql.parsing import bare, column_names
from analysis.sql.values import Clause, InputColumn, Named, Value

Pairs = list[tuple[Clause, Clause]]
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ, exp.Between)
_BRANCHES = (exp.Case, exp.If, exp.Query)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+\-Z ]+)?")


def compare_items(old: Named, new: Named, search: Search) -> None:
    found = mismatches(old.operands[0], new.operands[0], search)
    if not found:
        return

    def note(kind: str, before: str, after: str, summary: str, follows_tables: bool = False) -> None:
        edit = SqlEdit(kind, before, after, summary, [old], [new], new.name, of_item=True)
        search.edits.append(replace(edit, follows_tables=follows_tables))

    if moved := _thresholds(found):
        for each in moved:
            before, after = each.texts(search)
            note("threshold_changed", before, after, f": {became(*map(search.text, each.comparisons))}")
    elif _reads_other_columns(old, new, found, search):
        inputs = inputs_of([old]), inputs_of([new])
        was, now = _labels(*inputs)
        old_tables, new_tables = ({table for table, _ in side} for side in inputs)
        note("column_rewired", ", ".join(was), ", ".join(now), _rewiring(was, now), old_tables != new_tables)
    else:
        before, after = _texts(old, new, found[0], search)
        summary = (
            f": {became(before, after)}"
            if before and after and before != after
            else " is computed in another way"
        )
        note("expression_changed", before, after, summary)


def definition(value: Value, search: Search) -> str:
    """Returns the SQL that computes a value, or the column that it hands on."""
    core, items, _ = peeled(value)
    if isinstance(core, InputColumn) and not is_unnamed(core.column):
        return f"{core.table.rpartition('.')[2]}.{core.column}"
    return search.text((items[-1].tree if items else None) or core.tree)


def _reads_other_columns(old: Value, new: Value, found: Iterable[Mismatch], search: Search) -> bool:
    """Says whether two values read other columns, apart from the namesakes in a table that was swapped."""

    def differ(one: Value, other: Value) -> bool:
        was, now = ({(table.lower(), name.lower()) for table, name in inputs_of([v])} for v in (one, other))
        return was != now and {(successors.get(table, table), name) for table, name in was} != now

    successors = {was.lower(): now.lower() for was, now in sorted(search.swapped_tables)}
    return differ(old, new) and any(differ(each.old, each.new) for each in found)


def _labels(old: frozenset[tuple[str, str]], new: frozenset[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Labels columns with the last part of their table's name, unless two tables share it."""
    tables = {table for table, _ in old | new}
    short = {table: table.rpartition(".")[2] for table in tables}
    names = short if len(set(short.values())) == len(tables) else {table: table for table in tables}
    was, now = (
        sorted(f"{names[table]}.{'?' if is_unnamed(column) else column}" for table, column in side)
        for side in (old, new)
    )
    return was, now


def _rewiring(was: list[str], now: list[str]) -> str:
    gone, added = [name for name in was if name not in now], [name for name in now if name not in was]
    if gone and added:
        return f" now comes from {listing(added)}, not {listing(gone)}"
    if added:
        return f" now {'also ' if was else ''}comes from {listing(added)}"
    return f" no longer comes from {listing(gone)}"


def _texts(old: Named, new: Named, first: Mismatch, search: Search) -> tuple[str, str]:
    def written(item: Named) -> str:
        core, items, _ = peeled(item)
        tree = item.tree or (items[-1].tree if isinstance(core, InputColumn) else None)
        return search.text(tree) or definition(item, search)

    before, after = written(old), written(new)
    if before == after:
        # The edit is in something that the item only names, such as a window or a renamed column.
        inner = definition(first.old, search), definition(first.new, search)
        return inner if all(inner) and inner[0] != inner[1] else (before, after)
    return before, after


def clause_pairs(
    old: Iterable[Clause], new: Iterable[Clause], search: Search
) -> tuple[Pairs, list[Clause], list[Clause]]:
    return paired(
        {each.value.digest: each for each in old}.values(),
        {each.value.digest: each for each in new}.values(),
        lambda each: each.value.digest,
        lambda each: search.text(each.tree),
        lambda each: (each.value.op, _names([each])),
        lambda each: _names([each]),
        lambda each: inputs_of([each.value]),
        last_two=True,
    )


def compare_filters(old: Iterable[Clause], new: Iterable[Clause], search: Search) -> Pairs:
    """Returns the filters that both versions have."""
    pairs, gone, added = clause_pairs(old, new, search)
    kept, altered = [], []
    for was, now in pairs:
        if not (found := mismatches(was.value, now.value, search)):
            kept.append((was, now))
        elif moved := _thresholds(found):
            for threshold in moved:
                before, after = threshold.texts(search)
                # A literal in a column that the filter only names does not show in the filter's own text.
                shown = (was.tree, now.tree) if was.tree != now.tree else threshold.comparisons
                summary = f"the filter {became(*map(search.text, shown))}"
                edit = SqlEdit("threshold_changed", before, after, summary, [was], [now], threshold.column)
                search.edits.append(edit)
        else:
            altered.append((was, now))
    follow_reads((each.value for each in gone), (each.value for each in added), search)
    all_old, all_new = [was for was, _ in altered] + gone, [now for _, now in altered] + added
    if all_old and all_new and (gone or added) and _names(all_old) == _names(all_new):
        # The same columns in another number of parts, as when AND becomes OR.
        _note_filter(all_old, all_new, search)
    else:
        for was, now in altered:
            _note_filter([was], [now], search)
        for each in gone:
            _note_filter([each], [], search)
        for each in added:
            _note_filter([], [each], search)
    return kept


def _names(clauses: Iterable[Clause]) -> frozenset[str]:
    return column_names(*(each.tree for each in clauses))


def _note_filter(old: Sequence[Clause], new: Sequence[Clause], search: Search) -> None:
    before, after = conjunction(old, search), conjunction(new, search)
    if before == after:
        change = f"{code(after)} now tests other values"
    elif before and after:
        change = became(before, after)
    else:
        change = f"{code(before or after)} was {'added' if after else 'removed'}"
    summary = f"the filter {change}"
    search.edits.append(SqlEdit("filter_changed", before or None, after or None, summary, old, new))


def conjunction(clauses: Sequence[Clause], search: Search) -> str:
    return " AND ".join(
        f"({search.text(each.tree)})"
        if len(clauses) > 1 and isinstance(each.tree, exp.Or)
        else search.text(each.tree)
        for each in clauses
    )


class Threshold(NamedTuple):
    literals: tuple[exp.Expr, exp.Expr]
    comparisons: tuple[exp.Expr, exp.Expr]

    def texts(self, search: Search) -> tuple[str, str]:
        """Returns the two literals, without the quotes that sqlglot puts around an interval's length."""
        old, new = (tree.name if _is_length(tree) else search.text(tree) for tree in self.literals)
        return old, new

    @property
    def column(self) -> str | None:
        column = self.comparisons[1].find(exp.Column, bfs=False)
        return column.name if column else None


def _thresholds(found: Sequence[Mismatch]) -> list[Threshold]:
    """Returns each number, interval or date that moved in a comparison, or none if anything else differs."""
    moved = [_threshold(each) for each in found]
    unique = {id(each.literals[1]): each for each in moved if each}
    return list(unique.values()) if all(moved) else []


def _threshold(mismatch: Mismatch) -> Threshold | None:
    pairs = [*mismatch.within, (peeled(mismatch.old).core, peeled(mismatch.new).core)]
    trees = [(old.tree, new.tree) for old, new in pairs if old.tree and new.tree]
    if not (pairs[-1][0].tree and pairs[-1][1].tree):
        return None
    literals = trees.pop()
    while trees and isinstance(trees[-1][0], exp.Interval | exp.Neg):
        literals = trees.pop()
    if not all(map(_is_quantity, literals)):
        return None
    operand = literals[1]
    for old, new in reversed(trees):
        if isinstance(new, _COMPARISONS):
            return None if _scales_the_subject(operand, new) else Threshold(literals, (old, new))
        if isinstance(new, _BRANCHES):
            break
        operand = new
    return None


def _is_quantity(tree: exp.Expr) -> bool:
    if isinstance(tree, exp.Interval | exp.Neg):
        return not tree.find(exp.Column)
    return isinstance(tree, exp.Literal) and (
        tree.is_number or _is_length(tree) or bool(_DATE.fullmatch(tree.name))
    )


def _is_length(tree: exp.Expr) -> bool:
    """Says whether a string is the length of an interval that sqlglot folded into a call like DATE_SUB."""
    has_unit = bool(tree.parent and tree.parent.args.get("unit"))
    return has_unit and isinstance(tree, exp.Literal) and tree.name.isdigit()


def _scales_the_subject(operand: exp.Expr, comparison: exp.Expr) -> bool:
    """Says whether a number only scales what is compared, like the 100 in `amount / 100 > 5`."""
    others = [side for side in comparison.iter_expressions() if bare(side) is not operand]
    return bool(operand.find(exp.Column)) and all(_is_quantity(bare(side)) for side in others)
